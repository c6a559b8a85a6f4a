"""Reductions of MI-PLL to learning with a transition matrix T[target, label] = P(target | label)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mipll.theory import walks
from mipll.transitions import TooLargeError, Transition
from mipll.validation import as_ratios

MAX_NAIVE_ENTRIES = 20_000_000


@dataclass(frozen=True, repr=False, eq=False)
class TransitionMatrix:
    """A matrix of shape [targets, labels], whose columns are distributions over σ's targets."""

    matrix: NDArray[np.float64]

    @cached_property
    def rank(self) -> int:
        """The number of singular values above 1e-10 times the largest."""
        return int(np.linalg.matrix_rank(self.matrix, rtol=1e-10))

    @property
    def invertible(self) -> bool:
        """Whether a left inverse exists, so that the targets' distribution determines the labels'."""
        return self.rank == self.matrix.shape[1]

    def left_inverse(self) -> NDArray[np.float64]:
        """Return a T⁺ of shape [labels, targets] with T⁺T = I: the one of least variance when labels are uniform."""
        if not self.invertible:
            raise ValueError(
                f"the transition matrix has no left inverse: its rank is {self.rank}, below {self._labels}"
            )
        frequencies = self.matrix.mean(axis=1)
        scale = np.divide(1, np.sqrt(frequencies), out=np.zeros_like(frequencies), where=frequencies > 0)
        return np.linalg.pinv(scale[:, None] * self.matrix) * scale

    @property
    def _labels(self) -> str:
        return f"its {self.matrix.shape[1]:,} columns"

    def __repr__(self) -> str:
        outcome = "has a left inverse" if self.invertible else "has no left inverse"
        return f"The {' × '.join(map(str, self.matrix.shape))} transition matrix has rank {self.rank}, so it {outcome}."


def naive_matrix(sigma: Transition) -> TransitionMatrix:
    """Return T[s, y] = 1[σ(y) = s], with one column per label vector y on which σ is defined, in lexicographic order.

    It has a left inverse only if σ is one-to-one. Targets × label vectors may be at most 20,000,000.

    >>> from mipll import tasks
    >>> naive_matrix(tasks.sum_of(2))
    The 19 × 100 transition matrix has rank 19, so it has no left inverse.
    """
    if len(sigma.values) * math.prod(sigma.classes) > MAX_NAIVE_ENTRIES:
        raise TooLargeError(f"the naive matrix would have over {MAX_NAIVE_ENTRIES:,} entries; try position_matrix")
    targets = walks.follow(walks.total_layers(sigma), np.indices(sigma.classes, sparse=True)).ravel()
    return TransitionMatrix((np.arange(len(sigma.values))[:, None] == targets[targets < len(sigma.values)]) * 1.0)


def position_matrix(sigma: Transition, ratios: Any, *, position: int = 0) -> TransitionMatrix:
    """Return T[s, y] = P(σ(Y) = s | Y_position = y), when the other labels are drawn from `ratios`.

    With several classifiers, `ratios` is a list with one vector for each. Where σ is partial, each column is
    conditioned on σ being defined, and is 0 for a label with which it never is.

    >>> from mipll import tasks
    >>> position_matrix(tasks.sum_of(2), [0.1] * 10)
    The 19 × 10 transition matrix has rank 10, so it has a left inverse.
    """
    if position not in range(sigma.arity):
        raise ValueError(f"position must be from 0 to {sigma.arity - 1}, not {position!r}")
    per_classifier = [ratios] if len(set(sigma.classifiers)) == 1 else ratios
    if len(per_classifier) != len(set(sigma.classifiers)):
        raise ValueError(f"σ has {len(set(sigma.classifiers))} classifiers, so ratios must be a list of that many")
    labels = sigma.classes[position]
    probabilities = [
        as_ratios(per_classifier[owner], classes).detach().cpu().expand(labels, -1)
        for owner, classes in zip(sigma.classifiers, sigma.classes, strict=True)
    ]
    probabilities[position] = torch.eye(labels, dtype=torch.float64)
    columns = sigma.distribution(probabilities).T.numpy()
    return TransitionMatrix(columns / np.maximum(columns.sum(axis=0), np.finfo(float).tiny))
