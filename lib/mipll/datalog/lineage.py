"""Exact questions about the lineage of rows, asked while reasoning."""

from collections.abc import Callable, Sequence
from functools import partial

from mipll.datalog.formulas import PICK, Formula, Formulas
from mipll.datalog.sdd import FALSE, TRUE, Diagrams
from mipll.datalog.syntax import Choice
from mipll.datalog.tables import Row, fold


class Lineage:
    """The formulas of one run, and diagrams for those that are compared.

    An `order` runs from the bottom, and says that each of its choices always picks a member.
    """

    def __init__(self, max_size: int, order: Sequence[Choice] = (), watch: Callable[[], object] | None = None) -> None:
        self.formulas = Formulas()
        events = [self.formulas.outcome((choice, 0)) for choice in order]
        self.diagrams = Diagrams(max_size, events, exhaustive=order, watch=watch)

    def changes(self, before: Row, after: Row) -> bool:
        """Return whether two rows hold in different worlds (Tsamoura, Gutiérrez-Basulto and Kimmig, AAAI 2020)."""
        old, new = self.formulas.of(before), self.formulas.of(after)
        if old is new or old.kind == new.kind == PICK:
            return old is not new
        return self.diagrams.node(old) != self.diagrams.node(new)

    def probability(self, formula: Formula, probabilities: Sequence[float]) -> float | None:
        """Return a formula's probability, or None if it holds in no world."""
        if (root := self.diagrams.node(formula)) == FALSE:
            return None
        weights = {FALSE: 0.0, TRUE: 1.0}
        return fold(root, self.diagrams.children, partial(self._weigh, probabilities, weights), weights)

    def _weigh(self, probabilities: Sequence[float], weights: dict[int, float], node: int) -> float:
        choice, members, otherwise = self.diagrams.decision(node)
        masses = {child: sum(probabilities[choice.start + member] for member in members[child]) for child in members}
        rest = max(1 - sum(masses.values()), 0) * weights[otherwise]
        return rest + sum(mass * weights[child] for child, mass in masses.items())
