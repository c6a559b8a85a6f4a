"""The loss that a transition matrix's left inverse gives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mipll.losses._prepare import prepare
from mipll.transitions import Transition
from mipll.transitions.batches import Scores, dtype_of
from mipll.transitions.stochastic import check_deterministic


def unbiased_loss(logits: Scores, targets: Tensor, sigma: Transition, *, inverses: Sequence[Any]) -> Tensor:
    """Return Σ_k Σ_y T_k⁺[y, s] · -log p_k(y), whose mean over the targets s is the supervised cross-entropy.

    T⁺ has negative entries, so on a finite sample the loss has no lower bound, and a network can overfit it without
    limit. Reference: van Rooyen and Williamson, JMLR 2018.

    Args:
        logits: Finite scores of shape [batch, arity, classes], or one [batch, classes] tensor per position.
        targets: Encoded partial labels of shape [batch].
        sigma: The transition that produced them.
        inverses: For each position, the [classes, values] left inverse of its `theory.position_matrix`.

    >>> from mipll import tasks, theory
    >>> sigma = tasks.sum_of(2, classes=2)
    >>> inverses = [theory.position_matrix(sigma, [0.5, 0.5], position=k).left_inverse() for k in range(2)]
    >>> unbiased_loss(torch.zeros(1, 2, 2), sigma.encode([0]), sigma, inverses=inverses)  # 2 log 2
    tensor([1.3863])
    """
    check_deterministic(sigma)
    _, weights, final = prepare(logits, targets, sigma)
    if targets.ndim != 1:
        raise ValueError("the unbiased loss needs one target per sample; for evidence use semantic_loss or em_loss")
    matrices = [torch.as_tensor(inverse, dtype=weights.dtype, device=weights.device) for inverse in inverses]
    shapes, expected = [tuple(matrix.shape) for matrix in matrices], [(c, len(sigma.values)) for c in sigma.classes]
    if shapes != expected:
        raise ValueError(f"inverses must hold one matrix per position, of shapes {expected}, not {shapes}")
    log_possible, columns = final.max(0)
    weights = sigma._by_position(weights, 0)
    terms = [
        (matrix[:, columns] * scores[: len(matrix)]).sum(0) for matrix, scores in zip(matrices, weights, strict=True)
    ]
    return (-torch.stack(terms).sum(0) - log_possible).to(dtype_of(logits))
