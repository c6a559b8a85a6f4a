"""The ways to train, assembled once for `mipll train` and the experiments.

A *method* takes (model, samples, sigma, schedule), its own settings and the options of `train`. It trains the model in
place, and returns the history.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from mipll.datasets import WeakSamples
from mipll.losses import semantic_loss
from mipll.mitigation import oversampling_weights
from mipll.training.objectives import WeakObjective
from mipll.training.rebalancing import LinearProgramObjective, ProjectionObjective, RecordsObjective
from mipll.training.recipe import Recipe
from mipll.training.trainer import Schedule, train
from mipll.transitions import Transition

History = list[dict[str, Any]]
Method = Callable[..., History]


def plain(
    model: nn.Module,
    samples: WeakSamples,
    sigma: Transition,
    schedule: Schedule,
    *,
    loss: Callable[..., Tensor] = semantic_loss,
    **options: Any,
) -> History:
    """Minimise a loss."""
    return train(model, samples, WeakObjective(sigma, loss), schedule, **options)


def oversample(model: nn.Module, samples: WeakSamples, *rest: Any, **options: Any) -> History:
    """Do `plain` on epochs that repeat the samples with rare results, and those with known labels."""
    weights = oversampling_weights(samples.targets, labels=samples.labels)
    return plain(model, replace(samples, weights=weights), *rest, **options)


def records(model: nn.Module, samples: WeakSamples, sigma: Transition, schedule: Schedule, **options: Any) -> History:
    """Train with RECORDS, and leave its correction in the last layer."""
    objective = RecordsObjective(sigma)
    history = train(model, samples, objective, schedule, **options)
    objective.debias(model)
    return history


def linear_program(
    model: nn.Module,
    samples: WeakSamples,
    sigma: Transition,
    schedule: Schedule,
    *,
    ratios: Any,
    proofs: int,
    previous_batch: bool = False,
    rate: float = 0.0,
    **options: Any,
) -> History:
    """Train a model, new or trained, on the linear program's pseudo-labels."""
    objective = LinearProgramObjective(sigma, samples, ratios, proofs=proofs, previous_batch=previous_batch, rate=rate)
    return train(model, samples, objective, schedule, **options)


def projection(
    model: nn.Module, samples: WeakSamples, sigma: Transition, schedule: Schedule, *, ratios: Any, **options: Any
) -> History:
    """Go on training a model on its posteriors, projected onto the ratios."""
    return train(model, samples, ProjectionObjective(sigma, samples, ratios), schedule, **options)


def recipe(
    model: nn.Module, samples: WeakSamples, sigma: Transition, schedule: Schedule, *, steps: Recipe, **options: Any
) -> History:
    """Follow a `Recipe`, which has its own decay."""
    sizes = {name: getattr(schedule, name) for name in ("epochs", "batch_size", "learning_rate")}
    return steps.train(model, samples, sigma, **sizes, **options)
