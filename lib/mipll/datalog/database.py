"""A program's contents. Extending them copies only the tables that change."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mipll.datalog.bindings import ordered, shared_variables
from mipll.datalog.circuit import as_array, tolerance_of
from mipll.datalog.dependencies import called, goal_bound_predicates, recursive_predicates
from mipll.datalog.errors import DatalogError
from mipll.datalog.literals import RESERVED
from mipll.datalog.neural_syntax import NeuralPredicate
from mipll.datalog.parser import Clause, Request, Statements
from mipll.datalog.syntax import SUM_TOLERANCE, Choice, Fact, Outcome, Predicate, Rule, format_fact, variables
from mipll.datalog.tables import Row, Table

Members = Iterable[Fact] | Mapping[Fact, float]
_PLAIN = {str, int}


@dataclass(frozen=True, eq=False)
class Database:
    """Stored facts, rules, and the probabilities that they read.

    Attributes:
        closed: The finished tables of derived predicates that are certain.
        defaults: Each input's probability, or NaN if it was given none.
        starts: The first input of each choice.
        goal_bound: The predicates that may need values from whatever calls them.
        neural: The neural predicates, which have no facts until networks are bound to them.
        unknown_fails: Whether a predicate with no clause is empty, and not an error.
    """

    stored: Mapping[Predicate, Table] = field(default_factory=dict)
    rules: Mapping[Predicate, tuple[Rule, ...]] = field(default_factory=dict)
    closed: Mapping[Predicate, Table] = field(default_factory=dict)
    inputs: tuple[Fact, ...] = ()
    defaults: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    starts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    queries: tuple[Request, ...] = ()
    evidence: tuple[Request, ...] = ()
    recursive: frozenset[Predicate] = frozenset()
    goal_bound: frozenset[Predicate] = frozenset()
    neural: tuple[NeuralPredicate, ...] = ()
    unknown_fails: bool = False

    @cached_property
    def open_rules(self) -> dict[Predicate, tuple[Rule, ...]]:
        """The rules that are still to be run."""
        return {predicate: rules for predicate, rules in self.rules.items() if predicate not in self.closed}

    @cached_property
    def rule_starts(self) -> tuple[int, ...]:
        """The first input of each probabilistic rule that has variables."""
        rules = (rule for own in self.rules.values() for rule in own)
        return tuple({rule.outcome[0].start for rule in rules if rule.outcome and rule.grounded})

    def extended(
        self, statements: Statements, facts: Iterable[Fact], choices: Iterable[Members], independent: Members
    ) -> "Database":
        """Return these contents with more."""
        added = _Additions(len(self.inputs))
        added.read(statements)
        for fact in facts:
            added.store(as_fact(fact), None)
        for members in choices:
            added.choose(_with_probabilities(members))
        for member in _with_probabilities(independent):
            added.choose([member])
        stored, rules = dict(self.stored), dict(self.rules)
        for predicate, rows in added.rows.items():
            if predicate[:2] in RESERVED:
                raise DatalogError(f"{predicate} is a built-in, and cannot be added as a fact")
            stored[predicate] = stored.get(predicate, Table(predicate.arity)).extended(rows)
        for predicate, more in added.rules.items():
            rules[predicate] = (*rules.get(predicate, ()), *more)
        return replace(
            self,
            stored=stored,
            rules=rules,
            closed=self._still_closed(
                {*added.rows, *added.rules, *(each.heads[0].predicate for each in statements.neural)}
            ),
            inputs=self.inputs + tuple(added.inputs),
            defaults=np.append(self.defaults, added.defaults),
            starts=np.append(self.starts, np.array(added.starts, dtype=np.int64)),
            queries=(*self.queries, *statements.queries),
            evidence=(*self.evidence, *statements.evidence),
            neural=(*self.neural, *statements.neural),
            recursive=recursive_predicates(rules) if added.rules else self.recursive,
            goal_bound=goal_bound_predicates(rules) if added.rules else self.goal_bound,
            unknown_fails=self.unknown_fails if statements.unknown_fails is None else statements.unknown_fails,
        )

    def checked(self, probabilities: Any) -> NDArray[np.float64]:
        """Return [..., inputs] probabilities, or else the program's own, as an array that is known to be valid."""
        array = self.defaults if probabilities is None else as_array(probabilities)
        if array.shape[-1:] != self.defaults.shape:
            raise DatalogError(
                f"probabilities must have shape [..., {len(self.inputs)}], one for each of the program's inputs, "
                f"not {list(array.shape)}"
            )
        tolerance = tolerance_of(probabilities)
        if not (valid := (array >= 0) & (array <= 1 + tolerance)).all():
            place = tuple(np.argwhere(~valid)[0])
            fact = format_fact(self.inputs[place[-1]])
            if probabilities is None:
                raise DatalogError(f"{fact} was added without a probability, so pass `probabilities`")
            raise DatalogError(f"the probability of {fact} is {array[place]:g}, not between 0 and 1")
        if array.size and (sums := np.add.reduceat(array, self.starts, axis=-1)).max() > 1 + tolerance:
            first = self.inputs[self.starts[np.unravel_index(sums.argmax(), sums.shape)[-1]]]
            raise DatalogError(f"the choice of {format_fact(first)} and others sums to {sums.max():g}, more than 1")
        return array

    def _still_closed(self, changed: set[Predicate]) -> dict[Predicate, Table]:
        closed = {predicate: table for predicate, table in self.closed.items() if predicate not in changed}
        while stale := [predicate for predicate in closed if not changed.isdisjoint(called(self.rules[predicate]))]:
            changed = set(stale)
            closed = {predicate: table for predicate, table in closed.items() if predicate not in changed}
        return closed


class _Additions:
    def __init__(self, first_input: int) -> None:
        self.rows: dict[Predicate, list[Row]] = {}
        self.rules: dict[Predicate, list[Rule]] = {}
        self.inputs: list[Fact] = []
        self.defaults: list[float] = []
        self.starts: list[int] = []
        self._first_input = first_input
        self._predicates: dict[tuple[str, int], Predicate] = {}

    def read(self, statements: Statements) -> None:
        for clause in statements.clauses:
            if isinstance(clause, Clause):
                self._add(clause)
                continue
            for statement in clause.statements:
                if isinstance(statement, list):
                    self.choose(statement)
                else:
                    self.store(statement, None)

    def _add(self, clause: Clause) -> None:
        heads, probabilities, bodies, text = clause
        facts = [(head.predicate.name, *head.terms) for head in heads]
        choice = self._choice(facts, probabilities) if probabilities and bodies else None
        grounded = tuple(shared_variables(heads, [part for body in bodies for part in body])) if choice else ()
        orders = [ordered(heads, body) for body in bodies]
        for member, head in enumerate(heads):
            outcome = (choice, member) if choice else None
            if not bodies:
                self.rows.setdefault(head.predicate, [])
            elif bodies == [()] and not variables(head):
                self.store(facts[member], outcome)
            else:
                self.rules.setdefault(head.predicate, []).extend(
                    Rule(head, written if unbound else body, text, outcome, None, grounded, bool(unbound))
                    for written, (body, unbound) in zip(bodies, orders, strict=True)
                )

    def store(self, fact: Fact, outcome: Outcome | None) -> None:
        signature = fact[0], len(fact) - 1
        if (predicate := self._predicates.get(signature)) is None:
            predicate = self._predicates[signature] = Predicate(*signature)
        self.rows.setdefault(predicate, []).append(Row(predicate, fact[1:], outcome is None, outcome))

    def choose(self, members: list[tuple[Fact, float]]) -> None:
        if not members:
            return
        facts, probabilities = zip(*members, strict=True)
        if (total := sum(probabilities)) > 1 + SUM_TOLERANCE:
            raise DatalogError(f"the choice of {format_fact(facts[0])} and others sums to {total:g}, more than 1")
        choice = self._choice(facts, probabilities)
        for member, fact in enumerate(facts):
            self.store(fact, (choice, member))

    def _choice(self, facts: Any, probabilities: Iterable[float]) -> Choice:
        self.starts.append(self._first_input + len(self.inputs))
        self.inputs += facts
        self.defaults += probabilities
        return Choice(self.starts[-1], len(facts))


def as_fact(fact: Any) -> Fact:
    """Return a tuple of a name and constants, with NumPy's strings and integers as Python's."""
    if not isinstance(fact, tuple | list) or not fact or not isinstance(fact[0], str):
        raise DatalogError(f"a fact must be a tuple of a name and constants, as in ('edge', 'a', 1), not {fact!r}")
    if _PLAIN.issuperset(map(type, fact)):
        return tuple(fact)
    if any(isinstance(part, bool) or not isinstance(part, str | Integral) for part in fact):
        raise DatalogError(f"a fact's constants must be strings or integers, unlike those of {fact!r}")
    return tuple(str(part) if isinstance(part, str) else int(part) for part in fact)


def _with_probabilities(members: Members) -> list[tuple[Fact, float]]:
    if not isinstance(members, Mapping):
        return [(as_fact(fact), math.nan) for fact in members]
    for fact, probability in members.items():
        if not isinstance(probability, Real) or not 0 <= float(probability) <= 1:
            raise DatalogError(
                f"the probability of {fact!r} must be a number from 0 to 1, not {probability!r}. "
                "Tensors are passed as `probabilities`, when you query."
            )
    return [(as_fact(fact), float(probability)) for fact, probability in members.items()]
