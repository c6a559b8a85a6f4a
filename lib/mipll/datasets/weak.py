"""Weakly labelled samples: M inputs and one target each, with no hidden label."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.datasets.labelled import LabelledImages, as_inputs
from mipll.transitions import Transition
from mipll.validation import as_count, as_ratios

# Inputs are prepared this many values at a time: few enough to stay in a CPU's cache, enough to keep a GPU busy.
_CHUNK_VALUES = {"cpu": 2**19, "cuda": 2**26}
_MAX_REDRAWS = 1_000


class Batch(NamedTuple):
    """Inputs [batch, arity, …] as floats, their targets, and their row numbers among the samples."""

    inputs: Tensor
    targets: Tensor
    rows: Tensor


@dataclass(frozen=True)
class WeakSamples:
    """All that the trainer sees of a data set.

    Attributes:
        images: A pool of uint8 images or float features.
        index: [samples, arity] rows of the pool.
        targets: One per sample.
        augment: Applied to float images afresh in every epoch, such as `random_affine`.
        weights: If given, an epoch draws samples with replacement in this proportion instead of shuffling them.
    """

    images: Tensor
    index: Tensor
    targets: Tensor
    augment: Callable[[Tensor, torch.Generator], Tensor] | None = None
    weights: Tensor | None = None

    def __post_init__(self) -> None:
        if self.index.ndim != 2 or len(self.index) != len(self.targets):
            raise ValueError(f"index must be [{len(self.targets)}, arity], not {list(self.index.shape)}")

    def __len__(self) -> int:
        return len(self.targets)

    def to(self, device: torch.device) -> "WeakSamples":
        return replace(
            self, images=self.images.to(device), index=self.index.to(device), targets=self.targets.to(device)
        )

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[Batch]:
        """Yield one epoch in random order."""
        if self.weights is None:
            order = torch.randperm(len(self), generator=generator)
        else:
            order = torch.multinomial(self.weights.cpu(), len(self), replacement=True, generator=generator)
        batch_values = batch_size * self.index.shape[1] * self.images[0].numel()
        per_chunk = max(1, _CHUNK_VALUES.get(self.images.device.type, _CHUNK_VALUES["cpu"]) // batch_values)
        for rows in order.to(self.images.device).split(per_chunk * batch_size):
            inputs = as_inputs(self.images.index_select(0, self.index[rows].flatten()))
            if self.augment:
                inputs = self.augment(inputs, generator)
            columns = (inputs.unflatten(0, (len(rows), -1)), self.targets[rows], rows)
            yield from map(Batch, *(column.split(batch_size) for column in columns))


def imbalanced_ratios(classes: int, imbalance: float, *, rarest_first: bool = True) -> Tensor:
    """Return class ratios that fall geometrically, by a factor of `imbalance` in all.

    >>> imbalanced_ratios(3, 4) * 7
    tensor([1., 2., 4.], dtype=torch.float64)
    """
    if not 1 <= imbalance < math.inf:
        raise ValueError(f"the imbalance ratio must be at least 1, which is balanced, not {imbalance}")
    sizes = imbalance ** torch.linspace(0, 1, as_count(classes, "classes"), dtype=torch.float64)
    return (sizes if rarest_first else sizes.flip(0)) / sizes.sum()


def draw(
    data: LabelledImages,
    sigma: Transition,
    samples: int,
    *,
    seed: int,
    ratios: Any = None,
    data_classes: Sequence[Sequence[int]] | None = None,
) -> tuple[WeakSamples, Tensor]:
    """Draw label vectors, then an image of each label with replacement.

    Vectors on which σ is undefined are drawn again.

    Args:
        data: The images to draw from.
        sigma: Gives the targets.
        samples: How many to draw.
        seed: The same seed gives the same samples.
        ratios: The hidden label ratios: one vector for all positions, or a sequence of one per position. By default
            they are uniform. See `imbalanced_ratios`.
        data_classes: Per classifier, the class of `data` that each of its labels stands for. By default, itself.

    Returns:
        The samples, and apart from them their hidden labels [samples, arity], which are for evaluation only.
    """
    random = np.random.default_rng(seed)
    hidden, targets = _draw_labels(sigma, as_count(samples, "samples"), _per_position(ratios, sigma), random)
    shown = hidden.copy()
    if data_classes is not None:
        for position, owner in enumerate(sigma.classifiers):
            shown[:, position] = np.asarray(data_classes[owner])[hidden[:, position]]
    labels = data.labels.cpu().numpy()
    sizes = np.bincount(labels, minlength=shown.max() + 1)
    if (lacking := shown[sizes[shown] == 0]).size:
        raise ValueError(f"σ reads class {lacking[0]}, but the data has no image of it")
    picks = np.argsort(labels, kind="stable")[(sizes.cumsum() - sizes)[shown] + random.integers(sizes[shown])]
    # The pool keeps the data's own order, so a row number says nothing about its label.
    used, index = np.unique(picks, return_inverse=True)
    pool = data.images[torch.from_numpy(used)]
    return WeakSamples(pool, torch.from_numpy(index.reshape(picks.shape)), targets), torch.from_numpy(hidden)


def _per_position(ratios: Any, sigma: Transition) -> list[np.ndarray]:
    if ratios is None:
        return [np.full(count, 1 / count) for count in sigma.classes]
    vectors = ratios if len(ratios) and np.ndim(ratios[0]) else [ratios] * sigma.arity
    if len(vectors) != sigma.arity:
        raise ValueError(f"ratios must be one vector, or one for each of the {sigma.arity} positions")
    return [as_ratios(vector, count).cpu().numpy() for vector, count in zip(vectors, sigma.classes, strict=True)]


def _draw_labels(
    sigma: Transition, samples: int, ratios: list[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, Tensor]:
    kept = np.empty((0, sigma.arity), dtype=np.int64)
    for _ in range(_MAX_REDRAWS):
        labels = np.stack([random.choice(len(vector), max(samples, 1_000), p=vector) for vector in ratios], axis=1)
        defined = (sigma.apply(labels) >= 0).view(len(labels), -1).all(1)
        kept = np.concatenate([kept, labels[defined.numpy()]])[:samples]
        if len(kept) == samples:
            return kept, sigma.apply(kept)
    raise ValueError(f"σ is defined on under 1 in {_MAX_REDRAWS:,} label vectors drawn with these ratios")
