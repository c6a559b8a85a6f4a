"""count, sum, min and max over uncertain facts, as rows that hold in just the worlds that give each result.

An aggregate's *items* are the answers to its body. They lie in a lower stratum, so a graph of their own derives them in
full, for the groups that a join asks about. A sum then takes in one item at a time, with a row for each partial sum.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count, groupby
from typing import Any

from mipll.datalog.errors import BudgetError, at_line
from mipll.datalog.formulas import PICK, Formulas
from mipll.datalog.syntax import Aggregation, Arguments, Predicate, Rule, in_order, quote
from mipll.datalog.tables import Row, Table, collapse, picker

MAX_DEPTH = 50  # each level is a few frames of Python's stack
Item = tuple[int, Row]  # a value, and the row that holds when it takes part
Derive = Callable[[Aggregation, list[Arguments], "Aggregates"], Table]


class Aggregates:
    """The results of one run's aggregates. Each group is computed once, when it is first asked for.

    Args:
        derive: Returns an aggregate's items for some values of its given variables.
        watch: Is shown every derivation.
    """

    def __init__(
        self, derive: Derive, formulas: Formulas, max_facts: int, watch: Callable[[list[Row]], object] | None
    ) -> None:
        self._derive, self._formulas, self._max_facts, self._watch = derive, formulas, max_facts, watch
        self._tables: dict[Predicate, Table] = {}
        self._asked: dict[Predicate, set[Arguments]] = {}
        self._serial = count(1)
        self._depth = 0

    def table(self, aggregation: Aggregation) -> Table:
        """Return the facts of `aggregation.atom` that have been computed so far."""
        predicate = aggregation.atom.predicate
        return self._tables.setdefault(predicate, Table(predicate.arity))

    def ask(self, aggregation: Aggregation, bindings: Iterable[Arguments]) -> None:
        """Add to the table the results for these values of the given variables."""
        atom, shared = aggregation.atom, aggregation.shared
        asked = self._asked.setdefault(atom.predicate, set())
        if not (new := [binding for binding in dict.fromkeys(bindings) if binding not in asked]):
            return
        asked.update(new)
        listed = aggregation.given == shared  # then a group exists even where it has no item
        groups: dict[Arguments, list[Item]] = {binding: [] for binding in new} if listed else {}
        given, wanted = picker([*map(shared.index, aggregation.given)]), set(new)
        facts = self._items(aggregation, new).facts
        for arguments in sorted((each for each in facts if given(each) in wanted), key=in_order):
            item = _value(aggregation, arguments), _unwrapped(collapse(facts[arguments], 1))
            groups.setdefault(arguments[: len(shared)], []).append(item)
        rule, table = Rule(atom, ()), self.table(aggregation)
        for group, items in groups.items():
            if aggregation.function in ("min", "max"):
                results = dict(self._extremes(rule, items, largest=aggregation.function == "max"))
            else:
                results = self._sums(rule, items, 0 if listed else None)
            for result, row in results.items():
                table.add(self._row(rule, (row,), arguments=(*group, result)))

    def _items(self, aggregation: Aggregation, bindings: list[Arguments]) -> Table:
        if self._depth == MAX_DEPTH:
            raise BudgetError(f"aggregates may rest on each other at most {MAX_DEPTH} deep. Use fewer levels.")
        self._depth += 1
        items = self._derive(aggregation, bindings, self)
        self._depth -= 1
        return items

    def _extremes(self, rule: Rule, items: list[Item], *, largest: bool) -> Iterator[tuple[int, Row]]:
        """A value wins if one of its items holds, and no item of a better value does."""
        unbeaten: tuple[Row, ...] = ()
        for value, tied in groupby(sorted(items, key=lambda item: item[0], reverse=largest), lambda item: item[0]):
            rows = tuple(row for _, row in tied)
            if certain := next((row for row in rows if row.certain), None):
                yield value, self._row(rule, (*unbeaten, certain))
                return
            yield value, self._any(rule, [(*unbeaten, row) for row in rows])
            unbeaten = (self._row(rule, unbeaten, rows),)

    def _sums(self, rule: Rule, items: list[Item], empty: int | None) -> dict[int, Row]:
        """Return a row for each sum. `empty` is the sum of no items, or None if that is no result."""
        certain = [item for item in items if item[1].certain]
        start = sum(value for value, _ in certain) if certain else empty
        partial_sums = {start: self._row(rule, tuple(row for _, row in certain))}
        for exclusive in self._exclusive([item for item in items if not item[1].certain]):
            none = self._row(rule, (), tuple(row for _, row in exclusive))
            ways: dict[int | None, list[tuple[Row, ...]]] = {}
            for total, before in partial_sums.items():
                ways.setdefault(total, []).append((before, none))
                for value, row in exclusive:
                    ways.setdefault((total or 0) + value, []).append((before, row))
            partial_sums = {total: self._any(rule, own) for total, own in ways.items()}
        return {total: row for total, row in partial_sums.items() if total is not None}

    def _exclusive(self, items: list[Item]) -> list[list[Item]]:
        """Gather the items that are different members of one choice. Steps follow the choices, for narrow diagrams."""

        def first_choice(item: Item) -> Any:
            formula = self._formulas.of(item[1])
            while formula.parts:
                formula = formula.parts[0]
            return (formula.choice.start, in_order(formula.choice.grounding)) if formula.choice else ()

        steps: list[list[Item]] = []
        choice, taken = None, set[int]()
        for item in sorted(items, key=first_choice):
            formula = self._formulas.of(item[1])
            if formula.kind != PICK or formula.choice != choice or not taken.isdisjoint(formula.members):
                steps.append([])
                choice, taken = formula.choice, set()
            steps[-1].append(item)
            taken |= formula.members
        return steps

    def _any(self, rule: Rule, ways: list[tuple[Row, ...]]) -> Row:
        first = self._row(rule, ways[0])
        return collapse([first, *(self._row(rule, way, arguments=first.arguments) for way in ways[1:])], 1)

    def _row(
        self, rule: Rule, parents: tuple[Row, ...], negated: tuple[Row, ...] = (), arguments: Arguments | None = None
    ) -> Row:
        """Return a derivation. Without `arguments` it is of a step on the way, which gets a name of its own."""
        if (serial := next(self._serial)) > self._max_facts:
            raise BudgetError(
                f"the aggregate on line {rule.head.line} needs more than max_facts={self._max_facts:,} partial "
                "results. Aggregate fewer facts or smaller numbers, or raise max_facts."
            )
        certain = not negated and all(parent.certain for parent in parents)
        row = Row(rule.head.predicate, arguments or ("step", serial), certain, None, 1, rule, parents, negated)
        if self._watch:
            self._watch([row])
        return row


def _value(aggregation: Aggregation, arguments: Arguments) -> int:
    if aggregation.function == "count":
        return 1
    if isinstance(value := arguments[-1], str):
        raise at_line(aggregation.items.line, f"`{aggregation.function}` needs integers, but meets {quote(value)}")
    return value


def _unwrapped(row: Row) -> Row:
    """Return the fact that an item only copies, if there is one, so that a proof can name it."""
    return row.parents[0] if len(row.parents) == 1 and not row.negated else row
