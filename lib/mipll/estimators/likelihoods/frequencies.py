"""Rows that each stand for many identical instances."""

import numpy as np
from scipy.special import expit, log_expit

from mipll.estimators.likelihoods.base import IndependentRows, Likelihood, of_second_class, softmax
from mipll.io.labels import BagLabels


class RepeatedRows(Likelihood):
    """Any rule, on a copy of each row for each of its instances."""

    def __init__(self, labels: BagLabels) -> None:
        self.rows, repeated = labels.repeated()
        self.copies, self.frequencies = IndependentRows(repeated), labels.row_sizes[:, None]

    @property
    def exact(self) -> bool:
        return self.copies.exact

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradient = self.copies.solve(logits[self.rows])
        return values, self._summed(gradient)

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        means = self._summed(self.copies.posterior(logits[self.rows])) / self.frequencies.clip(min=1)
        return np.where(self.frequencies > 0, means, softmax(logits))

    def _summed(self, values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(self.rows, column, len(self.frequencies)) for column in values.T], 1)


class RepeatedCounts(Likelihood):
    """A count of two classes, or "any", at a cost that does not grow with the frequencies."""

    def __init__(self, labels: BagLabels) -> None:
        self.labels, spans = labels, labels.spans
        self.known = np.full(len(labels.bags), -1) if labels.known is None else labels.known
        counted = labels.totals(self.known == 1).astype(int)[spans.bags]
        self.hidden = (labels.row_sizes * (self.known < 0))[labels.order]
        self.spans = spans.bags, spans.lows - counted, spans.highs - counted, np.log(spans.likelihoods)

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, posterior = self._solved(odds := logits[:, 1] - logits[:, 0])
        return values, of_second_class(self.labels.row_sizes * (expit(odds) - posterior))

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        return of_second_class(self._solved(logits[:, 1] - logits[:, 0])[1], 1)

    def _solved(self, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from mipll.kernels.frequencies import repeated_counts

        labels, posterior = self.labels, np.empty(len(odds))
        ordered = odds[labels.order].astype(float)
        values, posterior[labels.order] = repeated_counts(ordered, self.hidden, labels.starts, *self.spans)
        if labels.known is not None:
            values += labels.totals(np.where(self.known < 0, 0, log_expit(odds * (2 * self.known - 1))))
        return values, np.where(self.known < 0, posterior, self.known)
