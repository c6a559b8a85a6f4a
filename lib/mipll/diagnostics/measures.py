"""Scores of bags that are easier to picture than a likelihood, for a model and for a guess."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

from mipll.diagnostics.held_out import predictions
from mipll.estimators.evidence import Evidence, standard_error


class Amounts(NamedTuple):
    """The [bags, columns] counts, sums or values that a model expects, and the ends of what the labels allow."""

    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray


def has_amounts(evidence: Evidence) -> bool:
    return evidence.is_of_values or evidence.labels.rule.definition.is_amount


def amounts(evidence: Evidence, logits: np.ndarray) -> Amounts:
    labels = evidence.labels
    if evidence.is_of_values:
        totals, seen = labels.totals(labels.centre + labels.scale * logits), np.array(labels.observations)[:, None]
        return Amounts(totals if labels.name == "total" else totals / labels.sizes[:, None], seen, seen)
    expected = labels.rule.definition.results_of_counts(predictions(evidence, logits).expected)
    ends = [each.spans.ends() for each in (labels.by_class if labels.per_class else [labels])]
    return Amounts(expected, *np.transpose(ends, (1, 2, 0)))


def best_results(evidence: Evidence) -> list[list[Any]]:
    """Return the results that each label speaks for most."""
    of_sets = evidence.labels.rule.definition.name == "present"

    def best(seen: Any) -> list[Any]:
        if isinstance(seen, dict):
            return [result for result, weight in seen.items() if weight == max(seen.values())]
        lists_results = isinstance(seen, frozenset) and (not of_sets or isinstance(next(iter(seen)), frozenset))
        return list(seen) if lists_results else [seen]

    return list(map(best, evidence.labels.observations))


def plain_measures(evidence: Evidence, logits: np.ndarray) -> tuple[dict[str, Any], str]:
    """Return the measure of labelled bags, with a 95% interval for its `difference`; and the same in words."""
    labels, weights = evidence.labels, evidence.weights
    if has_amounts(evidence):
        expected, low, high = amounts(evidence, logits)
        sizes = np.ones((len(low), 1)) if labels.name == "mean" else labels.sizes[:, None]
        constant = sizes * (weights @ (low + high)) / 2 / (weights @ sizes)
        each = [np.abs(values - values.clip(low, high)).mean(1) for values in (expected, constant)]
        (ours, guess), measure = np.average(each, 1, weights), "mean_error"
        amount = labels.name if labels.name in ("sum", "mean", "total") else "count"
        words = f"its {amount} is off by {shown(ours)} on average, and guessing the same "
        words += f"{'value for every row' if evidence.is_of_values else 'shares for every bag'} by {shown(guess)}"
    else:
        allowed = best_results(evidence)
        votes: dict[Any, float] = defaultdict(float)
        for some, weight in zip(allowed, weights, strict=True):
            for result in some:
                votes[result] += weight
        commonest = max(votes, key=votes.__getitem__)
        pairs = zip(predictions(evidence, logits).likeliest(), allowed, strict=True)
        each = list(np.array([(result in some, commonest in some) for result, some in pairs], float).T)
        (ours, guess), measure = np.average(each, 1, weights), "share_right"
        words = f"it picks a candidate for {ours:.1%}" if labels.name == "candidates" else f"it gets {ours:.1%} right"
        words += f", and guessing the commonest label {guess:.1%}"
    measures: dict[str, Any] = {"measure": measure, "model": float(f"{ours:.7g}"), "guess": float(f"{guess:.7g}")}
    measures["difference"] = interval(each[0] - each[1], evidence)
    if labels.name == "any" and len(set(truth := [some[0] for some in allowed if len(some) == 1])) == 2:
        is_exact = np.array([len(some) == 1 for some in allowed])
        scores = predictions(evidence, logits).distribution()[1][is_exact, 1]
        measures["auc"] = round(float(roc_auc_score(truth, scores, sample_weight=weights[is_exact])), 6)
        words += f". Its AUC is {measures['auc']:.3f}"
        if np.ptp(labels.sizes):
            by_size = roc_auc_score(truth, labels.sizes[is_exact], sample_weight=weights[is_exact])
            words += f", and that of the bags' sizes alone {by_size:.3f}"
    return measures, words


def interval(values: np.ndarray, evidence: Evidence) -> list[float] | None:
    """Return a 95% interval for the mean of a value over bags, or None if they are all copies of one another."""
    if not (freedom := evidence.units.max()):
        return None
    margin = stats.t.isf(0.025, freedom) * standard_error(values, evidence.units, evidence.weights)
    return [float(f"{np.average(values, weights=evidence.weights) + sign * margin:.7g}") for sign in (-1, 1)]


def shown(number: float) -> str:
    """Return three significant digits, or a whole number with marks between its thousands."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"
