"""The training methods that the mitigation experiments compare, with their shared warm starts."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mipll.datasets import WeakSamples
from mipll.experiments import benchmarks, own
from mipll.experiments.cache import Cache
from mipll.experiments.noisy_or import noisy_or_loss
from mipll.losses import top1_bce_loss
from mipll.mitigation import estimate_ratios
from mipll.models import PerPosition
from mipll.training import Schedule, SupervisedObjective, methods, train
from mipll.training.devices import default_device
from mipll.training.objectives import loss_named
from mipll.training.rebalancing import LinearProgramObjective, RecordsObjective
from mipll.training.recipe import Recipe
from mipll.training.renaming import rename_classes
from mipll.transitions.positions import class_counts
from mipll.validation import as_count

BASELINES: dict[str, Callable[..., Tensor]] = {"top1_bce": top1_bce_loss, "noisy_or": noisy_or_loss}
_PROGRAM_DEFAULTS = {"warm_start": True, "proofs": 1, "previous_batch": False}


@dataclass(frozen=True, kw_only=True)
class Training:
    """All that determines a trained network.

    Attributes:
        benchmark: A key of `benchmarks.SIGMAS`, or your own function of the arity that returns a `Benchmark`.
        paper_network: Use the paper's network for HWF or Smallest Parent, which needs a GPU.
        network: Your own function of the number of classes, in place of the benchmark's network.
        training: A key of `METHODS`, or your own method.
        loss: In place of `training`: plain training with this loss, which may be your own.
        baseline: The loss of the method "SL": top1_bce, or noisy_or, which the paper uses on Smallest Parent.
        epochs: Per stage. A method with a warm start trains for twice as many in all.
        warm_start: Whether the linear program starts from the trained SL model, as the paper's does on MAX.
        proofs: Per sample, for the linear program.
        previous_batch: Whether each linear program also holds the batch before, as the paper's does on Smallest Parent.
        recipe: Changes to the `Recipe`'s settings.
    """

    seed: int
    benchmark: own.Choice = "max"
    arity: int
    samples: int = 3_000
    imbalance: float = 1
    paper_network: bool = False
    network: own.Choice | None = None
    training: own.Choice | None = None
    loss: own.Choice | None = None
    baseline: str = "top1_bce"
    epochs: int = 100
    batch_size: int = 64
    learning_rate: float = 1e-3
    warm_start: bool = True
    proofs: int = 1
    previous_batch: bool = False
    recipe: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.training is None) == (self.loss is None):
            raise ValueError("each run needs either a `training` method or a `loss`, and not both")
        benchmarks.loader(self.benchmark)
        self.schedule(), self.method(), self.own_network(), Recipe(**self.recipe)
        as_count(self.proofs, "proofs"), own.one_of(BASELINES, self.baseline, "baseline")
        for name, default in _PROGRAM_DEFAULTS.items():
            if getattr(self, name) != default and not str(self.training).startswith("LP"):
                raise ValueError(f"{name} is a setting of the linear program, not of {self.training or self.loss}")
        if self.recipe and self.training not in (*RECIPES, "recommended"):
            raise ValueError(f"recipe is a setting of the recipe's methods, not of {self.training or self.loss}")
        if "rename" in self.recipe:
            raise ValueError("the recipe without its renaming is the training method `informed`")

    def schedule(self) -> Schedule:
        return Schedule(epochs=self.epochs, batch_size=self.batch_size, learning_rate=self.learning_rate)

    def method(self) -> "Method":
        if self.loss is not None:
            return Method(_using(methods.plain, loss=own.resolve(self.loss, loss_named)))
        if isinstance(self.training, str) and not own.is_own(self.training):
            method = own.one_of(METHODS, self.training, "training")
            return method if self.warm_start else Method(method.step)
        return Method(_using(own.resolve(self.training or "")))

    def own_network(self) -> Callable[[int], torch.nn.Module] | None:
        return own.resolve(self.network) if self.network else None


class BenchmarkRun:
    """One seed's samples of a benchmark, and the network that the settings' method trains on them."""

    def __init__(self, settings: Training, cache: Cache) -> None:
        self.settings = Training(**{setting.name: getattr(settings, setting.name) for setting in fields(Training)})
        self.cache, self.benchmark = cache, benchmarks.load(settings.benchmark, settings.arity, settings.paper_network)
        self.sigma = self.benchmark.sigma
        self.samples, self.hidden = self.draw("train", settings.samples)
        self.total_epochs = 0  # those behind the model that `trained` last returned

    def draw(self, split: str, samples: int) -> benchmarks.Drawn:
        return self.benchmark.draw(split, samples, self.settings.imbalance, self.settings.seed)

    @cached_property
    def estimate(self) -> dict[str, Any]:
        """The `ratios` that the targets give, and whether they are `identifiable`."""

        def compute() -> dict[str, Any]:
            estimate = estimate_ratios(self.sigma, self.samples.targets)
            return {"ratios": estimate.ratios, "identifiable": estimate.identifiable}

        return self.cache.get([self.settings.benchmark, self.settings.arity, self.samples.targets.tolist()], compute)

    @property
    def true_ratios(self) -> Tensor:
        """The training samples' hidden label ratios, for the rows that say that they use them."""
        return self.hidden.flatten().bincount(minlength=self.sigma.classes[0]).double() / self.hidden.numel()

    def trained(self, **changes: Any) -> PerPosition:
        """Return the model of the settings, or of the settings with these changes. Runs share it through the cache."""
        plan = replace(self.settings, **changes)
        if plan.training == "LP(EMP)" and plan.proofs == 1:
            plan = replace(plan, training="LP(ALG1)")  # One proof forces the labels, so the ratios' source is moot.
        model, key = self.untrained(), [asdict(plan), self.benchmark.checksum]
        key += [] if self.samples.labels is None else [self.samples.labels.tolist()]
        weights, self.total_epochs = self.cache.get(key, lambda: self._train(plan))
        model.load_state_dict(weights)
        return model.to(default_device())

    def untrained(self) -> PerPosition:
        torch.manual_seed(self.settings.seed)
        network = self.settings.own_network() or self.benchmark.network
        return PerPosition(self.sigma, [network(count) for count in class_counts(self.sigma)])

    def starting_model(self, plan: Training) -> PerPosition:
        """Return the model that a plan's method starts from: a new one, or that of an earlier method."""
        start = plan.method().start
        return self.trained(training=start, **_PROGRAM_DEFAULTS) if start else self.untrained()

    def _train(self, plan: Training) -> tuple[dict[str, Tensor], int]:
        """Return the trained weights, and the epochs behind them, which include those of a warm start."""
        model, seed = self.starting_model(plan), plan.seed + plan.method().warm_start
        torch.manual_seed(seed)  # Dropout must not depend on whether the starting model was in the cache.
        # A user's own code may not do the same work at every step.
        options = {"seed": seed, "progress": False, "capture": not any(own.files(asdict(plan)))}
        # A user's own method may run the schedule more than once, so its epochs are counted.
        sizes: list[int] = []
        is_own = plan.training is not None and own.is_own(plan.training)
        samples = _counting(self.samples, sizes) if is_own else self.samples
        plan.method().step(self, plan, (model, samples, self.sigma, plan.schedule()), **options)
        scheduled = plan.epochs * (2 if plan.method().warm_start else 1)
        return model.state_dict(), round(sum(sizes) / len(samples)) or scheduled


def _counting(samples: WeakSamples, sizes: list[int]) -> WeakSamples:
    """Return the samples in a form that adds the size of each training batch to `sizes`, as its copies do."""

    class Counted(WeakSamples):
        def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[Any]:
            for batch in super().batches(batch_size, generator):
                if torch.is_grad_enabled():
                    sizes.append(len(batch.rows))
                yield batch

    return Counted(**vars(samples))


class Method(NamedTuple):
    """A step on a new model, or on that of the method `start`. After a warm start the step trains for as long again."""

    step: Callable[..., Any]
    start: str | None = None
    warm_start: bool = False


def _using(method: methods.Method, ratios: Callable[[BenchmarkRun], Any] | None = None, **settings: Any) -> Any:
    def step(run: BenchmarkRun, plan: Training, parts: tuple[Any, ...], **options: Any) -> None:
        method(*parts, **settings, **({"ratios": ratios(run)} if ratios else {}), **options)

    return step


def _baseline(run: BenchmarkRun, plan: Training, parts: tuple[Any, ...], **options: Any) -> None:
    methods.plain(*parts, loss=BASELINES[plan.baseline], **options)


def _linear_program(run: BenchmarkRun, plan: Training, parts: tuple[Any, ...], **options: Any) -> None:
    program: dict[str, Any] = {"proofs": plan.proofs, "previous_batch": plan.previous_batch}
    _using(methods.linear_program, lambda _: run.estimate["ratios"], **program)(run, plan, parts, **options)


def _empirical_program(run: BenchmarkRun, plan: Training, parts: tuple[Any, ...], **options: Any) -> None:
    """The first ratios come from a fifth of the epochs, whose weights are then thrown away."""
    uniform = torch.full([run.sigma.classes[0]], 1 / run.sigma.classes[0])
    program: dict[str, Any] = {"proofs": plan.proofs, "previous_batch": plan.previous_batch}
    rehearsal = LinearProgramObjective(run.sigma, run.samples, uniform, rate=0.05, **program)
    schedule = replace(plan.schedule(), epochs=max(plan.epochs // 5, 1))
    train(run.starting_model(plan), run.samples, rehearsal, schedule, seed=plan.seed, progress=False)
    _using(methods.linear_program, lambda _: rehearsal.ratios, rate=0.01, **program)(run, plan, parts, **options)


@torch.no_grad()
def _debias(run: BenchmarkRun, plan: Training, parts: tuple[Any, ...], **options: Any) -> None:
    """Apply RECORDS after training only, as the paper's code does in effect."""
    objective = RecordsObjective(run.sigma)
    for batch in run.samples.to(default_device()).batches(plan.batch_size, torch.Generator().manual_seed(plan.seed)):
        objective(parts[0].eval(), batch)
    objective.debias(parts[0])


def _recipe(run: BenchmarkRun, plan: Training, parts: tuple[Any, ...], **options: Any) -> None:
    steps = Recipe(augment=run.benchmark.augment, rename=False, **RECIPES[str(plan.training)] | plan.recipe)
    methods.recipe(*parts, steps=steps, **options)


def _rename(run: BenchmarkRun, plan: Training, parts: tuple[Any, ...], **options: Any) -> None:
    rename_classes(parts[0], replace(run.samples, augment=run.benchmark.augment), run.sigma)


def _supervised(run: BenchmarkRun, plan: Training, parts: tuple[Any, ...], **options: Any) -> None:
    samples = replace(run.samples, targets=run.hidden, augment=run.benchmark.augment)
    train(parts[0], samples, SupervisedObjective(), replace(plan.schedule(), decay=Recipe().decay), **options)


RECIPES: dict[str, dict[str, Any]] = {
    "augmented": {"oversampling": 0, "information": 0},
    "oversampled": {"information": 0},
    "informed": {},
}
"""The recipe before its renaming, one step at a time, as changes to its settings."""

_after_baseline = partial(Method, start="SL", warm_start=True)
METHODS = {
    "SL": Method(_baseline),
    "SL(control)": _after_baseline(_baseline),
    "RECORDS": Method(_using(methods.records)),
    "RECORDS(top-1)": Method(_debias, start="SL"),
    "LP(ALG1)": _after_baseline(_linear_program),
    "LP(EMP)": _after_baseline(_empirical_program),
    "projection(none)": _after_baseline(_using(methods.projection, lambda run: None)),
    "projection(estimated)": _after_baseline(_using(methods.projection, lambda run: run.estimate["ratios"])),
    "projection(true)": _after_baseline(_using(methods.projection, lambda run: run.true_ratios)),
    "exact": Method(_using(methods.plain)),
    "exact(control)": Method(_using(methods.plain), start="exact", warm_start=True),
    **dict.fromkeys(RECIPES, Method(_recipe)),
    "recommended": Method(_rename, start="informed"),
    "supervised": Method(_supervised),
}
"""By the names in the records. "SL" is the paper's baseline, and "exact" is `semantic_loss`."""
