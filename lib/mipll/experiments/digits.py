"""LeNet on MNIST, under any σ and any loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mipll.datasets import imbalanced_ratios, random_affine
from mipll.experiments import own
from mipll.experiments.cache import Cache
from mipll.experiments.mnist_run import MnistRun, Sizes, data_checksum
from mipll.records import Outcome
from mipll.tasks.named import TASKS
from mipll.training import Objective, SupervisedObjective, WeakObjective, methods
from mipll.training.objectives import loss_named
from mipll.training.recipe import Recipe
from mipll.training.stacking import train_stacked
from mipll.transitions import Transition

__all__ = ["Settings", "data_checksum", "run"]


@dataclass(frozen=True, kw_only=True)
class Settings(Sizes):
    """`Sizes`, and:

    Attributes:
        task: σ: sum, max, product, xor, or your own function of (arity, classes).
        classes: Only the digits below this are used.
        loss: A name that `loss_named` knows, your own, "supervised" for the ceiling that sees the hidden labels, or
            "recipe" for `Recipe`, which is measured only at its end.
        ratios: The hidden label ratios, if they are not to follow from `imbalance`.
        every_epoch: Measure after each epoch.
        reuse: Other tasks to measure the trained network on.
    """

    task: own.Choice
    arity: int = 2
    classes: int = 10
    loss: own.Choice = "semantic"
    imbalance: float = 1
    ratios: Sequence[float] | None = None
    augment: bool = False
    every_epoch: bool = False
    reuse: Sequence[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        for task in (self.task, *self.reuse):
            _task(task)
        if self.loss not in ("supervised", "recipe"):
            own.resolve(self.loss, loss_named)


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure a `history` of test accuracies, and the accuracy on each task to `reuse`."""
    one = _prepare(settings)
    if settings.loss != "recipe":
        return _outcome(one, settings, one.fit(_objective(one, settings), capture=not own.is_own(settings.loss)))
    [last] = methods.recipe(one.model, one.samples, one.sigma, settings, steps=Recipe(), seed=settings.seed)
    return _outcome(one, settings, [last | one.measure()])


def stack_key(settings: dict[str, Any]) -> dict[str, Any] | None:
    """Runs can be stacked if they differ only in their data, and their loss is known not to change over time."""
    if own.split(settings["loss"])[0] in ("annealed_em", "recipe") or own.is_own(settings["loss"]):
        return None
    return {name: settings[name] for name in settings if name not in ("seed", "imbalance", "ratios", "augment")}


def run_stacked(settings: Sequence[Settings]) -> list[Outcome]:
    runs = list(map(_prepare, settings))
    histories = train_stacked(
        [each.model for each in runs],
        [each.samples for each in runs],
        _objective(runs[0], settings[0]),
        runs[0].sizes,
        seeds=[each.seed for each in settings],
        evaluate=lambda number: runs[number].measure(),
    )
    return list(map(_outcome, runs, settings, histories))


def _task(choice: own.Choice) -> Any:
    return own.resolve(choice, lambda name: own.one_of(TASKS, name, "task"))


def _prepare(settings: Settings) -> MnistRun:
    sigma: Transition = _task(settings.task)(settings.arity, settings.classes)
    sizes = replace(settings, evaluate_at=range(settings.epochs)) if settings.every_epoch else settings
    one = MnistRun(sigma, sizes, ratios=settings.ratios or imbalanced_ratios(settings.classes, settings.imbalance))
    one.samples = replace(one.samples, augment=random_affine if settings.augment else None)
    if settings.loss == "supervised":
        one.samples = replace(one.samples, targets=one.hidden)
    return one


def _objective(one: MnistRun, settings: Settings) -> Objective:
    if settings.loss == "supervised":
        return SupervisedObjective()
    return WeakObjective(one.sigma, own.resolve(settings.loss, loss_named))


def _outcome(one: MnistRun, settings: Settings, history: list[dict[str, Any]]) -> Outcome:
    reuse = {task: one.accuracy_of(_task(task)(settings.arity, settings.classes)) for task in settings.reuse}
    return one.outcome(history, reuse=reuse)
