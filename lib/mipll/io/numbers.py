"""Numbers as people write them: with marks between thousands, a currency, a unit, or brackets for a loss."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mipll.io.cells import MISSING, fold

_CURRENCY = (
    r"[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|NZD|CNY|BRL|MXN|ZAR|PLN|CZK|[SND][EOK]K|kr\.?|Rs\.?|zł|Kč"
)
_AMOUNT = re.compile(
    rf"(?P<minus>-?)\+? ?(?P<currency>{_CURRENCY})? ?(?P<bracket>\()? ?(?P<inner>{_CURRENCY})? ?(?P<sign>-?)"
    r"(?P<digits>\d[\d.,]*|[.,]\d+|(?i:inf(inity)?))(?P<exponent>[eE][+-]?\d{1,3})?"
    rf" ?(?P<unit>{_CURRENCY}|[%‰°]?(?:[^\W\d_](?:[^\W\d_]|[/°·^.]|[23](?!\d)){{0,11}})?)"
    r"(?(bracket) ?\))(?P<trailing>-?)"
)
_GROUP_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SPELLINGS = {
    decimal: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})([{decimal}]\d*)?")
    for decimal, group in (".,", ",.")
}
UNIT = re.compile(
    rf"{_CURRENCY}|[%‰°]|(?i:°[cf]|[kmμn]?g|[kcmμn]?m[23]?|[mμ]?l|[mμ]?s|secs?|mins?|h|hrs?|hours?|days?|years?|lbs?|oz"
    r"|ft|in|mi|[kmg]b|[km]?hz|k?pa|bar|psi|k?wh?|mv|rpm|ppm|pcs?|\w{1,4}/\w{1,4})"
)


class Amount(NamedTuple):
    """A number whose digits may still have two readings."""

    digits: str
    exponent: str
    sign: int
    currency: str
    unit: str

    @property
    def decimal_marks(self) -> str:
        """The marks that could be its decimal one."""
        return "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(self.digits))

    def value(self, decimal: str) -> float:
        mark = self.decimal_marks if len(self.decimal_marks) == 1 else decimal
        number = float(self.digits.replace("," if mark == "." else ".", "").replace(",", ".") + self.exponent)
        return self.sign * number / (100 if self.unit == "%" else 1)


def as_amount(text: str) -> Amount | None:
    text = _GROUP_SPACE.sub("", unicodedata.normalize("NFKC", text)).strip().replace("−", "-").replace("–", "-")
    # Accountants write a dash for 0, and for no cents.
    text = re.sub(r"(?<=\d[.,])--?(?!\d)", "00", re.sub(rf"^({_CURRENCY}) *-$", r"\g<1>0", text))
    if len(text) > 60 or not (found := _AMOUNT.fullmatch(text)):
        return None
    currency, unit = found["currency"] or found["inner"] or "", found["unit"]
    if unit and found["digits"].endswith("."):  # a file's name, such as 7.png
        return None
    if re.fullmatch(_CURRENCY, unit):
        currency, unit = unit, ""
    unit = re.sub(r"(?<=[^\W\d_]{2})s$", "", unit)  # as in 1 day and 3 days
    sign = -1 if any(found[part] for part in ("minus", "bracket", "sign", "trailing")) else 1
    amount = Amount(found["digits"], found["exponent"] or "", sign, currency, unit)
    return amount if amount.decimal_marks or amount.digits.isalpha() else None


def as_float(text: str, decimal: str = "") -> float:
    """Return one cell's number, or NaN. Without a `decimal` mark, a single mark is taken for one.

    >>> as_float("0,25"), as_float("25 %"), as_float("1.250", ","), as_float("(1.5)"), as_float("n/a")
    (0.25, 0.25, 1250.0, -1.5, nan)
    """
    if (amount := as_amount(text)) is None or (amount.unit and not UNIT.fullmatch(amount.unit)):
        return math.nan
    return amount.value(decimal or ("," if "," in amount.digits else "."))


def as_typed(number: Any) -> str:
    """Spell a number that was stored as one, so that no reader can take its point for a mark between thousands."""
    text = str(number).removesuffix(".0")
    return text + "0" if _EITHER_MARK.fullmatch(text.removeprefix("-")) else text


def decimal_mark(cells: Iterable[str]) -> str:
    """Return the decimal mark that some cells show and none contradicts, or else the empty text."""
    marks = {amount.decimal_marks for amount in map(as_amount, cells) if amount} & {".", ","}
    return marks.pop() if len(marks) == 1 else ""


def holds_numbers(cells: Iterable[str]) -> bool:
    """Say whether most cells that are filled are numbers. Endings that differ and are no units make them codes."""
    amounts = [as_amount(cell) for cell in cells if fold(cell) not in MISSING]
    endings = {amount.unit for amount in amounts if amount}
    are_codes = len(endings - {"", "k", "K", "M", "B", "bn"}) > 1
    counted = [each for each in amounts if each and not (are_codes and each.unit and not UNIT.fullmatch(each.unit))]
    return 2 * len(counted) >= max(len(amounts), 1)


class StrayCellError(ValueError):
    """A cell among numbers is none."""


def read_numbers(
    cells: np.ndarray, place: Callable[[int], str], decimal: str = "", *, point_may_group: bool = False
) -> tuple[np.ndarray, str]:
    """Return a column's numbers, with NaN for a missing one, and the unit or currency that they share.

    Args:
        cells: Their text.
        place: Says where the cell at a position is, for a message.
        decimal: The decimal mark of the rest of the table, which counts if the column shows none.
        point_may_group: Whether 1.250 could be 1250 where nothing shows the mark, as in a file with semicolons.
    """
    codes, distinct = pd.factorize(cells)
    amounts = [None if fold(cell) in MISSING else as_amount(cell) or cell for cell in distinct]
    found = [each for each in amounts if isinstance(each, Amount)]
    marks = {each.decimal_marks for each in found} & {".", ","}
    decimal = decimal if not marks else marks.pop() if len(marks) == 1 else "both"
    values = np.full(len(distinct), np.nan)
    for code, (cell, amount) in enumerate(zip(distinct, amounts, strict=True)):
        try:
            if isinstance(amount, str):
                raise StrayCellError(f"{cell!r} is not a number")
            if amount is not None:
                values[code] = amount.value(_mark_of(cell, amount, decimal, point_may_group))
        except ValueError as error:
            raise type(error)(f"{place(int((codes == code).argmax()))}: {error}") from None
    if (odd := _odd_unit(found)) is not None:
        code, other = amounts.index(odd), amounts.index(next(each for each in found if each[3:] != odd[3:]))
        raise StrayCellError(
            f"{place(int((codes == code).argmax()))}: {distinct[code]!r} is not a number in the same unit as "
            f"{distinct[other]!r}"
        )
    return values[codes], max((each.currency + each.unit for each in found), default="")


def _mark_of(cell: str, amount: Amount, decimal: str, point_may_group: bool) -> str:
    if decimal in (".", ",") or not _EITHER_MARK.fullmatch(amount.digits):
        return decimal if decimal in (".", ",") else "."
    # Money has no three decimals.
    is_plain = bool(amount.currency) if "," in amount.digits else not point_may_group and amount.currency != "€"
    if is_plain and not decimal:
        return "."
    both = f"{re.sub('[.,]', '', amount.digits)} or {amount.digits.replace(',', '.')}"
    raise ValueError(f"{cell!r} could mean {both}. Write it as {both}0")


def _odd_unit(amounts: list[Amount]) -> Amount | None:
    """Return an amount whose currency or unit is not the others'. Only a known unit may be left off some cells."""
    for field in ("currency", "unit"):
        marked = [each for each in amounts if getattr(each, field)]
        if odd := [each for each in marked if getattr(each, field).lower() != getattr(marked[0], field).lower()]:
            return odd[0]
    is_optional = marked and UNIT.fullmatch(marked[0].unit) and not marked[0].currency
    if marked and marked[0].unit == "%":  # Beside 5%, a bare 7 could be 7% or 700%.
        is_optional = all(each.unit or each.value(".") == 0 for each in amounts)
    return marked[0] if marked and len(marked) < len(amounts) and not is_optional else None
