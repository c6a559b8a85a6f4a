"""Tables as people save them. pandas reads the cells; this module finds the header and keeps the row numbers."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from mipll.cli.cells import as_float, as_text, fold, is_number, listed
from mipll.cli.lost_cells import check_formulas, check_quotes

SAMPLE_ROWS = 200  # the header must be among them
_DELIMITERS = "\t;,|"
_CHUNK_CELLS = 500_000


class Cells(NamedTuple):
    """The rows that are not empty: their numbers as a spreadsheet shows them, and the columns that were asked for."""

    rows: np.ndarray
    text: list[np.ndarray]
    numbers: np.ndarray


@dataclass(frozen=True)
class Table:
    """A table whose header has been found. `sample` holds its first rows, and `sheet` a workbook's sheet as CSV."""

    path: Path
    sheet: str | None
    delimiter: str
    header_row: int
    header: list[str]
    sample: list[list[str]]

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

    def examples(self, column: int) -> list[str]:
        """Return a column's first cells that are not empty."""
        return [row[column] for row in self.sample if column < len(row) and row[column]]

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, row {row}, column {self.header[column]!r}"

    def read(self, text: Sequence[int] = (), numbers: Sequence[int] = ()) -> Cells:
        """Read some columns as text, without the spaces around it, and others as one [rows, columns] float array."""
        parts = [
            Cells(chunk.index.to_numpy(), [_text(chunk[column]) for column in text], self._numbers(chunk, numbers))
            for chunk in self._chunks(numbers)
            if len(chunk)
        ]
        if not parts:
            raise ValueError(f"{self.path} has no rows under its header, which is row {self.header_row}")
        rows, texts, values = zip(*parts, strict=True)
        return Cells(np.concatenate(rows), list(map(np.concatenate, zip(*texts, strict=True))), np.concatenate(values))

    def _chunks(self, numbers: Sequence[int]) -> Iterator[pd.DataFrame]:
        # pandas can drop the cells past its last column in silence, so there is always one to spare.
        width = max(map(len, [self.header, *self.sample])) + 1
        commas = any("," in cell for column in numbers for cell in self.examples(column))
        with _opened(self.path, self.sheet) as file:
            if self.sheet is None:
                check_quotes(file, self.delimiter, self.path)
                file.seek(0)
            list(islice(csv.reader(file, delimiter=self.delimiter, skipinitialspace=True), self.header_row))
            for chunk in pd.read_csv(
                file,
                sep=self.delimiter,
                names=range(width),
                index_col=False,
                dtype={column: object for column in range(width) if column not in numbers},
                decimal="," if commas and self.delimiter != "," else ".",
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=max(_CHUNK_CELLS // width, 1),
                on_bad_lines="error",
            ):
                chunk.index += self.header_row + 1
                for column in range(self.named[-1] + 1, width):
                    if (extra := ~_blank(chunk[column])).any():
                        raise ValueError(
                            f"{self.path}, row {chunk.index[extra][0]}: there are more cells than the header in row "
                            f"{self.header_row} names. Put quotes around any cell that holds {self.delimiter!r}"
                        )
                empty = chunk.index
                for column in self.named:
                    empty = empty[_blank(chunk.loc[empty, column])]
                yield chunk.drop(empty)

    def _numbers(self, chunk: pd.DataFrame, columns: Sequence[int]) -> np.ndarray:
        values = np.empty((len(chunk), len(columns)))
        for at, column in enumerate(columns):
            cells = chunk[column]
            values[:, at] = cells if cells.dtype.kind in "iuf" else [as_float(str(cell)) for cell in cells.tolist()]
        if np.isnan(values).any():
            row, at = np.argwhere(np.isnan(values))[0].tolist()
            cell = str(chunk[columns[at]].iloc[row]).strip()
            problem = f"{cell!r} is not a number" if cell else "the cell is empty"
            raise ValueError(f"{self.place(chunk.index[row], columns[at])}: {problem}")
        return values


def open_table(path: Path, wanted: Sequence[str] = (), *, sheet: str | None = None, sheet_option: bool = True) -> Table:
    """Find the table in a text file or a workbook. A row that holds one of the `wanted` names is its header."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".parquet"):
        raise ValueError(f"{path}: {path.suffix} files are not read. Save the table as CSV or xlsx")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a file")
    sheets: dict[str, str | None] = {"": None}
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        sheets = dict(_sheets(path, sheet))
    found = {name: best for name, text in sheets.items() if (best := _locate(path, text, set(map(fold, wanted))))}
    if not found:
        raise ValueError(f"{path} is empty, or has no header in its first {SAMPLE_ROWS} rows")
    best_kind = max(rank[:2] for rank, _ in found.values())
    tables = {name: table for name, (rank, table) in found.items() if rank[:2] == best_kind}
    if len(tables) > 1:
        advice = "Keep one, or use --sheet" if sheet_option else "Save the one that you mean as a file of its own"
        raise ValueError(f"{path} has a table on each of the sheets {listed(list(tables))}. {advice}")
    name, table = tables.popitem()
    if table.sheet is not None:
        check_formulas(path, name)
    return table


def _locate(path: Path, sheet: str | None, wanted: set[str]) -> tuple[tuple[bool, ...], Table] | None:
    """Rank each row under each delimiter as the header. The first of the best wins."""
    best, best_rank = None, (False, False, False, 0)
    for delimiter in _DELIMITERS if sheet is None else ",":
        rows: list[list[str]] = []
        # A stray quote ends the sample early. Reading the table then names its row.
        with _opened(path, sheet) as file, suppress(csv.Error):
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            rows.extend(list(map(as_text, row)) for row in islice(reader, SAMPLE_ROWS))
        filled = [frozenset(column for column, cell in enumerate(row) if cell) for row in rows]
        # Later rows come first, so that a tie goes to the data and not to a title.
        typical = Counter(filter(None, reversed(filled))).most_common(1)
        for at, row in enumerate(rows):
            if not filled[at] or _is_title(rows[at:], wanted):
                continue
            # A data frame's index is saved as a first column with no name.
            covers = typical[0][0] - {0} <= filled[at]
            alike = sum(len(other) == len(row) for other in rows[at:] if any(other))
            named = not wanted.isdisjoint(map(fold, row))
            rank = (named, covers and (named or len(filled[at]) > 1), covers, alike)
            if rank > best_rank:
                best, best_rank = Table(path, sheet, delimiter, at + 1, row, rows[at + 1 :]), rank
    return (best_rank[:3], best) if best else None


def _is_title(rows: list[list[str]], wanted: set[str]) -> bool:
    """Say whether the first row stands apart, above a row that has a wanted name in another column."""
    if len(rows) < 3 or any(rows[1]):
        return False
    here, below = (
        {column for column, cell in enumerate(row) if fold(cell) in wanted}
        for row in (rows[0], next(filter(any, rows[1:]), []))
    )
    return bool(below) and here.isdisjoint(below) and not any(map(is_number, next(filter(any, rows[1:]))))


def require_header(table: Table, *, numbered: bool = False) -> None:
    """Refuse a first row that looks like data. With `numbered`, distinct whole numbers may name the columns."""
    names = [table.header[column] for column in table.named]
    numbers = [name for name in names if is_number(name) and not (numbered and name.isdecimal())]
    if numbers or len(set(names)) < len(names):
        raise ValueError(
            f"{table.path}, row {table.header_row}: {listed(names)} is not a header. "
            "Start the table with a row that gives each column a name of its own"
        )


def _sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, str]]:
    with path.open("rb") as file:
        try:
            book = pd.read_excel(file, wanted, header=None, dtype=object, na_filter=False, engine="openpyxl")
        except Exception as error:  # A damaged workbook can fail in zipfile, an XML parser or openpyxl.
            raise ValueError(f"{path} cannot be read as a workbook: {error}") from error
    for name, frame in (book if wanted is None else {wanted: book}).items():
        yield name, frame.to_csv(header=False, index=False, na_rep="#ERROR", lineterminator="\n")


@contextmanager
def _opened(path: Path, sheet: str | None) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") if sheet is None else io.StringIO(sheet) as file:
            yield file
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as xlsx') from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"{path} is not a regular table. Counting from under the header: {error}".strip()) from None


def _text(cells: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    return np.array([as_text(cell) for cell in distinct], dtype=object)[codes]


def _blank(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind in "iufb":
        return np.zeros(len(cells), dtype=bool)
    return np.array([not str(cell).strip() for cell in cells.tolist()], dtype=bool)
