"""Weakly labelled samples: M inputs and one target each, with no hidden label."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.datasets.labelled import LabelledImages, as_inputs, as_pool
from mipll.transitions import Transition
from mipll.transitions.batches import as_integers
from mipll.validation import as_count, as_ratios

# Inputs are prepared this many values at a time: few enough to stay in a CPU's cache, enough to keep a GPU busy.
_CHUNK_VALUES = {"cpu": 2**19, "cuda": 2**26}
_MAX_REDRAWS = 1_000


class Batch(NamedTuple):
    """Inputs [batch, arity, …], their targets, and their row numbers among the samples."""

    inputs: Tensor
    targets: Tensor
    rows: Tensor


class LabelledBatch(NamedTuple):
    """A `Batch` of samples that have known labels."""

    inputs: Tensor
    targets: Tensor
    rows: Tensor
    labels: Tensor


@dataclass(frozen=True)
class WeakSamples:
    """All that the trainer sees of a data set. Arrays serve as tensors.

    Attributes:
        images: A pool of uint8 images, float features or token ids.
        index: [samples, arity] rows of the pool.
        targets: One per sample, or the evidence from `sigma.observe`.
        augment: Applied to float images afresh in every epoch, such as `random_affine`.
        weights: If given, an epoch draws samples with replacement in this proportion instead of shuffling them.
        labels: Those that are known, as [samples, arity] with -1 where hidden.
    """

    images: Tensor
    index: Tensor
    targets: Tensor
    augment: Callable[[Tensor, torch.Generator], Tensor] | None = None
    weights: Tensor | None = None
    labels: Tensor | None = None

    def __post_init__(self) -> None:
        try:
            targets = self.targets if isinstance(self.targets, Tensor) else torch.tensor(np.array(self.targets))
        except (TypeError, ValueError) as error:
            raise ValueError(f"targets must come from sigma.encode(values) or sigma.observe: {error}") from error
        self.__dict__.update(
            images=as_pool(self.images),
            index=as_integers(self.index, "index"),
            targets=targets,
            weights=as_weights(self.weights, len(targets)),
            labels=None if self.labels is None else as_integers(self.labels, "labels"),
        )
        if self.index.ndim != 2 or len(self.index) != len(self.targets):
            raise ValueError(f"index must be [{len(self.targets)}, arity], not {list(self.index.shape)}")
        if len(outside := ((self.index < 0) | (self.index >= len(self.images))).nonzero()):
            raise ValueError(
                f"sample {int(outside[0, 0])} has an index outside the {len(self.images)} rows of the pool"
            )
        if self.labels is not None and self.labels.shape != self.index.shape:
            raise ValueError(f"labels must be {list(self.index.shape)} like the index, not {list(self.labels.shape)}")

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def inputs(self) -> Tensor:
        """The pool, by the name that it has in `BagSamples`."""
        return self.images

    def to(self, device: torch.device) -> "WeakSamples":
        moved = copy.copy(self)  # `replace` would check the index again, and so stall a GPU
        names = ("images", "index", "targets", "labels")
        moved.__dict__.update({name: held.to(device) for name in names if (held := getattr(self, name)) is not None})
        return moved

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[Any]:
        """Yield one epoch in random order, each step a `Batch` or a `LabelledBatch`."""
        order = epoch_order(len(self), self.weights, generator)
        kind, given = (Batch, []) if self.labels is None else (LabelledBatch, [self.labels])
        batch_values = batch_size * self.index.shape[1] * self.images[0].numel()
        per_chunk = max(1, _CHUNK_VALUES.get(self.images.device.type, _CHUNK_VALUES["cpu"]) // batch_values)
        for rows in order.to(self.images.device).split(per_chunk * batch_size):
            inputs = as_inputs(self.images.index_select(0, self.index[rows].flatten()))
            if self.augment:
                inputs = self.augment(inputs, generator)
            columns = (inputs.unflatten(0, (len(rows), -1)), self.targets[rows], rows, *(each[rows] for each in given))
            yield from map(kind, *(column.split(batch_size) for column in columns))


def as_weights(weights: Any, samples: int) -> Tensor | None:
    """Return the samples' checked chances of being drawn."""
    if weights is None:
        return None
    chances = (weights if isinstance(weights, Tensor) else torch.tensor(np.array(weights, dtype=float))).cpu()
    if chances.shape != (samples,) or not (chances.isfinite() & (chances >= 0)).all() or not chances.any():
        raise ValueError(f"weights must be {samples} finite numbers from 0 up, and not all 0")
    return chances if chances.is_floating_point() else chances.double()


def epoch_order(samples: int, weights: Tensor | None, generator: torch.Generator) -> Tensor:
    if weights is None:
        return torch.randperm(samples, generator=generator)
    return torch.multinomial(weights, samples, replacement=True, generator=generator)


def known(batch: Any) -> dict[str, Any]:
    """Return the known labels of a batch or of samples as the `labels=` of a loss, or nothing if there are none."""
    return {} if getattr(batch, "labels", None) is None else {"labels": batch.labels}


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
    picks = pick_rows(as_integers(data.labels, "labels").cpu().numpy(), shown, random)
    # The pool keeps the data's own order, so a row number says nothing about its label.
    used, index = np.unique(picks, return_inverse=True)
    pool = as_pool(data.images)[torch.from_numpy(used)]
    return WeakSamples(pool, torch.from_numpy(index.reshape(picks.shape)), targets), torch.from_numpy(hidden)


def pick_rows(labels: np.ndarray, wanted: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return, for each wanted class, a random row of `labels` that holds it."""
    sizes = np.bincount(labels, minlength=wanted.max(initial=0) + 1)
    if (lacking := wanted[sizes[wanted] == 0]).size:
        raise ValueError(f"σ reads class {lacking[0]}, but the data has no image of it")
    return np.argsort(labels, kind="stable")[(sizes.cumsum() - sizes)[wanted] + random.integers(sizes[wanted])]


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
