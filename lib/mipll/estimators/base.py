"""What all the estimators share: reading X, fitting, scoring rows, and saving."""

import copy
from collections.abc import Iterator
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from mipll.datasets.splits import linked_groups
from mipll.estimators import inputs, make_up, positives, storage
from mipll.estimators.evidence import Evidence
from mipll.estimators.fitting import Fit, InterruptedFit, Settings, fit_default, fit_own
from mipll.estimators.likelihoods import Dispersion
from mipll.estimators.selection import can_hold_out
from mipll.estimators.whole_bags import WholeBags
from mipll.io.bags import Bags
from mipll.io.cells import listed
from mipll.io.copies import as_table, linked_bags
from mipll.io.encoding import Encoder
from mipll.io.items import settle_items
from mipll.io.selection import Choices, check_columns, is_named
from mipll.notices import warn
from mipll.validation import as_count

CHUNK_ROWS = 32_768
_SAVED_SETTINGS = (
    *("bag_column", "frequency_column", "item_column", "sensitivity", "specificity"),
    *("separator", "image_size", "max_rounds"),
)


class WeakEstimator(BaseEstimator):
    estimator: Any
    keep: Any
    categories: Any
    backbone: Any
    image_size: int | None
    max_rounds: int | None
    random_state: Any
    n_jobs: int | None
    progress: bool | None
    dispersion_: tuple[float, ...] = ()
    has_frequencies_ = False
    whole_bags_: WholeBags | None = None

    def save(self, path: str | PathLike[str]) -> None:
        """Write a default estimator as arrays and JSON, for `estimators.load` and `mipll predict`.

        The file holds neither `posterior_` nor a rule of your own, which is code.
        """
        check_is_fitted(self)
        if self.estimator is not None:
            raise ValueError(
                "only the default learners can be saved without code. Store your own estimator with pickle"
            )
        storage.write_state(path, self.rule_name, self._saved_state())

    @property
    def dispersion(self) -> Dispersion:
        return Dispersion(*self.dispersion_)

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

    def copies(self, rows: Any, labels: Bags) -> np.ndarray:
        """Give one number to the bags that share an item, or hold copies of one another's `matched` rows or photos."""
        copies = linked_bags(rows, labels.bags, self.encoder_.columns if self.encoder_ else None)
        if labels.families is None:
            return copies
        return linked_groups(np.tile(np.arange(len(copies)), 2), np.append(copies, copies.max() + 1 + labels.families))

    def refitted(self, rows: Any, labels: Bags) -> Self:
        """Return a copy that reads columns as this one does, but learns only from these `matched` rows."""
        other = copy.copy(self)
        other._learn(rows, labels)
        return other

    def observed(self, labels: Any, rows: Any) -> Any:
        """Return the labels of some `matched` rows as the likelihood takes them."""
        if labels.items is None:
            return labels
        return settle_items(labels, rows[self.encoder_.names] if self.encoder_ else as_table(rows))

    def paired(self, X: Any, labels: Bags) -> tuple[Any, Any]:
        """Return the `matched` rows and their `observed` labels."""
        require_one_label_each(labels, (rows := self._new_rows(X)).shape[0])
        return rows, self.observed(labels, rows)

    def logits(self, rows: Any, bags: Bags | None = None) -> np.ndarray:
        """Return the logits of `matched` rows. Given their bags, these also say what is made of each bag as a whole."""
        if bags is None or self.whole_bags_ is None or bags.frequencies is not None or bags.items is not None:
            return np.concatenate([self.model_.logits(chunk) for chunk in self._encoded(rows)])
        features = np.concatenate(list(self._encoded(rows)))
        return self.whole_bags_.adjusted(self.logits(rows), features, bags)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _as_rows(self, X: Any) -> Any:
        return inputs.as_rows(X, self.estimator)

    def _new_rows(self, X: Any) -> Any:
        rows = self.matched(X)
        if self.encoder_:
            self.encoder_.warn_of_surprises(rows)
        return rows

    def _saved_state(self) -> dict[str, Any]:
        fitted = {name for name in vars(self) if name.endswith("_")} - {"posterior_", "feature_names_in_"}
        state = {name: getattr(self, name) for name in (*_SAVED_SETTINGS, *sorted(fitted)) if hasattr(self, name)}
        return state | {"random_state": self.random_state if isinstance(self.random_state, int) else None}

    def _check_teachable(self, labels: Any) -> None:
        """Refuse labels that can teach nothing."""

    def _prepare(self, rows: Any, labels: Any) -> None:
        """Set the fitted attributes that come from the labels alone."""

    def _forget(self) -> None:
        for name in ("model_", "columns_in_", "_last_scored"):
            self.__dict__.pop(name, None)

    def _fit(self, rows: Any, labels: Bags) -> Self:
        require_one_label_each(labels, rows.shape[0])
        self._check_teachable(labels)
        self._forget()
        self.label_column_, self.has_frequencies_ = labels.columns or None, labels.frequencies is not None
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

    def _learn_from_raw_table(self, table: pd.DataFrame, labels: Bags) -> None:
        """A pipeline may drop a column itself, so a leak or an identifier counts only if the fitted model reads it."""
        identifiers, leaks = check_columns(table, labels, self.keep)
        if leaks and not isinstance(self.estimator, Pipeline):
            raise next(iter(leaks.values()))
        self._learn(table, labels)
        some = table.iloc[:: len(table) // 1_000 + 1]
        for name in (*leaks, *identifiers):
            shuffled = some.copy()
            shuffled[name] = some[name].sample(frac=1, random_state=0).array
            if np.allclose(self.logits(some), self.logits(shuffled), rtol=0, atol=1e-9):
                continue
            if name in leaks:
                del self.model_
                raise leaks[name]
            warn(f"your estimator reads {name!r}, which looks like an identifier. Drop it, or name it in keep=")

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**30))

    def _learn(self, rows: Any, labels: Bags) -> None:
        """Set the fitted attributes. After Ctrl-C they are those of the learners so far."""
        self._prepare(rows, labels)
        labels = self.observed(labels, rows)
        try:
            fit = self._fitted(rows, labels)
        except InterruptedFit as stop:
            self._adopt(stop.fit, labels)
            raise KeyboardInterrupt from None
        self._adopt(fit, labels)
        evidence = Evidence(labels, dispersion=self.dispersion)
        if not evidence.is_of_values:
            self.posterior_ = evidence.posterior(self.logits(rows, labels))

    def _adopt(self, fit: Fit, labels: Bags) -> None:
        self.learners_, self.model_, self.whole_bags_ = fit.learners, fit.model, fit.whole_bags
        self.dispersion_ = tuple(map(float, fit.dispersion))
        self.exact_ = bool(Evidence(labels, dispersion=fit.dispersion).likelihood.exact)
        self.__dict__.update(fit.scores)

    def _fitted(self, rows: Any, labels: Bags) -> Fit:
        rounds = None if self.max_rounds is None else as_count(self.max_rounds, "max_rounds")
        if not (told := positives.informative(labels)).all():
            kept, labels = labels.of(np.flatnonzero(told))
            rows = _safe_indexing(rows, kept)
        evidence = Evidence(labels, self.copies(rows, labels))
        is_encoded = self.encoder_ or (isinstance(rows, pd.DataFrame) and not isinstance(self.estimator, Pipeline))
        features = np.concatenate(list(self._encoded(rows))) if is_encoded else rows
        confounded = self._confounded(rows, features, labels) if is_encoded else None
        with tqdm(desc="fitting", leave=False, disable=None if self.progress is None else not self.progress) as bar:
            settings = Settings(rounds, self._seed(), effective_n_jobs(self.n_jobs), bar)
            if self.encoder_ and self.estimator is None:
                fit = fit_default(features, self.encoder_.common_scales(), confounded, evidence, settings)
            else:
                fit = fit_own(self.estimator, features, evidence, settings)
        return fit if can_hold_out(evidence) else fit._replace(scores=dict.fromkeys(fit.scores, np.nan))

    def _confounded(self, table: pd.DataFrame, features: np.ndarray, labels: Bags) -> np.ndarray | None:
        """Mark the features of whole bags that follow the bags' make-up, and say what is done about them."""
        if not (marks := make_up.confounded_columns(features, labels)).any():
            return None
        names = listed(make_up.constant_in_bags(table[self.encoder_.names] if self.encoder_ else table, labels))
        remedy = "So the rows' own columns are credited first, and these explain only what is left"
        warn(
            f"the columns {names} have one value in each bag and follow the bags' make-up, so the labels cannot decide "
            "whether they or the rows' own columns matter. "
            + (
                remedy
                if self.estimator is None
                else "Your estimator may credit either: leave them out, or use the default"
            )
        )
        return marks

    def _explained(self, X: Any, labels: Bags) -> tuple[np.ndarray, Evidence]:
        """Return the rows' logits within their bags, and the evidence of those bags."""
        rows, labels = self.paired(X, labels)
        return self.logits(rows, labels), Evidence(labels, dispersion=self.dispersion)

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


def require_one_label_each(labels: Bags, rows: int) -> None:
    if len(labels.bags) != rows:
        name = "y" if labels.name == "candidates" else "groups"
        raise ValueError(f"{name} must hold one entry for each of the {rows} rows of X, but has {len(labels.bags)}")
