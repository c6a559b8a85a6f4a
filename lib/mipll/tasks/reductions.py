"""Transitions and label ratios that separate M-unambiguity from the invertibility of a transition matrix."""

import operator

from mipll.tasks.arithmetic import sum_of
from mipll.transitions import Transition

EXAMPLES = {
    "2SUM": (sum_of(2), [0.1] * 10),
    "equal bits": (Transition.from_function(operator.eq, [2, 2]), [0.1, 0.9]),
    "sum mod 3": (Transition.from_function(lambda a, b: (a + b) % 3, [3, 3]), [1 / 3] * 3),
}
