"""A soft label for each input, from a model's guesses and all the weak labels that bear on it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from mipll.datasets import WeakSamples
from mipll.models import PerPosition
from mipll.training.devices import as_device
from mipll.training.evaluation import predict
from mipll.training.objectives import check_samples
from mipll.training.propagation import propagate
from mipll.transitions import Transition
from mipll.transitions.batches import log_one_hot
from mipll.transitions.positions import class_counts
from mipll.validation import as_count

_PARTS = 20  # a round updates the beliefs this often, which settles sooner than once
_MOST_INSTANCES = 2**16  # in a part
_MOST_TRIED = 1_000  # positions × the labellings of the inputs that one sample repeats
_SETTLED = 1e-3


class _Part(NamedTuple):
    """Some samples, and the groups of positions at which each of them holds one input."""

    samples: Tensor
    repeats: list[list[int]]


@torch.no_grad()
def infer_labels(
    model: PerPosition,
    samples: WeakSamples,
    sigma: Transition,
    *,
    doubt: float = 0.01,
    rounds: int = 30,
    device: torch.device | str | None = None,
    progress: bool | None = None,
) -> list[Tensor]:
    """Return each classifier's P(label | the input, and all the weak labels), as [inputs of the pool, classes].

    The model gives the prior. Where each input occurs once, the result is `sigma.posterior`, which is exact for that
    prior. An input that occurs in several samples has one label in all of them, so they exchange their evidence by
    belief propagation, which is approximate where they form cycles. An input that occurs in none keeps its prior.

    Args:
        model: Trained on these samples.
        samples: Their targets and known labels are taken as true. A copy of a sample, or one of weight 0, adds nothing.
        sigma: The transition that produced them.
        doubt: The share of the prior that is uniform, since a network is too sure of the inputs that it has seen.
        rounds: The most passes over the samples. It stops once no probability moves by 0.001.
        device: Overrides the choice of device.
        progress: Whether to show a bar. By default it is shown on a terminal.
    """
    if not 0 < doubt <= 1:
        raise ValueError(f"doubt must be above 0 and at most 1, not {doubt}")
    check_model(model, samples, sigma, "teacher")
    check_samples(samples, sigma)
    device, counts, inputs = as_device(device), class_counts(sigma), len(samples.images)
    # The classifiers' beliefs lie one after another, so that an instance is one row of them.
    rows = samples.index.cpu() + inputs * torch.tensor(sigma.classifiers)
    beliefs = _priors(model.to(device), samples, rows, max(counts), doubt).to(device)
    parts = [part._replace(samples=part.samples.to(device)) for part in _parts(samples, rows, sigma)]
    shared, rows, targets = len(rows.unique()) < rows.numel(), rows.to(device), samples.targets.to(device)
    factors = [(rows[part], partial(_posterior, targets[part], sigma, repeats)) for part, repeats in parts]
    hidden = None if progress is None else not progress
    passes = tqdm(range(as_count(rounds, "rounds") if shared else 1), desc="labels", leave=False, disable=hidden)
    propagate(beliefs, factors, passes, _SETTLED)
    return [each[:, :count] for each, count in zip(beliefs.softmax(1).cpu().split(inputs), counts, strict=True)]


def check_model(model: Any, samples: Any, sigma: Any, role: str) -> None:
    """Refuse a model, samples and a σ that do not fit each other."""
    if not isinstance(samples, WeakSamples) or not isinstance(sigma, Transition):
        raise ValueError("this takes WeakSamples and a Transition. For bags of one size, use rule.at(size)")
    if not isinstance(model, PerPosition):
        raise ValueError(f"the {role} must be a PerPosition, as in PerPosition(sigma, [network])")
    if samples.index.shape[1] != sigma.arity:
        raise ValueError(f"σ has {sigma.arity} positions, but the samples' index has {samples.index.shape[1]}")
    if (found := [predict(each, samples.images[:1]).shape[1] for each in model.networks]) != class_counts(sigma):
        raise ValueError(f"σ's classifiers have {class_counts(sigma)} classes, but the {role}'s give {found}")


def _priors(model: PerPosition, samples: WeakSamples, rows: Tensor, classes: int, doubt: float) -> Tensor:
    """Return log-chances, with a row for each classifier and input. A known label is certain."""
    priors = [predict(network, samples.images).softmax(1) for network in model.networks]
    if not all(prior.isfinite().all() for prior in priors):
        raise ValueError("the model's logits hold NaN or +inf, so it gives no prior")
    beliefs = torch.cat([_padded((1 - doubt) * prior + doubt / prior.shape[1], classes) for prior in priors]).log()
    if samples.labels is not None:
        labels = samples.labels.cpu()
        known, which = labels[labels >= 0], rows[labels >= 0]
        beliefs[which] = log_one_hot(known, classes, beliefs)
        if len(torn := which[beliefs[which].argmax(1) != known]):
            raise ValueError(f"input {int(torn[0]) % len(samples.images)} has two different known labels")
    return beliefs


def _parts(samples: WeakSamples, rows: Tensor, sigma: Transition) -> Iterator[_Part]:
    """Split the distinct samples into parts of a bounded size, in each of which all repeat the same positions."""
    kinds, classes = _kinds(rows, samples.targets.cpu(), sigma).tolist(), max(sigma.classes)
    counted = [True] * len(rows) if samples.weights is None else (samples.weights > 0).tolist()
    distinct = {kind: sample for sample, kind in enumerate(kinds) if counted[sample]}.values()
    repeating, arity = (rows.sort(1).values.diff(dim=1) == 0).any(1).tolist(), rows.shape[1]
    by_repeats: dict[tuple[tuple[int, ...], ...], list[int]] = {}
    for sample in distinct:
        places: dict[int, list[int]] = {}
        for position, row in enumerate(rows[sample].tolist() if repeating[sample] else ()):
            places.setdefault(row, []).append(position)
        repeats = tuple(tuple(group) for group in places.values() if len(group) > 1)
        by_repeats.setdefault(repeats if classes ** len(repeats) * arity <= _MOST_TRIED else (), []).append(sample)
    for repeats, members in by_repeats.items():
        size = min(math.ceil(len(rows) / _PARTS), _MOST_INSTANCES // (arity * classes ** len(repeats)))
        yield from (_Part(part, list(map(list, repeats))) for part in torch.tensor(members).split(max(size, 1)))


def _kinds(rows: Tensor, targets: Tensor, sigma: Transition) -> Tensor:
    """Give one number to the samples that say the same of the same inputs, as (a, b) and (b, a) do under a sum.

    Those are the ones that are equally likely under random scores of the inputs.
    """
    _, inputs, counts = rows.sort(1).values.unique(dim=0, return_inverse=True, return_counts=True)
    again, values = counts[inputs] > 1, torch.zeros(len(rows), dtype=torch.float64)
    if again.any():
        shape, generator = (int(rows.max()) + 1, max(sigma.classes)), torch.Generator().manual_seed(0)
        scores = torch.rand(shape, generator=generator, dtype=torch.float64)
        by_position = [scores[rows[again, at], :count] for at, count in enumerate(sigma.classes)]
        values[again] = sigma.log_probability(by_position, targets[again]).round(decimals=9)
    return torch.column_stack([inputs.double(), values]).unique(dim=0, return_inverse=True)[1]


def _posterior(targets: Tensor, sigma: Transition, repeats: list[list[int]], others: Tensor) -> Tensor:
    """Return each position's posterior in each sample, given what the other samples believe.

    A repeated input takes each of its labels in turn, and only the first of its positions learns anything.
    """
    tried, classes = others[:, None], others.shape[2]
    for group in repeats:
        tried, same = tried.repeat_interleave(classes, 1), torch.eye(classes).log().to(others)
        tried[:, :, group[1:]] = 0
        tried[:, :, group] += same.repeat(tried.shape[1] // classes, 1)[:, None]
    scores: Any = tried.flatten(0, 1)
    if len(set(sigma.classes)) > 1:
        scores = [scores[:, at, :count] for at, count in enumerate(sigma.classes)]
    targets = targets.repeat_interleave(tried.shape[1], 0)
    posterior = sigma.posterior(scores, targets)
    if not isinstance(posterior, Tensor):
        posterior = torch.stack([_padded(each, classes) for each in posterior], 1)
    if repeats:
        shares = sigma.log_probability(scores, targets).view(*tried.shape[:2], 1, 1).softmax(1)
        posterior = (shares.nan_to_num() * posterior.view_as(tried)).sum(1)
        later = [position for group in repeats for position in group[1:]]
        posterior[:, later] = others[:, later].exp()
    return posterior


def _padded(chances: Tensor, classes: int) -> Tensor:
    return nn.functional.pad(chances, (0, classes - chances.shape[1]))
