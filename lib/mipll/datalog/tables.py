"""Rows, the tables that index them, and the walk over a derivation."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, TypeVar

from mipll.datalog.syntax import Arguments, Outcome, Predicate, Rule

Item = TypeVar("Item", bound=Hashable)
Value = TypeVar("Value")


@dataclass(eq=False, repr=False, slots=True)
class Row:
    """A fact with one derivation or, if it is `collapsed`, with alternatives. Rows are shared and never change.

    A derivation holds when its `outcome` and all its `parents` hold, and none of the `negated` rows does.
    A collapsed row holds when any of its `parents` does. A `certain` row holds in every world.
    """

    predicate: Predicate
    arguments: Arguments
    certain: bool
    outcome: Outcome | None = None
    round: int = 0
    rule: Rule | None = None
    parents: tuple["Row", ...] = ()
    negated: tuple["Row", ...] = ()
    collapsed: bool = False


def collapse(rows: Sequence[Row], round: int) -> Row:
    """Return one row that holds when any of these rows of a fact does."""
    if len(rows) == 1:
        return rows[0]
    first = rows[0]
    return Row(first.predicate, first.arguments, False, None, round, None, tuple(rows), (), True)


class Table:
    """The rows of one predicate. An index is built when a join first asks for it, and is then kept up to date."""

    def __init__(self, arity: int) -> None:
        self.arity = arity
        self.facts: dict[Arguments, list[Row]] = {}
        self._indexes: dict[tuple[int, ...], tuple[Callable[[Arguments], Any], dict[Any, list[Row]]]] = {}

    def index(self, positions: tuple[int, ...]) -> dict[Any, list[Row]]:
        """Return the rows by their arguments at these positions, with keys as `picker` makes them."""
        if len(positions) == self.arity:
            return self.facts
        if positions not in self._indexes:
            pick = picker(positions)
            index: dict[Any, list[Row]] = {}
            for arguments, rows in self.facts.items():
                index.setdefault(pick(arguments), []).extend(rows)
            self._indexes[positions] = pick, index
        return self._indexes[positions][1]

    def add(self, row: Row, *, replace: bool = False) -> None:
        """Add a row, beside the fact's earlier rows or in their place."""
        rows = self.facts.setdefault(row.arguments, [])
        for pick, index in self._indexes.values():
            bucket = index.setdefault(pick(row.arguments), [])
            for old in rows if replace else ():
                bucket.remove(old)
            bucket.append(row)
        if replace:
            rows.clear()
        rows.append(row)

    def extended(self, rows: Iterable[Row]) -> "Table":
        """Return a copy that also stores these rows, with one row for each fact."""
        table = Table(self.arity)
        facts = table.facts = self.facts.copy()
        for row in rows:
            known = facts.get(row.arguments)
            if known is None or row.certain:
                facts[row.arguments] = [row]
            elif not known[0].certain:
                facts[row.arguments] = [collapse([*known, row], 0)]
        return table


def picker(positions: Sequence[int]) -> Callable[[Arguments], Arguments]:
    """Return a function that picks these positions of a tuple, always as a tuple."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def fold(
    root: Item, children: Callable[[Item], Iterable[Item]], combine: Callable[[Item], Value], done: dict[Item, Value]
) -> Value:
    """Fill `done` with `combine(item)` for the root and all below it, children first, and without recursion."""
    if root not in done:
        stack = [(root, iter(children(root)))]
        while stack:
            item, pending = stack[-1]
            for child in pending:
                if child not in done:
                    stack.append((child, iter(children(child))))
                    break
            else:
                done[item] = combine(item)
                stack.pop()
    return done[root]
