"""Circuits as differentiable torch functions. Only this module imports torch."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mipll.datalog.layers import Layers
from mipll.datalog.syntax import SUM_TOLERANCE


def evaluate(inputs: Tensor, layers: Layers) -> Tensor:
    """Map [inputs, batch] probabilities to [answers, batch]."""
    return _Evaluation.apply(inputs if inputs.is_floating_point() else inputs.to(torch.get_default_dtype()), layers)


class _Evaluation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layers: Layers) -> Tensor:
        # A softmax in half precision sums to 1 only within its rounding.
        tolerance = max(SUM_TOLERANCE, 2 * torch.finfo(inputs.dtype).eps)
        ctx.layers, ctx.values = layers, layers.forward(inputs.detach().cpu().double().numpy(), tolerance)
        return torch.from_numpy(layers.results(ctx.values)).to(inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(ctx.layers.backward(ctx.values, gradient.cpu().double().numpy())).to(gradient), None
