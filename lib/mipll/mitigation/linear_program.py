"""Pseudo-labels from the linear program of Wang, Tsamoura and Roth (arXiv 2407.10000)."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mipll.mitigation.newton import ConvergenceError, Vector
from mipll.transitions import Transition
from mipll.transitions.batches import Scores
from mipll.transitions.positions import laid_out_like, log_probabilities_by_position, ratios_by_position

FIRST_SLACK = 0.99
PROOFS = 5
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
    logits: Scores, targets: Tensor, sigma: Transition, ratios: Any, *, proofs: int = PROOFS, labels: Any = None
) -> PseudoLabels:
    """Return the q in [0, 1] that minimises ⟨-log P, q⟩ while it explains the targets and follows the ratios.

    Each instance's q sums to 1. Each of a sample's best proofs has a variable α, which is at most the q of each of its
    labels, and a sample's α sum to at least 1. (The paper's lower bound on α changes no q, since α can always rise to
    meet it.) For each position and class, |Σq - n r| ≤ ε, where ε is the first of 0.99, 1.99, … that is feasible. At
    a position that σ closes to some classes, r is renormalised over the others.

    With `proofs=1`, as the authors use on MAX and HWF, q is that proof whatever r is, and no solver runs.

    Args:
        logits: Scores of shape [batch, arity, classes].
        targets: Encoded targets of shape [batch], or evidence, which ranks the proofs.
        sigma: The transition that produced them.
        ratios: The hidden label ratios, as `estimate_ratios` returns them.
        proofs: How many of each sample's most probable proofs the program may use.
        labels: Those that are known, as [batch, arity] with -1 where hidden.

    >>> from mipll import tasks
    >>> logits = torch.tensor([[[0.0, 1.0], [0.0, 2.0]]]).repeat(4, 1, 1)
    >>> for proofs in (1, 3):
    ...     q, _ = lp_pseudo_labels(logits, torch.ones(4).long(), tasks.max_of(2, 2), [0.5, 0.5], proofs=proofs)
    ...     print(q.sum(0)[0])
    tensor([0., 4.])
    tensor([1.0100, 2.9900])
    """
    positions = log_probabilities_by_position(logits, sigma)
    candidates = sigma.best_proofs(positions, targets, proofs, labels=labels).labels.cpu().numpy()
    if (impossible := candidates[:, 0, 0] < 0).any():
        raise ValueError(f"the logits rule out every proof of sample {impossible.argmax()}")
    wanted = len(candidates) * torch.cat(ratios_by_position(sigma, ratios)).numpy()
    columns = np.cumsum([0, *sigma.classes[:-1]])

    if proofs == 1:
        soft = np.zeros((len(candidates), len(wanted)))
        np.put_along_axis(soft, candidates[:, 0] + columns, 1, axis=1)
        slack = _next_slack(np.abs(soft.sum(0) - wanted).max())
    else:
        regrets = [position.amax(1, keepdim=True) - position for position in positions]
        costs = torch.cat(regrets, dim=1).clamp(max=_LARGEST_COST).cpu().numpy()
        soft, slack = _solve(costs, candidates, columns, wanted)
    return PseudoLabels(laid_out_like(torch.from_numpy(soft).split(sigma.classes, dim=1), logits), slack)


def _next_slack(least: float) -> float:
    return FIRST_SLACK + max(math.ceil(least - FIRST_SLACK - 1e-9), 0)


def _solve(costs: Vector, candidates: np.ndarray, columns: np.ndarray, wanted: Vector) -> tuple[Vector, float]:
    """Solve over the variables of `_constraints`: if the first ε fails, minimising ε finds the step that will not."""
    import highspy  # SciPy's wrapper of this solver would double the time

    matrix, least, greatest = _constraints(costs, candidates, columns, wanted)
    count, solver = matrix.shape[1], highspy.Highs()
    solver.silent()
    solver.setOptionValue("presolve", "off")
    solver.addVars(count, np.zeros(count), np.full(count, np.inf))
    solver.addRows(len(least), least, greatest, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)

    def minimise(objective: Vector, *slack: float) -> bool:
        solver.changeColsCost(count, np.arange(count, dtype=np.int32), objective)
        solver.changeColBounds(count - 1, *slack)
        solver.run()
        return solver.getModelStatus() == highspy.HighsModelStatus.kOptimal

    total_cost, slack = np.pad(costs.ravel(), (0, count - costs.size)), FIRST_SLACK
    solved = minimise(total_cost, slack, slack)
    if not solved and minimise(np.eye(1, count, count - 1)[0], slack, len(costs)):
        slack = _next_slack(solver.getObjectiveValue())
        solved = minimise(total_cost, slack, slack)
    if not solved:
        raise ConvergenceError(f"HiGHS did not solve the linear program: {solver.getModelStatus().name}")
    return np.reshape(solver.getSolution().col_value[: costs.size], costs.shape).clip(0, 1), slack


def _constraints(
    costs: Vector, candidates: np.ndarray, columns: np.ndarray, wanted: Vector
) -> tuple[sparse.csr_array, Vector, Vector]:
    """Return the matrix over (q, shortfalls, totals, ε), and each row's least and greatest value.

    A proof's α is written as the q of its costliest label less a shortfall. That label usually has the least q, so
    the simplex method starts with most shortfalls right, at 0, and each proof needs one row fewer.
    """
    width, arity = len(wanted), len(columns)
    samples, ranks = np.nonzero(candidates[:, :, 0] >= 0)
    members = samples[:, None] * width + columns + candidates[samples, ranks]  # each proof's q, as [proofs, arity]
    members = np.take_along_axis(members, np.argsort(-costs.ravel()[members], kind="stable"), axis=1)
    costliest, others = members[:, :1], members[:, 1:]
    q, link, label = np.arange(costs.size), np.arange(others.size).reshape(others.shape), np.arange(width)
    shortfall = len(q) + np.arange(len(samples))[:, None]
    total, epsilon = len(q) + len(samples) + label, len(q) + len(samples) + width
    instance = q // width * arity + np.searchsorted(columns, q % width, side="right") - 1

    # Each block of rows is its two limits, then (row, variable, coefficient) arrays that broadcast.
    blocks: list[Any] = [
        (1, 1, (instance, q, 1)),
        (0, np.inf, (link, others, 1), (link, costliest, -1), (link, shortfall, 1)),
        (1, np.inf, (samples[:, None], costliest, 1), (samples[:, None], shortfall, -1)),
        (0, 0, (q % width, q, 1), (label, total, -1)),
        (-np.inf, wanted, (label, total, 1), (label, epsilon, -1)),
        (wanted, np.inf, (label, total, 1), (label, epsilon, 1)),
    ]
    entries, limits, height = [], [], 0
    for least, greatest, *terms in blocks:
        row, variable, value = np.hstack([np.reshape(np.broadcast_arrays(*term), (3, -1)) for term in terms])
        rows = row.max(initial=-1) + 1
        entries.append([row + height, variable, value])
        limits.append([np.full(rows, limit, float) for limit in (least, greatest)])
        height += rows
    (row, variable, value), (least, greatest) = np.hstack(entries), np.hstack(limits)
    return sparse.csr_array((value, (row, variable)), dtype=float), least, greatest
