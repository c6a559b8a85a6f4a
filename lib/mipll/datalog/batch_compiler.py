"""Many short lists of proofs to one circuit, all split by cases at the same time.

A *list* is the proofs of one answer in one sample, and a *step* is one of the choices that they read. A node stands for
a step and for the proofs that the steps before it left alive, with a bit for each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mipll.datalog.batch_beam import BatchBeam, Places, Proofs, UnbatchableError, set_bits
from mipll.datalog.layers import Layers
from mipll.datalog.sdd import FALSE, TRUE

MAX_PROOFS = 32  # a step's number and these bits share an int64


class _Steps(NamedTuple):
    """Each list's steps, in a row, and the *cases* of each step: the members that some proof needs.

    Attributes:
        lists: The list of each step.
        readers: The proofs that read its choice.
        finishers: The proofs that read no later one.
        bounds: Where its cases begin, and at last where all end.
        needers: For each case, the proofs that need it.
        bits: For each case, its bit in the beam.
    """

    lists: Places
    readers: Places
    finishers: Places
    bounds: Places
    needers: Places
    bits: Places


def compile_proofs(
    answers: Sequence[Proofs], beam: BatchBeam, shape: tuple[int, int], max_size: int
) -> tuple[Layers, np.ndarray]:
    """Return the circuit of [batch, answers] probabilities, and the places that it reads in inputs of this `shape`."""
    batch, count = shape
    lists, proofs, bits, alive = _flattened(answers, batch)
    steps = _steps(lists, proofs, bits, np.array(beam.choices, dtype=np.intp))
    cases, sizes = len(steps.bits), np.diff(steps.bounds)
    read = np.repeat(steps.lists // max(len(answers), 1), sizes) * count + np.array(beam.inputs, np.intp)[steps.bits]
    inputs, read = np.unique(read, return_inverse=True)
    # After the two constants come a leaf for each case, and one for what each step's cases leave of 1.
    leaves = 2 + np.concatenate([np.arange(cases), cases + np.repeat(np.arange(len(sizes)), sizes)])
    terms = np.array([leaves, np.tile(read, 2), np.repeat([1, -1], cases)], dtype=np.int32)

    roots = np.where(alive != 0, TRUE, FALSE)  # right for the lists that read no choice
    uncertain, step = np.unique(steps.lists, return_index=True)
    first = 2 + cases + len(sizes)
    roots[uncertain] = first + np.arange(len(step))
    edges, nodes = _split(steps, step, alive[uncertain], first, max_size)
    return Layers.of(edges, terms, np.array([roots, np.full_like(roots, TRUE)], np.int32), nodes, len(inputs)), inputs


def _flattened(answers: Sequence[Proofs], batch: int) -> tuple[Places, Places, Places, Places]:
    """Return the list, the proof and the bit of every outcome that is used, and each list's proofs."""
    alive, found = np.zeros((batch, len(answers)), np.int64), [np.zeros((3, 0), np.intp)]
    for answer, (costs, bits, _) in enumerate(answers):
        held, width = costs < np.inf, costs.shape[1]
        alive[:, answer] = held @ (1 << np.arange(width))
        columns, places = set_bits((bits[0] * held).reshape(bits.shape[1], -1))
        found.append(np.array([columns // width * len(answers) + answer, columns % width, places]))
    lists, proofs, places = np.concatenate(found, axis=1)
    return lists, proofs, places, alive.ravel()


def _steps(lists: Places, proofs: Places, bits: Places, choices: Places) -> _Steps:
    """Order each list's choices by the first proof that reads them, so that independent proofs are settled in turn."""
    span = max(len(choices), 1)
    pairs, pair = np.unique(lists * span + choices[bits], return_inverse=True)
    readers = _masks(pair, proofs, len(pairs))
    order = np.lexsort((readers & -readers, pairs // span))
    step = np.argsort(order)[pair]
    cases, case = np.unique(step * span + bits, return_inverse=True)
    used, proof = np.unique(lists * MAX_PROOFS + proofs, return_inverse=True)
    last = np.zeros(len(used), np.intp)
    np.maximum.at(last, proof, step)
    finishers = _masks(last, used % MAX_PROOFS, len(pairs))
    bounds = np.searchsorted(cases // span, np.arange(len(pairs) + 1))
    return _Steps(
        pairs[order] // span, readers[order], finishers, bounds, _masks(case, proofs, len(cases)), cases % span
    )


def _masks(owners: Places, proofs: Places, count: int) -> Places:
    """Return each owner's proofs as bits. No proof comes twice for one owner, so they can be summed."""
    return np.bincount(owners, 1 << proofs, count).astype(np.int64)


def _split(steps: _Steps, step: Places, alive: Places, first: int, max_size: int) -> tuple[np.ndarray, int]:
    """Return the edges below some nodes, numbered from `first`, and the number of nodes in all."""
    layers, size = [np.zeros((4, 0), np.intp)], 0
    while len(step):
        # A node has an edge for each case and one for the rest or, if no living proof cares, a single edge.
        cares, own = (alive & steps.readers[step]) != 0, np.arange(len(step))
        counts = (steps.bounds[step + 1] - steps.bounds[step]) * cares
        parent = np.repeat(own, counts)
        case = np.arange(len(parent)) + (steps.bounds[step] - counts.cumsum() + counts)[parent]
        others = alive & ~steps.readers[step]
        left = np.concatenate([others[parent] | alive[parent] & steps.needers[case], others])
        leaves = np.concatenate([2 + case, np.where(cares, 2 + len(steps.bits) + step, TRUE)])
        parent = np.concatenate([parent, own])
        parent, leaves, left = (column[left != 0] for column in (parent, leaves, left))
        if (size := size + len(parent)) > max_size:
            raise UnbatchableError
        undecided = (left & steps.finishers[step[parent]]) == 0
        below, child = np.unique((step[parent] + 1 << MAX_PROOFS | left)[undecided], return_inverse=True)
        children = np.full(len(parent), TRUE)
        children[undecided] = first + len(step) + child
        layers.append(np.array([np.full(len(parent), -len(layers)), first + parent, leaves, children]))
        first, step, alive = first + len(step), below >> MAX_PROOFS, below & (1 << MAX_PROOFS) - 1
    edges = np.concatenate(layers, axis=1).astype(np.int32)
    edges[0] += len(layers)
    return edges, first
