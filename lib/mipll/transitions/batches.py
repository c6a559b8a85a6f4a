"""Conversion between the batch-first tensors that users hold and the layout of the sweep."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from mipll.transitions.likelihood import pad

Scores = Tensor | Sequence[Tensor]
"""[batch, arity, classes], or one [batch, classes] tensor per position."""


def to_weights(scores: Scores, classes: Sequence[int], *, padding: float = -math.inf) -> Tensor:
    """Check the scores' shape, and return them as [arity, most classes, batch] in the widest float type."""
    if isinstance(scores, Tensor):
        if scores.ndim != 3 or scores.shape[1] != len(classes) or set(classes) != {scores.shape[2]}:
            raise ValueError(f"σ needs scores as {_expected(classes)}, but got shape {list(scores.shape)}")
        weights = scores.permute(1, 2, 0)
    else:
        if not isinstance(scores, Sequence) or not all(isinstance(position, Tensor) for position in scores):
            raise ValueError(f"σ needs scores as torch tensors: {_expected(classes)}")
        shapes = [list(position.shape) for position in scores]
        if not shapes or shapes != [[*shapes[0][:1], count] for count in classes]:
            raise ValueError(f"σ needs scores as {_expected(classes)}, but got shapes {shapes}")
        weights = pad([position.T for position in scores], padding)
    if not weights.is_floating_point():
        raise ValueError(f"scores must be floats, not {weights.dtype}")
    # Log-probabilities of long proofs reach thousands, where float32 would blur the posterior.
    widest = torch.float32 if weights.device.type == "mps" else torch.float64
    return weights.to(widest, memory_format=torch.contiguous_format).contiguous()


def from_weights(weights: Tensor, like: Scores) -> Any:
    """Return [arity, most classes, batch] values in the layout and float type of `like`."""
    values = weights.permute(2, 0, 1).to(dtype_of(like))
    if isinstance(like, Tensor):
        return values
    return [values[:, position, : scores.shape[1]] for position, scores in enumerate(like)]


def map_scores(function: Callable[[Tensor], Tensor], scores: Scores) -> Any:
    """Apply a function of the class axis, which is last, in either layout."""
    return function(scores) if isinstance(scores, Tensor) else [function(position) for position in scores]


def dtype_of(scores: Scores) -> torch.dtype:
    return scores.dtype if isinstance(scores, Tensor) else scores[0].dtype


def check_targets(targets: Tensor, batch: int, outputs: int) -> Tensor:
    """Return [batch] target indices or [batch, outputs] evidence, or raise with the sample at fault.

    Values are checked on the CPU only, where looking at them does not stall a device.
    """
    if not isinstance(targets, Tensor):
        raise ValueError(f"targets must be a tensor from sigma.encode(values), not a {type(targets).__name__}")
    is_evidence = targets.ndim == 2 and (targets.is_floating_point() or targets.dtype == torch.bool)
    if is_evidence and targets.shape == (batch, outputs):
        if targets.is_cpu and not (valid := (targets.isfinite() & (targets >= 0)).all(1) & targets.any(1)).all():
            raise ValueError(f"the evidence of sample {int((~valid).nonzero()[0])} is negative, not finite or all 0")
        return targets.detach()
    if targets.shape != (batch,) or targets.is_floating_point() or targets.dtype == torch.bool:
        raise ValueError(
            f"targets must be {batch} integers from sigma.encode(values), or evidence of shape {[batch, outputs]}, "
            f"but got {targets.dtype} of shape {list(targets.shape)}"
        )
    targets = targets.long()
    if targets.is_cpu and (outside := (targets.numpy() < 0) | (targets.numpy() >= outputs)).any():
        sample = int(outside.argmax())
        raise ValueError(
            f"target {int(targets[sample])} of sample {sample} is not one that σ can produce: "
            f"sigma.encode(values) gives targets from 0 to {outputs - 1}"
        )
    return targets


def to_final(targets: Tensor, weights: Tensor, outputs: int) -> Tensor:
    """Return the log-weight that each sample gives each of σ's values, as [outputs, batch]."""
    targets = check_targets(targets, weights.shape[2], outputs).to(weights.device)
    if targets.ndim == 2:
        return targets.T.to(weights.dtype).log().contiguous()
    return weights.new_full((outputs, len(targets)), -math.inf).scatter_(0, targets[None], 0.0)


def _expected(classes: Sequence[int]) -> str:
    if len(set(classes)) == 1:
        return f"[batch, {len(classes)}, {classes[0]}]"
    return f"a sequence of [batch, classes] tensors with {list(classes)} classes"
