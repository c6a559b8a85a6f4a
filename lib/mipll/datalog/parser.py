"""Prolog terms to the statements of the dialect. Everything else is refused by name."""

import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mipll.datalog.arithmetic import CONSTANT_TESTS, FUNCTIONS, NUMBER_TESTS
from mipll.datalog.errors import DatalogError, at_line
from mipll.datalog.syntax import SUM_TOLERANCE, Atom, Literal, Negation, Operation, Predicate, Term, Variable, variables
from mipll.datalog.terms import Tree, parse_clauses, parse_goal

MAX_BODY = 1000
RESERVED = {("true", 0), ("fail", 0), ("false", 0), ("between", 3), ("query", 1), ("evidence", 1), ("evidence", 2)}
_FAIL = Operation("=", (0, 1), 0)
_OPPOSITES = {"<": ">=", ">": "=<", "=:=": "=\\=", "=": "\\=", "==": "\\=="}
_OPPOSITES |= {right: left for left, right in _OPPOSITES.items()}
_PROBABILITY_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_OPERATORS = {
    ";": ("the disjunction `;`", "write one rule for each alternative"),
    "->": ("the if-then-else `->`", "write one rule for each case"),
    ",": ("the conjunction `,`", "give it a rule of its own"),
    "\\+": ("the negation `\\+`", "only an atom or a comparison in a body can be negated"),
    "/": ("the real division `/`", "`//` divides integers"),
    "<=": ("the operator `<=`", "write `=<`"),
    "!=": ("the operator `!=`", "write `\\=`"),
}


class Clause(NamedTuple):
    """A fact or a rule. If it has `probabilities`, one for each head, then at most one head holds."""

    heads: tuple[Atom, ...]
    probabilities: tuple[float, ...]
    body: tuple[Literal, ...]
    text: str


@dataclass
class Statements:
    """What a text says."""

    clauses: list[Clause] = field(default_factory=list)
    declared: list[Predicate] = field(default_factory=list)
    queries: list[Atom] = field(default_factory=list)
    evidence: list[tuple[Atom, bool]] = field(default_factory=list)


def read_program(text: str) -> Statements:
    """Parse and check a program."""
    statements = Statements()
    for tree, source in parse_clauses(text):
        signature = (tree.value, len(tree.children))
        if tree.kind == "name" and signature == ("query", 1):
            statements.queries.append(_atom(tree.children[0]))
        elif tree.kind == "name" and signature in (("evidence", 1), ("evidence", 2)):
            statements.evidence.append(_evidence(*tree.children))
        elif tree.kind == "operator" and signature in ((":-", 1), ("?-", 1)):
            raise at_line(tree.line, f"the directive `{source}` is not supported")
        elif _FAIL in (clause := _clause(tree, source)).body:
            statements.declared += [head.predicate for head in clause.heads]
        else:
            _check_bindings(clause)
            statements.clauses.append(clause)
    return statements


def read_goal(text: str) -> Atom:
    """Parse the atom of a query."""
    return _atom(parse_goal(text))._replace(line=0)


def _clause(tree: Tree, source: str) -> Clause:
    head, *body = tree.children if tree.is_operator(":-") else (tree,)
    literals = [part for side in body for part in _split(side, ",") if part[:2] != ("name", "true") or part.children]
    if len(literals) > MAX_BODY:
        raise at_line(tree.line, f"a body may have at most {MAX_BODY:,} literals")
    members = _split(head, ";")
    probabilities: tuple[float, ...] = ()
    if len(members) > 1 or head.is_operator("::"):
        if not all(member.is_operator("::") for member in members):
            raise at_line(tree.line, f"every head of the choice `{source}` needs a probability, as in 0.5::a; 0.5::b")
        probabilities = tuple(_probability(member.children[0]) for member in members)
        members = [member.children[1] for member in members]
        if outside := [probability for probability in probabilities if not 0 <= probability <= 1]:
            raise at_line(tree.line, f"the probability {outside[0]:g} in `{source}` is not between 0 and 1")
        if (total := sum(probabilities)) > 1 + SUM_TOLERANCE:
            raise at_line(tree.line, f"the probabilities of the choice `{source}` sum to {total:g}, more than 1")
    return Clause(tuple(map(_atom, members)), probabilities, tuple(map(_literal, literals)), source)


def _split(tree: Tree, separator: str) -> list[Tree]:
    return (
        [part for child in tree.children for part in _split(child, separator)]
        if tree.is_operator(separator)
        else [tree]
    )


def _probability(tree: Tree) -> float:
    try:
        if tree.kind in ("integer", "decimal number"):
            return float(tree.value)
        if tree.kind == "operator" and tree.value in _PROBABILITY_OPERATORS and len(tree.children) == 2:
            return _PROBABILITY_OPERATORS[tree.value](*map(_probability, tree.children))
    except ArithmeticError as error:
        raise at_line(tree.line, f"a probability cannot be computed: {error}") from None
    raise _refusal(tree, "as a probability", "write a number, and pass others when you query")


def _evidence(tree: Tree, truth: Tree | None = None) -> tuple[Atom, bool]:
    if truth and (truth.kind != "name" or truth.children or truth.value not in ("true", "false")):
        raise _refusal(truth, "as the value of evidence", "write true or false")
    negated = tree.is_operator("\\+")
    atom = _atom(tree.children[0] if negated else tree)
    if free := variables(atom):
        raise at_line(tree.line, f"evidence must be ground, but {atom} has the variable {free[0]}")
    return atom, negated != (truth is None or truth.value == "true")


def _literal(tree: Tree) -> Literal:
    if tree.is_operator("\\+"):
        (inner,) = tree.children
        if inner.kind == "operator" and inner.value in _OPPOSITES:
            return _literal(inner._replace(value=_OPPOSITES[inner.value]))
        return Negation(_atom(inner, "under a negation"))
    operands: tuple[Any, ...]
    if tree.kind == "operator" and tree.value in NUMBER_TESTS:
        operands = tuple(map(_expression, tree.children))
    elif tree.kind == "operator" and tree.value in CONSTANT_TESTS:
        operands = tuple(_term(child, f"beside `{tree.value}`") for child in tree.children)
    elif tree.is_operator("is"):
        operands = (_term(tree.children[0], "before `is`"), _expression(tree.children[1]))
    elif tree.kind == "name" and (tree.value, len(tree.children)) == ("between", 3):
        operands = (*map(_expression, tree.children[:2]), _term(tree.children[2]))
    elif tree.kind == "name" and tree.value in ("fail", "false") and not tree.children:
        return _FAIL
    else:
        return _atom(tree, "in a body")
    return Operation(tree.value, operands, tree.line)


def _atom(tree: Tree, where: str = "in place of an atom") -> Atom:
    if tree.kind != "name":
        raise _refusal(tree, where)
    predicate = Predicate(tree.value, len(tree.children))
    if predicate[:2] in RESERVED:
        raise at_line(tree.line, f"the built-in {predicate} is not supported {where}")
    return Atom(predicate, tuple(_term(child, f"as an argument of {predicate}") for child in tree.children), tree.line)


def _term(tree: Tree, where: str = "as an argument") -> Term:
    if tree.kind == "variable":
        return Variable(tree.value, tree.start if tree.value == "_" else 0)
    if tree.kind in ("name", "integer") and not tree.children:
        return tree.value
    raise _refusal(tree, where, "Datalog has only names, integers and variables there")


def _expression(tree: Tree) -> Operation | Term:
    if tree.kind in ("variable", "integer"):
        return _term(tree)
    if (tree.value, len(tree.children)) not in FUNCTIONS:
        raise _refusal(tree, "in integer arithmetic")
    return Operation(tree.value, tuple(map(_expression, tree.children)), tree.line)


def _refusal(tree: Tree, where: str, advice: str = "") -> DatalogError:
    construct = f"the {tree.kind} `{tree.value}`"
    if tree.kind == "operator" and tree.value in _OPERATORS:
        construct, advice = _OPERATORS[tree.value]
    elif tree.kind == "name" and tree.children:
        construct = f"the compound term `{tree.value}(…)`"
    return at_line(tree.line, f"{construct} is not supported {where}{advice and '; '}{advice}")


def _check_bindings(clause: Clause) -> None:
    """Refuse a rule that Prolog, reading from left to right, would run with an unbound variable."""
    bound: set[Variable] = set()
    for position, literal in enumerate(clause.body):
        needed: list[Variable] = []
        if isinstance(literal, Negation):
            # A variable that occurs nowhere else means "for no value".
            others = (*clause.heads, *clause.body[:position], *clause.body[position + 1 :])
            shared = {variable for other in others if not isinstance(other, Negation) for variable in variables(other)}
            needed = [variable for variable in variables(literal) if variable in shared]
        elif isinstance(literal, Operation):
            inputs = {"is": literal.operands[1:], "between": literal.operands[:2]}.get(literal.operator)
            needed = [variable for operand in inputs or literal.operands for variable in variables(operand)]
            if literal.operator == "=" and any(bound.issuperset(variables(side)) for side in literal.operands):
                needed = []
        if unbound := [variable for variable in needed if variable not in bound]:
            line = literal.atom.line if isinstance(literal, Negation) else literal.line
            raise at_line(line, f"in `{clause.text}`, an atom must bind the variable {unbound[0]} before it is tested")
        if not isinstance(literal, Negation):
            bound.update(variables(literal))
    for head in clause.heads:
        if unbound := [variable for variable in variables(head) if variable not in bound]:
            raise at_line(head.line, f"in `{clause.text}`, the body does not bind the head's variable {unbound[0]}")
