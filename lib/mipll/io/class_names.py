"""The classes that a column of labels shows, where it can show them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mipll.io.cells import as_decimal, fold, listed
from mipll.io.entries import alternatives
from mipll.io.label_cells import ANSWERS, is_range, split_names

MAX_CLASSES = 1_000
_OPTIONS = "classes= or --names"
_OTHER_SEPARATORS = ("/", "\\", "+", "&", " or ", " and ", ":", " ", "-")


def inferred_classes(
    rule: str, cells: Sequence[Any], known: Iterable[Any], *, per_class: bool, separator: str | None, alone: bool
) -> list[Any]:
    """Return the classes in order, or ask for them. `known` are the rows' known labels; `alone`, that bags are rows."""
    if rule == "sum":
        raise ValueError(
            "a sum does not show how many classes there are. Give classes=10 or --classes 10 for 0 to 9. For a sum of "
            "real values, use BagRegressor or the rule total"
        )
    if per_class:
        rows = [each for cell in cells for each in (cell, *alternatives(cell)) if isinstance(each, tuple)]
        if not rows and not any(isinstance(cell, Mapping) for cell in cells):
            raise ValueError(
                "a histogram needs a count for each class: give a column for each, or a tuple for each row"
            )
        return list(range(len(rows[0]))) if rows else _sorted([*(name for cell in cells for name in cell), *known])
    if rule in ("count", "proportion"):
        return [0, 1]
    names = [*(name for cell in cells for name in _names_in(cell, rule, separator)), *known]
    if rule in ("any", "max"):
        return _ordered(rule, names, alone)
    if not separator:
        _require_no_other_separator({name for name in names if isinstance(name, str)})
    return _sorted(names)


def _names_in(cell: Any, rule: str, separator: str | None) -> list[Any]:
    if not isinstance(cell, str):
        return [name for each in alternatives(cell) for name in alternatives(each)]
    if rule in ("any", "max") and as_decimal(cell) is not None:
        return [cell]
    return [] if rule == "max" and is_range(cell) else [name for name in split_names(cell, separator) if name != "-"]


def _ordered(rule: str, names: list[Any], alone: bool) -> list[Any]:
    distinct = set(names)
    if rule == "any" and all(name in (0, 1) or (isinstance(name, str) and ANSWERS.meanings(name)) for name in distinct):
        return [False, True] if any(isinstance(name, bool) for name in distinct) else [0, 1]
    if text := sorted(name for name in distinct if isinstance(name, str) and as_decimal(name) is None):
        order = "with the positive one last" if rule == "any" else "lowest first"
        raise ValueError(f"the order of the classes {listed(text, 10)} is not known. List them in {_OPTIONS}, {order}")
    found = _sorted(float(as_decimal(name) or 0) if isinstance(name, str) else name for name in distinct)
    if rule == "max" and not alone and found != list(range(len(found))):
        raise ValueError(
            f"the maxima are {listed(found)}, but a class that is never a bag's highest does not show in them. "
            f"List all the classes in {_OPTIONS}, lowest first"
        )
    return found


def _sorted(names: Iterable[Any]) -> list[Any]:
    """Return the distinct names in order, each in its commonest spelling, and numbers by their size."""
    spellings: dict[Any, Any] = {}
    counts = Counter(int(name) if isinstance(name, float) and name.is_integer() else name for name in names)
    if fractional := [name for name in counts if isinstance(name, float)]:
        raise ValueError(
            f"Unknown label type: continuous. {fractional[0]} is no name of a class, unless classes= says so"
        )
    has_numbers = any(not isinstance(name, str) for name in counts)
    for name, _ in counts.most_common():
        if not isinstance(name, str):
            spellings[0, name, ""] = name
        elif (number := as_decimal(name)) is not None:
            spellings.setdefault((0, number, ""), int(number) if has_numbers else name)
        elif has_numbers:
            raise ValueError(f"the classes mix text and numbers: {sorted(map(repr, counts))[:10]}")
        else:
            spellings.setdefault((1, fold(name), name if len(name) == 1 else ""), name)  # a and A are two letters
    if len(found := [spellings[key] for key in sorted(spellings)]) == 1 and found[0] in (1, "1"):
        return [type(found[0])(0), *found]
    if len(found) < 2:
        raise ValueError(f"the labels name no more than one class, {found}. Name the others in {_OPTIONS}")
    return found


def _require_no_other_separator(names: set[str]) -> None:
    """Refuse names such as oak/elm whose parts recur as names do, since each may well be several candidates."""
    for mark in _OTHER_SEPARATORS:
        split = [parts for name in sorted(names) if len(parts := [part.strip() for part in name.split(mark)]) > 1]
        firsts, lasts = ({parts[at] for parts in split} for at in (0, -1))
        recurring = names | (firsts & lasts)
        whole = [parts for parts in split if all(part in recurring for part in parts)]
        are_mixes = len(split) >= len({part for parts in split for part in parts}) and firsts & lasts
        if are_mixes or len(whole) >= (2 if mark in " -" else 1):
            example = mark.join((whole or split)[0])
            raise ValueError(
                f"{example!r} could be one class or several. If {mark!r} stands between names, give "
                "it as separator= or "
                f"--separator. If not, list the classes in {_OPTIONS}"
            )
