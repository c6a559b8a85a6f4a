"""Two classifiers in one transition: digits and an operator."""

from collections.abc import Sequence

from mipll.transitions import Transition


def digit_operator_digit(digits: Sequence[int] = range(3, 10)) -> Transition:
    """Return σ(y1, op, y2) = digits[y1] op digits[y2], where operator 0 adds and operator 1 multiplies.

    >>> digit_operator_digit()(0, 1, 2)
    15
    """

    def apply(left: int, multiplies: int, right: int) -> int:
        return digits[left] * digits[right] if multiplies else digits[left] + digits[right]

    return Transition.from_function(apply, [len(digits), 2, len(digits)], classifiers=[0, 1, 0])
