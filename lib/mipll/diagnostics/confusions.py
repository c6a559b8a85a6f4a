"""How well weak labels can teach each class, over all the ratios that they leave open."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from mipll import theory
from mipll.mitigation.bag_likelihood import BagRatioModel
from mipll.theory.risk import PairSweep, defined_mass, sweep_sizes
from mipll.transitions import TooLargeError, Transition
from mipll.transitions.positions import class_counts

MAX_SWAPS = 2_500
MAX_SWAP_WORK = 1_000_000_000  # in entries of the pair sweep
_BLOCK_ENTRIES = 2_000_000
_SUPPORT = 3_000
_SIMULATED_BAGS = 20_000


class Swap(NamedTuple):
    """The cheapest way to misread a class as one other class, at each of some ratios.

    Attributes:
        other: That class, at the first ratios.
        whole: The partial risk of always misreading it.
        half: The partial risk of misreading half of it.
    """

    other: int
    whole: np.ndarray
    half: np.ndarray


def cheapest_swaps(sigma: Transition, points: np.ndarray) -> list[Swap]:
    """Return each class's swap, given [classes, k, classes] ratios to try for it, with the classifiers end to end."""
    counts = class_counts(sigma)
    _check_size(sigma)
    sweep, swaps = PairSweep(sigma), []
    classes = [(owner, label) for owner, count in enumerate(counts) for label in range(count)]
    for (owner, label), ratios in zip(classes, points, strict=True):
        # A tie goes to the nearest class, which is the one that a reader expects.
        others = np.argsort(np.abs(np.arange(counts[owner]) - label), kind="stable")[1:]
        confusions = np.tile(np.eye(counts[owner]), (len(others), 1, 1))
        confusions[:, label] = np.eye(counts[owner])[others]
        whole = np.stack([_risks(sigma, sweep, point, {owner: confusions}) for point in ratios]).round(9)
        halved = (confusions[whole.argmin(1)] + np.eye(counts[owner])) / 2
        half = [_risks(sigma, sweep, point, {owner: each[None]})[0] for point, each in zip(ratios, halved, strict=True)]
        swaps.append(Swap(int(others[whole[0].argmin()]), whole.min(1), np.array(half)))
    return swaps


def bag_swaps(model: BagRatioModel, sizes: np.ndarray, points: np.ndarray, seed: int) -> list[Swap]:
    """Return the same by simulating bags of these sizes.

    Real classes cluster in bags. So a swap changes no more bags than their own labels say can hold the class.
    """
    generator, swaps = np.random.default_rng(seed), []
    sizes, units = np.resize(generator.permutation(sizes), _SIMULATED_BAGS), np.eye(model.size, dtype=int)
    if model.size * (model.size - 1) > MAX_SWAPS:
        raise TooLargeError(f"there are over {MAX_SWAPS:,} confusions of two classes to try")

    def changed(counts: np.ndarray, moved: np.ndarray, label: int, other: int) -> float:
        after = counts + np.outer(moved, units[other] - units[label])
        return float((model.rule.results_of_counts(counts) != model.rule.results_of_counts(after)).any(1).mean())

    for label, ratios in enumerate(points):
        others = np.argsort(np.abs(np.arange(model.size) - label), kind="stable")[1:]
        drawn = [generator.multinomial(sizes, point / point.sum()) for point in ratios]
        whole = np.array([[changed(counts, counts[:, label], label, other) for other in others] for counts in drawn])
        pairs = zip(drawn, others[whole.argmin(1)], strict=True)
        half = [changed(counts, generator.binomial(counts[:, label], 0.5), label, other) for counts, other in pairs]
        without, anyhow = (model.linearise(each).log_scales for each in (ratios * (1 - units[label]), ratios))
        holding = -np.expm1((without - anyhow).clip(max=0)) @ model.frequencies
        swaps.append(Swap(int(others[whole[0].argmin()]), np.minimum(whole.min(1), holding), np.minimum(half, holding)))
    return swaps


def symmetries(sigma: Transition) -> list[tuple[tuple[int, ...], ...]]:
    """Return wrong namings that change no result on any label vector. They rename every class that any such one does.

    Candidates come from a sample of the vectors, and are then checked on all of them.
    """
    _check_size(sigma)
    counts, generator = class_counts(sigma), np.random.default_rng(0)
    if math.prod(sigma.classes) <= _SUPPORT:
        support = np.array(list(np.ndindex(*sigma.classes)))
    else:
        # Vectors of few classes say most, as each of those then has a part in the result.
        palettes = [generator.integers(count, size=(_SUPPORT, 4)) for count in counts]
        rows = np.arange(_SUPPORT)
        picks = generator.integers(rows % 4 + 1, size=(sigma.arity, _SUPPORT))
        support = np.stack(
            [palettes[owner][rows, pick] for owner, pick in zip(sigma.classifiers, picks, strict=True)], 1
        )
    support = support[sigma.apply(support).numpy() >= 0]
    examples: Any = theory.shortcuts(sigma, support).examples[1:] if len(support) else None
    if examples is not None:
        namings = [naming if len(counts) > 1 else (naming,) for naming in examples]
        sweep, uniform = PairSweep(sigma), np.repeat(np.divide(1, counts), counts)
        maps = ({owner: np.eye(len(part))[None, part] for owner, part in enumerate(naming)} for naming in namings)
        if not any(_risks(sigma, sweep, uniform, confusions).any() for confusions in maps):
            return namings
    raise TooLargeError("σ has too many label vectors to try them all")


def _check_size(sigma: Transition) -> None:
    counts = class_counts(sigma)
    swaps = sum(count * (count - 1) for count in counts)
    if min(counts) < 2:
        raise ValueError("a classifier has only one class")
    if swaps > MAX_SWAPS or swaps * sum(sweep_sizes(sigma)) > MAX_SWAP_WORK:
        raise TooLargeError(f"σ is too large to try all {swaps:,} confusions of two classes")


def _risks(sigma: Transition, sweep: PairSweep, point: np.ndarray, confusions: dict[int, np.ndarray]) -> np.ndarray:
    """Return the partial risks of [batch, classes, classes] confusions by classifier. Any other one reads rightly."""
    counts, batch = class_counts(sigma), max(map(len, confusions.values()))
    ratios = np.split(point, np.cumsum(counts)[:-1])
    joints = [
        torch.from_numpy(part[:, None] * confusions.get(owner, np.eye(len(part)))).expand(batch, -1, -1)
        for owner, part in enumerate(ratios)
    ]
    blocks = zip(*(joint.split(max(_BLOCK_ENTRIES // max(sweep_sizes(sigma)), 1)) for joint in joints), strict=True)
    wrong = torch.cat([sweep([block[owner] for owner in sigma.classifiers]) for block in blocks])
    return wrong.numpy() / defined_mass(sigma, [ratios[owner] for owner in sigma.classifiers])
