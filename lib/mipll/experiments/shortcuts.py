"""Digits learned from their sums, when only some pairs of digits occur."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mipll import tasks
from mipll.experiments.asking import CHOICES, ask
from mipll.experiments.cache import Cache
from mipll.experiments.mnist_run import MnistRun, Sizes, data_checksum
from mipll.mitigation import oversampling_weights
from mipll.records import Outcome
from mipll.training import spread_labels
from mipll.transitions import Transition
from mipll.validation import check_choice

__all__ = ["Settings", "data_checksum", "run"]


@dataclass(frozen=True, kw_only=True)
class Settings(Sizes):
    """`Sizes`, and the pairs that occur, equally often, with a name for them.

    With `labels`, that many are asked for after training, by the `choice` of `asking.ask`, and training starts again.
    """

    name: str
    classes: int
    support: Sequence[Sequence[int]]
    labels: int = 0
    choice: str = "suggested"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.choice, CHOICES, "choice")


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure a `history` of test accuracies. Its last `confusion` shows the naming that was learned."""
    sigma = tasks.sum_of(2, settings.classes)
    occurring = Transition.from_table({tuple(pair): sum(pair) for pair in settings.support}, sigma.classes)
    one = MnistRun(sigma, settings, drawn_from=occurring)
    history = one.fit()
    if not settings.labels:
        return one.outcome(history)
    known = ask(one.model, one.samples, sigma, one.hidden, settings.labels, settings.choice, settings.seed)
    again = MnistRun(sigma, settings, drawn_from=occurring)
    samples = replace(again.samples, labels=known, weights=oversampling_weights(again.samples.targets, labels=known))
    spread_labels(again.model, samples, sigma, seed=settings.seed)
    return again.outcome(again.fit(samples=samples), answers=known[known >= 0].unique())
