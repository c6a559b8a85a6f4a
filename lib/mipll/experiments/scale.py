"""Long sums and long additions of MNIST digits, under the exact loss."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from mipll import tasks
from mipll.datasets import LabelledImages, WeakSamples, mnist, random_affine
from mipll.experiments.cache import Cache
from mipll.experiments.mnist_run import TEST_SEED, MnistRun, Sizes, data_checksum
from mipll.experiments.pooling import train_pooled
from mipll.models import ConvNet, PerPosition
from mipll.records import Outcome
from mipll.training import Schedule, SupervisedObjective, WeakObjective, distil, infer_labels, predict
from mipll.training.evaluation import partial_accuracy, share_equal
from mipll.training.recipe import strong_affine
from mipll.transitions import Transition
from mipll.validation import check_choice

__all__ = ["Settings", "data_checksum", "run"]

TASKS = {"sum": tasks.sum_of, "addition": tasks.addition_of}
STUDENT = Schedule(epochs=1, batch_size=128, learning_rate=0.004, decay=0.8, weight_decay=0.05)
STUDENT_WIDTH = 24
_MOST_PASSES, _PASS_EPOCHS, _LAST_PASS_EPOCHS = 5, 3, 25


@dataclass(frozen=True, kw_only=True)
class Settings(Sizes):
    """`Sizes`, and:

    Attributes:
        task: "sum" of `size` digits, or "addition" of two numbers of `size` digits.
        samples: How many. They take the training images in random order, and use all of them before any again.
            By default there are as many as use each image once.
        supervised: Train on the hidden labels instead: the ceiling for this network.
        pooled_step: If above 0, train on a sum by `train_pooled`, with this step. `batch_size` then counts images.
            With `augment`, the LeNet then goes on with augmented images, under the labels that it infers.
        student_epochs: If given, a `ConvNet` is then distilled from the LeNet, with augmentation, for the first of so
            many epochs. For each further number it infers the labels again by itself, and goes on.
        also_test: Further [task, size] pairs to measure the same network on.
    """

    task: str
    size: int
    samples: int | None = None  # type: ignore[assignment]
    supervised: bool = False
    augment: bool = False
    pooled_step: float = 0
    student_epochs: Sequence[int] = field(default_factory=list)
    also_test: Sequence[Sequence[str | int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.task, TASKS, "task")
        for epochs in self.student_epochs:
            replace(STUDENT, epochs=epochs)
        if self.pooled_step and (self.task != "sum" or self.supervised):
            raise ValueError("pooled_step is a setting of weakly supervised sums only")


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure the `history` of digit accuracy, the LeNet's `results` on each task and size, and the `student`.

    `live_units` counts those of the LeNet's 84 last hidden units that some training image still turns on.
    """
    data, sigma = mnist.load(), TASKS[settings.task](settings.size)
    one = MnistRun(sigma, replace(settings, samples=1, test_samples=1))
    (samples, hidden), (network,) = _deal(data.train, sigma, settings), one.model.networks
    if settings.pooled_step:
        started, plain = time.perf_counter(), replace(samples, augment=None)
        history = train_pooled(network, plain, sigma, settings, settings.pooled_step, settings.seed)
        if settings.augment:
            history[-1]["labels"] = _relabel(one.model, samples, sigma, settings)
        history[-1] |= {"seconds": time.perf_counter() - started, "accuracy": one.measure()["accuracy"]}
    else:
        objective = SupervisedObjective() if settings.supervised else WeakObjective(sigma)
        # A graph would keep a long addition's thin layers on the GPU, where they are slower than on the host.
        seen, capture = replace(samples, targets=hidden) if settings.supervised else samples, settings.task == "sum"
        fitted = one.fit(objective, seen, capture=capture)
        history = [{name: entry[name] for name in ("epoch", "loss", "seconds", "accuracy")} for entry in fitted]
    measured = {
        "results": _results(one.logits[0].argmax(1), one.test, settings),
        "images_per_epoch": len(samples.index.unique()) if settings.pooled_step else hidden.numel(),
        "live_units": (predict(network.get_submodule("features"), samples.images[:1_000]) > 0).any(0).sum(),
    }
    if settings.student_epochs:
        measured["student"] = _student(one, replace(samples, augment=strong_affine), settings)
    return one.outcome(history, **measured)


def _relabel(model: PerPosition, samples: WeakSamples, sigma: Transition, settings: Settings) -> list[dict[str, Any]]:
    """Distil a model into itself until its labels explain every target, and then at length. Score each pass."""
    passes: list[dict[str, Any]] = []
    for number in range(1, _MOST_PASSES + 1):
        labels, scores = _inferred(model, samples, sigma)
        passes.append(scores)
        is_last = scores["explained"] == 1 or number == _MOST_PASSES
        schedule = replace(settings, epochs=_LAST_PASS_EPOCHS if is_last else _PASS_EPOCHS)
        distil(model, labels, samples, sigma, schedule, seed=1_000 * settings.seed + 500 + number, capture=True)
        if is_last:
            break
    return passes


def _student(one: MnistRun, samples: WeakSamples, settings: Settings) -> dict[str, Any]:
    torch.manual_seed(settings.seed)
    teacher, student = one.model, PerPosition(one.sigma, [ConvNet(width=STUDENT_WIDTH)])
    passes, started = [], time.perf_counter()
    for number, epochs in enumerate(settings.student_epochs):
        if settings.supervised:
            labels = [torch.eye(10)[mnist.load().train.labels]]
        else:
            labels, scores = _inferred(teacher, samples, one.sigma)
            passes.append(scores)
        schedule, seed = replace(STUDENT, epochs=epochs), 1_000 * settings.seed + 4 + number
        distil(student, labels, samples, one.sigma, schedule, seed=seed, capture=True)
        teacher = student
    seconds, predicted = time.perf_counter() - started, predict(student.networks[0], one.test.images).argmax(1)
    return {
        "seconds": seconds,
        "labels": passes,
        "accuracy": share_equal(predicted, one.test.labels),
        "results": _results(predicted, one.test, settings),
    }


def _inferred(model: PerPosition, samples: WeakSamples, sigma: Transition) -> tuple[list[torch.Tensor], dict[str, Any]]:
    """Return soft labels, the share of the targets that they have `explained`, and for the record the share `right`."""
    labels = infer_labels(model, samples, sigma)
    likeliest, used = labels[0].argmax(1), samples.index.unique()
    return labels, {
        "right": share_equal(likeliest[used], mnist.load().train.labels[used]),
        "explained": share_equal(sigma.apply(likeliest[samples.index]), samples.targets),
    }


def _results(predicted: torch.Tensor, test: LabelledImages, settings: Settings) -> list[dict[str, Any]]:
    results = []
    for task, size in [(settings.task, settings.size), *settings.also_test]:
        tested = TASKS[str(task)](int(size))
        generator = torch.Generator().manual_seed(TEST_SEED)
        index = torch.randint(len(predicted), (settings.test_samples, tested.arity), generator=generator)
        accuracy = partial_accuracy(predicted[index], test.labels[index], tested)
        results.append({"task": task, "size": size, "accuracy": accuracy})
    return results


def _deal(data: LabelledImages, sigma: Transition, settings: Settings) -> tuple[WeakSamples, torch.Tensor]:
    needed = (settings.samples or len(data.labels) // sigma.arity) * sigma.arity
    generator = torch.Generator().manual_seed(settings.seed)
    decks = [torch.randperm(len(data.labels), generator=generator) for _ in range(0, needed, len(data.labels))]
    index = torch.cat(decks)[:needed].view(-1, sigma.arity)
    hidden = data.labels[index]
    return WeakSamples(
        data.images,
        index,
        sigma.apply(hidden.roll(int(settings.shuffled), 0)),
        random_affine if settings.augment else None,
    ), hidden
