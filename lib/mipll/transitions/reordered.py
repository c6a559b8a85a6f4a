"""A σ whose diagram reads the positions in another order than theirs, which can make it far smaller."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mipll.transitions.batches import Scores, as_labels, stack, unstack, with_complements
from mipll.transitions.compile import check_labels
from mipll.transitions.diagram import Diagram
from mipll.transitions.likelihood import PosedBatch
from mipll.transitions.transition import Transition, as_classifiers


class Reordered(Transition):
    """`inner` with its position i at `order[i]`. Its proofs are listed in the lexicographic order of `inner`."""

    def __init__(self, inner: Transition, order: list[int], classifiers: tuple[int, ...]) -> None:
        self._inner, self._order, self._ranks = inner, order, np.argsort(order).tolist()
        self._tables = {torch.device("cpu"): torch.tensor([order, self._ranks])}
        self.values, self._results, self.classifiers = inner.values, inner._results, classifiers
        self.classes = tuple(inner.classes[rank] for rank in self._ranks)

    @cached_property
    def diagram(self) -> Diagram:  # type: ignore[override]
        """The diagram in the positions' own order, which the theory reads. It may be too large."""
        from mipll.transitions.constraints import sorted_layers

        return Diagram(tuple(sorted_layers(self._inner.diagram.layers, self._order, "this σ")), len(self.values))

    def __repr__(self) -> str:
        return f"{self._inner!r}, reordered"

    def __call__(self, *labels: int) -> Any:
        check_labels(labels, self.classes)
        return self._inner(*(labels[position] for position in self._order))

    def apply(self, labels: Any) -> Tensor:
        return self._inner.apply(as_labels(labels, self.classes)[:, self._order])

    def counts(self) -> dict[Any, int]:
        return self._inner.counts()

    def proofs(self, value: Any) -> Iterator[tuple[int, ...]]:
        return (tuple(labels[rank] for rank in self._ranks) for labels in self._inner.proofs(value))

    def distribution(self, probabilities: Scores) -> Tensor:
        return self._inner.distribution(self._by_layer(with_complements(probabilities, self.classes)))

    def pose(self, scores: Scores, targets: Tensor) -> PosedBatch:
        return self._inner.pose(self._by_layer(scores), targets)

    def _by_layer(self, scores: Scores) -> Scores:
        stacked = stack(scores, self.classes)
        if len(set(self.classes)) == 1:
            return stacked.index_select(1, self._tables_on(stacked.device)[0])
        positions = unstack(stacked, scores)
        return [positions[position] for position in self._order]

    def _by_position(self, by_layer: Tensor, dim: int) -> Tensor:
        return by_layer.index_select(dim, self._tables_on(by_layer.device)[1])

    def _tables_on(self, device: torch.device) -> Tensor:
        if device not in self._tables:
            with torch.inference_mode(False):
                self._tables[device] = torch.tensor([self._order, self._ranks], device=device)
        return self._tables[device]


def truth_values(diagram: Diagram) -> tuple[bool, ...]:
    """Return the results of a diagram of constraints. False is none of them if the constraints always hold."""
    return (False, True)[-diagram.outputs :]


def read_in_order(diagram: Diagram, order: list[int], classifiers: Sequence[int] | None) -> Transition:
    """Return the σ of constraints whose diagram reads the positions in this order."""
    values = truth_values(diagram)
    if order == sorted(order):
        return Transition(diagram, values, classifiers)
    classes = tuple(diagram.layers[rank].shape[1] for rank in np.argsort(order))
    return Reordered(Transition(diagram, values), order, as_classifiers(classifiers, classes))
