"""Columns of labels as Python holds them: lists, arrays, Series and DataFrames, with gaps."""

from collections.abc import Iterable, Mapping, Set
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse


def as_cells(column: Any, name: str, rows: int | None = None) -> list[Any]:
    """Return one plain Python value a row: None for a gap, and a tuple for a list or a matrix's row."""
    if column is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None")
    if isinstance(column, Mapping | Set | str) or not (isinstance(column, Iterable) or hasattr(column, "__array__")):
        raise ValueError(f"{name} must hold one entry for each row, not {type(column).__name__}")
    if isinstance(column, pd.DataFrame):
        by_column = [as_cells(cells, name) for _, cells in column.items()]
        column = by_column[0] if len(by_column) == 1 else list(zip(*by_column, strict=True))
    elif isinstance(column, pd.Series):
        column = column.to_numpy(object if column.dtype.kind == "M" else None)
    elif issparse(column):
        column = column.toarray()
    elif not isinstance(column, Iterable):
        column = np.asarray(column)
    if isinstance(column, np.ndarray) and column.dtype == np.float32:
        column = column.astype(str).astype(float)  # so that a share keeps the decimals that it shows
    if getattr(column, "ndim", 1) == 2 and column.shape[1] == 1:
        column = column[:, 0]
    cells = [_plain(cell) for cell in (column.tolist() if hasattr(column, "tolist") else column)]
    if rows is not None and len(cells) != rows:
        raise ValueError(f"{name} must hold one entry for each of the {rows} rows of X, but has {len(cells)}")
    return cells


def _plain(cell: Any) -> Any:
    if type(cell) in (int, str, bool):
        return cell
    if type(cell) is float:
        return None if cell != cell else cell
    if hasattr(cell, "tolist"):
        cell = float(str(cell)) if isinstance(cell, np.floating) else cell.tolist()
    if isinstance(cell, list | tuple):
        values = tuple(map(_plain, cell))
        return values if any(value is not None for value in values) or not values else None
    if isinstance(cell, Set):
        return frozenset(map(_plain, cell))
    if isinstance(cell, Mapping):
        return {_plain(key): value for key, value in cell.items()}
    return None if pd.isna(cell) else cell


def alternatives(cell: Any) -> Iterable[Any]:
    """Return the values that a cell lists, or the one that it is."""
    if cell is None:
        return ()
    return cell if isinstance(cell, Set | Mapping | range | tuple) else (cell,)


def column_names(y: Any) -> list[Any] | None:
    return y.columns.tolist() if isinstance(y, pd.DataFrame) and y.shape[1] > 1 else None


def headings(y: Any) -> dict[str, Any]:
    """Return the `heading` and the `columns` of `Bags`."""
    names = y.columns.tolist() if isinstance(y, pd.DataFrame) else [getattr(y, "name", None) or ""]
    units = getattr(y, "attrs", {}).get("units", {})
    return {
        "heading": " ".join(f"{name} {units.get(name, '')}" for name in names).strip(),
        "columns": ",".join(map(str, names)),
    }


def given_classes(classes: Any) -> list[Any] | None:
    """Return the checked names that the `classes` parameter stands for."""
    if classes is None:
        return None
    if isinstance(classes, Integral):
        names = list(range(int(classes)))
    elif isinstance(classes, str | Set | Mapping) or not isinstance(classes, Iterable):
        raise ValueError(f"classes must be a list of names in their order, or their number, not {classes!r}")
    else:
        names = [_plain(name) for name in classes]
    if len(names) < 2 or len(set(names)) < len(names) or None in names:
        raise ValueError(f"classes must name two or more classes, each once, not {classes!r}")
    return names


def matrix_header(y: Any, cells: list[Any], classes: list[Any] | None) -> list[Any] | None:
    """Return the columns' classes if y is a matrix with a column for each, and None if it lists names.

    A list of lists is a matrix if all are equally long and hold only numbers from 0 to 1.
    """
    filled = [cell for cell in cells if cell is not None]
    if not filled or not all(isinstance(cell, tuple) and len(cell) == len(filled[0]) > 1 for cell in filled):
        return None
    values = {value for cell in filled for value in cell}
    are_shares = all(isinstance(value, int | float) and 0 <= value <= 1 for value in values)
    if not are_shares and (not hasattr(y, "shape") or any(isinstance(value, str) for value in values)):
        return None
    header = column_names(y) or classes or list(range(len(filled[0])))
    if len(header) != len(filled[0]):
        raise ValueError(f"y has {len(filled[0])} columns, but there are {len(header)} classes")
    return header
