"""A classifier from a set of candidate labels for each row."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mipll.estimators.classifier import WeakClassifier
from mipll.estimators.inputs import warn_if_misaligned
from mipll.io.bags import Design
from mipll.io.labels import BagLabels, read_labels


class CandidateClassifier(WeakClassifier):
    """Learns each row's class from candidates, one of which is right. These are also called partial labels.

    The parameters and the fitted attributes are `BagClassifier`'s, with each row a bag of its own.

    >>> X = [[0.0], [0.1], [5.0], [5.1], [9.0], [9.1]] * 5
    >>> y = [{"cat", "dog"}, {"cat", "fox"}, {"dog", "cat"}, {"dog", "fox"}, {"fox", "cat"}, {"fox", "dog"}] * 5
    >>> CandidateClassifier().fit(X, y).predict([[0.0], [5.0], [9.0]]).tolist()
    ['cat', 'dog', 'fox']
    """

    __metadata_request__fit: ClassVar = {"labels": True}
    __metadata_request__score: ClassVar = {"labels": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        classes: Any = None,
        max_rounds: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        progress: bool | None = None,
        separator: str | None = None,
        keep: Sequence[Any] = (),
        categories: Sequence[Any] = (),
        backbone: str | Mapping[Any, str] | None = None,
        image_size: int | None = None,
    ) -> None:
        self.estimator, self.classes, self.max_rounds = estimator, classes, max_rounds
        self.random_state, self.n_jobs, self.progress = random_state, n_jobs, progress
        self.separator, self.keep, self.categories = separator, keep, categories
        self.backbone, self.image_size = backbone, image_size

    def fit(self, X: Any, y: Any, labels: Any = None, *, sample_weight: Any = None) -> Self:
        """Learn from the rows' candidates.

        Args:
            X: An array or a DataFrame, which may hold text and missing values.
            y: For each row a set or list of names, one name, a mapping of names to likelihoods, or None. Or else a
                matrix with a column for each class, which a DataFrame's header names. It holds 0 and 1, or soft labels,
                which are taken for likelihoods.
            labels: Each row's class where it is known, and None where it is not.
            sample_weight: Each row's weight in the likelihood.
        """
        options: dict[str, Any] = {"labels": labels, "classes": self.classes, "separator": self.separator}
        warn_if_misaligned(X, y=y)
        return self._fit(
            self._as_rows(X), read_labels("candidates", y, design=Design(weights=sample_weight), **options)
        )

    def posterior(self, X: Any, y: Any, labels: Any = None) -> np.ndarray:
        """Return each row's class probabilities given its candidates as well as its features."""
        logits, evidence = self._explained(X, self.read_labels(X, y, labels=labels))
        return evidence.posterior(logits)

    def score(self, X: Any, y: Any, labels: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log-probability of the rows' candidates. Higher is better, and it needs no hidden label."""
        logits, evidence = self._explained(X, self.read_labels(X, y, labels=labels, sample_weight=sample_weight))
        return evidence.mean_log_likelihood(logits)

    def read_labels(
        self, X: Any, y: Any, groups: None = None, labels: Any = None, *, sample_weight: Any = None
    ) -> BagLabels:
        """Read candidates among the fitted classes."""
        check_is_fitted(self)
        return read_labels(
            "candidates",
            y,
            labels=labels,
            classes=self.classes_.tolist(),
            separator=self.separator,
            design=Design(weights=sample_weight),
        )
