"""Newton's method for the small convex duals of CAROT and of the projection."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


class ConvergenceError(ValueError):
    """A solver ran out of iterations before it met its tolerance."""


class Expansion(NamedTuple):
    """A function's value, gradient and Hessian at one point."""

    value: float
    gradient: Vector
    hessian: Vector


def ratio_penalty(shifts: Vector, log_ratios: Vector, tau: float) -> Expansion:
    """Expand τ logsumexp(log r - v / τ) around v. It is the dual of τ KL(class shares ‖ r)."""
    tilted = log_ratios - shifts / tau
    log_total = np.logaddexp.reduce(tilted)
    shares = np.exp(tilted - log_total)
    return Expansion(tau * log_total, -shares, (np.diag(shares) - np.outer(shares, shares)) / tau)


def minimise(
    expand: Callable[[Vector], Expansion],
    start: Vector,
    *,
    radius: float,
    tolerance: float,
    max_iterations: int,
) -> tuple[Vector, float]:
    """Return the last point and its gradient's largest entry, for the caller to judge.

    Adding |gradient| / radius to the Hessian keeps a step within the radius, even where the
    function is almost piecewise linear, and fades fast enough to converge quadratically.
    """
    point, here = start, expand(start)
    for _ in range(max_iterations):
        if np.abs(here.gradient).max() <= tolerance:
            break
        slope = np.linalg.norm(here.gradient)
        curvatures, axes = np.linalg.eigh(here.hessian)
        step = -axes @ (axes.T @ here.gradient / (curvatures.clip(min=0) + slope / radius))
        there = expand(point + step)
        promised = -here.gradient @ step
        if promised > 1e-10 * (1 + abs(here.value)):
            gained = here.value - there.value
        else:  # Rounding hides so small a change in the value, so integrate the gradient instead.
            gained = -(here.gradient + there.gradient) @ step / 2
        if gained >= 0.1 * promised:
            point, here, radius = point + step, there, min(4 * radius, 1e12)
        else:
            radius = max(float(np.linalg.norm(step)) / 4, 1e-100)
    return point, float(np.abs(here.gradient).max())
