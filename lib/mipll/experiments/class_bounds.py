"""Curves of the class-specific bound Φ. Nothing is trained, but each point solves up to ten convex programs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mipll.experiments.cache import Cache
from mipll.records import NO_DATA, Outcome
from mipll.tasks.named import TASKS
from mipll.theory.class_bounds import class_risk_bound

CPU_ONLY = True


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One family of curves, over ten digits.

    Attributes:
        task: σ: max, sum, product or xor.
        uniform: Which labels are uniform: "hidden", or for max, "partial".
        partial_risks: Where to enclose Φ.
    """

    task: str
    arity: int = 2
    uniform: str = "hidden"
    partial_risks: Sequence[float]

    def __post_init__(self) -> None:
        if self.task not in TASKS or self.uniform not in ("hidden", "partial" if self.task == "max" else "hidden"):
            raise ValueError(f"there are no curves for task {self.task!r} with uniform {self.uniform!r} labels")


def data_checksum(settings: Settings) -> str:
    return NO_DATA


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure the `ratios`, and `lower` and `upper` as [partial risks, classes]."""
    sigma = TASKS[settings.task](settings.arity, 10)
    # The maximum of M labels has the M-th power of their cumulative distribution.
    ratios = np.diff(np.linspace(0, 1, 11) ** (1 / settings.arity if settings.uniform == "partial" else 1))
    bounds = [class_risk_bound(sigma, ratios, risk) for risk in settings.partial_risks]
    # Records keep seven digits, and rounding must not narrow an enclosure.
    lower = np.floor(1e6 * np.array([each.lower for each in bounds])) / 1e6
    upper = np.ceil(1e6 * np.array([each.upper for each in bounds])) / 1e6
    return Outcome({"ratios": ratios, "lower": lower, "upper": upper}, NO_DATA)
