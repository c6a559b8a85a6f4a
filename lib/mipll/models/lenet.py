"""The small convolutional network of the MNIST experiments."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class LeNet(nn.Module):
    """5×5 convolutions 1-6-16, each pooled, then 256-120-84-classes. It maps [n, 1, 28, 28] images to logits."""

    def __init__(self, classes: int = 10) -> None:
        super().__init__()
        self.features = _Features(_Convolutions(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU())
        self.head = nn.Linear(84, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))


class _Features(nn.Sequential):
    def forward(self, images: Tensor) -> Tensor:
        if images.shape[1:] != (1, 28, 28):
            raise ValueError(f"LeNet reads images of shape [n, 1, 28, 28], not {list(images.shape)}")
        layers: Any = tuple(self)
        # The kernel stands for the layers as they were built, so a changed list of them is run one by one.
        if tuple(map(type, layers)) != _LAYERS or not _suit_kernel(images, layers[0].first.weight):
            return super().forward(images)
        from mipll.models.fused import FusedFeatures

        weighted = (layers[0].first, layers[0].second, layers[1], layers[3])
        return FusedFeatures.apply(images, *(values for layer in weighted for values in (layer.weight, layer.bias)))


class _Convolutions(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 6, 5), nn.Conv2d(6, 16, 5)

    def forward(self, images: Tensor) -> Tensor:
        for convolution in (self.first, self.second):
            images = functional.max_pool2d(convolution(images), 2).relu()
        return images.flatten(1)


_LAYERS = (_Convolutions, nn.Linear, nn.ReLU, nn.Linear, nn.ReLU)


def _suit_kernel(images: Tensor, weight: Tensor) -> bool:
    # Under torch.func the weights are not Parameters, and the fused kernel has no rule for its transforms.
    return (
        isinstance(weight, nn.Parameter)
        and not images.requires_grad
        and images.is_cpu
        and weight.is_cpu
        and images.dtype == weight.dtype == torch.float32
    )
