"""A handful of labels: choosing the inputs to ask about, and making the answers count."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mipll.datasets import BagSamples, WeakSamples
from mipll.training.clusters import Pool, good_namings
from mipll.training.distilling import train_on_labels
from mipll.training.trainer import Schedule
from mipll.transitions import Aggregate, Transition
from mipll.validation import as_count

_SPREADING_STEPS = 200
_FEW = 10  # known labels a class, from which on they need no spreading


def suggest_labels(
    model: Any, samples: WeakSamples | BagSamples, sigma: Transition | Aggregate, count: int, *, seed: int = 0
) -> Tensor:
    """Return the rows of up to `count` inputs to label, the most useful first. None has a known label.

    The inputs are clustered. A cluster is in doubt if it can take another name at no cost to the weak labels'
    likelihood: alone, as where σ starves a class, or together with others, as in a reasoning shortcut. Typical inputs
    of such clusters are chosen, away from the known ones. This is a heuristic. Ask in a few rounds and train in
    between, which sharpens the clusters.

    Args:
        model: A trained `PerPosition`; for `BagSamples`, a network; or any model's [inputs, classes] probabilities.
        samples: The training samples, with the `labels` that are known so far.
        sigma: Their σ, or the rule of their bags.
        count: How many to ask for.
        seed: Fixes the choice.

    Returns:
        Rows of `samples.inputs`.
    """
    count, ranked = as_count(count, "count"), []
    entropy = torch.special.entr
    for pool, namings, alone in good_namings(model, samples, sigma, seed):
        # The mutual information of a cluster's label and the naming: a cluster that is only mixed has none.
        together = entropy(namings.mean(0)).sum(1) - entropy(namings).sum(2).mean(0)
        ranked += _typical(pool, together.maximum(entropy(alone).sum(1)), count, seed)
    return torch.tensor(list(dict.fromkeys(row for _, row in sorted(ranked, reverse=True)))[:count], dtype=torch.long)


def spread_labels(
    model: nn.Module, samples: WeakSamples | BagSamples, sigma: Transition | Aggregate, *, seed: int = 0, **options: Any
) -> None:
    """Start a model, in place, from the naming of the inputs' clusters that the known and the weak labels give.

    A network would otherwise memorise a handful of labels, and take the same shortcut as without them. It does nothing
    where no label is known, or ten or more for each class. `Recipe` begins with it. The options are those of `train`.
    """
    if samples.labels is None or not (known := samples.labels[samples.labels >= 0]).numel():
        return
    classes = sigma.classes if isinstance(sigma, Aggregate) else max(sigma.classes)
    if known.bincount(minlength=classes).min() >= _FEW:
        return
    found = good_namings(model, samples, sigma, seed, pinned=True, progress=options.get("progress"))
    for network, (pool, namings, _) in zip(getattr(model, "networks", [model]), found, strict=True):
        schedule = Schedule(epochs=math.ceil(_SPREADING_STEPS / math.ceil(len(pool.rows) / 64)), learning_rate=0.002)
        soft = namings.mean(0)[pool.clusters].float()
        train_on_labels(network, samples, pool.rows, soft, schedule, seed=seed, **options)


def _typical(pool: Pool, doubt: Tensor, count: int, seed: int) -> list[tuple[float, int]]:
    """Split the doubtful inputs into groups, and return the worth and the central row of each group."""
    from sklearn.cluster import KMeans

    weights, known = doubt[pool.clusters].numpy() + 1e-9, pool.known.numpy() >= 0
    places = np.flatnonzero(weights >= weights.max() / 3)
    if (~known[places]).sum() < count:
        places = np.arange(len(weights))
    points = pool.points[places]
    size = max(count + known[places].sum(), len(pool.clusters[places].unique()))
    fitted = KMeans(min(size, len(np.unique(points, axis=0))), n_init=3, random_state=seed)
    groups = fitted.fit_predict(points, sample_weight=weights[places])
    chosen = []
    for group, centre in enumerate(fitted.cluster_centers_):
        members = places[groups == group]
        if len(unknown := members[~known[members]]):
            nearest = unknown[((pool.points[unknown] - centre) ** 2).sum(1).argmin()]
            worth = weights[members].mean() * np.log1p(len(members)) / 100 ** known[members].any()
            if known.any():  # A class that no answer has shown yet lies far from them all.
                worth *= ((pool.points[known] - centre) ** 2).sum(1).min()
            chosen.append((float(worth), int(pool.rows[nearest])))
    return chosen
