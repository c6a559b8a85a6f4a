"""A predictor of each row's real value, from one mean or sum for each bag of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from mipll.estimators.bag_estimator import BagEstimator
from mipll.estimators.bag_predictions import value_intervals
from mipll.estimators.inputs import warn_if_misaligned
from mipll.estimators.positives import UnteachableError, informative
from mipll.io.bag_values import BagValues, read_values
from mipll.validation import as_share, check_choice


class BagRegressor(RegressorMixin, BagEstimator):
    """Learns each row's real value when only each bag's mean or sum of them is known.

    A bag's mean is taken to be normal around the mean of its rows' predictions. The `rule` is "mean" or "sum", and
    `estimator` may be a scikit-learn regressor that takes `sample_weight`. The other parameters and the fitted
    attributes are `BagClassifier`'s. Items only keep their bags on one side of a split.

    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> bags = np.arange(400) // 4
    >>> totals = np.bincount(bags, 10 + 3 * X[:, 0])
    >>> BagRegressor("sum").fit(X, totals, groups=bags).predict([[-1, 0], [1, 0]]).round()
    array([ 7., 13.])
    """

    def __init__(
        self,
        rule: str = "mean",
        estimator: Any = None,
        *,
        bag_column: Any = None,
        frequency_column: Any = None,
        item_column: Any = None,
        max_rounds: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        progress: bool | None = None,
        keep: Sequence[Any] = (),
        categories: Sequence[Any] = (),
        backbone: str | Mapping[Any, str] | None = None,
        image_size: int | None = None,
    ) -> None:
        self.rule, self.estimator = rule, estimator
        self.bag_column, self.frequency_column, self.item_column = bag_column, frequency_column, item_column
        self.max_rounds, self.random_state, self.n_jobs, self.progress = max_rounds, random_state, n_jobs, progress
        self.keep, self.categories, self.backbone, self.image_size = keep, categories, backbone, image_size

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        frequencies: Any = None,
        items: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from the bags' means or sums. The arguments are those of `BagClassifier.fit`."""
        self._forget()
        X, groups, frequencies, items = self._flat(X, groups, frequencies, items)
        labels = self.read_labels(X, y, groups, frequencies=frequencies, items=items, sample_weight=sample_weight)
        self._check_teachable(labels)
        standard = labels.standardised()
        self.target_scaling_ = standard.centre, standard.scale
        return self._fit(self._as_rows(X), labels)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's value."""
        return self._in_units(self.logits(self._new_rows(X))[:, 0])

    def predict_bags(self, X: Any, groups: Any = None, *, frequencies: Any = None) -> pd.Series:
        """Return each bag's mean or sum, by its id."""
        return self.predict_bag_intervals(X, groups, frequencies=frequencies)["expected"]

    def predict_bag_intervals(
        self, X: Any, groups: Any = None, *, frequencies: Any = None, level: float = 0.9
    ) -> pd.DataFrame:
        """Return each bag's `expected` mean or sum, and the `lower` and `upper` ends of an interval for it."""
        logits, bags = self._new_bags(X, groups, frequencies)
        means = self._in_units(value_intervals(logits[:, 0], bags, self.dispersion, as_share(level, "level")))
        values = means * bags.sizes[:, None] if self.rule == "sum" else means
        return pd.DataFrame(values, bags.ids, ["expected", "lower", "upper"])

    def score(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        *,
        frequencies: Any = None,
        items: Any = None,
    ) -> float:
        """Return R² of the bags' means. It needs no row's own value."""
        design = {"frequencies": frequencies, "items": items, "sample_weight": sample_weight}
        logits, evidence = self._explained(X, self._scored_labels(lambda: self.read_labels(X, y, groups, **design)))
        labels, seen = evidence.labels, evidence.labels.labelled
        predicted = self._in_units(labels.totals(logits[:, 0]) / labels.sizes)
        return float(r2_score(labels.means[seen], predicted[seen], sample_weight=evidence.weights[seen]))

    def read_labels(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        frequencies: Any = None,
        items: Any = None,
        sample_weight: Any = None,
    ) -> BagValues:
        check_choice(self.rule, ("mean", "sum"), "rule")
        if isinstance(y, BagValues):
            return y
        X, groups, frequencies, items = self._flat(X, groups, frequencies, items)
        groups, design = self._design(X, groups, frequencies, items, sample_weight)
        warn_if_misaligned(X, y=y, groups=groups, **design._asdict())
        return read_values(self.rule_name, y, groups, design=design)

    def observed(self, labels: Any, rows: Any) -> Any:
        centre, scale = self.target_scaling_
        return replace(super().observed(labels, rows), centre=centre, scale=scale, items=None)

    @property
    def rule_name(self) -> str:
        return "total" if self.rule == "sum" else "mean"

    @property
    def shift_spread_(self) -> float:
        """The standard deviation of what a bag adds to all its rows' values, in the labels' unit."""
        return self.dispersion.spread * self.target_scaling_[1]

    def _check_teachable(self, labels: Any) -> None:
        if len(np.unique(labels.means[informative(labels)])) < 2:
            raise UnteachableError("no two bags have different means, so there is nothing to learn from")

    def _in_units(self, values: np.ndarray) -> np.ndarray:
        return self.target_scaling_[0] + self.target_scaling_[1] * values
