"""What the estimators of bags share: finding each row's bag, frequency and item, in arguments or in columns of X."""

from collections.abc import Callable
from typing import Any, ClassVar

import joblib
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
        (groups, design), rows = self._design(X, groups, frequencies), self._new_rows(X)
        require_one_label_each(bags := unlabelled(groups, design.frequencies), rows.shape[0])
        return self.logits(rows, bags), bags

    def _scored_labels(self, X: Any, y: Any, read: Callable[[], Any]) -> Any:
        """Read the labels for `score`.

        `permutation_importance` first scores X, and then shuffles each of its columns, those that name the bags too.
        They are no features, so where only their order has changed and the labels no longer fit, the bags stay.
        """
        if not (names := [name for name in self._design_columns if name in getattr(X, "columns", ())]):
            return read()
        content = [np.sort(pd.util.hash_pandas_object(X[name], index=False)) for name in names]
        key = joblib.hash([content, y])
        try:
            self._last_scored = key, read()
        except ValueError:
            if getattr(self, "_last_scored", [None])[0] != key:
                raise
        return self._last_scored[1]
