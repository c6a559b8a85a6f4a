"""The sum and the maximum of a bag's labels, and with two classes its count and "any"."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import gammaln
from torch import Tensor

from mipll.transitions.bags.decoding import best_with_maximum, best_with_sum
from mipll.transitions.bags.rule import MAX_CELLS, BagRule, IndependentRows, chance_of_any, over_allowed_results
from mipll.transitions.batches import as_evidence, is_readable
from mipll.transitions.compile import TooLargeError
from mipll.transitions.derivatives import evaluate
from mipll.transitions.observations import Reader, to_evidence
from mipll.transitions.ragged import TREES, PosedBags, sizes_of
from mipll.transitions.results import is_whole
from mipll.transitions.transition import Transition


class _Number(BagRule):
    """Its results may also be a tensor: [bags] integers, or [bags, results] likelihoods of 0, 1, 2 and so on."""

    def reader(self, size: int) -> Reader:
        width = self._width(size)
        return Reader(partial(_find, width), range(width), f"0 to {width - 1}")

    def prepared(self, results: list[Any], sizes: Sequence[int]) -> Tensor:
        allowed = self.read_each(results, sizes)
        if all(each is not None and list(each.values()) == [1] for each in allowed):
            return torch.tensor([next(iter(each or ())) for each in allowed])
        if len(sizes) * (width := self._width(max(sizes))) > MAX_CELLS:
            raise TooLargeError(
                f"some results are inexact or missing, so each of {len(sizes):,} bags needs {width:,} likelihoods, "
                f"past the limit of {MAX_CELLS:,} in all. Leave out the largest bags, or the inexact ones"
            )
        return to_evidence(allowed, width)

    def evaluate(self, scores: Tensor, bags: Tensor, results: Any, as_loss: bool, largest: int) -> Tensor:
        posed = PosedBags(self.name, scores, self._targets(bags, results), bags, largest)
        if not scores.is_cpu and is_readable(bags):
            checked = posed.checked_sizes() if posed.targets.is_cpu else sizes_of(bags, len(results))
            posed = posed._replace(largest=int(checked.max()))
        if not scores.device == bags.device == posed.targets.device:
            posed = posed._replace(targets=posed.targets.to(scores.device), bags=bags.to(scores.device))
        return evaluate(posed, as_loss=as_loss)

    def decode_labels(self, weights: Tensor, bags: Tensor, results: Any) -> Tensor:
        if isinstance(results, Tensor) and results.ndim == 2:
            evidence = self._targets(bags, results).cpu()
            sizes = PosedBags(self.name, weights, evidence, bags).checked_sizes().tolist()
            results = [
                dict(enumerate(row[: self._width(size)].tolist())) for row, size in zip(evidence, sizes, strict=True)
            ]
        return super().decode_labels(weights, bags, results)

    def is_traceable(self, results: Any) -> bool:
        if isinstance(results, Tensor):
            return results.ndim == 2 or not results.is_floating_point()
        return isinstance(results, list | tuple) and all(type(each) is int and abs(each) < 2**63 for each in results)

    def _targets(self, bags: Tensor, results: Any) -> Tensor:
        if isinstance(results, Tensor) and results.ndim == 1 and not results.is_floating_point():
            return results.long()
        if isinstance(results, Tensor) and results.ndim == 2:
            if not results.is_floating_point() or results.shape[1] < self.classes:
                raise ValueError(
                    f"results must be [bags], or the likelihoods of at least {self.classes} results as floats, "
                    f"but got {results.dtype} of shape {list(results.shape)}"
                )
            return as_evidence(results)
        if self.is_traceable(results):
            return torch.tensor(results, dtype=torch.long)
        if isinstance(results, np.ndarray) and results.ndim == 1 and results.dtype.kind in "bi":
            return torch.from_numpy(results.astype(np.int64))
        sizes = sizes_of(bags, len(results)).tolist()
        return to_evidence(self.read_each(results, sizes), self._width(max(sizes)))

    def _width(self, size: int) -> int:
        return TREES[self.name].width(size, self.classes)


class Sum(_Number):
    is_amount = True
    best_labels = staticmethod(best_with_sum)

    def __init__(self, classes: int) -> None:
        super().__init__("sum", classes, partial(Transition.from_fold, operator.add, 0))

    def result(self, labels: tuple[int, ...]) -> int:
        self._check_labels(labels)
        return int(sum(labels))

    def results_of_counts(self, counts: np.ndarray) -> np.ndarray:
        return counts @ np.arange(self.classes)[:, None]

    def _distribution_at(self, probabilities: np.ndarray) -> tuple[Any, np.ndarray]:
        from mipll.kernels.sum_tree import distributions

        return range(self._width(probabilities.shape[1])), distributions(np.ascontiguousarray(probabilities, float))

    def independent_rows(self, sizes: np.ndarray, results: list[Any]) -> IndependentRows:
        seen = self.read_each(results, sizes.tolist())
        if self.classes == 2:
            return over_allowed_results(seen, sizes, _binomial)
        return over_allowed_results(seen, sizes, _sums, int(sizes.max()) ** 2 * self.classes**2)


class Max(_Number):
    best_labels = staticmethod(best_with_maximum)

    def __init__(self, classes: int) -> None:
        super().__init__("max", classes, partial(Transition.from_fold, max, 0))

    def result(self, labels: tuple[int, ...]) -> int:
        self._check_labels(labels)
        return int(max(labels))

    def results_of_counts(self, counts: np.ndarray) -> np.ndarray:
        return ((counts > 0) * np.arange(self.classes)).max(1, keepdims=True)

    def distribution(
        self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]
    ) -> tuple[list, np.ndarray]:
        at_least = chance_of_any(probabilities[:, :0:-1].cumsum(1)[:, ::-1], bags)
        return list(names), -np.diff(at_least, prepend=1, append=0).clip(max=0) + 0.0

    def likeliest(self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]) -> list[Any]:
        return [names[place] for place in self.distribution(probabilities, bags, names)[1].argmax(1)]

    def independent_rows(self, sizes: np.ndarray, results: list[Any]) -> IndependentRows:
        return over_allowed_results(self.read_each(results, sizes.tolist()), sizes, _maxima)


class Label(Max):
    """Bags of one row, whose result is its label. A set of results is then a set of candidates."""

    def prepared(self, results: list[Any], sizes: Sequence[int]) -> Tensor:
        return to_evidence(self.read_each(results, sizes), self.classes)

    def evaluate(self, scores: Tensor, bags: Tensor, results: Any, as_loss: bool, largest: int) -> Tensor:
        weights = scores.log_softmax(1) if as_loss else scores
        likelihoods = results if isinstance(results, Tensor) else self.prepared(results, [1] * len(results))
        logs = (weights[bags.argsort().to(scores.device)] + likelihoods.to(scores).log()).logsumexp(1)
        return -logs if as_loss else logs


def multinomial(log_ratios: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log-probabilities of [bags, classes] counts at each point, and the counts themselves."""
    return gammaln(sizes + 1) - gammaln(counts + 1).sum(1) + log_ratios @ counts.T, counts[None]


def _binomial(log_ratios: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return multinomial(log_ratios, sizes, np.stack([sizes - counts, counts], 1))


def _sums(log_ratios: np.ndarray, sizes: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add one row at a time. The last row's posterior is that of any other, since the rows are alike."""
    weights, classes = torch.from_numpy(log_ratios), log_ratios.shape[1]
    joint, before = weights.new_empty(len(weights), len(sizes), classes), weights.new_zeros(len(weights), 1)
    for size in range(1, sizes.max() + 1):
        padded = torch.constant_pad_nd(before, (classes - 1, classes - 1), -torch.inf)
        terms = padded.unfold(1, classes, 1) + weights.flip(1)[:, None]
        joint[:, sizes == size], before = terms[:, sums[sizes == size]].flip(2), terms.logsumexp(2)
    return joint.logsumexp(2).numpy(), sizes[:, None] * joint.softmax(2).numpy()


def _maxima(log_ratios: np.ndarray, sizes: np.ndarray, maxima: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All rows are at most the maximum, and not all below it."""
    up_to, labels = np.logaddexp.accumulate(log_ratios, axis=1)[:, maxima], np.arange(log_ratios.shape[1])
    shares = np.exp((log_ratios[:, None] - up_to[..., None]).clip(max=0))
    own = shares[:, np.arange(len(maxima)), maxima].clip(1e-300, 1 - 1e-16)
    reached, reached_by_others = (-np.expm1(rows * np.log1p(-own)) for rows in (sizes, sizes - 1))
    factors = (labels < maxima[:, None]) * reached_by_others[..., None] + (labels == maxima[:, None])
    return sizes * up_to + np.log(reached), sizes[:, None] * shares * factors / reached[..., None]


def _find(width: int, value: Any) -> list[int]:
    return [int(value)] if is_whole(value) and 0 <= value < width else []
