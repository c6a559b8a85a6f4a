"""Swapping a trained network's class names, which gradient descent cannot do."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets import BagSamples, WeakSamples
from mipll.datasets.labelled import as_inputs
from mipll.losses import semantic_loss
from mipll.losses.bags import bag_loss
from mipll.training.evaluation import predict
from mipll.transitions import Aggregate, Transition
from mipll.transitions.positions import positions_by_classifier

_LEAST_GAIN = 0.1  # nats over all samples; less is a tie
_CHUNK = 512
MAX_CLASSES = 50  # every pair is tried

_Chunk = tuple[list[Tensor], Callable[[list[Tensor]], Tensor]]  # logits by position, and their losses


@torch.no_grad()
def rename_classes(
    model: Any, samples: WeakSamples | BagSamples, sigma: Transition | Aggregate, *, views: int = 4, seed: int = 0
) -> None:
    """Swap rows of each network's last layer, in place, for as long as that lowers the loss on the samples.

    A network can give a rare cluster the wrong name, and memorise the few images that contradict it. Augmented views
    of those images fit worse than the cluster that really has the name, so the samples should have an `augment`.
    A network is left as it is unless its logits come straight from an `nn.Linear` of its own, with at most
    `MAX_CLASSES` outputs.
    """
    images = samples.inputs.to(next(model.parameters(), samples.inputs).device)
    networks = [model] if isinstance(sigma, Aggregate) else model.networks
    augment, generator = samples.augment or (lambda inputs, _: inputs), torch.Generator().manual_seed(seed)

    def view(network: nn.Module) -> Tensor:
        return torch.cat([predict(network, augment(as_inputs(chunk), generator)) for chunk in images.split(_CHUNK)])

    chunks = _chunks([torch.stack([view(each) for _ in range(views)]) for each in networks], samples, sigma)
    layers = [last_layer(network, images[:1]) for network in networks]
    groups = [[0]] if isinstance(sigma, Aggregate) else positions_by_classifier(sigma)
    for layer, positions in zip(layers, groups, strict=True):
        if layer is None or layers.count(layer) > 1 or chunks[0][0][positions[0]].shape[1] > MAX_CLASSES:
            continue
        while order := _best_swap(chunks, positions, _LEAST_GAIN * views):
            chunks = [(_reordered(logits, positions, order), loss) for logits, loss in chunks]
            for values in layer.parameters():
                values.copy_(values[order])


def _chunks(pools: list[Tensor], samples: Any, sigma: Transition | Aggregate) -> list[_Chunk]:
    """Split each network's [views, images, classes] logits into parts whose losses add up."""
    if isinstance(sigma, Aggregate):
        loss = partial(bag_loss, bags=samples.bags, results=samples.results, rule=sigma, labels=samples.labels)
        return [([logits], lambda positions: loss(positions[0])) for logits in pools[0]]
    samples = samples.to(torch.device("cpu"))
    chunks: list[_Chunk] = []
    # Likelihoods of at most 1 keep every loss from 0 up.
    targets = (
        samples.targets / samples.targets.amax(1, True) if samples.targets.is_floating_point() else samples.targets
    )
    for part in torch.arange(len(pools[0]) * len(samples)).split(_CHUNK):
        views, rows = part // len(samples), part % len(samples)
        logits = [pools[owner][views, at] for owner, at in zip(sigma.classifiers, samples.index[rows].T, strict=True)]
        labels = None if samples.labels is None else samples.labels[rows]
        chunks.append((logits, partial(semantic_loss, targets=targets[rows], sigma=sigma, labels=labels)))
    return chunks


def last_layer(network: nn.Module, images: Tensor) -> nn.Module | None:
    """Return the `nn.Linear` whose output is the logits of the network, if it has one."""
    outputs: dict[nn.Module, Tensor] = {}
    layers = [layer for layer in network.modules() if type(layer) is nn.Linear]
    hooks = [each.register_forward_hook(lambda layer, _, output: outputs.update({layer: output})) for each in layers]
    logits = predict(network, images)
    for hook in hooks:
        hook.remove()
    return next((layer for layer, output in outputs.items() if torch.equal(output.cpu(), logits)), None)


def _best_swap(chunks: list[_Chunk], positions: list[int], least_gain: float) -> list[int] | None:
    """Return the order of the classes after the swap that gains most, if any gains enough."""
    classes, best = chunks[0][0][positions[0]].shape[1], None
    to_beat = sum(loss(logits).sum().item() for logits, loss in chunks) - least_gain
    for first, second in itertools.combinations(range(classes), 2):
        order, total = list(range(classes)), 0.0
        order[first], order[second] = second, first
        for logits, loss in chunks:
            total += loss(_reordered(logits, positions, order)).sum().item()
            if not total < to_beat:  # No loss is negative, so most swaps are refuted by the first chunk.
                break
        else:
            best, to_beat = order, total
    return best


def _reordered(logits: list[Tensor], positions: list[int], order: list[int]) -> list[Tensor]:
    return [scores[:, order] if at in positions else scores for at, scores in enumerate(logits)]
