"""Learners that read a whole bag, for the many data sets in which no single row makes a bag positive."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from mipll.estimators.evidence import Evidence
from mipll.estimators.forest import as_trees
from mipll.estimators.likelihoods.base import of_second_class
from mipll.estimators.scorers import Trees
from mipll.estimators.search import Fit, Search
from mipll.io.bags import Bags

LEAST_BAGS = 8  # of each class
MOST_BAGS = 2_000
MOST_KERNEL_BAGS, MOST_KERNEL_ROWS, MOST_OWN_ROWS = 500, 4_000, 256
SHARPNESS = np.array([1.0, 3.0, 9.0])  # A kernel is exp(-sharpness) at the median distance.
USUAL_WEIGHT, WEIGHT_SPREAD = 0.45, 0.2
_SUREST = 10.0  # log-odds


@dataclass(eq=False)
class SetKernel:
    """A support vector machine on the mean of normalised set kernels (Gärtner et al., 2002).

    Attributes:
        rows: Those of the training bags that it keeps, and `coefficients` each one's for each of the `gammas`.
    """

    rows: np.ndarray
    gammas: np.ndarray
    coefficients: np.ndarray
    bias: float

    def odds(self, features: np.ndarray, bags: Bags) -> np.ndarray:
        parts = [
            np.stack(
                [
                    each @ own
                    for each, own in zip(
                        _kernels(features[part], self.rows, self.gammas), self.coefficients, strict=True
                    )
                ],
                1,
            )
            for part in gen_batches(len(features), 1_024)
        ]
        means = bags.totals(np.concatenate(parts)) / bags.sizes[:, None]
        return (means / _norms(features, bags, self.gammas)).sum(1) + self.bias


@dataclass(eq=False)
class WholeBags:
    """Blends the log-odds that the rows' model, the trees and the kernel give a bag, with these `weights`."""

    trees: Trees
    kernel: SetKernel | None
    weights: list[float]
    bias: float

    def adjusted(self, logits: np.ndarray, features: np.ndarray, bags: Bags) -> np.ndarray:
        """Shift each bag's logits until its rows give it the blend's probability, so that the two always agree."""
        odds = logits[:, 1] - logits[:, 0]
        each = [_odds_of_any(odds, bags), _tree_odds(self.trees, _summaries(features, bags))]
        each += [self.kernel.odds(features, bags)] if self.kernel else []
        goal, shifts = np.log(-log_expit(-np.dot(self.weights[: len(each)], each) - self.bias)), np.zeros(len(bags.ids))
        for _ in range(40):
            moved = odds + shifts[bags.bags]
            hazard, slope = (bags.totals(values).clip(min=1e-300) for values in (-log_expit(-moved), expit(moved)))
            shifts += (steps := ((goal - np.log(hazard)) * hazard / slope).clip(-10, 10))
            if np.abs(steps).max() < 1e-9:
                break
        return of_second_class((odds + shifts[bags.bags]) / 2)


def with_whole_bags(fit: Fit, search: Search, features: np.ndarray, evidence: Evidence) -> Fit:
    """Add the learners of whole bags under "any", if the held-out bags are likelier with them."""
    labels, (_, seed, threads, bar) = evidence.labels, search.settings
    if evidence.is_of_values or not _suits(labels):
        return fit
    exact = np.flatnonzero([isinstance(each, int) for each in labels.observations])
    rows, bags = labels.of(chosen := np.random.default_rng(seed).permutation(exact)[:MOST_BAGS])
    positive, parts = np.array(bags.observations, int), np.full(len(labels.bags), -1)
    for number, fold in enumerate(search.folds):
        parts[fold.held_rows] = number
    parts, odds = parts[rows[bags.starts[:-1]]], np.zeros(len(labels.bags))
    if np.bincount(positive[parts >= 0], minlength=2).min() < LEAST_BAGS or len(set(evidence.units[chosen])) < 5:
        return fit
    bar.set_postfix_str("whole bags")
    odds[fit.held_rows] = fit.held_logits[:, 1] - fit.held_logits[:, 0]
    summaries, machine = _summaries(features[rows], bags), _KernelMachine(features[rows], bags, positive, seed)

    def trees(among: np.ndarray, count: int) -> Trees:
        forest = ExtraTreesRegressor(count, max_features="sqrt", random_state=seed, n_jobs=threads)
        return as_trees(
            forest.fit(summaries[among], positive[among], bags.weights if bags.weights is None else bags.weights[among])
        )

    held = np.stack([_odds_of_any(odds[rows], bags), *np.zeros((2, len(chosen)))], 1)
    for number in np.unique(parts[parts >= 0]):
        held[parts == number, 1] = _tree_odds(trees(parts != number, 40), summaries[parts == number])
        held[parts == number, 2] = machine.odds(parts != number)[parts == number]
    weights, bias, gain = _weights(held[parts >= 0], positive[parts >= 0], evidence.weights[chosen][parts >= 0])
    if gain <= 0:
        return fit
    kernel = machine.fitted() if weights[2] else None
    return fit._replace(whole_bags=WholeBags(trees(np.ones(len(chosen), bool), 200), kernel, weights.tolist(), bias))


def _suits(labels: Any) -> bool:
    is_any = labels.is_of_positives and labels.rule.definition.name == "max"
    is_plain = labels.frequencies is None and labels.items is None and labels.is_test_perfect
    return is_any and is_plain and np.median(labels.sizes) > 1


class _KernelMachine:
    """The kernels of all bags with some reference bags, which keep a sample of their rows."""

    def __init__(self, features: np.ndarray, bags: Bags, positive: np.ndarray, seed: int) -> None:
        random, self.positive = np.random.default_rng(seed), positive
        # The bags lie in random order, and the two classes take turns, so that a rare one keeps its bags.
        turns = np.where(positive, positive.cumsum(), (1 - positive).cumsum())
        self.references = turns.argsort(kind="stable")[:MOST_KERNEL_BAGS]
        sizes = bags.sizes[self.references]
        most = next(cap for cap in range(MOST_OWN_ROWS, 0, -1) if np.minimum(sizes, cap).sum() <= MOST_KERNEL_ROWS)
        kept = [bags.starts[bag] + random.permutation(bags.sizes[bag])[:most] for bag in self.references]
        self.rows, self.counts = features[np.concatenate(kept)], np.minimum(sizes, most)
        distances = euclidean_distances(self.rows[:: len(self.rows) // 500 + 1], squared=True)
        self.gammas = SHARPNESS / (np.median(distances[distances > 1e-6]) if (distances > 1e-6).any() else 1)
        starts = self.counts.cumsum() - self.counts
        self.norms = np.array([_norm(own, self.gammas) for own in np.split(self.rows, starts[1:])])
        totals = np.zeros((len(self.gammas), len(bags.ids), len(self.references)))
        for part in gen_batches(len(features), 1_024):
            numbers, firsts = np.unique(bags.bags[part], return_index=True)
            for total, kernel in zip(totals, _kernels(features[part], self.rows, self.gammas), strict=True):
                total[numbers] += np.add.reduceat(np.add.reduceat(kernel, firsts), starts, axis=1)
        own = (_norms(features, bags, self.gammas) * bags.sizes[:, None]).T
        self.kernel = (totals / own[:, :, None] / (self.norms * self.counts[:, None]).T[:, None]).mean(0)

    def odds(self, among: np.ndarray) -> np.ndarray:
        coefficients, bias = self._dual(among[self.references])
        return self.kernel @ coefficients + bias

    def fitted(self) -> SetKernel:
        coefficients, bias = self._dual(np.ones(len(self.references), bool))
        per_row = ((coefficients / self.counts)[:, None] / self.norms / len(self.gammas)).repeat(self.counts, 0)
        used = per_row.any(1)
        return SetKernel(self.rows[used], self.gammas, per_row[used].T.astype(np.float32), bias)

    def _dual(self, among: np.ndarray) -> tuple[np.ndarray, float]:
        """Return each reference bag's coefficient and the bias, scaled so that the margin is about a log-odds."""
        places, coefficients = np.flatnonzero(among), np.zeros(len(among))
        if len(set(targets := self.positive[self.references[places]])) < 2:
            return coefficients, 0.0
        kernel = self.kernel[self.references[places]][:, places]
        machine = SVC(C=10, kernel="precomputed").fit((kernel + kernel.T) / 2, targets)
        coefficients[places[machine.support_]] = 3 * machine.dual_coef_[0]
        return coefficients, 3 * float(machine.intercept_[0])


def _kernels(first: np.ndarray, second: np.ndarray, gammas: np.ndarray) -> list[np.ndarray]:
    distances = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return [np.exp((-np.float32(gamma) * distances).clip(-60, 0)) for gamma in gammas]


def _norm(rows: np.ndarray, gammas: np.ndarray) -> list[float]:
    """Return the length of a bag's mean in each kernel's space. Evenly ranked rows stand for a large bag."""
    some = rows[rows.sum(1).argsort()[:: -(-len(rows) // MOST_OWN_ROWS)]]
    return [float(np.sqrt(each.mean())) for each in _kernels(some, some, gammas)]


def _norms(features: np.ndarray, bags: Bags, gammas: np.ndarray) -> np.ndarray:
    return np.array([_norm(own, gammas) for own in np.split(features[bags.order], bags.starts[1:-1])])


def _summaries(features: np.ndarray, bags: Bags) -> np.ndarray:
    """Return each column's minimum, maximum and mean in each bag."""
    ordered, starts = features[bags.order], bags.starts[:-1]
    least, most, total = (each.reduceat(ordered, starts) for each in (np.minimum, np.maximum, np.add))
    return np.hstack([least, most, total / bags.sizes[:, None]], dtype=np.float32)


def _tree_odds(trees: Trees, summaries: np.ndarray) -> np.ndarray:
    """A forest's votes are too timid for log-odds, by about half."""
    return 2 * logit(0.02 + 0.96 * trees.total(summaries)[:, 0] / len(trees.roots))


def _odds_of_any(odds: np.ndarray, bags: Bags) -> np.ndarray:
    hazard = bags.totals(-log_expit(-odds)).clip(1e-30, 2 * _SUREST)
    return np.log(np.expm1(hazard)).clip(-_SUREST, _SUREST)


def _weights(odds: np.ndarray, positive: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return the likeliest weights from 0 up and the bias, and their gain over the rows' model alone.

    A normal prior draws the weights towards equal ones, since a hundred bags can hardly choose them.
    """
    inputs, signs = np.column_stack([odds, np.ones(len(odds))]), 2 * positive - 1
    usual, precisions = np.array([USUAL_WEIGHT] * 3 + [0]), np.array([WEIGHT_SPREAD] * 3 + [1.0]) ** -2

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        margins, away = signs * (inputs @ values), precisions * (values - usual)
        return away @ (values - usual) / 2 - counts @ log_expit(margins), away - (
            counts * signs * expit(-margins)
        ) @ inputs

    values = minimize(objective, usual, jac=True, method="L-BFGS-B", bounds=[(0, None)] * 3 + [(None, None)]).x
    gain = counts @ (log_expit(signs * (inputs @ values)) - log_expit(signs * odds[:, 0]))
    return values[:3], float(values[3]), float(gain)
