"""The two ways to write an aggregate, Scallop's and SWI-Prolog's, and the variables that it shares with its rule."""

from collections.abc import Iterator
from typing import NamedTuple

from mipll.datalog.bindings import missing, shared_variables
from mipll.datalog.errors import at_line
from mipll.datalog.literals import read_term, refusal
from mipll.datalog.syntax import Aggregation, Literal, Negation, Variable, variables
from mipll.datalog.terms import Tree

FUNCTIONS = ("count", "sum", "min", "max")


class Written(NamedTuple):
    """An aggregate as it was written.

    Attributes:
        keys: The variables that tell its items apart. None stands for all of the body's, as in `aggregate_all`.
        value: The expression that is summed or compared.
        where: The variables of the groups, and the body that lists them.
    """

    function: str
    result: Tree
    body: Tree
    keys: tuple[Tree, ...] | None
    value: Tree | None
    where: tuple[tuple[Tree, ...], Tree] | None = None


def as_aggregate(tree: Tree) -> Written | None:
    """Return the parts of a literal if it is an aggregate."""
    if tree.kind == "name" and (tree.value, len(tree.children)) == ("aggregate_all", 3):
        template, body, result = tree.children
        if template.kind != "name" or template.value not in FUNCTIONS:
            raise refusal(template, "in aggregate_all", "write count, sum(X), min(X) or max(X)")
        if len(template.children) != (template.value != "count"):
            raise at_line(tree.line, "aggregate_all takes count, sum(X), min(X) or max(X)")
        return Written(template.value, result, body, None, next(iter(template.children), None))
    if tree.kind == "operator" and tree.value in ("=", ":=", "is"):
        for result, aggregate in (tree.children, tree.children[::-1]):
            if aggregate.kind == "aggregate":
                return _from_scallop(aggregate, result)
    return None


def _from_scallop(tree: Tree, result: Tree) -> Written:
    function = tree.value
    keys, listed, body, *where = tree.children
    if function not in FUNCTIONS:
        raise at_line(tree.line, f"the aggregate `{function}` is not supported; use one of {', '.join(FUNCTIONS)}")
    for term in (*keys.children, *listed.children, *(where[0].children if where else ())):
        if term.kind != "variable" or term.value == "_":
            raise refusal(term, f"before the colon of `{function}`", "list named variables there")
    if function != "count" and len(listed.children) > 1:
        raise at_line(tree.line, f"`{function}` takes one variable; list others before it, as in {function}[I](X: …)")
    value = None if function == "count" else listed.children[0]
    groups = (where[0].children, where[1]) if where else None
    return Written(function, result, body, (*keys.children, *listed.children), value, groups)


def in_scope(tree: Tree, *, negated: bool = True) -> Iterator[Variable]:
    """Yield a term's variables, but for those inside its aggregates and, unless `negated`, under its negations."""
    parts = tree.children
    if aggregate := as_aggregate(tree):
        parts = (aggregate.result, *(aggregate.where[0] if aggregate.where else ()))
    elif tree.kind == "variable" and isinstance(variable := read_term(tree), Variable):
        yield variable
    for part in parts if negated or not tree.is_operator("\\+") else ():
        yield from in_scope(part, negated=negated)


def with_groups(body: tuple[Literal, ...]) -> tuple[Literal, ...]:
    """Return a body in which each aggregate is given the variables that the other literals can bind."""

    def given(aggregation: Aggregation) -> tuple[Variable, ...]:
        others = [part for part in body if part is not aggregation and not isinstance(part, Negation)]
        bound = {variable for part in others if isinstance(part, Aggregation) for variable in variables(part.result)}
        waiting, shared = [part for part in others if not isinstance(part, Aggregation)], shared_variables((), body)
        while ready := [part for part in waiting if not missing(part, bound, shared)]:
            bound.update(variable for part in ready for variable in variables(part))
            waiting = [part for part in waiting if part not in ready]
        return tuple(variable for variable in aggregation.shared if variable in bound or variable in aggregation.given)

    return tuple(part._replace(given=given(part)) if isinstance(part, Aggregation) else part for part in body)
