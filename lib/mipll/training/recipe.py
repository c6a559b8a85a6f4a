"""The recommended way to train when σ or the data leaves some classes poorly supervised."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets import BagSamples, WeakSamples, random_affine
from mipll.losses import semantic_loss
from mipll.mitigation import oversampling_weights, view_information
from mipll.mitigation.rare_classes import spare_classes
from mipll.training.asking import spread_labels
from mipll.training.objectives import BagObjective, Objective, check_samples
from mipll.training.renaming import rename_classes
from mipll.training.trainer import Schedule, train
from mipll.transitions import Aggregate, Transition
from mipll.transitions.batches import as_list
from mipll.transitions.positions import positions_by_classifier

Augment = Callable[[Tensor, torch.Generator], Tensor]

strong_affine = partial(random_affine, degrees=15.0, scale=0.15, shift=0.08)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The exact loss on two augmented views, with three steps against imbalance. The defaults are recommended.

    Attributes:
        oversampling: The `power` of `oversampling_weights`. 0 turns it off. Samples with their own `weights` keep them.
        information: The weight of `view_information`, which is maximised. 0 turns it off.
        guess: Let that term give inputs to the `spare_classes` too, whose names no result supports. By default, if
            there are several, the model is trained not to predict them.
        ramp: The share of the epochs over which that weight rises from 0, so that σ names the classes first.
        decay: The share of the steps, at the end, over which the learning rate falls to 0.
        rename: End with `rename_classes`, which swaps class names while that lowers the loss.
        augment: A random change of the inputs that keeps their class. The default suits handwriting, and gives way to
            the samples' own `augment`. Any other is applied after theirs.
    """

    oversampling: float = 0.5
    information: float = 0.5
    guess: bool = False
    ramp: float = 0.3
    decay: float = 0.3
    rename: bool = True
    augment: Augment = strong_affine

    def __post_init__(self) -> None:
        if not 0 <= self.information < math.inf:
            raise ValueError(f"information must be finite and at least 0, not {self.information}")
        for name in ("oversampling", "ramp", "decay"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, not {getattr(self, name)}")

    def train(
        self,
        model: nn.Module,
        samples: WeakSamples | BagSamples,
        sigma: Transition | Aggregate,
        *,
        epochs: int = 100,
        batch_size: int = 64,
        learning_rate: float = 1e-3,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """Train a `PerPosition` model in place; or, on `BagSamples` under an `Aggregate`, a network.

        The options and the result are those of `training.train`. Its last evaluation comes before the renaming.
        With a few known labels, it begins with `spread_labels`.
        """
        check_samples(samples, sigma)
        augment, weights = self._after(samples.augment), samples.weights
        if weights is None and self.oversampling:
            seen, labels = _kinds(samples) if isinstance(samples, BagSamples) else (samples.targets, samples.labels)
            weights = oversampling_weights(seen, power=self.oversampling, labels=labels)
        where = {name: options[name] for name in ("seed", "device", "progress") if name in options}
        spread_labels(model, replace(samples, augment=augment), sigma, **where)
        samples = replace(samples, weights=weights, augment=partial(_two_views, augment))
        spare = None
        if self.information and not self.guess and isinstance(samples, WeakSamples) and isinstance(sigma, Transition):
            spare = spare_classes(sigma, samples.targets, labels=samples.labels)
        objective = TwoViewObjective(sigma, self.information, self.ramp, spare)
        schedule = Schedule(epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, decay=self.decay)
        history = train(model, samples, objective, schedule, **options)
        if self.rename:
            rename_classes(model, replace(samples, augment=augment), sigma)
        return history

    def _after(self, own: Augment | None) -> Augment:
        if own is None or self.augment in (own, strong_affine):
            return own or self.augment
        return lambda inputs, generator: self.augment(own(inputs, generator), generator)


def _two_views(augment: Augment, inputs: Tensor, generator: torch.Generator) -> Tensor:
    return augment(inputs.repeat_interleave(2, dim=0), generator).unflatten(0, (-1, 2))


def _kinds(samples: BagSamples) -> tuple[Tensor, Tensor | None]:
    """Return a number for each bag, which bags with the same observation share, and its largest known label."""
    numbers: dict[str, int] = {}
    kinds = torch.tensor([numbers.setdefault(repr(each), len(numbers)) for each in as_list(samples.results, "results")])
    if samples.labels is None:
        return kinds, None
    return kinds, torch.full_like(kinds, -1).scatter_reduce(0, samples.bags, samples.labels, "amax")[:, None]


class TwoViewObjective(Objective):
    """The views' mean exact loss, less `weight` times their mutual information.

    The inputs are [batch, arity, 2, …], or for bags [rows, 2, …]. Where a classifier has several `spare` classes, each
    instance also costs -log P(none of them). A single one can be named by elimination.
    """

    def __init__(
        self, sigma: Transition | Aggregate, weight: float, ramp: float = 0.0, spare: list[Tensor] | None = None
    ) -> None:
        self.sigma, self.weight, self.ramp = sigma, weight, ramp
        self._groups = positions_by_classifier(sigma) if isinstance(sigma, Transition) else []
        self.replayable = isinstance(sigma, Transition)
        self._kept = [(~mask).nonzero()[:, 0] if mask.sum() > 1 else None for mask in spare or []]
        self._current = torch.tensor(float(weight))

    def start_epoch(self, model: nn.Module, epoch: int, epochs: int) -> None:
        # On the device and changed in place, so that a replayed step sees each epoch's weight.
        device = next(model.parameters()).device
        self._kept = [None if kept is None else kept.to(device) for kept in self._kept]
        self._current = self._current.to(device)
        self._current.fill_(self.weight * min(1, epoch / (self.ramp * epochs)) if self.ramp else self.weight)

    def __call__(self, model: nn.Module, batch: Any) -> Tensor:
        if isinstance(self.sigma, Aggregate):
            views = model(batch.inputs.movedim(1, 0).flatten(0, 1)).chunk(2)
            losses = torch.stack([BagObjective(self.sigma).losses(view, batch) for view in views]).mean(0)
            return losses - self._current * view_information(*views)
        logits = model(batch.inputs.movedim(2, 0).flatten(0, 1))
        labels = torch.cat([batch.labels] * 2) if hasattr(batch, "labels") else None
        losses = semantic_loss(logits, torch.cat([batch.targets] * 2), self.sigma, labels=labels).view(2, -1).mean(0)
        for owner, group in enumerate(self._groups if self.weight else []):
            scores = logits if isinstance(logits, Tensor) else torch.stack([logits[at] for at in group], dim=1)
            if self._kept and (kept := self._kept[owner]) is not None:
                scores = scores.log_softmax(2)[..., kept]
                losses = losses - scores.logsumexp(2).sum(1).view(2, -1).mean(0)
            losses = losses - self._current * view_information(*scores.flatten(0, 1).chunk(2))
        return losses
