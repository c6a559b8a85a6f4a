"""Checks for the cells that pandas would lose in silence."""

import csv
from contextlib import closing
from pathlib import Path
from typing import TextIO

from mipll.cli.output import warn


def check_quotes(file: TextIO, delimiter: str, path: Path) -> None:
    """Refuse a stray quote that runs over the rows below it, and warn of a well-formed cell that may do so."""
    if not any('"' in block for block in iter(lambda: file.read(2**20), "")):
        return
    file.seek(0)
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    row, warned = 0, False
    while True:
        row, first_line = row + 1, reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if reader.line_num == first_line:  # Such as a space after a closing quote, which loses no row.
                continue
            raise ValueError(
                f"{path} is not a regular table: a quote in row {row} runs over the rows below it. "
                'Remove it, or quote the whole cell and double the quote inside, as in "5"" nail"'
            ) from None
        if reader.line_num > first_line and not warned:
            warned = any("\n" in cell and cell.count(delimiter) >= len(cells) - 1 for cell in cells)
            if warned:
                lines = reader.line_num - first_line + 1
                warn(
                    [f"{path}, row {row}: quotes join {lines} lines into one row. If they are rows, remove the quotes"]
                )


def check_formulas(path: Path, sheet: str) -> None:
    """Refuse a formula that was saved without its value, which would read as an empty cell."""
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True)) as book:
        book[sheet].reset_dimensions()
        formulas = {(cell.row, cell.column) for row in book[sheet].rows for cell in row if cell.data_type == "f"}
    if not formulas:
        return
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        book[sheet].reset_dimensions()
        for row, cells in enumerate(book[sheet].rows, 1):
            for column, cell in enumerate(cells, 1):
                # A formula whose value is the empty text has the type "str".
                if cell.value is None and cell.data_type != "str" and (row, column) in formulas:
                    raise ValueError(
                        f"{path}, row {row}: the formula in {cell.coordinate} has no saved value. "
                        "Open the workbook in a spreadsheet program and save it again"
                    )
