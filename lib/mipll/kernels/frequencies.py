"""The count of positives among rows that each stand for many, at a cost that does not grow with those frequencies.

The logits are tilted until the observed count is a typical one, and its probability is then read off the characteristic
function. Some twenty of its values are not negligible, so the result is exact to about ten digits.
"""

import cmath
import math
from typing import Any

import numpy as np
from numba import njit

from mipll.kernels.compiling import kernel
from mipll.kernels.counts import newton_step

NEGLIGIBLE = 32.0  # nats


@kernel(error_model="numpy")
def repeated_counts(
    logits: Any, frequencies: Any, starts: Any, owners: Any, lows: Any, highs: Any, log_weights: Any
) -> tuple[Any, Any]:
    """Return each bag's log-likelihood and each row's posterior. A bag owns weighted spans of counts, ends included."""
    values, posterior, own = np.full(len(starts) - 1, -math.inf), np.zeros(len(logits)), np.zeros(len(logits))
    for span in range(len(owners)):
        bag = owners[span]
        rows = slice(starts[bag], starts[bag + 1])
        value = log_weights[span] + _within(logits[rows], frequencies[rows], lows[span], highs[span], own[rows])
        if value > -math.inf:
            values[bag] = np.logaddexp(values[bag], value)
            for row in range(starts[bag], starts[bag + 1]):
                posterior[row] += math.exp(value - values[bag]) * (own[row] - posterior[row])
    return values, posterior


@njit(error_model="numpy")
def _within(logits: Any, frequencies: Any, low: int, high: int, posterior: Any) -> float:
    """Return log P(low ≤ count ≤ high), and fill in the posterior."""
    size, mean, _ = frequencies.sum(), *_tilted(logits, frequencies, 0.0, posterior)
    if low > min(high, size) or high < 0:
        return -math.inf
    if low <= 0 and high >= size:
        return 0.0
    if high == 0 or low == size:
        sign, value = 1.0 if high == 0 else -1.0, 0.0
        for row in range(len(logits)):
            posterior[row] = 0.0 if high == 0 else 1.0
            value -= frequencies[row] * np.logaddexp(0.0, sign * logits[row])
        return value
    goal, tilt, least, most, variance = min(max(mean, low), high), 0.0, -math.inf, math.inf, 0.0
    for _ in range(200):
        mean, variance = _tilted(logits, frequencies, tilt, posterior)
        if (mean - goal) ** 2 < 1e-2 * (1 + variance):
            break
        tilt, least, most = newton_step(tilt, least, most, goal - mean, variance)
    reach = int(7 * math.sqrt(variance)) + 15
    low, high = max(low, round(goal) - reach), min(high, round(goal) + reach)
    end, direction = (low, 1) if tilt >= 0 else (high, -1)
    total, joint = 0.0, np.zeros(len(logits))
    for step in range(reach + 1):
        angle = 2 * math.pi * step / (2 * reach + 1)
        if variance * (1 - math.cos(angle)) > NEGLIGIBLE:
            break
        turn, exponent = cmath.exp(1j * angle), -1j * angle * end
        for row in range(len(logits)):
            exponent += frequencies[row] * cmath.log(1 + posterior[row] * (turn - 1))
        term = cmath.exp(exponent) * _geometric(abs(tilt), direction * angle, high - low + 1) * (2 if step else 1)
        total += term.real
        for row in range(len(logits)):
            joint[row] += (term * posterior[row] * turn / (1 + posterior[row] * (turn - 1))).real
    value = math.log(total / (2 * reach + 1)) - tilt * end
    for row in range(len(logits)):
        value += frequencies[row] * (np.logaddexp(0.0, logits[row] + tilt) - np.logaddexp(0.0, logits[row]))
        if frequencies[row]:
            posterior[row] = min(max(joint[row] / total, 0.0), 1.0)
    return value


@njit(error_model="numpy")
def _tilted(logits: Any, frequencies: Any, tilt: float, chances: Any) -> tuple[float, float]:
    mean = variance = 0.0
    for row in range(len(logits)):
        chances[row] = 1 / (1 + math.exp(min(-logits[row] - tilt, 700.0)))
        mean += frequencies[row] * chances[row]
        variance += frequencies[row] * chances[row] * (1 - chances[row])
    return mean, variance


@njit(error_model="numpy")
def _geometric(decay: float, angle: float, terms: int) -> complex:
    """Return the sum of exp(-(decay + i angle) k) over k below `terms`."""
    if angle == 0:
        return complex(math.expm1(-decay * terms) / math.expm1(-decay) if decay else terms)
    return (1 - cmath.exp(-(decay + 1j * angle) * terms)) / (1 - cmath.exp(-decay - 1j * angle))
