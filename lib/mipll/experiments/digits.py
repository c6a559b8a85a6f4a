"""LeNet on MNIST, under any built-in σ and any loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from mipll import tasks
from mipll.datasets import LabelledImages, draw, imbalanced_ratios, mnist, random_affine
from mipll.experiments.cache import Cache
from mipll.experiments.records import Outcome
from mipll.models import LeNet, PerPosition
from mipll.training import Objective, Schedule, SupervisedObjective, WeakObjective, predict, train
from mipll.training.evaluation import class_scores
from mipll.training.objectives import loss_named
from mipll.transitions import Transition

TASKS = {"sum": tasks.sum_of, "max": tasks.max_of, "product": tasks.product_of, "xor": tasks.xor_of}
TEST_SEED = 10_000


@dataclass(frozen=True, kw_only=True)
class Settings(Schedule):
    """A `Schedule`, and:

    Attributes:
        task: σ: sum, max, product or xor.
        classes: Only the digits below this are used.
        loss: A name that `loss_named` knows, or "supervised" for the ceiling that sees the hidden labels.
        ratios: The hidden label ratios, if they are not to follow from `imbalance`.
        test_images: How many test images to measure on. σ is measured on as many samples drawn from them.
        reuse: Other tasks to measure the trained network on.
        examples: How many test samples to keep, with their images and scores, for a figure.
    """

    seed: int
    task: str
    arity: int = 2
    classes: int = 10
    loss: str = "semantic"
    samples: int
    imbalance: float = 1
    ratios: Sequence[float] | None = None
    augment: bool = False
    test_images: int = 10_000
    reuse: Sequence[str] = field(default_factory=list)
    examples: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for task in (self.task, *self.reuse):
            if task not in TASKS:
                raise ValueError(f"there is no task {task!r}. Choose from {', '.join(TASKS)}")
        if self.loss != "supervised":
            loss_named(self.loss)

    def sigma(self, task: str | None = None) -> Transition:
        return TASKS[task or self.task](self.arity, self.classes)


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure a `history` of test accuracies at the chosen epochs. Its last entry also has the `confusion` counts."""
    data, sigma = mnist.load(), settings.sigma()
    ratios = settings.ratios or imbalanced_ratios(settings.classes, settings.imbalance)
    samples, hidden = draw(data.train, sigma, settings.samples, seed=settings.seed, ratios=ratios)
    samples = replace(samples, augment=random_affine if settings.augment else None)
    objective: Objective
    if settings.loss == "supervised":
        samples, objective = replace(samples, targets=hidden), SupervisedObjective()
    else:
        objective = WeakObjective(sigma, loss_named(settings.loss))

    test = _TestSet(data.test, settings, ratios)
    network = LeNet(settings.classes)
    model = PerPosition(sigma, [network])
    history = train(model, samples, objective, settings, seed=settings.seed, evaluate=lambda _: test.measure(network))
    for entry in history[:-1]:
        del entry["confusion"]
    measurements = {
        "history": history,
        "target_counts": torch.bincount(sigma.apply(hidden), minlength=len(sigma.values)),
        "reuse": {task: test.partial_accuracy(settings.sigma(task)) for task in settings.reuse},
        "examples": test.examples(settings.examples),
    }
    return Outcome(measurements, data.checksum)


class _TestSet:
    """Class accuracies use each test image once; σ is measured on samples with the training distribution."""

    def __init__(self, test: LabelledImages, settings: Settings, ratios: Any) -> None:
        kept = (test.labels < settings.classes).nonzero()[: settings.test_images, 0]
        self.images, self.labels = test.images[kept], test.labels[kept]
        self.sigma, self.classes = settings.sigma(), settings.classes
        rows = LabelledImages(torch.arange(len(kept)), self.labels)
        samples, self.hidden = draw(rows, self.sigma, settings.test_images, seed=TEST_SEED, ratios=ratios)
        self.index = samples.images[samples.index]
        self.logits = torch.empty(0)

    def measure(self, network: LeNet) -> dict[str, Any]:
        self.logits = predict(network, self.images)
        scores = class_scores(self.logits.argmax(1), self.labels, self.classes)
        return {"partial_accuracy": self.partial_accuracy(self.sigma), **scores}

    def partial_accuracy(self, sigma: Transition) -> Tensor:
        return (sigma.apply(self.logits.argmax(1)[self.index]) == sigma.apply(self.hidden)).double().mean()

    def examples(self, count: int) -> list[dict[str, Any]]:
        return [
            {
                "labels": self.labels[rows],
                "pixels": [image.numpy().tobytes().hex() for image in self.images[rows]],
                "probabilities": self.logits[rows].softmax(1),
            }
            for rows in self.index[:count]
        ]
