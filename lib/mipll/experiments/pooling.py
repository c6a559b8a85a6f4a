"""Training on long sums that reuse their images, by EM over the whole pool of images.

A step on 16 sums of 1,024 digits reads 16,384 images, and learns about as much as 16 labels would teach. Here the
network reads each image once an epoch, and the exact gradients of all the sums that hold it are added up first.
"""

import time
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets import WeakSamples
from mipll.losses import semantic_loss
from mipll.training import Schedule, predict
from mipll.training.devices import default_device
from mipll.training.distilling import train_on_labels
from mipll.transitions import Transition

_NEWTON_STEPS = 4
_LONGEST_STEP = 0.5
_SUMS_AT_ONCE = 64


def train_pooled(
    network: nn.Module, samples: WeakSamples, sigma: Transition, schedule: Schedule, step: float, seed: int
) -> list[dict[str, Any]]:
    """Train in place, and return each epoch's `seconds` so far and the exact `loss` from which it began.

    An epoch trains on the labels p + step × Σ (posterior - p), summed over the sums that hold the image. Plain EM would
    crawl, as a long sum's posterior is nearly its prior, so `step` is well above 1 and the labels can be negative.
    """
    history, started, rows = [], time.perf_counter(), samples.index.unique()
    for epoch in range(1, schedule.epochs + 1):
        logits = predict(network, samples.images)
        # An error of e in every digit puts a sum of M off by M e, and would drown the √M that tells images apart.
        logits += tilt(logits[rows], samples.targets.float().mean() / sigma.arity)
        loss, gradient = pooled_gradient(logits, samples, sigma)
        labels = logits.softmax(1) - step * gradient
        train_on_labels(network, samples, rows, labels[rows], replace(schedule, epochs=1), seed=1_000 * seed + epoch)
        history.append({"epoch": epoch, "loss": loss, "seconds": time.perf_counter() - started})
    return history


def pooled_gradient(logits: Tensor, samples: WeakSamples, sigma: Transition) -> tuple[float, Tensor]:
    """Return the samples' mean exact loss, and the gradient of their total in the pool's [images, classes] logits."""
    pool, total = logits.to(default_device(), copy=True).requires_grad_(), 0.0
    for index, targets in zip(samples.index.split(_SUMS_AT_ONCE), samples.targets.split(_SUMS_AT_ONCE), strict=True):
        loss = semantic_loss(pool[index.to(pool.device)], targets, sigma).sum()
        loss.backward()
        total += loss.item()
    assert pool.grad is not None
    return total / len(samples), pool.grad.cpu()


def tilt(logits: Tensor, mean: Tensor) -> Tensor:
    """Return the multiple of the centred class values which, added to each row, brings their expected value to `mean`.

    It leaves the posterior given a sum as it was, so this is where the likelihood of sums with that mean peaks.
    """
    values = torch.arange(logits.shape[1]).to(logits)
    centred, columns, amount = values - values.mean(), logits.T.contiguous(), logits.new_zeros(())
    for _ in range(_NEWTON_STEPS):
        probabilities = (columns + amount * centred[:, None]).softmax(0)
        means = values @ probabilities
        variance = (values.square() @ probabilities - means.square()).mean().clamp(min=1e-3)
        amount += ((mean - means.mean()) / variance).clamp(-_LONGEST_STEP, _LONGEST_STEP)
    return amount * centred
