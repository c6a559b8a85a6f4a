"""What a model predicts of each bag, beside what was observed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from mipll.diagnostics.held_out import HeldOut, predictions
from mipll.diagnostics.measures import amounts, best_results, has_amounts, shown
from mipll.estimators.bag_predictions import value_intervals
from mipll.estimators.evidence import Evidence

LEVEL = 0.9
MOST_POINTS = 1_000
MOST_BINS = 10
WORST = 10


def compared(held: HeldOut, names: Sequence[str] | None) -> dict[str, Any]:
    """Return the `predicted`, `calibration`, `coverage` and `worst` of `evaluate`, for bags that all have a label."""
    evidence, logits, labels = held.evidence, held.logits, held.evidence.labels
    logs, coverage = evidence.log_likelihoods(logits), None
    if has_amounts(evidence):
        expected, low, high = amounts(evidence, logits)
        lower, upper = _intervals(evidence, logits)
        # In a large bag every count is improbable, so a miss is measured in widths of the interval.
        widths = upper - lower + (0 if evidence.is_of_values else 1)
        surprise = (np.abs(expected - expected.clip(low, high)) / widths).max(1)
        is_narrow = high - low <= 0.25 * widths
        middle = (low + high) / 2
        coverage = float(((lower <= middle) & (middle <= upper))[is_narrow].mean()) if is_narrow.any() else None
        sizes = 1 if labels.name == "mean" else labels.sizes[:, None]
        quantity = "mean" if evidence.is_of_values or labels.name == "sum" else "share"
        predicted, observed = ((values / sizes)[is_narrow] for values in (expected, middle))
        per_class = names if not evidence.is_of_values and labels.per_class else None
        texts = [
            [_amount(least, most, per_class) for least, most in zip(*pair, strict=True)]
            for pair in ((low, high), (lower, upper))
        ]
    else:
        assert names is not None
        surprise, (quantity, predicted, observed) = -logs, _chances(evidence, logits)
        guesses = [[each] for each in predictions(evidence, logits).likeliest()]
        texts = [[_results(each, labels.name, names) for each in some] for some in (best_results(evidence), guesses)]
    shown_points = np.random.default_rng(0).permutation(len(predicted))[:MOST_POINTS]
    ids = held.table.index if labels.name == "candidates" and hasattr(held.table, "columns") else labels.ids
    worst = [
        {
            "bag": str(ids[bag]),
            "size": int(labels.sizes[bag]),
            "observed": texts[0][bag],
            "predicted": texts[1][bag],
            "log_likelihood": float(logs[bag]),
        }
        for bag in np.argsort(-surprise, kind="stable")[:WORST]
    ]
    points = {"predicted": predicted[shown_points].tolist(), "observed": observed[shown_points].tolist()}
    return {
        "predicted": {"quantity": quantity, **points},
        "calibration": _bins(predicted, observed),
        "coverage": coverage,
        "worst": worst,
    }


def _intervals(evidence: Evidence, logits: np.ndarray) -> np.ndarray:
    """Return the [2, bags, columns] ends of the intervals for the bags' amounts."""
    labels = evidence.labels
    if evidence.is_of_values:
        means = labels.centre + labels.scale * value_intervals(logits[:, 0], labels, evidence.dispersion, LEVEL)
        return (means.T[1:] * (labels.sizes if labels.name == "total" else 1))[..., None]
    found = predictions(evidence, logits)
    return np.transpose([each.intervals(LEVEL) for each in (found.by_class if labels.per_class else [found])])


def _chances(evidence: Evidence, logits: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the probabilities of events whose outcome a label shows, and those outcomes."""
    labels, allowed = evidence.labels, best_results(evidence)
    results, table = predictions(evidence, logits).distribution()
    if labels.name == "candidates":
        return (
            "candidate",
            table.max(1),
            np.array([best in some for best, some in zip(table.argmax(1), allowed, strict=True)], float),
        )
    exact = [bag for bag, some in enumerate(allowed) if len(some) == 1]
    of_sets = labels.rule.definition.name == "present"
    happened = np.array(
        [[each in (allowed[bag][0] if of_sets else allowed[bag]) for each in results] for bag in exact], float
    )
    if not labels.is_of_positives:
        return "probability", table[exact].ravel(), happened.ravel()
    sensitivity, specificity = labels.test
    return "probability", table[exact] @ [1 - specificity, sensitivity], happened.reshape(-1, 2)[:, 1]


def _bins(predicted: np.ndarray, observed: np.ndarray) -> list[dict[str, Any]]:
    """Group the predictions by size, and give each group's mean outcome a 95% interval."""
    if len(predicted) < 2:
        return []
    count, found = int(np.clip(len(predicted) // 20, 1 + (len(predicted) >= 10), MOST_BINS)), []
    for part in np.array_split(predicted.argsort(), count):
        mean, size = observed[part].mean(), len(part)
        if np.isin(observed, (0, 1)).all():
            ends = stats.binomtest(round(mean * size), size).proportion_ci(method="wilson")
        else:
            ends = mean + np.array([-1, 1]) * stats.t.isf(0.025, size - 1) * stats.sem(observed[part] - predicted[part])
        numbers = {"predicted": predicted[part].mean(), "observed": mean, "lower": ends[0], "upper": ends[1]}
        found.append({"size": size} | {name: float(value) for name, value in numbers.items()})
    return found


def _amount(low: np.ndarray, high: np.ndarray, names: Sequence[str] | None) -> str:
    spans = [
        shown(least) if least == most else f"{shown(least)} to {shown(most)}"
        for least, most in zip(low, high, strict=True)
    ]
    return ", ".join(f"{name}: {span}" for name, span in zip(names, spans, strict=True)) if names else spans[0]


def _results(results: list[Any], rule: str, names: Sequence[str]) -> str:
    if rule == "own":
        return " or ".join(map(str, results))
    listed = (sorted(each) if isinstance(each, frozenset) else [each] for each in results)
    return " or ".join(", ".join(names[label] for label in each) for each in listed)
