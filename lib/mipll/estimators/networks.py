"""Networks, which the project's one trainer fits under the exact loss."""

import copy
import itertools
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mipll.datasets.labelled import as_inputs, as_pool
from mipll.estimators.evidence import Evidence
from mipll.estimators.scorers import Layers, Scorer
from mipll.estimators.selection import Fold, OwnLearner, Round
from mipll.training import Objective, Schedule, predict, train


@dataclass(eq=False)
class Module:
    estimator: nn.Module

    def logits(self, features: Any) -> np.ndarray:
        return predict(self.estimator, as_pool(features)).double().numpy()


@dataclass(frozen=True)
class _Batches:
    """Fixed batches of whole bags, each with its rows and its evidence. The trainer counts one as a sample."""

    inputs: Tensor
    parts: list[tuple[np.ndarray, Evidence]]

    def __len__(self) -> int:
        return len(self.parts)

    def to(self, device: torch.device) -> "_Batches":
        return replace(self, inputs=self.inputs.to(device))

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[tuple[Tensor, Evidence]]:
        for number in torch.randperm(len(self), generator=generator).tolist():
            rows, evidence = self.parts[number]
            yield as_inputs(self.inputs[torch.from_numpy(rows).to(self.inputs.device)]), evidence


class _EvidenceLoss(Objective):
    replayable = False

    def __init__(self, evidence: Evidence) -> None:
        self.usual_weight = 1.0 if evidence.labels.weights is None else evidence.labels.weights.mean()

    def __call__(self, model: nn.Module, batch: tuple[Tensor, Evidence]) -> Tensor:
        logits, evidence = model(batch[0]), batch[1]
        loss, gradient = evidence.loss_and_gradient(logits.detach().cpu().double().numpy())
        # Its value is the loss, and its gradient the loss's.
        linear = ((logits - logits.detach()) * torch.from_numpy(gradient).to(logits)).sum()
        weight = 1.0 if evidence.labels.weights is None else evidence.labels.weights.mean() / self.usual_weight
        return (linear + loss)[None] * weight / len(evidence)


class OwnNetwork(OwnLearner):
    """Trains a copy of a module. Each round is half as long again as the last, and ends at a learning rate of 0."""

    max_rounds = 10
    patience = 2
    learning_rate, weight_decay, first_steps, batch_rows, most_rows = 3e-3, 0.01, 50, 128, 10**9
    most_batches = 10**9
    device: str | None = None

    def __init__(self, features: np.ndarray, module: nn.Module | None = None) -> None:
        self.features, self.module = features, module

    def rounds(self, fold: Fold) -> Iterator[Round]:
        rows, evidence = fold.at_most(self.most_rows)
        samples = _Batches(
            as_pool(self.features[rows]),
            _parts(evidence, max(self.batch_rows, len(rows) // self.most_batches), fold.seed),
        )
        with self._seeded(fold.seed):
            network = self._network(samples.inputs, evidence, fold.seed)
        for number in itertools.count():
            schedule = Schedule(
                epochs=math.ceil(self.first_steps * 1.5**number / len(samples)),
                batch_size=1,
                learning_rate=self.learning_rate,
                decay=0.5,
                weight_decay=self.weight_decay,
            )
            with self._seeded(seed := fold.seed + number), torch.enable_grad():
                train(
                    network, samples, _EvidenceLoss(evidence), schedule, seed=seed, device=self.device, progress=False
                )
            model = self._snapshot(network)
            yield model, model.logits(self.features[fold.held_rows])

    def refitted(self, folds: list[Fold], models: list, rounds: int, evidence: Evidence) -> Scorer:
        everything = replace(folds[0], rows=np.arange(len(self.features)), evidence=evidence)
        return next(itertools.islice(self.rounds(everything), rounds - 1, None))[0]

    def _seeded(self, seed: int) -> AbstractContextManager:
        return _global_seed(seed)

    def _network(self, inputs: Tensor, evidence: Evidence, seed: int) -> nn.Module:
        assert self.module is not None
        network = copy.deepcopy(self.module)
        # This also gives lazy layers their sizes.
        if (shape := tuple(predict(network, inputs[:2]).shape[1:])) != (evidence.classes,):
            raise ValueError(f"the module must give each row {evidence.classes} logits, one per class, not {shape}")
        return network

    def _snapshot(self, network: nn.Module) -> Scorer:
        return Module(copy.deepcopy(network).cpu())


class SmallNetwork(OwnNetwork):
    """One hidden layer, kept as arrays. It draws on no global state, so its folds can train at once."""

    max_rounds = 6
    patience = 1
    is_thread_safe = True
    learning_rate, weight_decay, first_steps, batch_rows, most_rows = 1e-2, 0.1, 30, 256, 100_000
    most_batches = 32
    device = "cpu"

    def _seeded(self, seed: int) -> AbstractContextManager:
        return nullcontext()

    def _network(self, inputs: Tensor, evidence: Evidence, seed: int) -> nn.Module:
        return _OneHiddenLayer(inputs.shape[1], evidence.prior, torch.Generator().manual_seed(seed))

    def _snapshot(self, network: nn.Module) -> Scorer:
        arrays = [values.detach().double().numpy() for values in network.parameters()]
        return Layers(arrays[::2], arrays[1::2])


class _OneHiddenLayer(nn.Module):
    def __init__(self, columns: int, prior: np.ndarray, generator: torch.Generator, width: int = 128) -> None:
        super().__init__()

        def drawn(inputs: int, *shape: int) -> nn.Parameter:
            return nn.Parameter((2 * torch.rand(shape, generator=generator, dtype=torch.float32) - 1) / inputs**0.5)

        self.first, self.offsets = drawn(columns, columns, width), drawn(columns, width)
        self.last, self.bias = drawn(width, width, len(prior)), nn.Parameter(torch.tensor(prior, dtype=torch.float32))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.bias, torch.addmm(self.offsets, rows, self.first).relu_(), self.last)


def _parts(evidence: Evidence, rows: int, seed: int) -> list[tuple[np.ndarray, Evidence]]:
    """Deal the bags into batches of about so many rows and at least four bags. An item's bags stay together."""
    families = np.arange(len(evidence)) if evidence.labels.items is None else evidence.labels.families
    numbers = np.unique(families, return_inverse=True)[1]
    count = max(min(len(evidence.bags) // rows, (numbers.max() + 1) // 4), 1)
    batches = (np.random.default_rng(seed).permutation(numbers.max() + 1) % count)[numbers]
    return [evidence.of(bags) for bags in np.split(batches.argsort(kind="stable"), np.bincount(batches).cumsum()[:-1])]


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield
