"""A second network, trained on the soft labels that a first one and σ infer.

A strong network is slow to train through σ, while a small one soon learns enough for σ to settle most labels.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets import BagSamples, WeakSamples
from mipll.models import PerPosition
from mipll.training.inference import check_model, infer_labels
from mipll.training.objectives import SupervisedObjective
from mipll.training.trainer import Schedule, train
from mipll.transitions import Transition
from mipll.transitions.positions import class_counts
from mipll.validation import as_probabilities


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
    check_model(student, samples, sigma, "student")
    if isinstance(teacher, nn.Module):
        labels = infer_labels(teacher, samples, sigma, device=options.get("device"), progress=options.get("progress"))
    else:
        labels = [as_probabilities(each, name="the soft labels") for each in teacher]
    if [tuple(each.shape) for each in labels] != (shapes := [(len(samples.images), n) for n in class_counts(sigma)]):
        raise ValueError(f"the teacher must be a model, or a list of soft labels with the shapes {shapes}")
    owners = torch.tensor(sigma.classifiers)
    histories = []
    for owner, (network, soft) in enumerate(zip(student.networks, labels, strict=True)):
        rows = samples.index.cpu()[:, owners == owner].unique()
        soft = soft[rows].to(next(network.parameters()).dtype)
        histories.append(train_on_labels(network, samples, rows, soft, schedule, **options))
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
