"""Dates as text. Whether the day or the month comes first is settled once for a column."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from mipll.io.cells import MISSING, fold

_TIME = r"(?:[ T,]+\d{1,2}:\d\d.{0,24})?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_DAY_OR_MONTH_FIRST = re.compile(rf"(\d{{1,2}})([/.-])(\d{{1,2}})\2(\d{{4}}|\d\d)({_TIME})")
_CLEAR = re.compile(
    rf"(?:[12]\d{{3}}(?:[/.-]\d{{1,2}}[/.-]\d{{1,2}}|-(?:0[1-9]|1[0-2]))|(?:[a-z]{{3,9}},? )?"
    rf"(?:{_DAY}[ /-]?{_MONTH}[ ,/-]*(?:\d{{4}}|\d\d)|{_MONTH}[ /-](?:{_DAY}[ ,/-]+)?\d{{4}})){_TIME}",
    re.IGNORECASE,
)


def holds_dates(cells: Sequence[str]) -> bool:
    """Say whether most of some filled cells are dates."""
    return 2 * sum(bool(_CLEAR.fullmatch(_usual(cell)) or _DAY_OR_MONTH_FIRST.fullmatch(cell)) for cell in cells) > len(
        cells
    )


def _usual(cell: str) -> str:
    """Rewrite 03/2021, 2021年3月4日 and C's own form. A zone's name, which can have several meanings, is dropped."""
    cell = re.sub(r"^(0[1-9]|1[0-2])/([12]\d{3})$", r"\2-\1", re.sub(r"(?<=:\d\d) (?![AP]M)[A-Z]{3,4}$", "", cell))
    cell = re.sub(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1/\2/\3", cell)
    return re.sub(r"^\w{3} (\w{3}) +(\d\d?) ([\d:]{8}) (\d{4})$", r"\2 \1 \4 \3", cell)


def date_order(cells: np.ndarray, place: Callable[[int], str]) -> str:
    """Return "day" or "month" for what comes first in dates such as 04/11/2021, or the empty text if there are none."""
    found = [match for cell in pd.unique(cells) if (match := _DAY_OR_MONTH_FIRST.fullmatch(cell))]
    if any(int(match[1]) > 12 for match in found):
        return "day"
    if any(int(match[3]) > 12 for match in found):
        return "month"
    if not found or all(match[2] == "." for match in found):
        return "day" if found else ""
    raise ValueError(
        f"{place(int((cells == found[0][0]).argmax()))}: no date in this column shows whether {found[0][0]!r} has the "
        "day or the month first. Write the dates as 2021-11-04, or read the column as categories"
    )


def read_dates(cells: np.ndarray, order: str, place: Callable[[int], str]) -> pd.Series:
    """Return the dates in UTC, with NaT for a missing one."""
    codes, distinct = pd.factorize(cells)
    order = order or date_order(cells, place)
    spelled = pd.Series([_spelled(_usual(cell), order) for cell in distinct], dtype=object)
    dates = pd.to_datetime(spelled, format="ISO8601", utc=True, errors="coerce")
    if (left := dates.isna() & spelled.notna()).any():
        dates[left] = pd.to_datetime(spelled[left], format="mixed", utc=True, errors="coerce").astype(dates.dtype)
    for code in np.flatnonzero(dates.isna()):
        if fold(distinct[code]) not in MISSING:
            kind = f" with the {order} first" if _DAY_OR_MONTH_FIRST.fullmatch(distinct[code]) else ""
            raise ValueError(f"{place(int((codes == code).argmax()))}: {distinct[code]!r} is not a date{kind}")
    return dates.iloc[codes]


def _spelled(cell: str, order: str) -> str | None:
    """Put the year first, after which pandas has nothing to guess."""
    if not (match := _DAY_OR_MONTH_FIRST.fullmatch(cell)):
        return cell if _CLEAR.fullmatch(cell) else None
    day, month = map(int, match.group(1, 3) if order == "day" else match.group(3, 1))
    year = int(match[4]) + (0 if len(match[4]) == 4 else 2000 if int(match[4]) < 69 else 1900)
    return f"{year:04}-{month:02}-{day:02}{match[5]}" if month <= 12 else None
