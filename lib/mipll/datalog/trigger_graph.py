"""Lineage trigger graphs (Tsamoura, Lee and Urbani, SIGMOD 2023).

Round 1 runs the rules over stored facts, and round k runs them on parents of which at least one is from round k - 1.
Each result is a row that points at its parents' rows, so a derivation is never copied. A node of the graph is the rows
with one rule, one round and the same parent nodes. Joins read all of a predicate's nodes through one index.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from mipll.datalog.aggregates import Aggregates
from mipll.datalog.dependencies import components
from mipll.datalog.errors import BudgetError
from mipll.datalog.instances import Key, derivation, key, strata
from mipll.datalog.joins import Join, places
from mipll.datalog.magic import Rewriting
from mipll.datalog.syntax import Arguments, Atom, Negation, Predicate, Rule
from mipll.datalog.tables import Row, Table, collapse

MIN_DEPTH = 1000
FACTS_PER_ROUND = 10  # a round costs about as much as so many derivations
Changes = Callable[[Row, Row], bool]


class Tests(NamedTuple):
    """Whether a fact's lineage grew from one row to another: exactly, and as far as the goal keeps track of it."""

    exact: Changes
    goal: Changes


class TriggerGraph:
    """All derivations that some rules make, apart from redundant ones.

    Attributes:
        tables: The rows of each predicate, stored or derived.
        size: The number of derivations made.
        complete: False if the round limit stopped a recursion that had more to derive.
    """

    def __init__(
        self,
        rewriting: Rewriting,
        recursive: Collection[Predicate],
        tests: Tests,
        aggregates: Aggregates,
        *,
        collapse: bool,
        max_rounds: int | None,
        max_facts: int,
        watch: Callable[[list[Row]], object] | None = None,
    ) -> None:
        self.tables = {**rewriting.stored, **{predicate: Table(predicate.arity) for predicate in rewriting.rules}}
        self.size = 0
        self.complete = True
        self._rewriting = rewriting
        copies = rewriting.rules.keys() - rewriting.magic
        self._recursive = {predicate for predicate in copies if predicate._replace(variant="") in recursive}
        self._tests = tests
        self._aggregates = aggregates
        self._collapse = collapse
        self._max_rounds = max_rounds
        self._max_facts = max_facts
        self._watch = watch
        self._round = 0
        self._first_rounds: dict[tuple[Predicate, Arguments], int] = {}
        self._unions: dict[tuple[Predicate, Arguments], Row] = {}
        for component in components(rewriting.rules):
            rules = [rule for predicate in component for rule in rewriting.rules[predicate]]
            members = set(component)
            if any(negated and atom.predicate in members for rule in rules for atom, negated in rule.calls()):
                self._ground(rules, members)
            else:
                self._saturate(rules, members)

    def matching(self, atom: Atom) -> dict[Arguments, Row]:
        """Return, for each fact that matches an atom, one row that holds when the fact does."""
        facts = self.tables[atom.predicate].facts
        found = self._join(Rule(atom, (atom,))).heads(max(self._max_facts, len(facts)))
        return {arguments: collapse(facts[arguments], self._round) for arguments in dict.fromkeys(found)}

    def _join(self, rule: Rule, pivot: int | None = None, changing: Collection[Predicate] = ()) -> Join:
        return Join(rule, self.tables, self._aggregates, pivot, changing)

    def _ground(self, rules: Sequence[Rule], members: set[Predicate]) -> None:
        """Find every fact that may hold and its ground rules, then derive the facts in the order that they need."""

        def without_negation(rule: Rule) -> Rule:
            body = (part for part in rule.body if not (isinstance(part, Negation) and part.atom.predicate in members))
            return replace(rule, body=tuple(body))

        self._saturate([without_negation(rule) for rule in rules], members, stand_ins=True)
        derived = members - self._rewriting.magic
        self._round += 1
        found = self._derive([(self._join(rule), None) for rule in rules if rule.head.predicate in derived])
        instances = {key(rows[0]): rows for rows in found}
        settled: dict[Key, Row | None] = {(own, fact): None for own in derived for fact in self.tables[own].facts}
        for group, cyclic in strata(instances):
            while sum(self._settle(instances[fact], settled) for fact in group) and cyclic:
                self._count(sum(len(instances[fact]) for fact in group), group[0][0])
        self.tables.update({predicate: Table(predicate.arity) for predicate in derived})
        for row in filter(None, settled.values()):
            self.tables[row.predicate].add(row)

    def _settle(self, instances: list[Row], settled: dict[Key, Row | None]) -> bool:
        """Derive one fact from its ground rules, and return whether its lineage grew."""
        fact = key(instances[0])
        if (known := settled[fact]) and known.certain:
            return False
        rows = [row for instance in instances if (row := derivation(instance, settled))]
        certain = next((row for row in rows if row.certain), None)
        if not certain and not (rows and self._grows(rows)):
            return False
        settled[fact] = certain or self._unions[fact]
        return True

    def _saturate(self, rules: Sequence[Rule], members: set[Predicate], *, stand_ins: bool = False) -> None:
        """Run rounds on predicates that depend on each other, until one adds no row, or with `stand_ins` no fact."""
        exits: list[Join] = []
        pivots: dict[Predicate, list[tuple[Rule, int]]] = {}
        linear = True
        for rule in rules:
            inner = [(at, part) for at, part in places(rule) if isinstance(part, Atom) and part.predicate in members]
            linear = linear and sum(atom.predicate not in self._rewriting.magic for _, atom in inner) < 2
            for place, atom in inner:
                pivots.setdefault(atom.predicate, []).append((rule, place))
            if not inner:
                exits.append(self._join(rule))
        limited = not stand_ins and any(map(self._may_stop, members))
        depth = max(self._max_facts // FACTS_PER_ROUND, MIN_DEPTH)
        deepest = self._round + depth
        last = self._round + self._max_rounds if self._max_rounds and limited else None
        plans: dict[tuple[Rule, int], Join] = {}
        work: list[tuple[Join, Table | None]] = [(join, None) for join in exits]
        while work:
            self._round += 1
            kept = [
                row
                for rows in self._derive(work)
                for row in (self._stand_in(rows[0]) if stand_ins else self._admit(rows, linear))
            ]
            if kept and self._round > deepest:
                raise BudgetError(
                    f"the recursion of {kept[0].predicate.name} is more than {depth:,} rounds deep. "
                    f"Bound it, or raise max_facts={self._max_facts:,}, a tenth of which is the limit."
                )
            if kept and last is not None and self._round > last:
                self.complete = False
                return
            fresh: dict[Predicate, Table] = {}
            for row in kept:
                self.tables[row.predicate].add(row, replace=self._collapse or row.certain)
                if row.predicate in pivots:
                    if row.predicate not in fresh:
                        fresh[row.predicate] = Table(row.predicate.arity)
                    fresh[row.predicate].add(row)
            work = []
            for predicate, table in fresh.items():
                for rule, place in pivots[predicate]:
                    if (rule, place) not in plans:
                        plans[rule, place] = self._join(rule, place, members)
                    work.append((plans[rule, place], table))

    def _stand_in(self, row: Row) -> list[Row]:
        if row.arguments in self.tables[row.predicate].facts:
            return []
        return [Row(row.predicate, row.arguments, row.predicate in self._rewriting.magic, None, self._round)]

    def _count(self, derivations: int, predicate: Predicate) -> None:
        self.size += derivations
        if self.size > self._max_facts:
            raise BudgetError(
                f"reasoning derived more than max_facts={self._max_facts:,} facts, the last for "
                f"{predicate.name}. Bound the recursion, bind more of the query's arguments, or raise max_facts."
            )

    def _may_stop(self, predicate: Predicate) -> bool:
        return predicate in self._recursive and predicate not in self._rewriting.exact

    def _derive(self, work: list[tuple[Join, Table | None]]) -> list[list[Row]]:
        """Run one round's joins, and group their rows by fact."""
        derived: dict[Predicate, dict[Arguments, list[Row]]] = {}
        for join, fresh in work:
            predicate = join.rule.head.predicate
            if predicate in self._rewriting.magic:
                asked = dict.fromkeys(join.heads(self._max_facts, fresh, self._round))
                rows = [Row(predicate, arguments, True, None, self._round) for arguments in asked]
            else:
                rows = join.rows(self._max_facts, fresh, self._round)
            self._count(len(rows), predicate)
            if self._watch:
                self._watch(rows)
            by_fact = derived.setdefault(predicate, {})
            for row in rows:
                by_fact.setdefault(row.arguments, []).append(row)
        return [rows for by_fact in derived.values() for rows in by_fact.values()]

    def _admit(self, rows: list[Row], linear: bool) -> list[Row]:
        """Return the rows to store, out of this round's derivations of one fact."""
        predicate, arguments = fact = rows[0].predicate, rows[0].arguments
        known = self.tables[predicate].facts.get(arguments, [])
        if known and known[0].certain:
            return []
        for row in rows:
            if row.certain:
                return [row]
        if predicate in self._recursive:
            first_round = self._first_rounds.setdefault(fact, self._round)
            if known:
                rows = [row for row in rows if not is_redundant(row, first_round)]
            # Alternatives can hide an inner loop from that test, and under non-linear recursion trees multiply.
            if self._collapse:
                return [self._unions[fact]] if rows and self._grows(rows) else []
            if not linear:
                return [row for row in rows if self._grows([row])]
        return [collapse([*known, *rows], self._round)] if self._collapse else rows

    def _grows(self, rows: list[Row]) -> bool:
        """Add rows to the union of their fact's derivations, unless they leave its lineage unchanged."""
        predicate, _ = fact = rows[0].predicate, rows[0].arguments
        before = self._unions.get(fact)
        after = collapse([before, *rows] if before else rows, self._round)
        changes = self._tests.exact if predicate in self._rewriting.exact else self._tests.goal
        if before and not changes(before, after):
            return False
        self._unions[fact] = after
        return True


def is_redundant(row: Row, first_round: int) -> bool:
    """Return whether a row's own fact, first derived in `first_round`, occurs lower in every unfolding of its tree."""
    contains: dict[Row, bool] = {}
    stack = [[row, 0]]
    while stack:
        frame: list = stack[-1]
        current, position = frame
        if position == len(current.parents):
            contains[current] = current.collapsed
            stack.pop()
            continue
        parent = current.parents[position]
        if parent.arguments == row.arguments and parent.predicate == row.predicate:
            found = True
        elif parent.round <= first_round or parent.certain:
            found = False
        elif parent in contains:
            found = contains[parent]
        else:
            stack.append([parent, 0])
            continue
        # One parent with the fact settles a derivation, and one alternative without it settles a collapsed row.
        if found != current.collapsed:
            contains[current] = found
            stack.pop()
        frame[1] += 1
    return contains[row]
