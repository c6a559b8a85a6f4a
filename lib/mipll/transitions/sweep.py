"""The sweep over a diagram, in either direction and any semiring.

The batch is the last axis, so that following an edge moves one contiguous row: `weights` holds one [classes, batch]
tensor per position, and a layer's values are [states, batch].
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from mipll.transitions.diagram import Diagram
from mipll.transitions.semirings import LOG, REAL, Semiring


def forward(diagram: Diagram, weights: Sequence[Tensor], semiring: Semiring) -> Tensor:
    """Return the total weight of the proofs of every target, as [targets, batch]."""
    values = torch.full_like(weights[0][:1], semiring.one)
    for table, weight, width in zip(diagram.tables(values.device), weights, diagram.widths[1:], strict=True):
        values = _push(semiring.times(values[:, None], weight), table, width, semiring)
    return values


def backward(diagram: Diagram, weights: Sequence[Tensor], final: Tensor, semiring: Semiring) -> list[Tensor]:
    """Return, before each layer and after the last, the total weight of all ways to finish from each state.

    `final` is each target's own weight, as [targets, batch]. Row 0 of the first result is the grand total.
    """
    values = [final]
    for table, weight in zip(diagram.tables(final.device)[::-1], weights[::-1], strict=True):
        values.append(semiring.sum(semiring.times(pull(values[-1], table, semiring), weight), 1))
    return values[::-1]


def posterior(diagram: Diagram, weights: Sequence[Tensor], suffixes: Sequence[Tensor]) -> list[Tensor]:
    """Return P(y_i | target) as one [classes, batch] tensor per position, from a backward sweep in `LOG`.

    Given the target, the labels form a Markov chain on the diagram. Its flow has a total of 1 in every layer, so it is
    safe in plain probabilities. A target of probability 0 has no flow.
    """
    flow = torch.ones_like(suffixes[0])
    marginals = []
    for position, (table, weight) in enumerate(zip(diagram.tables(flow.device), weights, strict=True)):
        here, after = suffixes[position], suffixes[position + 1]
        edges = pull(after, table, LOG).add_(weight).sub_(here.nan_to_num(neginf=0.0)[:, None]).exp_()
        edges.mul_(flow[:, None])
        marginals.append(edges.sum(0))
        flow = _push(edges, table, len(after), REAL)
    return marginals


def pull(values: Tensor, table: Tensor, semiring: Semiring) -> Tensor:
    """Return the value at the far end of every edge, as [states, classes, batch]."""
    with_sink = torch.constant_pad_nd(values, (0, 0, 0, 1), semiring.zero)
    return with_sink.index_select(0, table.flatten()).unflatten(0, tuple(table.shape))


def _push(edges: Tensor, table: Tensor, width: int, semiring: Semiring) -> Tensor:
    return semiring.scatter(edges.flatten(0, 1), table.flatten(), width + 1)[:width]
