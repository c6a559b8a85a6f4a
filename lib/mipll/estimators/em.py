"""Exact posteriors around any scikit-learn estimator that takes `sample_weight`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from mipll.estimators.evidence import Evidence
from mipll.estimators.scorers import Blend, Scorer
from mipll.estimators.selection import Fold, OwnLearner, Round, blend_weights, can_hold_out, joint_dispersion
from mipll.notices import warn

INNER_FOLDS = 3
MOST_SHIFT_FITS = 4
LEAST_WEIGHT = 1e-4
MAX_CYCLES = 100
SMALLEST_PROBABILITY = 1e-6
# These maximise a likelihood of few parameters, so plain EM climbs to its top without learning the rows by heart.
_PARAMETRIC = (LogisticRegression, GaussianNB, MultinomialNB, BernoulliNB, CategoricalNB, LinearRegression, Ridge)


@dataclass(eq=False)
class Classifier:
    """A classifier of class numbers, not all of which it need have seen. It is None if it saw only the class `only`."""

    estimator: Any
    classes: int
    only: int = 0

    def logits(self, features: Any, floor: float = SMALLEST_PROBABILITY) -> np.ndarray:
        probabilities = np.zeros((features.shape[0], self.classes))
        if self.estimator is None:
            probabilities[:, self.only] = 1
        elif hasattr(self.estimator, "predict_proba"):
            probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(features)
        else:
            margins = self.estimator.decision_function(features)
            probabilities[:, self.estimator.classes_] = softmax(
                margins if margins.ndim == 2 else np.outer(margins, [-1, 1]), 1
            )
        return np.log(probabilities + floor)


@dataclass(eq=False)
class Regressor:
    """A regressor in the labels' own unit, whose predictions are standardised as they are."""

    estimator: Any
    centre: float
    scale: float

    def logits(self, features: Any, floor: float = 0.0) -> np.ndarray:
        return (self.estimator.predict(features).reshape(-1, 1) - self.centre) / self.scale


@dataclass(eq=False)
class Guess(Blend):
    """A round's classifiers, and the logits and posteriors that the training rows got from those that left them out."""

    unseen: np.ndarray
    posterior: np.ndarray


class ExpectationMaximisation(OwnLearner):
    """The M step fits each row once per possible class, weighted by its posterior.

    The E step predicts each bag by a classifier that did not see it, which could otherwise only confirm its first
    guess. Those predictions are rescaled to their likeliest, which spares most of plain EM's rounds on large bags.
    """

    max_rounds = 12
    patience = 2

    def __init__(self, features: Any, estimator: Any, evidence: Evidence, max_cycles: int | None = None) -> None:
        _require_weights(_last_step(estimator), of_values=evidence.is_of_values)
        is_binned = isinstance(estimator, HistGradientBoostingClassifier | HistGradientBoostingRegressor)
        self.evidence = evidence
        self.features = _rounded(features, estimator.max_bins) if is_binned else features
        self.estimator, self.max_cycles = estimator, max_cycles

    def rounds(self, fold: Fold) -> Iterator[Round]:
        evidence, random = fold.evidence, np.random.default_rng(fold.seed)
        posterior = evidence.posterior(evidence.constant())
        units = evidence.units if can_hold_out(evidence) else np.arange(len(evidence))
        while True:
            parts = (random.permutation(units.max() + 1) % INNER_FOLDS)[units[evidence.bags]]
            logits, models = np.empty(posterior.shape), []
            for part in np.unique(parts):
                unseen = parts == part
                seen = unseen if unseen.all() else ~unseen
                models.append(self._fitted(fold.rows[seen], posterior[seen], fold.seed))
                logits[unseen] = models[-1].logits(_safe_indexing(self.features, fold.rows[unseen]))
            (scale,), bias = blend_weights([logits], evidence, spread=1.0)
            posterior = evidence.posterior(logits := scale * logits + bias)
            guess = Guess(list(models), [scale / len(models)] * len(models), bias, logits, posterior)
            yield guess, guess.logits(_safe_indexing(self.features, fold.held_rows))

    def unflattered_logits(self, model: Any, fold: Fold, guess: Any) -> np.ndarray:
        """Return every row's logits, from learners that left its bag out unless the model is too simple to memorise."""
        if isinstance(_last_step(model.estimator), _PARAMETRIC):
            return model.logits(self.features)
        logits = np.empty((len(self.evidence.bags), self.evidence.classes))
        logits[fold.rows], logits[fold.held_rows] = (
            guess.unseen,
            guess.logits(_safe_indexing(self.features, fold.held_rows)),
        )
        return logits

    def refitted(self, folds: list[Fold], models: list, rounds: int, evidence: Evidence) -> Scorer:
        total = np.zeros((len(evidence.bags), evidence.classes))
        turns = np.bincount(np.concatenate([rows for fold in folds for rows in (fold.rows, fold.held_rows)]))
        for fold, guess in zip(folds, models, strict=True):
            logits = guess.logits(_safe_indexing(self.features, fold.held_rows))
            total[fold.rows] += guess.posterior
            total[fold.held_rows] += fold.held_evidence.posterior(logits)
        model = self._fitted(np.arange(len(total)), total / turns[:, None], folds[0].seed)
        if isinstance(last := _last_step(model.estimator), _PARAMETRIC):
            features = _before_last_step(model.estimator, self.features)
            inner = replace(model, estimator=last)
            for _ in range(MOST_SHIFT_FITS):
                _converge(inner, features, evidence, self.max_cycles)
                logits, before = inner.logits(features), evidence.dispersion.spread
                found = joint_dispersion(logits, evidence.under(evidence.likeliest_dispersion(logits)))
                if abs(found.spread - before) <= 0.05 * before:
                    break
                evidence = evidence.under(found)
        return model

    def _fitted(self, rows: np.ndarray, posterior: np.ndarray, seed: int) -> Classifier | Regressor:
        labels, possible = self.evidence.labels, np.flatnonzero((posterior > LEAST_WEIGHT).any(0))
        if not self.evidence.is_of_values and len(possible) == 1:
            return Classifier(None, posterior.shape[1], int(possible[0]))
        estimator = clone(self.estimator)
        unseeded = [name for name, value in estimator.get_params().items() if value is None]
        estimator.set_params(**{name: seed for name in unseeded if name.split("__")[-1] == "random_state"})
        _fit(
            estimator,
            _safe_indexing(self.features, rows),
            _targets(posterior, self.evidence),
            self.evidence.row_weights[rows],
        )
        if self.evidence.is_of_values:
            return Regressor(estimator, labels.centre, labels.scale)
        return Classifier(estimator, posterior.shape[1])


def _targets(posterior: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Return [rows] values in the labels' unit, or else the [rows, classes] posterior itself."""
    return evidence.labels.centre + evidence.labels.scale * posterior[:, 0] if evidence.is_of_values else posterior


@config_context(enable_metadata_routing=False)
def _fit(estimator: Any, features: Any, targets: np.ndarray, weights: np.ndarray, least: float = LEAST_WEIGHT) -> None:
    """Fit in place. A pipeline's earlier steps take no weights, so they see each row once, with its best guess."""
    if isinstance(estimator, Pipeline):
        if len(estimator) > 1:
            # Against the classes' shares, or a rare class would be no row's guess.
            guesses = targets if targets.ndim == 1 else (targets / targets.mean(0).clip(min=LEAST_WEIGHT)).argmax(1)
            head = estimator[:-1]
            features, estimator.steps[:-1] = head.fit_transform(features, guesses), head.steps
        _fit(estimator[-1], features, targets, weights)
    elif targets.ndim == 1:
        estimator.fit(features, targets, sample_weight=weights)
    else:
        places, labels = np.nonzero(targets > least)
        estimator.fit(_safe_indexing(features, places), labels, sample_weight=targets[places, labels] * weights[places])


def _converge(model: Classifier | Regressor, features: Any, evidence: Evidence, max_cycles: int | None) -> None:
    """Run plain EM in place until the likelihood settles, with SQUAREM's leaps (Varadhan and Roland, 2008)."""
    estimator, given = model.estimator, model.estimator.get_params()
    if isinstance(estimator, LogisticRegression):  # A loose M step would stall the climb.
        estimator.set_params(tol=min(given["tol"], 1e-9), max_iter=max(given["max_iter"], 1_000), warm_start=True)

    def step(logits: np.ndarray) -> np.ndarray:
        posterior, weights = _working_targets(logits, evidence)
        if not evidence.is_of_values:
            posterior = posterior.clip(min=1e-12) * np.isin(np.arange(evidence.classes), estimator.classes_)
            posterior[1:][posterior[1:] <= 1e-12] = 0  # The first row alone keeps every class in the fit.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of the tolerance set above
            _fit(estimator, features, _targets(posterior, evidence), weights, 0)
        return model.logits(features, 1e-30)

    def total(logits: np.ndarray) -> float:
        return len(evidence) * evidence.mean_log_likelihood(logits)

    logits, reach = model.logits(features), 4.0
    score = total(logits)
    for _ in range(max_cycles or MAX_CYCLES):
        first = step(logits)
        change, bend = first - logits, (second := step(first)) - 2 * first + logits
        weights = (
            1 if evidence.is_of_values else np.exp(second)
        )  # A class that is all but ruled out may drift for ever.
        length = np.clip(np.sqrt((weights * change**2).sum() / max((weights * bend**2).sum(), 1e-300)), 1, reach)
        leap = logits + 2 * length * change + length**2 * bend
        is_safe = total(leap) > total(second) - 1
        logits, reach = (step(leap), max(reach, 4 * length)) if is_safe else (step(second), 4.0)
        before, score = score, total(logits)
        if abs(score - before) < _tolerance(len(logits), score):
            break
    else:
        if not max_cycles and abs(score - before) > 1e-3:
            warn(f"EM had not settled after {MAX_CYCLES} rounds. Give a larger max_rounds, or a stronger penalty")
    estimator.set_params(**given)


def _working_targets(logits: np.ndarray, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Return targets and weights under which the M step's gradient is the likelihood's."""
    spread, noise, _ = evidence.dispersion
    if not spread:
        return evidence.posterior(logits), evidence.row_weights
    now, labels = evidence.predictions(logits), evidence.labels
    # A shift explains most of a large bag's residual, so what it leaves is magnified, and the weight cut to match.
    precisions = labels.sizes / noise**2 if evidence.is_of_values else labels.totals(1 - (now**2).sum(1)) / 8
    gains = (1 + spread**2 * precisions)[labels.bags]
    steps = evidence.likelihood.solve(logits)[1] * (gains / labels.row_sizes.clip(min=1))[:, None]
    return now - steps * (noise**2 if evidence.is_of_values else 1), evidence.row_weights / gains


def _tolerance(rows: int, score: float) -> float:
    """A large table's rounds are slow, and one that is fitted all but perfectly has no finite optimum to reach."""
    return 1e-3 if -1 < score <= 0 else min(1e-9 + 1e-13 * rows**2, 1e-3)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _before_last_step(estimator: Any, features: Any) -> Any:
    if not isinstance(estimator, Pipeline):
        return features
    for _, step in estimator.steps[:-1]:
        features = features if step in (None, "passthrough") else step.transform(features)
    return _before_last_step(estimator[-1], features)


def _require_weights(estimator: Any, *, of_values: bool) -> None:
    kind, is_kind = ("regressor", is_regressor) if of_values else ("classifier", is_classifier)
    is_usable = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type) and is_kind(estimator)
    if not is_usable or not has_fit_parameter(estimator, "sample_weight"):
        allowed = "a" if of_values else "a torch module, or a"
        raise ValueError(
            f"estimator must be {allowed} scikit-learn {kind} whose fit takes sample_weight, not {estimator!r}"
        )


def _rounded(features: np.ndarray, bins: int) -> np.ndarray:
    """Round each column to its quantiles, once. Given weights, histogram boosting takes seconds a fit to find them."""
    rounded = features.astype(float)
    for column in rounded.T:
        if len(np.unique(column)) > bins:
            points = np.unique(np.quantile(column, (np.arange(bins) + 0.5) / bins))
            column[:] = points[np.searchsorted((points[1:] + points[:-1]) / 2, column)]
    return rounded
