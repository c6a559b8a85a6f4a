"""What the MNIST experiments share: samples of a σ, a LeNet for each classifier, and how they are measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets import LabelledImages, WeakSamples, draw, mnist
from mipll.models import LeNet, PerPosition
from mipll.records import Outcome
from mipll.training import Objective, Schedule, WeakObjective, predict, train
from mipll.training.evaluation import class_scores
from mipll.transitions import Transition
from mipll.transitions.positions import class_counts

TEST_SEED = 10_000


@dataclass(frozen=True, kw_only=True)
class Sizes(Schedule):
    """A `Schedule`, and:

    Attributes:
        samples: How many to train on.
        test_images: How many of the test images to measure on. Class accuracies use each once.
        test_samples: How many samples to draw from those, like the training ones, to measure σ's result on.
        shuffled: Give each sample another's target: a control, from which nothing can be learned.
    """

    seed: int
    samples: int
    test_images: int = 10_000
    test_samples: int = 5_000
    shuffled: bool = False


def data_checksum(settings: object) -> str:
    return mnist.CHECKSUM


class MnistRun:
    """One seed's data and networks.

    Args:
        sigma: Gives the targets.
        sizes: The settings.
        drawn_from: A σ with the same results that draws the labels instead, such as a partial one.
        data_classes: Per classifier, the digit that shows each label. By default, the label itself.
        ratios: The hidden label ratios. By default they are uniform.
    """

    def __init__(
        self,
        sigma: Transition,
        sizes: Sizes,
        *,
        drawn_from: Transition | None = None,
        data_classes: Sequence[Sequence[int]] | None = None,
        ratios: Any = None,
    ) -> None:
        data, self.sigma, self.sizes = mnist.load(), sigma, sizes
        self.digits = [list(digits) for digits in data_classes or map(range, class_counts(sigma))]
        self.test = LabelledImages(*(column[: sizes.test_images] for column in data.test))
        options = {"sigma": drawn_from or sigma, "ratios": ratios, "data_classes": self.digits}
        samples, self.hidden = draw(data.train, samples=sizes.samples, seed=sizes.seed, **options)
        self.samples = replace(samples, targets=sigma.apply(self.hidden.roll(int(sizes.shuffled), 0)))
        rows = LabelledImages(torch.arange(len(self.test.labels)), self.test.labels)
        test, self.test_labels = draw(rows, samples=sizes.test_samples, seed=TEST_SEED, **options)
        self.test_index = test.images[test.index]
        torch.manual_seed(sizes.seed)
        self.model = PerPosition(sigma, [LeNet(len(digits)) for digits in self.digits])
        self.logits: list[Tensor] = []

    def fit(
        self,
        objective: Objective | None = None,
        samples: WeakSamples | None = None,
        model: nn.Module | None = None,
        *,
        capture: bool = False,
    ) -> list[dict[str, Any]]:
        """Train, by default the run's own model on its samples with the exact loss, and return the history."""
        parts = model or self.model, samples or self.samples, objective or WeakObjective(self.sigma)
        return train(*parts, self.sizes, seed=self.sizes.seed, evaluate=self.measure, capture=capture)

    def measure(self, _: object = None) -> dict[str, Any]:
        """Return `partial_accuracy` and the first classifier's `class_scores`, and of several, all as `classifiers`."""
        self.logits = [predict(network, self.test.images) for network in self.model.networks]
        each = []
        for logits, digits in zip(self.logits, self.digits, strict=True):
            rows, labels = (self.test.labels[:, None] == torch.tensor(digits)).nonzero().T
            each.append(class_scores(logits[rows].argmax(1), labels, len(digits)))
        several = {"classifiers": each} if len(each) > 1 else {}
        return {"partial_accuracy": self.accuracy_of(self.sigma), **each[0], **several}

    def predicted(self) -> Tensor:
        """Return the test samples' labels as they were last measured."""
        labels = torch.stack([logits.argmax(1) for logits in self.logits])
        return labels[torch.tensor(self.sigma.classifiers), self.test_index]

    def accuracy_of(self, sigma: Transition) -> float:
        right = sigma.apply(self.predicted()) == sigma.apply(self.test_labels)
        return right.view(len(right), -1).all(1).double().mean().item()

    def outcome(self, history: Sequence[dict[str, Any]], **measurements: Any) -> Outcome:
        """Return the outcome, with `confusion` counts for the last epoch only."""
        early = [{name: value for name, value in entry.items() if name != "confusion"} for entry in history[:-1]]
        return Outcome({"history": [*early, history[-1]], **measurements}, mnist.CHECKSUM)
