"""Differentiation through argmax.

Both losses have the value L(z) = 1 - P(σ(z) = s) at the one-hot argmax z, which is the 0-1 partial loss. They differ in
the surrogate gradient that they hand to the logits. The arguments are `semantic_loss`'s.
"""

import math
from typing import Any

import torch
from torch import Tensor

from mipll.losses._prepare import allowed, finish, prepare
from mipll.transitions import Transition, sweep
from mipll.transitions.batches import Scores, batch_last, pad, unpad
from mipll.transitions.diagram import Diagram
from mipll.transitions.semirings import REAL
from mipll.transitions.stochastic import check_deterministic


def straight_through_loss(logits: Scores, targets: Tensor, sigma: Transition, *, labels: Any = None) -> Tensor:
    """Return the 0-1 partial loss, and pass ∇L(z) back as if z were the softmax.

    Reference: Mihaylova, Niculae and Martins, EMNLP 2020, who call this variant STE-S.

    >>> from mipll import tasks
    >>> sigma = tasks.sum_of(2)
    >>> straight_through_loss(torch.eye(10)[[2, 3]].expand(2, 2, 10), sigma.encode([5, 6]), sigma)
    tensor([0., 1.])
    """
    _, weights, value, _, slope = _at_argmax(logits, targets, sigma, labels)
    return finish(_with_gradient(value, weights.exp(), slope), logits)


def spigot_loss(
    logits: Scores, targets: Tensor, sigma: Transition, *, step_size: float = 1.0, labels: Any = None
) -> Tensor:
    """Return the 0-1 partial loss, and pass z - Π(z - η∇L(z)) back to the logits, Π projecting on the simplex.

    `step_size` is η. Reference: Peng, Thomson and Smith, ACL 2018.
    """
    if not 0 < step_size < math.inf:
        raise ValueError(f"step_size must be a finite number above 0, not {step_size}")
    diagram, _, value, chosen, slope = _at_argmax(logits, targets, sigma, labels)
    improved = pad([_project(point) for point in unpad(chosen - step_size * slope, diagram)])
    scores = batch_last(sigma.pose(logits, targets).scores).nan_to_num(nan=math.nan, neginf=0.0)
    return finish(_with_gradient(value, scores, chosen - improved), logits)


def _at_argmax(
    logits: Scores, targets: Tensor, sigma: Transition, labels: Any
) -> tuple[Diagram, Tensor, Tensor, Tensor, Tensor]:
    """Return the diagram, the log-probabilities, L(z), z and ∇L(z). L is NaN where the logits are no distribution."""
    check_deterministic(sigma)
    diagram, weights, final = prepare(logits, targets, sigma)
    agrees = 1.0 if labels is None else allowed(logits, targets, sigma, labels).exp()
    with torch.inference_mode(False), torch.enable_grad():
        chosen = torch.zeros_like(weights).scatter(1, weights.argmax(1, keepdim=True), 1.0).requires_grad_()
        truths = unpad(chosen * (torch.ones_like(chosen) * agrees), diagram)
        value = 1 - sweep.backward(diagram, truths, final.detach().exp(), REAL)[0][0]
        (slope,) = torch.autograd.grad(value.sum(), chosen)
    value = value.detach().masked_fill(weights.isnan().flatten(0, 1).any(0), math.nan)
    return diagram, weights, value, chosen.detach(), slope


def _with_gradient(value: Tensor, source: Tensor, gradient: Tensor) -> Tensor:
    return value + ((source - source.detach()) * gradient).sum((0, 1))


def _project(points: Tensor) -> Tensor:
    """Return the nearest point of the simplex to each column."""
    ranks = torch.arange(1, len(points) + 1, dtype=points.dtype, device=points.device)
    thresholds = (points.sort(0, descending=True).values.cumsum(0) - 1) / ranks[:, None]
    return (points - thresholds.amax(0)).relu()
