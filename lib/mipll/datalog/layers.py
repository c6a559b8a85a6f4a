"""The arrays of a circuit, with its forward and backward pass.

A leaf is a sum of inputs, or what such a sum leaves of 1. Any other node is a sum of products of two lower nodes. No
node subtracts or divides, so small results keep their digits, and inputs of 0 or 1 have finite gradients.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mipll.datalog.errors import DatalogError
from mipll.datalog.scaled import Scaled, gather
from mipll.datalog.sdd import TRUE
from mipll.datalog.syntax import SUM_TOLERANCE

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]
Result = TypeVar("Result")
ROUNDING = 2.0**-53  # of numbers that sum to 1, when each is rounded to float64
_COARSE = 2.0**12  # adding this rounds a probability to 40 bits, and such numbers sum exactly


@dataclass(frozen=True, eq=False)
class Layers:
    """A circuit whose node 0 is 0 and whose node 1 is 1. Values are [nodes, batch].

    Attributes:
        edges: [4, edges], sorted by the first row: a node's height, the node, and two factors.
        terms: [3, terms], a leaf, an input that it sums, and -1 if it is what the sum leaves of 1, or else 1.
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
        terms[:2] += shift
        roots, shift = join([part.roots for part in parts])
        roots += shift[0] * (roots > TRUE)
        nodes, inputs = sizes.sum(0).tolist()
        return Layers.of(edges, terms, roots, nodes + 2, inputs)

    def forward(self, inputs: Floats, tolerance: float = SUM_TOLERANCE) -> Scaled:
        """Return every node's value on [inputs, batch] probabilities."""
        leaves = self._leaves(inputs, tolerance)

        def sweep(wide: bool) -> Scaled:
            values = Scaled.of(leaves.copy(), wide)
            for nodes, left, right in self.schedule:
                values.add_rows(nodes, values[left] * values[right])
            return values

        return _in_range(sweep)

    def results(self, values: Scaled, log: bool = False) -> Floats:
        """Return the [answers, batch] probabilities given the evidence, or their logarithms."""
        joint, evidence = values[self.roots[0]], values[self.roots[1]]
        if not evidence.digits.all():
            raise DatalogError("the evidence has probability 0")
        if log:
            return np.minimum(joint.logarithms() - evidence.logarithms(), 0)
        return np.minimum((joint / evidence).floats(), 1)

    def backward(self, values: Scaled, gradient: Floats, log: bool = False) -> Floats:
        """Carry the [answers, batch] gradient of the results back to the inputs. A logarithm of 0 passes on none."""

        def sweep(wide: bool) -> Floats:
            known = values.widened() if wide else values
            adjoints = Scaled.of(np.zeros(known.digits.shape), wide)
            joint, evidence = known[self.roots[0]], known[self.roots[1]]
            flow = Scaled.of(gradient, wide) / (joint if log else evidence)
            adjoints.add_rows(self.roots[0], flow)
            adjoints.add_rows(self.roots[1], -flow * (joint / evidence))
            for nodes, left, right in reversed(self.schedule):
                flow = adjoints[nodes]
                adjoints.add_rows(left, flow * known[right])
                adjoints.add_rows(right, flow * known[left])
            inputs, flow = Scaled.of(np.zeros((self.inputs, gradient.shape[1])), wide), adjoints[self.terms[0]]
            flow.digits *= self.terms[2, :, None]
            inputs.add_rows(self.terms[1], flow)
            return inputs.floats()

        return _in_range(sweep, values.exponents is not None)

    def _leaves(self, inputs: Floats, tolerance: float) -> Floats:
        if not (valid := (inputs >= 0) & (inputs <= 1 + tolerance)).all():
            raise DatalogError(f"probabilities must lie between 0 and 1, but one is {inputs[~valid][0]:g}")
        leaves, read = np.zeros((self.nodes, inputs.shape[1])), inputs[self.terms[1]]
        gather(np.add, leaves, self.terms[0], read)
        if (leaves > 1 + tolerance).any():
            raise DatalogError(f"the probabilities of a choice's members sum to {leaves.max():g}, more than 1")
        negative, rests, places, several = self._rests
        coarse, sums = read[negative] + _COARSE - _COARSE, np.zeros((2, len(rests), inputs.shape[1]))
        gather(np.add, sums[0], places, coarse)
        gather(np.add, sums[1], places, read[negative] - coarse)
        left = 1 - sums[0] - sums[1]
        leaves[rests] = left * (left > several * ROUNDING)  # or 0.1, 0.2 and 0.7 would leave room for a fourth outcome
        leaves[TRUE] = 1
        return np.clip(leaves, 0, 1)

    @cached_property
    def _rests(self) -> tuple[Any, ...]:
        negative = self.terms[2] < 0
        rests, places, counts = np.unique(self.terms[0, negative], return_inverse=True, return_counts=True)
        return negative, rests, places, counts[:, None] > 1

    @cached_property
    def schedule(self) -> list[tuple[Any, ...]]:
        """The nodes and the two factors of the edges at each height, from the lowest."""
        heights, *columns = self.edges.astype(np.intp)
        bounds = [*np.flatnonzero(np.diff(heights, prepend=0)).tolist(), len(heights)]
        return [tuple(column[start:stop] for column in columns) for start, stop in pairwise(bounds)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}


def _in_range(sweep: Callable[[bool], Result], wide: bool = False) -> Result:
    """Sweep in plain float64, and again with separate exponents if a number leaves its range."""
    if not wide:
        try:
            with np.errstate(under="raise", over="raise"):
                return sweep(False)
        except FloatingPointError:
            pass
    with np.errstate(under="ignore", over="ignore"):
        return sweep(True)
