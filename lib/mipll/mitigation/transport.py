"""CAROT: adjust a classifier's scores towards given class ratios by optimal transport."""

import math
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mipll.mitigation.newton import ConvergenceError, Expansion, Vector, minimise, ratio_penalty
from mipll.validation import as_count, as_probabilities, as_ratios, with_doubles

_BLOCK_ENTRIES = 2**16  # A block stays in the processor's cache for a whole pass over it.
_CUDA_BLOCK_ENTRIES = 2**25
_NEGLIGIBLE = -80.0  # exp is slow far below this, and the result vanishes beside 1 anyway.


def carot(
    probabilities: ArrayLike | Tensor,
    ratios: ArrayLike | Tensor,
    tau: float = 1.0,
    eta: float = 1.0,
    *,
    tolerance: float = 1e-9,
    max_iterations: int = 200,
) -> Tensor:
    """Return the Q that minimises ⟨-log P, Q⟩ + τ KL(Qᵀ1 ‖ n r) - η H(Q), subject to Q1 = 1.

    This is robust semi-constrained optimal transport (Le et al., NeurIPS 2021), as Wang,
    Tsamoura and Roth use it (arXiv 2407.10000). The optimum is Q = softmax((log P + v) / η), with
    one shift per class, v = -τ log(Qᵀ1 / n r). Newton's method finds v in the log domain, in a
    few passes over the rows.

    A zero in P stays zero, which is the way to rule a class out. A ratio of 0 is most often an
    estimate for a class that was not seen, so that class is asked to keep the share that it has in P.
    The rows are adjusted together, so they should be a fair sample of the data.

    Args:
        probabilities: P, of shape [rows, classes]. Each row sums to 1.
        ratios: r, the share of the rows that each class should get, of shape [classes].
        tau: How much r counts. At 0 it is ignored; as τ grows the class shares approach r.
        eta: The entropy's weight. Below 1 it sharpens the rows, and above 1 it flattens them.
        tolerance: The error allowed in each class's share of the rows.
        max_iterations: Newton steps allowed for each η on the way down from 1.

    Returns:
        Q, with P's shape, device and floating-point type. It carries no gradient.

    Raises:
        ConvergenceError: If the steps run out first.

    >>> carot([[0.9, 0.1], [0.6, 0.4], [0.55, 0.45]], [1 / 3, 2 / 3])[:, 0].numpy().round(4)
    array([0.8042, 0.4063, 0.358 ])
    """
    given = as_probabilities(probabilities).detach()
    scores = with_doubles(given)
    shares = as_ratios(ratios, scores.shape[1]).detach().to(scores.device)
    max_iterations = as_count(max_iterations, "max_iterations")
    if not 0 <= tau < math.inf:
        raise ValueError(f"tau must be finite and at least 0, not {tau}")
    if not 0 < eta < math.inf:
        raise ValueError(f"eta must be finite and above 0, not {eta}")

    entries = _CUDA_BLOCK_ENTRIES if scores.is_cuda else _BLOCK_ENTRIES
    block_rows = max(entries // len(shares), 1)
    # Classes come first, so that sums over them run along whole rows of memory.
    blocks = [
        block.T.to(torch.float64, memory_format=torch.contiguous_format, copy=True).log_()
        for block in scores.split(block_rows)
    ]
    shifts = torch.zeros_like(shares)
    if tau > 0 and len(scores):
        totals = (block.sum(0, dtype=torch.float64) for block in scores.split(block_rows))
        held = sum(totals, next(totals)) / len(scores)
        shares = torch.where(shares > 0, shares * (held @ (shares > 0).double()), held)
        classes = (shares > 0) & (held > 0)
        movable = blocks if classes.all() else [block[classes] for block in blocks]
        solved = _solve(movable, shares[classes].log().cpu().numpy(), tau, eta, tolerance, max_iterations)
        shifts[classes] = torch.from_numpy(solved).to(shifts)

    adjusted = torch.empty_like(scores)
    for block, rows in zip(blocks, adjusted.split(block_rows), strict=True):
        rows.copy_(block.add_(shifts[:, None]).div_(eta).softmax(0).T)
    return adjusted.to(given.device)


def _solve(
    blocks: list[Tensor],
    log_ratios: Vector,
    tau: float,
    eta: float,
    tolerance: float,
    max_iterations: int,
) -> Vector:
    """Minimise the dual. It is nearly piecewise linear at small η, so come down in stages."""
    shifts = np.zeros_like(log_ratios)
    stages = max(math.ceil(-math.log10(eta)), 0)
    for stage in range(stages, -1, -1):
        smoothing = eta * 10**stage
        shifts, error = minimise(
            partial(_dual, blocks, log_ratios, tau, smoothing),
            shifts,
            radius=10 * smoothing,
            tolerance=max(tolerance, 1e-5) if stage else tolerance,
            max_iterations=max_iterations,
        )
    if not error <= tolerance:
        raise ConvergenceError(
            f"CAROT has not converged at tau={tau:g}, eta={eta:g}: after {max_iterations} steps a "
            f"class's share is off by {error:.1e}; raise max_iterations, tolerance or eta"
        )
    return shifts


def _dual(blocks: list[Tensor], log_ratios: Vector, tau: float, eta: float, shifts: Vector) -> Expansion:
    """Expand η mean(logsumexp((log P + v) / η)) + τ logsumexp(log r - v / τ) around v."""
    offsets = torch.from_numpy(shifts / eta).to(blocks[0])[:, None]
    total, products = offsets.new_zeros(()), offsets.new_zeros(len(shifts), len(shifts))
    for block in blocks:
        plan = torch.add(offsets, block, alpha=1 / eta)
        peaks = plan.amax(0)
        sums = plan.sub_(peaks).clamp_(min=_NEGLIGIBLE).exp_().sum(0)
        plan.mul_(sums.reciprocal())
        total += sums.log_().add_(peaks).sum()
        products.addmm_(plan, plan.T)
    rows = sum(block.shape[1] for block in blocks)
    moments = products.cpu().numpy() / rows
    shares = moments.sum(1)
    penalty = ratio_penalty(shifts, log_ratios, tau)
    return Expansion(
        eta * total.item() / rows + penalty.value,
        shares + penalty.gradient,
        (np.diag(shares) - moments) / eta + penalty.hessian,
    )
