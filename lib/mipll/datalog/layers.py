"""The arrays of a circuit, with its forward and backward pass.

A node's value is the sum, over its edges, of a weight times a child's value. A weight is the total probability of some
members of one choice, or one minus that. Nothing is subtracted between nodes or divided within them, so small
probabilities keep their relative precision, and inputs of 0 or 1 have finite gradients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mipll.datalog.errors import DatalogError
from mipll.datalog.lineage import FALSE, TRUE, Lineage
from mipll.datalog.parser import SUM_TOLERANCE
from mipll.datalog.tables import fold

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]


class Pass(NamedTuple):
    """What a forward pass computed, each with the batch last."""

    weights: Floats
    values: Floats
    results: Floats


@dataclass(frozen=True, eq=False)
class Layers:
    """A circuit whose node 0 is false and node 1 is true.

    Attributes:
        edges: [4, edges], the height, node, child and weight of each, sorted by height and then by node.
        terms: [2, terms], a weight and an input that it sums.
        complements: [weights], whether each is one minus its sum.
        roots: [2, answers], the nodes of each answer's probability with the evidence, and of the evidence alone.
    """

    edges: Integers
    terms: Integers
    complements: NDArray[np.bool_]
    roots: Integers
    nodes: int
    inputs: int

    @staticmethod
    def build(lineage: Lineage, answers: Sequence[int], evidence: int) -> tuple["Layers", list[int]]:
        """Lay out the diagrams of some answers. Also return the program's inputs that the circuit reads."""
        placed = {FALSE: (FALSE, 0), TRUE: (TRUE, 0)}  # a node's number here, and its height
        weights: dict[tuple[bool, int, tuple[int, ...]], int] = {}
        edges: list[tuple[int, int, int, int]] = []

        def place(node: int) -> tuple[int, int]:
            choice, members, otherwise = lineage.decision(node)
            branches = [(child, False, tuple(picked)) for child, picked in members.items()]
            branches.append((otherwise, True, tuple(member for picked in members.values() for member in picked)))
            height = 1 + max([placed[child][1] for child, _, _ in branches])
            for child, complement, picked in branches:
                if child != FALSE:
                    weight = weights.setdefault((complement, choice.start, picked), len(weights))
                    edges.append((height, len(placed), placed[child][0], weight))
            return len(placed), height

        *roots, given = (fold(root, lineage.children, place, placed)[0] for root in (*answers, evidence))
        terms = _matrix([(weight, start + m) for (_, start, picked), weight in weights.items() for m in picked], 2)
        inputs, terms[1] = np.unique(terms[1], return_inverse=True)
        complements = np.array([complement for complement, _, _ in weights], dtype=bool)
        pairs = _matrix([(root, given) for root in roots], 2)
        return Layers(
            _by_height(_matrix(edges, 4)), terms, complements, pairs, len(placed), len(inputs)
        ), inputs.tolist()

    @staticmethod
    def merge(parts: Sequence["Layers"]) -> "Layers":
        """Lay circuits side by side, sharing only the two constant nodes."""
        sizes = np.array([(part.nodes - 2, len(part.complements), part.inputs) for part in parts], dtype=np.int32)
        offsets = (sizes.cumsum(0, dtype=np.int32) - sizes).T

        def join(arrays: list[Integers]) -> tuple[Integers, Integers]:
            return np.concatenate(arrays, axis=1), np.repeat(offsets, [array.shape[1] for array in arrays], axis=1)

        edges, shift = join([part.edges for part in parts])
        edges[1:3] += shift[0] * (edges[1:3] > TRUE)
        edges[3] += shift[1]
        terms, shift = join([part.terms for part in parts])
        terms += shift[1:]
        roots, shift = join([part.roots for part in parts])
        roots += shift[0] * (roots > TRUE)
        complements = np.concatenate([part.complements for part in parts])
        nodes, _, inputs = sizes.sum(0).tolist()
        return Layers(_by_height(edges), terms, complements, roots, nodes + 2, inputs)

    def forward(self, inputs: Floats, tolerance: float = SUM_TOLERANCE) -> Pass:
        """Evaluate the circuit on [inputs, batch] probabilities."""
        if not (valid := (inputs >= 0) & (inputs <= 1 + tolerance)).all():
            raise DatalogError(f"probabilities must lie between 0 and 1, but one is {inputs[~valid][0]:g}")
        sums = np.zeros((len(self.complements), inputs.shape[1]))
        _add_rows(sums, self.terms[0], inputs[self.terms[1]])
        if (sums > 1 + tolerance).any():
            raise DatalogError(f"the probabilities of a choice's members sum to {sums.max():g}, more than 1")
        weights = np.where(self.complements[:, None], np.maximum(1 - sums, 0), sums)[self.edges[3]]
        values = np.zeros((self.nodes, inputs.shape[1]))
        values[TRUE] = 1
        for span, nodes, children in self._schedule:
            _add_rows(values, nodes, weights[span] * values.take(children, axis=0))
        joint, evidence = values[self.roots]
        if (evidence == 0).any():
            raise DatalogError("the evidence has probability 0, or one too small for float64")
        return Pass(weights, values, np.minimum(joint / evidence, 1))

    def backward(self, forward: Pass, gradient: Floats) -> Floats:
        """Carry the [answers, batch] gradient of the results back to the inputs."""
        weights, values, results = forward
        adjoints = np.zeros_like(values)
        scaled = gradient / values[self.roots[1]]
        _add_rows(adjoints, self.roots[0], scaled)
        _add_rows(adjoints, self.roots[1], -scaled * results)
        for span, nodes, children in reversed(self._schedule):
            _add_rows(adjoints, children, weights[span] * adjoints.take(nodes, axis=0))
        sums = np.zeros((len(self.complements), values.shape[1]))
        _add_rows(sums, self.edges[3], adjoints[self.edges[1]] * values[self.edges[2]])
        sums[self.complements] *= -1
        inputs = np.zeros((self.inputs, values.shape[1]))
        _add_rows(inputs, self.terms[1], sums[self.terms[0]])
        return inputs

    @cached_property
    def _schedule(self) -> list[tuple[slice, Any, Any]]:
        heights, nodes, children, _ = self.edges.astype(np.intp)
        bounds = [*np.flatnonzero(np.diff(heights, prepend=0)).tolist(), len(heights)]
        return [(span := slice(*pair), nodes[span], children[span]) for pair in pairwise(bounds)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_schedule"}


def _add_rows(totals: Floats, rows: Any, amounts: Floats) -> None:
    # np.add.at is fast only in one dimension.
    batch = totals.shape[1]
    places = rows if batch == 1 else (rows[:, None].astype(np.intp) * batch + np.arange(batch)).ravel()
    np.add.at(totals.reshape(-1), places, amounts.reshape(-1))


def _matrix(columns: Sequence[tuple[int, ...]], rows: int) -> Integers:
    return np.array(columns, dtype=np.int32).reshape(-1, rows).T.copy()


def _by_height(edges: Integers) -> Integers:
    return edges.take(np.argsort(edges[0], kind="stable"), axis=1)
