"""Ambiguity degrees, for a σ whose result is observed through noise and for partial label learning (PLL)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mipll.theory import walks
from mipll.theory.verdict import Ambiguity
from mipll.transitions import Transition
from mipll.validation import as_probabilities


def as_channel(noise: ArrayLike, sigma: Transition) -> NDArray[np.float64]:
    """Return P(observation | σ's result) as a checked [values, observations] array."""
    channel = as_probabilities(noise, name="noise").detach().double().cpu().numpy()
    if len(channel) != len(sigma.values):
        raise ValueError(f"noise needs one row for each of σ's {len(sigma.values)} values, but has {len(channel)}")
    return channel


def confusability(channel: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return, at [s, s'], the chance that an observation drawn for the target s could also come from s'."""
    shared, apart = channel @ (channel > 0).T, channel @ (channel == 0).T
    # As a share of the two, 0 and 1 come out exactly, so rounding cannot change a verdict.
    return shared / (shared + apart)


def ambiguity_degree(sigma: Transition, *, noise: ArrayLike | None = None) -> Ambiguity:
    """Return γ_M, the largest chance over i ≠ j that an observation of σ(i, …, i) could also come from (j, …, j).

    Risk transfer holds with R_P / (1 - γ_M) in place of R_P. Without noise, γ_M < 1 is M-unambiguity, and at M = 1
    it is PLL's small ambiguity condition. The witness is the labels (i, j). This formulation is our own.

    Args:
        sigma: The deterministic part of the transition.
        noise: P(observation | σ's result), of shape [values, observations], with rows in the order of
            `sigma.values`. By default the result itself is observed.

    >>> from mipll import tasks
    >>> ambiguity_degree(tasks.max_of(2, classes=2), noise=[[0.7, 0.3, 0], [0, 0.3, 0.7]]).degree
    0.3
    """
    walks.shared_class_count(sigma, "the ambiguity degree γ_M")
    targets = walks.constant_targets(sigma)
    if noise is None:
        chances = (targets[:, None] == targets).astype(float)
    else:
        channel = np.pad(as_channel(noise, sigma), (0, 1))
        channel[-1, -1] = 1  # "Undefined" is observed as itself.
        chances = confusability(channel[targets])
    np.fill_diagonal(chances, 0)
    gold, other = divmod(int(chances.argmax()), len(chances))
    vectors = [gold] * sigma.arity, [other] * sigma.arity
    return _verdict("γ_M", float(chances.max()), vectors, (gold, other))


def small_ambiguity(sigma: Transition, *, noise: ArrayLike | None = None) -> Ambiguity:
    """Return PLL's ambiguity degree γ, with each whole label vector read as one label.

    γ is the largest chance that a wrong vector is a candidate whenever a given vector is the gold one (Cour, Sapp and
    Taskar, JMLR 2011). PLL's guarantees need γ < 1, which fails unless σ is one-to-one.
    The witness is the two label vectors. The arguments are those of `ambiguity_degree`.

    >>> from mipll import tasks
    >>> small_ambiguity(tasks.sum_of(2)).witness
    ((0, 1), (1, 0))
    """
    channel = None if noise is None else as_channel(noise, sigma)
    layers = [layer.astype(np.int64) for layer in sigma.diagram.layers]
    if vectors := _two_proofs_of_one_target(layers):
        return _verdict("γ", 1.0, vectors, vectors)
    chances = np.zeros((1, 1)) if channel is None else confusability(channel)
    np.fill_diagonal(chances, 0)
    gold, other = (tuple(walks.path_to(layers, target)) for target in divmod(int(chances.argmax()), len(chances)))
    return _verdict("γ", float(chances.max()), (gold, other), (gold, other))


def _two_proofs_of_one_target(layers: list[walks.Layer]) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """Find two edges into one state, and complete them to two label vectors."""
    for position, layer in enumerate(layers):
        edges = np.argwhere(layer >= 0)
        pair = walks.first_repeat(layer[layer >= 0])
        if pair is None:
            continue
        state, suffix = layer[tuple(edges[pair[0]])], []
        for depth in range(position + 1, len(layers)):
            suffix.append(int(np.argmax(layers[depth][state] >= 0)))
            state = layers[depth][state, suffix[-1]]
        first, second = (
            (*walks.path_to(layers[:position], source), label, *suffix) for source, label in edges[list(pair)].tolist()
        )
        return first, second
    return None


def _verdict(symbol: str, degree: float, vectors: tuple, witness: tuple) -> Ambiguity:
    gold, other = (f"the labels {walks.spell(each)}" if len(each) > 1 else f"the label {each[0]}" for each in vectors)
    if degree >= 1:
        reason = f"whatever is observed for {gold} could also come from {other}, so it never rules that out."
        return Ambiguity(False, witness, f"The ambiguity degree {symbol} is 1", reason, 1.0)
    if degree <= 0:
        return Ambiguity(
            True, None, f"The ambiguity degree {symbol} is 0", "every observation rules out the rest.", 0.0
        )
    reason = f"at worst, an observation for {gold} rules out {other} with probability {1 - degree:.3g}."
    return Ambiguity(True, None, f"The ambiguity degree {symbol} is {degree:.3g}", reason, degree)
