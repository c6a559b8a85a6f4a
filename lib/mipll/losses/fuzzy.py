"""Fuzzy logic: 1 minus the truth of "σ(y) = s", with class probabilities as truth values.

The formula is the full disjunctive normal form: one conjunction y_1 = a_1 ∧ … ∧ y_M = a_M per proof a of s. Only
Gödel's logic is a semiring; under the other two, an equivalent formula would give another value.
An observation's formula has the proofs of every result that it allows, each with that result's likelihood as one more
conjunct. The arguments are `semantic_loss`'s. Reference: Serafini and Garcez, arXiv 1606.04422.
"""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

from mipll.losses._prepare import check_truths, finish, prepare
from mipll.transitions import Transition, proofs, sweep
from mipll.transitions.batches import Scores, unpad
from mipll.transitions.semirings import GODEL, LOG
from mipll.transitions.stochastic import check_deterministic

_LISTED_PROOFS = 8
_SERIES_TERMS = 16


def godel_loss(logits: Scores, targets: Tensor, sigma: Transition, *, labels: Any = None) -> Tensor:
    """Return 1 - max over proofs of min_i p_i(a_i).

    >>> from mipll import tasks
    >>> sigma = tasks.sum_of(2)
    >>> godel_loss(torch.zeros(1, 2, 10), sigma.encode([9]), sigma)
    tensor([0.9000])
    """
    diagram, weights, final = prepare(logits, targets, sigma, labels)
    check_truths(final)
    truth = sweep.backward(diagram, unpad(weights.exp(), diagram), final.exp().masked_fill(final == 0, 2), GODEL)[0][0]
    return finish(1 - truth, logits)


def product_loss(logits: Scores, targets: Tensor, sigma: Transition, *, labels: Any = None) -> Tensor:
    """Return the product over proofs of 1 - Π_i p_i(a_i), without listing the proofs.

    Its logarithm is -Σ_n S_n / n, where S_n sums the proofs' probabilities to the power n and is one sweep. The 8 best
    proofs are taken apart. The others have probabilities of at most 1/9, so 16 terms reach float64's precision.

    >>> from mipll import tasks
    >>> sigma = tasks.sum_of(2)
    >>> product_loss(torch.zeros(1, 2, 10), sigma.encode([9]), sigma)  # 0.99 ** 10
    tensor([0.9044])
    """
    diagram, weights, final = prepare(logits, targets, sigma, labels)
    check_truths(final)
    listed = proofs.best(diagram, unpad(weights, diagram), final, _LISTED_PROOFS).log_probabilities
    powers = torch.arange(1, _SERIES_TERMS + 1, dtype=weights.dtype, device=weights.device)
    raised = unpad((weights[..., None] * powers).flatten(2), diagram)
    sums = sweep.backward(diagram, raised, (final[..., None] * powers).flatten(1), LOG)[0].exp()
    unlisted = sums.view(-1, _SERIES_TERMS) - (listed[..., None] * powers).exp().sum(1)
    # Tensor.prod looks for zeros on the host in its backward pass, which would stall a GPU.
    return finish(reduce(torch.mul, (1 - listed.exp()).unbind(1)) * (-(unlisted / powers).sum(1)).exp(), logits)


def lukasiewicz_loss(logits: Scores, targets: Tensor, sigma: Transition, *, labels: Any = None) -> Tensor:
    """Return 1 - min(1, Σ over proofs of max(0, Σ_i p_i(a_i) - (M - 1))).

    A label other than the argmax has a probability of at most 1/2, so a proof with two of them is false. That leaves
    at most 1 + Σ_i (c_i - 1) true ones, which are the best by their sums. The loss is flat at 1 while there is none.

    >>> from mipll import tasks
    >>> sigma = tasks.sum_of(2, classes=2)
    >>> lukasiewicz_loss(torch.tensor([[[0.9, 0.1], [0.2, 0.8]]]).log(), sigma.encode([1]), sigma)
    tensor([0.3000])
    """
    check_deterministic(sigma)
    diagram, weights, final = prepare(logits, targets, sigma, labels)
    check_truths(final)
    candidates = 1 + sum(count - 1 for count in sigma.classes)
    shortfalls = -proofs.best(diagram, unpad(weights.exp() - 1, diagram), final.exp() - 1, candidates)[1]
    return finish((1 - (1 - shortfalls).relu().sum(1)).relu(), logits)
