"""Formulas to arithmetic circuits.

Parts that read different choices are independent, and need only a product. So a formula is first taken apart as far as
it goes. What stays entangled is compiled as an SDD, unless it is a short list of proofs, which splits better by cases.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mipll.datalog.decomposition import clustered, is_short_list, separate, split_cases
from mipll.datalog.formulas import ALWAYS, AND, NEVER, NOT, PICK, Formula, Formulas
from mipll.datalog.layers import Integers, Layers
from mipll.datalog.sdd import FALSE, TRUE, Decision, Diagrams, too_large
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
        self._cases: dict[Formula, Decision] = {}
        self._size = 0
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
        if rewritten := separate(formula, self._formulas):
            self._rewritten[formula] = rewritten
            return [rewritten]
        if not is_short_list(formula):
            return ()
        self._spend(sum(len(term.parts) + 1 for term in formula.parts))
        cases = self._cases[formula] = split_cases(formula, self._formulas)
        return [*cases.members, cases.otherwise]

    def _compile(self, formula: Formula) -> int:
        if formula.kind == PICK:
            return self._mass(formula.choice, formula.members)
        if formula in self._rewritten:
            return self._nodes[self._rewritten.pop(formula)]
        if formula in self._cases:
            return self._decide(self._cases.pop(formula), self._nodes)
        if not formula.independent:
            return self._entangled(formula)
        nodes = [self._nodes[part] for part in formula.parts]
        if formula.kind == NOT:
            return self._complement(nodes[0])
        combine = self._both if formula.kind == AND else self._either
        while len(nodes) > 1:  # in pairs, for few layers
            nodes = [*map(combine, nodes[::2], nodes[1::2]), *nodes[len(nodes) // 2 * 2 :]]
        return nodes[0]

    def _entangled(self, formula: Formula) -> int:
        enough = _FAMILIAR * formula.support.bit_count()
        familiar = [pair for pair in self._diagrams if (formula.support & pair[0].placed).bit_count() >= enough]
        if not familiar:
            familiar = self._diagrams[1:] = [(Diagrams(self._max_size, clustered(formula)), {FALSE: FALSE, TRUE: TRUE})]
        diagrams, nodes = familiar[0]
        root = diagrams.node(formula)
        return fold(root, diagrams.children, lambda node: self._decide(diagrams.decision(node), nodes), nodes)

    def _decide(self, decision: Decision, nodes: dict[Any, int]) -> int:
        choice, members, otherwise = decision
        products = [
            (self._mass(choice, frozenset(members[child])), nodes[child], 1) for child in members if nodes[child]
        ]
        if nodes[otherwise]:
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
        self._spend(len(products))
        return node

    def _spend(self, size: int) -> None:
        self._size += size
        if self._size > self._max_size:
            raise too_large(self._max_size)


def _matrix(numbers: list[int], rows: int) -> Integers:
    return np.array(numbers, dtype=np.int32).reshape(-1, rows).T.copy()
