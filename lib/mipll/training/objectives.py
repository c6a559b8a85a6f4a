"""What the trainer minimises."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mipll import losses
from mipll.datasets import BagBatch, BagSamples, Batch, WeakSamples
from mipll.datasets.weak import known
from mipll.losses.bags import bag_loss
from mipll.transitions import Aggregate, Transition
from mipll.transitions.batches import Scores


class Objective(ABC):
    """Turns a model and a batch into losses. It may keep state, such as pseudo-labels or a temperature.

    Attributes:
        replayable: Whether every step does the same work on the device, so that `train` may `capture` it.
    """

    replayable = True

    def check(self, samples: Any) -> None:
        """Refuse samples whose faults a GPU would not name: by default, those that the objective's `sigma` does."""
        if isinstance(sigma := getattr(self, "sigma", None), Transition) and isinstance(samples, WeakSamples):
            check_samples(samples, sigma)

    def start_epoch(self, model: nn.Module, epoch: int, epochs: int) -> None:  # noqa: B027
        """Prepare for an epoch, counted from 0."""

    @abstractmethod
    def __call__(self, model: nn.Module, batch: Any) -> Tensor:
        """Return losses, whose mean the trainer minimises."""


class WeakObjective(Objective):
    """Any loss of (logits, targets, sigma). One that takes `progress` gets the share of the epochs that are done."""

    def __init__(self, sigma: Transition, loss: Callable[..., Tensor] = losses.semantic_loss) -> None:
        self.sigma, self.loss = sigma, loss
        self.replayable = "progress" not in inspect.signature(loss).parameters
        self._options: dict[str, float] = {}

    def start_epoch(self, model: nn.Module, epoch: int, epochs: int) -> None:
        if "progress" in inspect.signature(self.loss).parameters:
            self._options = {"progress": epoch / max(epochs - 1, 1)}

    def __call__(self, model: nn.Module, batch: Batch) -> Tensor:
        return self.loss(model(batch.inputs), batch.targets, self.sigma, **self._options, **known(batch))


class BagObjective(Objective):
    """`bag_loss` on `BagSamples`, for a network that maps [rows, …] inputs to [rows, classes] logits."""

    replayable = False

    def __init__(self, rule: Aggregate) -> None:
        self.rule = rule

    def __call__(self, model: nn.Module, batch: BagBatch) -> Tensor:
        return self.losses(model(batch.inputs), batch)

    def losses(self, logits: Tensor, batch: BagBatch) -> Tensor:
        try:
            return bag_loss(logits, batch.bags, batch.results, self.rule, labels=batch.labels)
        except ValueError as error:  # A user knows a bag by its number among the samples.
            message = re.sub(r"(?<=\bbag )\d+", lambda bag: str(int(batch.numbers[int(bag[0])])), str(error))
            raise type(error)(message) from None


class SupervisedObjective(Objective):
    """The ceiling: cross-entropy on samples whose targets are the [samples, arity] labels themselves."""

    _largest: Sequence[int] = ()  # each position's label

    def check(self, samples: Any) -> None:
        """Refuse a negative label now, and one past the model's classes at the first step."""
        if isinstance(samples, WeakSamples) and not samples.targets.is_floating_point():
            if (negative := (samples.targets < 0).view(len(samples), -1).any(1)).any():
                raise ValueError(f"sample {int(negative.nonzero()[0])} has a negative label")
            self._largest = samples.targets.view(len(samples), -1).amax(0).tolist()

    def __call__(self, model: nn.Module, batch: Batch) -> Tensor:
        logits = model(batch.inputs)
        for position, label in enumerate(self._largest):
            scores = logits[:, position] if isinstance(logits, Tensor) else logits[position]
            if label >= (classes := 2 if scores.ndim == 1 else scores.shape[-1]):
                raise ValueError(f"position {position} has the label {label}, but the model gives {classes} classes")
        return cross_entropy(logits, batch.targets if isinstance(logits, Tensor) else batch.targets.T)


def check_samples(samples: WeakSamples | BagSamples, sigma: Transition | Aggregate) -> None:
    """Refuse samples of the wrong kind, and name a sample whose target or known labels σ does not allow."""
    if isinstance(samples, BagSamples) != isinstance(sigma, Aggregate):
        raise ValueError("BagSamples go with an Aggregate, and WeakSamples with a Transition such as rule.at(size)")
    if isinstance(samples, WeakSamples) and isinstance(sigma, Transition):
        even: Scores = [torch.zeros(()).expand(len(samples), count) for count in sigma.classes]
        if len(set(sigma.classes)) == 1:  # in no memory
            even = torch.zeros(()).expand(len(samples), sigma.arity, sigma.classes[0])
        labels = None if samples.labels is None else samples.labels.cpu()
        sigma.pose(sigma.restrict(even, samples.targets.cpu(), labels), samples.targets.cpu())


def cross_entropy(logits: Scores, labels: Any) -> Tensor:
    """Return each sample's sum over its positions, for hard or soft labels that are laid out like the logits."""
    if isinstance(logits, Tensor) and logits.ndim == 2:  # one sigmoid for each bit
        return functional.binary_cross_entropy_with_logits(logits, labels.to(logits.dtype), reduction="none").sum(1)
    if isinstance(logits, Tensor):
        losses = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(0, 1), reduction="none")
        return losses.view(logits.shape[:2]).sum(1)
    pairs = zip(logits, labels, strict=True)
    return torch.stack([functional.cross_entropy(*pair, reduction="none") for pair in pairs]).sum(0)


def loss_named(name: str) -> Callable[..., Tensor]:
    """Return the loss that a setting names: `semantic` or `exact`, `top_3`, `top1_bce`, `godel` and so on."""
    if name == "exact":  # as the tables call it
        return losses.semantic_loss
    if name.startswith("top_") and name[4:].isdecimal():
        return partial(losses.semantic_loss, top_k=int(name[4:]))
    if f"{name}_loss" not in losses.__all__:
        known = ", ".join(loss.removesuffix("_loss") for loss in losses.__all__)
        raise ValueError(f"there is no loss {name!r}. Choose from exact, {known}, or top_K for a number K")
    return getattr(losses, f"{name}_loss")
