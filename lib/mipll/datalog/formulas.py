"""The lineage of rows as Boolean formulas over choices. Equal subformulas are one object."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mipll.datalog.errors import BudgetError
from mipll.datalog.syntax import Choice, Outcome
from mipll.datalog.tables import Row, fold

MAX_CHOICES = 50_000  # a formula keeps a bit for each, so memory grows with the square
AND, OR, NOT, PICK = "and", "or", "not", "pick"


@dataclass(eq=False, repr=False, slots=True)
class Formula:
    """A connective over `parts` or, if its `kind` is PICK, the event that a `choice` picks one of some `members`.

    Attributes:
        support: A bit for each choice that it reads.
        independent: Whether no two parts read the same choice.
    """

    kind: str
    parts: tuple["Formula", ...] = ()
    support: int = 0
    height: int = 0
    independent: bool = True
    choice: Any = None
    members: frozenset[int] = frozenset()


ALWAYS, NEVER = Formula(AND), Formula(OR)


class Formulas:
    """Builds formulas, with the constants folded away and the events of one choice merged."""

    def __init__(self) -> None:
        self._rows: dict[Row, Formula] = {}
        self._made: dict[tuple[Any, ...], Formula] = {}
        self._bits: dict[Choice, int] = {}

    def of(self, row: Row) -> Formula:
        """Return the formula of the worlds in which a row holds."""
        return fold(row, _grounds, self._convert, self._rows)

    def outcome(self, outcome: Outcome) -> Formula:
        """Return the event that a choice picks one member."""
        return self._pick(outcome[0], frozenset(outcome[1:]))

    def negation(self, part: Formula) -> Formula:
        """Return the opposite of a formula."""
        if not part.support:
            return NEVER if part is ALWAYS else ALWAYS
        return self._made.setdefault((NOT, part), Formula(NOT, (part,), part.support, part.height + 1))

    def join(self, kind: str, parts: Iterable[Formula]) -> Formula:
        """Return the conjunction or the disjunction of some formulas."""
        neutral = ALWAYS if kind == AND else NEVER
        kept, support, height, independent = [], 0, 0, True
        for part in parts:
            if part.support:
                kept.append(part)
                independent = independent and not support & part.support
                support |= part.support
                if part.height > height:
                    height = part.height
            elif part is not neutral:
                return part
        if len(kept) < 2:
            return kept[0] if kept else neutral
        if not independent and len(merged := self._merge(kind, kept)) < len(kept):
            return self.join(kind, merged)
        key = (kind, members := tuple(kept))
        if (formula := self._made.get(key)) is None:
            formula = self._made[key] = Formula(kind, members, support, height + 1, independent)
        return formula

    def _merge(self, kind: str, parts: list[Formula]) -> list[Formula]:
        others: list[Formula] = []
        picks: dict[Choice, list[frozenset[int]]] = {}
        for part in dict.fromkeys(parts):
            if part.kind == PICK:
                picks.setdefault(part.choice, []).append(part.members)
            else:
                others.append(part)
        combine = frozenset.intersection if kind == AND else frozenset.union
        return others + [self._pick(choice, combine(*sets)) for choice, sets in picks.items()]

    def _pick(self, choice: Choice, members: frozenset[int]) -> Formula:
        if not members:
            return NEVER
        if (formula := self._made.get((choice, members))) is None:
            formula = self._made[choice, members] = Formula(PICK, (), self._bit(choice), 0, True, choice, members)
        return formula

    def _bit(self, choice: Choice) -> int:
        if (bit := self._bits.get(choice)) is None:
            if len(self._bits) == MAX_CHOICES:
                raise BudgetError(
                    f"the answers rest on more than {MAX_CHOICES:,} choices and probabilistic facts, the most that a "
                    "circuit may read. Ask for fewer answers at a time, or for a lower bound with top_k."
                )
            bit = self._bits[choice] = 1 << len(self._bits)
        return bit

    def _convert(self, row: Row) -> Formula:
        if row.certain:
            return ALWAYS
        if not row.round and row.outcome:
            return self.outcome(row.outcome)
        parts = [self._rows[parent] for parent in row.parents]
        if row.negated:
            parts += [self.negation(self._rows[negated]) for negated in row.negated]
        if row.outcome:
            parts.append(self.outcome(row.outcome))
        return self.join(OR if row.collapsed else AND, parts)


def _grounds(row: Row) -> Sequence[Row]:
    return () if row.certain else row.parents + row.negated
