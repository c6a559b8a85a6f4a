"""What the two classifiers share: classes, their probabilities, and known positives among unknown rows."""

from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin

from mipll.estimators import positives
from mipll.estimators.base import WeakEstimator
from mipll.estimators.fitting import InterruptedFit
from mipll.io.labels import BagLabels
from mipll.notices import warn


class WeakClassifier(ClassifierMixin, WeakEstimator):
    classes: Any
    separator: str | None
    label_frequency_: tuple[int, float] | None = None

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`, without underflow."""
        return log_softmax(self.logits(self._new_rows(X)), 1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probabilities of `classes_`, from its features alone."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class."""
        numbers = self.predict_log_proba(X).argmax(1)
        return self.classes_[numbers]

    def observed(self, labels: Any, rows: Any) -> Any:
        labels = super().observed(labels, rows)
        return positives.with_frequency(labels, *self.label_frequency_) if self.label_frequency_ else labels

    def _check_teachable(self, labels: Any) -> None:
        positives.known_positives(labels)

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | {"classes": self.classes_.tolist(), "classes_": self.classes_.tolist()}

    def _prepare(self, rows: Any, labels: Any) -> None:
        self.classes_, self.per_class_, self.label_frequency_ = as_array(labels.classes), labels.per_class, None
        if found := positives.known_positives(labels):
            self.label_frequency_ = found[0], self._label_frequency(rows, labels, *found)

    def _label_frequency(self, rows: Any, labels: BagLabels, label: int, known: np.ndarray) -> float:
        """Estimate the chance that a row of the class is known to have it (Elkan and Noto, 2008)."""
        try:
            fit = self._fitted(rows, positives.as_single_rows(labels, known.astype(int).tolist()))
        except InterruptedFit:
            raise KeyboardInterrupt from None
        held = known[fit.held_rows]
        chances = softmax(fit.held_logits[held], 1)[:, 1] if held.any() else known
        frequency = float(np.clip(chances.mean(), np.average(known, weights=labels.row_sizes), 0.999))
        warn(
            f"no row is known not to be {self.classes_.tolist()[label]!r}. So its {known.sum():,} known rows are taken "
            f"for a random sample of that class, of which they seem to be {frequency:.0%}, and the classes are taken "
            "to overlap little"
        )
        return frequency


def as_array(values: list[Any]) -> np.ndarray:
    """Return a vector of numbers where all are of one kind, and otherwise of the objects themselves."""
    if len({type(value) for value in values}) == 1 and isinstance(values[0], int | float | str):
        return np.array(values)
    return np.fromiter(values, dtype=object, count=len(values))
