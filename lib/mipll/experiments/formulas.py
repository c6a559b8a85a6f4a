"""Handwritten formulas of lengths 1 to 7 together, learned from their values alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from mipll import semantic_loss, tasks
from mipll.datasets import Batch, LabelledImages, WeakSamples, random_affine
from mipll.experiments.cache import Cache
from mipll.experiments.readers import hwf
from mipll.models import ConvNet
from mipll.records import Outcome, digest
from mipll.tasks.formulas import MAX_LENGTH, SYMBOLS
from mipll.training import Objective, Schedule, predict, train
from mipll.training.evaluation import partial_accuracy, share_equal
from mipll.training.objectives import cross_entropy
from mipll.transitions import Transition

_HELD_OUT_EVERY = 5


@dataclass(frozen=True, kw_only=True)
class Settings(Schedule):
    """A `Schedule`, and:

    Attributes:
        distinct: Write the formulas with the split of distinct images, where no test image is a training one.
        width: That of the `ConvNet`.
        supervised: Train on the hidden labels instead: the ceiling for this network.
        validation: Hold out a fifth of the training formulas, and measure the values of those and not of the test's.
    """

    seed: int
    distinct: bool = False
    width: int = 16
    augment: bool = False
    supervised: bool = False
    validation: bool = False


def data_checksum(settings: Settings) -> str:
    data = hwf.load_formulas(distinct=settings.distinct)
    return digest([data.symbols.checksum, data.train.tolist(), data.test.tolist()])


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure a `history` of the share of formulas whose value is right, in all and `by_length`."""
    data, sigmas = hwf.load_formulas(distinct=settings.distinct), compile_lengths()
    rows, tested = data.train, (data.symbols.test, data.test)
    if settings.validation:
        held_out = torch.arange(len(rows)) % _HELD_OUT_EVERY == 0
        rows, tested = rows[~held_out], (data.symbols.train, rows[held_out])

    def evaluate(network: nn.Module) -> dict[str, Any]:
        predicted = predict(network, tested[0].images).argmax(1)
        symbols = {} if settings.validation else {"accuracy": share_equal(predicted, tested[0].labels)}
        return score(predicted, *tested, sigmas) | symbols

    history = fit(data.symbols.train, rows, sigmas, settings, evaluate=evaluate)
    return Outcome({"history": history, "network": f"ConvNet, width {settings.width}"}, data_checksum(settings))


def compile_lengths() -> dict[int, Transition]:
    return {length: tasks.formula_of(length) for length in range(1, MAX_LENGTH + 1, 2)}


def fit(
    symbols: LabelledImages, formulas: Tensor, sigmas: dict[int, Transition], settings: Settings, **options: Any
) -> list[dict[str, Any]]:
    """Train a new network on padded formulas, and return the history. The options are those of `train`."""
    parts = []
    for index in _by_length(formulas):
        hidden = symbols.labels[index]
        targets = hidden if settings.supervised else sigmas[index.shape[1]].apply(hidden)
        parts.append(WeakSamples(symbols.images, index, targets, random_affine if settings.augment else None))
    torch.manual_seed(settings.seed)
    network = ConvNet(len(SYMBOLS), width=settings.width, stride=2)
    objective = _AnyLength(None if settings.supervised else sigmas)
    return train(network, _Mixed(parts), objective, settings, seed=settings.seed, **options)


def score(
    predicted: Tensor, symbols: LabelledImages, formulas: Tensor, sigmas: dict[int, Transition]
) -> dict[str, Any]:
    """Return how often the images' predicted labels give a formula's value. Symbols that form no formula are wrong."""
    parts = {index.shape[1]: index for index in _by_length(formulas)}
    shares = {size: partial_accuracy(predicted[at], symbols.labels[at], sigmas[size]) for size, at in parts.items()}
    overall = sum(shares[size] * len(index) for size, index in parts.items()) / len(formulas)
    return {"partial_accuracy": overall, "by_length": shares}


def _by_length(formulas: Tensor) -> list[Tensor]:
    lengths = (formulas >= 0).sum(1)
    return [formulas[lengths == length, :length] for length in lengths.unique().tolist()]


@dataclass(frozen=True)
class _Mixed:
    """Each step takes its share of every length, so that batch normalisation sees about the same mix of symbols."""

    parts: list[WeakSamples]

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def to(self, device: torch.device) -> "_Mixed":
        return replace(self, parts=[part.to(device) for part in self.parts])

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[list[Batch]]:
        steps = math.ceil(len(self) / batch_size)
        epochs = [part.batches(math.ceil(len(part) / steps), generator) for part in self.parts]
        while batches := [batch for epoch in epochs if (batch := next(epoch, None))]:
            yield batches


class _AnyLength(Objective):
    """One pass of the network over a step's symbols, and then each length's own σ. With none, cross-entropy."""

    replayable = False

    def __init__(self, sigmas: dict[int, Transition] | None) -> None:
        self.sigmas = sigmas

    def __call__(self, model: nn.Module, batch: list[Batch]) -> Tensor:
        inputs = [part.inputs.flatten(0, 1) for part in batch]
        logits = model(torch.cat(inputs)).split([len(each) for each in inputs])
        return torch.cat([self._losses(scores, part) for scores, part in zip(logits, batch, strict=True)])

    def _losses(self, logits: Tensor, batch: Batch) -> Tensor:
        logits = logits.unflatten(0, batch.inputs.shape[:2])
        if self.sigmas is None:
            return cross_entropy(logits, batch.targets)
        return semantic_loss(logits, batch.targets, self.sigmas[logits.shape[1]])
