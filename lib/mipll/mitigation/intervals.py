"""Profile-likelihood intervals: how far each ratio can move while all the others adapt and the fit stays good."""

import math
from statistics import NormalDist

import numpy as np

from mipll.mitigation.likelihood import RatioModel
from mipll.mitigation.newton import Vector
from mipll.mitigation.scoring import Fit, blocks, climb, expand, move, solve
from mipll.transitions import TooLargeError

MAX_WORK = 2_000_000_000  # classes × the operations of one point
_FULL_SEARCH_WORK = 50_000_000
_FEW = 30  # samples
_STEPS = 60


def check_size(model: RatioModel) -> None:
    if model.size * model.work > MAX_WORK:
        raise TooLargeError(f"intervals for {model.size:,} classes of this σ need over {MAX_WORK:,} operations a step")


def extremes(
    model: RatioModel, optima: Fit, best: Vector, confidence: float, refits: int, generator: np.random.Generator
) -> tuple[Vector, Vector]:
    """Return the points at which each class's ratio is lowest, then highest, and the [2, size] ratios there."""
    slack, least = _allowance(model, best, confidence) / model.samples, optima.shortfalls.min()
    goals = np.vstack([-np.eye(model.size), np.eye(model.size)])
    starts, pool = [np.tile(best, (len(goals), 1))], optima
    if model.size * model.work <= _FULL_SEARCH_WORK:
        # The good fits may lie in several patches, which refits to reweighted samples find.
        weights = generator.gamma(model.frequencies * model.samples, size=(refits, len(model.frequencies)))
        scattered = generator.exponential(size=(refits, model.size))
        refitted = climb(model, scattered, weights / weights.sum(1, keepdims=True), steps=12).points
        pool = Fit(*map(np.concatenate, zip(optima, climb(model, refitted, steps=0), strict=True)))
        starts.append(_furthest(pool, goals, least + slack + model.size / model.samples))
    starts.append(_furthest(pool, goals, least + slack))

    points, aims = np.concatenate(starts), np.tile(goals, (len(starts), 1))
    points = model.normalise(points + 1e-3 / model.size)
    parts = [_push(model, points[at], aims[at], least, slack) for at in blocks(model, len(points), "Finding intervals")]
    pushed, shares = map(np.concatenate, zip(*parts, strict=True))
    good = pool.shortfalls <= least + slack
    points, shares = np.vstack([pushed, pool.points[good]]), np.vstack([shares, pool.shares[good]])
    ends = np.nan_to_num(goals @ shares.T, nan=-np.inf).argmax(1)
    ratios = np.abs((goals * shares[ends]).sum(1)).reshape(2, -1)
    edges = np.array([[0], [1]])
    return points[ends], np.where(np.abs(ratios - edges) < 1e-5, edges, ratios)


def _allowance(model: RatioModel, best: Vector, confidence: float) -> float:
    """Return how much log-likelihood a ratio may cost.

    Wilks's z² / 2 holds for large counts. The exact interval for a count of 0 allows -log(tail), which is more, so the
    allowance moves to that as the rarest result's count falls.
    """
    tail = (1 - confidence) / 2
    usual, unseen = NormalDist().inv_cdf(tail) ** 2 / 2, -math.log(tail)
    return (usual + (unseen - usual) * _FEW / max(model.rarest(best), _FEW)) * model.dispersion(best)


def _furthest(pool: Fit, goals: Vector, limit: float) -> Vector:
    good = pool.shortfalls <= limit
    return pool.points[good][(goals @ pool.shares[good].T).argmax(1)]


def _push(model: RatioModel, starts: Vector, goals: Vector, least: float, slack: float) -> tuple[Vector, Vector]:
    """Maximise goals · shares while the shortfall stays within the slack. The shares are NaN where it never did.

    Each step goes to the optimum under the shortfall's quadratic model (Venzon and Moolgavkar, 1988), and is kept if it
    lowers the Lagrangian.
    """
    fit = expand(model, starts, model.frequencies)
    fit = fit._replace(shares=fit.shares.copy())
    points, shares = starts.copy(), np.full_like(starts, np.nan)
    damping, prices, active = np.full(len(starts), 0.01), np.zeros(len(starts)), np.arange(len(starts))
    for _ in range(_STEPS):
        here, goal = fit.rows(active), goals[active]
        pull = _goal_gradient(model, here, goal)
        sides = np.stack([here.gradients, pull], axis=2)
        solved = solve(model, here, here.gradients - prices[active, None] * pull, damping[active], sides)
        spare, reach = (sides * solved).sum(1).T
        price = np.sqrt((2 * (least + slack - here.shortfalls) + spare).clip(min=0) / reach.clip(min=1e-100))
        step = price[:, None] * solved[..., 1] - solved[..., 0]
        there = expand(model, move(model, here.points, step), model.frequencies)

        advance, reached = (goal * (there.shares - here.shares)).sum(1), (goal * there.shares).sum(1)
        inside = there.shortfalls <= least + 1.01 * slack
        record = inside & ~(reached <= (goal * shares[active]).sum(1))
        points[active[record]], shares[active[record]] = there.points[record], there.shares[record]
        promised = ((price[:, None] * pull - here.gradients) * step).sum(1)
        gained = here.shortfalls - there.shortfalls + price * advance
        better = gained > 0
        fit.update(active[better], there.rows(better))
        prices[active] = price
        damping[active] = (damping[active] * np.where(gained > 0.15 * promised, 0.3, 5)).clip(min=1e-9)
        at_the_edge = inside & (np.abs(reached - goal.max(1)) < 1e-6)
        settled = (promised < 1e-5 * slack) & (np.abs(advance) < 1e-5) & (inside | (price == 0))
        if not len(active := active[~(at_the_edge | settled)]):
            break
    return points, shares


def _goal_gradient(model: RatioModel, fit: Fit, goals: Vector) -> Vector:
    if model.is_total:
        slopes = fit.points * (goals - (goals * fit.points) @ model.same_owner)
    else:
        # The derivatives of expected counts are their covariances, so one nudge along the goal gives all of them.
        nudged = model.linearise(model.normalise(fit.points * np.exp(1e-6 * goals / model.repeats))).shares
        slopes = (nudged - fit.shares) / 1e-6 * model.repeats
    return slopes / np.sqrt(fit.points)
