"""The sweep of an associative σ as a tree of logarithmic depth, in log space and with no value read on the host.

Weights are [batch, positions, classes], and class 0 changes no result.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mipll.transitions.semirings import LOG

_CHUNK_VALUES = {True: 2**22, False: 2**26}  # on a CPU, and elsewhere
_KERNEL_FROM = 2**22  # terms; fewer are not worth the time to compile it


class Tree(NamedTuple):
    """How a node's weights come from its two children's, and a child's outside weights from its parent and sibling."""

    up: Callable[[Tensor, Tensor], Tensor]
    down: Callable[[Tensor, Tensor], Tensor]
    width: Callable[[Any, int], Any]
    """The number of results of so many positions and classes."""

    def log_distribution(self, weights: Tensor) -> Tensor:
        """Return every result's log-weight, as [batch, results]. It is differentiable any number of times."""
        return self.up(*self._levels(weights)[-1].unbind(2))[:, 0, : self.width(*weights.shape[1:])]

    def solve(self, weights: Tensor, final: Tensor) -> tuple[Tensor, Tensor]:
        """Return the total log-weight under [batch, results] final log-weights, and the posterior."""
        outside = final[:, None]
        for pairs in reversed(self._levels(weights)):
            outside = self.down(outside[:, : pairs.shape[1], None], pairs.flip(2)).flatten(1, 2)
        joint = weights + outside[:, : weights.shape[1]]
        total = joint[:, 0].logsumexp(1)
        return total, (joint - total.nan_to_num(nan=math.nan, neginf=0.0)[:, None, None]).exp()

    def _levels(self, nodes: Tensor) -> list[Tensor]:
        """Return each level's nodes as [batch, pairs, 2, results], from the leaves to the root's children."""
        levels: list[Tensor] = []
        while not levels or levels[-1].shape[1] > 1:
            nodes = self.up(*levels[-1].unbind(2)) if levels else nodes
            if nodes.shape[1] % 2:
                nodes = torch.cat([nodes, fit(nodes.new_zeros(len(nodes), 1, 1), nodes.shape[2])], 1)
            levels.append(nodes.unflatten(1, (nodes.shape[1] // 2, 2)))
        return levels


def best_summands(weights: Tensor, final: Tensor) -> Tensor:
    """Return the best labels for one sum's [positions, classes] log-weights, given each result's final log-weight.

    This is the tree of `SUM` with maxima in place of sums. On the way down, each node splits its result best.
    """
    levels = SUM._replace(up=_best_sum_up)._levels(weights[None])
    results = (fit(_best_sum_up(*levels[-1].unbind(2))[0], len(final)) + final).argmax(1)
    for pairs in reversed(levels):
        left, right = pairs[0].unbind(1)
        results = results[: len(left)]
        rests = results[:, None] - torch.arange(left.shape[1])
        inside = rests.clamp(0, right.shape[1] - 1)
        firsts = (left + right.gather(1, inside)).masked_fill(inside != rests, LOG.zero).argmax(1)
        results = torch.stack([firsts, results - firsts], 1).flatten()
    return results[: len(weights)]


def fit(weights: Tensor, width: int) -> Tensor:
    """Crop the last axis of log-weights, or extend it with log 0."""
    return torch.constant_pad_nd(weights, (0, width - weights.shape[-1]), LOG.zero)


def _log_sum(terms: Tensor) -> Tensor:
    return LOG.sum(terms, -1) if torch.is_grad_enabled() else terms.logsumexp(-1)  # its gradient is NaN at log 0


def _correlate(signal: Tensor, weights: Tensor) -> Tensor:
    """Return log Σ_j exp(signal[i + j] + weights[j]) for each i. An FFT would lose the tails."""
    if weights.is_cuda and signal.shape[-1] * weights.numel() >= _KERNEL_FROM and _kernel_can_run():
        from mipll.kernels.correlation import correlate

        return correlate(signal, weights)
    windows = signal.unfold(-1, weights.shape[-1], 1)
    chunks = windows.split(max(1, _CHUNK_VALUES[weights.is_cpu] // max(weights.numel(), 1)), -2)
    sums = [_log_sum(chunk + weights[..., None, :]) for chunk in chunks]
    return torch.cat(sums, -1) if len(sums) > 1 else sums[0]


def _kernel_can_run() -> bool:
    """The kernel has no derivative."""
    traced = torch.is_grad_enabled() or torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
    return not traced and _has_triton()


@cache
def _has_triton() -> bool:
    """Triton comes with PyTorch's CUDA build on Linux, and needs a C compiler and Python's headers to launch."""
    try:
        from mipll.kernels.correlation import correlate

        correlate(*torch.zeros(2, 1, 2, dtype=torch.float64, device="cuda"))
    except Exception as error:
        warnings.warn(f"long sums will be slower, since Triton cannot run here: {error}", stacklevel=2)
        return False
    return True


def _sum_up(left: Tensor, right: Tensor) -> Tensor:
    return _correlate(torch.constant_pad_nd(left, (left.shape[-1] - 1,) * 2, LOG.zero), right.flip(-1))


def _best_sum_up(left: Tensor, right: Tensor) -> Tensor:
    width = left.shape[-1]
    best = left.new_full((*left.shape[:-1], 2 * width - 1), LOG.zero)
    for result in (right > LOG.zero).flatten(0, -2).any(0).nonzero()[:, 0].tolist():
        best[..., result : result + width].clamp_(min=left + right[..., result, None])
    return best


def _sum_down(parent: Tensor, sibling: Tensor) -> Tensor:
    width = 2 * sibling.shape[-1] - 1
    return _correlate(parent if parent.shape[-1] == width else fit(parent, width), sibling)


def _max_up(left: Tensor, right: Tensor) -> Tensor:
    pairs, ruled_out = left[..., :, None] + right[..., None, :], left.new_full((left.shape[-1],) * 2, LOG.zero)
    return _log_sum(torch.cat([pairs + ruled_out.triu(1), pairs.mT + ruled_out.triu()], -1))


def _max_down(parent: Tensor, sibling: Tensor) -> Tensor:
    labels = torch.arange(sibling.shape[-1], device=sibling.device)
    return _log_sum(parent[..., torch.maximum(labels[:, None], labels)] + sibling[..., None, :])


SUM = Tree(_sum_up, _sum_down, lambda positions, classes: positions * (classes - 1) + 1)
MAX = Tree(_max_up, _max_down, lambda positions, classes: classes)
