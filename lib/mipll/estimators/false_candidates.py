"""Candidates that are not drawn evenly, such as the other people in a scene.

The plain likelihood takes every wrong class to be as likely a candidate as any other. Where common classes are also
common false candidates, it is greatest when they absorb the rarer classes that they occur with.
"""

from dataclasses import replace

import numpy as np
import torch

from mipll.io.labels import BagLabels

CORRECTION = 0.5  # of the full one, which overshoots where candidates depend on each other


def with_candidate_rates(labels: BagLabels) -> BagLabels:
    """Return labels in which a class that is often a false candidate counts for less, unless candidates look even.

    If class c is a false candidate with the chance q_c, a set's likelihood under its true class y is proportional to
    1 / q_y. The chances are estimated by sharing each row equally among its candidates.
    """
    marks = labels.prepared.numpy()
    if marks.shape[1] < 3 or not np.isin(marks, (0, 1)).all() or look_even(marks):
        return labels
    shares = marks / marks.sum(1, keepdims=True)
    likelihoods = marks * (((1 - shares).sum(0) + 2) / ((marks - shares).sum(0) + 1)) ** CORRECTION
    weighted = replace(labels)
    vars(weighted)["prepared"] = torch.from_numpy(likelihoods / likelihoods.max(1, keepdims=True))
    return weighted


def look_even(marks: np.ndarray) -> bool:
    """Say whether each pair of classes occurs about as often as it would if false candidates were drawn evenly."""
    classes, others = marks.shape[1], marks.sum(1) - 1
    one, two = others.sum() / (classes - 1), (others * (others - 1)).sum() / ((classes - 1) * (classes - 2))
    ratios = (marks.sum(0) - one).clip(min=0)
    either = (ratios[:, None] + ratios) / max(ratios.sum(), 1e-9)
    expected, pairs = either * one + (1 - either) * two, np.triu_indices(classes, 1)
    chi_square = ((marks.T @ marks - expected) ** 2 / (expected + 1))[pairs].sum()
    return bool(chi_square < 2 * len(pairs[0]) + 20)
