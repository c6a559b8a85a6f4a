"""The unbiased loss of a transition matrix against the semantic loss. The former is given the true label ratios."""

from dataclasses import dataclass
from functools import partial

from mipll.experiments.cache import Cache
from mipll.experiments.mnist_run import MnistRun, Sizes, data_checksum
from mipll.losses.unbiased import unbiased_loss
from mipll.records import Outcome
from mipll.tasks.reductions import EXAMPLES
from mipll.theory.matrices import position_matrix
from mipll.training import WeakObjective
from mipll.validation import check_choice

__all__ = ["Settings", "data_checksum", "run"]


@dataclass(frozen=True, kw_only=True)
class Settings(Sizes):
    """`Sizes`, a key of `tasks.reductions.EXAMPLES`, and the loss: "semantic" or "unbiased"."""

    task: str
    loss: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.task, EXAMPLES, "task")
        if self.loss not in ("semantic", "unbiased"):
            raise ValueError(f"loss must be semantic or unbiased, not {self.loss!r}")


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure a `history` of test accuracies."""
    sigma, ratios = EXAMPLES[settings.task]
    one, objective = MnistRun(sigma, settings, ratios=ratios), WeakObjective(sigma)
    if settings.loss == "unbiased":
        inverses = [position_matrix(sigma, ratios, position=k).left_inverse() for k in range(sigma.arity)]
        objective = WeakObjective(sigma, partial(unbiased_loss, inverses=inverses))
    return one.outcome(one.fit(objective))
