"""Measurements of a trained model."""

from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets import WeakSamples
from mipll.datasets.labelled import as_inputs, as_pool
from mipll.models import PerPosition
from mipll.training.fusing import fused
from mipll.transitions import Transition
from mipll.transitions.positions import class_counts, positions_by_classifier


@torch.no_grad()
def predict(network: nn.Module, images: Any, *, batch_size: int = 256) -> Tensor:
    """Return a network's [n, classes] logits for images or features, on the CPU."""
    images = as_pool(images)
    device = next(network.parameters(), images).device
    was_training = network.training
    network.eval()
    with fused(network):
        logits = torch.cat([network(as_inputs(chunk.to(device))) for chunk in images.split(batch_size)])
    network.train(was_training)
    return logits.cpu()


def evaluate(
    model: PerPosition, samples: WeakSamples, hidden: Any = None, sigma: Transition | None = None
) -> dict[str, Any]:
    """Measure a model on held-out samples, and on their [samples, arity] hidden labels if you have them.

    Without those, call `evaluate(model, samples, sigma=sigma)`.

    Returns:
        `partial_accuracy`, the share of samples whose predicted labels give the right σ. With hidden labels, also the
        first classifier's `accuracy`, `class_accuracy`, `mean_per_class` and `confusion`. If there are several,
        `classifiers` lists those four for each.
    """
    if sigma is None:
        if not isinstance(hidden, Transition):
            raise ValueError("evaluate needs σ, as in evaluate(model, samples, sigma=sigma)")
        hidden, sigma = None, hidden
    predicted = predicted_labels(model, samples, sigma)
    if hidden is not None:
        return score(predicted, torch.as_tensor(hidden).cpu(), sigma)
    results, targets = sigma.apply(predicted), samples.targets.cpu()
    if targets.is_floating_point() or targets.shape != results.shape:
        raise ValueError("without hidden labels, evaluate needs one exact target for each sample")
    return {"partial_accuracy": share_equal(results, targets)}


def predicted_labels(model: PerPosition, samples: WeakSamples, sigma: Transition) -> Tensor:
    """Return the most probable [samples, arity] labels, reading each input of the pool once."""
    labels = torch.stack([predict(network, samples.images).argmax(1) for network in model.networks])
    return labels[torch.tensor(sigma.classifiers), samples.index.cpu()]


def sample_logits(model: Any, samples: WeakSamples, sigma: Transition) -> list[Tensor]:
    """Return a `PerPosition` model's [samples, classes] logits at each position, reading each distinct image once."""
    logits = [predict(network, samples.images) for network in model.networks]
    return [logits[owner][rows] for owner, rows in zip(sigma.classifiers, samples.index.cpu().T, strict=True)]


def score(predicted: Tensor, hidden: Tensor, sigma: Transition) -> dict[str, Any]:
    """Return `evaluate`'s values for predicted and hidden labels, both [samples, arity]."""
    groups = zip(positions_by_classifier(sigma), class_counts(sigma), strict=True)
    each = [class_scores(predicted[:, group], hidden[:, group], count) for group, count in groups]
    return {
        "partial_accuracy": partial_accuracy(predicted, hidden, sigma),
        **each[0],
        **({"classifiers": each} if len(each) > 1 else {}),
    }


def partial_accuracy(predicted: Tensor, hidden: Tensor, sigma: Transition) -> float:
    """Return the share of samples on which the predicted labels give the right σ."""
    return share_equal(sigma.apply(predicted), sigma.apply(hidden))


def share_equal(results: Tensor, targets: Tensor) -> float:
    """Return the share of samples whose result is their target, in every part if it has several."""
    return (results == targets).view(len(results), -1).all(1).double().mean().item()


def class_scores(predicted: Tensor, labels: Tensor, classes: int) -> dict[str, Any]:
    """Return `accuracy`, `class_accuracy` (None for an absent class), `mean_per_class` and `confusion` counts."""
    confusion = torch.bincount((labels * classes + predicted).flatten(), minlength=classes**2).view(classes, classes)
    per_class = confusion.diag().double() / confusion.sum(1)
    return {
        "accuracy": confusion.trace().item() / labels.numel(),
        "class_accuracy": [None if value.isnan() else value.item() for value in per_class],
        "mean_per_class": per_class.nanmean().item(),
        "confusion": confusion.tolist(),
    }
