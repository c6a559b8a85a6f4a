"""Exact posteriors around any scikit-learn classifier that takes `sample_weight`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from mipll.estimators.evidence import Evidence
from mipll.estimators.scorers import Blend, Scorer
from mipll.estimators.selection import Fold, OwnLearner, Round, blend_weights, can_hold_out
from mipll.notices import warn

INNER_FOLDS = 3
LEAST_WEIGHT = 1e-4
MAX_CYCLES = 100
SMALLEST_PROBABILITY = 1e-6
# These maximise a likelihood of few parameters, so plain EM climbs to its top without learning the rows by heart.
_PARAMETRIC = (LogisticRegression, GaussianNB, MultinomialNB, BernoulliNB, CategoricalNB)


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
class Guess(Blend):
    """A round's classifiers, and the posteriors that they gave the training rows."""

    posterior: np.ndarray


class ExpectationMaximisation(OwnLearner):
    """The M step fits each row once per possible class, weighted by its posterior.

    The E step predicts each bag by a classifier that did not see it, which could otherwise only confirm its first
    guess. Those predictions are rescaled to their likeliest, which spares most of plain EM's rounds on large bags.
    """

    max_rounds = 12
    patience = 2

    def __init__(self, features: Any, estimator: Any, max_cycles: int | None = None) -> None:
        _require_weights(_last_step(estimator))
        is_binned = isinstance(estimator, HistGradientBoostingClassifier)
        self.features = _rounded(features, estimator.max_bins) if is_binned else features
        self.estimator, self.max_cycles = estimator, max_cycles

    def rounds(self, fold: Fold) -> Iterator[Round]:
        evidence, random = fold.evidence, np.random.default_rng(fold.seed)
        posterior = evidence.posterior(np.tile(evidence.prior, (len(fold.rows), 1)))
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
            posterior = evidence.posterior(scale * logits + bias)
            guess = Guess(list(models), [scale / len(models)] * len(models), bias, posterior)
            yield guess, guess.logits(_safe_indexing(self.features, fold.held_rows))

    def refitted(self, folds: list[Fold], models: list, rounds: int, evidence: Evidence) -> Scorer:
        total = np.zeros((len(evidence.bags), evidence.classes))
        for fold, guess in zip(folds, models, strict=True):
            logits = guess.logits(_safe_indexing(self.features, fold.held_rows))
            total[fold.rows] += guess.posterior
            total[fold.held_rows] += fold.held_evidence.posterior(logits)
        model = self._fitted(np.arange(len(total)), total / total.sum(1, keepdims=True), folds[0].seed)
        if isinstance(last := _last_step(model.estimator), _PARAMETRIC):
            _converge(
                Classifier(last, evidence.classes),
                _before_last_step(model.estimator, self.features),
                evidence,
                self.max_cycles,
            )
        return model

    def _fitted(self, rows: np.ndarray, posterior: np.ndarray, seed: int) -> Classifier:
        if len(possible := np.flatnonzero((posterior > LEAST_WEIGHT).any(0))) == 1:
            return Classifier(None, posterior.shape[1], int(possible[0]))
        estimator = clone(self.estimator)
        unseeded = [name for name, value in estimator.get_params().items() if value is None]
        estimator.set_params(**{name: seed for name in unseeded if name.split("__")[-1] == "random_state"})
        _fit(estimator, _safe_indexing(self.features, rows), posterior)
        return Classifier(estimator, posterior.shape[1])


@config_context(enable_metadata_routing=False)
def _fit(estimator: Any, features: Any, posterior: np.ndarray, least: float = LEAST_WEIGHT) -> None:
    """Fit in place. A pipeline's earlier steps take no weights, so they see each row once, with its best guess."""
    if not isinstance(estimator, Pipeline):
        places, labels = np.nonzero(posterior > least)
        estimator.fit(_safe_indexing(features, places), labels, sample_weight=posterior[places, labels])
        return
    if len(estimator) > 1:
        # Against the classes' shares, or a rare class would be no row's guess.
        guesses, head = (posterior / posterior.mean(0).clip(min=LEAST_WEIGHT)).argmax(1), estimator[:-1]
        features, estimator.steps[:-1] = head.fit_transform(features, guesses), head.steps
    _fit(estimator[-1], features, posterior)


def _converge(model: Classifier, features: Any, evidence: Evidence, max_cycles: int | None) -> None:
    """Run plain EM in place until the likelihood settles, with SQUAREM's leaps (Varadhan and Roland, 2008)."""
    estimator, seen = model.estimator, model.estimator.classes_
    given = estimator.get_params()
    if isinstance(estimator, LogisticRegression):  # A loose M step would stall the climb.
        estimator.set_params(tol=min(given["tol"], 1e-9), max_iter=max(given["max_iter"], 1_000), warm_start=True)

    def step(logits: np.ndarray) -> np.ndarray:
        posterior = np.zeros_like(logits)
        posterior[:, seen] = evidence.posterior(logits)[:, seen].clip(min=1e-12)
        posterior[1:][posterior[1:] <= 1e-12] = 0  # The first row alone keeps every class in the fit.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of the tolerance set above
            _fit(estimator, features, posterior, 0)
        return model.logits(features, 1e-30)

    logits, reach = model.logits(features), 4.0
    score = evidence.log_likelihoods(logits).sum()
    for _ in range(max_cycles or MAX_CYCLES):
        first = step(logits)
        change, bend = first - logits, (second := step(first)) - 2 * first + logits
        weights = np.exp(second)  # A class that is all but ruled out may drift for ever.
        length = np.clip(np.sqrt((weights * change**2).sum() / max((weights * bend**2).sum(), 1e-300)), 1, reach)
        leap = logits + 2 * length * change + length**2 * bend
        is_safe = evidence.log_likelihoods(leap).sum() > evidence.log_likelihoods(second).sum() - 1
        logits, reach = (step(leap), max(reach, 4 * length)) if is_safe else (step(second), 4.0)
        before, score = score, evidence.log_likelihoods(logits).sum()
        if abs(score - before) < _tolerance(len(logits), score):
            break
    else:
        if not max_cycles and abs(score - before) > 1e-3:
            warn(f"EM had not settled after {MAX_CYCLES} rounds. Give a larger max_rounds, or a stronger penalty")
    estimator.set_params(**given)


def _tolerance(rows: int, score: float) -> float:
    """A large table's rounds are slow, and one that is fitted all but perfectly has no finite optimum to reach."""
    return 1e-3 if score > -1 else min(1e-9 + 1e-13 * rows**2, 1e-3)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _before_last_step(estimator: Any, features: Any) -> Any:
    if not isinstance(estimator, Pipeline):
        return features
    for _, step in estimator.steps[:-1]:
        features = features if step in (None, "passthrough") else step.transform(features)
    return _before_last_step(estimator[-1], features)


def _require_weights(estimator: Any) -> None:
    is_usable = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type) and is_classifier(estimator)
    if not is_usable or not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(
            "estimator must be a torch module, or a scikit-learn classifier whose fit takes sample_weight, "
            f"not {estimator!r}"
        )


def _rounded(features: np.ndarray, bins: int) -> np.ndarray:
    """Round each column to its quantiles, once. Given weights, histogram boosting takes seconds a fit to find them."""
    rounded = features.astype(float)
    for column in rounded.T:
        if len(np.unique(column)) > bins:
            points = np.unique(np.quantile(column, (np.arange(bins) + 0.5) / bins))
            column[:] = points[np.searchsorted((points[1:] + points[:-1]) / 2, column)]
    return rounded
