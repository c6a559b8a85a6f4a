"""What can be said of a trained model without hidden labels."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from sklearn.utils import _safe_indexing

from mipll.datasets.splits import Split, whole_groups
from mipll.diagnostics.guessing import against_guessing
from mipll.diagnostics.shortcuts import review_predictions
from mipll.estimators.evidence import Evidence
from mipll.estimators.positives import UnteachableError, informative
from mipll.io.labels import BagLabels
from mipll.models import PerPosition
from mipll.notices import note
from mipll.training.evaluation import sample_logits
from mipll.transitions import Transition
from mipll.transitions.bags.rule import totals
from mipll.transitions.positions import Names

ENOUGH_BAGS = 60
MAX_PARTS = 3
MAX_REFITTED_ROWS = 100_000


def held_out_verdict(
    model: Any, X: Any, y: Any, groups: Any = None, labels: Any = None, *, share: float = 0.2, seed: int = 0
) -> dict[str, Any]:
    """Refit an estimator without some bags, and say whether it beats guessing on those, as `mipll train` does.

    X, y, groups and labels are what it was fitted to. Copies of a row, a photo or a bag stay on one side. A small table
    is refitted up to three times, to hold out 60 bags. A large one is refitted to 100,000 rows only,
    so its own model is likely to do better than this. The result holds `held_out`, a `summary` and `warnings`.
    """
    seen = model.observed(model.read_labels(X, y, groups, labels))
    table = model.matched(X)
    copies, unit = model.copies(table, seen.bags), "rows" if seen.name == "candidates" else "bags"
    parts, reason = held_out_parts(np.flatnonzero(informative(seen)), copies, share, seed)
    logits = np.zeros((len(seen.bags), len(seen.classes)))
    try:
        for number, part in enumerate(parts, 1):
            note(f"Fitting again without {len(part):,} {unit}, to score on them ({number} of {len(parts)})")
            others = np.flatnonzero(~np.isin(copies, copies[part]))
            (rows, kept), held = seen.of(seen.sample(others, MAX_REFITTED_ROWS, 200, seed)), seen.of(part)[0]
            logits[held] = model.refitted_log_proba(_safe_indexing(table, rows), kept, _safe_indexing(table, held))
    except UnteachableError:
        parts, reason = [], f"the other {unit} alone cannot tell the classes apart"
    if not parts:
        summary = (
            f"There is no held-out score{', because ' if reason else ''}{reason}. The model may have learned nothing."
        )
        return {"held_out": None, "summary": summary, "warnings": []}
    rows, held_labels = seen.of(chosen := np.concatenate(parts))
    return judge_bags(held_labels, logits[rows], copies[chosen])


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
    return parts, "" if parts else "nearly every bag holds a copy of another bag's row"


def judge_bags(labels: BagLabels, logits: np.ndarray, copies: np.ndarray | None = None) -> dict[str, Any]:
    """Return the verdict on some bags, given their rows' logits from fits without them."""
    evidence, unit = Evidence.from_labels(labels), "rows" if labels.name == "candidates" else "bags"
    found = against_guessing(
        evidence.log_likelihoods(logits), evidence.constant_log_likelihoods(evidence.prior), copies
    )
    score: dict[str, Any] = {unit: len(evidence), "gain": round(found.gain, 6), "gain_error": round(found.error, 6)}
    words = f"its log score beside guessing is {found.gain:+.3f} ± {found.error:.3f}"
    if len(labels.labelled):
        rows, part = labels.of(labels.labelled)
        measures, sentence = _plain_measures(part, softmax(logits[rows], 1))
        score, words = score | measures, f"{sentence}. {words.capitalize()}"
    where = f"{len(evidence):,} held-out {unit}"
    summary = f"On {where}, {words}" + (", which is beyond chance." if found.is_clear else ".")
    return {
        "held_out": score | {"better_than_guessing": found.is_clear},
        "summary": summary,
        "warnings": found.warning(where),
    }


def judge_network(model: PerPosition, split: Split, sigma: Transition, names: Names) -> dict[str, Any]:
    """Return how often a network gets σ right on each side of the split, its `shortcuts`, and all `warnings`."""
    kept, held = split.kept, split.held
    targets = torch.cat([kept.targets, held.targets])
    logits = sample_logits(
        model, replace(kept, index=torch.cat([kept.index, held.index]), targets=targets, labels=None), sigma
    )
    predicted = torch.stack([each.argmax(1) for each in logits], 1)
    right = (sigma.apply(predicted) == targets).double().split([len(kept), len(held)])
    judged, side = (slice(len(kept), None), "held-out") if len(held) else (slice(None), "training")
    _, results, counts = targets[judged].unique(return_inverse=True, return_counts=True)
    own = sigma.log_probability([each[judged].double().log_softmax(1) for each in logits], targets[judged]).numpy()
    found = against_guessing(own, np.log(counts[results].numpy() / len(own)), split.held_groups if len(held) else None)
    known = None if kept.labels is None or held.labels is None else torch.cat([kept.labels, held.labels])
    review = review_predictions(sigma, names, predicted, targets, known)
    return {
        "partial_accuracy": round(right[0].mean().item(), 6),
        "held_out_samples": len(held),
        "held_out_partial_accuracy": round(right[1].mean().item(), 6) if len(held) else None,
        "shortcuts": review,
        "warnings": found.warning(f"{len(own):,} {side} samples") + review["warnings"],
    }


def _plain_measures(labels: BagLabels, probabilities: np.ndarray) -> tuple[dict[str, Any], str]:
    """Return a measure that is easier to picture than a likelihood, for the model and for a guess, and in words."""
    allowed = [_best_results(each, is_set=labels.rule.definition.name == "present") for each in labels.observations]
    if labels.rule.definition.is_amount:
        measure, (ours, guess) = "mean_error", _errors(labels, probabilities, allowed)
        words = f"its {'sum' if labels.name == 'sum' else 'count'} is off by {ours:.3g} on average"
        words += f", and guessing the same shares for every bag by {guess:.3g}"
    else:
        commonest = Counter(result for each in allowed for result in each).most_common(1)[0][0]
        pairs = zip(labels.rule.likeliest(probabilities, labels.bags), allowed, strict=True)
        measure, ours = "share_right", float(np.mean([result in each for result, each in pairs]))
        guess = float(np.mean([commonest in each for each in allowed]))
        words = f"it picks a candidate for {ours:.1%}" if labels.name == "candidates" else f"it gets {ours:.1%} right"
        words += f", and guessing the commonest label {guess:.1%}"
    measures: dict[str, Any] = {"measure": measure, "model": round(ours, 6), "guess": round(guess, 6)}
    is_exact = np.array([len(each) == 1 for each in allowed])
    if labels.name == "any" and len(set(truth := [each[0] for each in allowed if len(each) == 1])) == 2:
        scores = labels.rule.distribution(probabilities, labels.bags)[1][is_exact, 1]
        measures["auc"] = round(float(roc_auc_score(truth, scores)), 6)
        words += f". Its AUC is {measures['auc']:.3f}"
        if np.ptp(labels.sizes):
            words += f", and that of the bags' sizes alone {roc_auc_score(truth, labels.sizes[is_exact]):.3f}"
    return measures, words


def _best_results(observation: Any, *, is_set: bool) -> list[Any]:
    if isinstance(observation, dict):
        return [result for result, weight in observation.items() if weight == max(observation.values())]
    lists_results = isinstance(observation, frozenset) and (
        not is_set or isinstance(next(iter(observation)), frozenset)
    )
    return list(observation) if lists_results else [observation]


def _errors(labels: BagLabels, probabilities: np.ndarray, allowed: list[list[Any]]) -> tuple[float, float]:
    """Return how far the expected amounts lie from each bag's, for the model and for the best constant shares."""
    expected, sizes = (
        labels.rule.definition.results_of_counts(totals(probabilities, labels.bags)),
        labels.sizes[:, None],
    )
    low, high = (np.array([end(each, axis=0) for each in allowed]).reshape(expected.shape) for end in (np.min, np.max))
    guess = sizes * (low + high).sum(0) / 2 / sizes.sum()
    ours, theirs = (float(np.abs(each - each.clip(low, high)).mean()) for each in (expected, guess))
    return ours, theirs
