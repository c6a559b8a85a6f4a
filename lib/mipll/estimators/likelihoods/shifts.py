"""Rows of a bag are alike: one hidden, normal shift moves all their logits.

A model's logits are those of a row whose bag is not known, so they keep their meaning whatever the shifts' spread is
(Heagerty, 1999). With more than two classes, a shift adds to each logit in proportion to its class's number, and the
logits are those of a bag without one.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_expit, logsumexp

from mipll.estimators.likelihoods.base import Likelihood, of_second_class, softmax
from mipll.io.labels import BagLabels

NODES, WEIGHTS = hermegauss(7)
MOST_NODES = 45
_REACH = 5.0  # standard deviations
_GRID, _STEP = np.linspace(-20, 20, 801, retstep=True)


class Shifted(Likelihood):
    """Integrates each bag's shift out of the likelihood of a count or a sum.

    A shift changes the probability of an exact total by a factor that is quick to integrate, and leaves the rows'
    posteriors as they are. Any other label is evaluated at each of a grid of shifts.
    """

    def __init__(self, labels: BagLabels, spread: float, unshifted: Callable[[BagLabels], Likelihood]) -> None:
        (low, high), self.spread = labels.spans.ends(), spread
        # A share that is rounded to far less than the shifts move it is as good as its middle count.
        scatter = spread * (low + high) / 2 * (1 - high / (labels.sizes * (len(labels.classes) - 1)))
        is_run = (np.bincount(labels.spans.bags) == 1) & (labels.known is None)
        is_exact = (low == high) | (is_run & (high - low < 0.1 * scatter))
        self.parts: list[tuple[np.ndarray, np.ndarray, _OfTotals | _OnGrid]] = []
        for kind, marks in ((_OfTotals, is_exact), (_OnGrid, ~is_exact)):
            if len(bags := np.flatnonzero(marks)):
                rows, part = labels.of(bags)
                self.parts.append((bags, rows, kind(part, spread, unshifted)))

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        within, slopes = within_a_bag(logits, self.spread)
        values, gradient = np.empty(sum(len(bags) for bags, _, _ in self.parts)), np.empty(logits.shape)
        for bags, rows, part in self.parts:
            values[bags], gradient[rows] = part.solve(within[rows])
        return values, gradient * slopes

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        within, posterior = within_a_bag(logits, self.spread)[0], np.empty(logits.shape)
        for _, rows, part in self.parts:
            posterior[rows] = part.posterior(within[rows])
        return posterior


class _OfTotals(Likelihood):
    """Adaptive Gauss–Hermite quadrature. The rows lie bag by bag."""

    def __init__(self, labels: BagLabels, spread: float, unshifted: Callable[[BagLabels], Likelihood]) -> None:
        low, high = labels.spans.ends()
        totals, spans = (low + high) // 2, labels.spans
        self.labels, self.spread, self.totals = labels, spread, totals.astype(float)
        self.log_widths = np.log((high - low + 1) * spans.likelihoods)
        self.plain = unshifted(replace(labels, observations=totals.tolist()))

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from mipll.kernels.shifts import integrate_shifts, likeliest_shifts

        (values, gradient), probabilities = self.plain.solve(logits), softmax(logits)
        bags = probabilities, self.labels.row_sizes, self.labels.starts, self.totals
        modes, widths = likeliest_shifts(*bags, self.spread)
        shifts = modes[:, None] + widths[:, None] * NODES
        log_weights = np.log(widths)[:, None] + (np.log(WEIGHTS) + NODES**2 / 2) + log_density(shifts, self.spread)
        logs, means = integrate_shifts(*bags, shifts, log_weights)
        return values + logs + self.log_widths, gradient + self.labels.row_sizes[:, None] * (means - probabilities)

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        return self.plain.posterior(logits)


class _OnGrid(Likelihood):
    """The trapezoid rule, between the shifts that would explain the least and the greatest total."""

    def __init__(self, labels: BagLabels, spread: float, unshifted: Callable[[BagLabels], Likelihood]) -> None:
        self.labels, self.spread, self.plain = labels, spread, unshifted(labels)
        self.ends = [end.astype(float) for end in labels.spans.ends()]

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._integrated(logits, self.plain.solve)

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        return self._integrated(logits, lambda each: (self.plain.solve(each)[0], self.plain.posterior(each)))[1]

    def _integrated(
        self, logits: np.ndarray, solve: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        bags, total, mean = self.labels.bags, np.full(len(self.labels.ids), -np.inf), np.zeros(logits.shape)
        for shifts, log_weights in self._nodes(logits):
            values, own = solve(shifted(logits, shifts[bags]))
            total = np.logaddexp(total, values := values + log_weights)
            mean += np.exp(values - total)[bags, None] * (own - mean)
        return total, mean

    def _nodes(self, logits: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        from mipll.kernels.shifts import likeliest_shifts

        labels, probabilities = self.labels, softmax(logits)
        likeliest = labels.totals(probabilities @ np.arange(logits.shape[1])).clip(*self.ends)
        (low, low_width), (high, high_width), (mode, width) = (
            likeliest_shifts(probabilities, labels.row_sizes, labels.starts, totals, self.spread)
            for totals in (*self.ends, likeliest)
        )
        reach = np.maximum(np.hypot(mode, _REACH * self.spread), np.abs(mode) + _REACH * width)
        first, last = np.maximum(low - _REACH * low_width, -reach), np.minimum(high + _REACH * high_width, reach)
        count = int(np.clip(((last - first) / width).max() / 1.2 + 2, 9, MOST_NODES))
        for shifts in np.linspace(first, last, count):
            yield shifts, np.log((last - first) / (count - 1)) + log_density(shifts, self.spread)


def shifted(logits: np.ndarray, shifts: np.ndarray | float) -> np.ndarray:
    return logits + np.multiply.outer(shifts, np.arange(logits.shape[1]))


def log_density(shifts: np.ndarray, spread: float) -> np.ndarray:
    return -((shifts / spread) ** 2) / 2 - np.log(spread * np.sqrt(2 * np.pi))


def within_a_bag(logits: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray | float]:
    """Return the logits in a bag without a shift, and their derivatives."""
    if logits.shape[1] != 2 or not spread:
        return logits, 1.0
    odds, offsets = logits[:, 1] - logits[:, 0], _offsets(spread)
    places = ((odds - _GRID[0]) / _STEP).clip(0, len(_GRID) - 1.000001)
    below = places.astype(int)
    rises = offsets[below + 1] - offsets[below]
    return of_second_class((odds + offsets[below] + (places - below) * rises) / 2), 1 + rises[:, None] / _STEP


@lru_cache(32)
def _offsets(spread: float) -> np.ndarray:
    """Return what to add to each of the grid's log-odds, so that the mean over the shifts gives them back."""
    within, (nodes, weights) = np.linspace(-40, 40, 1601), hermegauss(61)
    positive = logsumexp(log_expit(within[:, None] + spread * nodes) + np.log(weights), 1)
    odds = positive - positive[::-1]
    return np.interp(_GRID, odds, within - odds)
