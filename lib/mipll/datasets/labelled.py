"""Fully labelled data, which only sampling and evaluation may see."""

from typing import NamedTuple

from torch import Tensor


class LabelledImages(NamedTuple):
    """Inputs [n, …] with their labels [n]. Images are uint8 [n, channels, height, width]; floats are features."""

    images: Tensor
    labels: Tensor


class Dataset(NamedTuple):
    """Both splits of a data set, and a checksum that identifies its content in run records."""

    train: LabelledImages
    test: LabelledImages
    checksum: str


def as_inputs(images: Tensor) -> Tensor:
    """Return what a network reads: bytes scaled to [0, 1], and floats as they are."""
    return images if images.is_floating_point() else images.float().div_(255)
