"""The likelihood of the hidden label ratios, from bags of any size."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special
from torch import Tensor

from mipll.mitigation.likelihood import Linearised, RatioModel
from mipll.mitigation.newton import Vector
from mipll.transitions import Aggregate, TooLargeError, Transition
from mipll.transitions.observations import Weights

_BLOCK_WORK = 20_000_000
_LISTED_SIZE = 12  # up to which bags of one size are taken as samples of one σ
_ODDS = 1_000


def as_samples(rule: Aggregate, sizes: np.ndarray, results: list[Any]) -> tuple[Transition, Tensor] | None:
    """Return the σ and the targets of bags that are all of one small size, to which more of the theory applies.

    Amounts are left as bags, since their rows then need not be independent.
    """
    is_named = rule.definition.name in ("max", "present")
    if np.ptp(sizes) or rule.definition.is_amount or (is_named and max(sizes[0], rule.classes / 4) > _LISTED_SIZE):
        return None
    try:
        sigma = rule.at(int(sizes[0]))
    except TooLargeError:
        return None
    observed = sigma.observe(results)
    is_exact = ((observed > 0).sum(1) == 1).all()
    return sigma, sigma.encode(sigma.values[place] for place in observed.argmax(1).tolist()) if is_exact else observed


class BagRatioModel(RatioModel):
    """The product of the bags' likelihoods, when every row is drawn with the same ratios. Equal bags count as one."""

    def __init__(self, rule: Aggregate, sizes: np.ndarray, results: list[Any]) -> None:
        self.rule, self.samples, self.size, self.counts = rule.definition, len(sizes), rule.classes, [rule.classes]
        self.same_owner, self.is_total, self.complete = np.ones((self.size, self.size)), True, False
        self._allowed = self.rule.read_each(results, sizes.tolist())
        keys = [(size, _frozen(each)) for size, each in zip(sizes.tolist(), self._allowed, strict=True)]
        repeats, examples = Counter(keys), dict(zip(keys, results, strict=True))
        self.sizes, self.frequencies = (
            np.array([size for size, _ in repeats]),
            np.array([*repeats.values()]) / len(keys),
        )
        self.likelihood, work = self.rule.independent_rows(self.sizes, [examples[key] for key in repeats])
        self.work, self.block = work * self.size, max(_BLOCK_WORK // (work + len(repeats) * self.size**2), 1)

    def linearise(self, points: Vector) -> Linearised:
        logs, counts = self.likelihood(np.log(points.clip(min=1e-300)))
        return Linearised(np.ones_like(logs), counts - self.sizes[:, None] * points[:, None], points, logs)

    def limited(self, hessians: Vector) -> Vector:
        """A bag says no more than its rows' own labels would, however widely the bags' slopes scatter."""
        values, vectors = np.linalg.eigh(hessians)
        return (vectors * values.clip(max=self.frequencies @ self.sizes)[:, None]) @ vectors.swapaxes(1, 2)

    def rarest(self, point: Vector) -> float:
        if self.rule.is_amount:
            return min(point.min() * self.frequencies @ self.sizes, 1) * self.samples
        results = Counter(map(_frozen, self._allowed))
        return min(results.values()) if len(results) > 1 else 0

    def dispersion(self, point: Vector) -> float:
        """Compare the scatter of the bags' slopes with the curvature, in the direction of each class."""
        nudged = self.normalise(point * np.exp(1e-4 * np.eye(self.size + 1, self.size)))
        *moved, here = self.linearise(nudged).slopes
        curvatures = self.frequencies @ (here - np.einsum("cbc->bc", np.array(moved))) / 1e-4
        return float(np.max((self.frequencies @ here**2 / curvatures.clip(min=1e-6))[curvatures > 1e-6], initial=1))

    def fits(self, point: Vector, shortfall: float, generator: np.random.Generator) -> bool | None:
        """Compare with a model that ignores the bags' sizes and learns the results' frequencies as it goes.

        If the rows are independent, that model is 1,000 times as likely with a chance of at most 1 in 1,000 (Markov).
        """
        if self.rule.is_amount or not np.ptp(self.sizes) or any(len(each or ()) != 1 for each in self._allowed):
            return None
        counts = np.array([*Counter(next(iter(each or ())) for each in self._allowed).values()])
        possible = len(counts) + 1
        rival = (special.gammaln(counts + 0.5) - special.gammaln(0.5)).sum()
        rival -= np.log(possible / 2 + np.arange(self.samples)).sum()
        own = self.samples * self.frequencies @ self.linearise(point[None]).log_scales[0]
        return bool(rival - own < math.log(_ODDS))


def _frozen(weights: Weights) -> Any:
    return frozenset(weights.items()) if isinstance(weights, Mapping) else weights
