"""Rows from a table, or from a folder with one array for each bag."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mipll.io.cells import fold, listed
from mipll.io.columns import CATEGORY, DATE, IMAGE, TEXT
from mipll.io.encoding import Encoder
from mipll.io.frames import as_frame, place
from mipll.io.selection import is_named
from mipll.io.tables import Table, open_table
from mipll.io.targets import read_array
from mipll.notices import warn


@dataclass(frozen=True)
class Rows:
    """Rows as they were read.

    Attributes:
        table: Their columns. The index holds each row's number as a spreadsheet shows it, or from 0 within its array.
        bags: The name of each row's bag, or None if each row stands alone.
        frequencies: The number of instances that each new row stands for, if they were asked for.
    """

    table: pd.DataFrame
    bags: pd.Series | None
    frequencies: pd.Series | None = None

    @property
    def are_arrays(self) -> bool:
        return not is_named(self.table)

    def keys(self, others: Sequence[Any] = (), at: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """Return the columns of text that tell a reader which rows these are."""
        named = {} if self.bags is None else {str(self.bags.name): self.bags.to_numpy()[at]}
        spellings = {fold(str(name)): name for name in self.table}
        for name in dict.fromkeys(
            spellings.get(fold(str(name))) if name not in self.table else name for name in others
        ):
            if name is not None:
                named[str(name)] = _as_cells(self.table[name].to_numpy()[at])
        return {"row": self.table.index.to_numpy()[at].astype(np.dtypes.StringDType())} | {
            f"old_{name}" if name.casefold() in ("row", "label") else name: cells for name, cells in named.items()
        }


def _as_cells(values: np.ndarray) -> np.ndarray:
    if values.dtype == object:
        return values
    return np.array([f"{value:.15g}" if value == value else "" for value in values.tolist()], dtype=object)


def model_columns(table: Table, encoder: Encoder) -> tuple[list[int], list[int]]:
    """Return the columns that a model reads or carries over, and those of them that must stay text."""
    present = set(map(fold, table.header))
    carried = [table.find(str(name)) for name in encoder.identifiers if fold(str(name)) in present]
    kinds = {table.find(str(column.name)): column.kind for column in encoder.columns}
    text = [at for at, kind in kinds.items() if kind in (CATEGORY, DATE, TEXT, IMAGE)]
    return list(dict.fromkeys([*carried, *kinds])), [*carried, *text]


def read_new_rows(
    sources: Sequence[Path], encoder: Encoder, bag: Any, sheet: str | None, *, needs_bag: bool, frequency: Any = None
) -> Rows:
    """Read the columns of a model of a table. The column of bags is carried over if it is there."""
    if any(source.is_dir() or source.suffix.lower() == ".npy" for source in sources):
        raise ValueError("this model reads a table with named columns")
    if len(sources) > 1:
        raise ValueError("this model reads one table at a time")
    table = open_table(sources[0], list(map(str, encoder.names)), sheet=sheet)
    columns, text = model_columns(table, encoder)
    if bag is None or not (needs_bag or fold(str(bag)) in map(fold, table.header)):
        return Rows(as_frame(table, columns, text=text, usual_mark=encoder.decimal), None)
    at = table.find(str(bag))
    frame = as_frame(table, list(dict.fromkeys([*columns, at])), text=[*text, at], usual_mark=encoder.decimal)
    return Rows(
        frame,
        checked_bags(frame[table.header[at]]),
        None if frequency is None else design_column(table, table.find(str(frequency)), "frequencies"),
    )


def design_column(table: Table, at: int, kind: str) -> pd.Series:
    """Read a column of `Design`. Items stay text, and frequencies are whole, so a mark in them parts the thousands."""
    mark = "" if kind != "frequencies" else "," if table.delimiter == ";" else "."
    return as_frame(table, [at], text=[at] if kind == "items" else [], usual_mark=mark).iloc[:, 0]


def checked_bags(cells: pd.Series) -> pd.Series:
    """Refuse a row without a bag, and two spellings of one."""
    codes, names = pd.factorize(cells)
    seen: dict[str, int] = {}
    for code, name in enumerate(names):
        if not name:
            raise ValueError(
                f"{place(cells, (codes == code).argmax())}: the cell is empty. Name the bag on each of its rows"
            )
        if (other := seen.setdefault(name.casefold(), code)) != code:
            raise ValueError(
                f"{place(cells, (codes == code).argmax())}: {name!r} differs only in case from {names[other]!r} in row "
                f"{cells.index[codes == other][0]}. Spell one bag in one way, or rename one of them"
            )
    return cells


def read_array_rows(sources: Sequence[Path]) -> Rows:
    """Read .npy files of shape [rows, features], or folders of them. Each is a bag, named by its file."""
    found = [path for source in sources for path in (sorted(source.rglob("[!.]*")) if source.is_dir() else [source])]
    files = [path for path in found if path.suffix.lower() == ".npy"]
    if not files:
        raise ValueError(f"{sources[0]} holds no .npy file of a bag's features")
    if others := [path.name for path in found if path.suffix.lower() != ".npy" and not path.is_dir()]:
        warn(f"{len(others):,} files are not read as bags: {listed(others, 5)}")
    ids = pd.Index([path.stem for path in files])
    if ids.has_duplicates:
        raise ValueError(f"several files are named {ids[ids.duplicated()][0]}.npy. Give each bag a name of its own")
    arrays: list[np.ndarray] = []
    for path in files:
        array = read_array(path, ())
        width = arrays[0].shape[1] if arrays else "features"
        if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf" or (arrays and array.shape[1] != width):
            raise ValueError(f"{path} must hold [rows, {width}] numbers, not {array.dtype} {list(array.shape)}")
        array = array.astype(np.promote_types(array.dtype, np.float32), copy=False)
        for row, _ in np.argwhere(np.abs(array) > np.finfo(np.float32).max)[:1]:
            raise ValueError(f"{path}, row {row}: a feature is infinite or too large for float32")
        arrays.append(array)
    sizes = list(map(len, arrays))
    index = pd.Index(np.concatenate(list(map(np.arange, sizes))), name="row")
    bags = pd.Series(ids.to_numpy(dtype=object).repeat(sizes), index, dtype=object, name="bag")
    return Rows(pd.DataFrame(np.concatenate(arrays), index, copy=False), bags)
