"""Boosted trees, which LightGBM grows towards the gradient of the weak likelihood."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mipll.estimators.evidence import Evidence
from mipll.estimators.scorers import BoostedTrees, Trees
from mipll.estimators.selection import Fold, Learner, Round

MOST_CLASSES = 32  # Each has trees of its own.


class Boosting(Learner):
    """Each round grows a few trees for one Newton step.

    The first rounds step towards the teacher's posteriors, since trees alone would learn little from large bags. The
    others follow the likelihood's own gradient, for a part of the length that would suit the training bags best.
    """

    max_rounds = 50
    patience = 3
    is_thread_safe = True
    taught_rounds, round_rate, shrinkage = 4, 1.0, 0.25

    def __init__(self, features: np.ndarray, threads: int) -> None:
        self.features, self.threads = features, threads

    def rounds(self, fold: Fold) -> Iterator[Round]:
        evidence, inputs, held_inputs = fold.evidence, self.features[fold.rows], self.features[fold.held_rows]
        booster, weights = self._booster(inputs, evidence, fold.seed), evidence.row_weights[:, None]
        weights, taught = weights / weights.mean(), evidence.posterior(fold.teacher_logits(inputs))
        bias, logits, held = evidence.prior, evidence.constant(), np.tile(evidence.prior, (len(held_inputs), 1))
        trees: list[Trees] = []
        while True:
            now, is_taught = evidence.predictions(logits), len(trees) < self.taught_rounds
            curvature = weights * (1.0 if evidence.is_of_values else now * (1 - now) + 1e-3)
            gradient = weights * (now - taught) if is_taught else evidence.loss_and_gradient(logits)[1]
            # A move of all rows at once changes a bag's total far more than any other, so it is left out.
            centred = gradient - curvature * gradient.sum(0) / curvature.sum(0)
            centred *= 0.3 / max(np.sqrt((centred**2).sum() / curvature.sum()), 1e-12)
            trees.append(self._grown(booster, gradient if is_taught else centred, curvature))
            step, shift = trees[-1].total(inputs), np.zeros(evidence.classes)
            if not is_taught:
                shift = -(curvature * step).sum(0) / curvature.sum(0)
                length = self.shrinkage * _best_length(evidence, logits, gradient, step + shift)
                trees[-1].values *= length
                step, shift = length * step, length * shift
            bias, logits, held = bias + shift, logits + step + shift, held + trees[-1].total(held_inputs) + shift
            yield BoostedTrees(Trees.joined(trees), bias), held

    def _booster(self, inputs: np.ndarray, evidence: Evidence, seed: int) -> Any:
        import lightgbm

        (rows, columns), bags = inputs.shape, len(evidence)
        settings = {
            "objective": "none",
            "num_class": 1 if evidence.classes <= 2 else evidence.classes,
            "learning_rate": self.round_rate / _trees_per_round(evidence.classes),
            "num_leaves": int(np.clip((rows * bags) ** 0.25 / 6, 6, 63)),
            "min_data_in_leaf": int(np.clip(rows // 100, 1, 20)),
            "min_data_in_bin": 1,
            "lambda_l2": 1.0,
            "max_delta_step": 0 if evidence.is_of_values else 2.0,
            "feature_fraction_bynode": min(1.0, (3 + columns**0.5) / columns),
            "feature_pre_filter": False,
            "seed": seed,
            "num_threads": self.threads,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        if not np.ptp(inputs, axis=0).any():  # which LightGBM would refuse
            return None
        return lightgbm.Booster(settings, lightgbm.Dataset(inputs, params=settings))

    def _grown(self, booster: Any, gradient: np.ndarray, curvature: np.ndarray) -> Trees:
        """Return new trees that minimise the quadratic with this gradient and curvature. Two classes need only one."""
        classes = gradient.shape[1]
        outputs = 1 if classes <= 2 else classes
        starts: list[np.ndarray] = []  # the booster's scores before these trees
        slopes, bends = (
            gradient[:, -outputs:],
            curvature[:, -outputs:] * (1 if classes <= 2 else classes / (classes - 1)),
        )

        def objective(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            starts.append(starts[0] if starts else scores.copy())
            return slopes.reshape(scores.shape) + bends.reshape(scores.shape) * (scores - starts[0]), bends.reshape(
                scores.shape
            )

        dumped = []
        if booster is not None:
            first = booster.current_iteration()
            for _ in range(_trees_per_round(classes)):
                booster.update(fobj=objective)
            dumped = booster.dump_model(start_iteration=first)["tree_info"]
        return _as_arrays(dumped or [{"tree_structure": {}}], outputs, classes)


def _trees_per_round(classes: int) -> int:
    return 6 if classes <= 2 else 3 if classes <= 8 else 2


def _best_length(evidence: Evidence, logits: np.ndarray, gradient: np.ndarray, direction: np.ndarray) -> float:
    """Return where a parabola through two slopes along a direction is least, but move no logit by more than 6."""
    before, after = ((each * direction).sum() for each in (gradient, evidence.loss_and_gradient(logits + direction)[1]))
    return float(np.clip(before / min(before - after, -1e-12), 0, 6 / max(np.abs(direction).max(), 1e-12)))


def _as_arrays(dumped: list[dict[str, Any]], outputs: int, classes: int) -> Trees:
    parts = []
    for number, tree in enumerate(dumped):
        nodes, children = [tree["tree_structure"]], []
        for node in nodes:
            children.append((len(nodes), len(nodes) + 1) if "left_child" in node else (-1, -1))
            nodes += [node[side] for side in ("left_child", "right_child") if side in node]
        values = np.zeros((len(nodes), classes))
        values[:, classes - outputs + number % outputs] = [node.get("leaf_value", 0) for node in nodes]
        columns, thresholds = ([node.get(name, 0) for node in nodes] for name in ("split_feature", "threshold"))
        left, right = np.array(children).T
        parts.append(Trees.single(left, right, columns, thresholds, values))
    return Trees.joined(parts)
