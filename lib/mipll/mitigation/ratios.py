"""The hidden label ratios, estimated from targets alone."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mipll.mitigation.likelihood import RatioModel
from mipll.mitigation.newton import Vector
from mipll.transitions import Transition
from mipll.transitions.batches import check_targets
from mipll.validation import as_count

_SAME_FIT = 1e-10  # in mean log-likelihood
_SAME_RATIOS = 2e-3


@dataclass(frozen=True)
class RatioEstimate:
    """The result of `estimate_ratios`. Where σ has several classifiers, each vector is a tuple with one for each.

    Attributes:
        ratios: The maximum-likelihood ratios, of shape [classes].
        reason: None if they are identifiable, and otherwise "flat direction" or "separate optima".
        alternative: Other ratios that fit as well, or None.
        lower: The lower ends of the bootstrap intervals, or None if none were asked for.
        upper: Their upper ends.
    """

    ratios: Any
    reason: str | None = None
    alternative: Any = None
    lower: Any = None
    upper: Any = None

    @property
    def identifiable(self) -> bool:
        """Whether the search found no other ratios that explain the targets equally well."""
        return self.reason is None


def estimate_ratios(
    sigma: Transition,
    targets: Any,
    *,
    bootstrap: int = 0,
    confidence: float = 0.95,
    smoothing: float = 0.0,
    starts: int = 16,
    seed: int = 0,
) -> RatioEstimate:
    """Return the r that maximises Σ_s p_s log Ψ(r)_s, where p is the targets' frequencies and Ψ(r) σ's distribution.

    This is the objective of Algorithm 1 in Wang, Tsamoura and Roth (arXiv 2407.10000), and it takes a sample's labels
    to be independent. Where σ is partial, Ψ is conditioned on σ being defined, and the ratios are those among such
    samples. The objective is not concave, so the search has several starts: finding two optima proves that the ratios
    are not identifiable, and finding one is good evidence that they are.

    Args:
        sigma: The transition.
        targets: Encoded targets of shape [samples]. Only their counts matter, so the time does not grow with them.
        bootstrap: The number of refits behind the intervals (Rubin's Bayesian bootstrap, 1981). 200 is usual.
        confidence: The intervals' level.
        smoothing: A count added to every value of σ. Without it, a class that no observed target requires can get
            ratio 0 and the interval [0, 0]. Use 0.5 where σ has few values and some were not seen.
        starts: The number of starting points.
        seed: Fixes the starts and the bootstrap.

    >>> from mipll import tasks
    >>> estimate_ratios(tasks.max_of(2, classes=2), [0] * 36 + [1] * 64).ratios.float()
    tensor([0.6000, 0.4000])
    >>> estimate_ratios(tasks.xor_of(2), [0] * 68 + [1] * 32).reason
    'separate optima'
    """
    bootstrap, starts = as_count(bootstrap, "bootstrap", least=0), as_count(starts, "starts", least=2)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
    if not 0 <= smoothing < math.inf:
        raise ValueError(f"smoothing must be finite and at least 0, not {smoothing}")
    counts = _count(targets, sigma) + smoothing
    frequencies = counts / counts.sum()
    model, generator = RatioModel(sigma), np.random.default_rng(seed)

    def output(point: Vector) -> Any:
        parts = torch.from_numpy(point).split(model.counts)
        return parts[0] if len(parts) == 1 else parts

    points = [np.ones(model.size), *generator.exponential(size=(starts - 1, model.size))]
    optima = [model.fit(frequencies, model.normalise(point)) for point in points]
    shortfalls = np.array([model.divergence(point, frequencies) for point in optima])
    tied = [optima[index] for index in np.flatnonzero(shortfalls <= shortfalls.min() + _SAME_FIT)]
    best = _round_to_zero(model, frequencies, tied[0])
    reason, rival = _find_rival(model, frequencies, tied, model.normalise(generator.uniform(1, 2, model.size)))

    lower = upper = None
    if bootstrap:
        start = 0.99 * best + 0.01 / model.size
        draws = [model.fit(weights / weights.sum(), start) for weights in generator.gamma([counts] * bootstrap)]
        tails = [(1 - confidence) / 2, (1 + confidence) / 2]
        lower, upper = map(output, np.quantile([model.label_ratios(draw) for draw in draws], tails, axis=0))
    return RatioEstimate(output(model.label_ratios(best)), reason, output(rival) if reason else None, lower, upper)


def _count(targets: Any, sigma: Transition) -> Vector:
    try:
        observed: Tensor = torch.as_tensor(targets).cpu()
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"targets must be integers from sigma.encode(values): {error}") from error
    if observed.ndim != 1 or not len(observed):
        raise ValueError(f"targets must have shape [samples] and not be empty, but the shape is {list(observed.shape)}")
    observed = check_targets(observed, len(observed), len(sigma.values))
    return observed.bincount(minlength=len(sigma.values)).double().numpy()


def _round_to_zero(model: RatioModel, frequencies: Vector, point: Vector) -> Vector:
    """Put small ratios at exactly 0 if that fits no worse. The solver only approaches the boundary."""
    limit = model.divergence(point, frequencies) + 1e-13
    for threshold in (3e-2, 3e-3, 1e-6):
        start = np.concatenate([np.where(part < min(threshold, part.max()), 0, part) for part in model.split(point)])
        if not start.all() and model.divergence(rounded := model.fit(frequencies, start), frequencies) <= limit:
            return rounded
    return point


def _find_rival(
    model: RatioModel, frequencies: Vector, tied: list[Vector], interior: Vector
) -> tuple[str | None, Vector]:
    """Look among equally good optima for ratios unlike the first's, and say why they fit alike."""
    first = model.label_ratios(tied[0])
    rivals = [(point, model.label_ratios(point)) for point in tied[1:]]
    rivals = [(point, ratios) for point, ratios in rivals if np.abs(ratios - first).max() > _SAME_RATIOS]
    if rivals and model.has_flat_direction(interior):
        return "flat direction", max((ratios for _, ratios in rivals), key=lambda ratios: np.abs(ratios - first).max())
    # Without a dip between them, two points are one shallow optimum that the solver left at different places.
    limit = model.divergence(tied[0], frequencies) + 2 * _SAME_FIT
    for point, ratios in rivals:
        if model.divergence((tied[0] + point) / 2, frequencies) > limit:
            return "separate optima", ratios
    return None, first
