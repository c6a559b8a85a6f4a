"""Clusters of the inputs, and the namings of those clusters that explain the weak labels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from mipll.datasets import BagSamples, WeakSamples
from mipll.training.evaluation import predict
from mipll.training.objectives import check_samples
from mipll.training.renaming import last_layer
from mipll.transitions import Aggregate, Transition
from mipll.transitions.positions import positions_by_classifier

_NAMINGS = 24
_STEPS = 30
_CLUSTERS_A_CLASS = 3
_MOST_CLUSTERS = 100
_DIMENSIONS = 32
_STRAYS = 0.02  # the share of a cluster that may be of other classes
_FLOOR = 1e-4  # so that no naming makes a sample impossible

Naming = list[Tensor]  # for each classifier, [clusters, classes] chances


class Pool(NamedTuple):
    """The inputs that one classifier reads: their rows, where they lie, their clusters, and their known labels."""

    rows: Tensor
    points: np.ndarray
    probabilities: Tensor
    clusters: Tensor
    known: Tensor

    def by_cluster(self, values: Tensor) -> Tensor:
        return values.new_zeros(int(self.clusters.max()) + 1, values.shape[1]).index_add(0, self.clusters, values)


class Namings(NamedTuple):
    """What the weak labels say of a pool's clusters.

    Attributes:
        good: The [namings, clusters, classes] chances that fit as well as the best.
        alone: [clusters, classes] chances of each cluster's name, while the others keep those of the best naming.
    """

    pool: Pool
    good: Tensor
    alone: Tensor


def good_namings(
    model: Any,
    samples: WeakSamples | BagSamples,
    sigma: Transition | Aggregate,
    seed: int,
    *,
    pinned: bool = False,
    progress: bool | None = None,
) -> list[Namings]:
    """Name each classifier's clusters by EM, from the model's own naming and from random ones.

    With `pinned`, a known label names the whole of its cluster, and otherwise only its own input.
    """
    check_samples(samples, sigma)
    pools, likelihood = _problem(model, samples.to(torch.device("cpu")), sigma, seed, pinned)
    own = [pool.by_cluster(pool.probabilities) for pool in pools]
    pins = [
        pool.by_cluster((pool.known[:, None] == torch.arange(each.shape[1])).double() * pinned)
        for pool, each in zip(pools, own, strict=True)
    ]

    @torch.enable_grad()
    def explain(naming: Naming) -> tuple[Tensor, list[Tensor], tuple[Tensor, ...]]:
        """Return each sample's log-likelihood, and each input's log-chances and expected counts."""
        logs = [(table + _FLOOR).log().log_softmax(1)[pool.clusters] for pool, table in zip(pools, naming, strict=True)]
        each = likelihood([values.requires_grad_() for values in logs])
        return each.detach(), logs, torch.autograd.grad(each.sum(), logs)

    generator, fits, hidden = torch.Generator().manual_seed(seed), [], None if progress is None else not progress
    for attempt in tqdm(range(_NAMINGS), desc="namings", leave=False, disable=hidden):
        counts: Any = own
        if attempt:
            counts = [(3 * torch.randn(each.shape, generator=generator, dtype=each.dtype)).softmax(1) for each in own]
        for _ in range(_STEPS):
            counts = [torch.where(pin.any(1, keepdim=True), pin, each) for pin, each in zip(pins, counts, strict=True)]
            naming = [each / each.sum(1, keepdim=True).clamp_min(1e-300) for each in counts]
            likelihoods, _, expected = explain(naming)
            counts = [pool.by_cluster(each) for pool, each in zip(pools, expected, strict=True)]
        fits.append((likelihoods, naming))
    best, best_naming = max(fits, key=lambda fit: fit[0].sum().item())
    # A naming is as good as the best unless it falls short by three standard errors, and by a nat for each cluster.
    slack = sum(map(len, own))
    good = [naming for each, naming in fits if (best - each).sum() <= slack + 3 * (best - each).norm()]
    found = []
    _, logs, expected = explain(best_naming)
    for owner in range(len(pools)):
        fit = expected[owner] / logs[owner].detach().exp()  # in proportion to the likelihood of each class there
        votes = (fit / fit.amax(1, keepdim=True).clamp_min(1e-300) + _STRAYS).log()
        namings = torch.stack([naming[owner] for naming in good])
        found.append(Namings(pools[owner], namings, pools[owner].by_cluster(votes).softmax(1)))
    return found


def _problem(
    model: Any, samples: Any, sigma: Any, seed: int, fine: bool
) -> tuple[list[Pool], Callable[[list[Tensor]], Tensor]]:
    """Return the pools, and the function from their inputs' log-chances to each sample's log-likelihood."""
    if isinstance(samples, BagSamples):
        known = torch.full_like(samples.bags, -1) if samples.labels is None else samples.labels
        pool = _pool(model, samples.inputs, torch.arange(len(known)), known, seed, fine)
        seen = (samples.bags, samples.results)
        return [pool], lambda logs: sigma.log_probability(logs[0], *seen, labels=samples.labels)

    known = torch.full_like(samples.index, -1) if samples.labels is None else samples.labels
    pools = [
        _pool(network, samples.images, samples.index[:, group].flatten(), known[:, group].flatten(), seed, fine)
        for network, group in zip(getattr(model, "networks", [model]), positions_by_classifier(sigma), strict=True)
    ]
    places = [
        (owner, torch.searchsorted(pools[owner].rows, rows.contiguous()))
        for owner, rows in zip(sigma.classifiers, samples.index.T, strict=True)
    ]

    def likelihood(logs: list[Tensor]) -> Tensor:
        return sigma.log_probability([logs[owner][at] for owner, at in places], samples.targets, labels=samples.labels)

    return pools, likelihood


def _pool(model: Any, inputs: Tensor, places: Tensor, labels: Tensor, seed: int, fine: bool) -> Pool:
    from sklearn.cluster import MiniBatchKMeans

    rows, inverse = places.unique(return_inverse=True)
    known = torch.full_like(rows, -1).scatter_reduce(0, inverse, labels, "amax")
    if isinstance(model, nn.Module):
        probabilities, learned = _read(model, inputs[rows])
    elif (given := torch.tensor(np.asarray(model), dtype=torch.float64)).ndim == 2 and len(given) == len(inputs):
        probabilities = learned = given[rows]
    else:
        raise ValueError(f"the probabilities must be [{len(inputs)}, classes], not {list(given.shape)}")
    # A model learns to ignore what σ does not ask about, so the inputs themselves count as much as its features.
    points = np.hstack([_reduced(part, seed) for part in (inputs[rows], learned)])
    size = _CLUSTERS_A_CLASS * probabilities.shape[1] + 2 * int((known >= 0).sum()) * fine
    size = min(size, _MOST_CLUSTERS, len(np.unique(points[:10_000], axis=0)))
    clusters = MiniBatchKMeans(size, n_init=3, random_state=seed).fit_predict(points)
    return Pool(rows, points, probabilities.double(), torch.from_numpy(clusters).unique(return_inverse=True)[1], known)


def _read(network: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return a network's probabilities, and what its last layer reads, or else its logits."""
    read: list[Tensor] = []
    layer = last_layer(network, inputs[:1]) or nn.Identity()
    with layer.register_forward_pre_hook(lambda _, arguments: read.append(arguments[0].cpu())):
        logits = predict(network, inputs)
    return logits.softmax(1), torch.cat(read) if read else logits


def _reduced(values: Tensor, seed: int) -> np.ndarray:
    """Return the main directions of the rows, with a variance of 1 in all."""
    from sklearn.decomposition import PCA

    rows = values.flatten(1).float().nan_to_num().numpy()
    if min(rows.shape) > _DIMENSIONS:
        rows = PCA(_DIMENSIONS, random_state=seed).fit_transform(rows)
    return rows / (np.sqrt(rows.var(0).sum()) or 1)
