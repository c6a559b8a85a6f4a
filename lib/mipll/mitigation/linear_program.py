"""Pseudo-labels from the linear program of Wang, Tsamoura and Roth (arXiv 2407.10000)."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import linprog
from torch import Tensor

from mipll.mitigation.newton import ConvergenceError, Vector
from mipll.mitigation.positions import laid_out_like, log_probabilities_by_position, ratios_by_position
from mipll.transitions import Transition
from mipll.transitions.batches import Scores

FIRST_SLACK = 0.99
_LARGEST_COST = 1e3  # stands for -log 0, which the solver cannot take


class PseudoLabels(NamedTuple):
    """The linear program's solution.

    Attributes:
        labels: Soft labels q, laid out like the logits.
        slack: The ε at which the program became feasible.
    """

    labels: Any
    slack: float


def lp_pseudo_labels(
    logits: Scores, targets: Tensor, sigma: Transition, ratios: Any, *, proofs: int = 1
) -> PseudoLabels:
    """Return the q in [0, 1] that minimises ⟨-log P, q⟩ while it explains the targets and follows the ratios.

    Each instance's q sums to 1. Each of a sample's best proofs has a variable α, which is at most the q of each of its
    labels and at least their sum minus (M - 1), and a sample's α sum to at least 1. For each position and class,
    |Σq - n r| ≤ ε, where ε is the first of 0.99, 1.99, … that is feasible. At a position that σ closes to some
    classes, r is renormalised over the others.

    **With one proof, as in the authors' scripts, q is that proof whatever r is**, and no solver runs.

    Args:
        logits: Scores of shape [batch, arity, classes].
        targets: Encoded targets of shape [batch].
        sigma: The transition that produced them.
        ratios: The hidden label ratios, as `estimate_ratios` returns them.
        proofs: How many of each sample's most probable proofs the program may use.

    >>> from mipll import tasks
    >>> logits = torch.tensor([[[0.0, 1.0], [0.0, 2.0]]]).repeat(4, 1, 1)
    >>> for proofs in (1, 3):
    ...     q, _ = lp_pseudo_labels(logits, torch.ones(4).long(), tasks.max_of(2, 2), [0.5, 0.5], proofs=proofs)
    ...     print(q.sum(0)[0])
    tensor([0., 4.])
    tensor([1.0100, 2.9900])
    """
    positions = log_probabilities_by_position(logits, sigma)
    candidates = sigma.best_proofs(positions, targets, proofs).labels.cpu().numpy()
    if (impossible := candidates[:, 0, 0] < 0).any():
        raise ValueError(f"the logits rule out every proof of sample {impossible.argmax()}")
    wanted = len(candidates) * torch.cat(ratios_by_position(sigma, ratios)).numpy()
    columns = np.cumsum([0, *sigma.classes[:-1]])

    if proofs == 1:
        labels = np.zeros((len(candidates), len(wanted)))
        np.put_along_axis(labels, candidates[:, 0] + columns, 1, axis=1)
        slack = _next_slack(np.abs(labels.sum(0) - wanted).max())
    else:
        costs = torch.cat(positions, dim=1).neg().clamp(max=_LARGEST_COST).cpu().numpy()
        labels, slack = _solve(costs, candidates, columns, wanted)
    return PseudoLabels(laid_out_like(torch.from_numpy(labels).split(sigma.classes, dim=1), logits), slack)


def _next_slack(least: float) -> float:
    return FIRST_SLACK + max(math.ceil(least - FIRST_SLACK - 1e-9), 0)


def _solve(costs: Vector, candidates: np.ndarray, columns: np.ndarray, wanted: Vector) -> tuple[Vector, float]:
    """Solve over the variables (q, α, ε): if the first ε fails, minimising ε finds the step that will not."""
    (batch, width), arity = costs.shape, len(columns)
    samples, ranks = np.nonzero(candidates[:, :, 0] >= 0)
    members = samples[:, None] * width + columns + candidates[samples, ranks]  # each proof's q, as [proofs, arity]
    q, proof = np.arange(costs.size), np.arange(len(samples))
    alpha, epsilon = costs.size + proof, costs.size + len(samples)
    link = np.arange(members.size).reshape(members.shape)

    def rows(*terms: tuple[Any, Any, float]) -> sparse.coo_array:
        """Build constraints from (row, variable, coefficient) arrays that broadcast."""
        row, variable, value = np.hstack([np.reshape(np.broadcast_arrays(*term), (3, -1)) for term in terms])
        return sparse.coo_array((value, (row.astype(int), variable.astype(int))), (int(row.max()) + 1, epsilon + 1))

    at_most: list[tuple[sparse.coo_array, Any]] = [
        (rows((link, alpha[:, None], 1), (link, members, -1)), 0),
        (rows((proof[:, None], members, 1), (proof, alpha, -1)), arity - 1),
        (rows((samples, alpha, -1)), -1),
        (rows((q % width, q, 1), (np.arange(width), epsilon, -1)), wanted),
        (rows((q % width, q, -1), (np.arange(width), epsilon, -1)), -wanted),
    ]
    inequalities = sparse.vstack([matrix for matrix, _ in at_most])
    limits = np.concatenate([np.broadcast_to(limit, matrix.shape[0]) for matrix, limit in at_most])
    instances = rows((q // width * arity + np.searchsorted(columns, q % width, side="right") - 1, q, 1))

    def minimise(objective: Vector, slack: tuple[float, float]) -> Any:
        constraints = (inequalities, limits, instances, np.ones(batch * arity))
        bounds = np.vstack([np.tile([0.0, 1.0], (epsilon, 1)), slack])
        return linprog(objective, *constraints, bounds, method="highs-ds", options={"presolve": False})

    total_cost, slack = np.pad(costs.ravel(), (0, len(samples) + 1)), FIRST_SLACK
    result = minimise(total_cost, (slack, slack))
    if not result.success and (least := minimise(np.eye(1, epsilon + 1, epsilon)[0], (slack, batch))).success:
        slack = _next_slack(least.fun)
        result = minimise(total_cost, (slack, slack))
    if not result.success:
        raise ConvergenceError(f"HiGHS did not solve the linear program: {result.message}")
    return result.x[: costs.size].reshape(batch, width).clip(0, 1), slack
