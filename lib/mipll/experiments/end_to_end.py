"""A network that maps two images straight to their sum, and what is left of it when σ changes."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from mipll import tasks
from mipll.datasets import WeakSamples, draw, mnist
from mipll.experiments.cache import Cache
from mipll.experiments.mnist_run import MnistRun, Sizes, data_checksum
from mipll.models import LeNet
from mipll.records import Outcome
from mipll.tasks.named import TASKS
from mipll.training import Schedule, SupervisedObjective, predict, train
from mipll.transitions import Transition
from mipll.validation import check_choice

__all__ = ["Settings", "data_checksum", "run"]


@dataclass(frozen=True, kw_only=True)
class Settings(Sizes):
    """`Sizes`, the `new_task`, and the numbers of its own labelled pairs on which to fit a new head."""

    new_task: str = "product"
    new_samples: tuple[int, ...] = (100, 1_000)
    head_epochs: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.new_task, TASKS, "task")


class _PairClassifier(nn.Module):
    """Maps [batch, 2, …] inputs to [batch, 1, results] logits."""

    def __init__(self, encoder: nn.Module, width: int, sigma: Transition) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Sequential(nn.Linear(2 * width, 128), nn.ReLU(), nn.Linear(128, len(sigma.values)))

    def forward(self, pairs: Tensor) -> Tensor:
        return self.head(self.encoder(pairs.flatten(0, 1)).view(len(pairs), 1, -1))


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure the test `accuracy` on sums, and the `transfer` accuracy of a new head on the frozen features."""
    one, new = MnistRun(tasks.sum_of(2), settings), TASKS[settings.new_task](2, 10)
    encoder = LeNet(84)  # Its last layer serves as one more hidden one.

    def fit(model: nn.Module, samples: WeakSamples, sigma: Transition, schedule: Schedule, test: Tensor) -> float:
        samples = replace(samples, targets=sigma.indices(samples.targets)[:, None])
        train(model, samples, SupervisedObjective(), schedule, seed=settings.seed)
        predicted = predict(model, test[one.test_index])[:, 0].argmax(1)
        return (predicted == sigma.indices(sigma.apply(one.test_labels))).double().mean().item()

    accuracy = fit(_PairClassifier(encoder, 84, one.sigma), one.samples, one.sigma, settings, one.test.images)
    features, transfer = predict(encoder, one.test.images), []
    for count in settings.new_samples:
        samples, _ = draw(mnist.load().train, new, count, seed=settings.seed + 1)
        samples = replace(samples, images=predict(encoder, samples.images))
        torch.manual_seed(settings.seed)
        head, schedule = _PairClassifier(nn.Identity(), 84, new), Schedule(epochs=settings.head_epochs, decay=0.5)
        transfer.append(fit(head, samples, new, schedule, features))
    return Outcome({"accuracy": accuracy, "transfer": transfer}, mnist.CHECKSUM)
