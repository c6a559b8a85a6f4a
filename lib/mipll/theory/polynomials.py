"""R_P as a polynomial in the confusion matrix, and quadratics that lie below it."""

from dataclasses import dataclass

import numpy as np
import torch

from mipll.theory import walks
from mipll.theory.risk import PairSweep, defined_mass, state_weights
from mipll.theory.witness import Array
from mipll.transitions import Transition

MAX_CONTEXTS = 1_000
MAX_TABLE_ENTRIES = 100_000


@dataclass(eq=False)
class Quadratic:
    """hᵀQh, where h is a confusion matrix's stacked rows and Q is symmetric and non-negative."""

    matrix: Array
    ratios: Array
    degree: int = 2

    def __call__(self, confusions: Array) -> Array:
        return self.with_gradient(confusions)[0]

    def with_gradient(self, confusions: Array) -> tuple[Array, Array]:
        stacked = confusions.reshape(len(confusions), -1)
        half = stacked @ self.matrix
        return (half * stacked).sum(axis=1), 2 * half.reshape(confusions.shape)


class SweptRisk:
    """R_P for any arity, by the pair sweep. `mass` is the chance that σ is defined."""

    def __init__(self, sigma: Transition, ratios: Array) -> None:
        self.degree, self.ratios, self._sweep = sigma.arity, ratios, PairSweep(sigma)
        self.mass = defined_mass(sigma, [ratios] * sigma.arity)

    def __call__(self, confusions: Array) -> Array:
        return self._evaluate(torch.from_numpy(confusions)).numpy()

    def with_gradient(self, confusions: Array) -> tuple[Array, Array]:
        with torch.enable_grad():
            variables = torch.tensor(confusions, requires_grad=True)
            values = self._evaluate(variables)
            return values.detach().numpy(), torch.autograd.grad(values.sum(), variables)[0].numpy()

    def _evaluate(self, confusions: torch.Tensor) -> torch.Tensor:
        return self._sweep([torch.from_numpy(self.ratios)[:, None] * confusions] * self.degree) / self.mass


def quadratic_floor(sigma: Transition, ratios: Array) -> Quadratic | None:
    """Return a quadratic that is R_P at M ≤ 2 and at most R_P otherwise, or None if σ has too many states.

    For M ≠ 2, put two independent instances in turn at one position, and keep the other instances and their
    predictions. Each of the two samples is wrong with probability R_P. Whatever the others are read as, the mean of the
    two losses is at least its minimum over those readings, and that depends only on the two instances.
    """
    layers, undefined = walks.total_layers(sigma), len(sigma.values)
    if sigma.arity == 2:
        table = walks.follow(layers, np.indices(sigma.classes, sparse=True))
        gold = table[:, None, :, None]
        losses = ((gold != table[None, :, None, :]) & (gold != undefined)).reshape(table.size, -1) * 1.0
    else:
        views = [view for view in _contexts(layers, ratios) if len(view[0]) <= MAX_CONTEXTS]
        if not views:
            return None
        losses = np.mean([_shared_context_losses(*view, undefined) for view in views], axis=0)
    weights = np.repeat(ratios, len(ratios))
    matrix = (losses + losses.T) / 2 * np.outer(weights, weights) / defined_mass(sigma, [ratios] * sigma.arity)
    return Quadratic(matrix, ratios)


def _contexts(layers: list[walks.Layer], ratios: Array) -> list[tuple[walks.Layer, Array]]:
    """Return, for some positions, the maps from label to target that the other labels can set, and their chances."""
    classes, arity = len(ratios), len(layers)
    if classes**arity > MAX_TABLE_ENTRIES:
        return [(layers[-1], state_weights(layers[:-1], [ratios] * (arity - 1), len(layers[-1])))]
    table = walks.follow(layers, np.indices([classes] * arity, sparse=True))
    chances = np.ones(1)
    for _ in range(arity - 1):
        chances = np.outer(chances, ratios).ravel()
    views: list[tuple[walks.Layer, np.ndarray]] = []
    for position in range(arity):
        maps, which = np.unique(np.moveaxis(table, position, -1).reshape(-1, classes), axis=0, return_inverse=True)
        views.append((maps, np.bincount(which.ravel(), chances)))
    return views


def _shared_context_losses(maps: walks.Layer, chances: Array, undefined: int) -> Array:
    total = np.zeros((maps.shape[1] ** 2,) * 2)
    for gold, chance in zip(maps, chances, strict=True):
        # right[reading of the context, (gold label, predicted label)]
        right = ((gold[:, None] == maps[:, None, :]) | (gold == undefined)[:, None]).reshape(len(maps), -1)
        possible, counts = right.any(axis=0), right[right.any(axis=1)].astype(np.float32)
        total += chance * (1 - (possible[:, None] | possible) / 2 - (counts.T @ counts > 0) / 2)
    return total
