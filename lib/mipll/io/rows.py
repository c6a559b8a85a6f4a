"""The rows of a text file, a workbook or a Parquet file, as lists of cells. Libraries do the parsing."""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from mipll.io.cells import is_number, listed
from mipll.io.numbers import as_typed

COMPRESSIONS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def text_rows(path: Path, delimiter: str) -> Iterator[list[str]]:
    try:
        with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
            yield from csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as xlsx') from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"{path} cannot be unpacked: {error}") from None


def parquet_rows(path: Path) -> Iterator[list[str]]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            yield names
            for batch in file.iter_batches(4_096, columns=names):
                # Arrow's own text of a number is the shortest that its type reads back.
                columns = (
                    _typed(each.cast("string")) if _is_fractional(each.type) else each.to_pylist() for each in batch
                )
                for row in zip(*columns, strict=True):
                    yield ["" if cell is None else str(cell) for cell in row]
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from None


def _is_fractional(kind: Any) -> bool:
    from pyarrow import types

    return types.is_floating(kind) or types.is_decimal(kind)


def _typed(numbers: Any) -> list[str | None]:
    return [text and as_typed(text) for text in numbers.to_pylist()]


def joined_by_quotes(cells: list[str], width: int, delimiter: str) -> bool:
    """Say whether ditto marks or stray quotes may have made one cell of several, in a table of this width."""
    lines, ends = delimiter.join(cells).split("\n"), (delimiter, "\n")
    ditto = any(cell.strip(" ").startswith(ends) and cell.strip(" ").endswith(ends) for cell in cells)
    if len(lines) == 1 or len(cells) < width:
        return len(cells) < width and (ditto or len(lines) > 1)
    numeric = [column for column, cell in enumerate(cells) if is_number(cell)]

    def like_a_row(line: str) -> bool:
        return len(row := line.split(delimiter)) == len(cells) and all(is_number(row[column]) for column in numeric)

    quoted = [line for cell in cells for line in cell.split("\n")[1:]]
    return ditto or any(map(like_a_row, quoted)) or (like_a_row(lines[0]) and like_a_row(lines[-1]))


def sheet_rows(path: Path, wanted: str | None) -> dict[str, list[list[str]]]:
    """Return a workbook's sheets. Cells that are merged down a column each get the value.

    A formula that was saved without its value reads as an error, not as empty.
    """
    formulas = _from_sheets(path, wanted, _all_cells, read_only=True)
    values = _from_sheets(path, wanted, _all_cells, read_only=True, data_only=True)
    sheets = {}
    for name, merged in _from_sheets(path, wanted, lambda sheet: sheet.merged_cells.ranges).items():
        sheets[name] = rows = [list(map(_text, *row)) for row in zip(formulas[name], values[name], strict=True)]
        for column, top, _, bottom in (each.bounds for each in merged):
            if top <= len(rows) and column <= len(rows[top - 1]):
                for row in rows[top:bottom]:
                    row += [""] * (column - len(row))
                    row[column - 1] = rows[top - 1][column - 1]
    return sheets


def _all_cells(sheet: Any) -> list[Any]:
    sheet.reset_dimensions()
    return list(sheet.rows)


def _from_sheets(path: Path, wanted: str | None, read: Callable[[Any], Any], **options: bool) -> dict[str, Any]:
    from openpyxl import load_workbook

    with path.open("rb") as file:
        try:
            with closing(load_workbook(file, **options)) as book:
                if not (sheets := [sheet for sheet in book.worksheets if wanted in (None, sheet.title)]):
                    raise ValueError(f"it has no sheet {wanted!r}, only {listed(book.sheetnames)}")
                return {sheet.title: read(sheet) for sheet in sheets}
        except Exception as error:  # A damaged workbook can fail in zipfile, an XML parser or openpyxl.
            raise ValueError(f"{path} cannot be read as a workbook: {error}") from error


def _text(formula: Any, cell: Any) -> str:
    if isinstance(cell.value, int | float) and re.search(r'(?<!["\\])%', cell.number_format):
        return as_typed(f"{100 * cell.value:.15g}") + "%"  # The cell holds 0.25, and shows 25%.
    if cell.value is not None:
        return as_typed(cell.value) if isinstance(cell.value, float) else str(cell.value)
    # A formula whose value is the empty text has the type "str".
    return f"#{cell.coordinate} has no saved value!" if formula.data_type == "f" and cell.data_type != "str" else ""
