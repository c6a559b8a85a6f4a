"""The exact partial risk of a confusion matrix, from two copies of σ's diagram swept side by side."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mipll.theory import walks
from mipll.theory.ambiguity import as_channel, confusability
from mipll.transitions import TooLargeError, Transition
from mipll.validation import as_probabilities, as_ratios

MAX_LAYER_ENTRIES = 100_000_000


def partial_risk(
    sigma: Transition,
    ratios: Any,
    confusion: Any,
    *,
    noise: ArrayLike | None = None,
    assumed: Transition | None = None,
) -> float:
    """Return R_P(H) = Σ 1[σ(y) ≠ σ(y')] Π_i r[y_i] H[y_i, y'_i], the chance of predicting a wrong result.

    Where σ is partial, the gold labels are conditioned on σ being defined, and an undefined prediction is wrong.
    A layer's states × classes × next states may be at most 100,000,000.

    Args:
        sigma: The transition.
        ratios: The hidden label ratios r, of shape [classes]; with several classifiers, a list with one for each.
        confusion: H[gold, predicted], with rows that sum to 1; with several classifiers, a list with one for each.
        noise: P(observation | σ's result), of shape [values, observations]. A prediction is then wrong if it could
            not have produced the observation.
        assumed: The σ' that the learner applies to its predictions, if that is not the true σ.

    >>> from mipll import tasks
    >>> partial_risk(tasks.xor_of(2), [0.5, 0.5], [[0, 1], [1, 0]])
    0.0
    >>> partial_risk(tasks.sum_of(2, classes=2), [0.5, 0.5], [[0, 1], [1, 0]])
    0.5
    """
    counts = [sigma.classes[block[0]] for block in walks.blocks_of(sigma)]
    if len(counts) == 1:
        ratios, confusion = [ratios], [confusion]
    elif not all(hasattr(each, "__len__") and len(each) == len(counts) for each in (ratios, confusion)):
        raise ValueError(f"σ has {len(counts)} classifiers, so ratios and confusion must each be a list of that many")
    joints = [_joint(*each)[None] for each in zip(ratios, confusion, counts, strict=True)]
    sweep = PairSweep(sigma, noise=noise, assumed=assumed)
    weights = [joints[owner] for owner in sigma.classifiers]
    mass = defined_mass(sigma, [weight[0].sum(1).numpy() for weight in weights])
    return min(1.0, float(sweep(weights)) / mass)


def _joint(ratios: Any, confusion: Any, classes: int) -> Tensor:
    rows = as_probabilities(confusion, classes, name="confusion").detach().double().cpu()
    if len(rows) != classes:
        raise ValueError(f"confusion must have shape [{classes}, {classes}], not {list(rows.shape)}")
    return as_ratios(ratios, classes).detach().cpu()[:, None] * rows / rows.sum(1, keepdim=True)


def state_weights(layers: Sequence[walks.Layer], ratios: Sequence[np.ndarray], width: int) -> np.ndarray:
    """Return the chance of each of the `width` states that follow `layers`, given each position's ratios."""
    weights: np.ndarray = np.ones(1)
    for layer, ratio in zip(layers, ratios, strict=True):
        weights = np.bincount(layer.ravel(), np.outer(weights, ratio).ravel())
    return np.pad(weights, (0, width - len(weights)))


def defined_mass(sigma: Transition, ratios: Sequence[np.ndarray]) -> float:
    """Return the chance that σ is defined, given each position's ratios."""
    if walks.is_total(sigma):
        return 1.0
    mass = float(state_weights(walks.total_layers(sigma), ratios, len(sigma.values) + 1)[:-1].sum())
    if mass == 0:
        raise ValueError("σ is undefined on every label vector that these ratios can produce")
    return mass


def sweep_sizes(sigma: Transition) -> list[int]:
    """Return the entries that the pair sweep holds at each layer."""
    widths = pairwise(sigma.diagram.widths)
    return [before * classes * after for (before, after), classes in zip(widths, sigma.classes, strict=True)]


class PairSweep:
    """Sums the weight of the (gold, predicted) label vectors that disagree on σ. It is batched and differentiable."""

    def __init__(self, sigma: Transition, *, noise: ArrayLike | None = None, assumed: Transition | None = None) -> None:
        assumed = sigma if assumed is None else assumed
        if assumed.classes != sigma.classes:
            raise ValueError(f"the assumed σ has class counts {assumed.classes}, but the true one has {sigma.classes}")
        if max(sweep_sizes(sigma) + sweep_sizes(assumed)) > MAX_LAYER_ENTRIES:
            raise TooLargeError(f"the partial risk of this σ needs over {MAX_LAYER_ENTRIES:,} entries in one layer")
        self.gold, self.predicted = (
            [torch.from_numpy(layer) for layer in walks.total_layers(each)] for each in (sigma, assumed)
        )
        values = len(sigma.values)
        # The last row and column stand for "undefined".
        wrong = np.ones((values + 1, values + 1))
        wrong[:-1, :-1] -= np.eye(values) if noise is None else confusability(as_channel(noise, sigma))
        wrong[-1] = 0
        targets = {value: target for target, value in enumerate(sigma.values)}
        self.wrong = torch.from_numpy(wrong[:, [targets.get(value, values) for value in (*assumed.values, None)]])

    def __call__(self, weights: Sequence[Tensor]) -> Tensor:
        """Map each position's [batch, gold, predicted] weights to the [batch] weights of a wrong result."""
        batch = len(weights[0])
        pairs = weights[0].new_ones(batch, 1, 1)
        for gold, predicted, weight in zip(self.gold, self.predicted, weights, strict=True):
            # Advance the predicted copy by each label, mix predicted labels into gold ones, advance the gold copy.
            classes, width = weight.shape[1], int(predicted.max()) + 1
            slots = (predicted + width * torch.arange(classes)).flatten()
            moved = pairs.new_zeros(batch, len(gold), classes * width)
            moved = moved.index_add(2, slots, pairs.repeat_interleave(classes, 2)).unflatten(2, (classes, width))
            mixed = (weight[:, None] @ moved).flatten(1, 2)
            pairs = pairs.new_zeros(batch, int(gold.max()) + 1, width).index_add(1, gold.flatten(), mixed)
        return (pairs * self.wrong[: pairs.shape[1], : pairs.shape[2]]).sum((1, 2))
