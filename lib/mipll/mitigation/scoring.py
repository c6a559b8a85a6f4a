"""Damped Gauss-Newton steps on the likelihood of the ratios, from many starts at once.

Steps are taken in the ratios divided by their square roots, where the simplex's own metric is the identity. So rare
classes move as freely as common ones, and a class that starts at 0 stays there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from mipll.mitigation.likelihood import RatioModel
from mipll.mitigation.newton import Vector

_LEAST_RATIO = 1e-30


class Fit(NamedTuple):
    """Points, with their label ratios, their shortfall in mean log-likelihood, and its expansion around them."""

    points: Vector
    shares: Vector
    shortfalls: Vector
    gradients: Vector
    hessians: Vector

    def rows(self, chosen: np.ndarray) -> "Fit":
        return Fit(*(field[chosen] for field in self))

    def update(self, chosen: np.ndarray, other: "Fit") -> None:
        for field, new in zip(self, other, strict=True):
            field[chosen] = new


def expand(model: RatioModel, points: Vector, frequencies: Vector, prior: float = 0.0) -> Fit:
    """Expand Σ f log(f / P) - prior Σ log r, for [observations] frequencies f or a row of them for each point."""
    chances, slopes, shares, log_scales = model.linearise(points)
    frequencies, roots = np.broadcast_to(frequencies, chances.shape), np.sqrt(points.clip(min=_LEAST_RATIO))
    shortfalls = (frequencies * (np.log(frequencies.clip(min=1e-300) / chances) - log_scales)).sum(1)
    slopes /= roots[:, None]
    gradients = -(frequencies[:, None] @ slopes)[:, 0]
    # This mean has the right curvature both at a good fit and for the results that were never seen.
    weights = (frequencies + chances) / 2 if model.complete else frequencies
    hessians = model.limited((slopes * weights[..., None]).transpose(0, 2, 1) @ slopes)
    if prior:
        shortfalls -= prior * np.log(points).sum(1)
        gradients -= prior * (1 / roots - roots * model.same_owner.sum(0))
        hessians += prior * np.eye(model.size) / points[:, None]
    return Fit(points, shares, shortfalls, gradients, hessians)


def solve(model: RatioModel, fit: Fit, slopes: Vector, damping: Vector, sides: Vector) -> Vector:
    """Apply the inverse of each damped Hessian to [points, size, k] vectors.

    A ratio that `slopes` push down gets the curvature that lands it at 0 (Coleman and Li's scaling), and the last term
    fixes each classifier's total.
    """
    roots = np.sqrt(fit.points.clip(min=_LEAST_RATIO))
    diagonal = damping[:, None] + (slopes / roots).clip(min=0)
    totals = roots[:, None] * roots[..., None] * model.same_owner
    return np.linalg.solve(fit.hessians + np.eye(model.size) * diagonal[:, None] + totals, sides)


def move(model: RatioModel, points: Vector, steps: Vector) -> Vector:
    moved = np.maximum(points + np.sqrt(points) * steps, (0.02 * points).clip(min=_LEAST_RATIO))
    return model.normalise(moved * (points > 0))


def blocks(model: RatioModel, count: int, task: str) -> Iterator[slice]:
    """Split `count` points into blocks that fit in memory, with a progress bar once they take long."""
    for start in tqdm(range(0, count, model.block), task, delay=2, leave=False, disable=None):
        yield slice(start, start + model.block)


def climb(
    model: RatioModel, starts: Vector, frequencies: Vector | None = None, *, prior: float = 0.0, steps: int = 300
) -> Fit:
    """Return the local maximum of the likelihood from each start, without its Hessian."""
    shape = len(starts), len(model.frequencies)
    frequencies, fits = np.broadcast_to(model.frequencies if frequencies is None else frequencies, shape), []
    for block in blocks(model, len(starts), "Fitting the ratios"):
        fit = expand(model, model.normalise(starts[block]), frequencies[block], prior)
        fit = fit._replace(shares=fit.shares.copy())
        damping, active = np.full(len(fit.points), 0.1), np.arange(len(fit.points))
        for _ in range(steps):
            here = fit.rows(active)
            step = -solve(model, here, here.gradients, damping[active], here.gradients[..., None])[..., 0]
            there = expand(model, move(model, here.points, step), frequencies[block][active], prior)
            promised, gained = -(here.gradients * step).sum(1), here.shortfalls - there.shortfalls
            better = gained > -1e-15
            fit.update(active[better], there.rows(better))
            damping[active] = (damping[active] * np.where(gained > 0.15 * promised, 0.25, 5)).clip(min=1e-12)
            if not len(active := active[promised > 1e-14]):
                break
        fits.append(fit._replace(hessians=fit.shortfalls))
    return Fit(*map(np.concatenate, zip(*fits, strict=True)))
