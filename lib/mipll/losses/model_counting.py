"""Losses based on weighted model counting."""

from typing import Any

import torch
from torch import Tensor

from mipll.losses._prepare import allowed, check_truths, finish, prepare
from mipll.transitions import Transition, proofs
from mipll.transitions.batches import Scores, batch_last, unpad
from mipll.transitions.derivatives import evaluate
from mipll.transitions.semirings import LOG
from mipll.validation import as_count


def semantic_loss(
    logits: Scores, targets: Tensor, sigma: Transition, *, top_k: int | None = None, labels: Any = None
) -> Tensor:
    """Return -log P(σ(y) = s) for each sample, with each y_i drawn from softmax(logits[:, i]).

    The gradient in the logits is softmax - posterior. Both stay exact where probabilities underflow. A target that
    logits of -inf rule out costs inf, with a gradient of 0. Reference: Xu et al., ICML 2018.

    Args:
        logits: Scores of shape [batch, arity, classes], or one [batch, classes] tensor per position. Where every
            position is a bit they may be [batch, arity], and y_i is then 1 with probability sigmoid(logits[:, i]).
        targets: Encoded partial labels of shape [batch], or the evidence from `sigma.observe`, which gets a gradient.
        sigma: The transition that produced them.
        top_k: Sum only the k most probable proofs, as Huang et al., NeurIPS 2021, do. This bounds the loss from above.
        labels: Those that are known, as [batch, arity] with -1 where hidden. The loss is then -log P(s, known labels).

    >>> from mipll import tasks
    >>> sigma = tasks.sum_of(2)
    >>> semantic_loss(torch.zeros(2, 2, 10), sigma.encode([0, 9]), sigma).neg().exp()
    tensor([0.0100, 0.1000])
    """
    if top_k is None:
        posed = sigma.pose(logits, targets)
        if labels is None:
            return evaluate(posed, as_loss=True)
        weights = batch_last(posed.scores).log_softmax(1) + allowed(logits, targets, sigma, labels)
        return finish(-evaluate(posed._replace(scores=weights.permute(2, 0, 1)), as_loss=False), logits)
    diagram, weights, final = prepare(logits, targets, sigma, labels)
    best = proofs.best(diagram, unpad(weights, diagram), final, as_count(top_k, "top_k"))
    return finish(-LOG.sum(best.log_probabilities, 1), logits)


def top1_bce_loss(logits: Scores, targets: Tensor, sigma: Transition, *, labels: Any = None) -> Tensor:
    """Score every result by its best proof, and return the mean binary cross-entropy against the observed one.

    This is the baseline "SL" of Wang, Tsamoura and Roth, arXiv 2407.10000. The arguments are `semantic_loss`'s. Of
    the results that an observation allows, the best one is the observed one and the others do not count.

    >>> from mipll import tasks
    >>> sigma = tasks.max_of(2, classes=2)
    >>> top1_bce_loss(torch.zeros(1, 2, 2), sigma.encode([1]), sigma)  # -(log 3/4 + log 1/4) / 2
    tensor([0.8370])
    """
    results = len(sigma.values)
    diagram, weights, final = prepare(logits, targets, sigma)
    check_truths(final)
    best = accepted = proofs.best_of_each(diagram, weights)
    if labels is not None:
        accepted = proofs.best_of_each(diagram, weights + allowed(logits, targets, sigma, labels))
    # A wrong result that is certain to the last bit would cost inf.
    rejected = best.clamp(max=-torch.finfo(best.dtype).eps).expm1().neg().log()
    return finish(-((accepted + final).amax(0) + torch.where(final == LOG.zero, rejected, 0).sum(0)) / results, logits)
