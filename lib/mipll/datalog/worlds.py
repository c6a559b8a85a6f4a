"""The likeliest world given the evidence: the circuit with max in place of its sums, then traced from the top down.

A node says nothing of the choices that it does not read. Each outcome is therefore scored against the best one of its
choice, so that a choice left free costs nothing (Darwiche, Modeling and Reasoning with Bayesian Networks, 2009).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mipll.datalog.errors import DatalogError
from mipll.datalog.layers import ROUNDING, Floats, Integers, Layers
from mipll.datalog.scaled import gather
from mipll.datalog.sdd import TRUE


class World(NamedTuple):
    """One outcome for every choice and probabilistic fact.

    Attributes:
        inputs: [..., input_count] booleans, which say which of `Program.inputs` hold.
        answers: [..., answers] booleans, which say which of the circuit's answers then hold.
        log_probability: [...], of the world given the evidence.
    """

    inputs: Any
    answers: Any
    log_probability: Any


@dataclass(frozen=True, eq=False)
class Choices:
    """The random variables of a circuit.

    Attributes:
        starts: The first input of each of the program's choices, probabilistic facts and probabilistic rules.
        rules: Those starts that are of rules with variables, of which each instance is a choice.
        leaves: [3, leaves], a leaf, the start of its choice, and a number that tells the instances apart.
        evidence: The node of the evidence.
    """

    starts: NDArray[np.int64]
    rules: tuple[int, ...]
    leaves: Integers
    evidence: int


def likeliest_world(
    layers: Layers, read: NDArray[np.int64], choices: Choices, inputs: Floats, tolerance: float
) -> World:
    """Solve [input_count, batch] probabilities, of which the layers' inputs are those at `read`. The batch is last."""
    evidence = layers.forward(inputs[read], tolerance)[[choices.evidence]].logarithms()[0]
    if np.isneginf(evidence).any():
        raise DatalogError("the evidence has probability 0")
    ends = dict(zip(choices.starts.tolist(), [*choices.starts[1:].tolist(), len(inputs)], strict=False))
    logs = {start: _log_outcomes(inputs[start:end], tolerance) for start, end in ends.items()}
    picked = {(start, 0): own.argmax(0) for start, own in logs.items() if start not in choices.rules}
    leaves = _outcomes_of_leaves(layers, read, choices, ends)

    scores, best = np.full((layers.nodes, inputs.shape[1]), -np.inf), {}
    for leaf, (choice, allowed) in leaves.items():
        own = logs[choice[0]]
        picked.setdefault(choice, own.argmax(0))
        scores[leaf], best[leaf] = own[allowed].max(0) - own.max(0), allowed[own[allowed].argmax(0)]
    used = _traced(layers, _maximised(layers, scores), choices.evidence)
    for leaf, (choice, _) in leaves.items():
        picked[choice] = np.where(used[leaf], best[leaf], picked[choice])

    truths = np.full_like(scores, -np.inf)
    for leaf, (choice, allowed) in leaves.items():
        truths[leaf, np.isin(picked[choice], allowed)] = 0
    true, total, samples = np.zeros(inputs.shape, bool), -evidence, np.arange(inputs.shape[1])
    for (start, _), outcome in picked.items():
        true[start : ends[start]] |= outcome == np.arange(1, len(logs[start]))[:, None]
        total += logs[start][outcome, samples]
    return World(true, _maximised(layers, truths)[layers.roots[0]] == 0, np.minimum(total, 0))


def _log_outcomes(members: Floats, tolerance: float) -> Floats:
    """Return the log-probability that no member of a choice holds, and then each member's."""
    rest = 1 - members.sum(0)
    if not (members >= 0).all() or (rest < -tolerance).any():
        raise DatalogError("probabilities must lie between 0 and 1, and those of a choice must sum to at most 1")
    with np.errstate(divide="ignore"):
        return np.log(np.vstack([np.where(rest > (len(members) - 1) * ROUNDING, rest, 0), members]))


def _outcomes_of_leaves(
    layers: Layers, read: NDArray[np.int64], choices: Choices, ends: dict[int, int]
) -> dict[int, tuple[tuple[int, int], NDArray[np.intp]]]:
    """Return each leaf's choice and the outcomes in which it holds. Outcome 0 is that no member is picked."""
    listed: dict[int, list[int]] = {}
    for leaf, place in zip(layers.terms[0].tolist(), read[layers.terms[1]].tolist(), strict=True):
        listed.setdefault(leaf, []).append(place)
    negative, found = set(layers.terms[0, layers.terms[2] < 0].tolist()), {}
    for leaf, start, instance in choices.leaves.T.tolist():
        holds = np.zeros(ends[start] - start + 1, bool)
        holds[np.array(listed[leaf]) - start + 1] = True
        found[leaf] = (start, instance), np.flatnonzero(~holds if leaf in negative else holds)
    return found


def _maximised(layers: Layers, scores: Floats) -> Floats:
    """Fill in each node's best score, from those of the leaves."""
    scores[TRUE] = 0
    for nodes, left, right in layers.schedule:
        gather(np.maximum, scores, nodes, scores[left] + scores[right])
    return scores


def _traced(layers: Layers, scores: Floats, root: int) -> NDArray[np.bool_]:
    """Return which nodes lie on one best way down from a root, as [nodes, batch]."""
    used = np.zeros(scores.shape, bool)
    used[root] = True
    for nodes, left, right in reversed(layers.schedule):
        edges, samples = (used[nodes] & (scores[left] + scores[right] == scores[nodes])).nonzero()
        _, firsts = np.unique(nodes[edges] * scores.shape[1] + samples, return_index=True)
        used[left[edges[firsts]], samples[firsts]] = used[right[edges[firsts]], samples[firsts]] = True
    return used
