"""Which rows of a table are worth labelling."""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.utils import _safe_indexing

from mipll.datasets import BagSamples
from mipll.io.labels import BagLabels
from mipll.training import suggest_labels
from mipll.transitions import Aggregate

MAX_ROWS = 20_000  # A random sample of the bags stands for a larger table.
_SLOW_BAGS = 1_000  # Some rules sweep their bags one by one.


def rows_to_label(
    model: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    labels: Any = None,
    *,
    count: int = 15,
    seed: int = 0,
    skip: Collection[int] = (),
) -> np.ndarray:
    """Return the positions of up to `count` rows whose labels would settle most, as `mipll suggest` does.

    The model is a fitted default estimator, and X, y, groups and labels are what it was fitted to. No row is chosen
    whose class is known, or whose position is in `skip`.
    """
    if model.estimator is not None:
        raise ValueError("this needs the default learners. For your own model, use training.suggest_labels")
    everything = model.read_labels(X, y, groups, labels) if hasattr(model, "classes_") else None
    if everything is None or everything.frequencies is not None:
        raise ValueError("labels can be suggested only for rows that are single instances of a class")
    everything = everything.with_errors()
    rows, part = everything.of(_some_bags(everything, seed))
    table, bags, rule, results = _safe_indexing(model.matched(X), rows), part.bags, part.rule, part.prepared
    if part.per_class:  # Too slow to sweep many times, so each row takes its bag's shares.
        typical = [each if isinstance(each, tuple) else next(iter(each or [[1] * rule.classes])) for each in results]
        amounts = np.array(typical, dtype=float)[bags] + 1e-3
        rule, results, bags = Aggregate.max(rule.classes), torch.from_numpy(amounts), np.arange(len(rows))
    known = torch.from_numpy(np.full(len(rows), -1) if part.known is None else part.known)
    samples = BagSamples(model.encoder_.transform(table), torch.from_numpy(bags), results, labels=known)
    waiting = sum(everything.known is None or everything.known[at] < 0 for at in skip)
    probabilities = softmax(model.model_.logits(samples.inputs.numpy()), 1)
    chosen = suggest_labels(probabilities, samples, rule, count + waiting, seed=seed)
    return np.array([at for at in rows[chosen.numpy()].tolist() if at not in skip][:count], dtype=int)


def _some_bags(labels: BagLabels, seed: int) -> np.ndarray:
    is_slow = labels.name in ("present", "own")
    rows = min(MAX_ROWS, int(_SLOW_BAGS * labels.sizes.mean())) if is_slow else MAX_ROWS
    enough = labels.sample(np.arange(len(labels.ids)), rows, 20, seed)
    return np.union1d(enough, enough if labels.known is None else labels.bags[labels.known >= 0])
