"""One step of Adam, eagerly or replayed from a CUDA graph."""

import math
from collections import Counter
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from mipll.training.objectives import Objective

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}
_WARM_UP_STEPS = 3


class Step:
    """Called with a batch and a learning rate, it updates the model and returns the mean loss."""

    def __init__(self, model: nn.Module, objective: Objective, *, weight_decay: float) -> None:
        self.model, self.objective = model, objective
        self._adam: Any = partial(adamw, **_ADAM, weight_decay=weight_decay)
        # The optimiser's class would spend longer on a small network's bookkeeping than on its update.
        self._weights, self._state = list(model.parameters()), cache(_adam_state)

    def __call__(self, batch: Any, learning_rate: float) -> Tensor:
        return self._descend(batch, learning_rate)

    def _descend(self, batch: Any, learning_rate: float | Tensor) -> Tensor:
        loss = self.objective(self.model, batch).mean()
        if not loss.is_cpu or math.isfinite(loss.detach()):
            for weight in self._weights:
                weight.grad = None
            loss.backward()
            reached = [(each, each.grad, *self._state(each)) for each in self._weights if each.grad is not None]
            weights, gradients, means, squares, counts = ([row[column] for row in reached] for column in range(5))
            with torch.no_grad():
                self._adam(weights, gradients, means, squares, [], counts, lr=learning_rate)
        return loss.detach()


def _adam_state(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros((), dtype=torch.float32)


class CapturedStep(Step):
    """A step that is recorded once per batch shape and then replayed, which saves launching each kernel.

    Batches must be named tuples of tensors, and the objective must do the same work at every step.
    """

    def __init__(self, model: nn.Module, objective: Objective, device: torch.device, *, weight_decay: float) -> None:
        super().__init__(model, objective, weight_decay=weight_decay)
        self._rate, self._adam = torch.ones((), device=device), partial(self._adam, capturable=True)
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
            with torch.cuda.graph(graph, stream=self._stream):
                self._graphs[shapes] = graph, slots, self._descend(slots, self._rate)
        graph, slots, loss = self._graphs[shapes]
        for slot, column in zip(slots, batch, strict=True):
            slot.copy_(column)
        graph.replay()
        return loss.clone()

    def _warm_up(self, batch: Any) -> Tensor:
        """Take a real step on the capturing stream, so that nothing is first set up during the capture."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self._descend(batch, self._rate)
        torch.cuda.current_stream().wait_stream(self._stream)
        return loss
