"""Columns that give the labels away. New rows would not have them, so a model that reads one only looks good."""

import math

import numpy as np
import pandas as pd

from mipll.io.bag_values import BagValues
from mipll.io.bags import Bags
from mipll.io.items import first_tests
from mipll.io.labels import BagLabels

MAX_VALUES = 20  # A column with more is not tried as the rows' own classes, unless there are as many classes.
_CHECKED_ROWS = 20_000
_CHANCE = 1e-6
_CONTRADICTED_BAGS = 10  # by a shuffled copy, for the column's own agreement to count


def leak_in(values: pd.Series, labels: Bags, *, may_hold_classes: bool = True) -> str | None:
    """Say how a column of floats or categories gives the labels away, if it does."""
    rows, part = labels.of(first_tests(labels)[:: len(values) // _CHECKED_ROWS + 1])
    if not len(rows):
        return None
    values = values.iloc[rows].reset_index(drop=True)
    if _restates(values, part):
        return "follows from the bag's label, or gives it away"
    if isinstance(part, BagValues):
        return "adds up to every bag's label, so it may hold the rows' own values" if _adds_up(values, part) else None
    assert isinstance(part, BagLabels)
    if may_hold_classes and _holds_classes(values, part):
        return "agrees with every label exactly, so it may hold the rows' own classes"
    if (is_filled := values.notna() & (values != 0)).nunique() > 1 and _holds_classes(is_filled, part):
        return "is empty or 0 on exactly the rows that the labels give one class"
    return None


def _restates(values: pd.Series, labels: Bags) -> bool:
    """Say whether a column has one value in each bag, and is a function of the label or the label one of it."""
    by_bag = values.groupby(labels.bags, observed=True)
    if by_bag.nunique().max() > 1:
        return False
    own = by_bag.first()
    codes = pd.factorize(own, use_na_sentinel=False)[0]
    seen = pd.factorize(pd.Series(list(map(repr, labels.observations))))[0]
    is_whole = bool((by_bag.count() % labels.row_counts == 0).all())
    # A value on some of a bag's rows may mark those rows, and then says less than the label does.
    if (_determines(seen, codes) and (is_whole or own.nunique() > 1)) or _determines(codes, seen):
        return True
    if values.dtype == "category" or labels.name == "candidates":
        return False
    # A share beside a count, a count beside a share, or the measurement that the label is a threshold of.
    if _determines(pd.factorize((own * labels.sizes).round(), use_na_sentinel=False)[0], seen):
        return True
    changes = np.count_nonzero(np.diff(seen[own.to_numpy().argsort(kind="stable")]))
    ties_agree = len(set(zip(codes, seen, strict=True))) == codes.max() + 1
    return labels.sizes.max() > 1 and ties_agree and changes == seen.max() and _determines(seen, seen)


def _adds_up(values: pd.Series, labels: BagValues) -> bool:
    """Say whether a column's mean in each bag is that bag's mean or total, but for rounding."""
    if values.dtype == "category" or len(labels.ids) < _CONTRADICTED_BAGS:
        return False
    own = labels.totals(values.to_numpy(float)) / labels.sizes
    return any((np.abs(own - each) < 0.02 * each.std()).all() for each in (labels.means, labels.means * labels.sizes))


def _determines(first: np.ndarray, second: np.ndarray) -> bool:
    """Say whether equal values of `first` always have equal values of `second`, beyond what chance would do."""
    if len(np.unique(first * (second.max() + 1) + second)) > first.max() + 1:
        return False
    repeats = np.delete(second, np.unique(first, return_index=True)[1])
    shares = np.bincount(second) / len(second)
    return len(set(repeats)) > 1 and np.log(shares[repeats]).sum() < math.log(_CHANCE)


def _holds_classes(values: pd.Series, labels: BagLabels) -> bool:
    """Say whether each value can stand for one class without contradicting a label, though shuffled it could not.

    An empty cell is tried both as one more value, as beside a tick mark, and as a row that is not known.
    """
    if values.nunique() > max(MAX_VALUES, len(labels.classes)):
        return False
    for codes in {
        each.tobytes(): each for each in (pd.factorize(values, use_na_sentinel=gaps)[0] for gaps in (False, True))
    }.values():
        if (classes := _as_classes(codes, labels)) is not None:
            shuffled = np.random.default_rng(0).permutation(classes)
            if np.count_nonzero(~labels.allows(shuffled)) >= _CONTRADICTED_BAGS:
                return True
    return False


def _as_classes(codes: np.ndarray, labels: BagLabels) -> np.ndarray | None:
    """Give each value in turn, the commonest first, the highest class that the labels still allow."""
    classes = np.full(len(codes), -1)
    for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"):
        holding = np.unique(labels.bags[codes == code])
        parts = [labels.of(holding[:30]), labels.of(holding)]  # The first few rule out most classes, and sooner.
        for label in reversed(range(len(labels.classes))):
            classes[codes == code] = label
            if all(part.allows(classes[rows]).all() for rows, part in parts):
                break
        else:
            return None
    return classes
