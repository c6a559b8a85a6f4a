"""What a model has learned, judged on bags that it has not seen."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import r2_score, roc_auc_score

from mipll.diagnostics import calibration
from mipll.diagnostics.held_out import HeldOut, new_bags
from mipll.diagnostics.importance import effects, importances
from mipll.diagnostics.problems import spoken_classes
from mipll.diagnostics.verdict import judge_bags
from mipll.estimators.inputs import joined
from mipll.io.bags import as_floats, where
from mipll.io.cells import MISSING, fold
from mipll.io.items import first_tests
from mipll.io.labels import read_known


def evaluate(
    model: Any, X: Any, y: Any, groups: Any = None, labels: Any = None, *, seed: int = 0, **design: Any
) -> dict[str, Any]:
    """Judge a fitted estimator on new bags, as `mipll evaluate` does. It cannot tell whether it was trained on them.

    The arguments are those of its `fit`, with `frequencies`, `items` and `sample_weight`. The `labels` are the rows'
    own classes or values where those are known, and only serve to score the rows.

    Returns:
        `held_out`, `summary` and `warnings`, as `held_out_verdict` does; the scores of single `rows`; the bags'
        `predicted` and observed results; their `calibration`; each column's `importance` by permutation; the `effects`
        of the strongest columns; and the `worst` explained bags.
    """
    seen = model.read_labels(X, y, groups, **design)
    truth = getattr(seen, "known", None) if labels is None else _truth(seen, joined(labels, X))
    found = findings(new_bags(model, X, seen), seed, "labelled")
    if truth is None:
        return found
    rows, seen = model.paired(X, seen)
    return found | {"rows": _row_scores(model.logits(rows), truth, seen)}


def _truth(seen: Any, labels: Any) -> np.ndarray:
    if hasattr(seen, "classes"):
        return read_known(seen, labels)
    cells, values = as_floats(labels, "labels", len(seen.bags))
    for at in np.flatnonzero(~np.isfinite(values)):
        if cells[at] is not None and fold(str(cells[at])) not in MISSING:
            raise ValueError(f"{where(labels, at)}: a row's own value must be a number, not {cells[at]!r}")
    return values


def findings(held: HeldOut, seed: int, kind: str = "held-out") -> dict[str, Any]:
    """Return what `evaluate` does, of this `kind` of bags. Known labels count only for the rows' scores."""
    labels, model, rows = held.evidence.labels, held.models[0], None
    if getattr(labels, "known", None) is not None:
        rows = _row_scores(held.logits_of(held.table, within_bags=False), labels.known, labels)
        held = replace(held, evidence=replace(held.evidence, labels=replace(labels, known=None)))
    if not len(labels.labelled):
        raise ValueError("no bag has a label, so there is nothing to score")
    held = held.of(labels.labelled)
    evidence, ranked = held.evidence, importances(held, seed, model.progress)
    names = None if evidence.is_of_values else list(spoken_classes(labels))
    return {
        "rule": labels.name,
        "bag_column": None if labels.ids.name is None else str(labels.ids.name),
        "label_column": labels.heading or None,
        "classes": names,
        **judge_bags(evidence, held.logits, kind),
        "rows": rows,
        **calibration.compared(held.of(first_tests(evidence.labels)), names),
        "importance": ranked,
        "effects": effects(held, ranked, seed),
    }


def _row_scores(logits: np.ndarray, truth: np.ndarray, labels: Any) -> dict[str, Any] | None:
    """Score the instances whose own labels are known. An item counts once, and a row as much as it weighs."""
    of_values, sizes = (
        not hasattr(labels, "classes"),
        labels.row_sizes * (1 if labels.weights is None else labels.weights[labels.bags]),
    )
    known = np.flatnonzero((np.isfinite(truth) if of_values else truth >= 0) & (sizes > 0))
    if not len(known := known if labels.items is None else known[np.unique(labels.items[known], return_index=True)[1]]):
        return None
    logits, truth, sizes, count = logits[known], truth[known], sizes[known], len(known)
    if of_values:
        values = labels.centre + labels.scale * logits[:, 0]
        errors = (float(np.average(np.abs(truth - each), weights=sizes)) for each in (values, np.median(truth)))
        r2 = float(r2_score(truth, values, sample_weight=sizes)) if np.ptp(truth) else None
        return {"known": count, "measure": "mean_error", **dict(zip(("model", "guess"), errors, strict=True)), "r2": r2}
    right = float(np.average(logits.argmax(1) == truth, weights=sizes))
    enough = round(sizes.sum() ** 2 / (sizes**2).sum())  # A row's instances share one prediction and one known label.
    ends = stats.binomtest(round(right * enough), enough).proportion_ci(method="wilson")
    scores = {"known": count, "measure": "share_right", "model": right, "interval": [float(ends.low), float(ends.high)]}
    scores["guess"] = float(np.bincount(truth, sizes).max() / sizes.sum())
    if logits.shape[1] == 2 and np.ptp(truth):
        scores["auc"] = float(roc_auc_score(truth, logits[:, 1] - logits[:, 0], sample_weight=sizes))
    return scores
