"""Shares of a bag's rows, read as the counts that round to them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import partial
from numbers import Integral, Rational
from typing import Any

import numpy as np
from torch import Tensor

from mipll.transitions.bags.rule import BagRule, IndependentRows
from mipll.transitions.compile import TooLargeError
from mipll.transitions.observations import Reader, Weights
from mipll.transitions.ragged import sizes_of
from mipll.transitions.results import as_shown
from mipll.transitions.transition import Transition
from mipll.validation import as_count

MAX_HISTOGRAMS = 100_000
NO_COUNT = (
    "If a row stands for many, give an estimator the rows' frequencies. If the share is an estimate, give a range "
    "of counts"
)


class Shares(BagRule):
    """One share, or a tuple with each class's. `counts` is the rule of the counts behind them."""

    is_amount = True

    def __init__(self, counts: BagRule, *, per_class: bool, decimals: int | None = None, nearest: bool = False) -> None:
        super().__init__("proportion", counts.classes, partial(_compile, counts))
        self.counts, self.exact, self._per_class, self._nearest = counts, counts.exact, per_class, nearest
        self._decimals = None if decimals is None else as_count(decimals, "decimals")

    def result(self, labels: tuple[int, ...]) -> Any:
        return _as_shares(self.counts.result(labels), len(labels))

    def results_of_counts(self, counts: np.ndarray) -> np.ndarray:
        return counts

    def reader(self, size: int) -> Reader:
        """Return a reader whose keys are counts."""
        return Reader(partial(self._find, size), (), f"shares from 0 to 1 in steps of 1/{size}. {NO_COUNT}")

    @property
    def of_counts(self) -> BagRule:
        return self.counts

    def evaluate(self, scores: Tensor, bags: Tensor, results: Any, as_loss: bool, largest: int) -> Tensor:
        return self.counts.evaluate(scores, bags, self._as_counts(bags, results), as_loss, largest)

    def posterior(self, weights: Tensor, bags: Tensor, results: Any) -> Tensor:
        return self.counts.posterior(weights, bags, self._as_counts(bags, results))

    def decode_labels(self, weights: Tensor, bags: Tensor, results: Any) -> Tensor:
        return self.counts.decode_labels(weights, bags, self._as_counts(bags, results))

    def distribution(
        self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]
    ) -> tuple[list, np.ndarray]:
        return self.counts.distribution(probabilities, bags, names)

    def likeliest(self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]) -> list[Any]:
        pairs = zip(self.counts.likeliest(probabilities, bags, names), np.bincount(bags).tolist(), strict=True)
        return [tuple(k / size for k in counts) if self._per_class else counts / size for counts, size in pairs]

    def independent_rows(self, sizes: np.ndarray, results: list[Any]) -> IndependentRows:
        return self.counts.independent_rows(sizes, self.read_each(results, sizes.tolist()))

    def _as_counts(self, bags: Tensor, results: Any) -> list[Weights]:
        return self.read_each(results, sizes_of(bags, len(results)).tolist())

    def _find(self, size: int, value: Any) -> Sequence[Any]:
        if isinstance(value, Mapping) and value and all(isinstance(key, Integral) and key in (0, 1) for key in value):
            raise ValueError(
                f"{value!r} could be the shares of the classes 0 and 1, or the likelihoods of the shares 0 and 1. "
                "Give shares as a number or a tuple, and likelihoods under the rule count"
            )
        # The nearest counts may not add up, as for three thirds of 7. Each may then be rounded either way.
        reaches = (Fraction(1, 2), Fraction(99, 100)) if self._nearest else (Fraction(0),)
        if not self._per_class:
            return self._rounding_to(value, size, reaches[0])
        if not isinstance(value, tuple | list | np.ndarray) or len(value) != self.classes:
            return []
        for rows in reaches:
            *spans, last = [self._rounding_to(share, size, rows) for share in value]
            if math.prod(map(len, spans)) > MAX_HISTOGRAMS:
                raise TooLargeError(
                    f"the shares {value} of {size} rows leave over {MAX_HISTOGRAMS:,} histograms to try: "
                    "give more decimals, or the counts themselves to Aggregate.histogram"
                )
            if found := [(*each, size - sum(each)) for each in itertools.product(*spans) if size - sum(each) in last]:
                break
        return found

    def _rounding_to(self, share: Any, size: int, rows: Fraction) -> range:
        """Return the counts that round to a share, or that are within so many rows of it."""
        if isinstance(share, Rational):
            middle, margin = Fraction(share), Fraction(0)
        elif isinstance(share, float | np.floating) and math.isfinite(share):
            shown = as_shown(float(share))
            decimals = self._decimals or max(2, -int(shown.as_tuple().exponent))
            middle, margin = Fraction(shown), max(Fraction(size, 2 * 10**decimals), rows)
        elif isinstance(share, str | Decimal) and (written := _as_decimal(str(share))) is not None:
            decimals = -int(written.as_tuple().exponent)
            middle, margin = Fraction(written), max(Fraction(size, 2 * 10**decimals) if decimals > 0 else rows, rows)
        else:
            return range(0)
        if margin:  # The share may have been worked out in float32, and then written with all its digits.
            margin = max(margin, min(middle * size / 10**6, Fraction(1, 4)), Fraction(size, 10**12))
        low, high = math.ceil(middle * size - margin), math.floor(middle * size + margin)
        return range(max(low, 0), min(high, size) + 1) if 0 <= middle <= 1 else range(0)


def _as_decimal(text: str) -> Decimal | None:
    try:
        number = Decimal(text.strip().removesuffix("%")).scaleb(-2 if "%" in text else 0)
    except (InvalidOperation, ArithmeticError):
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 100 else None


def _as_shares(counts: Any, size: int) -> Any:
    return tuple(Fraction(count, size) for count in counts) if isinstance(counts, tuple) else Fraction(counts, size)


def _compile(counts: BagRule, classes: list[int]) -> Transition:
    sigma = counts.at(len(classes))
    return Transition(sigma.diagram, [_as_shares(value, len(classes)) for value in sigma.values])
