"""Integer arithmetic and comparisons, with ProbLog's meanings."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from mipll.datalog.errors import at_line
from mipll.datalog.syntax import Arguments, Operation, Term, Variable, quote

MAX_BITS = 4096


def _multiply(left: int, right: int) -> int:
    if left.bit_length() + right.bit_length() > MAX_BITS:
        raise OverflowError(f"a product needs more than {MAX_BITS:,} bits")
    return left * right


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ArithmeticError(f"{base} to the power {exponent} is not an integer")
    if (base.bit_length() - 1) * exponent > MAX_BITS:
        raise OverflowError(f"a power needs more than {MAX_BITS:,} bits")
    return base**exponent


def _add(left: int, right: int) -> int:
    if (total := left + right).bit_length() > MAX_BITS:
        raise OverflowError(f"a sum needs more than {MAX_BITS:,} bits")
    return total


FUNCTIONS: dict[tuple[str, int], Callable[..., int]] = {
    ("+", 2): _add,
    ("-", 2): lambda left, right: _add(left, -right),
    ("-", 1): operator.neg,
    ("*", 2): _multiply,
    ("//", 2): operator.floordiv,
    ("div", 2): operator.floordiv,
    ("mod", 2): operator.mod,
    ("**", 2): _power,
    ("/\\", 2): operator.and_,
    ("\\/", 2): operator.or_,
    ("xor", 2): operator.xor,
    ("abs", 1): abs,
    ("min", 2): min,
    ("max", 2): max,
}
NUMBER_TESTS = {
    "<": operator.lt,
    "=<": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=:=": operator.eq,
    "=\\=": operator.ne,
}
CONSTANT_TESTS = {"=": operator.eq, "==": operator.eq, "\\=": operator.ne, "\\==": operator.ne}


def evaluator(expression: Operation | Term, slots: Mapping[Variable, int], line: int) -> Callable[[Arguments], int]:
    """Return a function from a binding to the expression's value. `slots` says where each variable is bound."""
    if isinstance(expression, Variable):
        slot = slots[expression]

        def read(binding: Arguments) -> int:
            if isinstance(value := binding[slot], str):
                raise at_line(line, f"{expression} is {quote(value)}, but arithmetic needs an integer")
            return value

        return read
    if not isinstance(expression, Operation):
        return constant(expression)
    function = FUNCTIONS[expression.operator, len(expression.operands)]
    first, *others = (evaluator(operand, slots, line) for operand in expression.operands)
    if not others:
        return lambda binding: function(first(binding))
    second = others[0]
    return lambda binding: function(first(binding), second(binding))


def constant(value: Any) -> Callable[[Arguments], Any]:
    """Return a function of a binding that ignores it."""
    return lambda _: value
