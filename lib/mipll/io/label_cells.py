"""The grammar of a label cell: `3`, `2-5`, `4+`, `25%`, `yes`, `cat, dog`, and the Python values that mean the same."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

from mipll.io.cells import Vocabulary, as_decimal, fold, listed
from mipll.io.entries import alternatives
from mipll.transitions import Aggregate, TooLargeError
from mipll.transitions.bags.shares import NO_COUNT
from mipll.transitions.observations import Weights
from mipll.transitions.results import as_shown

NAMED = ("any", "max", "present", "candidates")  # rules whose labels name classes
_AMOUNTS = ("count", "proportion", "sum")
_LONG_RUN = 50
_NO, _YES = ("0", "-1", "no", "n", "false", "negative", "neg"), ("1", "yes", "y", "true", "positive", "pos")
ANSWERS = Vocabulary([*_NO, *_YES])
_RANGE = re.compile(r"(?P<low>[\d.,]+%?)(?:[-–]|\.\.|to)(?P<high>[\d.,]+%?)|(?P<sign>[<>]=?|[≤≥])(?P<end>[\d.,]+%?)")
_COLLECTION = re.compile(r"(?:array\(|frozenset\(|c(?=\())?[\[({](?P<items>.*?)[\])}](?:, *dtype=.*)?\)?", re.DOTALL)
_QUOTED = re.compile(r"'((?:[^'\\]|\\.)*)'|\"((?:[^\"\\]|\\.)*)\"")
_PERCENT = re.compile(r"(?<!\d)(?<!\d )%|(?<![a-z\d])(?<!\d )(percent(age)?s?|per cent|pct)(?![a-z])", re.IGNORECASE)
_vocabulary = lru_cache(16)(Vocabulary)


def split_names(cell: str, separator: str | None = None) -> list[str]:
    """Return the names in a cell, which may be written as a list in Python, JSON or NumPy.

    >>> split_names("oak, elm"), split_names("('oak', 'red elm')"), split_names("[1 2]"), split_names("a, b/c", "/")
    (['oak', 'elm'], ['oak', 'red elm'], ['1', '2'], ['a, b', 'c'])
    """
    marks = re.escape(separator) if separator else r"[|;,\n\t，、；]"
    if found := _COLLECTION.fullmatch(cell := cell.strip()):
        cell = re.sub(r"np\.\w+\((.*?)\)", r"\1", found["items"])
        marks = r"[\s,]" if re.fullmatch(r"[-\d.\s,]+", cell) else marks
    # A name is quoted, or else runs up to the next mark that is not inside brackets of its own.
    names = re.findall(rf" *(?:{_QUOTED.pattern}|((?:\([^()]*\)|(?!{marks}).)+))|{marks}", cell, re.DOTALL)
    spelled = (_unescaped(single or double) or bare.strip().strip("'\"") for single, double, bare in names)
    return [name for name in spelled if name]


def _unescaped(text: str) -> str:
    return re.sub(r"\\u([0-9a-fA-F]{4})|\\(.)", lambda match: match[2] or chr(int(match[1], 16)), text)


def is_range(cell: str) -> bool:
    return _as_range(cell) is not None


def _as_range(cell: str) -> re.Match | None:
    return _RANGE.fullmatch(re.sub(r"^(.+)\+$", r">=\1", fold(cell)))


@dataclass(frozen=True)
class ClassNames:
    """Finds a class by its name, in any case and whether a number is written as text or not.

    Attributes:
        takes_answers: Whether yes and no stand for the second and the first of two classes.
        heading: The labels' column. Where yes and no count, so do "faulty" and "not faulty" under such a heading.
    """

    classes: Sequence[Any]
    takes_answers: bool = False
    heading: str = ""

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {name: place for place, name in enumerate(self.classes)}

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.classes, rounded=False)

    def meanings(self, name: Any) -> list[int]:
        if name in self._places:
            return [self._places[name]]
        found = self._vocabulary.meanings(str(name))
        if not found and self.takes_answers and self.heading:
            found = Vocabulary([f"not {self.heading}", self.heading]).meanings(str(name))
        return found or [int(at >= len(_NO)) for at in ANSWERS.meanings(str(name)) if self.takes_answers]

    def place(self, name: Any) -> int:
        if len(found := self.meanings(name)) != 1:
            raise ValueError(
                f"{name!r} is not one of the classes {listed(self.classes)}, which classes= or --names sets"
            )
        return found[0]


class CellReader:
    """Reads a column's cells as observations of a rule.

    Args:
        name: The rule's name, or "own" for one of the user's.
        rule: The rule itself.
        names: The classes.
        heading: The column's heading and unit, which may say that its numbers are percentages.
        cells: The column's distinct cells. A spreadsheet drops the last 0 of 0.50, so the most precise share speaks
            for all.
        separator: What stands between the names in a cell, if not one of the usual marks.
    """

    def __init__(
        self, name: str, rule: Aggregate, names: ClassNames, heading: str, cells: Iterable[Any], separator: str | None
    ) -> None:
        self.name, self.rule, self.names, self.separator = name, rule.definition, names, separator
        self.in_percent = name in ("count", "proportion") and bool(_PERCENT.search(heading))
        self._shares = Aggregate.proportion().definition
        shares = (share for cell in cells for part in alternatives(cell) for share in self._shares_in(part))
        shown = max((-int(share.as_tuple().exponent) for share in shares), default=0)
        self._decimals = shown and max(shown, 2)  # as for a float under `Aggregate.proportion`

    def __call__(self, cell: Any, size: int) -> Weights | range:
        """Return the likelihood of each result that a cell allows a bag of this size. Shares give counts.

        A long run of counts, as of a rounded share of a million, stays a range.
        """
        for value in self._readings(cell, size):
            if isinstance(value, range) and self.name in _AMOUNTS and value.step == 1:
                run = range(max(value.start, 0), min(value.stop, size * (self.rule.classes - 1) + 1))
                if len(run) > _LONG_RUN:
                    return run
            try:
                return self.rule.reader(size).read(value, "this bag")
            except ValueError as error:
                if isinstance(value, Mapping) or isinstance(error, TooLargeError):
                    raise
        reason = f"a bag of {size:,} rows cannot have {as_written(cell)!r}" + (
            ", which is a percentage here" if self.in_percent else ""
        )
        raise ValueError(f"{reason}. It can have {self.rule.reader(size).produces}")

    def _readings(self, cell: Any, size: int) -> list[Any]:
        """Return what a cell may mean in the rule's own values, the likeliest reading first."""
        if self.name in NAMED:
            return [self._named(cell)]
        if self.name == "own":
            return [self._own_results(cell, size) if isinstance(cell, str) else cell]
        if isinstance(cell, Mapping) and self._is_by_class(cell):
            by_place = {self.names.place(name): value for name, value in cell.items()}
            cell = tuple(by_place.get(place, 0) for place in range(len(self.names.classes)))
        if self.name == "histogram":
            return [tuple(self._whole(part or 0) for part in cell) if isinstance(cell, tuple) else cell]
        if self.name == "proportion" and isinstance(cell, tuple):
            return [tuple(self._share(part or 0, own=own) for part in cell) for own in (False, True)]
        if self.name == "proportion" and isinstance(cell, Set | Mapping):
            return [cell]
        if isinstance(cell, str | bool):
            parts = [self._amounts(part.strip(), size) for part in str(cell).split("|")]
        elif self.name == "proportion" or (self.in_percent and not isinstance(cell, Set | Mapping | range)):
            parts = [self._counts_of_share(cell, size)]
        else:
            return [cell]
        if len(parts) == 1 and len(parts[0]) > _LONG_RUN:
            return [range(parts[0][0], parts[0][-1] + 1)]
        counts = {count for part in parts for count in part}
        return [{Fraction(count, size) for count in counts} if self.name == "proportion" else counts]

    def _is_by_class(self, cell: Mapping) -> bool:
        if self.name not in ("histogram", "proportion") or any(isinstance(key, tuple) for key in cell):
            return False
        return self.name == "histogram" or has_class_keys(cell)

    def _named(self, cell: Any) -> Any:
        if isinstance(cell, Mapping):
            return {
                self._named(key) if self.name == "present" else self.names.place(key): each
                for key, each in cell.items()
            }
        if self.name == "present" and any(isinstance(each, Set) for each in alternatives(cell)):
            return frozenset(map(self._named, cell))
        if isinstance(cell, str) and cell not in self.names.classes and ("," in cell or not self.names.meanings(cell)):
            if self.name == "max" and (span := _span(cell, self.names.place, len(self.names.classes) - 1)):
                return range(math.ceil(span[0]), math.floor(span[1]) + 1)
            is_number = self.name in ("any", "max") and self.names.meanings(cell)
            cell = cell if is_number else frozenset(split_names(cell, self.separator))
        if not (places := frozenset(map(self.names.place, alternatives(cell)))):
            raise ValueError("the label names no class. Leave it empty if nothing is known")
        return places

    def _own_results(self, cell: str, size: int) -> Any:
        values = self.rule.at(size).values
        vocabulary = _vocabulary(tuple(values))
        parts = [cell] if vocabulary.meanings(cell) else cell.split(self.separator or "|")
        found = [vocabulary.meanings(part.strip()) for part in parts]
        if any(len(meanings) != 1 for meanings in found):
            raise ValueError(
                f"{cell!r} is not one of the rule's results, {listed([str(value) for value in values[:13]])}"
            )
        return dict.fromkeys((values[at] for (at,) in found), 1.0)

    def _amounts(self, text: str, size: int) -> Sequence[int]:
        most = size * (self.rule.classes - 1)
        if as_decimal(text) is None and self.name != "sum" and (answer := ANSWERS.meanings(text)):
            return range(1, size + 1) if answer[0] >= len(_NO) else [0]
        is_share = self.name == "proportion" or self.in_percent or (self.name == "count" and "%" in text)
        if span := _span(text, (lambda part: self._share(part) * size) if is_share else self._whole, most):
            return range(max(math.ceil(span[0]), 0), min(math.floor(span[1]), most) + 1)
        return self._counts_of_share(text, size) if is_share else [self._whole(text)]

    def _counts_of_share(self, cell: Any, size: int) -> Sequence[Any]:
        find = self._shares.reader(size).find
        if not (counts := find(self._share(cell)) or find(self._share(cell, own=True))):
            read = ", which is a percentage here" if self.in_percent else ""
            raise ValueError(f"no count of {size:,} rows gives the share {cell!r}{read}. {NO_COUNT}")
        return counts

    def _share(self, cell: Any, *, own: bool = False) -> Any:
        """Return a share as precise as its column, or with `own` as itself. A `Fraction` is exact, and stays."""
        if isinstance(cell, Fraction):
            return cell
        if len(found := self._shares_in(cell)) != 1 or not 0 <= found[0] <= 1 or not _is_one_number(cell):
            raise ValueError(f"{cell!r} is not a share from 0 to 1, a percentage such as 25%, or a range of those")
        if own or not self._decimals:
            return found[0] if found[0] % 1 else int(found[0])
        return found[0].quantize(Decimal(1).scaleb(-min(self._decimals, 24)))

    def _shares_in(self, cell: Any) -> list[Decimal]:
        """Return the numbers in a cell as shares, without the zeros at their ends or the noise of arithmetic."""
        if isinstance(cell, str):
            numbers = [as_decimal(part) for part in re.findall(r"\d*[.,]?\d+(?:[eE]-?\d+)?", cell)]
        else:
            numbers = [as_shown(float(cell))] if isinstance(cell, int | float | Decimal) and math.isfinite(cell) else []
        scale = -2 if self.in_percent or "%" in str(cell) else 0
        return [Decimal(f"{number:.12g}").normalize().scaleb(scale) for number in numbers if number is not None]

    @staticmethod
    def _whole(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        if (number := as_decimal(cell)) is None or number % 1 or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell):
            raise ValueError(f"{cell!r} is not a whole number, a range such as 2-5, or a percentage")
        return int(number)


def as_written(cell: Any) -> Any:
    """Undo what a gap does to a column of whole numbers, for a message."""
    if isinstance(cell, tuple):
        return tuple(as_written(part or 0) for part in cell)
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def has_class_keys(cell: Mapping) -> bool:
    """Say whether a mapping's keys can only be classes, since some of them is no share."""
    return any(
        not re.fullmatch(r"[\d.\s]+%?", key) if isinstance(key, str) else isinstance(key, int) and key > 1
        for key in cell
    )


def _is_one_number(cell: Any) -> bool:
    return not isinstance(cell, str) or ((number := as_decimal(cell.removesuffix("%"))) is not None and number >= 0)


def _span(text: str, value: Callable[[str], Any], most: int) -> tuple[Any, Any] | None:
    """Return the ends of a range such as `2-5`, `10-20%`, `<3` or `4+`."""
    if not (found := _as_range(text)):
        return None
    if found["high"]:
        return value(found["low"].removesuffix("%") + ("%" if "%" in text else "")), value(found["high"])
    end, gap = value(found["end"]), Decimal("1e-9") if found["sign"] in ("<", ">") else 0
    return (0, end - gap) if found["sign"][0] in "<≤" else (end + gap, most)
