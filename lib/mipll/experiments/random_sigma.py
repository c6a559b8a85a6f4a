"""Digits learned from a sum that is observed through noise. At M = 1 this is partial label learning."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from mipll import tasks
from mipll.experiments.cache import Cache
from mipll.experiments.mnist_run import MnistRun, Sizes, data_checksum
from mipll.records import Outcome
from mipll.tasks.noise import candidate_sets, nearby_noise, parity_sets
from mipll.theory.ambiguity import ambiguity_degree
from mipll.validation import check_choice

__all__ = ["Settings", "data_checksum", "run"]

NOISES: dict[str, Callable[[int, float], np.ndarray]] = {
    "off by one": nearby_noise,
    "two too high": lambda values, chance: (1 - chance) * np.eye(values) + chance * np.roll(np.eye(values), 2, 1),
    "any value": lambda values, chance: nearby_noise(values, chance, reach=values),
    "candidates": candidate_sets,
    "parity": lambda values, _: parity_sets(values),
}


@dataclass(frozen=True, kw_only=True)
class Settings(Sizes):
    """`Sizes`, and:

    Attributes:
        noise: A key of `NOISES`. "two too high" wraps around at the largest sum.
        chance: That of a wrong sum, or of each wrong candidate.
        likelihood: Whether the loss is the observation's exact likelihood. If not, it takes a noisy sum as true.
    """

    arity: int
    noise: str
    chance: float = 0.0
    likelihood: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.noise, NOISES, "noise")
        if not self.likelihood and self.noise in ("candidates", "parity"):
            raise ValueError("a set of candidates is no sum, so it needs the likelihood")


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure a `history` of test accuracies, and the noise's `ambiguity_degree`."""
    sigma = tasks.sum_of(settings.arity)
    noise = NOISES[settings.noise](len(sigma.values), settings.chance)
    one, channel = MnistRun(sigma, settings), torch.from_numpy(noise)
    generator = torch.Generator().manual_seed(settings.seed)
    observed = torch.multinomial(channel[sigma.indices(one.samples.targets)], 1, generator=generator)[:, 0]
    targets = channel.T[observed].float() if settings.likelihood else sigma.encode(observed)
    history = one.fit(samples=replace(one.samples, targets=targets))
    return one.outcome(history, ambiguity_degree=ambiguity_degree(sigma, noise=noise).degree)
