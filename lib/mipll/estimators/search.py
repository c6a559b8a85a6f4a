"""The learners' best rounds so far, their blend, and how that does on the held-out bags."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from mipll.estimators.evidence import Evidence, standard_error
from mipll.estimators.likelihoods import Dispersion
from mipll.estimators.linear import Linear
from mipll.estimators.scorers import Blend, Scorer, SomeColumns
from mipll.estimators.selection import (
    WIDEST_SOUGHT,
    Choice,
    Fold,
    Learner,
    best_so_far,
    blend_weights,
    joint_dispersion,
)
from mipll.training.interrupts import held_interrupts

WIDER, AS_WELL = 1.2, 0.6  # a step of the shift's spread, and the nats that it may cost
LARGE_BAGS = 100  # instances, past which a first fit without a shift could be far too sure of itself


class Settings(NamedTuple):
    max_rounds: int | None
    seed: int
    threads: int
    bar: tqdm


class Fit(NamedTuple):
    """A model, and how it did on the held-out bags.

    Attributes:
        held_rows: Those bags' rows, and `held_logits` their logits from the folds that did not train on them.
        scores: The estimator's attributes that compare it with a model which ignores the features.
        whole_bags: What learners of whole bags add to the model of rows.
    """

    model: Scorer
    learners: dict[str, dict[str, float]]
    dispersion: Dispersion
    held_rows: np.ndarray
    held_logits: np.ndarray
    scores: dict[str, float]
    whole_bags: Any = None


class InterruptedFit(KeyboardInterrupt):
    """Ctrl-C ended a fit that already had a model."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit = fit


@dataclass
class Search:
    """Runs learners on the folds, which read the features at `places`, or all of them. `at_once` maps over folds."""

    folds: list[Fold]
    held: Evidence
    settings: Settings
    at_once: Callable = map
    places: np.ndarray | None = None
    may_shift: bool = True
    best: dict[str, tuple[Choice, Scorer]] = field(default_factory=dict)
    # What the latest call of `blend` found.
    blended: Scorer = field(init=False, repr=False)
    learners: dict[str, dict[str, float]] = field(init=False, repr=False)
    as_learner: tuple[Choice, Scorer] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        guess = self.held.best_guess().dispersion
        self.baseline = np.concatenate(
            [
                fold.held_evidence.log_likelihoods(fold.held_evidence.constant(fold.evidence.prior))
                for fold in (each.under(guess) for each in self.folds)
            ]
        )
        if self.held.is_of_values or self.held.labels.sizes.mean() > LARGE_BAGS:
            self._disperse(guess)

    def run(self, name: str, learner: Learner, tick: Callable[[], object]) -> Choice:
        """Keep a learner's best round. The first learner shows how labels scatter, and runs again if that is news."""
        is_first, choice = not self.best, self._kept(name, learner, tick)
        if not is_first or not self.may_shift:
            return choice
        found = self.held.likeliest_dispersion(choice.logits)
        if self._disperse(joint_dispersion(choice.logits, self.held.under(found))):
            choice = self._kept(name, learner, tick)
        choice = choice._replace(log_likelihood=self.held.mean_log_likelihood(choice.logits))
        return self._with_wider_shifts(name, learner, choice) if isinstance(learner, Linear) else choice

    def _kept(self, name: str, learner: Learner, tick: Callable[[], object]) -> Choice:
        others = (choice for other, (choice, _) in self.best.items() if other != name)
        rival = max((self.held.mean_log_likelihood(choice.logits) for choice in others), default=-np.inf)
        with held_interrupts() as release:
            for choice in best_so_far(learner, self.folds, self.held, self.settings.max_rounds, self.at_once, rival):
                self.best[name] = choice, learner.merged(choice.models)
                tick()
                release()
        return choice

    def _with_wider_shifts(self, name: str, learner: Learner, choice: Choice) -> Choice:
        """Widen the shift for as long as a new fit under it does about as well.

        A learner's penalty flattens its logits, and flat logits need less of a shift, which in turn keeps them flat.
        """
        best = choice.log_likelihood
        while 0 < (kept := self.held.dispersion).spread < WIDEST_SOUGHT / WIDER and not self.held.is_of_values:
            self._disperse(Dispersion(WIDER * kept.spread))
            if (best - (wider := self.best_round(learner)).log_likelihood) * len(self.held) > AS_WELL:
                self._disperse(kept)
                break
            choice, best = wider, max(best, wider.log_likelihood)
            self.best[name] = choice, learner.merged(choice.models)
        return choice

    def best_round(self, learner: Learner) -> Choice:
        return list(best_so_far(learner, self.folds, self.held, self.settings.max_rounds, self.at_once))[-1]

    def blend(self, *, is_last: bool = True) -> Fit:
        """Blend the learners, and make each fold's own blend the teacher of those that follow."""
        choices, members = zip(*self.best.values(), strict=True)
        weights, bias = blend_weights(logits := [choice.logits for choice in choices], self.held)
        if self._disperse(self.held.likeliest_dispersion(np.tensordot(weights, logits, 1) + bias)) and is_last:
            weights, bias = blend_weights(logits, self.held)
        for number, fold in enumerate(self.folds):
            fold.teacher = Blend([choice.models[number] for choice in choices], weights.tolist(), bias)
        used = np.flatnonzero(weights)
        model = Blend([members[number] for number in used], weights[used].tolist(), bias)
        blended_logits = np.tensordot(weights, logits, 1) + bias
        self.as_learner = Choice(1, [fold.teacher for fold in self.folds if fold.teacher], blended_logits, 0.0), model
        self.blended = model if self.places is None else SomeColumns(self.places, model)
        self.learners = {
            name: {
                "weight": weight,
                "rounds": choice.rounds,
                "log_likelihood": self.held.mean_log_likelihood(choice.logits),
            }
            for name, choice, weight in zip(self.best, choices, weights.tolist(), strict=True)
        }
        return self.judged(self.blended, self.learners, blended_logits)

    def without_shift(self) -> "Search":
        """Return a new search on the same folds, whose learners take the rows of a bag to be independent."""
        folds = [replace(fold.under(Dispersion()), teacher=None) for fold in self.folds]
        return replace(self, folds=folds, held=self.held.under(Dispersion()), may_shift=False, best={})

    def joined(self, other: "Search", suffix: str) -> Fit:
        """Blend this search's blend with another's, whose learners' names get the suffix."""
        parts, self.best = {"": self.learners, suffix: other.learners}, {"": self.as_learner, suffix: other.as_learner}
        fit = self.blend()
        self.learners = {
            name + ending: entry | {"weight": entry["weight"] * fit.learners[ending]["weight"]}
            for ending, learners in parts.items()
            for name, entry in learners.items()
        }
        return fit._replace(learners=self.learners)

    def judged(self, model: Scorer, learners: dict[str, dict[str, float]], logits: np.ndarray) -> Fit:
        held = self.held.under(self.held.likeliest_dispersion(logits))
        own, weights = held.log_likelihoods(logits), held.weights
        # Each number that was chosen on these bags flatters the total by about one nat, as in Akaike's criterion.
        chosen = sum(each["weight"] > 0 for each in learners.values()) + max(held.classes - 1, 1)
        scores = {
            "held_out_log_likelihood_": np.mean(own * weights),
            "baseline_log_likelihood_": np.mean(self.baseline * weights),
            "held_out_gain_": ((own - self.baseline) @ weights - chosen) / len(held),
            "held_out_gain_error_": standard_error(own - self.baseline, held.units, weights),
        }
        rows = np.concatenate([fold.held_rows for fold in self.folds])
        return Fit(
            model, learners, held.dispersion, rows, logits, {name: float(value) for name, value in scores.items()}
        )

    @contextmanager
    def kept_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if not self.best:
                raise
            raise InterruptedFit(self.blend()) from None

    def _disperse(self, dispersion: Dispersion) -> bool:
        """Adopt a dispersion, and say whether a typical bag's variance has changed by half."""
        dispersion = dispersion if self.may_shift else Dispersion()
        size, per_row = np.median(self.held.labels.sizes), 1 if self.held.is_of_values else 0.2
        before, after = (each.noise**2 + per_row * size * each.spread**2 for each in (self.held.dispersion, dispersion))
        self.folds, self.held = [fold.under(dispersion) for fold in self.folds], self.held.under(dispersion)
        return not 1 / 1.5 < after / before < 1.5
