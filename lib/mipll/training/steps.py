"""One step of Adam, eagerly or replayed from a CUDA graph."""

import gc
import math
import re
import warnings
from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets.weak import Batch, LabelledBatch
from mipll.training.objectives import Objective

_WARM_UP_STEPS = 3


class Step:
    """Called with a batch and a learning rate, it updates the model and returns the mean loss."""

    def __init__(self, model: nn.Module, objective: Objective, **options: Any) -> None:
        self.model, self.objective = model, objective
        self.optimizer = torch.optim.AdamW(model.parameters(), fused=True, **options)
        self._spoiled: Tensor | None = None

    def __call__(self, batch: Any, learning_rate: float) -> Tensor:
        self.optimizer.param_groups[0]["lr"] = learning_rate
        try:
            return self._descend(batch)
        except ValueError as error:
            if isinstance(batch, Batch | LabelledBatch) and batch.rows.ndim == 1:
                error.args = (_renumbered(str(error), batch.rows.tolist()),)
            raise

    def _descend(self, batch: Any) -> Tensor:
        loss = self.objective(self.model, batch).mean()
        if not loss.is_cpu:
            self._stop_unless_finite(loss.detach())
        if not loss.is_cpu or math.isfinite(loss.detach()):
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        return loss.detach()

    def _stop_unless_finite(self, loss: Tensor) -> None:
        """Have the device itself skip this update and all later ones, by the flag that mixed precision uses."""
        if self._spoiled is None:
            self._spoiled = self.optimizer.found_inf = loss.new_zeros((), dtype=torch.float32)  # type: ignore[attr-defined]
        self._spoiled.masked_fill_(~loss.isfinite(), 1)


class CapturedStep(Step):
    """A step that is recorded once per batch shape and then replayed, which saves launching each kernel.

    Batches must be named tuples of tensors, and the objective must do the same work at every step.
    """

    def __init__(self, model: nn.Module, objective: Objective, device: torch.device, *, weight_decay: float) -> None:
        self._rate = torch.ones((), device=device)
        super().__init__(model, objective, weight_decay=weight_decay, lr=self._rate, capturable=True)
        self._stream = torch.cuda.Stream(device)
        self._seen: Counter[Any] = Counter()
        self._graphs: dict[Any, tuple[torch.cuda.CUDAGraph, Any, Tensor]] = {}

    def __call__(self, batch: Any, learning_rate: float) -> Tensor:
        self._rate.fill_(learning_rate)
        shapes = tuple(column.shape for column in batch)
        self._seen[shapes] += 1
        if self._seen[shapes] <= _WARM_UP_STEPS:
            return self._warm_up(batch)
        if shapes not in self._graphs:
            graph, slots = torch.cuda.CUDAGraph(), batch._make(column.clone() for column in batch)
            gc.collect()  # Freeing an earlier run's graph in the middle of the capture would void it.
            with torch.cuda.graph(graph, stream=self._stream):
                self._graphs[shapes] = graph, slots, self._descend(slots)
        graph, slots, loss = self._graphs[shapes]
        for slot, column in zip(slots, batch, strict=True):
            slot.copy_(column)
        graph.replay()
        return loss.clone()

    def _warm_up(self, batch: Any) -> Tensor:
        """Take a real step on the capturing stream, so that nothing is first set up during the capture."""
        caller = torch.cuda.current_stream(self._rate.device)
        self._stream.wait_stream(caller)
        with torch.cuda.stream(self._stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")  # It is about to be captured.
            loss = self._descend(batch)
        caller.wait_stream(self._stream)
        return loss


def _renumbered(message: str, rows: list[int]) -> str:
    """Name samples as the user numbers them, not by their places in a shuffled batch or in its further views."""
    return re.sub(r"(?<=\bsample )\d+", lambda place: str(rows[int(place[0]) % len(rows)]), message)
