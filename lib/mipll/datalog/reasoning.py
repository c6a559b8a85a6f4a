"""One run of the engine: rewrite the rules, build the trigger graph, compile the answers' lineage."""

import gc
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

from mipll.datalog.aggregates import Aggregates
from mipll.datalog.beam import Beam
from mipll.datalog.circuit import Circuit
from mipll.datalog.compiler import Compiler
from mipll.datalog.database import Database
from mipll.datalog.dependencies import called, components
from mipll.datalog.errors import DatalogError, at_line
from mipll.datalog.formulas import AND, NEVER, OR, Formula
from mipll.datalog.lineage import Lineage
from mipll.datalog.magic import Rewriting
from mipll.datalog.parser import Request
from mipll.datalog.sdd import FALSE
from mipll.datalog.syntax import Aggregation, Arguments, Atom, Fact, in_order, most_general, variables
from mipll.datalog.tables import Row, Table
from mipll.datalog.trigger_graph import Changes, Tests, TriggerGraph
from mipll.datalog.worlds import Choices


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to reason. `Program.compile` describes each."""

    top_k: int | None = None
    max_rounds: int | None = None
    collapse: bool = True
    magic_sets: bool = True
    max_facts: int = 1_000_000
    max_circuit_size: int = 2_000_000

    def __post_init__(self) -> None:
        for name in ("top_k", "max_rounds", "max_facts", "max_circuit_size"):
            if (value := getattr(self, name)) is not None or name in ("max_facts", "max_circuit_size"):
                check_count(value, name)


def check_count(value: Any, name: str) -> None:
    """Raise unless a value is a whole number from 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise DatalogError(f"{name} must be a whole number of at least 1, not {value!r}")


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the cycle collector, which would walk over a growing graph again and again to find nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Reasoning:
    """The answers to some goals, with their derivations.

    Attributes:
        answers: A row for each fact that matches a goal, and None for a ground goal that has no derivation.
        named: The answers that a ground goal asks for.
        evidence: The observed atoms, each with its truth.

    Args:
        watch: Is shown every derivation.
        changes: Says whether a recursion must go on, for a caller that keeps the proofs itself.
        allowance: For the work of the beam.
    """

    @uncollected()
    def __init__(
        self,
        database: Database,
        goals: Sequence[Request],
        options: Options,
        probabilities: Any = None,
        *,
        lineage: Lineage | None = None,
        watch: Callable[[list[Row]], object] | None = None,
        changes: Changes | None = None,
        allowance: float = math.inf,
    ) -> None:
        self.lineage = lineage or Lineage(options.max_circuit_size)
        self.beam = None
        if options.top_k:
            ranking = database.checked(probabilities)
            if ranking.ndim != 1:
                raise DatalogError(
                    f"proofs are ranked by one vector of probabilities, not by a batch of shape {list(ranking.shape)}"
                )
            self.beam = Beam(options.top_k, ranking.tolist(), self.lineage, allowance)
        self._database, self._options = database, options
        rewriting = Rewriting(database, magic_sets=options.magic_sets)
        calls = [
            rewriting.ask(atom) if truth else rewriting.ask_negated(atom) for atom, truth in self._requested(goals)
        ]
        observed = self._requested(database.evidence, certain=True)
        self.evidence = [(rewriting.ask(atom, "evidence"), truth) for atom, truth in observed]
        build = partial(
            TriggerGraph,
            recursive=database.recursive,
            tests=Tests(self.lineage.changes, changes or (self.beam or self.lineage).changes),
            collapse=options.collapse,
            max_rounds=options.max_rounds,
            max_facts=options.max_facts,
            watch=watch,
        )

        def items(aggregation: Aggregation, bindings: list[Arguments], aggregates: Aggregates) -> Table:
            below = Rewriting(database, magic_sets=options.magic_sets)
            call = below.ask_items(aggregation, bindings)
            return build(below, aggregates=aggregates).tables[call.predicate]

        self.graph = build(rewriting, aggregates=Aggregates(items, self.lineage.formulas, options.max_facts, watch))
        self.calls = calls
        self.answers: dict[Fact, Row | None] = {}
        self.named = {(call.predicate.name, *call.terms) for call in calls if not variables(call)}
        for call in calls:
            found = self.graph.matching(call)
            for arguments in sorted(found, key=in_order) if variables(call) else [call.terms]:
                self.answers.setdefault((call.predicate.name, *arguments), found.get(arguments))  # type: ignore[arg-type]

    def circuit(self) -> Circuit:
        """Compile P(answer | evidence). An answer that holds in no such world is left out, unless asked by name."""
        worlds = self.beam.formula if self.beam else self.lineage.formulas.of
        with uncollected():
            return self.compile({fact: worlds(row) if row else NEVER for fact, row in self.answers.items()})

    def compile(self, answers: Mapping[Fact, Formula]) -> Circuit:
        """Compile the probability of each formula, given the evidence."""
        formulas = self.lineage.formulas
        compiler = Compiler(formulas, self.lineage.diagrams, self._options.max_circuit_size)
        given = formulas.join(AND, [self._observed(atom, truth) for atom, truth in self.evidence])
        if (evidence := compiler.node(given)) == FALSE:
            lines = ", ".join(str(line) for line in sorted({atom.line for atom, _ in self.evidence}))
            raise DatalogError(f"the evidence holds in no world; see line {lines}")
        roots: dict[Fact, int] = {}
        for fact, formula in answers.items():
            root = compiler.node(formulas.join(AND, [given, formula]))
            if root != FALSE or fact in self.named:
                roots[fact] = root
        layers, inputs = compiler.finish(list(roots.values()), evidence)
        exact = self.graph.complete and (self.beam is None or self.beam.complete)
        choices = Choices(self._database.starts, self._database.rule_starts, compiler.leaves(), evidence)
        return Circuit(tuple(roots), inputs, len(self._database.inputs), exact, layers, choices)

    def _requested(self, requests: Sequence[Request], *, certain: bool = False) -> Iterator[tuple[Atom, bool]]:
        """Yield each atom with its truth, once for each answer to the rule that gives it."""
        for atom, truth, given in requests:
            atoms = [atom]
            if given:
                options = replace(self._options, top_k=None, max_rounds=None)
                found = Reasoning(replace(self._database, evidence=()), [Request(given)], options).answers
                if certain and not all(row.certain for row in found.values() if row):
                    raise at_line(atom.line, "the rule that gives this evidence may or may not hold; use certain facts")
                bindings = [dict(zip(given.terms, row.arguments, strict=True)) for row in found.values() if row]
                atoms = [atom._replace(terms=tuple(own.get(term, term) for term in atom.terms)) for own in bindings]
            if not truth and atoms and variables(atoms[0]):
                raise DatalogError(
                    f"the negated query {atoms[0]} must be ground; bind its variables, as in `query(\\+p(X)) :- q(X).`"
                )
            yield from ((each, truth) for each in atoms)

    def _observed(self, atom: Atom, truth: bool) -> Formula:
        formulas = self.lineage.formulas
        holds = formulas.join(OR, map(formulas.of, self.graph.matching(atom).values()))
        return holds if truth else formulas.negation(holds)


def close(database: Database, max_facts: int) -> Database:
    """Return the database with a finished table for each derived predicate that no probability can reach."""
    uncertain = {
        predicate
        for predicate, table in database.stored.items()
        if not all(rows[0].certain for rows in table.facts.values())
    }
    uncertain |= database.goal_bound | {neural.heads[0].predicate for neural in database.neural}
    certain = {*database.stored, *database.closed} - uncertain - database.open_rules.keys()
    goals: list[Atom] = []
    for component in components(database.open_rules):
        rules = [rule for predicate in component for rule in database.rules[predicate]]
        reads_certain = certain.issuperset(set(called(rules)).difference(component))
        if reads_certain and uncertain.isdisjoint(component) and not any(rule.outcome for rule in rules):
            certain.update(component)
            goals += map(most_general, component)
    reasoning = Reasoning(
        replace(database, evidence=()), [*map(Request, goals)], Options(magic_sets=False, max_facts=max_facts)
    )
    tables = {
        goal.predicate: reasoning.graph.tables[call.predicate]
        for goal, call in zip(goals, reasoning.calls, strict=True)
    }
    return replace(database, closed={**database.closed, **tables})
