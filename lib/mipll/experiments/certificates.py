"""A trained network's class risks, bounded from held-out weak labels alone."""

from dataclasses import dataclass

from mipll.experiments.cache import Cache
from mipll.experiments.mnist_run import MnistRun, Sizes, data_checksum
from mipll.records import Outcome
from mipll.tasks.named import TASKS
from mipll.theory.class_bounds import class_risk_certificate
from mipll.validation import check_choice

__all__ = ["Settings", "data_checksum", "run"]


@dataclass(frozen=True, kw_only=True)
class Settings(Sizes):
    """`Sizes`, σ (max or sum, of two uniform digits), and the chance δ that a certificate is false."""

    task: str
    delta: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.task, TASKS, "task")


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure a `history` of test accuracies, the `limit` on R_P, each class's `certificate` and the `parameters`."""
    one = MnistRun(TASKS[settings.task](2), settings)
    history, network = one.fit(), one.model.networks[0]
    bounds = class_risk_certificate(
        one.sigma, [0.1] * 10, one.predicted(), one.sigma.apply(one.test_labels), delta=settings.delta, ratio_error=0
    )
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return one.outcome(history, limit=bounds.partial_risk, certificate=bounds.upper, parameters=parameters)
