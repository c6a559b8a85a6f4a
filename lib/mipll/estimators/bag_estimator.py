"""What the estimators of bags share: finding each row's bag, frequency and item, in arguments or in columns of X."""

from collections.abc import Callable
from traceback import walk_stack
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mipll.estimators import inputs
from mipll.estimators.base import WeakEstimator, require_one_label_each
from mipll.io.bags import Bags, Design, unlabelled

_ROUTED = {"groups": True, "frequencies": True, "items": True}


class BagEstimator(WeakEstimator):
    bag_column: Any
    frequency_column: Any
    item_column: Any

    # Under scikit-learn's metadata routing, the bags arrive without being asked for.
    __metadata_request__fit: ClassVar = _ROUTED
    __metadata_request__score: ClassVar = _ROUTED

    @property
    def _design_columns(self) -> list[Any]:
        return [name for name in (self.bag_column, self.frequency_column, self.item_column) if name is not None]

    def _as_rows(self, X: Any) -> Any:
        # After training on images, a list of matrices is a list of images.
        X = inputs.stacked(X) if getattr(self, "columns_in_", None) and inputs.is_list_of_bags(X) else X
        if isinstance(X, pd.DataFrame) and self._design_columns:
            X = X.drop(columns=self._design_columns, errors="ignore")
        return super()._as_rows(X)

    def _flat(self, X: Any, groups: Any, *others: Any) -> tuple[Any, ...]:
        """Return X, the groups and the other arguments with an entry for each row, if X lists one array a bag."""
        if groups is not None or not inputs.is_list_of_bags(X):
            return X, groups, *others
        groups = np.arange(len(X)).repeat([each.shape[0] for each in X])
        return inputs.stacked(X), groups, *(inputs.joined(each, X) for each in others)

    def _design(
        self, X: Any, groups: Any, frequencies: Any, items: Any = None, weights: Any = None
    ) -> tuple[Any, Design]:
        """Return the groups and the design. New rows need not have items."""
        has_items = self.item_column in getattr(X, "columns", ()) or not hasattr(self, "model_")
        return self._column(X, "bag_column", groups), Design(
            self._column(X, "frequency_column", frequencies),
            self._column(X, "item_column", items) if has_items else items,
            weights,
        )

    def _column(self, X: Any, setting: str, given: Any) -> Any:
        if given is not None or (name := getattr(self, setting)) is None:
            return given
        if name not in getattr(X, "columns", ()):
            raise ValueError(f"{setting} is {name!r}, but X is no DataFrame with such a column")
        return X[name]

    def _new_bags(self, X: Any, groups: Any, frequencies: Any) -> tuple[np.ndarray, Bags]:
        """Return the logits of new rows within their bags, and those bags."""
        X, groups, frequencies = self._flat(X, groups, frequencies)
        inputs.warn_if_misaligned(X, groups=groups, frequencies=frequencies)
        (groups, design), rows = self._design(X, groups, frequencies), self._new_rows(X)
        require_one_label_each(bags := unlabelled(groups, design.frequencies), rows.shape[0])
        return self.logits(rows, bags), bags

    def _scored_labels(self, read: Callable[[], Any]) -> Any:
        """Read the labels for `score`.

        `permutation_importance` first scores X, and then shuffles each of its columns, those that name the bags too.
        They are no features, so for that caller alone the bags stay as they were in its first call.
        """
        callers = {
            frame.f_code.co_name
            for frame, _ in walk_stack(None)
            if frame.f_globals.get("__name__", "").startswith("sklearn.inspection")
        }
        if not self._design_columns or not callers:
            return read()
        if "_calculate_permutation_scores" not in callers:
            self._last_scored = read()
        return self._last_scored
