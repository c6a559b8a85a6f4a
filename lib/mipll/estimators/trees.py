"""Extra trees and boosted trees, fitted to exact posteriors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.tree import DecisionTreeRegressor

from mipll.estimators.scorers import BoostedTrees, ForestModel, Scorer, Trees
from mipll.estimators.selection import Fold, Learner, Round

SKETCH = 4  # A boosted tree's splits are chosen on so many random mixes of the classes.


class Forest(Learner):
    """One step of EM from the teacher's posteriors. Its E step predicts a row from other bags' rows in its leaves."""

    def __init__(self, features: np.ndarray, trees: int) -> None:
        self.features, self.trees = features, trees

    def rounds(self, fold: Fold) -> Iterator[Round]:
        rows, evidence = fold.at_most(30_000)
        inputs = self.features[rows]
        teacher_logits = fold.teacher_logits(inputs)
        posterior = evidence.posterior(teacher_logits)
        floor = (posterior.mean(0) + 1e-6) / self.trees
        leaves = self._fitted(inputs, posterior, self.trees // 3, fold.seed + 1).apply(inputs)
        own = np.log(out_of_bag(leaves, evidence.units[evidence.bags], posterior) + floor)
        forest = self._fitted(inputs, evidence.posterior((own + teacher_logits) / 2), self.trees, fold.seed)
        model = ForestModel(Trees.joined([_as_arrays(each.tree_, each.tree_.value[..., 0]) for each in forest]), floor)
        yield model, model.logits(self.features[fold.held_rows])

    def merged(self, models: list) -> Scorer:
        return ForestModel(Trees.joined([each.trees for each in models]), models[0].floor)

    @staticmethod
    def _fitted(inputs: np.ndarray, posterior: np.ndarray, trees: int, seed: int) -> ExtraTreesRegressor:
        leaf = max(2, len(inputs) // 3_000, posterior.size // 30_000)  # which bounds the model's size
        columns = min(inputs.shape[1], max(round(inputs.shape[1] ** 0.5), 5))
        forest = ExtraTreesRegressor(trees, min_samples_leaf=leaf, max_features=columns, random_state=seed)
        return forest.fit(np.asfortranarray(inputs), posterior)


def _as_arrays(tree: Any, values: np.ndarray) -> Trees:
    return Trees.single(tree.children_left, tree.children_right, tree.feature, tree.threshold, values)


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


class Boosting(Learner):
    """Each round is one E step, and then a few small trees that take Newton steps towards its posteriors.

    A leaf has a value for every class, so many classes cost little more than two.
    """

    max_rounds = 25
    patience = 2
    rate, trees_per_round, split_rows = 0.2, 8, 20_000

    def __init__(self, features: np.ndarray) -> None:
        self.features = features

    def rounds(self, fold: Fold) -> Iterator[Round]:
        rows, evidence = fold.rows, fold.evidence
        inputs, held_inputs = self.features[rows], self.features[fold.held_rows]
        logits, held = np.tile(evidence.prior, (len(rows), 1)), np.tile(evidence.prior, (len(held_inputs), 1))
        teacher_logits, random = fold.teacher_logits(inputs), np.random.RandomState(fold.seed)
        trees: list[Trees] = []
        while True:
            # The teacher keeps a say, so that the trees do not merely confirm their own guesses.
            posterior = evidence.posterior(0.8 * logits + 0.2 * teacher_logits if trees else teacher_logits)
            for _ in range(self.trees_per_round):
                probabilities = softmax(logits, 1)
                tree = self._tree(inputs, residuals := posterior - probabilities, random)
                leaves = tree.apply(inputs)
                steps = _totals(leaves, residuals) / (_totals(leaves, probabilities - probabilities**2) + 1)
                # Every class's logit moves at once, which with two classes would double the step.
                steps = (self.rate * (1 - 1 / evidence.classes) * steps.clip(-5, 5)).astype(np.float32)
                logits, held = logits + steps[leaves], held + steps[tree.apply(held_inputs)]
                trees.append(_as_arrays(tree, steps))
            yield BoostedTrees(Trees.joined(trees), evidence.prior), held

    def _tree(self, inputs: np.ndarray, residuals: np.ndarray, random: np.random.RandomState) -> Any:
        """Return a tree that is grown on a sample of the rows. Its own values go unused."""
        (rows, columns), classes = inputs.shape, residuals.shape[1]
        sample = np.sort(random.permutation(rows)[: min(rows // 2 + 1, self.split_rows)])
        mixes = np.eye(classes, 1 if classes == 2 else classes) if classes <= SKETCH else random.randn(classes, SKETCH)
        grower = DecisionTreeRegressor(
            max_depth=int(np.clip(np.log2(rows * classes) / 2 - 2, 3, 8)),
            min_samples_leaf=5,
            max_features=min(columns, 6 + round(columns**0.5)),
            random_state=random,
        )
        return grower.fit(inputs[sample], residuals[sample] @ mixes, check_input=False).tree_
