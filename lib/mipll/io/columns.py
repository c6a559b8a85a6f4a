"""The kind of each column of features, and its values in that kind."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mipll.io.cells import MISSING, as_decimal, fold
from mipll.io.dates import holds_dates, read_dates
from mipll.io.frames import place
from mipll.io.image_files import IMAGE_SUFFIXES
from mipll.io.numbers import as_amount, as_typed, decimal_mark, holds_numbers, read_numbers
from mipll.io.topics import UNSPACED, Topics
from mipll.models.backbones import Backbone

NUMBER, DATE, CATEGORY, VECTOR, TEXT, IMAGE = "number", "date", "category", "vector", "text", "image"
REMARK = "remark"  # text that most rows lack
_WORD = re.compile(rf"[{UNSPACED}]{{2}}|(?<!\S)\S*?[^\W\d_]\S*")
_FLOAT = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|nan|\.\.\."
# Without brackets, three whole numbers are more likely a code.
_VECTOR = re.compile(
    rf"\[(?:{_FLOAT})(?: (?:{_FLOAT}))+\]|(?:{_FLOAT})(?: (?:{_FLOAT})){{3,}}|-?\d*\.\d+(?: -?\d*\.\d+){{2}}"
)
_FEW_LEVELS = 12
_WRAPPING = re.compile(r"np\.\w+|array|tensor|,\s*dtype=[\w.]+")
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date"}


@dataclass(frozen=True, eq=False)
class Column:
    """How one column is read. It is settled in training, and stored with the model.

    Attributes:
        name: Its heading, or its place in an array.
        kind: "number", "date", "category", "vector", "text" or "image".
        unit: The unit or currency that its numbers were written in.
        order: Whether its dates have the "day" or the "month" first.
        width: How many numbers a vector has, or how many a date gives.
        categories: Those that get a 0/1 column each.
        code_width: If there are more categories than those, each of the others gets a code of so many random signs.
        backbone: The pretrained network that reads a text or an image.
        topics: What reads a text without one.
        verbatim: Compare categories letter for letter, and take text among numbers for a gap, as 0.2.0's models do.
    """

    name: Any
    kind: str
    unit: str = ""
    order: str = ""
    width: int = 1
    categories: Sequence[str] = ()
    code_width: int = 0
    backbone: Backbone | None = None
    topics: Topics | None = None
    verbatim: bool = False


def kind_of(cells: pd.Series, *, wanted: bool = False) -> str:
    """Return a column's kind, or REMARK. Text that is `wanted` is read even if it is short or mostly missing."""
    inferred = pd.api.types.infer_dtype(cells)
    if inferred == "complex":
        raise ValueError(f"Complex data not supported, as in the column {cells.name!r}")
    if inferred in _NUMBERS or cells.dtype.kind == "m":
        return NUMBER
    if inferred in _DATES or inferred == "categorical":
        return DATE if inferred in _DATES else CATEGORY
    texts = as_texts(cells.iloc[:: len(cells) // 50_000 + 1])
    counts = pd.Series(texts).value_counts()
    counts = counts[[fold(cell) not in MISSING for cell in counts.index]]
    some = list(counts.index[:: len(counts) // 200 + 1])
    if not some:
        return CATEGORY
    if 2 * sum(cell.lower().endswith(IMAGE_SUFFIXES) for cell in some) > len(some):
        return IMAGE
    if holds_dates(some):
        return DATE
    if holds_numbers(some):
        if len(counts) <= _FEW_LEVELS and any(not as_amount(cell) and count > 1 for cell, count in counts.items()):
            return CATEGORY  # as in 0, 1, 2 and 3+
        return CATEGORY if any(re.fullmatch(r"0\d{3,}|\d{16,}", cell) for cell in some) else NUMBER
    if 2 * sum(bool(_VECTOR.fullmatch(_bare(cell))) for cell in some) > len(some):
        return VECTOR
    words, varied = np.mean([len(_WORD.findall(cell[:1000])) for cell in some]), 2 * len(counts) > counts.sum()
    if words >= 4 or (varied and (words >= 2 or wanted)):
        return TEXT if wanted or 2 * counts.sum() >= len(texts) else REMARK
    return CATEGORY


def as_texts(cells: pd.Series, spell: Callable[[Any], str] | None = None) -> np.ndarray:
    """Return the cells as text, with the empty text for a missing one. `spell` rewrites each distinct one."""
    if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.kind == "O":  # Arrow cannot compare its lists.
        cells = pd.Series(cells.tolist(), dtype=object)
    codes, distinct = pd.factorize(cells.map(_text, na_action="ignore") if cells.dtype == object else cells)
    texts = map(_text, distinct)
    return np.array([*(map(spell, texts) if spell else texts), ""], dtype=object)[codes]


def _text(cell: Any) -> str:
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    # A column of whole numbers turns into floats once it has a gap.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def categories_of(cells: pd.Series, *, verbatim: bool = False) -> np.ndarray:
    """Spell each value in one way, whatever its case, and 7.0 as 7."""
    return as_texts(cells, None if verbatim else _category)


def _category(cell: str) -> str:
    spelled = fold(cell) if (number := as_decimal(cell)) is None else f"{number.normalize():f}"
    return "" if spelled in MISSING else spelled


def numbers_of(
    table: pd.DataFrame, name: Any, *, verbatim: bool = False, usual_mark: str = ""
) -> tuple[np.ndarray, str]:
    """Return a column's floats, and their unit if it shows one. `usual_mark` is the decimal one if none shows."""
    cells = table[name]
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy(float, na_value=np.nan), ""
    if cells.dtype.kind in "biuf" or pd.api.types.infer_dtype(cells) in _NUMBERS:
        return cells.to_numpy(float, na_value=np.nan), table.attrs.get("units", {}).get(name, "")
    if verbatim:
        return pd.to_numeric(as_texts(cells), errors="coerce").astype(float), ""
    try:
        return read_numbers(_with_typed(cells), partial(place, cells), decimal_mark_of(table) or usual_mark)
    except ValueError as error:
        raise ValueError(
            f"{error}. Correct it or empty it, or read the column as categories, or leave it out"
        ) from None


def decimal_mark_of(table: pd.DataFrame) -> str:
    """Return the decimal mark that a table's text shows, or that its file showed."""
    if "decimal" in table.attrs:
        return table.attrs["decimal"]
    columns = [as_texts(cells) for _, cells in table.iloc[:200, :100].items() if cells.dtype.kind in "OU"]
    return decimal_mark(cell for cells in columns if holds_numbers(cells) for cell in cells)


def _with_typed(cells: pd.Series) -> np.ndarray:
    is_mixed = cells.dtype == object
    return as_texts(
        cells.map(lambda cell: as_typed(cell) if isinstance(cell, float) else cell, "ignore") if is_mixed else cells,
        str.strip,
    )


def dates_of(cells: pd.Series, order: str) -> np.ndarray:
    """Return each date's seconds since 1970, day of the year and day of the week, as [rows, 3]."""
    if pd.api.types.infer_dtype(cells) in (*_DATES, "empty"):
        dates = pd.to_datetime(cells, utc=True)
    else:
        dates = read_dates(as_texts(cells, str.strip), order, partial(place, cells))
    parts = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), dates.dt.day_of_year, dates.dt.day_of_week
    return np.column_stack([part.to_numpy(float, na_value=np.nan) for part in parts])


def _bare(cell: str) -> str:
    """Return a vector's numbers with spaces between them, in square brackets if it had any."""
    text = _WRAPPING.sub("", cell.replace(",", ".") if ";" in cell else cell).strip()
    numbers = re.sub(r"[\s,;\[\](){}]+", " ", text).strip()
    return f"[{numbers}]" if text[:1] in "[({" else numbers


def vectors_of(cells: pd.Series, width: int | None = None) -> np.ndarray:
    """Return [rows, width] floats. By default the width is that of the first vector."""
    vectors = []
    for at, cell in enumerate(cells):
        try:
            if isinstance(cell, str):
                cell = None if fold(cell) in MISSING else _bare(cell).strip("[] ").split()
            vectors.append(np.array(cell, float).ravel() if np.ndim(cell) else None)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{place(cells, at)}: the cell is not a vector of numbers ({error})") from None
        if (vector := vectors[-1]) is not None and len(vector) != (width := width or len(vector)):
            raise ValueError(f"{place(cells, at)}: the vector has {len(vector)} numbers, and the others {width}")
    return np.stack([np.full(width or 1, np.nan) if vector is None else vector for vector in vectors])
