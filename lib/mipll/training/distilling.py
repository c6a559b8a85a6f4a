"""From weak labels to a soft label for each input, and a second network trained on those.

A strong network is slow to train through σ, while a small one soon learns enough for σ to settle most labels.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from mipll.datasets import BagSamples, WeakSamples
from mipll.models import PerPosition
from mipll.training.devices import as_device
from mipll.training.evaluation import predict
from mipll.training.objectives import SupervisedObjective, check_samples
from mipll.training.trainer import Schedule, train
from mipll.transitions import Transition
from mipll.transitions.positions import class_counts
from mipll.validation import as_count

_CHUNKS = 20  # a round updates the beliefs this often, which settles sooner than once
_MOST_INSTANCES = 2**16  # in a chunk
_SETTLED = 1e-3
_RULED_OUT = -30.0  # nats; finite, so that a message can be taken back


@torch.no_grad()
def infer_labels(
    model: PerPosition,
    samples: WeakSamples,
    sigma: Transition,
    *,
    doubt: float = 0.01,
    rounds: int = 30,
    device: torch.device | str | None = None,
) -> list[Tensor]:
    """Return each classifier's P(label | the input, and all the weak labels), as [inputs of the pool, classes].

    The model gives the prior. Where each input occurs once, the result is `sigma.posterior`, which is exact for that
    prior. An input that occurs in several samples has one label in all of them, so they exchange their evidence by
    belief propagation, which is approximate where they form cycles. An input that occurs in none keeps its prior.

    Args:
        model: Trained on these samples.
        samples: Their targets, and any known labels, are the evidence.
        sigma: The transition that produced them.
        doubt: The share of the prior that is uniform, since a network is too sure of the inputs that it has seen.
        rounds: The most passes over the samples. It stops once no probability moves by 0.001.
        device: Overrides the choice of device.
    """
    if not 0 < doubt <= 1:
        raise ValueError(f"doubt must be above 0 and at most 1, not {doubt}")
    check_samples(samples, sigma)
    device, counts, inputs = as_device(device), class_counts(sigma), len(samples.images)
    samples, model = samples.to(device), model.to(device)
    priors = [predict(network, samples.images).softmax(1) for network in model.networks]
    if not all(prior.isfinite().all() for prior in priors):
        raise ValueError("the model's logits hold NaN or +inf, so it gives no prior")
    padded = [
        nn.functional.pad((1 - doubt) * prior + doubt / count, (0, max(counts) - count))
        for prior, count in zip(priors, counts, strict=True)
    ]
    beliefs = torch.cat(padded).log().to(device)
    # The classifiers' beliefs lie one after another, so that an instance is one row of them.
    rows = samples.index + inputs * samples.index.new_tensor(sigma.classifiers)
    messages = beliefs.new_zeros(*rows.shape, max(counts))
    size = max(1, min(math.ceil(len(rows) / _CHUNKS), _MOST_INSTANCES // sigma.arity))
    shared = len(rows.unique()) < rows.numel()
    for _ in tqdm(range(as_count(rounds, "rounds") if shared else 1), desc="labels", leave=False, disable=None):
        before = beliefs.softmax(1)
        for part in (slice(first, first + size) for first in range(0, len(rows), size)):
            known = None if samples.labels is None else samples.labels[part]
            said = _messages(beliefs[rows[part]] - messages[part], samples.targets[part], sigma, known)
            beliefs.index_add_(0, rows[part].flatten(), (said - messages[part]).flatten(0, 1))
            messages[part] = said
        if (beliefs.softmax(1) - before).abs().max() < _SETTLED:
            break
    return [each[:, :count] for each, count in zip(beliefs.softmax(1).cpu().split(inputs), counts, strict=True)]


def _messages(others: Tensor, targets: Tensor, sigma: Transition, known: Tensor | None) -> Tensor:
    """Return each label's log-likelihood in each sample, up to a constant, given what the other samples believe."""
    others = others.log_softmax(2).clamp(min=_RULED_OUT)
    if len(set(sigma.classes)) == 1:
        posterior = sigma.posterior(others, targets, labels=known)
    else:
        positions = [others[:, at, :count] for at, count in enumerate(sigma.classes)]
        found = sigma.posterior(positions, targets, labels=known)
        posterior = torch.stack([nn.functional.pad(each, (0, others.shape[2] - each.shape[1])) for each in found], 1)
    likelihoods = posterior.log() - others
    return (likelihoods - likelihoods.amax(2, keepdim=True)).clamp(min=_RULED_OUT)


def distil(
    student: PerPosition,
    teacher: PerPosition | Sequence[Tensor],
    samples: WeakSamples,
    sigma: Transition,
    schedule: Schedule,
    **options: Any,
) -> list[list[dict[str, Any]]]:
    """Train each of the student's networks, in place, on the soft labels that `infer_labels` gives with the teacher.

    An epoch shows each input once, under the samples' `augment`, and `batch_size` counts inputs. The student inherits
    the teacher's mistakes wherever σ cannot expose them, as in a reasoning shortcut.

    Args:
        student: Any networks that read the same inputs.
        teacher: A trained model, which may be the student itself; or the labels that `infer_labels` returned.
        samples: Those that the teacher was trained on.
        sigma: The transition that produced them.
        schedule: The student's.
        **options: Those of `train`. `evaluate` is given one network.

    Returns:
        Each network's history.
    """
    if not isinstance(student, PerPosition):
        raise ValueError("the student must be a PerPosition, as in PerPosition(sigma, [network])")
    labels = teacher
    if isinstance(labels, nn.Module):
        labels = infer_labels(labels, samples, sigma, device=options.get("device"))
    if [tuple(each.shape) for each in labels] != (shapes := [(len(samples.images), n) for n in class_counts(sigma)]):
        raise ValueError(f"the teacher must be a model, or a list of soft labels with the shapes {shapes}")
    owners = torch.tensor(sigma.classifiers)
    histories = []
    for owner, (network, soft) in enumerate(zip(student.networks, labels, strict=True)):
        rows = samples.index.cpu()[:, owners == owner].unique()
        histories.append(train_on_labels(network, samples, rows, soft[rows], schedule, **options))
    student.eval()
    return histories


def train_on_labels(
    network: nn.Module, pool: WeakSamples | BagSamples, rows: Tensor, labels: Tensor, schedule: Schedule, **options: Any
) -> list[dict[str, Any]]:
    """Train one network on some rows of the samples' pool, with a hard or a soft label for each."""
    samples = WeakSamples(pool.inputs, rows[:, None], labels[:, None], augment=pool.augment)
    if evaluate := options.pop("evaluate", None):
        options["evaluate"] = lambda _: evaluate(network)
    one_position = nn.Sequential(nn.Flatten(0, 1), network, nn.Unflatten(0, (-1, 1)))
    return train(one_position, samples, SupervisedObjective(), schedule, **options)
