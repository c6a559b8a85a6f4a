"""Why an answer holds."""

from dataclasses import dataclass
from typing import Any

from mipll.datalog.beam import Beam, Candidate
from mipll.datalog.syntax import HIDDEN, Fact, format_fact
from mipll.datalog.tables import Row

MAX_INDENT = 40


@dataclass(frozen=True)
class Proof:
    """One derivation of an answer. Printing it shows the tree.

    Attributes:
        answer: The fact that it proves.
        probability: The probability that everything it rests on holds, before any evidence is seen.
        facts: The probabilistic facts that it uses, and the heads of the probabilistic rules.
        absent: The uncertain facts that it needs to be false.
        steps: The tree from the top down, as (depth, fact, reason).
    """

    answer: Fact
    probability: float
    facts: tuple[Fact, ...]
    absent: tuple[Fact, ...]
    steps: tuple[tuple[int, str, str], ...]

    def __repr__(self) -> str:
        grounds = [*map(format_fact, self.facts), *(f"\\+{format_fact(fact)}" for fact in self.absent)]
        return f"Proof({self.probability:.4g}: {format_fact(self.answer)} from {', '.join(grounds) or 'certain facts'})"

    def __str__(self) -> str:
        lines = [(f"{'  ' * min(depth, MAX_INDENT)}{fact}", reason) for depth, fact, reason in self.steps]
        width = max(len(fact) for fact, _ in lines)
        return "\n".join(f"{fact:{width}}  {reason}" for fact, reason in lines)


def unfold(candidate: Candidate, beam: Beam, probabilities: Any) -> Proof:
    """Follow a proof's rows down to the stored facts. A subtree that recurs is shown once."""
    steps: list[tuple[int, str, str]] = []
    facts: dict[Fact, None] = {}
    absent: dict[Fact, None] = {}
    shown: set[tuple[Row, int]] = set()
    stack: list[tuple[int, Candidate | Row]] = [(0, candidate)]
    while stack:
        depth, item = stack.pop()
        if isinstance(item, Row):
            absent[_fact(item)] = None
            steps.append((depth, f"\\+{format_fact(_fact(item))}", "must be false"))
            continue
        _, bits, _, row, parents = item
        # The beam stops at certain rows, each of which has a single derivation.
        parents = tuple((0.0, 0, 0, parent, ()) for parent in row.parents) if row.certain else parents
        if row.rule and (not row.rule.text or row.predicate.name.startswith(HIDDEN)):  # a part of a clause
            stack += [(depth, part) for part in reversed((*parents, *row.negated))]
            continue
        reason = "given"
        if row.outcome:
            facts[_fact(row)] = None
            reason = f"p = {probabilities[row.outcome[0].start + row.outcome[1]]:.4g}"
        if row.rule and (row, bits) in shown:
            reason = "as above"
        elif row.rule:
            shown.add((row, bits))
            reason = f"{f'{reason}, ' if row.outcome else ''}by {row.rule.text}"
            stack += [(depth + 1, part) for part in reversed((*parents, *row.negated))]
        steps.append((depth, format_fact(_fact(row)), reason))
    return Proof(_fact(candidate[3]), beam.probability(candidate[1]) or 0.0, tuple(facts), tuple(absent), tuple(steps))


def _fact(row: Row) -> Fact:
    """The only hidden rows that a proof shows are an aggregate's items, where they must be absent."""
    return ("item" if row.predicate.name.startswith(HIDDEN) else row.predicate.name, *row.arguments)
