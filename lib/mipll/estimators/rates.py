"""The rate of a class in each subgroup of the rows: its estimate, its interval, and the bounds that need no model."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtri

from mipll.estimators.evidence import Evidence
from mipll.estimators.likelihoods import can_shift
from mipll.estimators.likelihoods.base import of_second_class
from mipll.io.items import possible_classes
from mipll.io.labels import BagLabels

LEAST_BAGS = 20  # that a subgroup must occur in, for the labels to correct its logits
MOST_CORRECTED = 40
PRIOR_SPREAD = 3.0  # of a correction, in logits
_Z = ndtri(0.975)


def subgroup_rates(evidence: Evidence, logits: np.ndarray, subgroups: np.ndarray, others: np.ndarray) -> pd.DataFrame:
    """Return a row for each numbered subgroup, given two-class evidence and a few of the rows' standardised features.

    The rate is the mean posterior, after each common subgroup's logits are shifted to fit the labels. The interval
    adds three uncertainties: of those shifts, given that the `others` could explain the labels too; of the hidden
    classes; and of how a subgroup differs from the rest of its own bag, since each could have a shift of its own.
    """
    labels, odds = evidence.labels, logits[:, 1] - logits[:, 0]
    instances = labels.row_sizes if labels.items is None else 1 / np.bincount(labels.items)[labels.items]
    weights = instances * evidence.weights[labels.bags]
    sizes, cells = np.bincount(subgroups, weights), pd.factorize(labels.bags * (subgroups.max() + 1) + subgroups)[0]
    firsts = np.unique(cells, return_index=True)[1]

    def rates(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.bincount(subgroups, weights * values) / sizes

    occurrences = np.bincount(subgroups[firsts])
    common = [each for each in np.argsort(-occurrences)[:MOST_CORRECTED] if occurrences[each] >= LEAST_BAGS]
    corrected = np.column_stack([np.ones(len(odds)), *(subgroups == each for each in common)])
    odds = odds + corrected @ _corrections(evidence, odds, corrected)
    posterior = evidence.posterior(of_second_class(odds / 2))[:, 1]
    estimate, directions = rates(posterior), np.column_stack([corrected, (odds - odds.mean()) / 4, others])
    moves = _moves(evidence, odds, directions, lambda each: rates(evidence.posterior(each)[:, 1]) - estimate)
    variances = (
        _hidden_variances(evidence, posterior, instances, cells, firsts) * evidence.weights[labels.bags[firsts]] ** 2
    )
    with np.errstate(invalid="ignore"):
        hidden = _Z**2 * np.bincount(subgroups[firsts], variances) / sizes**2
    down, up = (np.sqrt(hidden + ((sign * moves).max(1).clip(min=0) ** 2).sum(0)) for sign in (-1, 1))
    least, most = (rates(each) for each in _bounds(labels, cells, firsts))
    table = {"rate": estimate, "lower": estimate - down, "upper": estimate + up}
    table = {name: values.clip(least, most) for name, values in table.items()}
    return pd.DataFrame(
        table | {"least": least, "most": most, "size": np.bincount(subgroups, instances).round().astype(int)}
    )


def _corrections(evidence: Evidence, odds: np.ndarray, directions: np.ndarray) -> np.ndarray:
    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = evidence.loss_and_gradient(of_second_class((odds + directions @ values) / 2))
        return loss + values @ values / 2, gradient[:, 1] @ directions + values

    start = np.zeros(directions.shape[1])
    return minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxfun": 60, "ftol": 1e-7}).x


def _moves(
    evidence: Evidence, odds: np.ndarray, directions: np.ndarray, change: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return [axes, 2, subgroups] changes of the rates, at both ends of each axis of the coefficients' 95% ellipse."""

    def slopes(values: np.ndarray) -> np.ndarray:
        return evidence.loss_and_gradient(of_second_class(values / 2))[1][:, 1]

    now, prior = slopes(odds), np.eye(directions.shape[1]) / PRIOR_SPREAD**2
    curvature = np.stack([(slopes(odds + 1e-3 * each) - now) @ directions / 1e-3 for each in directions.T])
    values, vectors = np.linalg.eigh(curvature + curvature.T)
    covariance = np.linalg.inv((vectors * values.clip(min=0) / 2) @ vectors.T + prior)
    # The sandwich estimate also holds for weighted bags and for a model that is wrong, but is too small for few bags.
    scores = np.stack([np.bincount(evidence.units[evidence.bags], now * each) for each in directions.T])
    root = np.linalg.cholesky(covariance)
    ratios, axes = np.linalg.eigh(root.T @ (scores @ scores.T + prior) @ root)
    steps = _Z * (root @ axes * np.sqrt(ratios.clip(min=1))).T
    return np.array(
        [[change(of_second_class((odds + sign * directions @ step) / 2)) for sign in (-1, 1)] for step in steps]
    )


def _hidden_variances(
    evidence: Evidence, posterior: np.ndarray, instances: np.ndarray, cells: np.ndarray, firsts: np.ndarray
) -> np.ndarray:
    """Return about the variance of the number of positives in each cell, which is one subgroup's part of one bag."""
    labels, each, bags = evidence.labels, posterior * (1 - posterior), evidence.bags[firsts]
    own, whole = np.bincount(cells, instances * each), np.bincount(labels.bags, instances * each)[bags].clip(min=1e-300)
    if not can_shift(labels):
        return own
    (low, high), spread = labels.spans.ends(), evidence.dispersion.spread
    # An exact total leaves only the exchanges with the rest of the bag, and a range also what its width allows.
    lumpiness = (np.bincount(labels.bags, instances * each**2)[bags] / whole / whole).clip(max=0.5)
    exchanged = own * (1 - own / whole)
    total = np.minimum((high - low)[bags] ** 2 / 4, whole + (spread * whole) ** 2)
    # Were the cell and the rest shifted apart, the bag's shift would be the mean of two, and so smaller than theirs.
    apart = 2 * spread**2 / ((own / whole) ** 2 + (1 - own / whole) ** 2)
    return exchanged / (1 - lumpiness) + apart * exchanged**2 + (own / whole) ** 2 * total


def _bounds(labels: BagLabels, cells: np.ndarray, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest share of positives in each row's cell (Duncan and Davis, 1953)."""
    if labels.items is not None:
        possible = possible_classes(labels)
        return 1.0 - possible[:, 0], 1.0 * possible[:, 1]
    known, bags = np.full(len(cells), -1) if labels.known is None else labels.known, labels.bags[firsts]
    low, high = (end[bags] for end in labels.with_errors().spans.ends())
    sure, possible, size = (np.bincount(cells, labels.row_sizes * marks) for marks in (known == 1, known != 0, 1))
    least = np.maximum(sure, low - (labels.totals(known != 0)[bags] - possible))
    most = np.minimum(possible, high - (labels.totals(known == 1)[bags] - sure))
    return (least / size.clip(min=1))[cells], (most / size.clip(min=1))[cells]
