"""What the text in a cell stands for."""

import math
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?")
MISSING = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>"})  # as `fold` spells them
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_GUARDED = tuple(f"'{start}" for start in _FORMULA_STARTS)


def guard(text: str) -> str:
    """Return text that a spreadsheet shows and does not run as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not is_number(text) else text


def as_text(cell: str) -> str:
    """Return a cell without the spaces around it, and without `guard`'s apostrophe."""
    cell = cell.strip()
    return cell[1:] if cell.startswith(_GUARDED) else cell


def fold(text: str) -> str:
    """Return a key that ignores case, spaces and the ways in which Unicode can spell one character."""
    return "".join(unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split())


def is_number(text: str) -> bool:
    return as_decimal(text) is not None


def as_decimal(text: str) -> Decimal | None:
    """Return the exact value of a number written with a decimal point or comma, or None."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def listed(items: Sequence[Any], limit: int = 12) -> str:
    """Return the first items, for a message."""
    return ", ".join(repr(item)[:60] for item in items[:limit]) + (", …" if len(items) > limit else "")


class Vocabulary:
    """Finds which of some values a cell means: `9.0` and `9,0` mean 9, `TRUE` True, and `0.3333` one third.

    Args:
        values: What a cell may mean.
        group_marks: The characters that might separate thousands.
        rounded: Whether a cell may be a rounded value.
    """

    def __init__(self, values: Sequence[Hashable], *, group_marks: str = ",", rounded: bool = True) -> None:
        self._grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}([{group_marks}]\d{{3}})+")
        self._spellings: dict[tuple[str, Any], set[int]] = defaultdict(set)
        self._numbers: list[tuple[float, int]] = []
        for index, value in enumerate(values):
            self._spellings["exact", str(value)].add(index)
            self._spellings["folded", fold(str(value))].add(index)
            if isinstance(number := as_decimal(value) if isinstance(value, str) else value, Real | Decimal):
                self._spellings["number", number].add(index)
                self._numbers += [(float(number), index)] if rounded and abs(number) < 1e15 else []
        self._numbers.sort()

    def meanings(self, cell: str) -> list[int]:
        """Return the indexes of the values that fit best. Several mean that the cell is ambiguous."""
        number, spelled = as_decimal(cell), self._spellings
        found = spelled["exact", cell] or spelled[("folded", fold(cell)) if number is None else ("number", number)]
        if not found and number is not None and (places := -int(number.as_tuple().exponent)) > 0:
            # It was worked out in float64, or else saved in float32 or rounded to the places that it shows.
            size = abs(middle := float(number))
            found = self._near(middle, size * 1e-13) or self._near(middle, size * 2e-7 + 0.5 * 10.0**-places)
        if self._grouped.fullmatch(cell):
            found = found | spelled["number", Decimal(re.sub("[.,]", "", cell))]
        return sorted(found)

    def _near(self, number: float, margin: float) -> set[int]:
        start = bisect_left(self._numbers, (number - margin, -1))
        return {index for _, index in self._numbers[start : bisect_right(self._numbers, (number + margin, math.inf))]}
