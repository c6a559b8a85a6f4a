"""Atoms and rules, and how they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

Constant = str | int
Arguments = tuple[Constant, ...]
Fact = tuple[Any, ...]  # a predicate's name, then constants

SUM_TOLERANCE = 1e-5  # how far rounding may take a choice's probabilities past 1
HIDDEN = "\0"  # starts the name of a predicate that stands for a part of a clause
NEGATED = "\\+"  # the name of the fact that answers a negated query; its arguments are the negated fact
_BARE_NAME = re.compile(r"[a-z][A-Za-z0-9_]*")
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\t": "\\t"})


@dataclass(frozen=True, slots=True)
class Variable:
    """A logic variable. `occurrence` tells one `_` from another."""

    name: str
    occurrence: int = 0

    def __repr__(self) -> str:
        return self.name


Term = Constant | Variable


class Predicate(NamedTuple):
    """A relation. Stored facts have no `variant`; each specialised copy of a derived relation has its own."""

    name: str
    arity: int
    variant: str = ""

    def __str__(self) -> str:
        if self.name.startswith(HIDDEN):
            return f"a part of `{self.name.split(' ', 2)[2]}`"
        return f"{quote(self.name)}/{self.arity}"


class Atom(NamedTuple):
    """A predicate applied to constants and variables."""

    predicate: Predicate
    terms: tuple[Term, ...]
    line: int = 0

    def __str__(self) -> str:
        return format_fact((self.predicate.name, *self.terms))


class Negation(NamedTuple):
    """Holds when no fact matches the atom."""

    atom: Atom


class Operation(NamedTuple):
    """An arithmetic expression or, as a literal of a body, a comparison or another built-in."""

    operator: str
    operands: tuple[Any, ...]  # terms and operations
    line: int


class Aggregation(NamedTuple):
    """Holds when `result` is the count, sum, min or max of the facts that match `items` in one group.

    Attributes:
        items: A hidden atom: the shared variables, then those that tell the items apart, and last the value.
        shared: The variables that also occur elsewhere in the rule. Each of their values is a group.
        given: Those of them that must be bound first. It binds the others, to the groups that have an item.
    """

    function: str
    result: Term
    items: Atom
    shared: tuple[Variable, ...]
    given: tuple[Variable, ...]

    @property
    def atom(self) -> Atom:
        """The hidden atom of a group and its result."""
        predicate = Predicate(self.items.predicate.name, len(self.shared) + 1, f"{self.function} given {self.given}")
        return Atom(predicate, (*self.shared, self.result), self.items.line)


Literal = Atom | Negation | Operation | Aggregation


class Choice(NamedTuple):
    """A random variable that makes at most one of its `size` members true.

    Member i has the probability of input `start + i`. A probabilistic rule makes one independent choice for each
    `grounding` of its variables, and they all read the same inputs.
    """

    start: int
    size: int
    grounding: Arguments = ()


Outcome = tuple[Choice, int]  # a choice and the member that it picked


@dataclass(frozen=True, eq=False, slots=True)
class Rule:
    """head :- body, which also needs `outcome` if it is probabilistic.

    A `guard` limits the rule to the facts that a query needs. It is no part of any derivation.

    Attributes:
        grounded: The variables for each value of which a probabilistic rule makes a choice.
        goal_bound: Whether some variable gets its value from the goal alone, through the guard.
    """

    head: Atom
    body: tuple[Literal, ...]
    text: str = ""
    outcome: Outcome | None = None
    guard: Atom | None = None
    grounded: tuple[Variable, ...] = ()
    goal_bound: bool = False

    def calls(self) -> Iterator[tuple[Atom, bool]]:
        """Yield each atom that the rule reads, and whether it is negated or aggregated, and so must be complete."""
        if self.guard:
            yield self.guard, False
        for literal in self.body:
            if isinstance(literal, Atom):
                yield literal, False
            elif isinstance(literal, Negation):
                yield literal.atom, True
            elif isinstance(literal, Aggregation):
                yield literal.items, True


def variables(item: Literal | Term) -> list[Variable]:
    """Return the variables of a literal or a term, from left to right."""
    if isinstance(item, Atom):
        return [term for term in item.terms if isinstance(term, Variable)]
    if isinstance(item, Negation | Aggregation):
        return variables(item.atom)
    if isinstance(item, Operation):
        return [variable for operand in item.operands for variable in variables(operand)]
    return [item] if isinstance(item, Variable) else []


def most_general(predicate: Predicate) -> Atom:
    """Return the atom that every fact of a predicate matches."""
    return Atom(predicate, tuple(Variable("_", position) for position in range(predicate.arity)))


def in_order(arguments: Arguments) -> list[tuple[bool, Any]]:
    """Return a key that sorts facts' arguments, with integers before names."""
    return [(isinstance(argument, str), argument) for argument in arguments]


def quote(constant: Constant) -> str:
    """Write a constant as a program's text needs it.

    >>> print(quote("giraffe"), quote("traffic light"), quote(3), quote("3"))
    giraffe 'traffic light' 3 '3'
    """
    if not isinstance(constant, str) or _BARE_NAME.fullmatch(constant):
        return str(constant)
    return f"'{constant.translate(_ESCAPES)}'"


def format_fact(fact: Fact) -> str:
    """Write a fact as ProbLog prints it."""
    if fact[0] == NEGATED and len(fact) > 1:
        return NEGATED + format_fact(fact[1:])
    name, *arguments = map(quote, fact)
    return f"{name}({','.join(arguments)})" if arguments else name
