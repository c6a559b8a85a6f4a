"""Held-out samples that share no input with the training samples, or with those of the model being continued."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mipll.datasets.weak import WeakSamples


class Split(NamedTuple):
    """The samples to train on and to measure on, what makes the same split again, and why none are held out if so."""

    kept: WeakSamples
    held: WeakSamples
    record: dict[str, Any] | None = None
    reason: str = ""
    held_groups: np.ndarray | None = None


def hold_out(samples: WeakSamples, share: float, seed: int, earlier: dict[str, Any] | None = None) -> Split:
    """Split the samples, whatever their order. Inputs with equal values are one input, under any name.

    Args:
        samples: All of them.
        share: The most to hold out.
        seed: Fixes the choice.
        earlier: The `training` entry of a model to be continued. Its split is the only one that it has not seen.
    """
    digests = np.array([hashlib.blake2b(row.numpy().tobytes(), digest_size=16).digest() for row in samples.images])
    distinct, inputs = np.unique(digests, return_inverse=True)
    index = inputs[samples.index.numpy()]
    content = np.sort(index, axis=1)
    fingerprint = hashlib.sha256(distinct.tobytes() + content[np.lexsort(content.T)].tobytes()).hexdigest()
    record: dict[str, Any] = {"share": share, "seed": seed, "samples": fingerprint}
    reason = ""
    if share and earlier is not None:
        record = earlier.get("split") or {}
        if record.get("samples") != fingerprint:
            record, reason = {"share": 0, "seed": seed}, "the earlier model may have learned from any of these samples"
    groups = linked_groups(np.repeat(np.arange(len(index)), index.shape[1]), index.ravel())
    held = whole_groups(groups, int(record["share"] * len(index)), record["seed"])
    # Known labels are too dear to hold out. The record lists their inputs, which a continued model has seen too.
    known = {*record.get("known", []), *([] if samples.labels is None else index[samples.labels.numpy() >= 0].tolist())}
    if known:
        held &= ~np.isin(groups, groups[np.isin(index, list(known)).any(1)])
        record = record | {"known": sorted(known)}
    if share and not reason and not held.any():
        few = int(record["share"] * len(index)) == 0
        reason = "there are too few samples" if few else "nearly every sample shares an input with the others"
        reason += ", or has a known label" if known and not few else ""
    kept, left = (
        replace(
            samples,
            index=samples.index[rows],
            targets=samples.targets[rows],
            labels=None if samples.labels is None else samples.labels[rows],
        )
        for rows in map(torch.from_numpy, (~held, held))
    )
    return Split(kept, left, record if held.any() else None, reason, groups[held])


def linked_groups(samples: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Number each sample's group, given the pairs of a sample and an input of it. Shared inputs link a group."""
    size, firsts = inputs.max() + 1, inputs[np.unique(samples, return_index=True)[1]]
    links = coo_array((np.ones(len(inputs), dtype=bool), (firsts[samples], inputs)), shape=(size, size))
    return connected_components(links, directed=False)[1][firsts]


def whole_groups(groups: np.ndarray, quota: int, seed: int) -> np.ndarray:
    """Mark up to `quota` samples, in whole groups. Mark none if under half can be found."""
    sizes, chosen, room = np.bincount(groups), [], quota
    for group in np.random.default_rng(seed).permutation(len(sizes)).tolist():
        if sizes[group] <= room:
            chosen.append(group)
            room -= sizes[group]
    return np.isin(groups, chosen if 2 * room <= quota else [])
