"""The fast path for a sum of bits, under the same contract as `sum_tree.sum_tree`.

The odds of every row are first tilted by one factor, so that the observed count is a typical one. Only counts within
about ten standard deviations then matter. The sweep forwards keeps those, and a row's posterior comes from dividing
its own factor out of their generating function, which is stable when done from the side of its likelier class.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from mipll.kernels.compiling import kernel

NEGLIGIBLE = 1e-23
TRUSTED = 1e-4  # the tilted likelihood by which absolute errors are divided
LARGEST_TILT = 450.0  # under it, a probability that `softmax` has raised to its floor stays negligible


@kernel(error_model="numpy", fastmath={"contract"})
def counts(probabilities: Any, starts: Any, targets: Any, evidence: Any, posterior: Any) -> Any:
    """Solve the samples that `starts` delimits among [rows, 2] probabilities."""
    result, most = np.full(len(starts) - 1, math.nan), 0
    for sample in range(len(result)):
        most = max(most, starts[sample + 1] - starts[sample])
    no, yes, ratios, series = np.empty(most), np.empty(most), np.empty(most), np.empty(most)
    chances, weights, shifted = np.empty(most + 2), np.empty(most + 1), np.empty(2 * most + 3)
    for sample in range(len(result)):
        first, rows, mean = starts[sample], starts[sample + 1] - starts[sample], 0.0
        for row in range(rows):
            no[row], yes[row] = probabilities[first + row, 0], probabilities[first + row, 1]
            mean += yes[row]
        if len(targets):
            least = greatest = goal = targets[sample]
        else:
            least, greatest, goal = rows + 1, -1, -1
            for count in range(min(rows + 1, evidence.shape[1])):
                if evidence[sample, count] > 0:
                    least, greatest = min(least, count), count
                    goal = count if goal < 0 or abs(count - mean) < abs(goal - mean) else goal
        if math.isnan(mean) or goal < 0:
            continue
        slope = _tilt(no, yes, rows, goal)
        scale = _apply_tilt(no, yes, rows, math.exp(slope))
        top = -math.inf
        for count in range(least, greatest + 1):
            weights[count] = (0.0 if len(targets) else np.log(evidence[sample, count])) - slope * count
            top = max(top, weights[count])
        low, high = _convolve(no, yes, rows, chances)
        least, greatest = max(least, low), min(greatest, high - 1)  # The other counts are negligible.
        # shifted[rows + 1 + j] is the likelihood if the count were j higher than it is.
        shifted[: 2 * rows + 3] = 0.0
        for count in range(least, greatest + 1):
            weight = math.exp(weights[count] - top)
            if weight > 0:
                for total in range(low, high):
                    shifted[np.uintp(rows + 1 + count - total)] += weight * chances[np.uintp(total)]
        likelihood = shifted[rows + 1]
        if not likelihood > TRUSTED:
            continue
        result[sample] = math.log(likelihood) + scale + top
        for row in range(rows):
            ratios[row], series[row] = min(no[row], yes[row]) / max(no[row], yes[row]), 0.0
        for step in range(max(greatest - low, high - 1 - least), 0, -1):
            above, below = shifted[rows + 1 + step], shifted[rows + 1 - step]
            for row in range(rows):
                series[row] = ratios[row] * ((above if yes[row] <= no[row] else below) - series[row])
        for row in range(rows):
            rarer, share = 1 if yes[row] <= no[row] else 0, min(max(series[row] / likelihood, 0.0), 1.0)
            posterior[first + row, rarer], posterior[first + row, 1 - rarer] = share, 1 - share
    return result


@njit(error_model="numpy", fastmath={"contract", "reassoc"})
def _tilt(no: Any, yes: Any, rows: int, goal: int) -> float:
    """Return the log of a factor on the odds that brings the expected count within a standard deviation of the goal."""
    slope, low, high = 0.0, -LARGEST_TILT, LARGEST_TILT
    for _ in range(60):
        factor, mean, variance = math.exp(slope), 0.0, 0.0
        for row in range(rows):
            chance = yes[row] * factor / (no[row] + yes[row] * factor)
            mean, variance = mean + chance, variance + chance * (1 - chance)
        if (mean - goal) ** 2 < 1e-2 + variance:
            break
        slope, low, high = newton_step(slope, low, high, goal - mean, variance)
    return slope


@njit(error_model="numpy")
def newton_step(slope: float, low: float, high: float, shortfall: float, variance: float) -> tuple[float, float, float]:
    """Return the next slope and its bounds, by Newton's method where that stays near and within them."""
    low, high = (slope, high) if shortfall > 0 else (low, slope)
    reach = 2 + abs(slope)
    slope += min(max(shortfall / variance, -reach), reach)
    return slope if low < slope < high else (low + high) / 2, low, high


@njit(error_model="numpy")
def _apply_tilt(no: Any, yes: Any, rows: int, factor: float) -> float:
    """Tilt the rows in place, and return the sum of their log-normalisers."""
    scale, product = 0.0, 1.0
    for row in range(rows):
        total = no[row] + yes[row] * factor
        no[row], yes[row], product = no[row] / total, yes[row] * factor / total, product * total
        if not 1e-100 < product < 1e100:
            scale, product = scale + math.log(product), 1.0
    return scale + math.log(product)


@njit(fastmath={"contract"})
def _convolve(no: Any, yes: Any, rows: int, chances: Any) -> tuple[int, int]:
    """Fill in the count's distribution, and return its span. It slides down one place a row, so it needs no copy."""
    chances[: rows + 2] = 0.0
    chances[rows], low, high = 1.0, rows, rows + 1
    for row in range(rows):
        low, same, more = low - 1, no[row], yes[row]
        for step in range(high - low):
            place = np.uintp(low + step)
            chances[place] = more * chances[place] + same * chances[place + np.uintp(1)]
        while chances[low] < NEGLIGIBLE:
            chances[low], low = 0.0, low + 1
        while chances[high - 1] < NEGLIGIBLE:
            chances[high - 1], high = 0.0, high - 1
    return low, high
