"""The magic-set rewriting, which makes forward reasoning derive only what a query can use.

A call such as path(a, X) gets its own copy of the rules of `path`, guarded by a *magic* predicate that lists the values
asked for. Further rules pass those values on to the atoms of each body (Bancilhon, Maier, Sagiv and Ullman, PODS 1986).
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from mipll.datalog.bindings import ordered
from mipll.datalog.database import Database
from mipll.datalog.errors import DatalogError, at_line
from mipll.datalog.syntax import (
    NEGATED,
    Aggregation,
    Arguments,
    Atom,
    Literal,
    Negation,
    Predicate,
    Rule,
    Variable,
    most_general,
    variables,
)
from mipll.datalog.tables import Row, Table

GOAL, AGGREGATE = "goal", "aggregate"


class Rewriting:
    """The rules that some calls need, specialised for them.

    Copies are kept apart by a *context*. Each negated predicate has its own, into which only constants are passed
    unless it needs values. That lets everything outside the context `GOAL` be exact when the goal is not.

    Attributes:
        rules: The rewritten rules, by head.
        stored: The tables that they read.
        magic: The guards' predicates.
        exact: The predicates that negation, an aggregate or evidence reads, and that a lower bound must not cut short.
    """

    def __init__(self, database: Database, *, magic_sets: bool) -> None:
        self.rules: dict[Predicate, list[Rule]] = {}
        self.magic: set[Predicate] = set()
        self.exact: set[Predicate] = set()
        self.stored = {**database.stored, **database.closed}
        self._database = database
        self._source = database.open_rules
        self._magic_sets = magic_sets
        self._pending: deque[tuple[Predicate, tuple[int, ...], str]] = deque()

    def ask(self, atom: Atom, context: str = GOAL) -> Atom:
        """Add the rules that answer an atom, and return it with the predicate that will hold its answers."""
        return self._completed(self._call(atom, set(), [], context))

    def ask_items(self, aggregation: Aggregation, bindings: Sequence[Arguments]) -> Atom:
        """Add the rules that give an aggregate's items for these values of its given variables."""
        given = aggregation.given
        asked = Atom(Predicate("asked", len(given), AGGREGATE), given)
        self.stored[asked.predicate] = Table(len(given)).extended(Row(asked.predicate, own, True) for own in bindings)
        return self._completed(self._call(aggregation.items, set(given), [asked], AGGREGATE))

    def ask_negated(self, atom: Atom) -> Atom:
        """Add the rules that answer the negation of a ground atom, and return the atom that will hold the answer."""
        terms = (atom.predicate.name, *atom.terms)
        head = Atom(Predicate(NEGATED, len(terms), GOAL), terms)
        body = (Negation(self.ask(atom, self._apart(atom))),)
        self.rules.setdefault(head.predicate, []).append(Rule(head, body, "the query's negation"))
        return head

    def _completed(self, call: Atom) -> Atom:
        while self._pending:
            self._specialise(*self._pending.popleft())
        return call

    def _call(self, atom: Atom, bound: set[Variable], before: Sequence[Literal], context: str) -> Atom:
        """Return the atom on its specialised predicate, and ask for the values that the atoms before it bind."""
        for neural in self._database.neural:
            if neural.heads[0].predicate == atom.predicate:
                raise at_line(
                    neural.heads[0].line,
                    f"{atom.predicate} is a neural predicate; ask `program.bind({{{neural.network!r}: module}})`",
                )
        if atom.predicate not in self._source:
            if atom.predicate not in self.stored:
                if not self._database.unknown_fails:
                    raise self._unknown(atom)
                self.stored[atom.predicate] = Table(atom.predicate.arity)
            return atom
        positions = (
            _bound_positions(atom, bound) if self._magic_sets or atom.predicate in self._database.goal_bound else ()
        )
        predicate = atom.predicate._replace(variant=f"{context} {positions}")
        if predicate not in self.rules:
            self.rules[predicate] = []
            self._pending.append((predicate, positions, context))
            if context != GOAL:
                self.exact.add(predicate)
        call = atom._replace(predicate=predicate)
        if guard := _guard(call, positions):
            self.magic.add(guard.predicate)
            # A call with constants alone needs no join to say what it asks for.
            body = tuple(before) if variables(guard) or atom.predicate in self._database.goal_bound else ()
            self.rules.setdefault(guard.predicate, []).append(Rule(guard._replace(line=atom.line), body, f"… {atom} …"))
        return call

    def _specialise(self, predicate: Predicate, positions: tuple[int, ...], context: str) -> None:
        original = predicate._replace(variant="")
        if original in self.stored:
            fact = most_general(original)
            head = fact._replace(predicate=predicate)
            self.rules[predicate].append(Rule(head, (fact,), guard=_guard(head, positions)))
        for rule in self._source[original]:
            head = rule.head._replace(predicate=predicate)
            guard = _guard(head, positions)
            passing = self._pass_values if original in self._database.goal_bound else self._pass_bindings
            body = passing(rule, guard, context)
            self.rules[predicate].append(replace(rule, head=head, body=body, guard=guard))

    def _pass_bindings(self, rule: Rule, guard: Atom | None, context: str) -> tuple[Literal, ...]:
        """Specialise a body's atoms, the most bound first. Computed values stay out: they could ask for ever more."""
        body = list(rule.body)
        before = [guard] if guard else []
        bound = set(variables(guard)) if guard else set()
        atoms = {place: literal for place, literal in enumerate(body) if isinstance(literal, Atom)}
        while atoms:
            place = max(atoms, key=lambda place: self._promise(atoms[place], bound))
            body[place] = call = self._call(atoms.pop(place), bound, before, context)
            before.append(call)
            bound.update(variables(call))
        for place, literal in enumerate(body):
            if isinstance(literal, Negation):
                body[place] = Negation(self._call(literal.atom, set(), [], self._apart(literal.atom)))
        return tuple(body)

    def _pass_values(self, rule: Rule, guard: Atom | None, context: str) -> tuple[Literal, ...]:
        """Specialise a body from left to right, as Prolog runs it, passing on computed values too."""
        before: list[Literal] = [guard] if guard else []
        bound = set(variables(guard)) if guard else set()
        body, unbound = ordered([rule.head], rule.body, bound, self._database.goal_bound)
        if unbound:
            raise at_line(
                rule.head.line,
                f"in `{rule.text}`, neither the body nor the goal binds the variable {unbound[0]}; "
                "add an atom that lists its values, or ask with a value in its place",
            )
        for literal in body:
            if isinstance(literal, Negation):
                needed = bound if literal.atom.predicate in self._database.goal_bound else set()
                before.append(Negation(self._call(literal.atom, needed, before, self._apart(literal.atom))))
            else:
                before.append(self._call(literal, bound, before, context) if isinstance(literal, Atom) else literal)
                bound.update(variables(literal))
        return tuple(before[bool(guard) :])

    def _apart(self, atom: Atom) -> str:
        return f"not {atom.predicate}" if self._magic_sets else "not"

    def _promise(self, atom: Atom, bound: set[Variable]) -> tuple[bool, bool, bool]:
        joined = not bound.isdisjoint(variables(atom))
        return joined, bool(_bound_positions(atom, bound)), atom.predicate not in self._source

    def _unknown(self, atom: Atom) -> DatalogError:
        name = atom.predicate.name
        namesakes = sorted({str(other) for other in (*self._source, *self.stored) if other.name == name})
        empty = most_general(atom.predicate)
        return DatalogError(
            f"{f'line {atom.line}: ' if atom.line else ''}{atom.predicate} has no fact or rule, and is not a supported "
            f"built-in. {f'There is {namesakes[0]}. ' if namesakes else ''}If it may be empty, add `{empty} :- fail.` "
            "or `:- unknown(fail).`"
        )


def _bound_positions(atom: Atom, bound: set[Variable]) -> tuple[int, ...]:
    return tuple(place for place, term in enumerate(atom.terms) if not isinstance(term, Variable) or term in bound)


def _guard(call: Atom, positions: tuple[int, ...]) -> Atom | None:
    if not positions:
        return None
    name, arity, variant = call.predicate
    predicate = Predicate(name, len(positions), f"magic {arity} {variant}")
    return Atom(predicate, tuple(call.terms[position] for position in positions))
