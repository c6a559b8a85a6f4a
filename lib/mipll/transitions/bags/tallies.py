"""Each class's count in a bag, or which classes occur. Only the states that lead to the observation are swept."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.transitions.bags.decoding import best_with_classes, best_with_counts
from mipll.transitions.bags.numbers import Sum, multinomial
from mipll.transitions.bags.rule import (
    BagRule,
    IndependentRows,
    chance_of_any,
    over_allowed_results,
    rows_by_bag,
    totals,
)
from mipll.transitions.batches import widened
from mipll.transitions.compile import MAX_EDGES, TooLargeError
from mipll.transitions.derivatives import evaluate
from mipll.transitions.diagram import Diagram, unique_rows
from mipll.transitions.likelihood import not_below_zero
from mipll.transitions.observations import Reader, Weights
from mipll.transitions.ragged import check_states, sizes_of
from mipll.transitions.results import is_whole
from mipll.transitions.semirings import LOG
from mipll.transitions.transition import Transition

MAX_STATES = 20_000_000
MAX_LISTED_EDGES = 4_000_000
STATES_PER_ROW = 200  # An estimator keeps histograms exact while a pass over them visits no more, or few in all.
FEW_STATES = 500_000


class _Towards(BagRule, ABC):
    """A rule whose bags are swept one at a time, on the host."""

    @abstractmethod
    def reader(self, size: int) -> Reader: ...

    @abstractmethod
    def check_size(self, bag: int, size: int, allowed: list[Any]) -> None: ...

    @abstractmethod
    def sweep(self, weights: np.ndarray, finals: dict[Any, float], posterior: np.ndarray) -> float:
        """Return one bag's log P for the log-likelihoods of its allowed results, and fill in its posterior."""

    def evaluate(self, scores: Tensor, bags: Tensor, results: Any, as_loss: bool, largest: int) -> Tensor:
        members = rows_by_bag(bags, len(results))
        seen = self.read_each(results, [len(rows) for rows in members])
        if any(isinstance(weight, Tensor) for weights in seen for weight in (weights or {}).values()):
            return super().evaluate(scores, bags, seen, as_loss, largest)
        for bag, (rows, weights) in enumerate(zip(members, seen, strict=True)):
            if weights:
                self.check_size(bag, len(rows), [result for result, weight in weights.items() if weight])
        posed = _PosedTowards(self, scores, torch.empty(0), bags.to(scores.device), members, seen)
        return evaluate(posed, as_loss=as_loss)


class _PosedTowards(NamedTuple):
    rule: _Towards
    scores: Tensor
    targets: Tensor
    bags: Tensor
    members: list[np.ndarray]
    seen: list[Weights]

    def solve(self, as_loss: bool) -> tuple[Tensor, Tensor]:
        given = self.scores.detach().cpu().double()
        normalisers = given.logsumexp(1).numpy()
        weights = given.log_softmax(1).numpy()
        values, gradient = np.zeros(len(self.seen)), np.exp(weights)
        for bag, (rows, seen) in enumerate(zip(self.members, self.seen, strict=True)):
            posterior = np.zeros((len(rows), self.rule.classes)) if seen else gradient[rows]
            if not math.isfinite(normaliser := normalisers[rows].sum()):
                values[bag] = -math.inf if normaliser == -math.inf and not as_loss else math.nan
            elif seen:
                finals = {result: math.log(weight) for result, weight in seen.items() if weight}
                values[bag] = self.rule.sweep(weights[rows], finals, posterior)
            gradient[rows] = 0 if values[bag] == -math.inf else gradient[rows] - posterior if as_loss else posterior
            values[bag] += 0 if as_loss else normaliser
        value = not_below_zero(-torch.from_numpy(values)) if as_loss else torch.from_numpy(values)
        return value.to(self.scores), torch.from_numpy(gradient).to(self.scores)

    def taped(self, weights: Tensor) -> Tensor:
        return BagRule.evaluate(self.rule, weights, self.bags, self.seen, False, 0)

    def spread(self, per_bag: Tensor) -> Tensor:
        return per_bag[self.bags][:, None]


class Histogram(_Towards):
    is_amount = True
    best_labels = staticmethod(best_with_counts)

    def __init__(self, classes: int) -> None:
        super().__init__("histogram", classes, _compile_histogram)

    def result(self, labels: tuple[int, ...]) -> tuple[int, ...]:
        self._check_labels(labels)
        return tuple(np.bincount(labels, minlength=self.classes).tolist())

    def results_of_counts(self, counts: np.ndarray) -> np.ndarray:
        return counts

    def is_costly(self, results: list[Any], sizes: Sequence[int]) -> bool:
        states = [_states(each) for each in self.read_each(results, sizes) if each]
        return sum(states) > max(FEW_STATES, STATES_PER_ROW * sum(sizes)) or max(states, default=0) > MAX_STATES

    def distribution(
        self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]
    ) -> tuple[list, np.ndarray]:
        each = [Sum(2).distribution(np.stack([1 - own, own], 1), bags, ()) for own in probabilities.T]
        return [(name, count) for name in names for count in each[0][0]], np.hstack([table for _, table in each])

    def likeliest(self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]) -> list[Any]:
        return rounded_histograms(totals(probabilities, bags), np.bincount(bags))

    def independent_rows(self, sizes: np.ndarray, results: list[Any]) -> IndependentRows:
        return over_allowed_results(self.read_each(results, sizes.tolist()), sizes, multinomial)

    def reader(self, size: int) -> Reader:
        def find(value: Any) -> list[tuple[int, ...]]:
            if not isinstance(value, tuple | list | np.ndarray) or len(value) != self.classes:
                return []
            is_result = all(is_whole(count) and count >= 0 for count in value) and sum(map(int, value)) == size
            return [tuple(map(int, value))] if is_result else []

        return Reader(find, (), f"{self.classes} counts that sum to {size}")

    def check_size(self, bag: int, size: int, allowed: list[Any]) -> None:
        remedy = f". Aggregate.histogram({self.classes}, approximate=True) takes one exact count per class instead"
        check_states(_states(allowed), MAX_STATES, bag, "states", remedy)

    def sweep(self, weights: np.ndarray, finals: dict[Any, float], posterior: np.ndarray) -> float:
        from mipll.kernels.automata import towards_counts

        counts = np.array(list(finals))
        most = counts.max(0)
        boxes = np.cumprod([1, *most[::-1] + 1])[::-1]
        suffix = np.full(boxes[0], -math.inf)
        suffix[counts @ boxes[1:]] = list(finals.values())
        return towards_counts(weights, most, suffix, posterior)


class ClassByClass(Histogram):
    """One exact count per class against the rest. The counts' losses are summed, and scaled by (c - 1) / c.

    Only c - 1 counts are free. With that factor, two classes are exact, and many even rows tend to the exact gradient.
    """

    def __init__(self, classes: int) -> None:
        super().__init__(classes)
        self.exact = classes <= 2

    def posterior(self, weights: Tensor, bags: Tensor, results: Any) -> Tensor:
        if self.exact:
            return super().posterior(weights, bags, results)
        # The gradient of the approximate likelihood may be negative, so each class's own posterior is normalised.
        each = torch.stack([Sum(2).posterior(*problem)[:, 1] for problem in self._counts(weights, bags, results)], 1)
        return (each / each.sum(1, keepdim=True)).nan_to_num()

    def evaluate(self, scores: Tensor, bags: Tensor, results: Any, as_loss: bool, largest: int) -> Tensor:
        problems, count = self._counts(widened(scores), bags, results), Sum(2)
        if self.classes == 2:
            return count.evaluate(*problems[1], as_loss, largest).to(scores.dtype)
        terms = torch.stack([count.evaluate(*problem, as_loss, largest) for problem in problems])
        total = terms.sum(0) * (self.classes - 1) / self.classes
        if not as_loss:  # The rows' normalisers, such as the probabilities of known labels, count once.
            extra = total.new_zeros(len(total)).index_add(0, bags.to(scores.device), LOG.sum(widened(scores), 1))
            total = total - (self.classes - 2) * extra.nan_to_num(nan=math.nan, neginf=0.0)
        return total.to(scores.dtype)

    def _counts(self, scores: Tensor, bags: Tensor, results: Any) -> list[tuple[Tensor, Tensor, list[Any]]]:
        """Return, for each class, the scores of the rest and of itself, the bags, and what was seen of its count."""
        seen = self.read_each(results, sizes_of(bags, len(results)).tolist())
        problems = []
        for label, own in enumerate(torch.eye(self.classes, dtype=torch.bool, device=scores.device)):
            two = torch.stack([LOG.sum(scores.masked_fill(own, LOG.zero), 1), scores[:, label]], 1)
            problems.append((two, bags, [count_of_class(each, label) for each in seen]))
        return problems


class Present(_Towards):
    best_labels = staticmethod(best_with_classes)

    def __init__(self, classes: int) -> None:
        super().__init__("present", classes, partial(Transition.from_fold, _with_label, frozenset()))

    def result(self, labels: tuple[int, ...]) -> frozenset[int]:
        self._check_labels(labels)
        return frozenset(map(int, labels))

    def results_of_counts(self, counts: np.ndarray) -> np.ndarray:
        return counts > 0

    def distribution(
        self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]
    ) -> tuple[list, np.ndarray]:
        return list(names), chance_of_any(probabilities, bags)

    def likeliest(self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]) -> list[Any]:
        present = chance_of_any(probabilities, bags)
        ranks = (-present).argsort(1).argsort(1)
        chosen = ((present > 0.5) | (ranks == 0)) & (ranks < np.bincount(bags)[:, None])
        return [frozenset(names[label] for label in np.flatnonzero(row).tolist()) for row in chosen]

    def reader(self, size: int) -> Reader:
        def find(value: Any) -> list[frozenset[int]]:
            is_result = isinstance(value, Set) and 0 < len(value) <= size and value <= set(range(self.classes))
            return [frozenset(map(int, value))] if is_result else []

        return Reader(find, (), f"sets of 1 to {min(size, self.classes)} of the classes 0 to {self.classes - 1}")

    def check_size(self, bag: int, size: int, allowed: list[Any]) -> None:
        count = len(frozenset().union(*allowed))
        remedy = ". Aggregate.any() on each class against the rest approximates it"
        check_states(size * count * 2**count, MAX_EDGES, bag, "edges", remedy)

    def sweep(self, weights: np.ndarray, finals: dict[Any, float], posterior: np.ndarray) -> float:
        from mipll.kernels.automata import repeated_layer

        labels = sorted(frozenset().union(*finals))
        layer = np.arange(2 ** len(labels))[:, None] | 1 << np.arange(len(labels))
        final, part = np.full((1, len(layer)), -math.inf), np.zeros((len(weights), len(labels)))
        final[0, [sum(1 << labels.index(label) for label in result) for result in finals]] = list(finals.values())
        value = repeated_layer(weights.take(labels, 1), np.array([0, len(weights)]), layer, final, part)
        posterior[:, labels] = part
        return value[0]


def rounded_histograms(expected: np.ndarray, sizes: np.ndarray) -> list[tuple[int, ...]]:
    """Round [bags, classes] expected counts so that each bag's add up to its size."""
    counts = expected.astype(int)
    counts += (counts - expected).argsort(1).argsort(1) < (sizes - counts.sum(1))[:, None]
    return list(map(tuple, counts.tolist()))


def count_of_class(histograms: Weights, label: int) -> Weights:
    """Return the likelihoods of one class's count. The likeliest histogram with a count stands for it."""
    return histograms and {
        counts[label]: weight for counts, weight in sorted(histograms.items(), key=lambda item: item[1])
    }


def _states(histograms: Any) -> int:
    return math.prod(max(counts) + 1 for counts in zip(*histograms, strict=True))


def _with_label(present: frozenset[int], label: int) -> frozenset[int]:
    return present | {label}


def _compile_histogram(classes: list[int]) -> Transition:
    size, count = len(classes), classes[0]
    if (edges := count * math.comb(size - 1 + count, count)) > MAX_LISTED_EDGES:
        raise TooLargeError(
            f"listing every histogram of {size} rows takes {edges:,} edges, past the limit of {MAX_LISTED_EDGES:,}. "
            "bag_loss and posterior need no such list for a value or a first derivative"
        )
    kind = np.min_scalar_type(size).newbyteorder(">")  # so that bytes sort as the tuples do
    states, layers = np.zeros((1, count), kind), []
    for _ in classes:
        states, places = unique_rows((states[:, None] + np.eye(count, dtype=kind)).astype(kind).reshape(-1, count))
        layers.append(places.reshape(-1, count))
    return Transition(Diagram(tuple(layers), len(states)), list(map(tuple, states.tolist())))
