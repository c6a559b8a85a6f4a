"""From features and evidence to one model: a blend of the default learners, or the user's own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from torch import nn
from tqdm.auto import tqdm

from mipll.estimators.em import ExpectationMaximisation
from mipll.estimators.evidence import Evidence
from mipll.estimators.linear import Kernel, Linear
from mipll.estimators.networks import OwnNetwork, SmallNetwork
from mipll.estimators.scorers import Blend, Scorer
from mipll.estimators.selection import LEAST_BAGS, Choice, Fold, Learner, best_so_far, blend_weights, split
from mipll.estimators.trees import Boosting, Forest
from mipll.training.interrupts import held_interrupts


class Fit(NamedTuple):
    """A model, and how it did on the held-out bags.

    Attributes:
        held_rows: Those bags' rows, and `held_logits` their logits from the folds that did not train on them.
        scores: The estimator's attributes that compare it with a model which ignores the features.
    """

    model: Scorer
    learners: dict[str, dict[str, float]]
    held_rows: np.ndarray
    held_logits: np.ndarray
    scores: dict[str, float]


class InterruptedFit(KeyboardInterrupt):
    """Ctrl-C ended a fit that already had a model."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit = fit


@dataclass
class _Search:
    """The learners' best rounds so far."""

    folds: list[Fold]
    held: Evidence
    max_rounds: int | None
    best: dict[str, tuple[Choice, Scorer]] = field(default_factory=dict)

    def run(self, name: str, learner: Learner, tick: Callable[[], object]) -> Choice:
        with held_interrupts() as release:
            for choice in best_so_far(learner, self.folds, self.held, self.max_rounds):
                self.best[name] = choice, learner.merged(choice.models)
                tick()
                release()
        return self.best[name][0]

    def blend(self) -> Fit:
        """Blend the learners, and make each fold's own blend the teacher of those that follow."""
        choices, members = zip(*self.best.values(), strict=True)
        weights, bias = blend_weights(logits := [choice.logits for choice in choices], self.held)
        for number, fold in enumerate(self.folds):
            fold.teacher = Blend([choice.models[number] for choice in choices], weights.tolist(), bias)
        used = np.flatnonzero(weights)
        model = Blend([members[number] for number in used], weights[used].tolist(), bias)
        return self.judged(model, weights.tolist(), np.tensordot(weights, logits, 1) + bias)

    def judged(self, model: Scorer, weights: list[float], logits: np.ndarray) -> Fit:
        own = self.held.log_likelihoods(logits)
        baseline = np.concatenate(
            [fold.held_evidence.constant_log_likelihoods(fold.evidence.prior) for fold in self.folds]
        )
        gains, units = own - baseline, self.held.units
        spread = (np.bincount(units, gains - gains.mean()) ** 2).sum() * (units.max() + 1) / max(units.max(), 1)
        scores = {
            "held_out_log_likelihood_": own.mean(),
            "baseline_log_likelihood_": baseline.mean(),
            # Each number that was chosen on these bags flatters the total by about one nat, as in Akaike's criterion.
            "held_out_gain_": (gains.sum() - np.count_nonzero(weights) - self.held.classes + 1) / len(gains),
            "held_out_gain_error_": np.sqrt(spread) / len(gains),
        }
        learners = {
            name: {"weight": weight, "rounds": choice.rounds, "log_likelihood": choice.log_likelihood}
            for (name, (choice, _)), weight in zip(self.best.items(), weights, strict=True)
        }
        rows = np.concatenate([fold.held_rows for fold in self.folds])
        return Fit(model, learners, rows, logits, {name: float(value) for name, value in scores.items()})

    @contextmanager
    def kept_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if not self.best:
                raise
            raise InterruptedFit(self.blend()) from None


def fit_default(
    features: np.ndarray, scales: np.ndarray | None, evidence: Evidence, max_rounds: int | None, seed: int, bar: tqdm
) -> Fit:
    """Fit each learner on a few folds, and blend the folds' mean models by the held-out bags' likelihood.

    The learners that climb the likelihood itself come first. In each fold their blend then gives the trees a start.
    There are at least two folds, so that every bag is trained on.
    """
    count = 5 if len(features) * evidence.classes <= 3_000 else 3 if len(features) <= 20_000 else 2
    search = _Search(*split(evidence, count, seed), max_rounds)
    stages = _default_learners(features, scales, evidence, len(search.folds), seed)
    bar.reset(sum(map(len, stages)))
    with search.kept_if_interrupted():
        for stage in stages:
            for name, make in stage.items():
                bar.set_postfix_str(name)
                with config_context(assume_finite=True, skip_parameter_validation=True):
                    search.run(name, make(), bar.refresh)
                bar.update()
            fit = search.blend()
    return fit


def _default_learners(
    features: np.ndarray, scales: np.ndarray | None, evidence: Evidence, folds: int, seed: int
) -> list[dict[str, Callable[[], Learner]]]:
    least_rows = int(min(len(features), LEAST_BAGS * evidence.sizes.mean()))
    kernels = {
        "wide kernel": partial(Kernel, features, seed, 0.7, least_rows),
        "narrow kernel": partial(Kernel, features, seed + 2, 4.0, least_rows),
    }
    if scales is not None:
        kernels |= {f"{name}, unscaled": partial(kernel, scales) for name, kernel in kernels.items()}
    return [
        {"linear": partial(Linear, features, seed), **kernels, "network": partial(SmallNetwork, features)},
        {"extra trees": partial(Forest, features, 75 // folds), "boosted trees": partial(Boosting, features)},
    ]


def fit_own(estimator: Any, features: Any, evidence: Evidence, max_rounds: int | None, seed: int, bar: tqdm) -> Fit:
    """Choose the number of rounds on held-out bags, and then fit one model to all bags."""
    is_module = isinstance(estimator, nn.Module)
    learner = OwnNetwork(features, estimator) if is_module else ExpectationMaximisation(features, estimator, max_rounds)
    search = _Search(*split(evidence, 1 if len(evidence) >= 100 else 3, seed), max_rounds)
    bar.reset((max_rounds or learner.max_rounds) + 1)
    with search.kept_if_interrupted():
        choice = search.run(type(estimator).__name__, learner, bar.update)
        bar.total = bar.n + 1
        bar.set_postfix_str("all bags")
        model = learner.refitted(search.folds, choice.models, choice.rounds, evidence)
    return search.judged(model, [1.0], choice.logits)
