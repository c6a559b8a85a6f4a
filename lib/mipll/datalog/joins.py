"""Evaluation of one rule over tables.

A *match* is a binding, the rows that gave it, and the rows that must not hold. The binding is a flat tuple: the rule's
constants, then the arguments of each matched row. So every step reads it by fixed positions, and extends it with `+`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import Any

from mipll.datalog.aggregates import Aggregates
from mipll.datalog.arithmetic import CONSTANT_TESTS, NUMBER_TESTS, constant, evaluator
from mipll.datalog.errors import BudgetError, at_line
from mipll.datalog.syntax import (
    Aggregation,
    Arguments,
    Atom,
    Negation,
    Operation,
    Predicate,
    Rule,
    Term,
    Variable,
    variables,
)
from mipll.datalog.tables import Row, Table, picker

Match = tuple[Arguments, tuple[Row, ...], tuple[Row, ...]]
Step = Callable[[list[Match]], Iterable[Match]]


@dataclass(slots=True)
class _Frontier:
    """The last round and its rows. Steps read this and not their join, so that no reference cycle keeps rows alive."""

    rows: Table
    round: int


class Join:
    """A plan for a rule's body.

    With a `pivot`, the atom at that place reads only the rows of the last round. Earlier atoms of the `changing`
    predicates read only older rows, and later atoms read all, so that each tuple of parents is met once.
    """

    def __init__(
        self,
        rule: Rule,
        tables: Mapping[Predicate, Table],
        aggregates: Aggregates,
        pivot: int | None = None,
        changing: Collection[Predicate] = (),
    ) -> None:
        self.rule = rule
        self._tables = tables
        self._frontier = _Frontier(Table(0), 0)
        atoms = [rule.head, *(atom for atom, _ in rule.calls())]
        atoms += [literal.atom for literal in rule.body if isinstance(literal, Aggregation)]
        self._constants = tuple({term: 0 for atom in atoms for term in atom.terms if not isinstance(term, Variable)})
        self._slots: dict[Any, int] = {term: slot for slot, term in enumerate(self._constants)}
        self._width = len(self._constants)
        self._steps: list[Step] = []
        matched: list[int] = []
        pending = dict(places(rule))
        self._has_alternatives = any(map(_is_safe_filter, rule.body))
        while pending:
            place = self._next(pending, pivot)
            literal = pending.pop(place)
            if isinstance(literal, Atom):
                older = pivot is not None and place < pivot and literal.predicate in changing
                self._steps.append(self._match(literal, tables[literal.predicate], fresh=place == pivot, older=older))
                matched.append(place)
            elif isinstance(literal, Aggregation):
                self._steps += self._ask(literal, aggregates), self._match(literal.atom, aggregates.table(literal))
                matched.append(place)
            elif isinstance(literal, Negation):
                self._steps.append(self._exclude(literal.atom))
            else:
                self._steps.append(self._compute(literal))
        self._head = picker([self._slots[term] for term in rule.head.terms])
        self._parents: Any = picker([matched.index(place) for place in sorted(matched) if place >= 0])
        self._grounding = picker([self._slots[variable] for variable in rule.grounded])

    def heads(self, limit: int, fresh: Table | None = None, round: int = 0) -> list[Arguments]:
        """Return the arguments of the derived facts alone."""
        return [self._head(binding) for binding, _, _ in self._matches(limit, fresh, round)]

    def rows(self, limit: int, fresh: Table | None = None, round: int = 0) -> list[Row]:
        """Return one row of this round for each derivation."""
        rule, rows = self.rule, []
        predicate, outcome = rule.head.predicate, rule.outcome
        for binding, matched, negated in self._matches(limit, fresh, round):
            if outcome:
                outcome = outcome[0]._replace(grounding=self._grounding(binding)), outcome[1]
            certain = not (outcome or negated)
            for parent in matched:
                certain = certain and parent.certain
            rows.append(
                Row(predicate, self._head(binding), certain, outcome, round, rule, self._parents(matched), negated)
            )
        return rows

    def _matches(self, limit: int, fresh: Table | None, round: int) -> list[Match]:
        if fresh:
            self._frontier.rows, self._frontier.round = fresh, round - 1
        matches: list[Match] = [(self._constants, (), ())]
        try:
            for step in self._steps:
                matches = list(islice(step(matches), limit + 1))
                if len(matches) > limit:
                    raise BudgetError(
                        f"a rule for {self.rule.head.predicate} has more than "
                        f"max_facts={limit:,} matches. Bind more of the query's arguments, or raise max_facts."
                    )
                if not matches:
                    break
        except ArithmeticError as error:
            raise at_line(self.rule.head.line, f"arithmetic failed in `{self.rule.text}`: {error}") from None
        return matches

    def _next(self, pending: dict[int, Any], pivot: int | None) -> int:
        """Choose the next literal. A test runs as soon as all before it has, and no sooner, since it could fail."""
        first = next(place for place in (*pending, -1) if place >= 0 or len(pending) == 1)
        for place, literal in pending.items() if self._has_alternatives else ():
            if _is_safe_filter(literal) and all(variable in self._slots for variable in variables(literal)):
                return place
        if not isinstance(pending[first], Atom):
            return -1 if self.rule.goal_bound and -1 in pending else first
        candidates: dict[int, tuple[bool, bool, float]] = {}
        computed: set[Variable] = set()
        for place, literal in pending.items():
            free = {variable for variable in variables(literal) if variable not in self._slots}
            if isinstance(literal, Operation) and literal.operator == "is":
                computed |= free.intersection(variables(literal.operands[0]))
            elif isinstance(literal, Atom) and computed.isdisjoint(free):
                unrelated = bool(free) and free.issuperset(variables(literal))
                fan_out = len(self._tables[literal.predicate].facts) ** (len(free) / max(len(literal.terms), 1))
                candidates[place] = place != pivot, unrelated, fan_out
        return min(candidates, key=candidates.__getitem__)

    def _lookup(self, atom: Atom) -> tuple[tuple[int, ...], Callable[[Arguments], Arguments], list[tuple[int, int]]]:
        """Return the atom's known positions, their values' place in a binding, and the pairs that must be equal."""
        known = tuple(position for position, term in enumerate(atom.terms) if term in self._slots)
        pairs = [(atom.terms.index(term), place) for place, term in enumerate(atom.terms) if place not in known]
        return known, picker([self._slots[atom.terms[place]] for place in known]), [(a, b) for a, b in pairs if a != b]

    def _match(self, atom: Atom, table: Table, *, fresh: bool = False, older: bool = False) -> Step:
        known, key, equal = self._lookup(atom)
        self._bind(atom.terms)
        frontier = self._frontier

        def step(matches: list[Match]) -> Iterable[Match]:
            find = (frontier.rows if fresh else table).index(known).get
            return (
                (binding + row.arguments, (*rows, row), negated)
                for binding, rows, negated in matches
                for row in find(key(binding), ())
                if (not older or row.round < frontier.round) and (not equal or _repeats(row, equal))
            )

        return step

    def _ask(self, aggregation: Aggregation, aggregates: Aggregates) -> Step:
        given = picker([self._slots[variable] for variable in aggregation.given])

        def step(matches: list[Match]) -> list[Match]:
            aggregates.ask(aggregation, (given(binding) for binding, _, _ in matches))
            return matches

        return step

    def _exclude(self, atom: Atom) -> Step:
        known, key, equal = self._lookup(atom)
        table = self._tables[atom.predicate]

        def step(matches: list[Match]) -> Iterator[Match]:
            index = table.index(known)
            for binding, rows, negated in matches:
                blockers = [row for row in index.get(key(binding), ()) if _repeats(row, equal)]
                if not any(row.certain for row in blockers):
                    yield binding, rows, (*negated, *blockers)

        return step

    def _compute(self, operation: Operation) -> Step:
        operator, operands, line = operation
        if operator == ";":
            holds = self._test(operation)
            return lambda matches: (match for match in matches if holds(match[0]))
        if operator == "between":
            low, high = (evaluator(operand, self._slots, line) for operand in operands[:2])
            if self._is_free(operands[2]):
                self._bind(operands[2:])
                return lambda matches: (
                    ((*binding, value), rows, negated)
                    for binding, rows, negated in matches
                    for value in range(low(binding), high(binding) + 1)
                )
            read = self._reader(operands[2])
            return lambda matches: (
                match
                for match in matches
                if isinstance(value := read(match[0]), int) and low(match[0]) <= value <= high(match[0])
            )
        target, source = operands[::-1] if self._is_free(operands[1]) else operands
        if self._is_free(target):
            right = evaluator(source, self._slots, line) if operator == "is" else self._reader(source)
            self._bind([target])
            return lambda matches: (((*binding, right(binding)), rows, negated) for binding, rows, negated in matches)
        holds = self._test(operation)
        return lambda matches: (match for match in matches if holds(match[0]))

    def _test(self, operation: Operation) -> Callable[[Arguments], bool]:
        operator, operands, line = operation
        if operator in (";", ","):
            tests, combine = [self._test(part) for part in operands], any if operator == ";" else all
            return tests[0] if len(tests) == 1 else lambda binding: combine(test(binding) for test in tests)
        numeric = operator in NUMBER_TESTS
        left = evaluator(operands[0], self._slots, line) if numeric else self._reader(operands[0])
        right = evaluator(operands[1], self._slots, line) if numeric or operator == "is" else self._reader(operands[1])
        compare = NUMBER_TESTS[operator] if numeric else CONSTANT_TESTS["=" if operator == "is" else operator]
        return lambda binding: compare(left(binding), right(binding))

    def _is_free(self, term: Any) -> bool:
        return isinstance(term, Variable) and term not in self._slots

    def _reader(self, term: Term) -> Callable[[Arguments], Any]:
        return itemgetter(self._slots[term]) if isinstance(term, Variable) else constant(term)

    def _bind(self, terms: Iterable[Term]) -> None:
        for term in terms:
            self._slots.setdefault(term, self._width)
            self._width += 1


def places(rule: Rule) -> list[tuple[int, Any]]:
    """Number a rule's literals from 0, and its guard -1."""
    return [*([(-1, rule.guard)] if rule.guard else []), *enumerate(rule.body)]


def _is_safe_filter(literal: Any) -> bool:
    """Return whether a literal is a disjunction that only compares constants, and so may run as early as it can."""
    if not isinstance(literal, Operation) or literal.operator != ";":
        return False
    return all(test.operator in CONSTANT_TESTS for branch in literal.operands for test in branch.operands)


def _repeats(row: Row, pairs: list[tuple[int, int]]) -> bool:
    return all(row.arguments[first] == row.arguments[second] for first, second in pairs)
