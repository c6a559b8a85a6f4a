"""A deeper convolutional network, for where LeNet's accuracy is the limit."""

import torch
from torch import Tensor, nn

from mipll.validation import as_count


class ConvNet(nn.Module):
    """Six batch-normalised convolutions, for [n, channels, height, width] images of any size.

    They come in three stages of `width`, 2 × `width` and 4 × `width` channels, each of which halves the sides. `stride`
    is the first one's, and saves time on larger images. Like `LeNet`, it has `features` and a linear `head`.

    >>> ConvNet(13, width=16, stride=2)(torch.zeros(2, 1, 45, 45)).shape
    torch.Size([2, 13])
    """

    def __init__(self, classes: int = 10, *, channels: int = 1, width: int = 32, stride: int = 1) -> None:
        super().__init__()
        width, stride = as_count(width, "width"), as_count(stride, "stride")
        stages = _stage(channels, width, stride), _stage(width, 2 * width), _stage(2 * width, 4 * width)
        self.features = nn.Sequential(*stages, _MeanOverPixels())
        self.head = nn.Linear(4 * width, classes)

    def forward(self, images: Tensor) -> Tensor:
        # A grey image counts as being in either layout, so only a copy makes the convolutions take the faster one.
        return self.head(self.features(images.clone(memory_format=torch.channels_last)))


def _stage(before: int, width: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, width, 2 * stride + 1, stride, padding=stride, bias=False),
        *(nn.MaxPool2d(2, ceil_mode=True), _BatchNorm(width), nn.ReLU(inplace=True)),
        *(nn.Conv2d(width, width, 3, padding=1, bias=False), _BatchNorm(width), nn.ReLU(inplace=True)),
    )


class _BatchNorm(nn.BatchNorm2d):
    def forward(self, images: Tensor) -> Tensor:
        if images[:, 0].numel() > 1:
            return super().forward(images)
        # One small image ends as one pixel, which has no variance of its own.
        return nn.functional.batch_norm(images, self.running_mean, self.running_var, self.weight, self.bias)


class _MeanOverPixels(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.mean((2, 3))
