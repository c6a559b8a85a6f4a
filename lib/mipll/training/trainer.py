"""The training loop."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import nn
from torch.nn.parameter import is_lazy
from tqdm.auto import tqdm

from mipll.training.devices import as_device, on_device
from mipll.training.fusing import fused
from mipll.training.interrupts import held_interrupts
from mipll.training.objectives import Objective
from mipll.training.steps import CapturedStep, Step
from mipll.validation import as_count


class NonFiniteLossError(ValueError):
    """Training met a loss of NaN or infinity."""


class Samples(Protocol):
    """Training data, such as `WeakSamples`. A batch is whatever the objective takes."""

    def __len__(self) -> int: ...

    def to(self, device: torch.device) -> "Samples": ...

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[Any]: ...


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast Adam trains.

    Attributes:
        decay: The share of the steps, at the end, over which the learning rate falls linearly to 0.
        evaluate_at: Epochs, counted from 1, after which to evaluate. The last always is, and later ones are ignored.
    """

    epochs: int
    batch_size: int = 64
    learning_rate: float = 1e-3
    decay: float = 0.0
    weight_decay: float = 0.0
    evaluate_at: Sequence[int] = ()

    def __post_init__(self) -> None:
        as_count(self.epochs, "epochs")
        as_count(self.batch_size, "batch_size")
        if not isinstance(self.learning_rate, int | float) or not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate must be a number above 0, such as 0.001, not {self.learning_rate!r}")
        if not isinstance(self.evaluate_at, Sequence):
            raise ValueError(f"evaluate_at must be a list of epochs, not {self.evaluate_at!r}")
        if not 0 <= self.weight_decay < math.inf:
            raise ValueError(f"weight_decay must be finite and at least 0, not {self.weight_decay}")
        if not 0 <= self.decay <= 1:
            raise ValueError(f"decay must be from 0 to 1, not {self.decay}")


def train(
    model: nn.Module,
    samples: Samples,
    objective: Objective,
    schedule: Schedule,
    *,
    seed: int = 0,
    evaluate: Callable[[nn.Module], Mapping[str, Any]] | None = None,
    device: torch.device | str | None = None,
    progress: bool | None = None,
    capture: bool = False,
    fuse: bool = True,
    after_step: Callable[[], None] | None = None,
) -> list[dict[str, Any]]:
    """Train a model in place, on CUDA if there is one, and leave it in evaluation mode.

    Ctrl-C or SIGTERM raises KeyboardInterrupt once the current step is done, so the weights are those of a whole step.

    Args:
        model: Seed torch before building it to fix its initial weights.
        samples: Moved to the device once.
        objective: Gives each batch's losses.
        schedule: Epochs and the optimiser's settings.
        seed: Fixes the order of the samples and their augmentation.
        evaluate: Measures the model at the schedule's epochs. Nothing that it returns affects training.
        device: Overrides the choice of device.
        progress: Whether to show a bar. By default it is shown on a terminal.
        capture: On CUDA, replay the step from a graph, if the objective is `replayable`. That is several times faster
            for a small network, which must do the same work at every step.
        fuse: On a CPU, compute LeNet's features with one kernel, which has no second derivative. See `fused`.
        after_step: Called after each step, as to save a checkpoint.

    Returns:
        For each evaluated epoch: `epoch`, its mean `loss`, the `seconds` of training so far, and `evaluate`'s values.
    """
    if not len(samples):
        raise ValueError("there are no samples to train on")
    if (device := as_device(device)).type != "cpu":
        objective.check(samples)
    model, samples = model.to(device), samples.to(device)
    generator = torch.Generator().manual_seed(seed)
    if capture and objective.replayable and device.type == "cuda":
        descend: Step = CapturedStep(model, objective, device, weight_decay=schedule.weight_decay)
    else:
        descend = Step(model, objective, weight_decay=schedule.weight_decay)
    steps = schedule.epochs * math.ceil(len(samples) / schedule.batch_size)
    history, seconds, step = [], 0.0, 0
    hidden = None if progress is None else not progress
    with (
        on_device(device),
        held_interrupts() as release_interrupts,
        fused(model) if fuse else nullcontext(),
        tqdm(total=steps, desc="training", unit="step", leave=False, disable=hidden) as bar,
    ):
        for epoch in range(1, schedule.epochs + 1):
            started = time.perf_counter()
            objective.start_epoch(model, epoch - 1, schedule.epochs)
            model.train()
            losses, buffers = [], {name: each.clone() for name, each in model.named_buffers() if not is_lazy(each)}
            for batch in samples.batches(schedule.batch_size, generator):
                slowdown = min(1.0, max(steps - step, 1) / (schedule.decay * steps)) if schedule.decay else 1.0
                losses.append(descend(batch, schedule.learning_rate * slowdown))
                # Looking at the loss would stall a GPU, so there it waits for the end of the epoch.
                if device.type == "cpu" and not math.isfinite(losses[-1]):
                    break
                step += 1
                bar.update()
                if after_step:
                    after_step()
                release_interrupts()
            try:
                mean_loss = _finite_mean(torch.stack(losses), epoch)
            except NonFiniteLossError:  # The weights were spared, but a forward pass updates running statistics.
                for name, values in buffers.items():
                    setattr(model.get_submodule(name.rpartition(".")[0]), name.rpartition(".")[2], values)
                raise
            seconds += time.perf_counter() - started
            bar.set_postfix(epoch=epoch, loss=mean_loss, refresh=False)
            if epoch in schedule.evaluate_at or epoch == schedule.epochs:
                model.eval()
                with torch.no_grad():
                    measured = evaluate(model) if evaluate else {}
                history.append({"epoch": epoch, "loss": mean_loss, "seconds": seconds, **measured})
    return history


def _finite_mean(losses: torch.Tensor, epoch: int) -> float:
    if not (finite := losses.isfinite()).all():
        step = int((~finite).nonzero()[0])
        raise NonFiniteLossError(
            f"the loss is {losses[step].item()} at step {step + 1} of epoch {epoch}. "
            "Check that the inputs are finite and that every target is possible, or lower the learning rate."
        )
    return losses.mean().item()
