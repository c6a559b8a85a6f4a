"""The order in which a body's literals can run, so that each finds bound the variables that it needs."""

from collections.abc import Collection, Iterable, Sequence

from mipll.datalog.syntax import Aggregation, Atom, Literal, Negation, Operation, Predicate, Variable, variables


def shared_variables(heads: Iterable[Atom], body: Iterable[Literal]) -> dict[Variable, None]:
    """Return a rule's variables in order, but for those found only under negation, which mean "for no value"."""
    return {
        variable: None for part in (*heads, *body) if not isinstance(part, Negation) for variable in variables(part)
    }


def missing(literal: Literal, bound: Collection[Variable], shared: Collection[Variable]) -> list[Variable]:
    """Return the variables for which a literal still waits."""
    needed: list[Variable] = []
    if isinstance(literal, Negation):
        needed = [variable for variable in variables(literal) if variable in shared]
    elif isinstance(literal, Aggregation):
        needed = list(literal.given)
    elif isinstance(literal, Operation):
        operator, operands, _ = literal
        if operator == "=" and any(all(variable in bound for variable in variables(side)) for side in operands):
            return []
        inputs = {"is": operands[1:], "between": operands[:2]}.get(operator, operands)
        needed = [variable for operand in inputs for variable in variables(operand)]
    return [variable for variable in needed if variable not in bound]


def ordered(
    heads: Sequence[Atom], body: Sequence[Literal], given: Iterable[Variable] = (), late: Collection[Predicate] = ()
) -> tuple[tuple[Literal, ...], list[Variable]]:
    """Return a body as written, but with each literal put off until it can run, and the variables that nothing binds.

    Args:
        given: The variables that the goal binds.
        late: Predicates whose atoms wait for as many of their arguments as the rest of the body can bind.
    """
    shared, bound = shared_variables(heads, body), set(given)
    done: list[Literal] = []
    waiting: list[Literal] = []

    def is_ready(literal: Literal) -> bool:
        if isinstance(literal, Atom):
            return literal.predicate not in late or bound.issuperset(variables(literal))
        return not missing(literal, bound, shared)

    def run(literal: Literal | None) -> None:
        while literal is not None:
            waiting.remove(literal)
            done.append(literal)
            if not isinstance(literal, Negation):
                bound.update(variables(literal))
            # Tests go first, since one may guard a division.
            literal = min(
                filter(is_ready, waiting), key=lambda part: not bound.issuperset(variables(part)), default=None
            )

    for literal in body:
        waiting.append(literal)
        if is_ready(literal):
            run(literal)
    while atoms := [literal for literal in waiting if isinstance(literal, Atom)]:
        run(
            max(atoms, key=lambda atom: not bound.isdisjoint(variables(atom)) or len(variables(atom)) < len(atom.terms))
        )
    unbound = [variable for literal in waiting for variable in missing(literal, bound, shared)]
    unbound += [variable for head in heads for variable in variables(head) if variable not in bound]
    return (*done, *waiting), unbound
