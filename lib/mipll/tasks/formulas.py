"""Handwritten formulas (HWF; Li et al., ICML 2020): the value of a string of digits and operators."""

from fractions import Fraction

from mipll.transitions import Transition
from mipll.validation import as_count

SYMBOLS = "123456789+-*/"
MAX_LENGTH = 7

_State = tuple[Fraction, Fraction, str | None]  # the finished terms' sum, the open term, the waiting operator


def formula_of(length: int) -> Transition:
    """Return the σ that evaluates `length` symbols, exactly and with × and ÷ binding first.

    One classifier reads every position, and its 13 classes are `SYMBOLS`. σ is undefined unless digits and operators
    alternate. The length is 1, 3, 5 or 7.

    >>> formula_of(5)(*map(SYMBOLS.index, "1/3*3")), formula_of(3)(*map(SYMBOLS.index, "1/3"))
    (1, Fraction(1, 3))
    """
    if as_count(length, "length") % 2 == 0 or length > MAX_LENGTH:
        raise ValueError(f"a formula's length must be odd and at most {MAX_LENGTH}, not {length}")
    return Transition.from_fold(_read, (Fraction(0), Fraction(1), "*"), [len(SYMBOLS)] * length, finish=_value)


def _read(state: _State, label: int) -> _State | None:
    total, term, waiting = state
    symbol = SYMBOLS[label]
    if symbol.isdigit() != (waiting is not None):
        return None
    if symbol.isdigit():
        return total, term * int(symbol) if waiting == "*" else term / int(symbol), None
    if symbol in "+-":
        return total + term, Fraction(1 if symbol == "+" else -1), "*"
    return total, term, symbol


def _value(state: _State) -> int | Fraction:
    value = state[0] + state[1]
    return int(value) if value.denominator == 1 else value
