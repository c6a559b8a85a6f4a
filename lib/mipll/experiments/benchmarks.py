"""The four benchmarks of Wang, Tsamoura and Roth (arXiv 2407.10000), at any imbalance ratio."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mipll import tasks
from mipll.datasets import Dataset, LabelledImages, WeakSamples, draw, imbalanced_ratios, mnist
from mipll.experiments import own
from mipll.experiments.networks import resnet18, small_convnet, symbol_net
from mipll.experiments.readers import cifar10, hwf
from mipll.models import LeNet
from mipll.training.recipe import Augment, strong_affine
from mipll.transitions import Transition
from mipll.transitions.positions import ratios_by_position

SIGMAS: dict[str, tuple[Callable[[int], Transition], bool]] = {
    "max": (tasks.max_of, True),
    "sum": (tasks.sum_of, True),
    "hwf": (tasks.formula_of, False),
    "hwf_distinct": (tasks.formula_of, False),
    "smallest_parent": (lambda arity: tasks.smallest_parent(), False),
}
"""Each benchmark's σ at an arity, and whether its first class is the rarest."""
_HELD_OUT_EVERY = 10
_DROPPED_FEATURES = 0.2


class Drawn(NamedTuple):
    """Weak samples, and their hidden labels, which are for evaluation only."""

    samples: WeakSamples
    hidden: Tensor


def _vary(inputs: Tensor, generator: torch.Generator) -> Tensor:
    if inputs.ndim == 4:
        return strong_affine(inputs, generator)
    kept = torch.rand(inputs.shape, generator=generator).to(inputs.device) >= _DROPPED_FEATURES
    return inputs * kept / (1 - _DROPPED_FEATURES)


@dataclass(frozen=True)
class Benchmark:
    """A transition with its data, network and augmentation.

    Every tenth training input is held out for validation. All three splits are drawn with the same class ratios.

    Attributes:
        network: Builds an untrained network from the number of classes.
        augment: For the recipe and the supervised ceiling. By default images are distorted, and features dropped.
    """

    sigma: Transition
    train: LabelledImages
    test: LabelledImages
    network: Callable[[int], nn.Module]
    network_name: str = "own network"
    augment: Augment = _vary
    rarest_first: bool = True
    source_checksum: str | None = None

    def __post_init__(self) -> None:
        if len(set(self.sigma.classifiers)) > 1:
            raise ValueError("a benchmark's σ must have one classifier")

    @cached_property
    def checksum(self) -> str:
        """That of the source's files, or else of the arrays."""
        arrays = (column.numpy().tobytes() for split in (self.train, self.test) for column in split)
        return self.source_checksum or hashlib.sha256(b"".join(arrays)).hexdigest()

    def draw(self, split: str, samples: int, imbalance: float, seed: int) -> Drawn:
        """Draw samples from the images of "train", "validation" or "test"."""
        images = self.test
        if split != "test":
            held_out = torch.arange(len(self.train.labels)) % _HELD_OUT_EVERY == 0
            kept = held_out if split == "validation" else ~held_out
            images = LabelledImages(*(column[kept] for column in self.train))
        ratios = imbalanced_ratios(self.sigma.classes[0], imbalance, rarest_first=self.rarest_first)
        stream = 3 * seed + ("train", "validation", "test").index(split)
        return Drawn(*draw(images, self.sigma, samples, seed=stream, ratios=ratios_by_position(self.sigma, ratios)))


def loader(choice: own.Choice) -> Callable[..., Benchmark]:
    """Return the function of the arity that builds a benchmark."""
    return own.resolve(
        choice, lambda name: own.one_of({each: partial(_built_in, each) for each in SIGMAS}, name, "benchmark")
    )


def load(choice: own.Choice, arity: int, paper_network: bool = False) -> Benchmark:
    """Return a benchmark. MAX and SUM always have the paper's LeNet; the others have a cheaper network by default."""
    if not isinstance(benchmark := loader(choice)(arity, *[paper_network] * (not own.is_own(choice))), Benchmark):
        raise ValueError(f"{own.split(choice)[0]} must return a Benchmark, not a {type(benchmark).__name__}")
    return benchmark


def data_checksum(settings: Any) -> str:
    # These are checked against fixed hashes when they are read, so they need not be fetched to know.
    fixed = {"max": mnist.CHECKSUM, "sum": mnist.CHECKSUM, "smallest_parent": cifar10.CHECKSUM}
    return (
        fixed.get(str(settings.benchmark)) or load(settings.benchmark, settings.arity, settings.paper_network).checksum
    )


@cache
def _built_in(name: str, arity: int, paper_network: bool) -> Benchmark:
    build, rarest_first = SIGMAS[name]
    if (sigma := build(arity)).arity != arity:
        raise ValueError(f"there is no benchmark {name!r} of arity {arity}")
    network: tuple[Any, str]
    if name.startswith("hwf"):
        data = hwf.load(distinct=name == "hwf_distinct")
        data = data if paper_network else Dataset(_shrink(data.train), _shrink(data.test), data.checksum)
        network = (symbol_net, "SymbolNet") if paper_network else (LeNet, "LeNet at 28×28")
    elif name == "smallest_parent":
        data, network = cifar10.load(), (resnet18, "ResNet-18") if paper_network else (small_convnet, "small ConvNet")
    else:
        data, network = mnist.load(), (LeNet, "LeNet")
    return Benchmark(sigma, data.train, data.test, *network, rarest_first=rarest_first, source_checksum=data.checksum)


def _shrink(symbols: LabelledImages) -> LabelledImages:
    """Bring symbols to MNIST's size and margin. Taking maxima keeps their one-pixel strokes bright."""
    small = [nn.functional.adaptive_max_pool2d(chunk.float(), 22).byte() for chunk in symbols.images.split(1_000)]
    return LabelledImages(nn.functional.pad(torch.cat(small), (3, 3, 3, 3)), symbols.labels)
