"""A large bag's likeliest labels, under the rules whose structure spares them a diagram.

Each `best_with_…` takes [rows, classes] log-weights, and the log-likelihood of each result that was allowed. It returns
the best labels, or None if every vector has weight 0.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch

from mipll.transitions import trees
from mipll.transitions.compile import TooLargeError
from mipll.transitions.diagram import UNDEFINED
from mipll.transitions.observations import Weights

MAX_SUM = 100_000
_PRICE_ROUNDS = 8

BestLabels = Callable[[np.ndarray, dict[Any, float]], np.ndarray | None]


def decode_bag(best_labels: BestLabels, weights: np.ndarray, seen: Weights) -> np.ndarray:
    """Return one bag's labels, which are -1 if none are possible."""
    if np.isneginf(weights.max(1)).any():
        labels = None
    elif seen is None:
        labels = weights.argmax(1)
    else:
        labels = best_labels(weights, {result: math.log(weight) for result, weight in seen.items() if weight})
    return np.full(len(weights), UNDEFINED) if labels is None else labels


def best_with_sum(weights: np.ndarray, finals: dict[int, float]) -> np.ndarray | None:
    rows, classes = weights.shape
    final = np.full(rows * (classes - 1) + 1, -math.inf)
    final[list(finals)] = list(finals.values())
    if classes == 2:  # The best k rows to be positive are the k with the highest odds.
        order = np.argsort(weights[:, 0] - weights[:, 1], kind="stable")
        positive, negative = np.append(0, weights[order, 1]), np.append(0, weights[order[::-1], 0])
        values = positive.cumsum() + negative.cumsum()[::-1] + final
        return (order.argsort() < values.argmax()).astype(np.int64) if values.max() > -math.inf else None
    if len(final) - 1 > MAX_SUM:
        raise TooLargeError(
            f"a bag of {rows:,} rows has sums up to {len(final) - 1:,}, and the limit for decoding is {MAX_SUM:,}. "
            "The posterior has no such limit"
        )
    labels = trees.best_summands(torch.from_numpy(weights), torch.from_numpy(final)).numpy()
    is_valid = labels.min() >= 0 and labels.max() < classes
    return labels if is_valid and _weight_of(labels, weights) + final[labels.sum()] > -math.inf else None


def best_with_maximum(weights: np.ndarray, finals: dict[int, float]) -> np.ndarray | None:
    return _best_of(weights, ((_covering(weights, range(top + 1), [top]), final) for top, final in finals.items()))


def best_with_classes(weights: np.ndarray, finals: dict[frozenset[int], float]) -> np.ndarray | None:
    return _best_of(weights, ((_covering(weights, [*each], [*each]), final) for each, final in finals.items()))


def best_with_counts(weights: np.ndarray, finals: dict[tuple[int, ...], float]) -> np.ndarray | None:
    """Solve for the most promising histogram. Its prices bound all the others, so few of those need solving."""
    histograms, final = np.array(list(finals)), np.array(list(finals.values()))
    possible = weights > -math.inf
    forced = possible[possible.sum(1) == 1].sum(0)
    bounds = np.where(((histograms >= forced) & (histograms <= possible.sum(0))).all(1), math.inf, -math.inf)
    best, most = None, -math.inf
    while bounds[chosen := bounds.argmax()] > most:
        if solved := _transport(weights, histograms[chosen]):
            labels, prices = solved
            weight = _weight_of(labels, weights)
            bounds = np.minimum(bounds, weight + (histograms[chosen] - histograms) @ prices + final)
            if weight + final[chosen] > most:
                best, most = labels, weight + final[chosen]
        bounds[chosen] = -math.inf
    return best


def _weight_of(labels: np.ndarray, weights: np.ndarray) -> float:
    return weights[np.arange(len(labels)), labels].sum()


def _best_of(weights: np.ndarray, candidates: Iterable[tuple[np.ndarray | None, float]]) -> np.ndarray | None:
    scored = ((_weight_of(labels, weights) + final, labels) for labels, final in candidates if labels is not None)
    return max(scored, key=lambda pair: pair[0], default=(None, None))[1]


def _covering(weights: np.ndarray, allowed: Sequence[int], required: list[int]) -> np.ndarray | None:
    """Give each row its best allowed class, but each required class one row of its own, at the least loss."""
    from scipy.optimize import linear_sum_assignment

    labels, best = np.array(allowed)[weights[:, allowed].argmax(1)], weights[:, allowed].max(1)
    if np.isneginf(best).any():
        return None
    try:
        _, rows = linear_sum_assignment(best - weights[:, required].T)
    except ValueError:  # Too few rows can take the required classes.
        return None
    labels[rows] = required
    return labels


def _transport(weights: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the best labels with these counts, and a price for each class at which every row prefers its label.

    This is the method of successive shortest paths. Rows move along the cheapest chain of classes from one that has too
    many to one that has too few, and the prices rise by the distances, which keeps every row at its best.
    """
    prices = _first_prices(weights, counts)
    labels = (weights + prices).argmax(1)
    while (surplus := np.bincount(labels, minlength=len(counts)) - counts).any():
        priced = weights + prices
        regrets = (np.take_along_axis(priced, labels[:, None], 1) - priced).clip(min=0)
        costs = np.full((len(counts), len(counts)), math.inf)
        np.minimum.at(costs, labels, regrets)
        distances, previous = _shortest_paths(costs, surplus > 0)
        last = end = min(np.flatnonzero(surplus < 0), key=distances.__getitem__)
        if distances[last] == math.inf:
            return None
        moves = {}
        while (start := previous[end]) != UNDEFINED:
            moves[end], end = np.flatnonzero((labels == start) & (regrets[:, end] == costs[start, end])), start
        moved = min(surplus[end], -surplus[last], *map(len, moves.values()))  # Rows that tie move together.
        for label, rows in moves.items():
            labels[rows[:moved]] = label
        prices += distances.clip(max=distances[last])
    return labels, prices


def _first_prices(weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Set each class's price in turn so that it wins its count of rows. That leaves few rows to move."""
    prices, priced = np.zeros(len(counts)), np.array(weights.T, order="C")
    for _ in range(_PRICE_ROUNDS if len(weights) > _PRICE_ROUNDS * len(counts) else 0):
        for label, count in enumerate(counts):
            priced[label] = -math.inf
            # A row takes the class once its price passes the row's threshold.
            thresholds = np.sort(np.append(priced.max(0) - weights[:, label], [-math.inf, math.inf]))
            prices[label] = np.clip(prices[label], *thresholds[count : count + 2])
            priced[label] = weights[:, label] + prices[label]
    return prices


def _shortest_paths(costs: np.ndarray, is_source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's distance from the sources, and the node before it, by Bellman and Ford's method."""
    distances, previous = np.where(is_source, 0, math.inf), np.full(len(costs), UNDEFINED)
    while (shorter := (through := distances[:, None] + costs).min(0) < distances).any():
        distances[shorter], previous[shorter] = through.min(0)[shorter], through.argmin(0)[shorter]
    return distances, previous
