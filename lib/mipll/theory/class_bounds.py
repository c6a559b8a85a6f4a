"""Class-specific risk bounds (Wang, Tsamoura and Roth, arXiv 2407.10000), enclosed by a witness and a proof."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mipll.theory import ceilings, walks
from mipll.theory.arguments import as_unit
from mipll.theory.generalisation import partial_risk_limit
from mipll.theory.polynomials import SweptRisk, quadratic_floor
from mipll.theory.risk import defined_mass, sweep_sizes
from mipll.theory.witness import Array, Witnesses
from mipll.transitions import TooLargeError, Transition
from mipll.validation import as_ratios

MAX_CLASSES = 200
MAX_RELAXED_CLASSES = 16
MAX_SEARCHED_CLASSES = 32
# In entries of the pair sweep: for one gradient, and for one step of the search over all its starts.
MAX_GRADIENT_SIZE = 10_000_000
SEARCH_SIZE = 1_000_000


@dataclass(frozen=True, repr=False, eq=False)
class ClassBounds:
    """An enclosure of Φ_j, the largest risk that class j can have at a partial risk.

    Attributes:
        lower: A risk that each class can reach. It shows how tight `upper` is, and is no bound on a classifier.
        upper: A proven bound on each class's risk.
        witnesses: Of shape [classes, classes, classes]. Confusion matrix j stays within the partial risk and errs on
            class j with probability `lower[j]`.
        partial_risk: The partial risk that the bounds assume.
    """

    lower: Array
    upper: Array
    witnesses: Array
    partial_risk: float

    def __repr__(self) -> str:
        # Rounding outwards keeps the printed bounds true.
        lower, upper = np.floor(self.lower * 1e4) / 1e4, np.ceil(self.upper * 1e4) / 1e4
        rows = [
            f"{label:5}  {low:9.4f}  {high:7.4f}" for label, (low, high) in enumerate(zip(lower, upper, strict=True))
        ]
        return "\n".join([f"Class risks at partial risk {self.partial_risk:.4g}", "class  can reach  at most", *rows])


def class_risk_bound(sigma: Transition, ratios: Any, partial_risk: float) -> ClassBounds:
    """Enclose Φ_j = max {1 - H_jj : R_P(H) ≤ partial_risk} over confusion matrices H, for every class j.

    The program is not convex. A local search gives `lower`, and a convex relaxation whose multipliers are checked
    outside the solver gives `upper`. At M ≤ 2 the two nearly meet, except at a risk where Φ jumps. They lie further
    apart at larger M, and for more than 16 classes, where only closed forms prove `upper`. There may be 200 classes.

    Args:
        sigma: A transition with one classifier. It need not be M-unambiguous.
        ratios: The hidden label ratios r, of shape [classes].
        partial_risk: The chance of predicting a wrong result, from 0 to 1.

    >>> from mipll import tasks
    >>> bounds = class_risk_bound(tasks.max_of(2, classes=3), [1 / 3] * 3, 0.05)
    >>> bounds.lower.round(3), bounds.upper.round(3)
    (array([0.258, 0.204, 0.11 ]), array([0.258, 0.204, 0.11 ]))
    """
    classes = walks.shared_class_count(sigma, "a class-specific bound")
    ratios, budget = as_ratios(ratios, classes).detach().cpu().numpy(), as_unit(partial_risk, "partial_risk")
    if classes > MAX_CLASSES:
        raise TooLargeError(f"class bounds take up to {MAX_CLASSES} classes, but σ has {classes}")
    if budget == 0:
        # Only which classes occur matters then, and equal ratios keep rare ones clear of the solver's tolerance.
        ratios = (ratios > 0) / np.count_nonzero(ratios)
    confusions = _rarely_drawn_errors(sigma, ratios, budget)
    if classes == 1 or budget == 1:
        upper = np.full(classes, float(classes > 1))
    else:
        upper = _enclose(sigma, ratios, budget, confusions)
        # A risk read off a matrix, as 1 - H_jj, carries the rounding of a number near 1.
        upper = np.minimum(upper + np.finfo(float).eps * (upper > 0), 1)
    return ClassBounds(1 - np.einsum("jjj->j", confusions), upper, confusions, budget)


@torch.inference_mode(False)
def _enclose(sigma: Transition, ratios: Array, budget: float, confusions: Array) -> Array:
    """Return the ceilings, and improve the witnesses in `confusions`, by every method that σ's size allows."""
    classes, size = len(ratios), sum(sweep_sizes(sigma))
    swept = SweptRisk(sigma, ratios) if size <= MAX_GRADIENT_SIZE else None
    floor = quadratic_floor(sigma, ratios) if classes <= MAX_RELAXED_CLASSES else None
    floor_is_exact = floor is not None and sigma.arity <= 2
    if swept and not floor_is_exact and classes <= MAX_SEARCHED_CLASSES and size * classes <= SEARCH_SIZE:
        Witnesses(swept, budget, confusions).search(starts_per_class=SEARCH_SIZE // (size * classes))

    upper, overall = ceilings.by_repeated_errors(sigma, ratios, budget), 1.0
    if floor:
        # What fits the budget under a mere floor may not fit it under R_P.
        witnesses = Witnesses(floor, budget, confusions if floor_is_exact else confusions.copy())
        witnesses.search()
        upper = np.array([ceilings.by_relaxation(floor, witnesses, *each) for each in enumerate(upper)])
        if swept and not floor_is_exact:
            overall = ceilings.on_overall_risk(floor, budget, upper)
    return ceilings.by_single_errors(swept, budget, upper, overall) if swept else upper


def _rarely_drawn_errors(sigma: Transition, ratios: Array, budget: float) -> Array:
    """Return witnesses that need no search: a sample holds a misread instance with chance 1 - (1 - r_j t)^M."""
    classes = len(ratios)
    confusions = np.tile(np.eye(classes), (classes, 1, 1))
    if budget == 1:
        errors = np.ones(classes)
    else:
        share = -np.expm1(np.log1p(-budget * defined_mass(sigma, [ratios] * sigma.arity)) / sigma.arity)
        errors = np.divide(share / ceilings.SAFETY, ratios, out=np.ones(classes), where=ratios > share)
    for label, error in enumerate(errors):
        confusions[label, label, label] -= error
        confusions[label, label, label - 1] += error
    return confusions


def class_risk_certificate(
    sigma: Transition, ratios: Any, predictions: Any, targets: Any, *, delta: float = 0.05, ratio_error: float = 0.0
) -> ClassBounds:
    """Bound every class's risk from held-out weak labels alone. All of `upper` holds at once with probability 1 - δ.

    A binomial confidence limit on R_P is passed through Φ. It assumes that the samples are independent and were not
    used to train or choose the classifier, and that each one's M instances are drawn independently with the given
    ratios. Wrong ratios void it, unless `ratio_error` covers them. This formulation is our own.

    Args:
        sigma: A transition with one classifier.
        ratios: The hidden label ratios r, of shape [classes].
        predictions: The classifier's labels, of shape [samples, arity].
        targets: Encoded partial labels of shape [samples].
        delta: The chance that the certificate is false.
        ratio_error: A fraction ε such that each true ratio is at least (1 - ε) times the given one. The limit on R_P
            is then divided by (1 - ε)^M.

    >>> from mipll import tasks
    >>> sigma = tasks.sum_of(2, classes=2)
    >>> labels = [[0, 0], [0, 1], [1, 0], [1, 1]] * 100
    >>> class_risk_certificate(sigma, [0.5, 0.5], labels, sigma.apply(labels)).upper.round(4)
    array([0.0075, 0.0075])
    """
    predicted, targets = sigma.apply(predictions).cpu(), torch.as_tensor(targets).cpu()
    if targets.shape != predicted.shape or targets.is_floating_point():
        raise ValueError(f"targets must be {len(predicted)} encoded results, not {targets.dtype} {list(targets.shape)}")
    if ((targets < 0) | (targets >= len(sigma.values))).any():
        raise ValueError(f"targets must be from 0 to {len(sigma.values) - 1}: encode σ's results with sigma.encode")
    limit = partial_risk_limit(int((predicted != targets).sum()), len(targets), delta=delta)
    kept = (1 - as_unit(ratio_error, "ratio_error")) ** sigma.arity
    if ratio_error > 0:
        # The true ratios may also make a partial σ defined more often.
        classes = walks.shared_class_count(sigma, "a class-specific bound")
        kept *= defined_mass(sigma, [as_ratios(ratios, classes).detach().cpu().numpy()] * sigma.arity)
    return class_risk_bound(sigma, ratios, limit / kept if limit < kept else 1.0)
