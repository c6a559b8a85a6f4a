"""The small convolutional network of the MNIST experiments."""

import torch
from torch import Tensor, nn


class LeNet(nn.Module):
    """5×5 convolutions 1-6-16, each pooled, then 256-120-84-classes. It maps [n, 1, 28, 28] images to logits."""

    def __init__(self, classes: int = 10) -> None:
        super().__init__()
        # Pooling commutes with ReLU, and leaves it a quarter of the work.
        self.features = nn.Sequential(
            *(nn.Conv2d(1, 6, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
        )
        self.head = nn.Linear(84, classes)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))
