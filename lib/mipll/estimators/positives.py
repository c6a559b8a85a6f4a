"""Labels that never rule one class out, under which the plain likelihood would give that class to every row."""

from typing import Any

import numpy as np
import pandas as pd

from mipll.io.labels import BagLabels, named_rule


class UnteachableError(ValueError):
    """The labels cannot tell one class from another."""


def informative(labels: Any) -> np.ndarray:
    """Mark the bags of which something is known."""
    found = np.array([_says_something(each, labels) for each in labels.observations])
    if (known := getattr(labels, "known", None)) is not None:
        found |= np.bincount(labels.bags, known >= 0) > 0
    return found if labels.weights is None else found & (labels.weights > 0)


def known_positives(labels: BagLabels) -> tuple[int, np.ndarray] | None:
    """Return a class and its known rows, if all other rows are unknown. Refuse other labels that one class explains."""
    if not (told := informative(labels)).any():
        raise UnteachableError("y is missing or allows everything on every row, so there is nothing to learn from")
    some = labels.of(np.flatnonzero(told)[:: told.sum() // 50 + 1])[1]
    explaining = [label for label in range(len(labels.classes)) if _explains(label, some) and _explains(label, labels)]
    if not explaining:
        return None
    name, label = labels.classes[explaining[0]], explaining[0]
    stated = np.array([each is not None for each in labels.observations]) & told
    known = np.zeros(len(labels.bags), bool) if labels.known is None else labels.known >= 0
    if len(labels.classes) == 2 and len(explaining) == 1 and (labels.sizes[stated] == 1).all():
        is_sure = all(not isinstance(labels.observations[bag], dict) for bag in np.flatnonzero(stated))
        if is_sure and not (positives := known | stated[labels.bags]).all():
            return label, positives
    if labels.name == "candidates":
        raise UnteachableError(f"{name!r} is a candidate on every row, so one class cannot be told from another")
    is_open = (
        any(isinstance(each, frozenset | dict | range) for each in labels.observations) and labels.name != "present"
    )
    if is_open or not stated.any() or labels.rule.definition.name == "max":
        same = "every bag has the same result" if not is_open else f"every label holds if all rows are {name!r}"
        raise UnteachableError(f"{same}, so one class cannot be told from another")
    return None


def as_single_rows(labels: BagLabels, observations: list) -> BagLabels:
    """Return these observations of the same rows, each a bag of its own that weighs what the row did."""
    rows, rule = np.arange(len(observations)), named_rule("candidates", len(labels.classes), False)
    weights = labels.row_sizes * (1 if labels.weights is None else labels.weights[labels.bags])
    return BagLabels(
        name="candidates",
        rule=rule,
        classes=labels.classes,
        bags=rows,
        ids=pd.RangeIndex(len(rows)),
        observations=observations,
        weights=weights,
    )


def with_frequency(labels: BagLabels, label: int, frequency: float) -> BagLabels:
    """Return the likelihoods of rows whose class is known with this chance if it is `label`, and otherwise never."""
    is_alone = labels.sizes[labels.bags] == 1
    known = is_alone & ~labels.allows(np.full(len(labels.bags), 1 - label))[labels.bags]
    excluded = is_alone & ~labels.allows(np.full(len(labels.bags), label))[labels.bags]
    if labels.known is not None:
        known, excluded = known | (labels.known == label), excluded | (labels.known == 1 - label)
    kinds = [{label: 1 - frequency, 1 - label: 1.0}, {label: frequency}, 1 - label]
    return as_single_rows(labels, [kinds[kind] for kind in known + 2 * excluded])


def _says_something(observation: object, labels: BagLabels) -> bool:
    if labels.name != "candidates" or not isinstance(observation, frozenset | dict):
        return observation is not None
    weights = observation if isinstance(observation, dict) else dict.fromkeys(observation, 1)
    return len({weights.get(label, 0) for label in range(len(labels.classes))}) > 1


def _explains(label: int, labels: BagLabels) -> bool:
    """Say whether giving every row this class makes each label as likely as it can be."""
    if labels.known is not None and ((labels.known >= 0) & (labels.known != label)).any():
        return False
    if not labels.allows(np.full(len(labels.bags), label)).all():
        return False
    weighted = [(bag, each) for bag, each in enumerate(labels.observations) if isinstance(each, dict)]
    return all(each.get(labels.rule(*[label] * labels.sizes[bag]), 0) == max(each.values()) for bag, each in weighted)
