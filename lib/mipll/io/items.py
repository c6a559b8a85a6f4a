"""Items that occur in several bags: one person in a pool and its retest, or one patient with several slides."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch

from mipll.datasets.splits import linked_groups
from mipll.io.bags import Bags, where
from mipll.io.labels import BagLabels, allowing

_Labels = TypeVar("_Labels", bound=Bags)


def settle_items(labels: _Labels, features: pd.DataFrame) -> _Labels:
    """Link the bags that share an item, and check that an item's rows are one instance.

    If every bag with a shared item has only that one, and the rows of some such bag differ, an item is the owner of
    whole bags. It then only keeps them on one side of a split.
    """
    if labels.items is None or labels.families is not None:
        return labels
    items, bags = labels.items, labels.bags
    linked = replace(labels, families=linked_groups(bags, items))
    is_shared = np.bincount(items)[items] > 1
    has_one_item = np.bincount(bags, items != items[labels.order[labels.starts[bags]]])[bags] == 0
    if not is_shared.any() or (
        has_one_item[is_shared].all() and _first_difference(features[is_shared], bags[is_shared])
    ):
        return replace(linked, items=None)
    if found := _first_difference(features, items):
        row, first, column = found
        raise ValueError(
            f"{where(features[column], row)}: this row has the same item as row {features.index[first]}, but different "
            "features. Rows of one item are one instance, so leave out a column that describes the test and not "
            "the item"
        )
    for row in np.flatnonzero(pd.Series(bags * (items.max() + 1) + items).duplicated())[:1]:
        raise ValueError(f"row {features.index[row]} repeats an item within bag {labels.ids.tolist()[bags[row]]!r}")
    if isinstance(linked, BagLabels):
        possible_classes(linked)
    return linked


def first_tests(labels: Bags) -> np.ndarray:
    """Return the labelled bags but for retests, which share an item with a larger bag, or an earlier one as large."""
    if labels.items is None:
        return labels.labelled
    is_taken, found = np.zeros(labels.items.max() + 1, bool), []
    for bag in labels.labelled[np.argsort(-labels.row_counts[labels.labelled], kind="stable")]:
        if not is_taken[own := labels.items[labels.order[labels.starts[bag] : labels.starts[bag + 1]]]].any():
            is_taken[own] = True
            found.append(bag)
    return np.sort(np.array(found, int))


def possible_classes(labels: BagLabels) -> np.ndarray:
    """Return [rows, classes] marks of the classes that no known label or perfect test rules out, directly or in turn.

    Under "any" that finds every contradiction. Under other rules one may hide in a cycle of bags.
    """
    items = np.arange(len(labels.bags)) if labels.items is None else labels.items
    marks = (
        allowing(np.full(len(items), -1) if labels.known is None else labels.known, len(labels.classes)).numpy() == 0
    )
    while True:
        barred = np.zeros((items.max() + 1, marks.shape[1]), bool)
        np.logical_or.at(barred, items, ~marks)
        possible = ~barred[items]
        if possible.any(1).all() and labels.is_test_perfect:
            weights = torch.from_numpy(possible).double().log()
            marks = (labels.rule.posterior(weights, labels.bags, labels.prepared) > 0).numpy()
        else:
            marks = possible
        if not marks.any(1).all():
            raise _contradiction(labels, items, ~marks.any(1))
        if (marks == possible).all():
            return possible


def _contradiction(labels: BagLabels, items: np.ndarray, stuck: np.ndarray) -> ValueError:
    involved = np.isin(items, items[stuck & (labels.bags == labels.bags[stuck.argmax()])])
    names = ", ".join(map(repr, labels.ids[np.unique(labels.bags[involved])[:10]].tolist()))
    remedy = ". If the test can err, give its sensitivity and specificity" if labels.name == "any" else ""
    return ValueError(f"the labels of the bags {names} contradict each other, given the items that they share{remedy}")


def _first_difference(features: pd.DataFrame, groups: np.ndarray) -> tuple[int, int, Any] | None:
    """Return a row that differs from the first of its group, that first row, and the column."""
    _, places, numbers = np.unique(groups, return_index=True, return_inverse=True)
    firsts = places[numbers]
    for name, cells in features.items():
        codes = pd.factorize(cells.astype(str) if cells.dtype == object else cells)[0]
        if (differs := codes != codes[firsts]).any():
            return int(differs.argmax()), int(firsts[differs.argmax()]), name
    return None
