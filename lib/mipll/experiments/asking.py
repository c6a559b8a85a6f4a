"""A benchmark with a few known labels, which are asked for in rounds. The hidden labels answer the questions."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mipll.datasets import WeakSamples
from mipll.experiments.benchmarks import data_checksum
from mipll.experiments.cache import Cache
from mipll.experiments.methods import BenchmarkRun, Training
from mipll.models import PerPosition
from mipll.records import Outcome
from mipll.training import Schedule, evaluate, suggest_labels
from mipll.training.distilling import train_on_labels
from mipll.transitions import Transition
from mipll.validation import check_choice

__all__ = ["Settings", "data_checksum", "run"]

CHOICES = ("suggested", "random")
_STEPS_ALONE = 1_000


@dataclass(frozen=True, kw_only=True)
class Settings(Training):
    """A `Training`, and:

    Attributes:
        labels: How many inputs to ask about in all.
        batch: How many of them in each round. The model is trained afresh after every round.
        choice: `suggested` by `suggest_labels`, or `random`.
        alone: Train the last model on the answers alone, augmented, with no weak label.
        test_samples: Drawn from the test images with the training distribution.
    """

    labels: int
    batch: int = 10
    choice: str = "suggested"
    alone: bool = False
    test_samples: int = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.choice, CHOICES, "choice")
        if self.batch < 1 or self.labels < self.alone:
            raise ValueError("batch must be at least 1, and labels at least 0, or 1 if they are used alone")


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure the test accuracies, and count the `answers` by class."""
    one = BenchmarkRun(settings, cache)
    for asked in range(0, settings.labels, settings.batch):
        count = min(settings.batch, settings.labels - asked)
        model = one.trained() if settings.choice == "suggested" else None
        known = ask(model, one.samples, one.sigma, one.hidden, count, settings.choice, settings.seed + asked)
        one.samples = replace(one.samples, labels=known)
    answers = _answers(one.samples)
    model = _from_answers(one, answers) if settings.alone else one.trained()
    measured = evaluate(model, *one.draw("test", settings.test_samples), one.sigma)
    counts = answers[answers >= 0].bincount(minlength=one.sigma.classes[0])
    return Outcome({**measured, "answers": counts, "network": one.benchmark.network_name}, one.benchmark.checksum)


def ask(
    model: PerPosition | None,
    samples: WeakSamples,
    sigma: Transition,
    hidden: Tensor,
    count: int,
    choice: str,
    seed: int,
) -> Tensor:
    """Return the samples' known labels once `count` more inputs have been asked about."""
    answered = _answers(samples) >= 0
    if choice == "random":
        order = torch.randperm(len(answered), generator=torch.Generator().manual_seed(seed))
        rows = order[~answered[order]][:count]
    else:
        rows = suggest_labels(model, samples, sigma, count, seed=seed)
    answered[rows] = True
    return hidden.masked_fill(~answered[samples.index], -1)


def _answers(samples: WeakSamples) -> Tensor:
    """Return each input's known label, or -1."""
    answers = torch.full([len(samples.images)], -1)
    return answers if samples.labels is None else answers.index_put((samples.index,), samples.labels)


def _from_answers(one: BenchmarkRun, answers: Tensor) -> PerPosition:
    rows, pool = (answers >= 0).nonzero()[:, 0], replace(one.samples, augment=one.benchmark.augment)
    model, schedule = one.untrained(), Schedule(epochs=_STEPS_ALONE, decay=0.3)
    train_on_labels(model.networks[0], pool, rows, answers[rows], schedule, seed=one.settings.seed, progress=False)
    return model
