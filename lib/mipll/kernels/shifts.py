"""A hidden shift u of a bag's rows, which multiplies the probability of each label y by exp(uy).

It multiplies the probability of the total k by exp(uk - A(u)), where A(u) = Σ log Σ_y p_y exp(uy) over the rows.
The rows lie grouped by bag, as [rows, classes] probabilities, and each stands for so many `frequencies`.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from mipll.kernels.compiling import kernel
from mipll.kernels.counts import newton_step


@kernel(error_model="numpy")
def likeliest_shifts(probabilities: Any, frequencies: Any, starts: Any, totals: Any, spread: float) -> tuple[Any, Any]:
    """Return the mode of each bag's shift given its total, and the standard deviation that the curvature gives."""
    modes, widths = np.zeros(len(totals)), np.empty(len(totals))
    for bag in range(len(totals)):
        low, high = -math.inf, math.inf
        for _ in range(100):
            mean, variance = _moments(probabilities, frequencies, starts[bag], starts[bag + 1], modes[bag])
            slope, curvature = totals[bag] - mean - modes[bag] / spread**2, variance + spread**-2
            widths[bag] = curvature**-0.5
            if abs(slope) * widths[bag] < 0.05:
                modes[bag] += slope / curvature
                break
            modes[bag], low, high = newton_step(modes[bag], low, high, slope, curvature)
    return modes, widths


@kernel(error_model="numpy")
def integrate_shifts(
    probabilities: Any, frequencies: Any, starts: Any, totals: Any, shifts: Any, log_weights: Any
) -> tuple[Any, Any]:
    """Return the log of each bag's factor, summed over its [bags, nodes] shifts, and the rows' mean probabilities."""
    (count, nodes), classes = shifts.shape, probabilities.shape[1]
    logs, means, terms = np.empty(count), np.zeros(probabilities.shape), np.empty(nodes)
    for bag in range(count):
        first, end = starts[bag], starts[bag + 1]
        for node in range(nodes):
            shift = shifts[bag, node]
            terms[node] = log_weights[bag, node] + shift * totals[bag]
            terms[node] -= _log_normaliser(probabilities, frequencies, first, end, shift)
        top, total = terms.max(), 0.0
        for node in range(nodes):
            terms[node] = math.exp(terms[node] - top)
            total += terms[node]
        logs[bag] = top + math.log(total)
        for node in range(nodes):
            factor = math.exp(shifts[bag, node])
            for row in range(first, end):
                share = terms[node] / (total * _normaliser(probabilities, row, factor))
                for label in range(classes):
                    means[row, label] += share * probabilities[row, label]
                    share *= factor
    return logs, means


@njit(inline="always")
def _normaliser(probabilities: Any, row: int, factor: float) -> float:
    total = 0.0
    for label in range(probabilities.shape[1] - 1, -1, -1):
        total = total * factor + probabilities[row, label]
    return total


@njit(error_model="numpy")
def _log_normaliser(probabilities: Any, frequencies: Any, first: int, end: int, shift: float) -> float:
    factor, total, product = math.exp(shift), 0.0, 1.0
    for row in range(first, end):
        if frequencies[row] != 1:
            total += frequencies[row] * math.log(_normaliser(probabilities, row, factor))
            continue
        product *= _normaliser(probabilities, row, factor)  # A logarithm for each row would cost several times more.
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@njit(error_model="numpy")
def _moments(probabilities: Any, frequencies: Any, first: int, end: int, shift: float) -> tuple[float, float]:
    factor, mean, variance = math.exp(shift), 0.0, 0.0
    for row in range(first, end):
        power, total, linear, square = 1.0, 0.0, 0.0, 0.0
        for label in range(probabilities.shape[1]):
            term = probabilities[row, label] * power
            total, linear, square, power = total + term, linear + term * label, square + term * label**2, power * factor
        mean += frequencies[row] * linear / total
        variance += frequencies[row] * max(square / total - (linear / total) ** 2, 0.0)
    return mean, variance
