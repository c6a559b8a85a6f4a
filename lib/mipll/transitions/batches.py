"""Conversion between the batch-first tensors that users hold and the layout of the sweep."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mipll.transitions.compile import check_labels
from mipll.transitions.diagram import Diagram
from mipll.transitions.semirings import safe_log
from mipll.transitions.values import unwrapped

Scores = Tensor | Sequence[Tensor]
"""[batch, arity, classes]; one [batch, classes] tensor per position; or for bits, [batch, arity] logits of class 1."""


def is_one_per_bit(scores: Scores, classes: Sequence[int]) -> bool:
    """Say whether every position is a bit, and has a single score."""
    return isinstance(scores, Tensor) and scores.ndim == 2 and (2,) * scores.shape[1] == tuple(classes)


def stack(scores: Scores, classes: Sequence[int]) -> Tensor:
    """Check the scores' shape, and return them as [batch, arity, most classes], padded with -inf.

    A bit's logit becomes the log-probabilities of 0 and 1, which serve as logits too.
    """
    if isinstance(scores, Tensor):
        is_stacked = scores.ndim == 3 and (scores.shape[2],) * scores.shape[1] == tuple(classes)
        if not is_stacked and not is_one_per_bit(scores, classes):
            raise ValueError(f"σ needs scores as {_expected(classes)}, but got shape {list(scores.shape)}")
    else:
        if not isinstance(scores, Sequence) or not all(isinstance(position, Tensor) for position in scores):
            raise ValueError(f"σ needs scores as torch tensors: {_expected(classes)}")
        shapes = [list(position.shape) for position in scores]
        if not shapes or shapes != [[*shapes[0][:1], count] for count in classes]:
            raise ValueError(f"σ needs scores as {_expected(classes)}, but got shapes {shapes}")
    if not (dtype := dtype_of(scores)).is_floating_point:
        raise ValueError(f"scores must be floats, not {dtype}")
    if not isinstance(scores, Tensor):
        padded = [torch.constant_pad_nd(each, (0, max(classes) - each.shape[1]), -math.inf) for each in scores]
        scores = torch.stack(padded, 1)
    scores = scores if scores.dtype == dtype else scores.to(dtype)
    return scores if scores.ndim == 3 else torch.nn.functional.logsigmoid(torch.stack([-scores, scores], 2))


def with_complements(probabilities: Scores, classes: Sequence[int]) -> Scores:
    """Turn bits' [batch, arity] probabilities of 1 into those of 0 and 1, and leave other layouts as they are."""
    if not isinstance(probabilities, Tensor) or not is_one_per_bit(probabilities, classes):
        return probabilities
    if is_readable(probabilities) and ((probabilities < 0) | (probabilities > 1)).any():
        raise ValueError("the bits' probabilities must be from 0 to 1. For logits, pass logits.sigmoid()")
    return torch.stack([1 - probabilities, probabilities], 2) if probabilities.is_floating_point() else probabilities


def widened(values: Tensor) -> Tensor:
    """Return values in the widest float type."""
    # Log-probabilities of long proofs reach thousands, where float32 would blur the posterior.
    return values.to(torch.float32 if values.is_mps else torch.float64)


def unstack(values: Tensor, like: Scores) -> Any:
    """Return [batch, arity, most classes] values in the float type of `like`, and as a list if it is one."""
    values = values.to(dtype_of(like))
    if isinstance(like, Tensor):
        return values
    return [values[:, position, : scores.shape[1]] for position, scores in enumerate(like)]


def unstack_probabilities(probabilities: Tensor, like: Scores) -> Any:
    """Return `unstack` of probabilities. A bit that had a single score gets only its probability of 1."""
    return unstack(probabilities[..., 1] if isinstance(like, Tensor) and like.ndim == 2 else probabilities, like)


def batch_last(scores: Tensor) -> Tensor:
    """Return stacked scores as [arity, most classes, batch], in the widest float type."""
    return widened(scores.permute(1, 2, 0).contiguous())


def to_weights(scores: Scores, classes: Sequence[int]) -> Tensor:
    return batch_last(stack(scores, classes))


def pad(positions: list[Tensor], value: float = 0.0) -> Tensor:
    """Stack [classes, batch] tensors into [arity, most classes, batch]."""
    return torch.nn.utils.rnn.pad_sequence(positions, batch_first=True, padding_value=value)


def unpad(weights: Tensor, diagram: Diagram) -> list[Tensor]:
    """Undo `pad`."""
    return [weight[: layer.shape[1]] for weight, layer in zip(weights.unbind(), diagram.layers, strict=True)]


def dtype_of(scores: Scores) -> torch.dtype:
    """Return the float type of a result: the scores' own, but at least float32 under autocast."""
    first = scores if isinstance(scores, Tensor) else scores[0]
    is_half = first.dtype in (torch.float16, torch.bfloat16)
    return torch.float32 if is_half and torch.is_autocast_enabled(first.device.type) else first.dtype


def as_list(items: Any, name: str) -> list[Any]:
    """Return the plain values in any container."""
    items = items.to_numpy() if hasattr(items, "to_numpy") else items  # a table yields its rows, and not its header
    items = items.tolist() if hasattr(items, "tolist") else items
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise ValueError(f"{name} must be a list, as in [{items!r}]")
    return [unwrapped(item) for item in items]


def as_labels(labels: Any, classes: Sequence[int]) -> Tensor:
    """Return valid [batch, arity] labels as a LongTensor."""
    labels = torch.as_tensor(labels)
    if labels.ndim != 2 or labels.shape[1] != len(classes) or labels.is_floating_point():
        raise ValueError(f"labels must be [batch, {len(classes)}] integers, not {labels.dtype} {list(labels.shape)}")
    labels = labels.long()
    if (outside := ((labels < 0) | (labels >= labels.new_tensor(classes))).any(1)).any():
        check_labels(tuple(labels[outside][0].tolist()), classes)
    return labels


def as_integers(values: Any, name: str) -> Tensor:
    """Return a tensor, an array or a list of integers as a LongTensor."""
    try:
        values = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be integers: {error}") from error
    if values.numel() and not is_integer(values):
        raise ValueError(f"{name} must be integers, not {values.dtype}")
    return values.long()


def as_known(labels: Any, classes: Sequence[int]) -> Tensor:
    """Return [batch, arity] known labels, with -1 where they are hidden, as a LongTensor."""
    labels = as_integers(labels, "labels")
    if labels.ndim != 2 or labels.shape[1] != len(classes):
        raise ValueError(f"labels must be [batch, {len(classes)}], with -1 where hidden, not {list(labels.shape)}")
    if is_readable(labels) and (wrong := (labels.numpy() < -1) | (labels.numpy() >= classes)).any():
        sample, position = np.argwhere(wrong)[0]
        raise ValueError(
            f"sample {sample} has the label {int(labels[sample, position])} at position {position}, "
            f"which takes a class from 0 to {classes[position] - 1}, or -1 if it is hidden"
        )
    return labels


def ruled_out(labels: Tensor, scores: Tensor) -> Tensor:
    """Return where known labels rule a class out, shaped like the scores."""
    known = labels.to(scores.device)[..., None]
    return (known != -1) & (known != torch.arange(scores.shape[-1], device=scores.device))


def is_readable(values: Tensor) -> bool:
    """Say whether looking at the values is free: it would stall a device, and a traced tensor has none."""
    return values.is_cpu and not torch.compiler.is_compiling() and not torch._C._are_functorch_transforms_active()


def is_integer(values: Tensor) -> bool:
    return not (values.is_floating_point() or values.is_complex() or values.dtype == torch.bool)


def check_logits(logits: Tensor, name: str) -> None:
    """Refuse rows that stand for no distribution. A single -inf is a class that is ruled out."""
    faulty = ~logits.amax(-1).isfinite()
    if faulty.any():
        raise ValueError(f"{name} hold NaN, +inf or only -inf in row {faulty.reshape(-1).nonzero()[0].item()}")


def check_positions(logits: Tensor) -> None:
    """Apply `check_logits` to each position of [batch, arity, classes] logits."""
    if not logits.amax(2).isfinite().all():
        for position, own in enumerate(logits.unbind(1)):
            check_logits(own, f"the logits at position {position}")


def check_targets(targets: Tensor, batch: int, outputs: int) -> Tensor:
    """Return [batch] integer targets or [batch, outputs] evidence, or raise with the sample at fault."""
    if not isinstance(targets, Tensor):
        raise ValueError(
            f"targets must be a tensor from sigma.encode(values) or sigma.observe, not a {type(targets).__name__}"
        )
    if targets.shape == (batch,) and is_integer(targets):
        return targets.long()
    if targets.shape != (batch, outputs) or is_integer(targets):
        raise ValueError(
            f"targets must be {batch} integers from sigma.encode(values), or evidence of shape {[batch, outputs]}, "
            f"but got {targets.dtype} of shape {list(targets.shape)}"
        )
    return check_evidence(targets, "sample")


def as_evidence(evidence: Tensor) -> Tensor:
    return evidence if evidence.dtype in (torch.float32, torch.float64) else evidence.float()


def check_evidence(evidence: Tensor, unit: str) -> Tensor:
    """Return likelihoods as floats, or raise with the sample or the bag whose row is at fault."""
    evidence = as_evidence(evidence)
    if is_readable(evidence) and len(evidence):
        rows = evidence.detach().numpy()
        if not (rows.min() >= 0 and (most := rows.max(1)).min() > 0 and most.max() < math.inf):
            row = (~(np.isfinite(rows) & (rows >= 0)).all(1) | ~rows.any(1)).argmax()
            raise ValueError(f"the evidence of {unit} {row} is negative, not finite or all 0")
    return evidence


def to_final(targets: Tensor, weights: Tensor, outputs: int) -> Tensor:
    """Return the log-weight that each sample gives each of σ's values, as [outputs, batch]."""
    targets = targets.to(weights.device)
    if targets.ndim == 2:
        return safe_log(targets.T.to(weights.dtype)).contiguous()
    return log_one_hot(targets, outputs, weights).T.contiguous()


def log_one_hot(places: Tensor, width: int, like: Tensor) -> Tensor:
    """Return [..., width] log-weights. A place outside the width allows nothing, where an index would halt a GPU."""
    chosen = places[..., None] == torch.arange(width, device=places.device)
    return like.new_full(chosen.shape, -math.inf).masked_fill(chosen, 0.0)


def _expected(classes: Sequence[int]) -> str:
    if set(classes) == {2}:
        return f"[batch, {len(classes)}, 2], or [batch, {len(classes)}] with one for each bit"
    if len(set(classes)) == 1:
        return f"[batch, {len(classes)}, {classes[0]}]"
    return f"a sequence of [batch, classes] tensors with {list(classes)} classes"
