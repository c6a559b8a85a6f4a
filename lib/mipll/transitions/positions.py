"""Moving between σ's positions and the classifiers that read them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mipll.transitions import Transition
from mipll.transitions.batches import Scores, check_positions, to_weights, unstack_probabilities
from mipll.validation import as_ratios


def positions_by_classifier(sigma: Transition) -> list[list[int]]:
    """Return the positions that each classifier reads."""
    owners = sigma.classifiers
    return [[at for at, owner in enumerate(owners) if owner == number] for number in range(max(owners) + 1)]


def class_counts(sigma: Transition) -> list[int]:
    """Return each classifier's number of classes."""
    return [sigma.classes[positions[0]] for positions in positions_by_classifier(sigma)]


def ratios_by_classifier(sigma: Transition, ratios: Any) -> list[Tensor]:
    """Check one vector of ratios, or one for each classifier where σ has several."""
    counts = class_counts(sigma)
    if len(counts) == 1:
        return [as_ratios(ratios, counts[0]).detach().cpu()]
    if not hasattr(ratios, "__len__") or len(ratios) != len(counts):
        raise ValueError(f"σ has {len(counts)} classifiers, so ratios must hold one vector for each")
    return [as_ratios(vector, count).detach().cpu() for vector, count in zip(ratios, counts, strict=True)]


def ratios_by_position(sigma: Transition, ratios: Any) -> list[Tensor]:
    """Return each position's ratios: its classifier's, renormalised over the classes that σ allows there."""
    shares = ratios_by_classifier(sigma, ratios)
    layers = zip(sigma.classifiers, sigma.diagram.layers, strict=True)
    allowed = [shares[owner].numpy() * (layer >= 0).any(0) for owner, layer in layers]
    for position, vector in enumerate(allowed):
        if not vector.any():
            raise ValueError(f"the ratios are 0 for every class that σ allows at position {position}")
    return [torch.from_numpy(vector / vector.sum()) for vector in allowed]


def log_probabilities_by_position(logits: Scores, sigma: Transition) -> list[Tensor]:
    """Check logits in either layout, and return one float64 [batch, classes] log-softmax per position."""
    weights = to_weights(logits, sigma.classes).detach()
    if not weights.shape[2]:
        raise ValueError("logits must hold at least one sample")
    check_positions(weights.permute(2, 0, 1))
    return [weight[:count].T for weight, count in zip(weights.log_softmax(1), sigma.classes, strict=True)]


def laid_out_like(positions: Sequence[Tensor], like: Scores) -> Any:
    """Return per-position probabilities with the layout, type and device of the scores that they came from."""
    if isinstance(like, Tensor):
        return unstack_probabilities(torch.stack(list(positions), dim=1), like).to(like)
    return [values.to(scores) for values, scores in zip(positions, like, strict=True)]


Names = tuple[tuple[str, ...], ...]


def as_names(names: Sequence[Any] | None, sigma: Transition) -> Names:
    """Return each classifier's class names, from one list, one list for each, or by default the classes' numbers."""
    counts = class_counts(sigma)
    if names is None:
        names = [range(count) for count in counts]
    groups = tuple(tuple(map(str, group)) for group in ([names] if isinstance(names[0], str) else names))
    if (given := [len(group) for group in groups]) != counts:
        raise ValueError(f"σ's classifiers have {counts} classes, but the names are for {given}")
    for group in groups:
        if "" in group or len(set(group)) < len(group):
            raise ValueError(f"each class needs a name of its own, but the names are {list(group)}")
    return groups
