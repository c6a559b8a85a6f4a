"""The first and the last step of every loss."""

from typing import Any

import torch
from torch import Tensor

from mipll.transitions import Transition
from mipll.transitions.batches import Scores, batch_last, dtype_of, is_readable, stack, to_final, unstack
from mipll.transitions.diagram import Diagram
from mipll.transitions.likelihood import not_below_zero


def prepare(logits: Scores, targets: Tensor, sigma: Transition, labels: Any = None) -> tuple[Diagram, Tensor, Tensor]:
    """Return the diagram, log-probabilities [layers, classes, batch] and the targets' log-weights [values, batch].

    A class that a known label rules out gets log 0, and the others are not scaled up.
    """
    diagram, scores, observed = sigma.pose(logits, targets)
    weights = batch_last(scores).log_softmax(1)
    if labels is not None:
        weights = weights + allowed(logits, targets, sigma, labels)
    return diagram, weights, to_final(observed, weights, diagram.outputs)


def allowed(logits: Scores, targets: Tensor, sigma: Transition, labels: Any) -> Tensor:
    """Return [layers, classes, batch] log-weights: log 0 where a known label rules a class out, and otherwise 0."""
    even = unstack(torch.zeros_like(stack(logits, sigma.classes)), logits)
    scores = sigma.pose(sigma.restrict(even, targets, labels), targets).scores
    return batch_last(scores.masked_fill(scores.isfinite(), 0))  # a random σ poses weights of its own


def check_truths(final: Tensor) -> None:
    """Refuse likelihoods above 1, for a loss that takes them as truth values."""
    if is_readable(final) and (above := (final > 0).any(0)).any():
        raise ValueError(f"this loss needs likelihoods of at most 1, but sample {int(above.nonzero()[0])} has more")


def finish(losses: Tensor, logits: Scores) -> Tensor:
    return not_below_zero(losses).to(dtype_of(logits))
