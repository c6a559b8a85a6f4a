"""Small networks for a user's own images or features. Like `LeNet`, each has `features` and a linear `head`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mipll.models.lenet import LeNet


class Perceptron(nn.Module):
    """Two hidden layers of 128 on [n, width] features, which it first standardises."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.features = nn.Sequential(nn.Linear(width, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU())
        self.head = nn.Linear(128, classes)

    def standardise(self, inputs: Tensor) -> None:
        """Take each feature's mean and spread from the training inputs."""
        self.spread, self.mean = torch.std_mean(inputs, dim=0, correction=0)
        self.spread[self.spread == 0] = 1

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.features((inputs - self.mean) / self.spread))


class SmallConvNet(nn.Module):
    """Two pooled 3×3 convolutions and a hidden layer, for [n, channels, side, side] images of any side from 4."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(channels, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(32 * 4 * 4, 128), nn.ReLU()),
        )
        self.head = nn.Linear(128, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(2 * images - 1))


def architecture_for(shape: Sequence[int]) -> str:
    """Name the network that suits inputs of shape [width] or [channels, side, side]."""
    return "perceptron" if len(shape) == 1 else "lenet" if tuple(shape) == (1, 28, 28) else "convnet"


def build(architecture: str, shape: Sequence[int], classes: int) -> nn.Module:
    """Return an untrained network. Saved models depend on these names and layers, so they never change."""
    match architecture, tuple(shape):
        case "perceptron", (width,):
            return Perceptron(width, classes)
        case "lenet", (1, 28, 28):
            return LeNet(classes)
        case "convnet", (1 | 3 as channels, height, width) if height == width >= 4:
            return SmallConvNet(channels, classes)
    raise ValueError(f"there is no network {architecture!r} for inputs of shape {list(shape)}")
