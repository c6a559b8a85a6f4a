"""Formulas to arithmetic circuits.

Parts that read different choices are independent, and need only a product. A disjunction is first split into such
parts, and its common conjuncts are factored out. What stays entangled goes to an SDD.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mipll.datalog.formulas import ALWAYS, AND, NEVER, NOT, OR, PICK, Formula, Formulas, clustered
from mipll.datalog.layers import Integers, Layers
from mipll.datalog.sdd import FALSE, TRUE, Diagrams, too_large
from mipll.datalog.syntax import Choice
from mipll.datalog.tables import fold

# Diagrams are reused for a formula if they already order this share of its choices. Otherwise its own order is safer.
_FAMILIAR = 0.9


class Compiler:
    """Builds one circuit, in which each node is the probability of a formula."""

    def __init__(self, formulas: Formulas, diagrams: Diagrams, max_size: int) -> None:
        self._formulas = formulas
        self._max_size = max_size
        # The diagrams that reasoning made and the latest of our own, each with the circuit's nodes for theirs.
        self._diagrams = [(diagrams, {FALSE: FALSE, TRUE: TRUE})]
        self._nodes = {NEVER: FALSE, ALWAYS: TRUE}
        self._rewritten: dict[Formula, Formula] = {}
        self._masses: dict[tuple[int, frozenset[int]], int] = {}
        self._complements = {FALSE: TRUE, TRUE: FALSE}
        self._heights = [0, 0]
        self._edges: list[int] = []  # four numbers each: the node, two factors and a sign
        self._terms: list[int] = []  # two numbers each: the node and an input

    def node(self, formula: Formula) -> int:
        """Return the node of a formula's probability. It is FALSE just when the formula holds in no world."""
        return fold(formula, self._needs, self._compile, self._nodes)

    def finish(self, answers: Sequence[int], evidence: int) -> tuple[Layers, np.ndarray]:
        """Return the circuit of P(answer) / P(evidence), and the program's inputs that it reads."""
        edges, terms = _matrix(self._edges, 4), _matrix(self._terms, 2)
        inputs, terms[1] = np.unique(terms[1], return_inverse=True)
        heights = np.array(self._heights, dtype=np.int32)[edges[:1]]
        roots = _matrix([node for answer in answers for node in (answer, evidence)], 2)
        return Layers.of(np.vstack([heights, edges]), terms, roots, len(self._heights), len(inputs)), inputs.astype(
            np.int64
        )

    def _needs(self, formula: Formula) -> Sequence[Formula]:
        if formula.independent:
            return formula.parts
        groups = _independent_groups(formula.parts)
        if len(groups) > 1:
            rewritten = self._formulas.join(
                formula.kind, [self._formulas.join(formula.kind, group) for group in groups]
            )
        else:
            rewritten = self._factorise(formula)
        if rewritten is formula:
            return ()
        self._rewritten[formula] = rewritten
        return [rewritten]

    def _factorise(self, formula: Formula) -> Formula:
        """Turn (a and b) or (a and c) into a and (b or c)."""
        if formula.kind != OR:
            return formula
        terms = [part.parts if part.kind == AND else (part,) for part in formula.parts]
        if not (common := set(terms[0]).intersection(*terms[1:])):
            return formula
        join = self._formulas.join
        rest = join(OR, [join(AND, [part for part in term if part not in common]) for term in terms])
        return join(AND, [*(part for part in terms[0] if part in common), rest])

    def _compile(self, formula: Formula) -> int:
        if formula.kind == PICK:
            return self._mass(formula.choice, formula.members)
        if not formula.independent:
            rewritten = self._rewritten.get(formula)
            return self._nodes[rewritten] if rewritten else self._entangled(formula)
        nodes = [self._nodes[part] for part in formula.parts]
        if formula.kind == NOT:
            return self._complement(nodes[0])
        combine = self._both if formula.kind == AND else self._either
        while len(nodes) > 1:  # in pairs, for few layers
            nodes = [*map(combine, nodes[::2], nodes[1::2]), *nodes[len(nodes) // 2 * 2 :]]
        return nodes[0]

    def _entangled(self, formula: Formula) -> int:
        for diagrams, nodes in self._diagrams:
            if (formula.support & diagrams.placed).bit_count() >= _FAMILIAR * formula.support.bit_count():
                return fold(diagrams.node(formula), diagrams.children, partial(self._decide, diagrams, nodes), nodes)
        diagrams, nodes = Diagrams(self._max_size, clustered(formula)), {FALSE: FALSE, TRUE: TRUE}
        self._diagrams[1:] = [(diagrams, nodes)]
        return fold(diagrams.node(formula), diagrams.children, partial(self._decide, diagrams, nodes), nodes)

    def _decide(self, diagrams: Diagrams, nodes: dict[int, int], node: int) -> int:
        choice, members, otherwise = diagrams.decision(node)
        products = [
            (self._mass(choice, frozenset(members[child])), nodes[child], 1) for child in members if child != FALSE
        ]
        if otherwise != FALSE:
            listed = self._mass(choice, frozenset().union(*members.values()))
            products.append((self._complement(listed), nodes[otherwise], 1))
        return self._sum(*products)

    def _mass(self, choice: Choice, members: frozenset[int]) -> int:
        if (node := self._masses.get(key := (choice.start, members))) is None:
            node = self._masses[key] = len(self._heights)
            self._heights.append(0)
            for member in members:
                self._terms += node, choice.start + member
        return node

    def _complement(self, node: int) -> int:
        if node not in self._complements:
            self._complements[node] = self._sum((TRUE, TRUE, 1), (node, TRUE, -1))
        return self._complements[node]

    def _both(self, first: int, second: int) -> int:
        if first <= TRUE or second <= TRUE:
            return first * second  # FALSE is 0 and TRUE is 1
        return self._sum((first, second, 1))

    def _either(self, first: int, second: int) -> int:
        if first <= TRUE or second <= TRUE:
            return TRUE if TRUE in (first, second) else first + second
        return self._sum((first, TRUE, 1), (second, TRUE, 1), (first, second, -1))

    def _sum(self, *products: tuple[int, int, int]) -> int:
        heights, node, height = self._heights, len(self._heights), 0
        for left, right, sign in products:
            self._edges += node, left, right, sign
            height = max(height, heights[left], heights[right])
        heights.append(height + 1)
        if len(self._edges) > 4 * self._max_size:
            raise too_large(self._max_size)
        return node


def _independent_groups(parts: Sequence[Formula]) -> list[list[Formula]]:
    """Split formulas into as many groups as can be, so that no two groups read the same choice."""
    groups: list[tuple[int, list[Formula]]] = []
    seen = 0
    for part in parts:
        support, group = part.support, [part]
        if support & seen:
            linked = [other for other in groups if other[0] & support]
            groups = [other for other in groups if not other[0] & support]
            group = linked[0][1]
            for other_support, other in linked:
                support |= other_support
                group += other if other is not group else ()
            group.append(part)
        groups.append((support, group))
        seen |= support
    return [group for _, group in groups]


def _matrix(numbers: list[int], rows: int) -> Integers:
    return np.array(numbers, dtype=np.int32).reshape(-1, rows).T.copy()
