"""How far `estimate_ratios` is from the truth as the samples grow. It needs labels only, and no images."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from mipll.datasets import imbalanced_ratios
from mipll.experiments.benchmarks import SIGMAS
from mipll.experiments.cache import Cache
from mipll.mitigation import estimate_ratios
from mipll.records import NO_DATA, Outcome
from mipll.transitions import Transition
from mipll.transitions.positions import ratios_by_position
from mipll.validation import check_choice

CPU_ONLY = True
TASKS = {
    "MAX-3": (SIGMAS["max"], 3),
    "MAX-5": (SIGMAS["max"], 5),
    "SUM-3": (SIGMAS["sum"], 3),
    "HWF-3": (SIGMAS["hwf"], 3),
    "Smallest Parent": (SIGMAS["smallest_parent"], 2),
    "control": ((lambda arity: Transition.from_function(lambda *labels: max(labels) > 4, [10] * arity), True), 2),
}
"""Each title's benchmark and arity. The control's σ cannot identify the ratios."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    seed: int
    task: str
    imbalance: float
    sizes: Sequence[int]
    starts: int = 16

    def __post_init__(self) -> None:
        check_choice(self.task, TASKS, "task")


def data_checksum(settings: Settings) -> str:
    return NO_DATA


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure the `errors`, one per size, as the total variation distance from the population's ratios."""
    (build, rarest_first), arity = TASKS[settings.task]
    sigma, generator = build(arity), torch.Generator().manual_seed(settings.seed)
    ratios = imbalanced_ratios(sigma.classes[0], settings.imbalance, rarest_first=rarest_first)
    by_position = torch.stack(ratios_by_position(sigma, ratios))
    errors = []
    for size in settings.sizes:
        labels = torch.multinomial(by_position, size, replacement=True, generator=generator).T
        estimate = estimate_ratios(sigma, sigma.apply(labels), starts=settings.starts)
        errors.append((estimate.ratios - by_position.mean(0)).abs().sum() / 2)
    return Outcome({"errors": errors}, NO_DATA)
