"""Columns of a bag that follow its make-up, and so explain its total as well as its rows' own columns do.

Crediting them is the ecological fallacy. No likelihood can choose, so the rows' own columns are fitted first.
"""

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import rankdata
from sklearn.utils.extmath import randomized_svd

from mipll.io.bags import Bags

MOST_AXES = 20
LEAST_EXPLAINED = 0.5  # of the variance between bags, in some mix of the rows' columns


def confounded_columns(features: np.ndarray, labels: Bags) -> np.ndarray:
    """Mark the features that are constant in each bag, if together they largely give the bags' make-up away."""
    rows, part = labels.of(labels.sample(np.flatnonzero(labels.row_counts > 1), 50_000, 200, 0))
    if len(part.ids) < 5:
        return np.zeros(features.shape[1], bool)
    some, firsts = features[rows], part.starts[:-1]
    of_bags = (some == some[firsts[part.bags]]).all(0) & (np.ptp(some, axis=0) > 0)
    if not of_bags.any() or not len(own := some[:, ~of_bags].T) or not np.ptp(own, axis=1).any():
        return np.zeros_like(of_bags)
    make_up = _axes(part.totals(own.T) / part.sizes[:, None])
    context = _axes(some[firsts][:, of_bags])
    if not make_up.size:
        return np.zeros_like(of_bags)
    # A rank also finds a column that rises with the make-up, but not in a straight line.
    ranks = (rankdata(each, axis=0) - (len(each) + 1) / 2 for each in (make_up, context))
    is_linear, is_ranked = (_follows(*map(orth, pair)) for pair in ((make_up, context), ranks))
    return of_bags & (is_linear or is_ranked)


def constant_in_bags(table: pd.DataFrame, labels: Bags) -> list:
    """Return the names of the columns that have one value in each bag."""
    return [name for name, cells in table.items() if cells.astype(str).groupby(labels.bags).nunique().max() == 1]


def _axes(values: np.ndarray) -> np.ndarray:
    """Return the leading principal components, few enough to leave most bags to test them on."""
    centred = values - values.mean(0, dtype=float)
    count = max(min(MOST_AXES, len(values) // 10, centred.shape[1]), 1)
    axes, lengths, _ = randomized_svd(centred, count, random_state=0)
    return axes[:, lengths > 1e-5 * np.sqrt(len(values))]


def _follows(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare two orthonormal bases' largest squared canonical correlation with about what chance would give."""
    shares = [min(each.shape[1] / len(each), 0.5) for each in (first, second)]
    chance = (np.sqrt(shares[0] * (1 - shares[1])) + np.sqrt(shares[1] * (1 - shares[0]))) ** 2
    return bool(np.linalg.norm(first.T @ second, 2) ** 2 > chance + LEAST_EXPLAINED * (1 - chance))
