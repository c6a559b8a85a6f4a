"""Systems of Boolean equations over hidden bits."""

import ast
import operator
import re
from collections.abc import Callable, Sequence

from mipll.transitions import Transition
from mipll.validation import as_count

MAX_LENGTH = 400
_OPERATORS = {ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor}

Formula = Callable[[Sequence[int]], int]


def boolean_system(equations: Sequence[str], arity: int) -> Transition:
    """Return the σ that maps the bits y1 … yM to the tuple of the equations' right-hand sides.

    Args:
        equations: Formulas of up to 400 characters over y1 … yM, with ~, &, ^, | and parentheses.
        arity: M, at most 20.

    >>> boolean_system(["y1 & ~y2", "y2 ^ y3"], 3)(1, 0, 0)
    (1, 0)
    """
    if isinstance(equations, str) or not equations:
        raise ValueError(f"equations must be a list of formulas, as in ['y1 & y2'], not {equations!r}")
    formulas = [_parse(equation, as_count(arity, "arity")) for equation in equations]
    return Transition.from_function(lambda *bits: tuple(formula(bits) for formula in formulas), [2] * arity)


def _parse(equation: str, arity: int) -> Formula:
    def build(node: ast.expr) -> Formula:
        match node:
            case ast.Name(name) if re.fullmatch(r"y\d+", name) and 1 <= int(name[1:]) <= arity:
                return operator.itemgetter(int(name[1:]) - 1)
            case ast.UnaryOp(ast.Invert(), operand):
                inner = build(operand)
                return lambda bits: 1 - inner(bits)
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
                combine, first, second = _OPERATORS[type(symbol)], build(left), build(right)
                return lambda bits: combine(first(bits), second(bits))
        raise ValueError(f"{equation!r} holds {ast.unparse(node)!r}: use only y1 to y{arity}, ~, &, ^ and |")

    if len(equation) > MAX_LENGTH:
        raise ValueError(f"an equation may have {MAX_LENGTH} characters, and one has {len(equation)}")
    try:
        return build(ast.parse(equation.strip(), mode="eval").body)
    except SyntaxError as error:
        raise ValueError(f"{equation!r} is not a formula: {error.msg}") from error
