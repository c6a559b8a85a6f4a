"""What a model expects of whole bags, once their hidden shifts are averaged out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtri

from mipll.estimators.likelihoods import Dispersion
from mipll.estimators.likelihoods.base import softmax
from mipll.estimators.likelihoods.histograms import against_the_rest, own_and_rest
from mipll.estimators.likelihoods.shifts import shifted, within_a_bag
from mipll.io.bags import Bags
from mipll.transitions import Aggregate, TooLargeError
from mipll.transitions.bags.rule import MAX_CELLS
from mipll.transitions.bags.tallies import rounded_histograms

LARGE_BAG = 2_000  # Past it, a count's interval comes from a mixture of binomials that have its moments.
_CHUNK_ROWS = 200_000


@dataclass(frozen=True)
class BagPredictions:
    """The results of some bags under a rule whose shares are counts, given their rows' logits."""

    rule: Aggregate
    logits: np.ndarray
    bags: Bags
    spread: float = 0.0

    @cached_property
    def expected(self) -> np.ndarray:
        """Each class's expected count, as [bags, classes]."""
        if not self.spread or self._kind != "sum" or self.rule.classes == 2:
            return self.bags.totals(softmax(self.logits))
        return sum(weight * self.bags.totals(each) for weight, each in self._under_shifts(31))  # type: ignore[return-value]

    @cached_property
    def by_class(self) -> list["BagPredictions"]:
        own, rest = own_and_rest(softmax(self.logits))
        return [
            replace(self, rule=Aggregate.count(), logits=against_the_rest(own, rest, label))
            for label in range(self.rule.classes)
        ]

    def distribution(self, names: Sequence[Any] | None = None) -> tuple[list, np.ndarray]:
        """Return what `Aggregate.distribution` does."""
        if self._kind == "histogram":
            each = [own.distribution() for own in self.by_class]
            headings = [(name, count) for name in names or range(len(each)) for count in each[0][0]]
            return headings, np.hstack([table for _, table in each])
        if self._kind != "sum":
            return self.rule.distribution(*self._instances(), names)
        if (count := len(self.bags.ids)) * (width := self.bags.sizes.max() * (self.rule.classes - 1) + 1) > MAX_CELLS:
            raise TooLargeError(
                f"{count:,} bags by {width:,} results is over {MAX_CELLS:,} cells: pass fewer bags, or ask for "
                "predict_bag_intervals"
            )
        table = np.zeros((count, width))
        for chosen, part in self._sums(np.arange(count)):
            table[chosen, : part.shape[1]] = part
        return list(range(width)), table

    def likeliest(self, names: Sequence[Any] | None = None) -> list[Any]:
        """Return what `Aggregate.likeliest` does. A large bag gets its median count."""
        if self._kind == "histogram":
            return rounded_histograms(self.expected, self.bags.sizes)
        return (
            self.intervals(0.0)[:, 0].tolist()
            if self._kind == "sum"
            else self.rule.likeliest(*self._instances(), names)
        )

    def intervals(self, level: float) -> np.ndarray:
        """Return the [bags, 2] ends of the likeliest sums that together have at least this probability."""
        ends = np.empty((len(self.bags.ids), 2), int)
        for chosen, table in self._exact_sums:
            ranking = (-table).argsort(1, kind="stable")
            ranked = np.take_along_axis(table, ranking, 1)
            needed = np.where(ranked.cumsum(1) - ranked <= level * (1 - 1e-9), ranking, ranking[:, :1])
            ends[chosen] = np.stack([needed.min(1), needed.max(1)], 1)
        if (is_large := self._is_large).any():
            ends[is_large] = self._of(np.flatnonzero(is_large))._quantiles(np.array([1 - level, 1 + level]) / 2)
        return ends

    def interval_table(self, level: float) -> pd.DataFrame:
        lower, upper = self.intervals(level).T
        expected = self.expected @ np.arange(self.rule.classes)
        return pd.DataFrame({"expected": expected, "lower": lower, "upper": upper}, self.bags.ids)

    def chance_of_any(self) -> np.ndarray:
        """Return the probability that a bag has a row which is not of the first class."""
        with np.errstate(divide="ignore"):
            none = (w * np.exp(self.bags.totals(np.log(each[:, 0]).clip(-1e3))) for w, each in self._under_shifts(61))
            return np.clip(1 - sum(none), 0, 1)

    @property
    def _kind(self) -> str:
        return self.rule.definition.name

    @property
    def _is_large(self) -> np.ndarray:
        return (self.bags.sizes > LARGE_BAG) & (self.rule.classes == 2)

    @cached_property
    def _exact_sums(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(self._sums(np.flatnonzero(~self._is_large)))

    def _of(self, chosen: np.ndarray) -> "BagPredictions":
        rows, bags = self.bags.of(chosen)
        return replace(self, logits=self.logits[rows], bags=bags)

    def _instances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return probabilities and bags without frequencies. Under a maximum, a row's copies act as one row."""
        probabilities = softmax(self.logits)
        if self._kind == "max" and self.bags.frequencies is not None:
            at_most = probabilities.cumsum(1).clip(max=1) ** self.bags.frequencies[:, None]
            return np.diff(at_most, prepend=0), self.bags.bags
        rows, repeated = self.bags.repeated()
        return probabilities[rows], repeated.bags

    def _under_shifts(self, count: int) -> Iterator[tuple[float, np.ndarray]]:
        """Yield the weights of evenly spaced shifts, and the rows' probabilities under each."""
        nodes = np.linspace(-4.5, 4.5, count) if self.spread else np.zeros(1)
        weights, within = np.exp(-(nodes**2) / 2), within_a_bag(self.logits, self.spread)[0]
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            yield weight, softmax(shifted(within, self.spread * node))

    def _sums(self, among: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield some bags of like sizes, and their distributions. The larger they are, the finer the shifts must be."""
        sizes, orders = self.bags.sizes, np.log2(self.bags.sizes[among]).astype(int)
        for alike in (among[orders == order] for order in np.unique(orders)):
            for chosen in np.array_split(alike, min(sizes[alike].sum() // _CHUNK_ROWS + 1, len(alike))):
                part, deviation = self._of(chosen), np.sqrt(sizes[chosen].max()) * (self.rule.classes - 1) / 2
                rows, repeated = part.bags.repeated()
                shifts = part._under_shifts(15 + int(7 * self.spread * deviation))
                yield chosen, sum(w * self.rule.distribution(each[rows], repeated.bags)[1] for w, each in shifts)  # type: ignore[misc]

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        parts = [
            (weight, self.bags.totals(each[:, 1]), self.bags.totals(each[:, 1] ** 2))
            for weight, each in self._under_shifts(151)
        ]
        weights, means, squares = map(np.array, zip(*parts, strict=True))
        chances = (squares / means.clip(min=1e-100)).clip(1e-100, 1)[..., None]
        trials = means[..., None] / chances
        low, high = np.full((len(self.bags.ids), len(levels)), -1), self.bags.sizes[:, None].repeat(len(levels), 1)
        while (high - low > 1).any():
            middle = np.maximum((low + high) // 2, 0)
            at_most = np.where(middle < trials, betainc((trials - middle).clip(min=1e-9), middle + 1, 1 - chances), 1)
            is_enough = np.tensordot(weights, at_most, 1) >= levels
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return high


def value_intervals(values: np.ndarray, bags: Bags, dispersion: Dispersion, level: float) -> np.ndarray:
    """Return each bag's expected mean, and the ends of its normal interval, as [bags, 3]."""
    deviations = np.sqrt(dispersion.variances_of_means(bags.sizes))
    return (bags.totals(values) / bags.sizes)[:, None] + np.outer(ndtri((1 + level) / 2) * deviations, [0, -1, 1])
