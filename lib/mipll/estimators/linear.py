"""Linear and kernel models, which climb the weak likelihood itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from mipll.estimators.evidence import Evidence
from mipll.estimators.likelihoods.base import of_second_class
from mipll.estimators.scorers import Layers, Scorer, Similarities
from mipll.estimators.selection import Fold, Learner, Round

MOST_VALUES = 25_000_000  # in the matrix that one fit reads
MOST_AXES = 1_024
LANDMARKS = 512


class Linear(Learner):
    """Softmax regression. Each round starts from the last one's weights, under a weaker penalty.

    Attributes:
        base: The features of the folds' teachers, if this is to explain only what they leave.
    """

    base: np.ndarray | None = None
    max_rounds = 8
    is_thread_safe = True

    def __init__(self, features: np.ndarray, seed: int, scales: np.ndarray | None = None) -> None:
        self.features, self.scales = features, np.ones(features.shape[1], np.float32) if scales is None else scales
        sample = self._expanded(features[np.random.default_rng(seed).permutation(len(features))[:4_000]])
        self.centre = sample.mean(0)
        variances, axes = self._axes(sample - self.centre, seed)
        total = max(variances.sum(), 1e-12)
        # Along the principal axes, a diagonal scaling is enough for L-BFGS to converge in a few steps.
        self.axes, self.variances = (axes / np.sqrt(total)).astype(np.float32), variances / total
        is_small = len(features) * len(variances) <= MOST_VALUES
        self._projected = self._project(features) if is_small else None

    def rounds(self, fold: Fold) -> Iterator[Round]:
        rows, evidence = fold.at_most(min(MOST_VALUES // len(self.variances), 100_000))
        inputs, held = self._inputs(rows), self._inputs(fold.held_rows)
        weights, bias = np.zeros((len(self.variances), evidence.classes)), evidence.prior
        offsets, held_offsets = np.zeros(1), np.zeros(1)
        if self.base is not None:
            offsets, held_offsets = (fold.teacher_logits(self.base[each]) for each in (rows, fold.held_rows))
            bias = np.zeros(evidence.classes)
        penalty = 4.0
        while True:
            weights, bias = _descend(inputs, offsets, evidence, self.variances, penalty, weights, bias)
            unrotated = self.axes @ weights
            yield (
                self._model(Layers([unrotated], [bias - self.centre @ unrotated])),
                held @ weights + bias + held_offsets,
            )
            penalty /= 6

    def merged(self, models: list) -> Scorer:
        weights, biases = zip(*((*each.weights, *each.biases) for each in models), strict=True)
        return Layers([np.mean(weights, 0)], [np.mean(biases, 0)])

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        return self._project(self.features[rows]) if self._projected is None else self._projected[rows]

    def _project(self, features: np.ndarray) -> np.ndarray:
        chunks = gen_batches(len(features), 8_192)
        return np.concatenate([(self._expanded(features[chunk]) - self.centre) @ self.axes for chunk in chunks])

    def _expanded(self, features: np.ndarray) -> np.ndarray:
        return features * self.scales

    def _axes(self, centred: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        if centred.shape[1] > MOST_AXES:
            _, lengths, axes = randomized_svd(centred, min(MOST_AXES, len(centred)), n_iter=2, random_state=seed)
            return lengths.astype(float) ** 2 / len(centred), axes.T
        variances, axes = np.linalg.eigh((centred.T @ centred).astype(float) / len(centred))
        return variances.clip(0), axes

    def _model(self, linear: Layers) -> Scorer:
        return Layers([self.scales[:, None] * linear.weights[0]], linear.biases)


class Kernel(Linear):
    """The same, on Nyström's features of a Gaussian kernel, which is exp(-sharpness) at the median distance."""

    def __init__(
        self, features: np.ndarray, seed: int, sharpness: float, least_rows: int, scales: np.ndarray | None = None
    ) -> None:
        self.scales = np.ones(features.shape[1], np.float32) if scales is None else scales
        count = int(np.clip(4 * MOST_VALUES // least_rows, 32, LANDMARKS))
        self.landmarks = features[np.random.default_rng(seed + 1).permutation(len(features))[:count]] * self.scales
        distances = euclidean_distances(self.landmarks, squared=True)
        self.gamma = sharpness / float(np.median(distances[distances > 0])) if distances.any() else 1.0
        super().__init__(features, seed, scales)

    def merged(self, models: list) -> Scorer:
        return self._model(super().merged([each.linear for each in models]))  # type: ignore[arg-type]

    def _expanded(self, features: np.ndarray) -> np.ndarray:
        return rbf_kernel(features * self.scales, self.landmarks, gamma=self.gamma)

    def _axes(self, centred: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = np.linalg.eigh(rbf_kernel(self.landmarks.astype(float), gamma=self.gamma))
        kept = values > 1e-6 * values[-1]
        whitening = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
        variances, axes = super()._axes(centred @ whitening, seed)
        return variances, whitening @ axes

    def _model(self, linear: Layers) -> Scorer:
        return Similarities(self.scales, self.landmarks, self.gamma, linear)


def _product(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Multiply in float32. Two classes' columns are each other's negatives, and one alone is much quicker."""
    if columns.shape[1] == 2:
        return of_second_class(matrix @ columns[:, 1].astype(np.float32))
    return (columns.T.astype(np.float32) @ matrix.T).T


def _descend(
    inputs: np.ndarray,
    offsets: Any,
    evidence: Evidence,
    variances: np.ndarray,
    penalty: float,
    weights: np.ndarray,
    bias: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the bags' loss plus penalty / 2 times the squared weights, from the given start."""
    curvature = 0.2 * len(evidence) / evidence.classes
    penalties = np.append(np.full(len(variances), penalty), 0.01)[:, None]
    scales = (curvature * np.append(variances, 1)[:, None] + penalties) ** -0.5

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        values = scaled.reshape(len(scales), -1) * scales
        loss, gradient = evidence.loss_and_gradient(_product(inputs, values[:-1]) + values[-1] + offsets)
        slopes = np.vstack([_product(inputs.T, gradient), gradient.sum(0)]) + penalties * values
        return loss + (penalties * values**2).sum() / 2, (slopes * scales).ravel()

    start = (np.vstack([weights, bias]) / scales).ravel()
    options = {"maxfun": 20, "ftol": 5e-4, "maxcor": 6}
    values = (
        minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x.reshape(len(scales), -1) * scales
    )
    return values[:-1], values[-1]
