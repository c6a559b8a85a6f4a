"""From a rule and a column of labels, in a file or in Python, to one observation for each bag."""

import ast
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from mipll.datasets.bags import number_bags, places_of_bags
from mipll.io import entries
from mipll.io.cells import MISSING, fold, listed
from mipll.io.class_names import inferred_classes
from mipll.io.frames import place
from mipll.io.label_cells import NAMED, CellReader, ClassNames, has_class_keys
from mipll.transitions import Aggregate
from mipll.transitions.bags.numbers import Label
from mipll.transitions.observations import Weights

RULES = ("any", "count", "proportion", "max", "sum", "histogram", "present", "candidates")


@dataclass(frozen=True)
class BagLabels:
    """What is known of the rows' classes.

    Attributes:
        name: One of `RULES`, or "own" for an `Aggregate`.
        rule: The rule of the observations, in which shares are counts and a class is its place in `classes`.
        per_class: Whether a label has a count or a share for each class.
        bags: Each row's bag, numbered from 0.
        ids: The bags' names.
        observations: For each bag a result, a set of possible ones, a mapping of them to likelihoods, or None.
        known: Each row's class or -1, or None if no row's is known.
        heading: The name of the column of labels, if it has one.
    """

    name: str
    rule: Aggregate
    classes: list[Any]
    per_class: bool
    bags: np.ndarray
    ids: pd.Index
    observations: list[Any]
    known: np.ndarray | None = None
    heading: str = ""

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.bags)

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero([each is not None for each in self.observations])

    @cached_property
    def prepared(self) -> Any:
        """The observations, in the form that is quickest to evaluate."""
        return self.rule.definition.prepared(self.observations, self.sizes.tolist())

    @property
    def names(self) -> ClassNames:
        return ClassNames(
            self.classes,
            takes_answers=self.name in ("any", "count", "proportion") and not self.per_class,
            heading=self.heading,
        )

    def of(self, chosen: np.ndarray) -> tuple[np.ndarray, "BagLabels"]:
        """Return the rows of some bags, and those bags' labels, numbered as they are listed."""
        rows, bags = rows_of(self.bags, len(self.ids), chosen)
        known = None if self.known is None or (self.known[rows] < 0).all() else self.known[rows]
        seen = [self.observations[bag] for bag in chosen]
        return rows, replace(self, bags=bags, ids=self.ids[chosen], observations=seen, known=known)

    def sample(self, among: np.ndarray, rows: int, least: int, seed: int) -> np.ndarray:
        """Return a random choice among some bags of about so many rows, but of at least `least` bags."""
        order = np.random.default_rng(seed).permutation(among)
        return np.sort(order[: max(int(np.searchsorted(self.sizes[order].cumsum(), rows)) + 1, least)])

    def allows(self, classes: np.ndarray) -> np.ndarray:
        """Say of each bag whether its label is possible, given its rows' classes or -1."""
        return (
            self.rule.log_probability(allowing(classes, len(self.classes)), self.bags, self.prepared).isfinite().numpy()
        )


def rows_of(bags: np.ndarray, count: int, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of some of so many bags, and those rows' bags, numbered as they are listed."""
    numbers = np.full(count, -1)
    numbers[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(numbers[bags] >= 0)
    return rows, numbers[bags[rows]]


def allowing(known: np.ndarray, classes: int) -> torch.Tensor:
    """Return [rows, classes] log-weights that rule out all but a row's known class."""
    return torch.from_numpy((known[:, None] < 0) | (known[:, None] == np.arange(classes))).double().log()


def named_rule(name: str, classes: int, per_class: bool) -> Aggregate:
    if name == "candidates":
        return Aggregate(Label(classes))
    if name == "proportion":
        return Aggregate.proportion(classes if per_class else None)
    if name == "count" and per_class:
        return Aggregate.histogram(classes)
    return getattr(Aggregate, name)() if name in ("any", "count") else getattr(Aggregate, name)(classes)


def read_labels(
    rule: str | Aggregate,
    y: Any,
    groups: Any = None,
    *,
    labels: Any = None,
    classes: Any = None,
    separator: str | None = None,
    exact: bool | None = None,
    owners: np.ndarray | None = None,
) -> BagLabels:
    """Read and check the labels. The arguments are those of `BagClassifier` and its `fit`.

    Histograms are taken class by class where the exact sum would be slow, unless `exact` says which it is to be.
    If y is a table of its own, `owners` holds the number of the bag that each of its rows is about, or -1.
    """
    if isinstance(y, BagLabels):
        return y
    if not isinstance(rule, Aggregate) and not (isinstance(rule, str) and rule in RULES):
        raise ValueError(f"rule must be one of {', '.join(RULES)}, or an Aggregate, not {rule!r}")
    name, classes = rule if isinstance(rule, str) else "own", entries.given_classes(classes)
    cells = _without_blanks(entries.as_cells(list(y.values()) if isinstance(y, Mapping) else y, "y"), classes)
    bags, ids, owners = _bags_of(name, y, len(cells), groups) if owners is None else (*number_bags(groups), owners)
    known = None if labels is None else _without_blanks(entries.as_cells(labels, "labels", len(bags)), classes)
    cells, classes = _by_class(name, y, cells, classes)

    filled = [cell for cell in cells if cell is not None]
    distinct = [*{cell for cell in filled if not isinstance(cell, dict)}, *(c for c in filled if isinstance(c, dict))]
    name = "histogram" if name == "count" and entries.column_names(y) else name
    per_class = name == "histogram" or (name == "proportion" and any(map(_is_per_class, distinct)))
    if isinstance(rule, Aggregate):
        classes = classes or list(range(rule.classes))
    elif classes is None:
        named = [label for label in known or () if label not in (None, -1)]
        options: dict[str, Any] = {"per_class": per_class, "separator": separator, "alone": len(ids) == len(bags)}
        classes = inferred_classes(
            name, filled if name in NAMED and len(filled) < 10**5 else distinct, named, **options
        )
    aggregate = rule if isinstance(rule, Aggregate) else named_rule(name, len(classes), per_class)
    if aggregate.classes != len(classes):
        raise ValueError(
            f"the rule {rule!r} has {aggregate.classes} classes here, but there are {len(classes)}: {classes}"
        )

    found = BagLabels(
        name, Aggregate(aggregate.definition.of_counts), classes, per_class, bags, ids, [], heading=_heading(y).strip()
    )
    reader = CellReader(_grammar(name, aggregate), aggregate, found.names, found.heading, distinct, separator)
    found = replace(found, observations=_observe(found, reader, y, cells, owners))
    is_costly = isinstance(rule, str) and found.rule.definition.is_costly(found.observations, found.sizes.tolist())
    if per_class and (is_costly if exact is None else not exact):
        found = replace(found, rule=Aggregate.histogram(len(classes), approximate=True))
    return with_known(found, None if known is None else _places(known, found.names))


def with_known(labels: BagLabels, known: np.ndarray | None) -> BagLabels:
    """Return the labels with these known classes of the rows, having checked that the bags' labels allow them."""
    if known is None or (known < 0).all():
        return labels
    rows, part = labels.of(np.unique(labels.bags[known >= 0]))
    for bag in np.flatnonzero(~part.allows(known[rows]))[:1]:
        if labels.name == "candidates":
            raise ValueError(f"the known label of row {part.ids[bag]} is none of its candidates")
        raise ValueError(f"the known labels of bag {part.ids.tolist()[bag]!r} contradict its result")
    return replace(labels, known=known)


def _bags_of(name: str, y: Any, count: int, groups: Any) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """Return each row's bag, the bags' ids, and the bag of each of y's entries, or -1."""
    if name == "candidates":
        return np.arange(count), pd.RangeIndex(count), np.arange(count)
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


def _without_blanks(cells: list[Any], classes: list[Any] | None) -> list[Any]:
    """Put None for text that says that nothing is known, and a mapping for the text of one.

    A dash may well mean "negative", and Na sodium, so those stay.
    """

    def plain(cell: Any) -> Any:
        if isinstance(cell, tuple):
            parts = tuple(map(plain, cell))
            return parts if any(part is not None for part in parts) or not cell else None
        if isinstance(cell, str) and re.fullmatch(r"\{.*['\"\d]: *[\d.]+ *\}", cell.strip(), re.DOTALL):
            with suppress(ValueError, SyntaxError):
                return ast.literal_eval(cell.strip())
        is_blank = isinstance(cell, str) and fold(cell) in MISSING - {"-"} and cell not in ("Na", *(classes or ()))
        return None if is_blank else cell

    spelled = {cell: plain(cell) for cell in {cell for cell in cells if isinstance(cell, str | tuple)}}
    return [spelled[cell] if isinstance(cell, str | tuple) else cell for cell in cells] if spelled else cells


def _by_class(name: str, y: Any, cells: list[Any], classes: list[Any] | None) -> tuple[list[Any], list[Any] | None]:
    """Read a matrix with a column for each class, and return the classes too if its header names them."""
    if name in NAMED and (header := entries.matrix_header(y, cells, classes)):
        return [cell and _ticked(cell, header, name, row) for row, cell in enumerate(cells)], classes or header
    if name in ("count", "histogram", "proportion") and (header := entries.column_names(y)):
        if classes and set(classes) == set(header):
            return [cell and tuple(cell[header.index(each)] for each in classes) for cell in cells], classes
        return cells, classes or header
    return cells, classes


def _ticked(cell: tuple[Any, ...], header: list[Any], name: str, row: int) -> Any:
    """Return the classes that have a 1. Any other numbers are the likelihoods of the classes."""
    if all(value in (0, 1, None) for value in cell):
        return frozenset(each for each, value in zip(header, cell, strict=True) if value)
    if wrong := [value for value in cell if name == "present" or value is None or not 0 <= value <= 1]:
        kind = "only 0 and 1" if name == "present" else "numbers from 0 to 1"
        raise ValueError(f"a matrix of classes must hold {kind}, but row {row} has {wrong[0]!r}")
    return dict(zip(header, cell, strict=True))


def _is_per_class(cell: Any) -> bool:
    if isinstance(cell, Set | Mapping):
        return any(isinstance(key, tuple) for key in cell) or (isinstance(cell, Mapping) and has_class_keys(cell))
    return isinstance(cell, tuple)


def _grammar(name: str, rule: Aggregate) -> str:
    """An `Aggregate` of a sum takes the same text as the rule of that name."""
    if name == "own" and rule.definition.name == "sum":
        return "count" if rule.classes == 2 else "sum"
    return name


def _heading(y: Any) -> str:
    names = y.columns.tolist() if isinstance(y, pd.DataFrame) else [getattr(y, "name", None) or ""]
    return " ".join(f"{name} {getattr(y, 'attrs', {}).get('units', {}).get(name, '')}" for name in names)


def _observe(labels: BagLabels, reader: CellReader, y: Any, cells: list[Any], owners: np.ndarray) -> list[Any]:
    seen: list[Any] = [None] * len(labels.ids)
    firsts: dict[int, int] = {}
    sizes, read = labels.sizes.tolist(), {}
    for at, (bag, cell) in enumerate(zip(owners.tolist(), cells, strict=True)):
        if cell is None or bag < 0 or (bag in firsts and cell == cells[firsts[bag]]):
            continue
        try:
            if (key := (at if isinstance(cell, dict) else cell, type(cell), sizes[bag])) not in read:
                read[key] = _simplest(reader(cell, sizes[bag]))
            if firsts.setdefault(bag, at) != at and read[key] != seen[bag]:
                first = y.index[firsts[bag]] if isinstance(y, pd.Series | pd.DataFrame) else firsts[bag]
                raise ValueError(
                    f"{cell!r} disagrees with {cells[firsts[bag]]!r} in row {first}. Each row must hold its bag's label"
                )
            seen[bag] = read[key]
        except ValueError as error:
            column = y.columns[0] if isinstance(y, pd.DataFrame) else None
            where = place(y, at, column) if isinstance(y, pd.Series | pd.DataFrame) else f"row {at}"
            which = "" if labels.name == "candidates" else f", bag {labels.ids.tolist()[bag]!r}"
            raise type(error)(f"{where}{which}: {error}") from None
    return seen


def _simplest(weights: Weights) -> Any:
    if weights is None or any(weight != 1 for weight in weights.values()):
        return weights
    return frozenset(weights) if len(weights) > 1 else next(iter(weights))


def _places(known: list[Any], names: ClassNames) -> np.ndarray:
    places = {}
    for label in set(known):
        found = [-1] if label is None or (label == -1 and -1 not in names.classes) else names.meanings(label)
        if len(found) != 1:
            raise ValueError(
                f"labels has {label!r} in row {known.index(label)}, which is none of the classes "
                f"{listed(names.classes)}"
            )
        places[label] = found[0]
    return np.array([places[label] for label in known])
