"""Circuits as differentiable torch functions. Only this module and `neural` import torch."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mipll.datalog.circuit import tolerance_of
from mipll.datalog.layers import Layers


def evaluate(inputs: Tensor, layers: Layers, log: bool) -> Tensor:
    """Map [inputs, batch] probabilities to the [answers, batch] probabilities or their logarithms."""
    return _Evaluation.apply(
        inputs if inputs.is_floating_point() else inputs.to(torch.get_default_dtype()), layers, log
    )


class _Evaluation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layers: Layers, log: bool) -> Tensor:
        ctx.layers, ctx.log = layers, log
        ctx.values = layers.forward(inputs.detach().cpu().double().numpy(), tolerance_of(inputs))
        return torch.from_numpy(layers.results(ctx.values, log)).to(inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        inputs = ctx.layers.backward(ctx.values, gradient.cpu().double().numpy(), ctx.log)
        return torch.from_numpy(inputs).to(gradient), None, None
