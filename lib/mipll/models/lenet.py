"""The small convolutional network of the MNIST experiments."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_IMAGE = (1, 28, 28)
_CONVOLUTION_SHAPES = [(6, 1, 5, 5), (6,), (16, 6, 5, 5), (16,)]
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


class LeNet(nn.Module):
    """5×5 convolutions 1-6-16, each pooled, then 256-120-84-classes. It maps [n, 1, 28, 28] images to logits."""

    def __init__(self, classes: int = 10) -> None:
        super().__init__()
        self.features = _Features(_Convolutions(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU())
        self.features.built = tuple(self.features.modules())[1:]
        self.head = nn.Linear(84, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))


class _Features(nn.Sequential):
    built: tuple[nn.Module, ...] = ()  # the layers that the kernel stands for; a slice has none

    def forward(self, images: Tensor) -> Tensor:
        if not self._suits_kernel(images):
            return super().forward(images)
        from mipll.models.fused import FusedFeatures

        return FusedFeatures.apply(images, *self._weights())

    def _weights(self) -> list[Any]:
        weighted = (layer for layer in self.built if isinstance(layer, nn.Conv2d | nn.Linear))
        return [values for layer in weighted for values in (layer.weight, layer.bias)]

    def _suits_kernel(self, images: Tensor) -> bool:
        """The kernel checks no bounds and calls no layer, so any change to them selects the stock path."""
        layers = tuple(self.modules())[1:]
        if layers != self.built or images.shape[1:] != _IMAGE or images.requires_grad:
            return False
        if torch.is_autocast_enabled("cpu") or any(getattr(layer, hooks) for layer in layers for hooks in _HOOKS):
            return False
        # Under torch.func the weights are not Parameters.
        weights = self._weights()
        return (
            all(isinstance(weight, nn.Parameter) for weight in weights)
            and all(values.is_cpu and values.dtype == torch.float32 for values in (images, *weights))
            and [weight.shape for weight in weights[:4]] == _CONVOLUTION_SHAPES
        )


class _Convolutions(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 6, 5), nn.Conv2d(6, 16, 5)

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[1:] != _IMAGE:
            raise ValueError(f"LeNet reads images of shape [n, 1, 28, 28], not {list(images.shape)}")
        for convolution in (self.first, self.second):
            images = functional.max_pool2d(convolution(images), 2).relu()
        return images.flatten(1)
