"""Prolog terms to the atoms and literals of the dialect. Everything else is refused by name, with a remedy."""

import operator
from typing import Any

from mipll.datalog.arithmetic import CONSTANT_TESTS, FUNCTIONS, NUMBER_TESTS
from mipll.datalog.errors import DatalogError, at_line
from mipll.datalog.syntax import Atom, Literal, Negation, Operation, Predicate, Term, Variable
from mipll.datalog.terms import Tree

RESERVED = {("true", 0), ("fail", 0), ("false", 0), ("between", 3), ("query", 1), ("evidence", 1), ("evidence", 2)}
RESERVED |= {("aggregate_all", 3)}
FAIL = Operation("=", (0, 1), 0)
PASS = Operation("=", (0, 0), 0)
_OPPOSITES = {"<": ">=", ">": "=<", "=:=": "=\\=", "=": "\\=", "==": "\\=="}
_OPPOSITES |= {right: left for left, right in _OPPOSITES.items()}
_PROBABILITY_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_OPERATORS = {
    ";": ("the disjunction `;`", "give it a rule of its own"),
    "->": ("the if-then-else `->`", "write one rule for each case"),
    ",": ("the conjunction `,`", "give it a rule of its own"),
    "\\+": ("the negation `\\+`", "only an atom or a comparison in a body can be negated"),
    "/": ("the real division `/`", "`//` divides integers"),
    "<=": ("the operator `<=`", "write `=<`"),
    "!=": ("the operator `!=`", "write `\\=`"),
    ":=": ("the operator `:=`", "it names an aggregate's result; compute with `is`"),
    "^": ("the operator `^`", "write `**`"),
}
_REMEDIES = {
    "cut": "make the rules exclude each other, with `\\+` or a comparison",
    "list": "write one fact for each element, as in item(1, a)",
    "aggregate": "give its result a name in a body, as in `N = count(X: p(X))`, and use that",
    "string": "write a name in single quotes",
    "decimal number": "scale it to an integer",
}


def read_probability(tree: Tree) -> float:
    try:
        if tree.kind in ("integer", "decimal number"):
            return float(tree.value)
        if tree.kind == "operator" and tree.value in _PROBABILITY_OPERATORS and len(tree.children) == 2:
            return _PROBABILITY_OPERATORS[tree.value](*map(read_probability, tree.children))
    except ArithmeticError as error:
        raise at_line(tree.line, f"a probability cannot be computed: {error}") from None
    raise refusal(tree, "as a probability", "write a number, and pass others when you query")


def read_literal(tree: Tree) -> Literal:
    if tree.is_operator("\\+"):
        (inner,) = tree.children
        if inner.kind == "operator" and inner.value in _OPPOSITES:
            return read_literal(inner._replace(value=_OPPOSITES[inner.value]))
        if inner.kind == "name" and inner.value in ("true", "fail", "false") and not inner.children:
            return FAIL if inner.value == "true" else PASS
        return Negation(read_atom(inner, "under a negation"))
    operands: tuple[Any, ...]
    if tree.kind == "operator" and tree.value in NUMBER_TESTS:
        operands = tuple(map(_expression, tree.children))
    elif tree.kind == "operator" and tree.value in CONSTANT_TESTS:
        operands = tuple(read_term(child, f"beside `{tree.value}`") for child in tree.children)
    elif tree.is_operator("is"):
        operands = (read_term(tree.children[0], "before `is`"), _expression(tree.children[1]))
    elif tree.kind == "name" and (tree.value, len(tree.children)) == ("between", 3):
        operands = (*map(_expression, tree.children[:2]), read_term(tree.children[2]))
    elif tree.kind == "name" and tree.value in ("true", "fail", "false") and not tree.children:
        return PASS if tree.value == "true" else FAIL
    else:
        return read_atom(tree, "in a body")
    return Operation(tree.value, operands, tree.line)


def read_atom(tree: Tree, where: str = "in place of an atom") -> Atom:
    if tree.kind != "name":
        raise refusal(tree, where, "write a predicate by its name, or a comparison of integers or names")
    predicate = Predicate(tree.value, len(tree.children))
    if predicate[:2] in RESERVED:
        raise at_line(tree.line, f"the built-in {predicate} is not supported {where}; use it in a rule of its own")
    return Atom(
        predicate, tuple(read_term(child, f"as an argument of {predicate}") for child in tree.children), tree.line
    )


def read_term(tree: Tree, where: str = "as an argument") -> Term:
    if tree.kind == "variable":
        return Variable(tree.value, tree.start if tree.value == "_" else 0)
    if tree.kind in ("name", "integer") and not tree.children:
        return tree.value
    raise refusal(tree, where, "write a name, an integer or a variable, and compute with `is`")


def _expression(tree: Tree) -> Operation | Term:
    if tree.kind in ("variable", "integer"):
        return read_term(tree)
    if (tree.value, len(tree.children)) not in FUNCTIONS:
        raise refusal(tree, "in integer arithmetic", f"use one of {' '.join(dict(FUNCTIONS.keys()))}")
    return Operation(tree.value, tuple(map(_expression, tree.children)), tree.line)


def refusal(tree: Tree, where: str, advice: str) -> DatalogError:
    construct, advice = f"the {tree.kind} `{tree.value}`", _REMEDIES.get(tree.kind, advice)
    if tree.kind == "operator" and tree.value in _OPERATORS:
        construct, advice = _OPERATORS[tree.value]
    elif tree.kind == "name" and tree.children:
        construct = f"the compound term `{tree.value}(…)`"
    return at_line(tree.line, f"{construct} is not supported {where}; {advice}")
