"""The arrays of a circuit, with its forward and backward pass.

A leaf is a sum of inputs. Any other node is a signed sum of products of two lower nodes. Nothing is divided within the
circuit, so inputs of 0 or 1 have finite gradients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mipll.datalog.errors import DatalogError
from mipll.datalog.sdd import TRUE
from mipll.datalog.syntax import SUM_TOLERANCE

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]
_ROUNDING = 1e-14
LEAST_EVIDENCE = 1e-280  # well clear of the range in which float64 loses digits


@dataclass(frozen=True, eq=False)
class Layers:
    """A circuit whose node 0 is 0 and whose node 1 is 1. Values are [nodes, batch].

    Attributes:
        edges: [5, edges], sorted by the first row: a node's height, the node, two factors and their product's sign.
        terms: [2, terms], a leaf and an input that it sums.
        roots: [2, answers], the nodes of each answer's probability with the evidence, and of the evidence alone.
    """

    edges: Integers
    terms: Integers
    roots: Integers
    nodes: int
    inputs: int

    @staticmethod
    def of(edges: Integers, terms: Integers, roots: Integers, nodes: int, inputs: int) -> "Layers":
        """Return the layers of edges that come in any order."""
        return Layers(edges.take(np.argsort(edges[0], kind="stable"), axis=1), terms, roots, nodes, inputs)

    @staticmethod
    def merge(parts: Sequence["Layers"]) -> "Layers":
        """Lay circuits side by side, sharing only the two constant nodes."""
        sizes = np.array([(part.nodes - 2, part.inputs) for part in parts], dtype=np.int32)
        offsets = (sizes.cumsum(0, dtype=np.int32) - sizes).T

        def join(arrays: list[Integers]) -> tuple[Integers, Integers]:
            return np.concatenate(arrays, axis=1), np.repeat(offsets, [array.shape[1] for array in arrays], axis=1)

        edges, shift = join([part.edges for part in parts])
        edges[1:4] += shift[0] * (edges[1:4] > TRUE)
        terms, shift = join([part.terms for part in parts])
        terms += shift
        roots, shift = join([part.roots for part in parts])
        roots += shift[0] * (roots > TRUE)
        nodes, inputs = sizes.sum(0).tolist()
        return Layers.of(edges, terms, roots, nodes + 2, inputs)

    def forward(self, inputs: Floats, tolerance: float = SUM_TOLERANCE) -> Floats:
        """Return every node's value on [inputs, batch] probabilities."""
        if not (valid := (inputs >= 0) & (inputs <= 1 + tolerance)).all():
            raise DatalogError(f"probabilities must lie between 0 and 1, but one is {inputs[~valid][0]:g}")
        values = np.zeros((self.nodes, inputs.shape[1]))
        _add_rows(values, self.terms[0], inputs[self.terms[1]])
        if (values > 1 + tolerance).any():
            raise DatalogError(f"the probabilities of a choice's members sum to {values.max():g}, more than 1")
        values[values > 1 - _ROUNDING] = 1  # or 0.1, 0.2 and 0.7 would leave room for a fourth outcome
        values[TRUE] = 1
        for nodes, left, right, signs in self._schedule:
            _add_rows(values, nodes, signs * values.take(left, axis=0) * values.take(right, axis=0))
        return values

    def results(self, values: Floats) -> Floats:
        """Return the [answers, batch] probabilities, given the evidence."""
        joint, evidence = values[self.roots]
        if (evidence < LEAST_EVIDENCE).any():
            raise DatalogError(
                f"the evidence has probability {evidence.min():g}, and needs at least {LEAST_EVIDENCE:g}"
            )
        return np.clip(joint / evidence, 0, 1)

    def backward(self, values: Floats, gradient: Floats) -> Floats:
        """Carry the [answers, batch] gradient of the results back to the inputs."""
        adjoints = np.zeros_like(values)
        joint, evidence = values[self.roots]
        _add_rows(adjoints, self.roots[0], gradient / evidence)
        _add_rows(adjoints, self.roots[1], -gradient / evidence * (joint / evidence))
        for nodes, left, right, signs in reversed(self._schedule):
            flow = signs * adjoints.take(nodes, axis=0)
            _add_rows(adjoints, left, flow * values.take(right, axis=0))
            _add_rows(adjoints, right, flow * values.take(left, axis=0))
        inputs = np.zeros((self.inputs, values.shape[1]))
        _add_rows(inputs, self.terms[1], adjoints[self.terms[0]])
        return inputs

    @cached_property
    def _schedule(self) -> list[tuple[Any, ...]]:
        heights, nodes, left, right = self.edges[:4].astype(np.intp)
        columns = nodes, left, right, self.edges[4, :, None].astype(np.float64)
        bounds = [*np.flatnonzero(np.diff(heights, prepend=0)).tolist(), len(heights)]
        return [tuple(column[start:stop] for column in columns) for start, stop in pairwise(bounds)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_schedule"}


def _add_rows(totals: Floats, rows: Any, amounts: Floats) -> None:
    # np.add.at is fast only in one dimension.
    batch = totals.shape[1]
    places = rows if batch == 1 else (rows[:, None].astype(np.intp) * batch + np.arange(batch)).ravel()
    np.add.at(totals.reshape(-1), places, amounts.reshape(-1))
