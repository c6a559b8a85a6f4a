"""The hidden label ratios, estimated from weak labels alone."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mipll.datasets.bags import sizes_and_results
from mipll.mitigation.bag_likelihood import BagRatioModel, as_samples
from mipll.mitigation.intervals import check_size, extremes
from mipll.mitigation.likelihood import RatioModel
from mipll.mitigation.newton import Vector
from mipll.mitigation.observations import Observations
from mipll.mitigation.scoring import Fit, climb
from mipll.transitions import Aggregate, Transition
from mipll.validation import as_count

_SAME_FIT = 1e-10  # in mean log-likelihood
_SAME_RATIOS = 2e-3
_START_WORK = 1_000_000_000


@dataclass(frozen=True)
class RatioEstimate:
    """The result of `estimate_ratios`. Where σ has several classifiers, each tensor is a tuple with one for each.

    Attributes:
        ratios: The most likely ratios, of shape [classes].
        reason: None if they are identifiable, and otherwise "flat direction" or "separate optima".
        alternative: Other ratios that fit as well, or None.
        lower: The lower ends of the intervals, or None if none were asked for.
        upper: Their upper ends.
        fits: False if no ratios explain the results, by a test that errs once in 1,000. The labels then depend on each
            other or σ is wrong, and neither the ratios nor the intervals hold. None if results cannot show that: σ has
            no more values than the ratios can match, as max has, or the input is not plain targets.
        plausible: With intervals, the ratios of independent labels behind the estimate, then behind each lower end,
            then behind each upper end, as rows.
    """

    ratios: Any
    reason: str | None = None
    alternative: Any = None
    lower: Any = None
    upper: Any = None
    fits: bool | None = None
    plausible: Any = None

    @property
    def identifiable(self) -> bool:
        """Whether the search found no other ratios that explain the targets equally well."""
        return self.reason is None


def estimate_ratios(
    sigma: Transition | Aggregate,
    targets: Any,
    *,
    bags: Any = None,
    labels: Any = None,
    bootstrap: int = 0,
    confidence: float = 0.95,
    smoothing: float = 0.0,
    starts: int = 16,
    seed: int = 0,
) -> RatioEstimate:
    """Return the r that maximises Σ_s p_s log Ψ(r)_s, where p is the targets' frequencies and Ψ(r) σ's distribution.

    This is the objective of Algorithm 1 in Wang, Tsamoura and Roth (arXiv 2407.10000), and it takes a sample's labels
    to be independent. Where σ is partial, Ψ is conditioned on σ being defined, and the ratios are those among such
    samples. The objective is not concave, so the search has several starts: finding two optima proves that the ratios
    are not identifiable, and finding one is good evidence that they are.

    A class's interval holds every value at which some ratios are nearly as likely as the best (the profile likelihood).
    So it is wide where the data are silent, and spans all the optima where there are several.

    Args:
        sigma: The transition, or the rule of bags of any size.
        targets: Encoded targets of shape [samples], or observations from `sigma.observe`. Equal ones count as one, so
            the time does not grow with them. How much is seen of a sample must not depend on its hidden labels.
            Under a rule, one observation for each bag, as `bag_loss` takes them, or a mapping from the bags' ids.
        bags: Under a rule, each row's bag. Intervals then widen by as much as the bags differ more than independent
            rows would make them.
        labels: Known labels of shape [samples, arity], with -1 where hidden. Which are known must not depend on them.
        bootstrap: Above 0, this asks for intervals. It is the number of refits to reweighted samples from which the
            search for their ends sets out. 200 is usual. Past about 170 classes at M = 2 it raises `TooLargeError`.
        confidence: The intervals' level.
        smoothing: A count added to every class, as if that many labels of it were known. It keeps the ratios above 0,
            and does not change the intervals, except to keep the ratios inside them.
        starts: The number of starting points. A σ of several hundred classes gets fewer, down to 2.
        seed: Fixes the starts and the refits.

    >>> from mipll import tasks
    >>> estimate_ratios(tasks.max_of(2, classes=2), [0] * 36 + [1] * 64).ratios.float()
    tensor([0.6000, 0.4000])
    >>> estimate_ratios(tasks.xor_of(2), [0] * 68 + [1] * 32).reason
    'separate optima'
    """
    bootstrap, starts = as_count(bootstrap, "bootstrap", least=0), as_count(starts, "starts", least=2)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
    if not 0 <= smoothing < math.inf:
        raise ValueError(f"smoothing must be finite and at least 0, not {smoothing}")
    model, generator = _model(sigma, targets, bags, labels), np.random.default_rng(seed)
    if bootstrap:
        check_size(model)

    def output(points: Vector | None) -> Any:
        if points is None:
            return None
        parts = torch.from_numpy(points.copy()).split(model.counts, -1)
        return parts[0] if len(parts) == 1 else parts

    starts = min(starts, max(_START_WORK // model.work, 2))
    optima = climb(model, np.vstack([np.ones(model.size), generator.exponential(size=(starts - 1, model.size))]))
    tied = optima.rows(optima.shortfalls <= optima.shortfalls.min() + _SAME_FIT)
    best = likeliest = _round_to_zero(model, tied.rows(np.array([0])))
    reason, rival = _find_rival(model, tied, model.normalise(generator.uniform(1, 2, model.size)))
    if smoothing:
        smoothed = climb(model, optima.points + 0.1 / model.size, prior=smoothing / model.samples)
        best = smoothed.rows(smoothed.shortfalls.argmin(0, keepdims=True))
    fits = model.fits(likeliest.points[0], likeliest.shortfalls[0], generator)

    ratios, lower, upper, plausible = best.shares[0], None, None, None
    if bootstrap:
        points, ends = extremes(model, optima, likeliest.points[0], confidence, bootstrap, generator)
        lower, upper = np.minimum(ends[0], ratios), np.maximum(ends[1], ratios)
        plausible = np.vstack([best.points, points])
    return RatioEstimate(output(ratios), reason, output(rival), output(lower), output(upper), fits, output(plausible))


def _model(sigma: Transition | Aggregate, targets: Any, bags: Any, labels: Any) -> RatioModel:
    if isinstance(sigma, Aggregate) != (bags is not None):
        raise ValueError("an Aggregate needs each row's bag as bags=, and a Transition takes none")
    if isinstance(sigma, Transition):
        return RatioModel(Observations.checked(sigma, targets, labels))
    if labels is not None:
        raise ValueError("known labels need bags of one size: pass rule.at(size) as σ")
    sizes, results = sizes_and_results(bags, targets)
    samples = as_samples(sigma, sizes, results)
    return RatioModel(Observations.checked(*samples, None)) if samples else BagRatioModel(sigma, sizes, results)


def _round_to_zero(model: RatioModel, fit: Fit) -> Fit:
    """Put small ratios at exactly 0 if that fits no worse. The solver only approaches the boundary."""
    point, tried = fit.points[0], model.size
    largest = (point * model.same_owner).max(1)
    for threshold in (3e-2, 3e-3, 1e-6):
        start = np.where(point < np.minimum(threshold, largest), 0, point)
        if (kept := int(np.count_nonzero(start))) in (tried, model.size):
            continue
        tried = kept
        # A start that leaves a sample unexplained cannot recover.
        if model.linearise(model.normalise(start[None])).chances[0, model.frequencies > 0].min() > 1e-290:
            rounded = climb(model, start[None])
            if rounded.shortfalls[0] <= fit.shortfalls[0] + 1e-13:
                return rounded
    return fit


def _find_rival(model: RatioModel, tied: Fit, interior: Vector) -> tuple[str | None, Vector | None]:
    """Look among equally good optima for ratios unlike the first's, and say why they fit alike."""
    distances = np.abs(tied.shares - tied.shares[0]).max(1)
    rivals = tied.rows(distances > _SAME_RATIOS)
    if not len(rivals.points):
        return None, None
    if model.has_flat_direction(interior):
        return "flat direction", tied.shares[distances.argmax()]
    # Without a dip between them, two points are one shallow optimum that the solver left at different places.
    dips = climb(model, tied.points[0] + rivals.points, steps=0).shortfalls > tied.shortfalls[0] + 2 * _SAME_FIT
    return ("separate optima", rivals.shares[dips.argmax()]) if dips.any() else (None, None)
