"""All that is known of the rows' labels, and its likelihood under any scores."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize, minimize_scalar

from mipll.estimators.likelihoods import Dispersion, Likelihood, can_shift, likelihood_of
from mipll.estimators.likelihoods.base import softmax
from mipll.estimators.likelihoods.means import NormalMeans
from mipll.io.bag_values import BagValues

SPREADS = 1e-3, 5.0
LEAST_GAIN_OF_A_SHIFT = 2.0  # nats, which independent rows reach by chance about once in forty times
_LEAST_NOISE = 1e-3


@dataclass(frozen=True)
class Evidence:
    """Labels, and how they scatter. The methods take [rows, classes] logits, or a column of predicted values.

    Bags with the same number in `copies` share rows or items, and so belong on one side of any split.
    """

    labels: Any
    copies: np.ndarray | None = None
    dispersion: Dispersion = field(default_factory=Dispersion)

    def __len__(self) -> int:
        return len(self.labels.ids)

    @property
    def is_of_values(self) -> bool:
        return isinstance(self.labels, BagValues)

    @property
    def classes(self) -> int:
        return 1 if self.is_of_values else len(self.labels.classes)

    @property
    def bags(self) -> np.ndarray:
        return self.labels.bags

    @cached_property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.labels, self.dispersion)

    @cached_property
    def units(self) -> np.ndarray:
        """For each bag, the number of its group of copies, from 0 and in the order of their first bags."""
        return np.arange(len(self)) if self.copies is None else pd.factorize(self.copies)[0]

    @cached_property
    def weights(self) -> np.ndarray:
        """The bags' weights, with a mean of 1. Bags that share an item have one likelihood, and so one weight."""
        if (weights := self.labels.weights) is None or not weights.any():
            return np.ones(len(self))
        if self.labels.items is not None:
            weights = pd.Series(weights).groupby(self.labels.families).transform("mean").to_numpy()
        return weights / weights.mean()

    @cached_property
    def row_weights(self) -> np.ndarray:
        """How many instances each row counts for, with its bag's weight as it was given."""
        scale = 1 if self.labels.weights is None else self.labels.weights.mean()
        weights = scale * self.weights[self.bags] * self.labels.row_sizes
        return weights if self.labels.items is None else weights / np.bincount(self.labels.items)[self.labels.items]

    @cached_property
    def prior(self) -> np.ndarray:
        """The likeliest logits that are the same for every row."""

        def objective(logits: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self.loss_and_gradient(self.constant(logits))
            # The small penalty keeps a class that never occurs finite.
            return (loss + 0.05 * logits @ logits) / len(self), (gradient.sum(0) + 0.1 * logits) / len(self)

        return minimize(objective, np.zeros(self.classes), jac=True, method="L-BFGS-B", options={"maxfun": 15}).x

    def constant(self, logits: np.ndarray | None = None) -> np.ndarray:
        """Return these logits, or the prior's, for every row."""
        return np.tile(self.prior if logits is None else logits, (len(self.bags), 1))

    def of(self, chosen: np.ndarray) -> tuple[np.ndarray, "Evidence"]:
        """Return the rows of some bags, bag by bag, and what is known of them."""
        rows, labels = self.labels.of(chosen)
        return rows, Evidence(labels, None if self.copies is None else self.copies[chosen], self.dispersion)

    def under(self, dispersion: Dispersion) -> "Evidence":
        return self if dispersion == self.dispersion else replace(self, dispersion=dispersion)

    def log_likelihoods(self, logits: np.ndarray) -> np.ndarray:
        """Return log P(observation, known labels) for each bag."""
        return self.likelihood.solve(logits)[0]

    def mean_log_likelihood(self, logits: np.ndarray) -> float:
        counted = self.weights > 0
        return float(np.average(self.log_likelihoods(logits)[counted], weights=self.weights[counted]))

    def loss_and_gradient(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the bags' total loss, and its gradient."""
        values, gradient = self.likelihood.solve(logits)
        if self.labels.weights is None:
            return -values.sum(), gradient
        return -values @ self.weights, gradient * self.weights[self.bags, None]

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        return self.likelihood.posterior(logits)

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        """Return what `posterior` would be if nothing were seen."""
        return logits if self.is_of_values else softmax(logits)

    def likeliest_dispersion(self, logits: np.ndarray) -> Dispersion:
        """Fit the dispersion to logits that have not seen these bags. The spread is 0 unless they ask for more."""
        sizes = self.labels.sizes
        if self.is_of_values and not np.ptp(sizes):
            return self._with_spread(logits, 0.0)._replace(only_size=float(sizes[0]))
        if not can_shift(self.labels):
            return self._with_spread(logits, 0.0)

        def loss(log_spread: float) -> float:
            return -len(self) * self.under(self._with_spread(logits, np.exp(log_spread))).mean_log_likelihood(logits)

        best = minimize_scalar(loss, bounds=np.log(SPREADS), method="bounded", options={"xatol": 0.03})
        # Not quite 0, so that histograms are taken class by class on both sides.
        is_asked_for = loss(np.log(1e-7)) - best.fun > LEAST_GAIN_OF_A_SHIFT
        return self._with_spread(logits, float(np.exp(best.x)) if is_asked_for else 0.0)

    def best_guess(self) -> "Evidence":
        """Return this evidence under the dispersion that suits a model which ignores the features."""
        guess = self.under(self.likeliest_dispersion(self.constant()))
        return guess.under(self.likeliest_dispersion(guess.constant())) if guess.dispersion.spread else guess

    def _with_spread(self, logits: np.ndarray, spread: float) -> Dispersion:
        """For real values the spread is given as a share of the noise, which then has a closed form."""
        if not self.is_of_values:
            return Dispersion(spread)
        seen, squares = self.labels.labelled, NormalMeans(self.labels, Dispersion()).residuals(logits) ** 2
        variance = np.average((squares / (1 / self.labels.sizes + spread**2))[seen], weights=self.weights[seen])
        return Dispersion(spread * (noise := max(float(np.sqrt(variance)), _LEAST_NOISE)), noise)


def standard_error(values: np.ndarray, units: np.ndarray, weights: np.ndarray) -> float:
    """Return that of a weighted mean, where values with the same number in `units` may depend on each other."""
    totals, freedom = np.bincount(units, weights * (values - np.average(values, weights=weights))), max(units.max(), 1)
    return float(np.sqrt((totals**2).sum() * (freedom + 1) / freedom) / weights.sum())
