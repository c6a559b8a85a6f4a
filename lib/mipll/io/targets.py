"""Files of weak labels with a row for each sample."""

import re
import shlex
import zipfile
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mipll.io.cells import Vocabulary, listed
from mipll.io.tables import Table, open_table
from mipll.notices import warn

TARGET_NAMES = ("s", "target")
FEATURE_NAMES = ("x", "features")
_BAG_NAME = re.compile(r"(^|[ _.-])bag([ _.-]?(id|name|no))?$", re.IGNORECASE)
_SHAPES_SAMPLES = re.compile(r"mask|len|size|count|weight|valid|pad|offset|ptr|bag|group|^n(um)?(_|$)", re.IGNORECASE)


def read_targets(
    path: Path, values: Sequence[Hashable], column: str | None, sheet: str | None, ignore: Sequence[str] = ()
) -> np.ndarray:
    """Return each sample's target, given σ's `values`, from a table or an .npz."""
    if path.suffix.lower() == ".npz":
        array = read_array(path, [column] if column else TARGET_NAMES)
        _check_unread_arrays(path, {*TARGET_NAMES, *FEATURE_NAMES, column})
        if array.ndim != 1 or not len(array):
            raise ValueError(f"{path}: σ's results must have shape [samples], not {list(array.shape)}")
        return _encode(array.astype(str).tolist(), values, ",", lambda at: f"{path}, sample {at}")
    table, target = open_weak_labels(path, values, column, sheet)
    require_no_bag_column(table, target, ignore)
    cells = table.read([target])
    return encode_column(table, target, cells.rows, cells.text[0], values)


def require_no_bag_column(table: Table, target: int, ignore: Sequence[str] | None) -> None:
    """Refuse a column whose repeated values always have one label: its rows would count as so many samples.

    `ignore` is None where the rows cannot be whole samples, so that leaving the column out would not help.
    """
    ignored, suspects = {target, *table.find_all(ignore or ())}, []
    for column in (column for column in table.named if column not in ignored):
        pairs = {(row[column], row[target]) for row in table.sample if len(row) > max(column, target) and row[target]}
        names = {name for name, _ in pairs}
        measured = any(re.search(r"^-?\d*[.,]\d*[1-9]$|\.(png|jpe?g)$", name, re.IGNORECASE) for name in names)
        if len(names) == len(pairs) and (_BAG_NAME.search(table.header[column]) or not measured):
            suspects.append(column)
    labels, *columns = table.read([target, *suspects]).text if suspects else [np.array([])]
    for column, cells in zip(suspects, columns, strict=True):
        groups, results = pd.factorize(cells)[0], pd.factorize(labels[given := labels != ""])[0]
        if (count := groups.max() + 1) == len(cells) or not given.any() or "" in cells:
            continue
        repeats = results[pd.Series(groups[given]).duplicated().to_numpy()]
        if len(set(zip(groups[given], results, strict=True))) > len(set(groups[given])):
            continue
        beyond_chance = np.log(np.bincount(results)[repeats] / len(results)).sum() < -7 or not given.all()
        if _BAG_NAME.search(table.header[column]) or (beyond_chance and results.max() + 1 < count < 0.9 * len(cells)):
            name = shlex.quote(table.header[column])
            otherwise = "" if ignore is None else f". If each row is a whole sample, add --ignore {name}"
            raise ValueError(
                f"{table.path}: the {len(cells):,} rows fall into {count:,} groups by the column {name}, with one "
                f"label each. If those are the bags, add --bag {name}{otherwise}"
            )


def _check_unread_arrays(path: Path, read: set[str | None]) -> None:
    with np.load(path) as content:
        others = [name for name in content.files if name not in read]
    if shaping := list(filter(_SHAPES_SAMPLES.search, others)):
        raise ValueError(
            f"{path} has {listed(shaping)}, but masks, lengths, groups and weights are not read: every sample counts "
            "once, with all of σ's positions. Remove or rename such arrays if that is right for your data"
        )
    if others:
        warn(f"{path}: the arrays {listed(others)} are not read")


def open_weak_labels(
    path: Path, values: Sequence[Hashable], column: str | None, sheet: str | None
) -> tuple[Table, int]:
    """Return a table and its column of σ's results."""
    wanted = [column] if column else TARGET_NAMES
    table = open_table(path, wanted, sheet=sheet)
    try:
        return table, table.find(*wanted)
    except ValueError as error:
        if column:
            raise
        if len(table.named) > 1:
            raise ValueError(f"{error}. Name the column of σ's results with --column") from None
    if Vocabulary(values).meanings(first := table.header[table.named[0]]):
        raise ValueError(f"{path}, row {table.header_row}: {first!r} is a result of σ. Add the header s above it")
    return table, table.named[0]


def encode_column(
    table: Table, column: int, rows: np.ndarray, cells: np.ndarray, values: Sequence[Hashable]
) -> np.ndarray:
    # Where semicolons separate the cells, a point may well separate thousands.
    marks = ",." if table.delimiter == ";" else ","
    return _encode(cells.tolist(), values, marks, lambda at: table.place(rows[at], column))


def _encode(cells: list[str], values: Sequence[Hashable], marks: str, place: Callable[[int], str]) -> np.ndarray:
    # `mipll adjust` uses this module too, and loads torch only after it has read its files.
    import torch

    from mipll.transitions.results import Results

    vocabulary = Vocabulary(values, group_marks=marks)
    meanings = {cell: vocabulary.meanings(cell) for cell in set(cells)}
    if not (faulty := [at for at, cell in enumerate(cells) if len(meanings[cell]) != 1]):
        return Results(values).targets(torch.tensor([meanings[cell][0] for cell in cells])).numpy()
    found = meanings[cell := cells[faulty[0]]]
    if found:
        problem = f"{cell!r} could mean {' or '.join(str(values[index]) for index in found)}. Write it as one of those"
    elif cell:
        problem = f"σ cannot produce {cell!r}. It produces {listed([str(value) for value in values[:13]])}"
    else:
        problem = "the cell is empty. Fill it in, or remove the row"
    others = f" ({len(faulty):,} of the {len(cells):,} samples have a fault)" if len(faulty) > 1 else ""
    raise ValueError(f"{place(faulty[0])}: {problem}{others}")


def read_array(path: Path, names: Sequence[str]) -> np.ndarray:
    """Return an .npy file's array, or the one array of an .npz that has one of these names. Nothing is unpickled."""
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return content
            if len(found := [name for name in content.files if name in names]) == 1:
                return content[found[0]]
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not a NumPy file of numbers or strings; objects are never loaded") from error
    raise ValueError(f"{path} needs one array named {' or '.join(names)}, but has {listed(content.files)}")
