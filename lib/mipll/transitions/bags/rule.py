"""What every rule for bags must answer, with the answers that hold for any function of a bag's labels."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.transitions.bags.decoding import BestLabels, decode_bag
from mipll.transitions.batches import as_list
from mipll.transitions.compile import MAX_EDGES, TooLargeError, check_labels
from mipll.transitions.derivatives import evaluate
from mipll.transitions.observations import Reader, Weights, to_evidence
from mipll.transitions.ragged import on_host, sizes_of
from mipll.transitions.transition import Transition
from mipll.validation import as_count

MAX_CELLS = 100_000_000  # in a table of bags by results
_SMALL_EDGES = 1_000


class BagRule:
    """The definition behind an `Aggregate`. Its arguments have been checked, and a rule with structure overrides it.

    Attributes:
        name: What kind of rule it is.
        exact: Whether its likelihood is.
        is_amount: Whether every row adds to the result, as in a count.
        best_labels: For a rule of the classes' counts, decodes a bag whose diagram would be large.
    """

    exact = True
    is_amount = False
    best_labels: BestLabels | None = None

    def __init__(self, name: str, classes: int, compile_at: Callable[[list[int]], Transition]) -> None:
        self.name, self.classes, self._compile_at = name, as_count(classes, "classes"), compile_at
        self._compiled: dict[int, Transition] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_compiled": {}}

    def at(self, size: int) -> Transition:
        if as_count(size, "size") not in self._compiled:
            if sum(sigma.diagram.edges for sigma in self._compiled.values()) > MAX_EDGES // 4:
                self._compiled.clear()
            self._compiled[size] = self._compile_at([self.classes] * size)
        return self._compiled[size]

    def result(self, labels: tuple[int, ...]) -> Any:
        return self.at(len(labels))(*labels)

    def results_of_counts(self, counts: np.ndarray) -> np.ndarray:
        """Return a row that stands for each bag's result, given its [bags, classes] counts."""
        raise ValueError("the rule may depend on the order of a bag's rows")

    @property
    def of_counts(self) -> "BagRule":
        """The rule whose results `reader` gives. It is this one, unless this one's results are derived from counts."""
        return self

    def reader(self, size: int) -> Reader:
        return self.at(size)._results.reader

    def read_each(self, results: Any, sizes: Sequence[int]) -> list[Weights]:
        """Read each bag's observation, with the reader of its size."""
        pairs = zip(as_list(results, "results"), sizes, strict=True)
        return [self.reader(size).read(seen, f"bag {bag}, of {size} rows") for bag, (seen, size) in enumerate(pairs)]

    def prepared(self, results: list[Any], sizes: Sequence[int]) -> Any:
        """Return the observations in the form that is quickest to evaluate again and again."""
        return results

    def is_costly(self, results: list[Any], sizes: Sequence[int]) -> bool:
        """Say whether the exact likelihood of these bags is so slow that an estimator should approximate it."""
        return False

    def is_traceable(self, results: Any) -> bool:
        """Say whether these results need no reading on the host, so that the loss can be part of a compiled graph."""
        return False

    def evaluate(self, scores: Tensor, bags: Tensor, results: Any, as_loss: bool, largest: int) -> Tensor:
        """Return each bag's log-probability, or its loss. This sweeps the diagram of each size that occurs."""
        seen, members = as_list(results, "results"), rows_by_bag(bags, len(results))
        sizes, values = np.array([len(rows) for rows in members]), []
        for size in np.unique(sizes).tolist():
            alike = np.flatnonzero(sizes == size)
            rows = torch.from_numpy(np.stack([members[bag] for bag in alike])).to(scores.device)
            values.append(
                evaluate(self.at(size).pose(scores[rows], self._evidence(size, seen, alike)), as_loss=as_loss)
            )
        return torch.cat(values)[torch.from_numpy(sizes.argsort(kind="stable").argsort()).to(scores.device)]

    def posterior(self, weights: Tensor, bags: Tensor, results: Any) -> Tensor:
        return self._with_gradient(weights, bags, results)[1]

    def decode_labels(self, weights: Tensor, bags: Tensor, results: Any) -> Tensor:
        """Return each row's label in its bag's likeliest vector, or -1 if none is possible. Weights are on the host."""
        members = rows_by_bag(bags, len(results))
        sizes, decoded = np.array([len(rows) for rows in members]), torch.empty(len(weights), dtype=torch.long)
        seen = as_list(results, "results") if self.best_labels is None else self.read_each(results, sizes.tolist())
        for size in np.unique(sizes).tolist():
            alike = np.flatnonzero(sizes == size)
            rows = torch.from_numpy(np.stack([members[bag] for bag in alike]))
            if self.best_labels is None or self._has_small_diagram(size):
                decoded[rows] = self.at(size).pose(weights[rows], self._evidence(size, seen, alike)).best_labels()
            else:
                found = [decode_bag(self.best_labels, weights.numpy()[members[bag]], seen[bag]) for bag in alike]
                decoded[rows] = torch.from_numpy(np.stack(found))
        return decoded

    def _has_small_diagram(self, size: int) -> bool:
        """For a rule of the classes' counts, which has at most a state for each histogram."""
        return size <= _SMALL_EDGES and self.classes * math.comb(size - 1 + self.classes, self.classes) <= _SMALL_EDGES

    def _evidence(self, size: int, seen: list[Any], bags: np.ndarray) -> Tensor:
        """Return what was seen of some bags of one size, as evidence for that size's σ."""
        sigma = self.at(size)
        weights = [sigma._results.reader.read(seen[bag], f"bag {bag}, of {size} rows") for bag in bags]
        return to_evidence(weights, len(sigma.values))

    def _with_gradient(self, weights: Tensor, bags: Tensor, results: Any) -> tuple[Tensor, Tensor]:
        with torch.inference_mode(False), torch.enable_grad():
            weights = weights.detach().clone().requires_grad_()
            values = self.evaluate(weights, bags.clone(), results, False, 0)
            return values.detach(), torch.autograd.grad(values.sum(), weights)[0]

    def distribution(
        self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]
    ) -> tuple[list, np.ndarray]:
        """Return the headings of a table with a row for each bag, and the probabilities in it."""
        parts = list(self._distributions(probabilities, bags))
        results = list(dict.fromkeys(value for _, values, _ in reversed(parts) for value in values))
        if (count := bags.max() + 1) * len(results) > MAX_CELLS:
            raise TooLargeError(
                f"{count:,} bags by {len(results):,} results is over {MAX_CELLS:,} cells: pass fewer bags"
            )
        table, places = np.zeros((count, len(results))), {value: place for place, value in enumerate(results)}
        for numbers, values, part in parts:
            table[np.ix_(numbers, np.array([places[value] for value in values]))] = part
        return results, table

    def likeliest(self, probabilities: np.ndarray, bags: np.ndarray, names: Sequence[Any]) -> list[Any]:
        results: list[Any] = [None] * (bags.max() + 1)
        for numbers, values, part in self._distributions(probabilities, bags):
            for bag, place in zip(numbers, part.argmax(1), strict=True):
                results[bag] = values[place]
        return results

    def _distributions(
        self, probabilities: np.ndarray, bags: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Any, np.ndarray]]:
        """Yield, for each size from the smallest, its bags, its results, and their [bags, results] probabilities."""
        sizes, order = np.bincount(bags), bags.argsort(kind="stable")
        starts = sizes.cumsum() - sizes
        for size in np.unique(sizes).tolist():
            numbers = np.flatnonzero(sizes == size)
            yield numbers, *self._distribution_at(probabilities[order[starts[numbers, None] + np.arange(size)]])

    def _distribution_at(self, probabilities: np.ndarray) -> tuple[Any, np.ndarray]:
        sigma = self.at(probabilities.shape[1])
        return sigma.values, sigma.distribution(torch.from_numpy(probabilities)).numpy()

    def independent_rows(self, sizes: np.ndarray, results: list[Any]) -> "IndependentRows":
        """Return the likelihood of these bags as a function of class ratios that all their rows share."""
        prepared = self.prepared(results, sizes.tolist())

        def likelihood(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            bags = np.arange(len(log_ratios) * len(sizes)).repeat(np.tile(sizes, len(log_ratios)))
            weights = torch.from_numpy(log_ratios.repeat(sizes.sum(), 0))
            copies = [prepared] * len(log_ratios)
            seen = torch.cat(copies) if isinstance(prepared, Tensor) else prepared * len(copies)
            values, posterior = self._with_gradient(weights, torch.from_numpy(bags), seen)
            shape = (len(log_ratios), len(sizes))
            return values.numpy().reshape(shape), totals(posterior.numpy(), bags).reshape(*shape, -1)

        return IndependentRows(likelihood, int(2_000 * len(sizes) + 20 * sizes.sum() * self.classes))

    def _check_labels(self, labels: tuple[int, ...]) -> None:
        check_labels(labels, [self.classes] * as_count(len(labels), "a bag's size"))


class IndependentRows(NamedTuple):
    """Some bags' likelihood under class ratios.

    Attributes:
        likelihood: Maps [points, classes] log-ratios to each bag's log-probability, as [points, bags], and to its
            expected counts given its observation, as [points, bags, classes].
        work: About the number of operations for one point.
    """

    likelihood: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    work: int


def rows_by_bag(bags: Tensor, count: int) -> list[np.ndarray]:
    """Return each bag's row numbers, in their order."""
    ends = sizes_of(bags, count).cumsum()
    return np.split(on_host(bags).argsort(kind="stable"), ends[:-1])


def totals(values: np.ndarray, bags: np.ndarray) -> np.ndarray:
    """Return each bag's sum of [rows, columns] values."""
    return np.stack([np.bincount(bags, column) for column in values.T], 1)


def chance_of_any(probabilities: np.ndarray, bags: np.ndarray) -> np.ndarray:
    """Return, for each column's event, the probability that it befalls some row of each bag."""
    with np.errstate(divide="ignore"):
        return -np.expm1(totals(np.log1p(-probabilities.clip(max=1)), bags))


def over_allowed_results(
    seen: list[Weights], sizes: np.ndarray, of_results: Callable[..., tuple[np.ndarray, np.ndarray]], work: int = 0
) -> IndependentRows:
    """Sum over the results that each bag allows, given a function like `likelihood` of (log-ratios, sizes, results)."""
    allowed = [[(key, weight) for key, weight in (weights or {}).items() if weight] for weights in seen]
    bags = np.arange(len(seen)).repeat([len(each) for each in allowed])
    results, weights = map(np.array, zip(*(pair for each in allowed for pair in each), strict=True))
    starts = np.searchsorted(bags, np.arange(len(seen)))

    def likelihood(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, counts = of_results(log_ratios, sizes[bags], results)
        logs = logs + np.log(weights)
        each = np.logaddexp.reduceat(logs, starts, axis=1)
        return each, np.add.reduceat(np.exp(logs - each[:, bags])[..., None] * counts, starts, axis=1)

    return IndependentRows(likelihood, work + 10 * len(bags))
