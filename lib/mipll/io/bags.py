"""Which rows make up each bag, how many each stands for, and how much each bag counts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mipll.datasets.bags import number_bags, places_of_bags
from mipll.io import entries
from mipll.io.frames import place

MAX_BAG_SIZE = 10**12
MAX_REPEATED_ROWS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Bags:
    """Rows in bags, and what was seen of each bag.

    Attributes:
        name: The rule's name, or "own" for an `Aggregate`.
        bags: Each row's bag, numbered from 0.
        ids: The bags' names.
        observations: One for each bag, or None where nothing was seen.
        heading: The name of the column of labels and its unit, if it has one.
        columns: The names of such columns, as `--column` takes them.
        frequencies: The number of identical instances that each row stands for, if that is not always 1.
        items: A number for each row, which is the same where rows of several bags are one instance.
        families: A number for each bag, which is the same for bags that share an item.
        weights: Each bag's weight in the likelihood.
    """

    name: str
    bags: np.ndarray
    ids: pd.Index
    observations: list[Any]
    heading: str = ""
    columns: str = ""
    frequencies: np.ndarray | None = None
    items: np.ndarray | None = None
    families: np.ndarray | None = None
    weights: np.ndarray | None = None

    @cached_property
    def row_counts(self) -> np.ndarray:
        return np.bincount(self.bags, minlength=len(self.ids))

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of instances in each bag."""
        return self.row_counts if self.frequencies is None else np.bincount(self.bags, self.frequencies).astype(int)

    @cached_property
    def row_sizes(self) -> np.ndarray:
        """The number of instances that each row stands for, as floats."""
        return np.ones(len(self.bags)) if self.frequencies is None else self.frequencies.astype(float)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows, bag by bag. A bag's lie between two neighbours in `starts`."""
        return self.bags.argsort(kind="stable")

    @cached_property
    def starts(self) -> np.ndarray:
        return np.append(0, self.row_counts.cumsum())

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero([each is not None for each in self.observations])

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Return the sum over each bag's instances of [rows] or [rows, columns] values."""
        if values.ndim > 1:
            return np.stack([self.totals(column) for column in values.T], 1)
        return np.bincount(self.bags, values if self.frequencies is None else values * self.frequencies, len(self.ids))

    def of(self, chosen: np.ndarray) -> tuple[np.ndarray, Self]:
        """Return the rows of some bags, bag by bag, and those bags, numbered as they are listed."""
        counts = self.row_counts[chosen]
        rows = self.order[np.arange(counts.sum()) + (self.starts[chosen] - counts.cumsum() + counts).repeat(counts)]
        fields = self._of_rows(rows)
        fields.update(families=_taken(self.families, chosen), weights=_taken(self.weights, chosen))
        seen = [self.observations[bag] for bag in chosen.tolist()]
        bags = np.arange(len(chosen)).repeat(counts)
        return rows, replace(self, bags=bags, ids=self.ids[chosen], observations=seen, **fields)

    def repeated(self) -> tuple[np.ndarray, Self]:
        """Return each instance's row, and the same bags with a row for each instance."""
        if self.frequencies is None:
            return np.arange(len(self.bags)), self
        if (count := self.frequencies.sum()) > MAX_REPEATED_ROWS:
            raise ValueError(
                f"the frequencies add up to {count:,}, and here they may add up to {MAX_REPEATED_ROWS:,}. Only any, "
                "count, proportion, histogram and real values train on more, and give intervals for more"
            )
        rows = np.arange(len(self.bags)).repeat(self.frequencies)
        return rows, replace(replace(self, bags=self.bags[rows], **self._of_rows(rows)), frequencies=None)

    def sample(self, among: np.ndarray, rows: int, least: int, seed: int) -> np.ndarray:
        """Return a random choice among some bags of about so many rows, but of at least `least` bags."""
        order = np.random.default_rng(seed).permutation(among)
        return np.sort(order[: max(int(np.searchsorted(self.row_counts[order].cumsum(), rows)) + 1, least)])

    def _of_rows(self, rows: np.ndarray) -> dict[str, Any]:
        return {name: _taken(getattr(self, name), rows) for name in ("frequencies", "items")}


class Design(NamedTuple):
    """What a user gives beside the labels, with an entry for each row. Items and weights may have one a bag."""

    frequencies: Any = None
    items: Any = None
    weights: Any = None

    def checked(self, bags: np.ndarray, ids: pd.Index) -> dict[str, Any]:
        """Return these as the fields of `Bags`."""
        if self.frequencies is not None and self.items is not None:
            raise ValueError("a row is either one item or stands for many, so give items or frequencies, but not both")
        return {
            "frequencies": None if self.frequencies is None else _frequencies(self.frequencies, bags, ids),
            "items": None if self.items is None else _items(self.items, bags, ids),
            "weights": None if self.weights is None else _weights(self.weights, bags, ids),
        }


def unlabelled(groups: Any, frequencies: Any = None) -> Bags:
    """Return new bags, of which nothing was seen."""
    bags, ids = number_bags(groups)
    return Bags(name="", bags=bags, ids=ids, observations=[None] * len(ids), **Design(frequencies).checked(bags, ids))


def bags_of(y: Any, count: int, groups: Any) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """Return each row's bag, the bags' ids, and the bag of each of y's `count` entries, or -1."""
    bags, ids = number_bags(groups)
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else pd.RangeIndex(0)
    # Where every bag has one row, only an index of the bags' names shows that y is listed by bag.
    is_by_name = count == len(ids) and index.dtype.kind not in "iu" and set(index) == set(ids)
    if (
        count == len(bags)
        and not isinstance(y, Mapping)
        and not (is_by_name and not index.equals(getattr(groups, "index", None)))
    ):
        return bags, ids, bags
    if count != len(ids) and not isinstance(y, Mapping):
        raise ValueError(
            f"y must hold one entry for each of the {len(bags):,} rows of X, or for each of their {len(ids):,} bags, "
            f"but has {count:,}"
        )
    owners = np.full(count, -1)
    owners[places_of_bags(y, bags, ids)] = np.arange(len(ids))
    return bags, ids, owners


def where(column: Any, at: Any) -> str:
    """Say where an entry is, in a column of a table or in a plain list."""
    if isinstance(column, pd.DataFrame):
        return place(column, at, column.columns[0])
    return place(column, at) if isinstance(column, pd.Series) else f"row {at}"


def as_floats(column: Any, name: str, rows: int | None = None) -> tuple[list[Any], np.ndarray]:
    """Return a column's cells, and their numbers with NaN for anything else."""
    cells = entries.as_cells(column, name, rows)
    plain = [np.nan if isinstance(cell, tuple | frozenset | dict) else cell for cell in cells]
    return cells, pd.to_numeric(pd.Series(plain, dtype=object), errors="coerce").to_numpy(float)


def _frequencies(given: Any, bags: np.ndarray, ids: pd.Index) -> np.ndarray:
    cells, numbers = as_floats(given, "frequencies", len(bags))
    with np.errstate(invalid="ignore"):
        is_whole = np.abs(numbers - numbers.round()) <= 1e-9
    for at in np.flatnonzero(~is_whole | (numbers < 0))[:1]:
        why = "negative" if numbers[at] < 0 else "fractional" if np.isfinite(numbers[at]) else "no number"
        raise ValueError(
            f"{where(given, at)}: the frequency {cells[at]!r} is {why}. A frequency is the whole number of instances "
            "that a row stands for"
        )
    sizes = np.bincount(bags, numbers.round())
    for bag in np.flatnonzero((sizes == 0) | (sizes > MAX_BAG_SIZE))[:1]:
        raise ValueError(
            f"the frequencies of bag {ids.tolist()[bag]!r} add up to {sizes[bag]:,.0f}, and must add up to between 1 "
            f"and {MAX_BAG_SIZE:,}"
        )
    return numbers.round().astype(np.int64)


def _items(given: Any, bags: np.ndarray, ids: pd.Index) -> np.ndarray:
    """A row without an item is an instance of its own."""
    cells = [None if cell == "" else cell for cell in entries.as_cells(given, "items")]
    if len(cells) == len(ids) != len(bags):
        cells = [cells[at] for at in places_of_bags(given, bags, ids)[bags]]
    cells = entries.as_cells(cells, "items", len(bags))
    numbers = pd.factorize(pd.Series(cells, dtype=object))[0]
    return np.where(numbers < 0, numbers.max() + (numbers < 0).cumsum(), numbers)


def _weights(given: Any, bags: np.ndarray, ids: pd.Index) -> np.ndarray:
    cells, numbers = as_floats(given, "sample_weight")
    for at in np.flatnonzero(~np.isfinite(numbers) | (numbers < 0))[:1]:
        raise ValueError(f"sample_weight must hold numbers from 0 up, but entry {at} is {cells[at]!r}")
    if len(numbers) not in (len(bags), len(ids)):
        raise ValueError(
            f"sample_weight must hold one entry for each of the {len(bags):,} rows, or for each of the {len(ids):,} "
            f"bags, but has {len(numbers):,}"
        )
    if not numbers.any():
        raise ValueError("every sample_weight is zero, so no bag counts")
    if len(numbers) == len(bags):
        return np.bincount(bags, numbers) / np.bincount(bags)
    return numbers[places_of_bags(given, bags, ids)]


def _taken(values: np.ndarray | None, places: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[places]
