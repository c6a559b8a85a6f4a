"""σ as a table: a column of labels for each position, and a column of results."""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress, product
from pathlib import Path
from typing import Any

import numpy as np

from mipll.io.cells import Vocabulary, as_decimal, fold, listed
from mipll.io.tables import Table, open_table, require_header
from mipll.notices import note

RESULT_NAMES = ("s", "target", "result")
_MISSING = re.compile(r"(?-i:None|NULL|<NA>)|nan|n/a|#(n/a|name\?|[a-z/0-9 ]+!)", re.IGNORECASE)


def read_sigma_table(
    path: Path, classifiers: Sequence[int] | None, names: Sequence[Sequence[str]]
) -> tuple[dict[tuple[int, ...], Hashable], list[list[str]], list[int], list[str]]:
    """Return σ as a mapping, each classifier's class names, and each position's classifier and name.

    The results are in the column named s, target or result, or else in the last. An empty result means undefined.
    Every label vector needs a row, unless the last row has `*` for each label and an empty result.
    """
    table = open_table(path, RESULT_NAMES, sheet_option=False)
    require_header(table)
    has_name = any(fold(name) in RESULT_NAMES for name in table.header)
    result = table.find(*RESULT_NAMES) if has_name else table.named[-1]
    if not (positions := [column for column in table.named if column != result]):
        raise ValueError(f"{path} needs a column of labels for each of σ's positions, and then a column of results")
    rows, (results, *columns), _ = table.read([result, *positions])
    if partial := len(rows) > 1 and not results[-1] and all(cells[-1] == "*" for cells in columns):
        rows, results, *columns = (cells[:-1] for cells in (rows, results, *columns))
    for column, cells in zip([result, *positions], [results, *columns], strict=True):
        for cell in dict.fromkeys(cells):
            if _MISSING.fullmatch(cell) or (not cell and column != result):
                raise ValueError(
                    f"{table.place(rows[cells == cell][0], column)}: {cell!r} is not a value. "
                    "Give every label, and leave the result empty where σ is undefined"
                )
    _require_one_spelling(table, rows, positions, columns)
    _require_one_spelling(table, rows, [result], [results])
    headings = [table.header[column] for column in positions]
    if not has_name and table.header[result] in results:
        raise ValueError(
            f"{path}, row {table.header_row}: {listed(table.header)} looks like a case of σ. "
            "Start the table with a header that names the column of results s"
        )
    layout = f"{path}: the labels are in {listed(headings)}, and the result is in {table.header[result]!r}"

    meaning = _meanings(cell for cells in columns for cell in cells)
    members = [{meaning[cell] for cell in set(cells)} for cells in columns]
    owners = list(classifiers or _share(members))
    if len(owners) != len(positions) or set(owners) != set(range(max(owners) + 1)):
        raise ValueError(f"--classifiers must give each of the {len(positions)} label columns a number, from 0 up")
    for column, owner, labels in zip(positions, owners, members, strict=True):
        # A column of notes or row numbers would pass for one more position.
        odd = len(labels) == 1 or positions[0] < result < column or (len(labels) == len(rows) > 3 and len(owners) > 1)
        if odd and not classifiers and owners.count(owner) == 1:
            raise ValueError(
                f"{path}: the column {table.header[column]!r} does not look like labels. "
                "Remove it, or confirm it by giving --classifiers a number for each column of labels"
            )
    classes = [set().union(*compress(members, np.equal(owners, owner))) for owner in range(max(owners) + 1)]
    found = [_ordered(classes[owner], names[owner] if owner < len(names) else ()) for owner in range(len(classes))]
    indexes = [{label: index for index, label in enumerate(found[owner])} for owner in owners]

    value_of = _meanings(filter(None, results))
    first_seen: dict[tuple[int, ...], int] = {}
    sigma: dict[tuple[int, ...], Hashable] = {}
    for row, cell, *vector in zip(rows, results, *columns, strict=True):
        key = tuple(index[meaning[label]] for index, label in zip(indexes, vector, strict=True))
        first_seen.setdefault(key, row)
        if sigma.setdefault(key, value_of.get(cell)) != value_of.get(cell):
            raise ValueError(
                f"{path}, row {row}: σ({', '.join(vector)}) is {cell}, but {sigma[key]} in row {first_seen[key]}"
            )
    absent = (key for key in product(*(index.values() for index in indexes)) if key not in sigma)
    if not partial and (gap := next(absent, None)):
        labels_of_gap = ", ".join(str(found[owner][label]) for owner, label in zip(owners, gap, strict=True))
        raise ValueError(
            f"{layout}, but no row gives σ({labels_of_gap}). Add the missing rows, or remove a column that is neither. "
            "If σ is undefined on all the rest, end with a row that has * for each label and an empty result"
        )
    note(layout)
    return sigma, [[str(label) for label in group] for group in found], owners, headings


def _require_one_spelling(table: Table, rows: np.ndarray, columns: list[int], text: list[np.ndarray]) -> None:
    first: dict[str, str] = {}
    for column, cells in zip(columns, text, strict=True):
        for cell in dict.fromkeys(cells):
            if as_decimal(cell) is None and (other := first.setdefault(fold(cell), cell)) != cell:
                raise ValueError(
                    f"{table.place(rows[cells == cell][0], column)}: {cell!r} and {other!r} differ only in case or "
                    "spaces. Spell them alike if they are one thing, or else rename one"
                )


def _meanings(cells: Iterable[str]) -> dict[str, Any]:
    """Map cells to numbers or to text."""
    meanings: dict[str, Any] = {}
    for cell in dict.fromkeys(cells):
        # A code such as 007 is a name.
        if (number := as_decimal(cell)) is None or re.fullmatch("0[0-9]+", cell):
            meanings[cell] = cell
        else:
            meanings[cell] = int(number) if number == int(number) else float(number)
    return meanings


def _share(members: list[set[Any]]) -> list[int]:
    """Give one classifier to the columns that hold the same labels, or have a name that is not a number in common."""
    owners = list(range(len(members)))
    for at, labels in enumerate(members):
        for earlier, other in enumerate(members[:at]):
            if labels == other or any(isinstance(label, str) for label in labels & other):
                owners = [owners[earlier] if owner == owners[at] else owner for owner in owners]
    return list(map(list(dict.fromkeys(owners)).index, owners))


def _ordered(labels: set[Any], names: Sequence[str]) -> list[Any]:
    """Sort a classifier's labels. Where --names lists the table's own names, follow it, so that none is renamed."""
    ordered = sorted(labels, key=lambda label: (1, fold(label)) if isinstance(label, str) else (0, label))
    if not names:
        return ordered
    found = list(map(Vocabulary(ordered).meanings, names))
    if sorted(found) == [[index] for index in range(len(ordered))]:
        return [ordered[index] for (index,) in found]
    if any(isinstance(label, str) for label in ordered):
        raise ValueError(f"--names lists {listed(names)}, but the table's classes are {listed(ordered)}")
    return ordered
