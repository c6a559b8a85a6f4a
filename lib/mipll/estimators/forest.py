"""Extra trees, fitted to exact posteriors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from sklearn.ensemble import ExtraTreesRegressor

from mipll.estimators.scorers import ForestModel, Scorer, Trees
from mipll.estimators.selection import Fold, Learner, Round


class Forest(Learner):
    """One step of EM from the teacher's posteriors. Its E step predicts a row from other bags' rows in its leaves."""

    most_rounds = 1
    is_thread_safe = True

    def __init__(self, features: np.ndarray, trees: int, threads: int) -> None:
        self.features, self.trees, self.threads = features, trees, threads

    def rounds(self, fold: Fold) -> Iterator[Round]:
        rows, evidence = fold.at_most(10_000)
        inputs = self.features[rows]
        teacher_logits = fold.teacher_logits(inputs)
        posterior = evidence.posterior(teacher_logits)
        weights = None if not np.ptp(evidence.row_weights) else evidence.row_weights.clip(min=1e-9)
        floor = (posterior.mean(0) + 1e-6) / self.trees
        leaves = self._fitted(inputs, posterior, weights, self.trees // 3, fold.seed + 1).apply(inputs)
        own = np.log(out_of_bag(leaves, evidence.units[evidence.bags], posterior) + floor)
        forest = self._fitted(inputs, evidence.posterior((own + teacher_logits) / 2), weights, self.trees, fold.seed)
        model = ForestModel(as_trees(forest), floor)
        yield model, model.logits(self.features[fold.held_rows])

    def merged(self, models: list) -> Scorer:
        return ForestModel(Trees.joined([each.trees for each in models]), models[0].floor)

    def _fitted(
        self, inputs: np.ndarray, posterior: np.ndarray, weights: Any, trees: int, seed: int
    ) -> ExtraTreesRegressor:
        leaf = max(2, len(inputs) // 3_000, posterior.size // 30_000)  # which bounds the model's size
        columns = min(inputs.shape[1], max(round(inputs.shape[1] ** 0.5), 5))
        forest = ExtraTreesRegressor(
            trees, min_samples_leaf=leaf, max_features=columns, random_state=seed, n_jobs=self.threads
        )
        return forest.fit(np.asfortranarray(inputs), posterior, weights)


def as_trees(forest: ExtraTreesRegressor) -> Trees:
    trees = (each.tree_ for each in forest)
    return Trees.joined(
        [
            Trees.single(each.children_left, each.children_right, each.feature, each.threshold, each.value[..., 0])
            for each in trees
        ]
    )


def out_of_bag(leaves: np.ndarray, bags: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the mean target of the other bags' rows in each row's [rows, trees] leaves."""
    counted = np.column_stack([targets, np.ones(len(targets))])
    totals = 0.1 * np.tile(counted.mean(0), (len(targets), 1))
    for leaf in leaves.T:
        pairs = np.unique(leaf * (bags.max() + 1) + bags, return_inverse=True)[1]
        everyone, own = _totals(leaf, counted)[leaf], _totals(pairs, counted)[pairs]
        totals += (everyone - own).clip(0) / everyone[:, -1:]
    return totals[:, :-1] / totals[:, -1:]


def _totals(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1))) @ values
