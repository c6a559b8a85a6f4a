"""Bags that share instances. An item has one class in all of them, so they exchange their evidence."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mipll.datasets.splits import linked_groups
from mipll.estimators.likelihoods.base import Likelihood, as_tensor
from mipll.io.labels import BagLabels, allowing
from mipll.training.propagation import heard, propagate

MAX_ROUNDS = 30
SETTLED = 1e-7


class SharedItems(Likelihood):
    """Belief propagation, and Bethe's estimate of the likelihood. Both are exact if bags and items form no cycle.

    Bags that share items have only a joint likelihood, which is divided among them.
    """

    def __init__(self, labels: BagLabels) -> None:
        assert labels.items is not None
        self.labels, self.items = labels, pd.factorize(labels.items)[0]
        self.repeats, self.firsts = np.bincount(self.items), np.unique(self.items, return_index=True)[1]
        known = np.full(len(self.repeats), -1)
        if labels.known is not None:
            np.maximum.at(known, self.items, labels.known)
        self.allowed = allowing(known, len(labels.classes))
        self.distinct, merged = _without_repeated_bags(replace(labels, known=None), self.items)
        self.parts = [(bags, *merged.of(bags)) for bags in _disjoint_parts(merged, self.distinct, self.items)]

    @property
    def exact(self) -> bool:
        rows, part = self.labels.of(self.distinct)
        trees = len(np.unique(linked_groups(part.bags, self.items[rows])))
        return self.labels.rule.exact and len(rows) == len(self.distinct) + len(self.repeats) - trees

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        priors, beliefs, messages = self._propagated(logits)
        values = np.zeros(len(self.labels.ids))
        for (bags, rows, part), said in zip(self.parts, messages, strict=True):
            others = heard(beliefs[self.items[rows]], said)
            values[bags] = part.rule.log_probability(others, part.bags, part.prepared).numpy()
            values[bags] -= part.totals((others + said).logsumexp(1).numpy())
        values += self.labels.totals((beliefs.logsumexp(1).numpy() / self.repeats)[self.items])
        return values, ((priors.exp() - beliefs.softmax(1)).numpy() / self.repeats[:, None])[self.items]

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        return self._propagated(logits)[1].softmax(1).numpy()[self.items]

    def _propagated(self, logits: np.ndarray) -> tuple[Tensor, Tensor, list[Tensor]]:
        priors = as_tensor(logits[self.firsts]).log_softmax(1)
        beliefs = priors + self.allowed
        factors = [
            (torch.from_numpy(self.items[rows]), partial(part.rule.posterior, bags=part.bags, results=part.prepared))
            for _, rows, part in self.parts
        ]
        return priors, beliefs, propagate(beliefs, factors, range(MAX_ROUNDS), SETTLED)


def _without_repeated_bags(labels: BagLabels, items: np.ndarray) -> tuple[np.ndarray, BagLabels]:
    """Return the labelled bags that count, and labels in which the first test of a pool speaks for all its tests."""
    if not isinstance(results := labels.prepared, Tensor):
        return labels.labelled, labels
    members = np.split(items[labels.order], labels.starts[1:-1])
    firsts: dict[frozenset[int], int] = {}
    results = results.clone()
    for bag in labels.labelled.tolist():
        if (first := firsts.setdefault(frozenset(members[bag].tolist()), bag)) != bag and results.ndim == 2:
            results[first] *= results[bag]
    vars(labels)["prepared"] = results
    return np.array(list(firsts.values()), int), labels


def _disjoint_parts(labels: BagLabels, bags: np.ndarray, items: np.ndarray) -> list[np.ndarray]:
    """Split the bags into few parts, within each of which no two share an item. Single rows come first."""
    members, taken, parts = np.split(items[labels.order], labels.starts[1:-1]), [0] * (items.max() + 1), []
    for bag in (ordered := bags[labels.row_counts[bags].argsort(kind="stable")]).tolist():
        busy, own = 0, members[bag].tolist()
        for item in own:
            busy |= taken[item]
        parts.append(free := ~busy & (busy + 1))  # the lowest bit that is not set
        for item in own:
            taken[item] |= free
    return [ordered[[part == each for part in parts]] for each in sorted(set(parts))]
