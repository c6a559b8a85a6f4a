"""A program's text to its statements: facts, rules without disjunctions, queries and evidence."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mipll.datalog.aggregate_syntax import Written, as_aggregate, in_scope, with_groups
from mipll.datalog.bindings import ordered, shared_variables
from mipll.datalog.errors import at_line
from mipll.datalog.literals import FAIL, PASS, read_atom, read_literal, read_probability, read_term, refusal
from mipll.datalog.neural_syntax import NeuralPredicate, is_neural, read_neural
from mipll.datalog.plain_facts import PlainFacts, check_probabilities
from mipll.datalog.syntax import (
    HIDDEN,
    Aggregation,
    Atom,
    Literal,
    Operation,
    Predicate,
    Term,
    Variable,
    variables,
)
from mipll.datalog.terms import Tree, check_length, parse_clauses, parse_goal

MAX_ALTERNATIVES = 1000
Body = tuple[Literal, ...]


class Clause(NamedTuple):
    """A fact or a rule, which holds by any of its `bodies`. With `probabilities`, at most one head holds."""

    heads: tuple[Atom, ...]
    probabilities: tuple[float, ...]
    bodies: list[Body]
    text: str


class Request(NamedTuple):
    """A query, or evidence, that an atom has this `truth`. If a rule gave it, it is made for each answer to `given`."""

    atom: Atom
    truth: bool = True
    given: Atom | None = None


@dataclass
class Statements:
    """What a text says. `unknown_fails` is None if it does not say whether an undefined predicate is empty."""

    clauses: list[Clause | PlainFacts] = field(default_factory=list)
    queries: list[Request] = field(default_factory=list)
    evidence: list[Request] = field(default_factory=list)
    neural: list[NeuralPredicate] = field(default_factory=list)
    unknown_fails: bool | None = None


def read_program(text: str) -> Statements:
    """Parse and check a program."""
    statements = Statements()
    for item in parse_clauses(text):
        if isinstance(item, PlainFacts):
            statements.clauses.append(item)
        else:
            _Reader(statements, *item).read()
    return statements


def read_goal(text: str) -> Request:
    """Parse the atom of a query, which may be negated."""
    atom, truth, _ = _request(parse_goal(text))
    return Request(atom._replace(line=0), truth)


class _Reader:
    """Adds one clause to the statements, after the hidden rules that it needs."""

    def __init__(self, statements: Statements, tree: Tree, source: str) -> None:
        self._statements, self._tree, self._source = statements, tree, source
        self._names_branches = True

    @cached_property
    def _variables(self) -> Counter[Variable]:
        return _occurrences(self._tree)

    def read(self) -> None:
        tree, statements = self._tree, self._statements
        if tree.kind == "operator" and (tree.value, len(tree.children)) in ((":-", 1), ("?-", 1)):
            return self._directive(tree.children[0])
        head, body = tree.children if tree.is_operator(":-") else (tree, None)
        if head.kind == "name" and (head.value, len(head.children)) in (("query", 1), ("evidence", 1), ("evidence", 2)):
            request = self._with_rule(_request(*head.children), body)
            unbound = [v for v in variables(request.atom) if not request.given or v not in request.given.terms]
            if unbound and head.value == "evidence":
                raise at_line(
                    tree.line,
                    f"evidence must be ground, but {request.atom} has the variable {unbound[0]}; "
                    "bind it by a rule, as in `evidence(p(X)) :- q(X).`",
                )
            return (statements.queries if head.value == "query" else statements.evidence).append(request)
        if is_neural(head):
            if body:
                raise at_line(tree.line, "a neural predicate takes no body; put the condition in a rule that uses it")
            return statements.neural.append(read_neural(head, self._source))
        heads, probabilities = self._heads(head)
        self._names_branches = not probabilities
        self._add(heads, probabilities, self._bodies(body) if body else [()])

    def _directive(self, goal: Tree) -> None:
        if self._source.replace(" ", "") == ":-use_module(library(aggregate)).":
            return
        if goal.value != "unknown" or [child.value for child in goal.children] not in (["fail"], ["error"]):
            raise at_line(
                goal.line,
                f"the directive `{self._source}` is not supported; remove it, and write what it brings as rules, or "
                "a question as `query(…).` Only `:- unknown(fail).` is read",
            )
        self._statements.unknown_fails = goal.children[0].value == "fail"

    def _with_rule(self, request: Request, body: Tree | None) -> Request:
        if body is None:
            return request
        bodies = self._bodies(body)
        bound = [term for term in variables(request.atom) if all(term in shared_variables((), own) for own in bodies)]
        return request._replace(given=self._hidden(body, bound, bodies))

    def _heads(self, head: Tree) -> tuple[tuple[Atom, ...], tuple[float, ...]]:
        members, line, source = _split(head, ";"), head.line, self._source
        if len(members) == 1 and not head.is_operator("::"):
            return (read_atom(head),), ()
        if not all(member.is_operator("::") for member in members):
            raise at_line(line, f"every head of the choice `{source}` needs a probability, as in 0.5::a; 0.5::b")
        probabilities = tuple(read_probability(member.children[0]) for member in members)
        check_probabilities(probabilities, source, line)
        return tuple(read_atom(member.children[1]) for member in members), probabilities

    def _bodies(self, tree: Tree) -> list[Body]:
        """Return the conjunctions of which a body is the disjunction."""
        if tree.is_operator(";"):
            return [body for branch in tree.children for body in self._bodies(branch)]
        if aggregate := as_aggregate(tree):
            return [self._aggregation(tree, aggregate)]
        if not tree.is_operator(","):
            literal = read_literal(tree)
            return [] if literal == FAIL else [()] if literal == PASS else [(literal,)]
        check_length(parts := _split(tree, ","))
        listed = {
            read_term(term)
            for part in parts
            if part.kind == "name" and not as_aggregate(part)
            for term in part.children
            if term.kind == "variable"
        }
        factors = [self._factor(part, listed) for part in parts]
        if math.prod(map(len, factors)) > MAX_ALTERNATIVES:
            raise at_line(
                tree.line,
                f"the disjunctions of a body may combine in at most {MAX_ALTERNATIVES:,} ways; give each its own rule",
            )
        return [tuple(itertools.chain(*parts)) for parts in itertools.product(*factors)]

    def _factor(self, tree: Tree, listed: set[Term]) -> list[Body]:
        """Return a conjunct's alternatives, as one literal where that can be, or their number would multiply.

        The atoms beside it bind the `listed` variables.
        """
        bodies = self._bodies(tree)
        # An aggregate's groups depend on the literals beside it, so it stays among them.
        if len(bodies) < 2 or any(isinstance(literal, Aggregation) for body in bodies for literal in body):
            return bodies
        inside = _occurrences(tree)
        shared = [variable for variable, count in self._variables.items() if 0 < inside[variable] < count]
        comparisons = all(_is_comparison(literal) for body in bodies for literal in body)
        # Comparisons of the same variables, such as (X = 1 ; X = 2), may have to bind them.
        if comparisons and listed.issuperset(inside) and len({frozenset(shared_variables((), b)) for b in bodies}) > 1:
            return [(Operation(";", tuple(Operation(",", body, tree.line) for body in bodies), tree.line),)]
        # A probabilistic rule makes a choice for each value of every variable, so none may be hidden.
        head = Atom(Predicate("", len(shared)), tuple(shared))
        if (inside and not self._names_branches) or any(ordered([head], body)[1] for body in bodies):
            return bodies
        return [(self._hidden(tree, shared, bodies),)]

    def _aggregation(self, tree: Tree, written: Written) -> Body:
        """Add the hidden rules for an aggregate's items and groups, and return the literals that stand for it."""
        function, result, body, keys, value, where = written
        outside = set(in_scope(self._tree))
        inside = _occurrences(body) + (_occurrences(value) if value else Counter())
        shared = [variable for variable in inside if variable in outside]
        if keys is None:
            own = [variable for variable in in_scope(body, negated=False) if variable not in outside]
        elif clash := outside.intersection(own := [variable for key in keys for variable in in_scope(key)]):
            raise at_line(
                tree.line,
                f"in `{self._source}`, `{function}` ranges over {min(map(str, clash))}, which is also used outside it; "
                "rename one of them",
            )
        last: list[Variable] = []
        if value and value.kind != "variable":
            computed = Tree("variable", "the value", value.line, value.start)
            computing = Tree("operator", "is", value.line, value.start, (computed, value))
            body, value = Tree("operator", ",", body.line, body.start, (body, computing), body.depth + 1), computed
        if value:
            last = list(in_scope(value))
        own = [variable for variable in dict.fromkeys(own) if variable not in last]
        items, needed = self._apart(tree, "items", body, [*shared, *own, *last], shared)
        given = tuple(variable for variable in shared if keys is None or variable in needed)
        aggregation = Aggregation(function, read_term(result, "as an aggregate's result"), items, tuple(shared), given)
        if where is None:
            return (aggregation,)
        listed = [variable for group in where[0] for variable in in_scope(group)]
        groups = list(dict.fromkeys([*listed, *(each for each in _occurrences(where[1]) if each in outside)]))
        return self._apart(tree, "groups", where[1], groups, [each for each in groups if each not in listed])[
            0
        ], aggregation

    def _apart(
        self, tree: Tree, role: str, body: Tree, terms: list[Variable], given: list[Variable]
    ) -> tuple[Atom, set[Variable]]:
        """Add a hidden rule with a scope of its own. Return its head, and those of `given` that its body needs."""
        head = Atom(Predicate(self._name(tree, role), len(terms)), tuple(terms), tree.line)
        named = (Tree("variable", term.name, tree.line, term.occurrence) for term in terms)
        reader = _Reader(self._statements, self._tree._replace(children=(*named, body)), self._source)
        bodies = [with_groups(own) for own in reader._bodies(body)]
        reader._add((head,), (), bodies, given)
        return head, {variable for own in bodies for variable in _unbound(head, own, given)}

    def _name(self, tree: Tree, role: str = "") -> str:
        return f"{HIDDEN}{tree.start - self._tree.start} {tree.depth}{role} {self._source}"

    def _hidden(self, tree: Tree, terms: list[Variable], bodies: list[Body]) -> Atom:
        terms = list(dict.fromkeys(terms))
        head = Atom(Predicate(self._name(tree), len(terms)), tuple(terms), tree.line)
        self._add((head,), (), bodies)
        return head

    def _add(
        self,
        heads: tuple[Atom, ...],
        probabilities: tuple[float, ...],
        bodies: list[Body],
        given: list[Variable] | None = None,
    ) -> None:
        """Check and add a clause. A goal may bind its `given` variables, which by default are those of every head."""
        bodies = [with_groups(body) for body in bodies]
        if probabilities and len({frozenset(shared_variables(heads, body)) for body in bodies}) > 1:
            raise at_line(
                self._tree.line,
                f"`{self._source}` makes a choice for each value of its variables, so the alternatives of its body "
                "need the same variables; give the disjunction a rule of its own",
            )
        from_goal = set(variables(heads[0])).intersection(*map(variables, heads[1:]))
        for body in bodies:
            if unbound := ordered(heads, body, from_goal if given is None else given)[1]:
                raise at_line(
                    self._tree.line,
                    f"in `{self._source}`, nothing binds the variable {unbound[0]}; add an atom that lists its values",
                )
        self._statements.clauses.append(Clause(heads, probabilities, bodies, self._source))


def _unbound(head: Atom, body: Body, given: list[Variable]) -> list[Variable]:
    """Return those of `given` that a body cannot bind."""
    return [variable for variable in ordered([head], body)[1] if variable in given]


def _split(tree: Tree, separator: str) -> list[Tree]:
    if not tree.is_operator(separator):
        return [tree]
    return [part for child in tree.children for part in _split(child, separator)]


def _occurrences(tree: Tree) -> Counter[Variable]:
    found, pending = [], [tree]
    for part in pending:
        pending += part.children
        if part.kind == "variable" and isinstance(variable := read_term(part), Variable):
            found.append(variable)
    return Counter(found)


def _is_comparison(literal: Literal) -> bool:
    return isinstance(literal, Operation) and literal.operator not in ("is", "between")


def _request(tree: Tree, truth: Tree | None = None) -> Request:
    if truth and (truth.kind != "name" or truth.children or truth.value not in ("true", "false")):
        raise refusal(truth, "as the value of evidence", "write true or false")
    negated = tree.is_operator("\\+")
    return Request(
        read_atom(tree.children[0] if negated else tree), negated != (truth is None or truth.value == "true")
    )
