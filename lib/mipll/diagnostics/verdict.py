"""What can be said of a trained model without hidden labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from mipll.datasets.splits import Split
from mipll.diagnostics.guessing import against_guessing
from mipll.diagnostics.held_out import HeldOut, refitted_bags
from mipll.diagnostics.measures import plain_measures
from mipll.diagnostics.shortcuts import review_predictions
from mipll.estimators.evidence import Evidence
from mipll.io.items import first_tests
from mipll.models import PerPosition
from mipll.training.evaluation import sample_logits
from mipll.transitions import Transition
from mipll.transitions.positions import Names


def held_out_verdict(
    model: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    labels: Any = None,
    *,
    share: float = 0.2,
    seed: int = 0,
    **design: Any,
) -> dict[str, Any]:
    """Refit an estimator without some bags, and say whether it beats guessing on those, as `mipll train` does.

    X, y, groups, labels and any `frequencies`, `items` and `sample_weight` are what it was fitted to. Copies of a row,
    a photo or a bag stay on one side. A small table is refitted up to three times, to hold out 60 bags. A large one is
    refitted to 100,000 rows only, so its own model is likely to do better than this. The result holds `held_out`, a
    `summary` and `warnings`.
    """
    seen = model.read_labels(X, y, groups, **design | ({} if labels is None else {"labels": labels}))
    return verdict_on(refitted_bags(model, X, seen, share, seed))


def verdict_on(held: HeldOut | str) -> dict[str, Any]:
    """Return the verdict on some bags, or pass on the reason why there are none."""
    if isinstance(held, HeldOut):
        return judge_bags(held.evidence, held.logits)
    summary = f"There is no held-out score{', because ' if held else ''}{held}. The model may have learned nothing."
    return {"held_out": None, "summary": summary, "warnings": []}


def judge_bags(evidence: Evidence, logits: np.ndarray, kind: str = "held-out") -> dict[str, Any]:
    """Return the verdict on some bags, given their rows' logits from fits without them."""
    guess, labels = evidence.best_guess(), evidence.labels
    unit, logs = (
        "rows" if labels.name == "candidates" else "bags",
        [evidence.log_likelihoods(logits), guess.log_likelihoods(guess.constant())],
    )
    if (
        labels.items is not None
    ):  # Bags that share an item have only a joint likelihood, of which each takes an even part.
        families = np.unique(labels.families, return_inverse=True)[1]
        logs = [(np.bincount(families, each) / np.bincount(families))[families] for each in logs]
    found = against_guessing(logs[0], logs[1], evidence.units, evidence.weights)
    score: dict[str, Any] = {unit: len(evidence), "gain": round(found.gain, 6), "gain_error": round(found.error, 6)}
    words = f"its log score beside guessing is {found.gain:+.3f} ± {found.error:.3f}"
    if len(labels.labelled):
        rows, part = evidence.of(first_tests(labels))
        measures, sentence = plain_measures(part, logits[rows])
        score, words = score | measures, f"{sentence}. {words.capitalize()}"
    where = f"{len(evidence):,} {kind} {unit}"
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
