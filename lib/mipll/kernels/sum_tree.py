"""The fast path for a plain sum, under the same contract as `sweeps.towards_target`.

Addition is associative, so the labels can be combined pairwise. Convolutions are direct, as an FFT loses the tails.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from mipll.kernels.compiling import kernel
from mipll.kernels.counts import counts, newton_step
from mipll.kernels.sweeps import softmax

NEGLIGIBLE = 1e-140  # the product of two larger numbers does not underflow
TRUSTED = 1e-110  # even 10^10 negligible terms do not change a larger probability


def sums(scores: Any, probabilities: Any, starts: Any, targets: Any, evidence: Any, posterior: Any) -> Any:
    """Solve the samples that `starts` delimits among [rows, classes] scores and their softmax.

    A sum far in the tail would underflow. Multiplying the probability of each label y by exp(θy) leaves the posterior
    as it is, so such a sample is solved again under the θ that makes its sum a typical one.
    """
    result = (counts if scores.shape[1] == 2 else sum_tree)(probabilities, starts, targets, evidence, posterior)
    for sample in np.isnan(result).nonzero()[0]:
        rows = slice(starts[sample], starts[sample + 1])
        allowed = targets[sample, None] if len(targets) else evidence[sample].nonzero()[0]
        if not np.isfinite(scores[rows].max(1)).all():
            continue
        possible = np.isfinite(scores[rows])
        least, greatest = possible.argmax(1).sum(), (scores.shape[1] - 1 - possible[:, ::-1].argmax(1)).sum()
        if not len(allowed := allowed[(least <= allowed) & (allowed <= greatest)]):
            result[sample] = -math.inf
            continue
        # One θ cannot make sums on both sides of the mean typical, so each side gets its own.
        mean, sides = (probabilities[rows] @ np.arange(scores.shape[1])).sum(), []
        for side in filter(len, (allowed[allowed <= mean], allowed[allowed > mean])):
            weights = np.zeros(len(side)) if len(targets) else np.log(evidence[sample, side])
            sides.append(_tilted(scores[rows], side, weights, side[abs(side - mean).argmin()]))
        result[sample] = (
            np.logaddexp.reduce([value for value, _ in sides]) if not np.isnan(sides[0][0] + sides[-1][0]) else math.nan
        )
        posterior[rows] = sum(np.exp(value - result[sample]) * part for value, part in sides)
    return result


def _tilted(scores: Any, allowed: Any, log_weights: Any, goal: int) -> tuple[float, Any]:
    """Return one sample's log-likelihood and posterior, solved under the θ that makes the goal a typical sum."""
    slope, tilted, posterior = tilt(scores, goal), np.empty((1, *scores.shape)), np.zeros(scores.shape)
    weights, likelihoods = log_weights - slope * allowed, np.zeros((1, allowed[-1] + 1))
    likelihoods[0, allowed] = np.exp(weights - weights.max())
    scale = weights.max() - softmax(scores[None], tilted)[0]
    scale += softmax(scores[None] + slope * np.arange(scores.shape[1]), tilted)[0]
    return scale + sum_tree(tilted[0], np.array([0, len(scores)]), allowed[:0], likelihoods, posterior)[0], posterior


@kernel(error_model="numpy")
def tilt(scores: Any, goal: int) -> float:
    """Return a θ under which the expected sum is within about a standard deviation of the goal."""
    slope, low, high = 0.0, -math.inf, math.inf
    for _ in range(100):
        mean = variance = 0.0
        for row in range(len(scores)):
            top, total, first, second = -math.inf, 0.0, 0.0, 0.0
            for label in range(scores.shape[1]):
                top = max(top, scores[row, label] + slope * label)
            for label in range(scores.shape[1]):
                weight = math.exp(scores[row, label] + slope * label - top)
                total, first, second = total + weight, first + weight * label, second + weight * label * label
            mean, variance = mean + first / total, variance + max(second / total - (first / total) ** 2, 0.0)
        if (mean - goal) ** 2 < 1e-2 + variance or abs(slope) > 1e6:
            break
        slope, low, high = newton_step(slope, low, high, goal - mean, variance)
    return slope


@kernel(error_model="numpy")
def sum_tree(probabilities: Any, starts: Any, targets: Any, evidence: Any, posterior: Any) -> Any:
    """For σ = Σ y_i: convolve the labels' distributions up a balanced tree, and pass the target's likelihood down.

    Node n has the children 2n and 2n + 1, and the leaves are the last `leaves` nodes. A node keeps only the span of
    sums from `low` to `high` that is not negligible, so a confident network costs less.
    """
    classes, result = probabilities.shape[1], np.full(len(starts) - 1, math.nan)
    most_leaves = 2
    for sample in range(len(result)):
        most_leaves = max(most_leaves, starts[sample + 1] - starts[sample])
    (sizes, base, low, high, up), leaves = _workspace(most_leaves, classes), 0
    down = np.empty(len(up))
    for sample in range(len(result)):
        first_row, arity = starts[sample], starts[sample + 1] - starts[sample]
        if leaves != max(arity, 2):
            leaves = max(arity, 2)
            _lay_out(sizes, base, leaves, classes)
        _upwards(probabilities, first_row, arity, up, base, low, high)
        scale, likelihood = 1.0, 0.0
        if len(targets):
            low[1], high[1], down[targets[sample]] = targets[sample], targets[sample] + 1, 1.0
        else:
            scale, width = 0.0, min(sizes[1], evidence.shape[1])
            for total in range(width):
                scale = max(scale, evidence[sample, total])
            for total in range(width):
                down[total] = evidence[sample, total] / scale
            low[1], high[1] = _trim(down, 0, 0, width)
        for node in range(2, 2 * leaves):
            parent, other = node // 2, node ^ 1
            for total in range(low[node], high[node]):
                first, last = max(low[other], low[parent] - total), min(high[other], high[parent] - total)
                down[base[node] + total] = _dot(
                    down, base[parent] + total + first, up, base[other] + first, last - first
                )
            if node == 2:
                likelihood = _dot(up, base[2] + low[2], down, base[2] + low[2], high[2] - low[2])
                if not likelihood > TRUSTED:
                    break
        else:
            result[sample] = math.log(likelihood) + math.log(scale)
            for node in range(leaves, leaves + arity):
                for label in range(low[node], high[node]):
                    joint = up[base[node] + label] * down[base[node] + label]
                    posterior[first_row + node - leaves, label] = joint / likelihood
    return result


@kernel()
def distributions(probabilities: Any) -> Any:
    """Return the probability of every sum, given [samples, arity, classes] probabilities."""
    samples, arity, classes = probabilities.shape
    sizes, base, low, high, up = _workspace(max(arity, 2), classes)
    _lay_out(sizes, base, max(arity, 2), classes)
    result = np.zeros((samples, arity * (classes - 1) + 1))
    for sample in range(samples):
        _upwards(probabilities[sample], 0, arity, up, base, low, high)
        _convolve(up, base, low, high, 1)
        for total in range(low[1], high[1]):
            result[sample, total] = up[total]
    return result


@njit
def _workspace(leaves: int, classes: int) -> tuple[Any, Any, Any, Any, Any]:
    room = leaves * (classes - 1) * (int(math.log2(leaves)) + 2) + 2 * leaves
    sizes, base = np.empty(2 * leaves, np.intp), np.zeros(2 * leaves + 1, np.intp)
    return sizes, base, np.zeros(2 * leaves, np.intp), np.zeros(2 * leaves, np.intp), np.empty(room)


@njit
def _lay_out(sizes: Any, base: Any, leaves: int, classes: int) -> None:
    for node in range(2 * leaves - 1, 0, -1):
        sizes[node] = classes if node >= leaves else sizes[2 * node] + sizes[2 * node + 1] - 1
    for node in range(1, 2 * leaves):
        base[node + 1] = base[node] + sizes[node]


@njit(inline="always")
def _upwards(probabilities: Any, first_row: int, arity: int, up: Any, base: Any, low: Any, high: Any) -> None:
    """Fill in the distribution of every node below the root."""
    leaves, classes = max(arity, 2), probabilities.shape[1]
    for node in range(2 * leaves - 1, 1, -1):
        if node >= leaves + arity:  # a lone row's sibling
            low[node], high[node], up[base[node]] = 0, 1, 1.0
        elif node >= leaves:
            low[node], high[node] = 0, classes
            for label in range(classes):
                up[base[node] + label] = probabilities[first_row + node - leaves, label]
        else:
            _convolve(up, base, low, high, node)
        low[node], high[node] = _trim(up, base[node], low[node], high[node])


@njit
def _convolve(up: Any, base: Any, low: Any, high: Any, node: int) -> None:
    left, right = 2 * node, 2 * node + 1
    low[node] = low[left] + low[right]
    high[node] = high[left] + high[right] - 1
    for total in range(low[node], high[node]):
        up[base[node] + total] = 0.0
    for total in range(low[left], high[left]):
        into, source = base[node] + total + low[right], base[right] + low[right]
        _add_scaled(up, into, source, high[right] - low[right], up[base[left] + total])


@njit
def _trim(values: Any, base: int, low: int, high: int) -> tuple[int, int]:
    for total in range(low, high):
        if values[base + total] < NEGLIGIBLE:
            values[base + total] = 0.0
    while high - low > 1 and values[base + low] == 0:
        low += 1
    while high - low > 1 and values[base + high - 1] == 0:
        high -= 1
    return low, high


# Unsigned indices spare Numba the check for negative ones, which lets these two loops vectorise.
@njit(fastmath={"contract"})
def _add_scaled(values: Any, into: int, source: int, length: int, factor: float) -> None:
    for step in range(length):
        values[np.uintp(into + step)] += factor * values[np.uintp(source + step)]


@njit(fastmath={"contract", "reassoc"})
def _dot(left: Any, left_start: int, right: Any, right_start: int, length: int) -> float:
    total = 0.0
    for step in range(length):
        total += left[np.uintp(left_start + step)] * right[np.uintp(right_start + step)]
    return total
