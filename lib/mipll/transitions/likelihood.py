"""log P(σ(y) = s), with its gradient from the posterior instead of a tape of the whole sweep."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mipll.transitions import sweep
from mipll.transitions.diagram import Diagram
from mipll.transitions.semirings import LOG


class LogLikelihood(torch.autograd.Function):
    """Maps [arity, classes, batch] log-weights to [batch]. Positions with fewer classes are padded."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, final: Tensor, diagram: Diagram) -> Tensor:
        suffixes = sweep.backward(diagram, unpad(weights, diagram), final, LOG)
        ctx.diagram = diagram
        ctx.save_for_backward(weights, *suffixes)
        return suffixes[0][0].clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        weights, *suffixes = ctx.saved_tensors
        return pad(sweep.posterior(ctx.diagram, unpad(weights, ctx.diagram), suffixes)) * upstream, None, None


def pad(positions: list[Tensor], value: float = 0.0) -> Tensor:
    """Stack [classes, batch] tensors into [arity, most classes, batch]."""
    return torch.nn.utils.rnn.pad_sequence(positions, batch_first=True, padding_value=value)


def unpad(weights: Tensor, diagram: Diagram) -> list[Tensor]:
    """Undo `pad`."""
    return [weight[: layer.shape[1]] for weight, layer in zip(weights.unbind(), diagram.layers, strict=True)]
