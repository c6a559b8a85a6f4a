"""A loss, a method, a network and a data set of one's own. docs/guides/own-method.md shows how a grid names each."""

from dataclasses import replace
from typing import Any

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

from mipll import Transition, losses, semantic_loss, tasks, training
from mipll.datasets import LabelledImages, WeakSamples
from mipll.experiments.benchmarks import Benchmark


def focal(logits: Tensor, targets: Tensor, sigma: Transition, gamma: float = 2.0) -> Tensor:
    """The exact loss, with less weight on the samples whose result is already likely."""
    loss = semantic_loss(logits, targets, sigma)
    return (1 - loss.detach().neg().exp()) ** gamma * loss


def soft_then_hard(
    model: nn.Module, samples: WeakSamples, sigma: Transition, schedule: training.Schedule, share: float, **options: Any
) -> None:
    """Spend a share of the epochs on the exact loss, and the rest on the best proof alone."""
    first = max(1, round(share * schedule.epochs))
    for loss, epochs in ((semantic_loss, first), (losses.hard_em_loss, schedule.epochs - first)):
        if epochs:
            objective = training.WeakObjective(sigma, loss)
            training.train(model, samples, objective, replace(schedule, epochs=epochs), **options)


def perceptron(classes: int, width: int = 128) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(width), nn.ReLU(), nn.Linear(width, classes))


def small_digits(arity: int) -> Benchmark:
    """The maximum of 8 × 8 digits (Alpaydin and Kaynak, 1998), which scikit-learn ships."""
    digits = load_digits()
    inputs, labels = torch.tensor(digits.data / 16).float(), torch.tensor(digits.target)
    train, test = (LabelledImages(inputs[rows], labels[rows]) for rows in (slice(1200), slice(1200, None)))
    return Benchmark(tasks.max_of(arity), train, test, perceptron)
