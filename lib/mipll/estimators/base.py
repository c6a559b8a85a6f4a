"""What both estimators share: reading X, fitting, predicting rows, and saving."""

import copy
from collections.abc import Iterator
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from mipll.estimators import inputs, positives, storage
from mipll.estimators.evidence import Evidence
from mipll.estimators.fitting import Fit, InterruptedFit, fit_default, fit_own
from mipll.estimators.selection import can_hold_out
from mipll.io.copies import linked_bags
from mipll.io.encoding import Encoder
from mipll.io.labels import BagLabels
from mipll.io.selection import Choices, check_columns, is_named
from mipll.notices import warn
from mipll.validation import as_count

CHUNK_ROWS = 32_768
_SAVED_SETTINGS = ("bag_column", "separator", "image_size", "max_rounds")


class WeakClassifier(ClassifierMixin, BaseEstimator):
    estimator: Any
    classes: Any
    separator: str | None
    keep: Any
    categories: Any
    backbone: Any
    image_size: int | None
    max_rounds: int | None
    random_state: Any
    progress: bool | None
    label_frequency_: tuple[int, float] | None = None

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`, without underflow."""
        rows = self.matched(X)
        if self.encoder_:
            self.encoder_.warn_of_surprises(rows)
        return self._log_probabilities(rows)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probabilities of `classes_`, from its features alone."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class."""
        numbers = self.predict_log_proba(X).argmax(1)
        return self.classes_[numbers]

    def save(self, path: str | PathLike[str]) -> None:
        """Write a default estimator as arrays and JSON, for `estimators.load` and `mipll predict`.

        The file holds neither `posterior_` nor a rule of your own, which is code.
        """
        check_is_fitted(self)
        if self.estimator is not None:
            raise ValueError(
                "only the default learners can be saved without code. Store your own estimator with pickle"
            )
        fitted = {name for name in vars(self) if name.endswith("_")} - {"posterior_", "feature_names_in_"}
        state = {name: getattr(self, name) for name in (*_SAVED_SETTINGS, *sorted(fitted)) if hasattr(self, name)}
        state |= {"classes": self.classes_.tolist(), "classes_": self.classes_.tolist()}
        state["random_state"] = self.random_state if isinstance(self.random_state, int) else None
        storage.write_state(path, self.rule_name, state)

    @property
    def rule_name(self) -> str:
        """One of the named rules, "candidates", or "own" for an `Aggregate`."""
        return rule if isinstance(rule := getattr(self, "rule", "candidates"), str) else "own"

    @property
    def estimator_(self) -> Any:
        """The fitted copy of `estimator`. Its classes are the places in `classes_`."""
        return self.model_.estimator  # type: ignore[attr-defined]

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.columns_in_ or not all(isinstance(name, str) for name in self.columns_in_):
            raise AttributeError("X's columns were not all named by text")
        return np.array(self.columns_in_, dtype=object)

    def matched(self, X: Any) -> Any:
        """Return the training columns: by name if both tables have names, and otherwise by place."""
        check_is_fitted(self)
        rows = self._as_rows(X)
        is_table = isinstance(rows, pd.DataFrame)
        if is_table and self.is_named_ and is_named(rows):
            return inputs.by_name(rows, self.encoder_.names if self.encoder_ else self.columns_in_)
        if (count := rows.shape[1] if rows.ndim > 1 else 1) != self.n_features_in_:
            name, expected = type(self).__name__, self.n_features_in_
            raise ValueError(f"X has {count} features, but {name} is expecting {expected} features as input")
        if not is_table or not self.columns_in_:
            return rows
        is_reordered = set(rows.columns) == set(self.columns_in_)
        return rows[self.columns_in_] if is_reordered else rows.set_axis(self.columns_in_, axis=1)

    def copies(self, rows: Any, bags: np.ndarray) -> np.ndarray:
        """Give one number to the bags that hold copies of one another's `matched` rows, or of their photos."""
        return linked_bags(rows, bags, self.encoder_.columns if self.encoder_ else None)

    def refitted_log_proba(self, X: Any, labels: BagLabels, new: Any) -> np.ndarray:
        """Return the log-probabilities of `new` rows under a copy that learns only from X. Both are `matched`."""
        other = copy.copy(self)
        other._learn(X, labels)
        return other._log_probabilities(new)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _as_rows(self, X: Any) -> Any:
        return inputs.as_rows(X, self.estimator)

    def _fit(self, rows: Any, labels: BagLabels) -> Self:
        require_one_label_each(labels, rows.shape[0])
        positives.known_positives(labels)  # refuses labels that can teach nothing
        self.__dict__.pop("model_", None)
        is_table = isinstance(rows, pd.DataFrame)
        self.columns_in_, self.is_named_ = rows.columns.tolist() if is_table else [], is_table and is_named(rows)
        self.n_features_in_ = rows.shape[1] if rows.ndim > 1 else 1
        self.encoder_: Encoder | None = None
        is_own = self.estimator is not None
        if not is_table:
            self._learn(rows, labels)
        elif isinstance(self.estimator, Pipeline) or (is_own and not self.categories and inputs.is_plain(rows)):
            self._learn_from_raw_table(rows, labels)
        else:
            given = {name: getattr(self, name) for name in ("keep", "categories", "backbone", "image_size")}
            self.encoder_ = Encoder.fitted(rows, self._seed(), labels, Choices(**given, in_given_order=is_own))
            self._learn(rows, labels)
        return self

    def _learn_from_raw_table(self, table: pd.DataFrame, labels: BagLabels) -> None:
        """A pipeline may drop a column itself, so a leak or an identifier counts only if the fitted model reads it."""
        identifiers, leaks = check_columns(table, labels, self.keep)
        if leaks and not isinstance(self.estimator, Pipeline):
            raise next(iter(leaks.values()))
        self._learn(table, labels)
        some = table.iloc[:: len(table) // 1_000 + 1]
        for name in (*leaks, *identifiers):
            shuffled = some.copy()
            shuffled[name] = some[name].sample(frac=1, random_state=0).array
            if np.allclose(self._log_probabilities(some), self._log_probabilities(shuffled), rtol=0, atol=1e-9):
                continue
            if name in leaks:
                del self.model_
                raise leaks[name]
            warn(f"your estimator reads {name!r}, which looks like an identifier. Drop it, or name it in keep=")

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**30))

    def _learn(self, rows: Any, labels: BagLabels) -> None:
        """Set the fitted attributes. After Ctrl-C they are those of the learners so far."""
        self.classes_, self.exact_, self.per_class_ = as_array(labels.classes), labels.rule.exact, labels.per_class
        self.label_frequency_ = None
        if found := positives.known_positives(labels):
            self.label_frequency_ = found[0], self._label_frequency(rows, *found)
        labels = self.observed(labels)
        try:
            fit = self._fitted(rows, labels)
        except InterruptedFit as stop:
            self._adopt(stop.fit)
            raise KeyboardInterrupt from None
        self._adopt(fit)
        self.posterior_ = Evidence.from_labels(labels).posterior(self._log_probabilities(rows))

    def _adopt(self, fit: Fit) -> None:
        self.learners_, self.model_ = fit.learners, fit.model
        self.__dict__.update(fit.scores)

    def _fitted(self, rows: Any, labels: BagLabels) -> Fit:
        rounds = None if self.max_rounds is None else as_count(self.max_rounds, "max_rounds")
        if not (told := positives.informative(labels)).all():
            kept, labels = labels.of(np.flatnonzero(told))
            rows = _safe_indexing(rows, kept)
        evidence = Evidence.from_labels(labels, self.copies(rows, labels.bags))
        is_encoded = self.encoder_ or (isinstance(rows, pd.DataFrame) and not isinstance(self.estimator, Pipeline))
        features = np.concatenate(list(self._encoded(rows))) if is_encoded else rows
        with tqdm(desc="fitting", leave=False, disable=None if self.progress is None else not self.progress) as bar:
            if self.encoder_ and self.estimator is None:
                fit = fit_default(features, self.encoder_.common_scales(), evidence, rounds, self._seed(), bar)
            else:
                fit = fit_own(self.estimator, features, evidence, rounds, self._seed(), bar)
        return fit if can_hold_out(evidence) else fit._replace(scores=dict.fromkeys(fit.scores, np.nan))

    def _label_frequency(self, rows: Any, label: int, known: np.ndarray) -> float:
        """Estimate the chance that a row of the class is known to have it (Elkan and Noto, 2008)."""
        try:
            fit = self._fitted(rows, positives.as_single_rows(known.astype(int).tolist(), [False, True]))
        except InterruptedFit:
            raise KeyboardInterrupt from None
        held = known[fit.held_rows]
        chances = softmax(fit.held_logits[held], 1)[:, 1] if held.any() else known
        frequency = float(np.clip(chances.mean(), known.mean(), 0.999))
        warn(
            f"no row is known not to be {self.classes_.tolist()[label]!r}. So its {known.sum():,} known rows are taken "
            f"for a random sample of that class, of which they seem to be {frequency:.0%}, and the classes are taken "
            "to overlap little"
        )
        return frequency

    def observed(self, labels: BagLabels) -> BagLabels:
        """Return the labels as the likelihood takes them, which differs only for known positives among unknown rows."""
        return positives.with_frequency(labels, *self.label_frequency_) if self.label_frequency_ else labels

    def _logits_and_evidence(self, X: Any, labels: BagLabels) -> tuple[np.ndarray, Evidence]:
        logits = self.predict_log_proba(X)
        require_one_label_each(labels, len(logits))
        return logits, Evidence.from_labels(self.observed(labels))

    def _log_probabilities(self, rows: Any) -> np.ndarray:
        return log_softmax(np.concatenate([self.model_.logits(chunk) for chunk in self._encoded(rows)]), 1)

    def _encoded(self, rows: Any) -> Iterator[Any]:
        """Yield what the learner reads, a few rows at a time."""
        for chunk in gen_batches(rows.shape[0], min(CHUNK_ROWS, 2**24 // self.n_features_in_ + 1)):
            part = _safe_indexing(rows, chunk)
            if self.encoder_ is not None:
                yield self.encoder_.transform(part)
            elif isinstance(self.estimator, Pipeline) or not isinstance(part, pd.DataFrame):
                yield part
            else:
                yield inputs.as_numbers(part, self.estimator)


def require_one_label_each(labels: BagLabels, rows: int) -> None:
    if len(labels.bags) != rows:
        name = "y" if labels.name == "candidates" else "groups"
        raise ValueError(f"{name} must hold one entry for each of the {rows} rows of X, but has {len(labels.bags)}")


def as_array(values: list[Any]) -> np.ndarray:
    """Return a vector of numbers where all are of one kind, and otherwise of the objects themselves."""
    if len({type(value) for value in values}) == 1 and isinstance(values[0], int | float | str):
        return np.array(values)
    return np.fromiter(values, dtype=object, count=len(values))
