"""Bags that a model has not seen: new ones, or training bags under copies that were fitted without them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from mipll.datasets.splits import whole_groups
from mipll.estimators.bag_predictions import BagPredictions
from mipll.estimators.evidence import Evidence
from mipll.estimators.likelihoods import Dispersion
from mipll.estimators.positives import UnteachableError, informative
from mipll.notices import note

ENOUGH_BAGS = 60
MAX_PARTS = 3
MAX_REFITTED_ROWS = 100_000


@dataclass(frozen=True)
class HeldOut:
    """Some bags, and the models that score them.

    Attributes:
        table: Their `matched` rows.
        scorers: For each bag, the place in `models` of one that has not seen it.
    """

    table: Any
    evidence: Evidence
    models: Sequence[Any]
    scorers: np.ndarray

    @cached_property
    def logits(self) -> np.ndarray:
        return self.logits_of(self.table)

    def logits_of(self, table: Any, *, within_bags: bool = True) -> np.ndarray:
        """Return the logits of these rows, or of a changed copy of them."""
        logits = np.empty((table.shape[0], self.evidence.classes))
        for number in np.unique(self.scorers):
            rows, labels = self.evidence.labels.of(np.flatnonzero(self.scorers == number))
            logits[rows] = self.models[number].logits(_safe_indexing(table, rows), labels if within_bags else None)
        return logits

    def of(self, chosen: np.ndarray) -> "HeldOut":
        rows, evidence = self.evidence.of(chosen)
        return HeldOut(_safe_indexing(self.table, rows), evidence, self.models, self.scorers[chosen])


def predictions(evidence: Evidence, logits: np.ndarray) -> BagPredictions:
    return BagPredictions(evidence.labels.rule, logits, evidence.labels, evidence.dispersion.spread)


def new_bags(model: Any, X: Any, labels: Any) -> HeldOut:
    """Return those of a table's bags that have a label."""
    everything = _everything(model, X, labels)
    if not (told := informative(everything.evidence.labels)).any():
        raise ValueError("no bag has a label, so there is nothing to score")
    return everything.of(np.flatnonzero(told))


def refitted_bags(model: Any, X: Any, labels: Any, share: float, seed: int) -> HeldOut | str:
    """Refit a model without some of its training bags, or say why that cannot be done."""
    everything = _everything(model, X, labels)
    seen, copies = everything.evidence.labels, everything.evidence.units
    parts, reason = held_out_parts(np.flatnonzero(informative(seen)), copies, share, seed)
    unit, models = "rows" if seen.name == "candidates" else "bags", []
    for number, part in enumerate(parts, 1):
        note(f"Fitting again without {len(part):,} {unit}, to score on them ({number} of {len(parts)})")
        rows, kept = seen.of(seen.sample(np.flatnonzero(~np.isin(copies, copies[part])), MAX_REFITTED_ROWS, 200, seed))
        try:
            models.append(model.refitted(_safe_indexing(everything.table, rows), kept))
        except UnteachableError:
            return f"the other {unit} alone cannot tell the classes apart"
    if not parts:
        return reason
    held, dispersion = everything.of(np.concatenate(parts)), np.mean([each.dispersion for each in models], 0)
    scorers = np.arange(len(parts)).repeat(list(map(len, parts)))
    return HeldOut(held.table, held.evidence.under(Dispersion(*dispersion.tolist())), models, scorers)


def held_out_parts(free: np.ndarray, copies: np.ndarray, share: float, seed: int) -> tuple[list[np.ndarray], str]:
    """Return disjoint sets of the `free` bags, each to be held out of one fit; or else why there are none."""
    parts: list[np.ndarray] = []
    if (quota := int(share * len(free))) < 2:
        return [], "there are too few bags" if share else ""
    while len(free) and len(parts) < MAX_PARTS and sum(map(len, parts)) < ENOUGH_BAGS:
        if not (held := whole_groups(copies[free], quota, seed)).any():
            break
        parts.append(free[held])
        free = free[~held]
    return parts, "" if parts else "nearly every bag shares an item or a copied row with the others"


def _everything(model: Any, X: Any, labels: Any) -> HeldOut:
    table, seen = model.paired(X, labels)
    evidence = Evidence(seen, model.copies(table, seen), model.dispersion)
    return HeldOut(table, evidence, [model], np.zeros(len(evidence), int))
