"""The baseline of Wang, Tsamoura and Roth (arXiv 2407.10000) on Smallest Parent."""

from collections import defaultdict
from functools import cache

import torch
from torch import Tensor

from mipll.transitions import Transition
from mipll.validation import with_doubles

_ALMOST_ONE = 1 - 1e-15


def noisy_or_loss(logits: Tensor, targets: Tensor, sigma: Transition) -> Tensor:
    """Return -log P(σ(y) = s), with every "or" computed as if its parts were independent.

    A result's proofs are grouped into products A × B of two sets of classes. A set has the probability 1 - Π(1 - p),
    and so has the result over its products. Under Smallest Parent, A and B are the parent's two subtrees, which gives
    -log(1 - (1 - A₁B₂)(1 - B₁A₂)). For two equal classes it is the cross-entropy of both.

    Args:
        logits: Scores of shape [batch, 2, classes].
        targets: Encoded partial labels of shape [batch].
        sigma: A transition of two positions with the same classes.

    >>> from mipll import tasks
    >>> sigma = tasks.smallest_parent()
    >>> noisy_or_loss(torch.zeros(2, 2, 10), sigma.encode(["cat", "pet"]), sigma).neg().exp()
    tensor([0.0100, 0.0199])
    """
    probabilities = with_doubles(logits).double().softmax(2)
    members = _products(sigma, probabilities.device)[sigma.indices(targets).to(probabilities.device)]
    result = _noisy_or(_noisy_or(members * probabilities[:, None]).prod(2))
    return -result.clamp(min=torch.finfo(result.dtype).tiny).log().to(logits)


def _noisy_or(probabilities: Tensor) -> Tensor:
    return -(-probabilities * _ALMOST_ONE).log1p().sum(-1).expm1()


@cache
def _products(sigma: Transition, device: torch.device) -> Tensor:
    """Return which classes belong to each set, as [results, products, 2, classes], padded with empty sets."""
    if sigma.arity != 2 or len(set(sigma.classes)) > 1:
        raise ValueError(f"the noisy-or loss needs a σ of two positions with the same classes, not {sigma}")
    classes = sigma.classes[0]
    members = torch.zeros(len(sigma.values), classes, 2, classes)
    for result, value in enumerate(sigma.values):
        partners, groups = defaultdict(list), defaultdict(list)
        for first, second in sigma.proofs(value):
            partners[first].append(second)
        for first, seconds in partners.items():
            groups[tuple(sorted(seconds))].append(first)
        for product, (shared, firsts) in enumerate(groups.items()):
            members[result, product, 0, firsts] = members[result, product, 1, list(shared)] = 1
    return members[:, members.any(3).any(2).any(0)].to(device)
