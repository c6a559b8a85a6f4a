"""Tables as people save them: where the header is, which rows are data, and their numbers."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mipll.io.cells import MISSING, as_text, fold, is_number, listed
from mipll.io.numbers import UNIT, decimal_mark, holds_numbers, read_numbers
from mipll.io.rows import joined_by_quotes, parquet_rows, sheet_rows, text_rows
from mipll.notices import note

SAMPLE_ROWS = 200  # the header must be among them
_DELIMITERS = "\t;,|"
_CHUNK_CELLS = 4_000  # Few enough for the garbage collector never to look at them twice.
_SUMMARY = re.compile(
    r"((grand|sub|overall)-?)?(totals?|sum(me)?|average|avg|mean|median|count|min(imum)?|max(imum)?|st?d(ev)?|gesamt)"
    r"(\(.*\))?[:.]?"
)
_QUOTE = "a ditto mark or stray quote joins it to other cells. Write the cell out, or save the table as xlsx"
_TOO_WIDE = "there are more cells than the header names. Name them, or put quotes around a cell with a separator in it"

Rows = Callable[[], Iterator[list[str]]]


class Cells(NamedTuple):
    """The rows that are not empty: their numbers as a spreadsheet shows them, and the columns that were asked for."""

    rows: np.ndarray
    text: list[np.ndarray]
    numbers: np.ndarray


@dataclass(frozen=True)
class Table:
    """A table whose header has been found. `sample` holds its first rows. A workbook's `delimiter` is empty.

    If a row of `units` follows the header, `units_row` is its number.
    """

    path: Path
    source: Rows
    delimiter: str
    header_row: int
    header: list[str]
    sample: list[list[str]]
    units: Sequence[str] = ()
    units_row: int = 0

    @property
    def named(self) -> list[int]:
        """The columns that have a name."""
        return [column for column, name in enumerate(self.header) if name]

    def find(self, *names: str) -> int:
        """Return the one column that has one of these names, in any case."""
        found = [column for column in self.named if fold(self.header[column]) in map(fold, names)]
        exact = [column for column in found if self.header[column] == names[0]] if len(names) == 1 else []
        if len(exact or found) == 1:
            return (exact or found)[0]
        problem = "several columns" if found else "no column"
        raise ValueError(
            f"{self.path}, row {self.header_row}: the header has {problem} named {' or '.join(map(repr, names))}. "
            f"It has {listed([self.header[column] for column in self.named])}"
        )

    def find_all(self, options: Sequence[str]) -> list[int]:
        """Return the columns that some options list, with commas between those whose names have none."""
        names = set(map(fold, self.header))
        return [self.find(name) for text in options for name in ([text] if fold(text) in names else text.split(","))]

    def examples(self, column: int) -> list[str]:
        """Return a column's first cells that are not empty."""
        return [row[column] for row in self.sample if column < len(row) and row[column]]

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, row {row}, column {self.header[column]!r}"

    def holds_numbers(self, column: int) -> bool:
        """Say whether most of a column's first cells are numbers."""
        return holds_numbers(self.examples(column))

    def decimal_mark(self, columns: Sequence[int]) -> str:
        """Return the decimal mark that the first numbers in these columns show, or else the empty text.

        A workbook's own numbers say nothing of its text. Between commas, a cell such as "1,2" is more likely a list.
        """
        mark = decimal_mark(cell for column in columns if self.holds_numbers(column) for cell in self.examples(column))
        return "" if mark == self.delimiter or (mark, self.delimiter) == (".", "") else mark

    def chunks(self, read: set[int]) -> Iterator[tuple[tuple[int, ...], list[tuple[str, ...]]]]:
        """Yield a few rows at a time, as their numbers and their cells by column. Only some columns will be `read`."""
        records, is_empty = self._records(read), True
        while chunk := list(islice(records, _CHUNK_CELLS // len(self.header) + 1)):
            rows, cells = zip(*chunk, strict=True)
            is_empty = False
            yield rows, list(zip(*cells, strict=False))
        if is_empty:
            raise ValueError(f"{self.path} has no rows under its header, which is row {self.header_row}")

    def read(self, text: Sequence[int] = (), numbers: Sequence[int] = ()) -> Cells:
        """Read some columns as text, without the spaces around it, and others as one [rows, columns] float array."""
        parts, decimal = [], self.decimal_mark(numbers)
        for rows, columns in self.chunks({*text, *numbers}):
            texts = np.array([as_texts(columns[column]) for column in text], dtype=object)
            values = np.array([self._as_numbers(rows, columns[column], column, decimal) for column in numbers])
            parts.append((np.array(rows), texts.reshape(-1, len(rows)).T, values.reshape(-1, len(rows)).T))
        numbered, texts, values = map(np.concatenate, zip(*parts, strict=True))
        return Cells(numbered, list(texts.T), values)

    def _as_numbers(self, rows: Any, cells: Any, column: int, decimal: str) -> np.ndarray:
        with suppress(ValueError):
            if decimal != "," and not np.isnan(values := np.fromiter(map(float, cells), float)).any():
                return values
        texts = np.array(as_texts(cells), dtype=object)
        values, _ = read_numbers(texts, lambda at: self.place(rows[at], column), decimal)
        for at in np.flatnonzero(np.isnan(values))[:1]:
            problem = f"{texts[at]!r} is not a number" if texts[at] else "the cell is empty"
            raise ValueError(f"{self.place(rows[at], column)}: {problem}")
        return values

    def _records(self, read: set[int]) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not empty, at least as wide as the header, and refuse one that may not be data."""
        width, last, mark = self.named[-1] + 1, None, self.delimiter
        row = above = self.units_row or self.header_row
        try:
            for row, cells in islice(enumerate(self.source(), 1), above, None):
                if not (line := "".join(cells)).strip():
                    continue
                if len(cells) != width or "\n" in line:
                    if mark and joined_by_quotes(cells, width, mark):
                        raise ValueError(f"{self.path}, row {row}: {_QUOTE}")
                    if "".join(cells[width:]).strip():
                        raise ValueError(f"{self.path}, row {row}: {_TOO_WIDE}")
                    cells = cells + [""] * (width - len(cells))
                if last is None or "total" in line.lower():
                    self._refuse_summary(row, cells)
                yield (last := (row, cells))
        except csv.Error as error:  # A cell has grown past the csv module's limit.
            raise ValueError(f"{self.path}, row {row + 1}: {error}. Perhaps {_QUOTE}") from None
        if last:
            self._refuse_summary(*last, unread=set(self.named) - read)

    def _refuse_summary(self, row: int, cells: list[str], unread: set[int] | None = None) -> None:
        """`unread` is given for the last row. A stray word in any other column gets a message of its own."""
        filled = [(column, as_text(cell)) for column, cell in enumerate(cells) if cell.strip()]
        for column, cell in filled if len(self.named) > 1 else []:
            leading = column == filled[0][0] != self.named[-1]
            word = unread is not None and (leading or column in unread) and cell.isalpha() and fold(cell) not in MISSING
            if not (named := bool(_SUMMARY.fullmatch(fold(cell)))) and not word:
                continue
            others = [other for other in self.examples(column) if other != cell]
            rare = self.examples(column).count(cell) <= 1 or cell.lower().startswith("sub")
            # In any language, a summary puts a word where the rows above it have their numbers.
            among_numbers = len(others) >= 3 and all(map(is_number, others))
            # Further right, "average" or "max" may be a value like any other, unless the column names the rows.
            among_names = len(set(others)) == len(others) and not any(map(_SUMMARY.fullmatch, map(fold, others)))
            if rare and (among_numbers or (named and (leading or among_names or "total" in fold(cell)))):
                raise ValueError(f"{self.path}, row {row}: {cell!r} looks like a summary row. Remove it, or correct it")


def as_texts(cells: Sequence[str]) -> list[str]:
    return list(map(sys.intern, map(as_text, cells)))


def open_table(path: Path, wanted: Sequence[str] = (), *, sheet: str | None = None, sheet_option: bool = True) -> Table:
    """Find the table in a text file or a workbook. A row that holds one of the `wanted` names is its header."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".zip"):
        raise ValueError(f"{path}: {path.suffix} files are not read. Save the table as CSV or xlsx")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a file")
    sheets: dict[str, dict[str, Rows]] = {"": {mark: partial(text_rows, path, mark) for mark in _DELIMITERS}}
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        sheets = {name: {"": rows.__iter__} for name, rows in sheet_rows(path, sheet).items()}
    if path.suffix.lower() == ".parquet":
        rows = [list(map(as_text, row)) for row in islice(parquet_rows(path), SAMPLE_ROWS)]
        return Table(path, partial(parquet_rows, path), "", 1, rows[0], rows[1:])
    found = {name: best for name, ways in sheets.items() if (best := _locate(path, ways, set(map(fold, wanted))))}
    if not found:
        raise ValueError(f"{path} is empty, or has no header in its first {SAMPLE_ROWS} rows")
    best_kind = max(rank[:2] for rank, _ in found.values())
    tables = {name: table for name, (rank, table) in found.items() if rank[:2] == best_kind}
    if len(tables) > 1:
        advice = "Keep one, or use --sheet" if sheet_option else "Save the one that you mean as a file of its own"
        raise ValueError(f"{path} has a table on each of the sheets {listed(list(tables))}. {advice}")
    return _with_units(tables.popitem()[1])


def _with_units(table: Table) -> Table:
    """Set apart a first row that names the units of the numbers below it."""
    at = next((at for at, row in enumerate(table.sample) if any(row)), 0)
    below = replace(table, sample=table.sample[at + 1 :])
    units = [cell.strip("()[] ") for row in table.sample[at : at + 1] for cell in row]
    filled = {column: cell for column, cell in enumerate(units) if fold(cell) not in MISSING}
    numeric = [column for column in filled if below.holds_numbers(column)]
    is_bracketed = [unit != cell for row in table.sample[at : at + 1] for unit, cell in zip(units, row, strict=True)]
    is_plain = len(numeric) > 1 or any(UNIT.fullmatch(units[column]) or is_bracketed[column] for column in numeric)
    is_plain = is_plain or set(units) - {""} == {"-"}  # which says that no column has a unit
    could_be_data = any(
        re.match(r"[<>≤≥+-]*\d", cell)
        or (_SUMMARY.fullmatch(fold(cell)) and not any(is_bracketed))
        or cell in below.examples(column)
        for column, cell in filled.items()
    )
    if not is_plain or could_be_data or len(table.named) < 2 or len(numeric) < len(filled) / 2:
        return table
    note(f"{table.path}, row {table.header_row + at + 1} holds units, and is not read as data")
    return replace(below, units=units, units_row=table.header_row + at + 1)


def _locate(path: Path, ways: dict[str, Rows], wanted: set[str]) -> tuple[tuple[bool, ...], Table] | None:
    """Rank each row under each delimiter as the header. The first of the best wins."""
    best, best_rank = None, (False, False, False, 0)
    for delimiter, source in ways.items():
        rows: list[list[str]] = []
        with suppress(csv.Error):  # A stray quote ends the sample early. Reading the table then names its row.
            rows.extend(list(map(as_text, row)) for row in islice(source(), SAMPLE_ROWS))
        filled = [frozenset(column for column, cell in enumerate(row) if cell) for row in rows]
        # Later rows come first, so that a tie goes to the data and not to a title.
        typical = Counter(filter(None, reversed(filled))).most_common(1)
        for at, row in enumerate(rows):
            if not filled[at] or _is_title(rows[at:], wanted):
                continue
            # A data frame's index is saved as a first column with no name.
            covers = typical[0][0] - {0} <= filled[at]
            alike = sum(len(other) == len(row) or not delimiter for other in rows[at:] if any(other))
            named = not wanted.isdisjoint(map(fold, row))
            rank = (named, covers and (named or len(filled[at]) > 1), covers, alike)
            if rank > best_rank:
                best, best_rank = Table(path, source, delimiter, at + 1, row, rows[at + 1 :]), rank
    return (best_rank[:3], best) if best else None


def _is_title(rows: list[list[str]], wanted: set[str]) -> bool:
    """Say whether the first row stands apart, above a row that has a wanted name in another column."""
    pair = (rows[0], next(filter(any, rows[1:]), []))
    here, below = ({column for column, cell in enumerate(row) if fold(cell) in wanted} for row in pair)
    return bool(below) and not any(rows[1]) and here.isdisjoint(below) and not any(map(is_number, pair[1]))


def require_header(table: Table, *, numbered: bool = False) -> None:
    """Refuse a first row that looks like data. With `numbered`, distinct whole numbers may name the columns."""
    names = [table.header[column] for column in table.named]
    numbers = [name for name in names if is_number(name) and not (numbered and name.isdecimal())]
    if numbers or len(set(names)) < len(names):
        raise ValueError(
            f"{table.path}, row {table.header_row}: {listed(names)} is not a header. "
            "Start the table with a row that gives each column a name of its own"
        )
