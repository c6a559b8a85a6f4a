"""Checks of the scalars that the bounds take."""

from typing import Any


def as_number(value: Any, name: str) -> float:
    """Return a number that is not negative."""
    try:
        number = float(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a single number, not {value!r}") from error
    if not number >= 0:
        raise ValueError(f"{name} must be at least 0, not {number:g}")
    return number


def as_unit(value: Any, name: str, *, strict: bool = False) -> float:
    """Return a number from 0 to 1, or with `strict`, one between them."""
    number = as_number(value, name)
    if number > 1 or (strict and number in (0, 1)):
        raise ValueError(f"{name} must lie {'strictly ' * strict}between 0 and 1, not {number:g}")
    return number
