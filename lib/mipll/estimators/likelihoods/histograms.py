"""Counts of several classes: exactly, or one class at a time against all the others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from mipll.estimators.likelihoods.base import IndependentRows, Likelihood, softmax
from mipll.io.labels import BagLabels
from mipll.transitions.bags.tallies import FEW_STATES


class SmallHistograms(Likelihood):
    """`IndependentRows` with all the bags in one sweep, where each has one histogram of few states."""

    def __init__(self, labels: BagLabels) -> None:
        self.labels, self.counts = labels, np.array(labels.observations)

    @staticmethod
    def suits(labels: BagLabels) -> bool:
        is_plain = labels.known is None and all(isinstance(each, tuple) for each in labels.observations)
        return is_plain and np.log1p(labels.observations).sum(1).max() < np.log(FEW_STATES)

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from mipll.kernels.histograms import histograms

        labels, probabilities, posterior = self.labels, softmax(logits), np.empty(logits.shape)
        values, posterior[labels.order] = histograms(probabilities[labels.order], labels.starts, self.counts)
        return IndependentRows(labels).solve(logits) if np.isnan(values).any() else (values, probabilities - posterior)

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        return IndependentRows(self.labels).posterior(logits)


class EachClass(Likelihood):
    """The approximation of `Aggregate.histogram(c, approximate=True)`, over counts that may be shifted or repeated."""

    def __init__(self, labels: BagLabels, of_counts: Callable[[BagLabels], Likelihood]) -> None:
        each, bags, self.classes = labels.by_class, len(labels.ids), len(labels.classes)
        # Every class's counts are one problem, with a copy of the bags for each class.
        stacked = replace(
            each[0],
            bags=np.concatenate([labels.bags + bags * label for label in range(self.classes)]),
            ids=pd.RangeIndex(bags * self.classes),
            observations=[seen for own in each for seen in own.observations],
            known=None if labels.known is None else np.concatenate([own.known for own in each]),
            frequencies=None if labels.frequencies is None else np.tile(labels.frequencies, self.classes),
            weights=None,
            families=None,
        )
        self.counts = of_counts(stacked)

    @property
    def exact(self) -> bool:
        return self.classes == 2

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, rest = own_and_rest(softmax(logits))
        values, gradient = self.counts.solve(against_the_rest(own, rest, slice(None)))
        slopes, free = gradient[:, 1].reshape(self.classes, -1).T, 1 - 1 / self.classes
        # A class's log-odds rise with its own logit, and fall with each other's by that one's share of the rest.
        others = (slopes / rest) @ (1 - np.eye(self.classes))
        return free * values.reshape(self.classes, -1).sum(0), free * (slopes - own * others)

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        stacked = self.counts.posterior(against_the_rest(*own_and_rest(softmax(logits)), slice(None)))
        each = stacked[:, 1].reshape(self.classes, -1).T
        return each / each.sum(1, keepdims=True).clip(min=1e-300)


def own_and_rest(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's probability and the sum of the others', which 1 - p would round to 0."""
    own = probabilities.clip(min=1e-100)
    return own, own @ (1 - np.eye(own.shape[1]))


def against_the_rest(own: np.ndarray, rest: np.ndarray, labels: int | slice) -> np.ndarray:
    """Return the two-class logits of every row, for one class after another."""
    return np.log(np.stack([rest.T[labels].ravel(), own.T[labels].ravel()], 1))
