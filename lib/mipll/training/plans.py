"""How `mipll train` puts the library's losses, objectives and trainer together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from mipll.datasets import WeakSamples, random_affine
from mipll.mitigation import estimate_ratios, oversampling_weights
from mipll.models import PerPosition
from mipll.models.general import Perceptron
from mipll.models.saved import SavedModel
from mipll.notices import warn
from mipll.training import Schedule, methods, spread_labels
from mipll.training.devices import as_device
from mipll.training.objectives import loss_named
from mipll.training.recipe import Augment, Recipe
from mipll.transitions import Transition
from mipll.transitions.positions import Names, class_counts, positions_by_classifier

FEATURE_NOISE = 0.3  # in each feature's standard deviations
LP_PROOFS = 5
_EM_ROUNDS, _EM_SAMPLES = 20, 2_000
_OWN_LOSS = {"recipe": "semantic", "records": "em"}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The options of `mipll train` that decide the weights."""

    loss: str
    mitigation: str
    augment: bool
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int

    @staticmethod
    def checked(*, loss: str | None, mitigation: str, augment: bool, **settings: Any) -> "Plan":
        """Fill in what the mitigation fixes, and refuse options that it would ignore."""
        own = _OWN_LOSS.get(mitigation)
        if own and loss is not None and loss_named(loss) is not loss_named(own):
            raise ValueError(f"--mitigation {mitigation} always uses the loss {own}, so leave out --loss")
        plan = Plan(
            loss=loss or own or "semantic", mitigation=mitigation, augment=augment or mitigation == "recipe", **settings
        )
        loss_named(plan.loss)
        plan.schedule(plan.epochs)
        if mitigation in ("lp", "projection") and plan.epochs < 2:
            raise ValueError(f"--mitigation {mitigation} spends half its epochs on a warm start, so it needs 2 or more")
        return plan

    def schedule(self, epochs: int) -> Schedule:
        return Schedule(epochs=epochs, batch_size=self.batch_size, learning_rate=self.learning_rate)


@torch.no_grad()
def new_model(samples: WeakSamples, sigma: Transition, names: Names, seed: int) -> SavedModel:
    """Return untrained networks that standardise these features, and start out predicting the estimated ratios.

    From even odds, every large bag would look positive, and the first steps would push all inputs into one class.
    """
    torch.manual_seed(seed)
    saved = SavedModel.untrained(samples.images.shape[1:], names)
    groups, biases = positions_by_classifier(sigma), _log_ratios(sigma, samples.targets)
    for network, positions, bias in zip(saved.networks, groups, biases, strict=True):
        if isinstance(network, Perceptron):
            network.standardise(samples.images[samples.index[:, positions].flatten()])
        network.get_parameter("head.bias").copy_(bias - bias.mean())
    return saved


def _log_ratios(sigma: Transition, targets: Tensor) -> list[Tensor]:
    """Estimate each classifier's ratios by a few rounds of EM from even ones, with one more input of each class.

    The exact optimum of `estimate_ratios` can be 0 where the targets say little. These stay near even there.
    """
    distinct, counts = targets[torch.randperm(len(targets))[:_EM_SAMPLES]].unique(return_counts=True)
    groups = positions_by_classifier(sigma)
    logs = [torch.zeros(count).log_softmax(0) for count in class_counts(sigma)]
    for _ in range(_EM_ROUNDS):
        totals = [torch.ones_like(values) for values in logs]
        for batch, weights in zip(distinct.split(64), counts.float().split(64), strict=True):
            posterior = sigma.posterior([logs[owner].expand(len(batch), -1) for owner in sigma.classifiers], batch)
            for total, group in zip(totals, groups, strict=True):
                total += weights @ sum(posterior[position] for position in group)
        logs = [(total / total.sum()).log() for total in totals]
    return logs


def fit(
    model: PerPosition,
    samples: WeakSamples,
    sigma: Transition,
    plan: Plan,
    device: str | None,
    after_step: Callable[[], None],
) -> float:
    """Train in place, and return the last epoch's mean loss."""
    as_device(device)
    options: dict[str, Any] = {"seed": plan.seed, "device": device, "after_step": after_step}
    noise, loss = _noise(samples.images) if samples.images.ndim == 2 else None, loss_named(plan.loss)
    if plan.augment and plan.mitigation != "recipe":
        samples = replace(samples, augment=noise or random_affine)
    if samples.labels is not None and plan.mitigation != "recipe":
        # A handful of labels among thousands of samples would hardly be seen, and then only memorised.
        spread_labels(model, samples, sigma, **options)
        samples = replace(
            samples, weights=oversampling_weights(torch.zeros_like(samples.targets), labels=samples.labels)
        )
    epochs = plan.epochs
    if plan.mitigation in ("lp", "projection"):
        estimate = estimate_ratios(sigma, samples.targets, seed=plan.seed)
        if not estimate.identifiable:
            warn(f"the ratios are not identifiable, so {plan.mitigation} may steer towards the wrong ones")
        methods.plain(model, samples, sigma, plan.schedule(epochs // 2), loss=loss, **options)
        options["ratios"], epochs = estimate.ratios, epochs - epochs // 2
    by_name: dict[str, methods.Method] = {
        "none": partial(methods.plain, loss=loss),
        "oversample": partial(methods.oversample, loss=loss),
        "recipe": partial(methods.recipe, steps=Recipe(augment=noise) if noise else Recipe()),
        "records": methods.records,
        "lp": partial(methods.linear_program, proofs=LP_PROOFS),
        "projection": methods.projection,
    }
    return by_name[plan.mitigation](model, samples, sigma, plan.schedule(epochs), **options)[-1]["loss"]


def _noise(features: Tensor) -> Augment:
    spread = FEATURE_NOISE * features.std(0, correction=0)

    def add(inputs: Tensor, generator: torch.Generator) -> Tensor:
        return inputs + (spread * torch.randn(inputs.shape, generator=generator)).to(inputs)

    return add
