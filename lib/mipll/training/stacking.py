"""Many small runs as one model, so that a GPU has enough to do in each step."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets import Batch, WeakSamples
from mipll.training.objectives import Objective
from mipll.training.trainer import Schedule, train


def train_stacked(
    models: Sequence[nn.Module],
    samples: Sequence[WeakSamples],
    objective: Objective,
    schedule: Schedule,
    *,
    seeds: Sequence[int],
    evaluate: Callable[[int], Mapping[str, Any]],
    device: torch.device | str | None = None,
) -> list[list[dict[str, Any]]]:
    """Do what `train` would do for each model, its samples and its seed, and return each one's history.

    The models must be alike, with one classifier and no buffers or dropout. The samples must be equally many, and the
    objective may not change over time. `evaluate` measures the model with the given number. Adam works element by
    element, so the runs do not affect each other.
    """
    if len({len(each) for each in samples}) != 1 or not len(models) == len(samples) == len(seeds):
        raise ValueError("a stack needs one set of samples and one seed per model, and sets of equal size")
    stack, stacked_samples = _Stack(models), _StackedSamples(samples, seeds)
    summed = _SumOverRuns(objective)

    def evaluate_each(_: nn.Module) -> dict[str, Any]:
        stack.copy_to(models)
        return {"runs": [{"loss": loss, **evaluate(run)} for run, loss in enumerate(summed.mean_losses())]}

    history = train(stack, stacked_samples, summed, schedule, evaluate=evaluate_each, device=device, capture=True)
    return [
        [
            {"epoch": entry["epoch"], "seconds": entry["seconds"] / len(models), **entry["runs"][run]}
            for entry in history
        ]
        for run in range(len(models))
    ]


class _Stack(nn.Module):
    """Maps [runs, batch, …] inputs to [runs × batch, …] logits."""

    def __init__(self, models: Sequence[nn.Module]) -> None:
        super().__init__()
        weights, buffers = torch.func.stack_module_state(list(models))
        if buffers:
            raise ValueError(f"a model with buffers cannot be stacked, and this one has {', '.join(buffers)}")
        self.names, self.weights = list(weights), nn.ParameterList(weights.values())
        template = copy.deepcopy(models[0]).to("meta")
        self._run_each = torch.vmap(lambda own, inputs: torch.func.functional_call(template, own, inputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return self._run_each(dict(zip(self.names, self.weights, strict=True)), inputs).flatten(0, 1)

    def copy_to(self, models: Sequence[nn.Module]) -> None:
        for run, model in enumerate(models):
            own = {name: weight[run] for name, weight in zip(self.names, self.weights, strict=True)}
            model.to(self.weights[0].device).eval().load_state_dict(own)


class _StackedSamples:
    def __init__(self, samples: Sequence[WeakSamples], seeds: Sequence[int]) -> None:
        self.samples, self.generators = list(samples), [torch.Generator().manual_seed(seed) for seed in seeds]

    def __len__(self) -> int:
        return len(self.samples[0])

    def to(self, device: torch.device) -> "_StackedSamples":
        self.samples = [each.to(device) for each in self.samples]
        return self

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[Batch]:
        epochs = [each.batches(batch_size, own) for each, own in zip(self.samples, self.generators, strict=True)]
        for batches in zip(*epochs, strict=True):
            inputs, *columns = zip(*batches, strict=True)
            yield batches[0]._make([torch.stack(inputs), *map(torch.cat, columns)])


class _SumOverRuns(Objective):
    """Adds the runs' mean losses, which gives each run the gradient that it would get alone."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.replayable = objective, objective.replayable
        self._totals: Tensor | None = None  # per run, then the number of steps; updated in place for a CUDA graph

    def check(self, samples: _StackedSamples) -> None:
        for each in samples.samples:
            self.objective.check(each)

    def start_epoch(self, model: nn.Module, epoch: int, epochs: int) -> None:
        weight = next(model.parameters())
        self._totals = weight.new_zeros(len(weight) + 1) if self._totals is None else self._totals.zero_()

    def __call__(self, model: nn.Module, batch: Batch) -> Tensor:
        assert self._totals is not None
        means = self.objective(model, batch).view(len(batch.inputs), -1).mean(1)
        self._totals += torch.constant_pad_nd(means.detach(), (0, 1), 1.0)
        return means.sum()

    def mean_losses(self) -> list[float]:
        assert self._totals is not None
        return (self._totals[:-1] / self._totals[-1]).tolist()
