"""What fitting leaves behind: functions from rows to [rows, classes] logits, held as plain data."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel


class Scorer(Protocol):
    def logits(self, features: Any) -> np.ndarray: ...


@dataclass(eq=False)
class Layers:
    """Affine maps with a ReLU between them. One alone is a linear model."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def logits(self, features: np.ndarray) -> np.ndarray:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            features = (np.maximum(features, 0) if layer else features) @ weight + bias
        return features


@dataclass(eq=False)
class Similarities:
    """A linear model of each row's Gaussian similarities to some landmarks, once its columns are scaled."""

    scales: np.ndarray
    landmarks: np.ndarray
    gamma: float
    linear: Layers

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.linear.logits(rbf_kernel(features.astype(float) * self.scales, self.landmarks, gamma=self.gamma))


@dataclass(eq=False)
class Trees:
    """Decision trees, whose nodes are numbered together.

    Attributes:
        roots: Each tree's first node.
        children: For each node, those for a row that is at most its threshold and above it. A leaf has -1, and then
            its row in `values`.
        columns: The column that each node tests.
        values: What each leaf gives the classes.
    """

    roots: np.ndarray
    children: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray

    @staticmethod
    def single(left: Any, right: Any, columns: Any, thresholds: Any, values: np.ndarray) -> "Trees":
        """Return one tree, given scikit-learn's arrays of its nodes."""
        is_leaf = left < 0
        children = np.column_stack([left, np.where(is_leaf, is_leaf.cumsum() - 1, right)]).astype(np.int32)
        tested = np.where(is_leaf, 0, columns).astype(np.int32)
        return Trees(
            np.zeros(1, np.int32), children, tested, np.array(thresholds, float), values[is_leaf].astype(float)
        )

    @staticmethod
    def joined(parts: list["Trees"]) -> "Trees":
        nodes, leaves, roots, children = 0, 0, [], []
        for part in parts:
            roots.append(part.roots + nodes)
            children.append(part.children + np.where(part.children[:, :1] < 0, [0, leaves], nodes).astype(np.int32))
            nodes, leaves = nodes + len(part.children), leaves + len(part.values)
        others = ([getattr(part, name) for part in parts] for name in ("columns", "thresholds", "values"))
        return Trees(*map(np.concatenate, (roots, children, *others)))

    def total(self, features: np.ndarray) -> np.ndarray:
        """Return the sum over the trees of each row's leaf."""
        from mipll.kernels.trees import leaf_totals

        self._check(features.shape[1])
        rows = np.ascontiguousarray(features, np.float32)
        return leaf_totals(rows, self.roots, self.children, self.columns, self.thresholds, self.values)

    def _check(self, width: int) -> None:
        """The kernel trusts its indices, and a file may hold any. A child comes after its parent, so each walk ends."""
        count, indices = len(self.children), (self.roots, self.children, self.columns)
        shapes = (self.children.shape, self.columns.shape, self.thresholds.shape, self.roots.ndim, self.values.ndim)
        if shapes == ((count, 2), (count,), (count,), 1, 2) and all(each.dtype == np.int32 for each in indices):
            inner = self.children[:, 0] >= 0
            ranges: list[tuple[np.ndarray, Any, int]] = [
                (self.roots, 0, count),
                (self.columns, 0, width),
                (self.children[~inner, 1], 0, len(self.values)),
            ]
            ranges.append((self.children[inner], np.flatnonzero(inner)[:, None] + 1, count))
            if all(((least <= values) & (values < end)).all() for values, least, end in ranges):
                return
        raise ValueError("a tree refers to a node or a column that is not there")


@dataclass(eq=False)
class ForestModel:
    """Trees that regress the classes' probabilities. `floor` is added to them, as few trees can give a false 0."""

    trees: Trees
    floor: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return np.log(self.trees.total(features) / len(self.trees.roots) + self.floor)


@dataclass(eq=False)
class BoostedTrees:
    """Trees whose leaves add to the classes' logits."""

    trees: Trees
    start: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.start + self.trees.total(features)


@dataclass(eq=False)
class SomeColumns:
    """A model that reads only the features at these places."""

    places: np.ndarray
    model: Scorer

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.model.logits(features[:, self.places])


@dataclass(eq=False)
class Blend:
    """A weighted sum of logits, which is a weighted geometric mean of the probabilities."""

    members: list[Scorer]
    weights: list[float]
    bias: np.ndarray

    def logits(self, features: Any) -> np.ndarray:
        total = np.tile(self.bias, (features.shape[0], 1))
        for member, weight in zip(self.members, self.weights, strict=True):
            total = total + weight * member.logits(features) if weight else total
        return total
