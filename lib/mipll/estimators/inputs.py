"""X as the estimators take it, and its columns matched to those of training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse, vstack
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from torch import Tensor, nn

from mipll.io.cells import fold, listed
from mipll.notices import warn

MAX_DENSE_CELLS = 100_000_000


def as_rows(X: Any, estimator: Any) -> Any:
    """Return a DataFrame; or a sparse matrix or an array of any shape, for an estimator that reads it itself."""
    if issparse(X):
        if isinstance(estimator, Pipeline) or _takes_sparse(estimator):
            return csr_array(X) if X.format != "csr" else X
        if np.prod(X.shape) > MAX_DENSE_CELLS:
            raise ValueError(
                f"a sparse X of over {MAX_DENSE_CELLS:,} cells needs an estimator that reads it as it is, such as "
                "LogisticRegression, or a Pipeline that starts with TruncatedSVD"
            )
        X = X.toarray()
    if not isinstance(X, pd.DataFrame):
        reads_any_shape = isinstance(estimator, nn.Module | Pipeline)
        if isinstance(X, pd.Series) and not reads_any_shape:
            return X.to_frame()
        X = X.detach().cpu().numpy() if isinstance(X, Tensor) else X
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, dtype=object)  # so that numbers beside text stay numbers
        options = {"ensure_2d": not reads_any_shape, "allow_nd": reads_any_shape}
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X", **options)
        return pd.DataFrame(X, copy=False) if X.ndim == 2 else X
    if not X.size:
        raise ValueError(f"X needs at least one row and one column, but has shape {X.shape}")
    if X.columns.has_duplicates:
        raise ValueError(f"X has several columns named {X.columns[X.columns.duplicated()][0]!r}")
    return X


def is_list_of_bags(X: Any) -> bool:
    """Say whether X has a matrix or a table for each bag."""
    is_list = isinstance(X, list | tuple) or (
        isinstance(X, np.ndarray | pd.Series) and X.dtype == object and X.ndim == 1
    )
    return is_list and len(X) > 0 and all(getattr(each, "ndim", 0) == 2 for each in X)


def stacked(bags: Any) -> Any:
    """Return the rows of a list of bags, one bag after another."""
    first, *_ = bags = list(bags)
    for number, bag in enumerate(bags):
        if not bag.shape[0] or bag.shape[1] != first.shape[1]:
            raise ValueError(
                f"every bag needs rows of {first.shape[1]} columns, but bag {number} has shape {tuple(bag.shape)}"
            )
        if isinstance(bag, pd.DataFrame) and set(bag) != set(getattr(first, "columns", ())):
            raise ValueError(f"bag {number} has other columns than the first bag: {listed(bag.columns.tolist())}")
    if all(isinstance(bag, pd.DataFrame) for bag in bags):
        return pd.concat(bags, ignore_index=True)
    return vstack(bags, format="csr") if issparse(first) else np.concatenate(bags)


def joined(values: Any, bags: Any) -> Any:
    """Return an entry for each row, given those or a list of them for each bag."""
    if (
        not is_list_of_bags(bags)
        or not isinstance(values, list | tuple | np.ndarray)
        or [np.shape(each) for each in values] != [bag.shape[:1] for bag in bags]
    ):
        return values
    return [value for each in values for value in each]


def number_subgroups(X: Any, by: Any, rows: int) -> tuple[np.ndarray, pd.Index]:
    """Return each row's subgroup, numbered from 0, and the subgroups in order. A missing value is a subgroup too."""
    if by is None:
        return np.zeros(rows, int), pd.Index(["all"])
    is_several = isinstance(by, list | tuple) and len(by) != rows
    keys = [cells for _, cells in by.items()] if isinstance(by, pd.DataFrame) else by if is_several else [by]
    columns = []
    for key in keys:
        if np.isscalar(key) and key not in getattr(X, "columns", ()):
            raise ValueError(
                f"by must hold a subgroup for each of the {rows:,} rows or name columns of X, and X has no column "
                f"{key!r}"
            )
        cells = X[key] if np.isscalar(key) else key
        if len(cells) != rows:
            raise ValueError(f"by must hold one entry for each of the {rows:,} rows of X, but has {len(cells):,}")
        columns.append(pd.Series(cells).reset_index(drop=True))
    grouped = columns[0].groupby(columns, dropna=False, observed=True)
    return grouped.ngroup().to_numpy(), grouped.size().index


def warn_if_misaligned(X: Any, **others: Any) -> None:
    """Rows are paired by position, as in scikit-learn, though two indexes may say that they are in different orders."""
    for name, other in others.items():
        if (
            isinstance(X, pd.DataFrame)
            and isinstance(other, pd.Series | pd.DataFrame)
            and len(other) == len(X)
            and not X.index.equals(other.index)
            and set(X.index) == set(other.index)
        ):
            warn(f"the indexes of X and {name} are in different orders, and their rows are paired by position")


def by_name(table: pd.DataFrame, names: Sequence[Any]) -> pd.DataFrame:
    """Return these columns, however the table spells their names."""
    spellings: dict[str, list[Any]] = {}
    for name in table.columns:
        spellings.setdefault(fold(str(name)), []).append(name)
    found = [[name] if name in table.columns else spellings.get(fold(str(name)), []) for name in names]
    if missing := [name for name, each in zip(names, found, strict=True) if len(each) != 1]:
        raise ValueError(f"X lacks columns that were there in training: {listed(missing, 10)}")
    units, headings = table.attrs.get("units", {}), [each[0] for each in found]
    matched = table[headings].set_axis(pd.Index(names, dtype=object, tupleize_cols=False), axis=1)
    if units:
        matched.attrs["units"] = {name: units.get(heading, "") for name, heading in zip(names, headings, strict=True)}
    return matched


def is_plain(table: pd.DataFrame) -> bool:
    """Say whether a table holds numbers and nothing else."""
    return all(dtype.kind in "biuf" for dtype in table.dtypes) and not table.isna().any(axis=None)


def as_numbers(table: pd.DataFrame, estimator: Any) -> np.ndarray:
    """Return a table that held only numbers in training, for the user's own estimator."""
    if (gaps := table.isna().any()).any():
        raise ValueError(
            f"the column {gaps.idxmax()!r} has missing values, and had none in training. Fill them, or put "
            "a SimpleImputer before the estimator in a Pipeline"
        )
    layers = estimator.modules() if isinstance(estimator, nn.Module) else ()
    reads_tokens = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in layers)
    return check_array(table, dtype="numeric" if reads_tokens else [float, np.float32])


def _takes_sparse(estimator: Any) -> bool:
    is_instance = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    return is_instance and estimator.__sklearn_tags__().input_tags.sparse
