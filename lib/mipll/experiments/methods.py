"""The training methods that the mitigation experiments compare, with their shared warm starts."""

from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from mipll.experiments import benchmarks
from mipll.experiments.cache import Cache
from mipll.losses import top1_bce_loss
from mipll.mitigation import RatioEstimate, estimate_ratios
from mipll.models import PerPosition
from mipll.training import Objective, Schedule, SupervisedObjective, WeakObjective, train
from mipll.training.rebalancing import LinearProgramObjective, ProjectionObjective, RecordsObjective
from mipll.training.recipe import Recipe
from mipll.training.renaming import rename_classes
from mipll.validation import as_count

# Each method, and the one whose trained weights it starts from.
WARM_STARTS = {
    "SL": None,
    "SL(control)": "SL",
    "RECORDS": None,
    "RECORDS(top-1)": None,
    "LP(ALG1)": "SL",
    "LP(EMP)": "SL",
    "projection(none)": "SL",
    "projection(estimated)": "SL",
    "projection(true)": "SL",
    "exact": None,
    "exact(control)": "exact",
    "augmented": None,
    "oversampled": None,
    "informed": None,
    "recommended": None,
    "supervised": None,
}
RECIPES = {
    "augmented": Recipe(oversampling=0, information=0, rename=False),
    "oversampled": Recipe(information=0, rename=False),
    "informed": Recipe(rename=False),
    "recommended": Recipe(),
}


@dataclass(frozen=True, kw_only=True)
class Training:
    """All that determines a trained network. Batches hold 64 samples, and Adam's rate is 0.001.

    Attributes:
        benchmark: One of `benchmarks.NAMES`.
        paper_network: Use the paper's network for HWF or Smallest Parent, which needs a GPU.
        training: A key of `WARM_STARTS`.
        epochs: Per stage. A method with a warm start trains for twice as many in all.
        proofs: Per sample, for the linear program.
        recipe: Changes to the `Recipe`'s settings, for trials.
    """

    seed: int
    benchmark: str = "max"
    arity: int
    samples: int = 3_000
    imbalance: float = 1
    paper_network: bool = False
    training: str
    epochs: int = 100
    proofs: int = 1
    recipe: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in (("benchmark", benchmarks.NAMES), ("training", WARM_STARTS)):
            if getattr(self, name) not in choices:
                raise ValueError(f"there is no {name} {getattr(self, name)!r}. Choose from {', '.join(choices)}")
        as_count(self.epochs, "epochs")
        if as_count(self.proofs, "proofs") > 1 and not self.training.startswith("LP"):
            raise ValueError(f"proofs is a setting of the linear program, not of {self.training}")
        if self.recipe and self.training not in RECIPES:
            raise ValueError(f"recipe is a setting of {', '.join(RECIPES)}, not of {self.training}")
        Recipe(**self.recipe)

    @property
    def total_epochs(self) -> int:
        return self.epochs * (2 if WARM_STARTS[self.training] else 1)


class Lab:
    """Trains the method that the settings name, on the samples that they name."""

    def __init__(self, settings: Training, cache: Cache) -> None:
        self.settings, self.cache = settings, cache
        self.benchmark = benchmarks.load(settings.benchmark, settings.arity, paper_network=settings.paper_network)
        self.sigma = self.benchmark.sigma
        self.samples, self._hidden = self.draw("train", settings.samples)

    def draw(self, split: str, samples: int) -> benchmarks.Drawn:
        return self.benchmark.draw(split, samples, self.settings.imbalance, self.settings.seed)

    @cached_property
    def estimate(self) -> RatioEstimate:
        key = [self.settings.benchmark, self.settings.arity, self.samples.targets.tolist()]
        return RatioEstimate(**self.cache.get(key, lambda: asdict(estimate_ratios(self.sigma, self.samples.targets))))

    @property
    def true_ratios(self) -> Tensor:
        """The training samples' hidden label ratios, for the rows that say that they use them."""
        return self._hidden.flatten().bincount(minlength=self.sigma.classes[0]).double() / self._hidden.numel()

    def trained(self) -> PerPosition:
        plan = Training(**{setting.name: getattr(self.settings, setting.name) for setting in fields(Training)})
        if plan.training == "LP(EMP)" and plan.proofs == 1:
            plan = replace(plan, training="LP(ALG1)")  # One proof forces the labels, so the ratios' source is moot.
        return self._model(plan)

    def _model(self, plan: Training) -> PerPosition:
        model = self._untrained()
        model.load_state_dict(self.cache.get(asdict(plan), lambda: self._train(plan).state_dict()))
        return model

    def _untrained(self) -> PerPosition:
        torch.manual_seed(self.settings.seed)
        return PerPosition(self.sigma, [self.benchmark.network(self.sigma.classes[0])])

    def _start(self, plan: Training) -> PerPosition:
        source = WARM_STARTS[plan.training]
        return self._model(replace(plan, training=source, proofs=1)) if source else self._untrained()

    def _train(self, plan: Training) -> PerPosition:
        if plan.training == "RECORDS(top-1)":
            return self._debiased(self._model(replace(plan, training="SL")))
        if plan.training == "recommended":  # The same as Recipe().train, but it shares the training with the ablation.
            model = self._model(replace(plan, training="informed"))
            if replace(RECIPES[plan.training], **plan.recipe).rename:
                rename_classes(model, replace(self.samples, augment=self.benchmark.augment), self.sigma)
            return model
        model, samples, schedule = self._start(plan), self.samples, Schedule(epochs=plan.epochs)
        options: dict[str, Any] = {"seed": plan.seed + bool(WARM_STARTS[plan.training]), "progress": False}
        torch.manual_seed(options["seed"])  # Dropout must not depend on whether the warm start was in the cache.
        if plan.training in RECIPES:
            recipe = replace(RECIPES[plan.training], augment=self.benchmark.augment, **plan.recipe)
            recipe.train(model, samples, self.sigma, epochs=plan.epochs, **options)
            return model
        if plan.training == "supervised":
            samples = replace(samples, targets=self._hidden, augment=self.benchmark.augment)
            schedule = replace(schedule, decay=Recipe().decay)
        objective = self._objective(plan)
        train(model, samples, objective, schedule, **options)
        if isinstance(objective, RecordsObjective):
            objective.debias(model)
        return model

    @torch.no_grad()
    def _debiased(self, model: PerPosition) -> PerPosition:
        """Apply RECORDS after training only, as the paper's code does in effect."""
        objective = RecordsObjective(self.sigma)
        for batch in self.samples.batches(64, torch.Generator().manual_seed(self.settings.seed)):
            objective(model.eval(), batch)
        objective.debias(model)
        return model

    def _objective(self, plan: Training) -> Objective:
        sigma, samples = self.sigma, self.samples
        match plan.training:
            case "SL" | "SL(control)":
                return WeakObjective(sigma, top1_bce_loss)
            case "RECORDS":
                return RecordsObjective(sigma)
            case "LP(ALG1)":
                return LinearProgramObjective(sigma, samples, self.estimate.ratios, proofs=plan.proofs)
            case "LP(EMP)":
                return LinearProgramObjective(sigma, samples, self._rehearse(plan), proofs=plan.proofs, rate=0.01)
            case "projection(none)":
                return ProjectionObjective(sigma, samples, None)
            case "projection(estimated)":
                return ProjectionObjective(sigma, samples, self.estimate.ratios)
            case "projection(true)":
                return ProjectionObjective(sigma, samples, self.true_ratios)
            case "supervised":
                return SupervisedObjective()
        return WeakObjective(sigma)

    def _rehearse(self, plan: Training) -> Tensor:
        """Return LP(EMP)'s first ratios, from a fifth of the epochs whose weights are then thrown away."""
        uniform = torch.full([self.sigma.classes[0]], 1 / self.sigma.classes[0])
        objective = LinearProgramObjective(self.sigma, self.samples, uniform, proofs=plan.proofs, rate=0.05)
        schedule = Schedule(epochs=max(plan.epochs // 5, 1))
        train(self._start(plan), self.samples, objective, schedule, seed=plan.seed, progress=False)
        return objective.ratios
