"""Addition of two long numbers."""

import numpy as np

from mipll.transitions import Transition
from mipll.transitions.compile import check_edges
from mipll.transitions.diagram import UNDEFINED, Diagram
from mipll.transitions.transducer import Transducer
from mipll.validation import as_count

MAX_DIGITS = 100_000


def addition_of(digits: int, classes: int = 10) -> Transition:
    """Return the σ that adds two numbers of up to 100,000 digits each, in the base `classes`.

    The positions are the first number's digits, highest first, then the second's. A target is the sum's digits,
    [batch, digits + 1], and a loss costs time linear in the length. Methods that need a list of all results refuse it.

    >>> sigma = addition_of(3)
    >>> sigma(9, 5, 7, 0, 6, 4), sigma.encode([1021])
    (1021, tensor([[1, 0, 2, 1]]))
    """
    if as_count(digits, "digits") > MAX_DIGITS:
        raise ValueError(f"a number may have {MAX_DIGITS:,} digits, not {digits:,}")
    check_edges(digits * 3 * (as_count(classes, "classes", least=2) + 1) * classes, 2 * digits - 1)
    labels = np.arange(classes, dtype=np.int32)
    totals = np.arange(2 * classes, dtype=np.int32)[:, None]
    # A state is the carry, then the carry plus one digit, then the column's total.
    column = [
        totals[:2] + labels,
        totals[: classes + 1] + labels,
        np.where(totals % classes == labels, totals // classes, UNDEFINED),
    ]
    last_carry = np.where(totals[:2] == labels, np.int32(0), UNDEFINED)
    layers = (column[0][:1], *(column * digits)[1:], last_carry)
    reads = [read for place in reversed(range(digits)) for read in (place, digits + place, 2 * digits + 1 + place)]
    return Transducer(Diagram(layers, 1), [*reads, 2 * digits], 2 * digits)
