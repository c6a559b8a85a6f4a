"""Formulas to arithmetic circuits.

Parts that read different choices are independent, and need only a product. So a formula is first taken apart as far as
it goes. What stays entangled is compiled as an SDD, unless it is a short list of proofs, which splits better by cases.
Every node is a sum over exclusive cases, so its complement is the same sum of complements, and nothing is subtracted.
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
        self._masses: dict[tuple[Choice, frozenset[int], int], int] = {}
        self._leaves: dict[int, tuple[Choice, frozenset[int], int]] = {}
        self._branches: dict[int, tuple[Sequence[tuple[int, int]], int]] = {}
        self._complements = {FALSE: TRUE, TRUE: FALSE}
        self._heights = [0, 0]
        self._edges: list[int] = []  # three numbers each: the node and two factors
        self._terms: list[int] = []  # three numbers each: the node, an input and a sign

    def node(self, formula: Formula) -> int:
        """Return the node of a formula's probability. It is FALSE just when the formula holds in no world."""
        return fold(formula, self._needs, self._compile, self._nodes)

    def finish(self, answers: Sequence[int], evidence: int) -> tuple[Layers, np.ndarray]:
        """Return the circuit of P(answer) / P(evidence), and the program's inputs that it reads."""
        edges, terms = _matrix(self._edges, 3), _matrix(self._terms, 3)
        inputs, terms[1] = np.unique(terms[1], return_inverse=True)
        heights = np.array(self._heights, dtype=np.int32)[edges[:1]]
        roots = _matrix([node for answer in answers for node in (answer, evidence)], 2)
        return Layers.of(np.vstack([heights, edges]), terms, roots, len(self._heights), len(inputs)), inputs.astype(
            np.int64
        )

    def leaves(self) -> Integers:
        """Return [3, leaves]: each leaf, the start of its choice, and a number for a rule's instance, or else 0."""
        instances: dict[tuple[Any, ...], int] = {(): 0}
        numbers: list[int] = []
        for node, (choice, _, _) in self._leaves.items():
            numbers += node, choice.start, instances.setdefault(choice.grounding, len(instances))
        return _matrix(numbers, 3)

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
        cases = [(self._mass(choice, frozenset(members[child])), nodes[child]) for child in members]
        return self._branch(cases, nodes[otherwise])

    def _mass(self, choice: Choice, members: frozenset[int], sign: int = 1) -> int:
        """Return the leaf for a choice's picking one of some members or, with the sign -1, none of them."""
        if (node := self._masses.get(key := (choice, members, sign))) is None:
            node = self._masses[key] = len(self._heights)
            self._leaves[node] = key
            self._heights.append(0)
            for member in members:
                self._terms += node, choice.start + member, sign
        return node

    def _complement(self, node: int) -> int:
        return fold(node, self._grounds, self._negate, self._complements)

    def _grounds(self, node: int) -> Sequence[int]:
        if node in self._leaves:
            return ()
        cases, otherwise = self._branches[node]
        return [cases[0][0], otherwise, *[child for _, child in cases]]

    def _negate(self, node: int) -> int:
        complements = self._complements
        if node in self._leaves:
            choice, members, sign = self._leaves[node]
            opposite = self._mass(choice, members, -sign)
        else:
            cases, otherwise = self._branches[node]
            opposite = self._branch([(case, complements[child]) for case, child in cases], complements[otherwise])
        complements.setdefault(opposite, node)
        return opposite

    def _both(self, first: int, second: int) -> int:
        if first <= TRUE or second <= TRUE:
            return first * second  # FALSE is 0 and TRUE is 1
        return self._branch([(first, second)], FALSE)

    def _either(self, first: int, second: int) -> int:
        if first <= TRUE or second <= TRUE:
            return TRUE if TRUE in (first, second) else first + second
        # Only the first needs its complement, so it should be the smaller.
        first, second = (first, second) if self._heights[first] <= self._heights[second] else (second, first)
        return self._branch([(first, TRUE)], second)

    def _branch(self, cases: Sequence[tuple[int, int]], otherwise: int) -> int:
        """Return the node of some exclusive (case, child) pairs, and a child for when no case holds.

        Several cases must be leaves of one choice.
        """
        if all(child == otherwise for _, child in cases):
            return otherwise
        products = [pair for pair in cases if pair[1]]
        if otherwise and len(cases) == 1:
            products.append((self._complement(cases[0][0]), otherwise))
        elif otherwise:
            listed = frozenset().union(*(self._leaves[case][1] for case, _ in cases))
            products.append((self._mass(self._leaves[cases[0][0]][0], listed, -1), otherwise))
        if len(products) == 1 and products[0][1] == TRUE:
            return products[0][0]
        heights, node, height = self._heights, len(self._heights), 0
        for left, right in products:
            self._edges += node, left, right
            height = max(height, heights[left], heights[right])
        heights.append(height + 1)
        self._branches[node] = cases, otherwise
        self._spend(len(products))
        return node

    def _spend(self, size: int) -> None:
        self._size += size
        if self._size > self._max_size:
            raise too_large(self._max_size)


def _matrix(numbers: list[int], rows: int) -> Integers:
    return np.array(numbers, dtype=np.int32).reshape(-1, rows).T.copy()
