"""Stopping and weighting learners by the likelihood of held-out bags."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize, minimize_scalar
from sklearn.utils import gen_batches

from mipll.estimators.evidence import Evidence
from mipll.estimators.likelihoods import Dispersion
from mipll.estimators.scorers import Blend, Scorer

LEAST_BAGS = 200  # A sample of the bags keeps so many, however large they are.
MOST_HELD_OUT_ROWS = 50_000
# Where bags were filled by their rows' classes, ever steeper logits under an ever wider shift look likelier and rank
# worse.
WIDEST_SOUGHT = 1.5
CLEARLY_BEHIND = 20  # nats
LEAST_GAIN = 0.5, 1e-3  # A round is progress if it gains so many nats in all, and this share of the held-out loss.


@dataclass
class Fold:
    """Bags to train on and bags to judge by. The `teacher` is a model that was already fitted to the former."""

    rows: np.ndarray
    evidence: Evidence
    held_rows: np.ndarray
    held_evidence: Evidence
    seed: int
    teacher: Scorer | None = None

    def under(self, dispersion: Dispersion) -> "Fold":
        return replace(
            self, evidence=self.evidence.under(dispersion), held_evidence=self.held_evidence.under(dispersion)
        )

    def teacher_logits(self, features: np.ndarray) -> np.ndarray:
        """Return the teacher's logits, or without one the prior's."""
        if self.teacher is None:
            return np.tile(self.evidence.prior, (len(features), 1))
        return np.concatenate([self.teacher.logits(features[part]) for part in gen_batches(len(features), 16_384)])

    def at_most(self, rows: int) -> tuple[np.ndarray, Evidence]:
        """Return the training rows and their evidence, cut to about so many rows. The bags lie in random order."""
        count = max(int(np.searchsorted(self.evidence.labels.row_counts.cumsum(), rows)), LEAST_BAGS)
        if count >= len(self.evidence):
            return self.rows, self.evidence
        kept, evidence = self.evidence.of(np.arange(count))
        return self.rows[kept], evidence


Round = tuple[Scorer, np.ndarray]
"""A model, and its logits for the held-out rows."""


class Learner(ABC):
    """Fits ever closer models to a fold.

    Attributes:
        max_rounds: How many it may try, unless the user says otherwise.
        most_rounds: How many it has.
        patience: It is stopped after so many rounds without progress.
        is_thread_safe: Whether several folds may take a round at once.
    """

    max_rounds = 10
    most_rounds = 10**9
    patience = 1
    is_thread_safe = False

    @abstractmethod
    def rounds(self, fold: Fold) -> Iterator[Round]: ...

    def merged(self, models: list) -> Scorer:
        """Return the mean of the folds' models."""
        return Blend(models, [1 / len(models)] * len(models), np.zeros(1))


class OwnLearner(Learner):
    """A learner around the user's model, who gets one fitted copy of it back."""

    @abstractmethod
    def refitted(self, folds: list[Fold], models: list, rounds: int, evidence: Evidence) -> Scorer:
        """Return a model of all the bags, given the folds' models at the best number of rounds."""


class Choice(NamedTuple):
    """A learner's best round: each fold's model, all the held-out logits, and their mean log-likelihood per bag."""

    rounds: int
    models: list[Scorer]
    logits: np.ndarray
    log_likelihood: float


def split(evidence: Evidence, count: int, seed: int) -> tuple[list[Fold], Evidence]:
    """Return up to five folds, each holding out its own bags, and the evidence of those bags in the folds' order."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(evidence))
    # Dealt in the order of their results, the parts get like shares of a rare one.
    dealt = order[np.argsort(_strata(evidence)[order], kind="stable")]
    units = evidence.units if can_hold_out(evidence) else np.arange(len(evidence))
    dealt = dealt[_is_minor(units)[dealt]] if len(evidence) > 1 else dealt
    turns = pd.factorize(units[dealt])[0]
    parts = min(max(count, 5, len(evidence.bags) // MOST_HELD_OUT_ROWS), turns.max() + 1)
    folds, held = [], [dealt[turns % parts == part] for part in range(min(count, parts))]
    for number, bags in enumerate(held):
        training = order[~np.isin(order, bags)] if len(evidence) > 1 else order
        # Two folds are a large table's. A learner that reads only the first bags then finds other ones in each.
        training = training[::-1].copy() if count == 2 and number else training
        folds.append(Fold(*evidence.of(training), *evidence.of(bags), int(random.integers(2**31))))
    return folds, evidence.of(np.concatenate(held))[1]


def can_hold_out(evidence: Evidence) -> bool:
    """Say whether a fair share of the bags can be held out with all their copies."""
    return len(evidence) > 1 and _is_minor(evidence.units).mean() >= 0.1


def _is_minor(units: np.ndarray) -> np.ndarray:
    """Mark the bags outside a group of copies that holds most bags, which can only be trained on."""
    return 2 * np.bincount(units)[units] <= len(units)


def _strata(evidence: Evidence) -> np.ndarray:
    labels = evidence.labels
    if evidence.is_of_values:
        return labels.means
    if labels.frequencies is not None or isinstance(labels.prepared, list):
        return labels.sizes
    return labels.prepared.numpy() if labels.prepared.ndim == 1 else labels.prepared.numpy().argmax(1)


def best_so_far(
    learner: Learner,
    folds: list[Fold],
    held: Evidence,
    max_rounds: int | None,
    at_once: Callable = map,
    rival: float = -np.inf,
) -> Iterator[Choice]:
    """Yield the best round after each round on all folds, until the held-out bags stop getting likelier.

    A learner also stops once it is clearly behind the `rival` score, and too slow to catch up in its other rounds.
    """
    best, stale, scores = None, 0, []
    last = min(max_rounds or learner.max_rounds, learner.most_rounds)
    paths = [learner.rounds(fold) for fold in folds]
    for number in range(1, last + 1):
        rounds = list((at_once if learner.is_thread_safe else map)(next, paths))
        logits = np.concatenate([logits for _, logits in rounds])
        score = held.mean_log_likelihood(logits)
        margin = max(LEAST_GAIN[0] / len(held), LEAST_GAIN[1] * min(abs(score), 2))
        stale = 0 if best is None or score > best.log_likelihood + margin else stale + 1
        if best is None or score > best.log_likelihood:
            best = Choice(number, [model for model, _ in rounds], logits, score)
        yield best
        scores.append(best.log_likelihood)
        pace = (scores[-1] - scores[-3]) / 2 if number > 2 else np.inf
        if (
            stale >= learner.patience
            or (rival - scores[-1] - pace * (last + 1 - number) / 3) * len(held) > CLEARLY_BEHIND
        ):
            break


def joint_dispersion(logits: np.ndarray, evidence: Evidence) -> Dispersion:
    """Return the likeliest shift near the evidence's own, when these logits are rescaled under each.

    Flat logits and a small shift scatter the counts as steep ones and a large shift do, so the two must move together.
    """
    if not 0 < (found := evidence.dispersion).spread < WIDEST_SOUGHT or evidence.is_of_values:
        return found

    def loss(log_spread: float) -> float:
        return _blended([logits], evidence.under(Dispersion(float(np.exp(log_spread)))), spread=2.0)[2]

    bounds = np.log([found.spread / 1.5, min(found.spread * 2.5, WIDEST_SOUGHT)])
    return Dispersion(float(np.exp(minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 0.08}).x)))


def blend_weights(logits: list[np.ndarray], evidence: Evidence, spread: float = 0.25) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights from 0 up, and the bias, under which a sum of held-out logits is likeliest.

    The weights have a normal prior of this spread about the plain mean, which few bags therefore hardly change.
    """
    return _blended(logits, evidence, spread)[:2]


def _blended(logits: list[np.ndarray], evidence: Evidence, spread: float) -> tuple[np.ndarray, np.ndarray, float]:
    count, stacked = len(logits), np.stack(logits).astype(float)
    # Centred, the weights no longer move the classes' shares, which only the bias then has to match.
    means = stacked.mean(1)
    stacked -= means[:, None]
    start, even = means.mean(0), np.full(count, 1 / count)

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, shift = values[:count], values[count:]
        loss, gradient = evidence.loss_and_gradient(np.tensordot(weights, stacked, 1) + start + shift)
        away, bias = (weights - even) / spread**2, start + shift - weights @ means
        loss += (away @ (weights - even) + bias @ bias) / 2
        slopes = np.concatenate([np.tensordot(stacked, gradient, 2) + away - means @ bias, gradient.sum(0) + bias])
        return loss / len(evidence), slopes / len(evidence)

    bounds = [(0, None)] * count + [(None, None)] * evidence.classes
    values = np.concatenate([even, np.zeros(evidence.classes)])
    best = minimize(objective, values, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": 30})
    return best.x[:count], start + best.x[count:] - best.x[:count] @ means, best.fun
