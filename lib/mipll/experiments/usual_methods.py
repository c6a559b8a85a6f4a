"""What is usually done with weak labels: pooling, proportion matching, PRODEN, and copying the bag's label."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from mipll.datasets import BagBatch, BagSamples
from mipll.training import BagObjective, Objective, Schedule, predict, train
from mipll.transitions import Aggregate, Transition
from mipll.transitions.bags.rule import BagRule
from mipll.transitions.observations import Reader


def _body(columns: int) -> nn.Sequential:
    """Return the hidden layers of mi-Net (Wang et al. 2018)."""
    widths = [(columns, 256), (256, 128), (128, 64)]
    return nn.Sequential(*(part for each in widths for part in (nn.Linear(*each), nn.ReLU())), nn.Dropout(0.5))


def _schedule(epochs: int, batch_size: int, learning_rate: float = 2e-3) -> Schedule:
    return Schedule(epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, decay=0.5, weight_decay=0.1)


class Pooling(nn.Module):
    """A bag's logit: its rows' largest (mi-Net), or that of their attention-weighted mean (Ilse et al. 2018)."""

    def __init__(self, columns: int, attends: bool) -> None:
        super().__init__()
        self.body, self.head = _body(columns), nn.Linear(64, 1)
        self.attention = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1)) if attends else None

    def forward(self, rows: Tensor, bags: Tensor) -> Tensor:
        hidden = self.body(rows[bags.argsort(stable=True)])

        def padded(values: Tensor, filling: float) -> Tensor:
            return pad_sequence(list(values[:, 0].split(bags.bincount().tolist())), True, filling)

        if self.attention is None:
            return padded(self.head(hidden), -torch.inf).amax(1)
        # The head is affine, so it may come before the mean.
        return (padded(self.attention(hidden), -torch.inf).softmax(1) * padded(self.head(hidden), 0.0)).sum(1)


class _BagLabel(Objective):
    def __call__(self, model: nn.Module, batch: BagBatch) -> Tensor:
        logits = model(batch.inputs, batch.bags.to(batch.inputs.device))
        return functional.binary_cross_entropy_with_logits(logits, batch.results.to(logits), reduction="none")


class _Matching(Objective):
    """The cross-entropy of a bag's shares with its mean prediction (Ardehaly and Culotta 2017)."""

    def __call__(self, model: nn.Module, batch: BagBatch) -> Tensor:
        chances = model(batch.inputs).softmax(1)
        totals = chances.new_zeros(batch.results.shape).index_add(0, batch.bags.to(chances.device), chances)
        return -(batch.results.to(totals) * (totals / totals.sum(1, keepdim=True) + 1e-8).log()).sum(1)


class _Proden(Objective):
    """Each row's candidates are weighted by their probabilities when it was last seen (Lv et al. 2020)."""

    def __init__(self, shares: Tensor) -> None:
        self.weights = shares.clone()

    def __call__(self, model: nn.Module, batch: BagBatch) -> Tensor:
        logits = model(batch.inputs)
        losses = functional.cross_entropy(logits, self.weights[batch.numbers].to(logits), reduction="none")
        self.weights[batch.numbers] = logits.detach().cpu().masked_fill(batch.results == 0, -torch.inf).softmax(1)
        return losses


def fit_pooling(features: np.ndarray, bags: np.ndarray, labels: np.ndarray, *, attends: bool, seed: int) -> Any:
    """Return a function from new rows and their bags to the bags' logits."""
    model = Pooling(features.shape[1], attends)
    train(model, _samples(features, bags, labels), _BagLabel(), _schedule(20, 16), seed=seed, device="cpu")
    return lambda rows, numbers: model(torch.from_numpy(rows), torch.from_numpy(numbers)).detach().numpy()


def fit_rows(method: str, features: np.ndarray, bags: np.ndarray, shares: np.ndarray, seed: int) -> Any:
    """Return a function from new rows to their probabilities. A bag's `shares` are even over a row's candidates."""
    samples, (columns, classes) = _samples(features, bags, shares), (features.shape[1], shares.shape[1])
    model: nn.Module = nn.Sequential(_body(columns), nn.Linear(64, classes))
    if method == "proportion matching":
        objective: Objective = _Matching()
        schedule = _schedule(10, max(4, 256 * len(shares) // len(bags)), 1e-3)
    elif method == "copy, network":
        objective, schedule = BagObjective(Aggregate(Copied(classes))), _schedule(20, 16)
    elif method == "PRODEN, linear":
        model, objective, schedule = nn.Linear(columns, classes), _Proden(samples.results), _schedule(100, 256, 1e-2)
    else:
        objective, schedule = _Proden(samples.results), _schedule(50, 256)
    train(model, samples, objective, schedule, seed=seed, device="cpu")
    return lambda rows: predict(model, torch.from_numpy(rows)).double().softmax(1).numpy()


def _samples(features: np.ndarray, bags: np.ndarray, results: np.ndarray) -> BagSamples:
    return BagSamples(torch.from_numpy(features), torch.from_numpy(bags), torch.tensor(results, dtype=torch.float32))


class Copied(BagRule):
    """No rule, but its stand-in: every row takes its bag's shares as a soft label.

    With it `BagClassifier` keeps its learners and its held-out bags, so that only the use of the labels differs.
    """

    def __init__(self, classes: int) -> None:
        super().__init__("copied", classes, partial(Transition.from_fold, max, 0))

    def reader(self, size: int) -> Reader:
        return Reader(lambda shares: [shares], (), "any shares")

    def prepared(self, results: list[Any], sizes: Sequence[int]) -> Tensor:
        return torch.tensor(results, dtype=torch.float64)

    def evaluate(self, scores: Tensor, bags: Tensor, results: Any, as_loss: bool, largest: int) -> Tensor:
        weights, bags = scores.log_softmax(1) if as_loss else scores, bags.to(scores.device)
        each = (torch.as_tensor(results).to(scores)[bags] * weights).sum(1)
        totals = each.new_zeros(len(results)).index_add(0, bags, each)
        return -totals if as_loss else totals
