"""From a rule and a column of labels, in a file or in Python, to one observation for each bag."""

import ast
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from mipll.datasets.bags import number_bags
from mipll.io import entries
from mipll.io.bags import Bags, Design, bags_of, where
from mipll.io.cells import MISSING, fold, listed
from mipll.io.class_names import inferred_classes
from mipll.io.label_cells import NAMED, CellReader, ClassNames, has_class_keys
from mipll.io.spans import Spans
from mipll.transitions import Aggregate
from mipll.transitions.bags.numbers import Label
from mipll.transitions.bags.tallies import count_of_class
from mipll.transitions.observations import Weights

RULES = ("any", "count", "proportion", "max", "sum", "histogram", "present", "candidates")


@dataclass(frozen=True, kw_only=True)
class BagLabels(Bags):
    """What is known of the rows' classes. An observation is a result, a set or range of them, or their likelihoods.

    Attributes:
        rule: The rule of the observations, in which shares are counts and a class is its place in `classes`.
        per_class: Whether a label has a count or a share for each class.
        known: Each row's class or -1, or None if no row's is known.
        test: The sensitivity and the specificity of the test that gave the observations.
    """

    rule: Aggregate
    classes: list[Any]
    per_class: bool = False
    known: np.ndarray | None = None
    test: tuple[float, float] = (1.0, 1.0)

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

    @property
    def is_test_perfect(self) -> bool:
        return self.test == (1, 1)

    @property
    def is_of_positives(self) -> bool:
        """Whether a result depends only on how many rows have the second of two classes."""
        return self.rule.definition.name in ("sum", "max") and len(self.classes) == 2 and self.name != "candidates"

    @cached_property
    def spans(self) -> Spans:
        """The sums of the rows' class numbers that the observations allow, for a sum or for "any"."""
        if self.rule.definition.name == "sum":
            return Spans.of(self.observations, self.sizes * (len(self.classes) - 1))
        spans = Spans.of(self.observations, np.ones(len(self.ids), int))
        return spans._replace(highs=spans.highs * self.sizes[spans.bags])

    @cached_property
    def by_class(self) -> list["BagLabels"]:
        """What histograms say of each class's count against all the others."""
        seen = [each if each is None else _as_weights(each) for each in self.observations]
        return [
            replace(
                self,
                name="count",
                rule=Aggregate.count(),
                classes=[None, name],
                per_class=False,
                observations=[_simplest(count_of_class(each, label)) for each in seen],
                known=None if self.known is None else np.where(self.known < 0, -1, self.known == label),
            )
            for label, name in enumerate(self.classes)
        ]

    def of(self, chosen: np.ndarray) -> tuple[np.ndarray, Self]:
        rows, part = super().of(chosen)
        if isinstance(prepared := vars(self).get("prepared"), torch.Tensor):
            vars(part)["prepared"] = prepared[chosen]
        return rows, part

    def allows(self, classes: np.ndarray) -> np.ndarray:
        """Say of each bag whether its label is possible under a perfect test, given its rows' classes or -1."""
        if self.frequencies is None:
            weights = allowing(classes, len(self.classes))
            return self.rule.log_probability(weights, self.bags, self.prepared).isfinite().numpy()
        if self.is_of_positives:
            return self.spans.meet(self.totals(classes == 1), self.totals(classes != 0))
        if self.per_class:
            each = [own.allows(np.where(classes < 0, -1, classes == at)) for at, own in enumerate(self.by_class)]
            return np.logical_and.reduce(each)
        rows, repeated = self.repeated()
        return repeated.allows(classes[rows])

    def with_errors(self) -> "BagLabels":
        """Return the likelihoods of the bags' true results, given what an imperfect test showed."""
        if self.is_test_perfect:
            return self
        sensitivity, specificity = self.test
        shown = {0: (specificity, 1 - sensitivity), 1: (1 - specificity, sensitivity)}
        seen = [
            None
            if each is None
            else {true: sum(shown[k][true] * v for k, v in _as_weights(each).items()) for true in (0, 1)}
            for each in self.observations
        ]
        return replace(self, observations=seen, test=(1.0, 1.0))

    def _of_rows(self, rows: np.ndarray) -> dict[str, Any]:
        known = None if self.known is None or (self.known[rows] < 0).all() else self.known[rows]
        return super()._of_rows(rows) | {"known": known}


def checked_test(rule: str | Aggregate, sensitivity: Any, specificity: Any) -> tuple[float, float]:
    for name, value in (("sensitivity", sensitivity), ("specificity", specificity)):
        if not isinstance(value, Real) or not 0 < float(value) <= 1:
            raise ValueError(f"the {name} must be a share above 0 and at most 1, such as 0.95, not {value!r}")
    if sensitivity + specificity <= 1:
        raise ValueError(
            f"the sensitivity {sensitivity} and the specificity {specificity} sum to 1 or less, so the test is no "
            f"better "
            "than chance"
        )
    is_any = rule == "any" or (isinstance(rule, Aggregate) and (rule.definition.name, rule.classes) == ("max", 2))
    if (sensitivity, specificity) != (1, 1) and not is_any:
        raise ValueError(
            "a sensitivity and a specificity describe a test that says yes or no, so they need the rule any"
        )
    return float(sensitivity), float(specificity)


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
    design: Design | None = None,
    test: tuple[float, float] = (1.0, 1.0),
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
    if name == "candidates":
        bags, ids, owners = np.arange(len(cells)), pd.RangeIndex(len(cells)), np.arange(len(cells))
    else:
        bags, ids, owners = bags_of(y, len(cells), groups) if owners is None else (*number_bags(groups), owners)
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
        name=name,
        rule=Aggregate(aggregate.definition.of_counts),
        classes=classes,
        per_class=per_class,
        bags=bags,
        ids=ids,
        observations=[],
        **entries.headings(y),
        test=checked_test(rule, *test),
        **(design or Design()).checked(bags, ids),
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
    for bag in np.flatnonzero(~part.with_errors().allows(known[rows]))[:1]:
        if labels.name == "candidates":
            raise ValueError(f"the known label of row {part.ids[bag]} is none of its candidates")
        raise ValueError(f"the known labels of bag {part.ids.tolist()[bag]!r} contradict its result")
    return replace(labels, known=known)


def read_known(labels: BagLabels, known: Any) -> np.ndarray:
    """Return the rows' classes or -1, whether or not their bags' labels allow them."""
    return _places(_without_blanks(entries.as_cells(known, "labels", len(labels.bags)), labels.classes), labels.names)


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
            which = "" if labels.name == "candidates" else f", bag {labels.ids.tolist()[bag]!r}"
            raise type(error)(f"{where(y, at)}{which}: {error}") from None
    return seen


def _as_weights(observation: Any) -> dict[Any, Any]:
    if isinstance(observation, dict):
        return observation
    return dict.fromkeys(observation if isinstance(observation, frozenset | range) else [observation], 1.0)


def _simplest(weights: Weights | range) -> Any:
    if weights is None or isinstance(weights, range) or any(weight != 1 for weight in weights.values()):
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
