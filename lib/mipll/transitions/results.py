"""σ's results, the targets that stand for them, and their places among σ's values."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Rational, Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mipll.transitions.batches import is_readable
from mipll.transitions.diagram import UNDEFINED
from mipll.transitions.observations import Reader

FIRST_CODE = 10**15  # exact in float64, and far from any number that is typed by hand


class Results:
    """A whole number from 0 up is its own target. Any other result gets a code, which no such result shares."""

    def __init__(self, values: Sequence[Hashable]) -> None:
        self.values: tuple[Any, ...] = tuple(values)
        own = np.array([int(value) if is_whole(value) and 0 <= value < 2**63 else -1 for value in self.values])
        first = FIRST_CODE
        while ((first <= own) & (own < first + len(own))).any():
            first += FIRST_CODE
        targets = np.where(own < 0, first + np.arange(len(own)), own)
        self._are_places = bool((targets == np.arange(len(own))).all())
        order = targets.argsort()
        self._tables = {torch.device("cpu"): torch.from_numpy(np.array([targets, targets[order], order]))}

    def targets(self, places: Tensor) -> Tensor:
        """Return the target of each place among the values, with -1 for -1."""
        if self._are_places:
            return places
        return self._tables_on(places.device)[0][places].masked_fill(places == UNDEFINED, UNDEFINED)

    def places(self, targets: Tensor, *, undefined: bool = False) -> Tensor:
        """Return each int64 target's place among the values. -1 stays, if `undefined` allows it.

        Where looking would stall a device, a wrong target gets a place outside the values, which has probability 0.
        """
        if is_readable(targets):
            return self._checked_places(targets, undefined)
        if self._are_places:
            return targets
        _, ascending, order = self._tables_on(targets.device)
        found = torch.searchsorted(ascending, targets.contiguous()).clamp(max=len(order) - 1)
        places = order[found].masked_fill(ascending[found] != targets, len(order))
        return places.masked_fill(targets == UNDEFINED, UNDEFINED) if undefined else places

    def _checked_places(self, targets: Tensor, undefined: bool) -> Tensor:
        places = numbers = targets.numpy()
        if self._are_places:
            wrong = numbers.view("u8") >= len(self.values)  # Seen as unsigned, a negative number is a huge one.
        else:
            _, ascending, order = self._tables[targets.device].numpy()
            found = ascending[:-1].searchsorted(numbers)
            places, wrong = np.asarray(order[found]), ascending[found] != numbers
        if wrong.any():
            places = np.where(wrong, UNDEFINED, places)
            if (wrong := wrong & (numbers != UNDEFINED) if undefined else wrong).any():
                sample = int(wrong.argmax())
                raise ValueError(
                    f"target {numbers.flat[sample]} of sample {sample} is not one that σ can produce. "
                    f"It produces {self}. Only a whole number from 0 up is its own target: use sigma.encode(values)"
                )
        return targets if places is numbers else torch.from_numpy(places)

    def find(self, value: Any) -> list[int]:
        """Return the place of a result. A float that is no result gives the places of those within its precision."""
        value = tuple(value) if isinstance(value, list) else frozenset(value) if isinstance(value, set) else value
        try:
            if (place := self._places.get(value)) is not None:
                return [place]
        except TypeError:
            return []
        parts = value if isinstance(value, tuple) else (value,)
        if not any(map(_is_float, parts)):
            return []
        for tier in range(3):
            if isinstance(value, tuple):
                spans = [span_of(part, tier) if _is_float(part) else None for part in parts]
                found = [place for place, result in enumerate(self.values) if _agrees(result, parts, spans)]
            else:
                numbers, places = self._numbers
                low, high = span_of(value, tier, min(1, max(map(abs, numbers[:1] + numbers[-1:]), default=1)))
                found = places[bisect_left(numbers, low) : bisect_right(numbers, high)]
            if found:
                break
        return found

    @cached_property
    def reader(self) -> Reader:
        """Reads observations as weights on places."""
        return Reader(self.find, [int(value) for value in self.values if is_whole(value)], self)

    def __str__(self) -> str:
        return ", ".join(map(str, self.values[:10])) + (", …" if len(self.values) > 10 else "")

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {value: place for place, value in enumerate(self.values)}

    @cached_property
    def _numbers(self) -> tuple[list[Any], list[int]]:
        pairs = sorted((plain(value), place) for place, value in enumerate(self.values) if _is_number(value))
        return [number for number, _ in pairs], [place for _, place in pairs]

    def _tables_on(self, device: torch.device) -> Tensor:
        if device not in self._tables:
            self._tables[device] = self._tables[torch.device("cpu")].to(device)
        return self._tables[device]


def is_whole(value: Any) -> bool:
    """Say whether a value equals an integer, as True, 2.0 and Fraction(2) do."""
    return isinstance(value, Integral | np.bool_) or (_is_number(value) and value == int(value))


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def span_of(number: float, tier: int, scale: Any = 1) -> tuple[Fraction, Fraction]:
    """Return the numbers that a float may stand for, allowing for more at each tier.

    Tier 0 allows for arithmetic in float64, tier 1 for float32, and tier 2 for rounding to the decimals that it shows.
    `scale` is the size of the terms that may have cancelled.
    """
    shown, size = as_shown(float(number)), max(abs(Fraction(float(number))), Fraction(scale))
    margin = size / 10**13
    if tier >= 1 and float(shown) != float(number):
        margin = size / 2_000_000
    if tier >= 2:
        margin += Fraction(10) ** min(int(shown.as_tuple().exponent), -1) / 2
    return Fraction(float(number)) - margin, Fraction(float(number)) + margin


def as_shown(number: float) -> Decimal:
    """Return the decimal that a float prints as, in float32 if it came from there."""
    single = abs(number) < 1e38 and float(np.float32(number)) == number
    return Decimal(str(np.float32(number)) if single else repr(number))


def _is_number(value: Any) -> bool:
    return isinstance(value, Rational) or (isinstance(value, Real | Decimal) and math.isfinite(value))


def _is_float(value: Any) -> bool:
    return isinstance(value, float | np.floating) and math.isfinite(value)


def _agrees(result: Any, parts: tuple[Any, ...], spans: list[Any]) -> bool:
    if not isinstance(result, tuple) or len(result) != len(parts):
        return False
    triples = zip(result, parts, spans, strict=True)
    return all(
        _is_number(own) and span[0] <= plain(own) <= span[1] if span else own == part for own, part, span in triples
    )
