"""A file's table as a DataFrame, which is where a file and a user's own DataFrame meet."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mipll.io.cells import MISSING, fold
from mipll.io.numbers import StrayCellError, holds_numbers, read_numbers
from mipll.io.tables import Table, as_texts, open_table, require_header

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})?(\.\d*)?([eE][+-]?\d+)?")
_CODE = re.compile(r"0\d+|\d{16,}")  # whose leading zeros or last digits a number would lose
_LABEL = re.compile(r"%|^\(\d+,?\)$|^\d+(,\d{1,2})+$")  # a share, or a list of classes


def read_table(
    path: str | PathLike[str], columns: Sequence[str] = (), *, sheet: str | None = None, text: Sequence[str] = ()
) -> pd.DataFrame:
    """Return the table in a CSV, TSV, xlsx or Parquet file, as the `mipll` command reads it.

    The index holds each row's number as a spreadsheet shows it. A column of numbers becomes numbers, however they are
    written. Any other column stays text, with the empty text for an empty cell, and the estimators type it further.

    Args:
        path: The file. One of text may be compressed, as .gz, .bz2 or .xz.
        columns: Names that are in the header, such as those of the bags and their labels. They show which row it is.
            These columns get the spelling given here, and stay text where numbers would lose something, as for 25%.
        sheet: The sheet to read, in a workbook with several tables.
        text: Columns to leave as text, whatever they hold.
    """
    columns, text = ([names] if isinstance(names, str) else list(names) for names in (columns, text))
    table = open_table(Path(path), columns, sheet=sheet)
    require_header(table, numbered=True)
    frame = as_frame(table, table.named, text=list(map(table.find, text)), labels=list(map(table.find, columns)))
    return frame.rename(columns={table.header[table.find(name)]: name for name in columns})


def as_frame(
    table: Table, columns: Sequence[int], *, text: Sequence[int] = (), labels: Sequence[int] = (), usual_mark: str = ""
) -> pd.DataFrame:
    """Read some columns of an open table, as `read_table` does. `usual_mark` is the decimal one if none shows."""
    typed = [column for column in columns if column not in text]
    decimal = table.decimal_mark([at for at in typed if at not in labels]) or usual_mark
    point_may_group = table.delimiter == ";"
    are_plain = decimal == "." or (not decimal and not point_may_group)
    plain = [at for at in typed if are_plain and at not in labels and _looks_plain(table.examples(at))]
    rows, read = _read(table, columns, plain)
    if lost := [column for column in columns if column not in read]:  # Further down, these hold more than numbers.
        read |= dict(zip(lost, table.read(lost).text, strict=True))
    units = {table.header[column]: unit for column, unit in enumerate(table.units) if unit and column in columns}
    for column in typed:
        if read[column].dtype == object and _may_be_numbers(read[column], is_label=column in labels):
            with suppress(StrayCellError):  # The column may go unused, or be categories.
                values, unit = read_numbers(
                    read[column],
                    partial(_place_in_file, table, rows, column),
                    decimal,
                    point_may_group=point_may_group,
                )
                if column not in labels or len(pd.unique(values)) == len(pd.unique(read[column])):
                    read[column] = values
                    units |= {table.header[column]: unit} if unit else {}
    index = pd.Index(rows, name="row")
    series = {
        table.header[at]: pd.Series(values := _whole(read[at]), index, values.dtype, copy=False) for at in columns
    }
    frame = pd.DataFrame(series, index, copy=False)
    frame.attrs = {"source": str(table.path), "units": units, "decimal": decimal}
    return frame


def place(table: pd.DataFrame | pd.Series, at: int, column: Any = None) -> str:
    """Say where a cell is, given its row's position."""
    column = table.name if column is None and isinstance(table, pd.Series) else column
    parts = [table.attrs.get("source"), f"row {table.index[at]}", None if column is None else f"column {column!r}"]
    return ", ".join(filter(None, parts))


def _place_in_file(table: Table, rows: np.ndarray, column: int, at: int) -> str:
    return table.place(rows[at], column)


def _read(table: Table, columns: Sequence[int], plain: Sequence[int]) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Plain numbers are converted as they come, since a million rows of them would take gigabytes as text."""
    parts: dict[int, list[np.ndarray]] = {column: [] for column in columns}
    rows, numeric = [], set(plain)
    for numbers, cells in table.chunks(set(columns)):
        rows.append(np.array(numbers))
        for column in list(parts):
            try:
                part = _floats(cells[column]) if column in numeric else np.array(as_texts(cells[column]), dtype=object)
                parts[column].append(part)
            except ValueError:
                del parts[column]
    return np.concatenate(rows), {column: np.concatenate(parts.pop(column)) for column in list(parts)}


def _floats(cells: Sequence[str]) -> np.ndarray:
    try:
        return np.fromiter(map(float, cells), float)
    except ValueError:
        return np.array([np.nan if fold(cell) in MISSING else float(cell) for cell in cells])


def _looks_plain(cells: list[str]) -> bool:
    return all(_PLAIN_NUMBER.fullmatch(cell) or fold(cell) in MISSING for cell in cells)


def _may_be_numbers(cells: np.ndarray, *, is_label: bool) -> bool:
    distinct = pd.unique(cells)
    if not holds_numbers(distinct[:: len(distinct) // 200 + 1]):
        return False
    return not any(_CODE.fullmatch(cell) or (is_label and _LABEL.search(cell)) for cell in distinct)


def _whole(values: np.ndarray) -> np.ndarray:
    is_whole = values.dtype == float and (np.abs(values) < 2**53).all() and not (values % 1).any()
    return values.astype(np.int64) if is_whole else values
