"""Random transitions, as tables of P(observation | σ's result) with one row per value of σ."""

import numpy as np
from numpy.typing import NDArray

from mipll.validation import as_count

MAX_CANDIDATE_CLASSES = 16


def nearby_noise(values: int, chance: float, *, reach: int = 1) -> NDArray[np.float64]:
    """With probability `chance`, observe another result, chosen evenly among those up to `reach` places away.

    >>> nearby_noise(3, 0.2)
    array([[0.8, 0.2, 0. ],
           [0.1, 0.8, 0.1],
           [0. , 0.2, 0.8]])
    """
    places = np.arange(as_count(values, "values", least=2))
    distances = abs(places[:, None] - places)
    near = (distances > 0) & (distances <= as_count(reach, "reach"))
    return (1 - _as_chance(chance)) * np.eye(values) + chance * near / near.sum(axis=1, keepdims=True)


def candidate_sets(classes: int, chance: float) -> NDArray[np.float64]:
    """Observe a set that holds the gold label, and each other label with probability `chance`.

    This is partial label learning. Label y is in set number n if bit y of n is 1. There may be 16 classes.

    >>> candidate_sets(2, 0.25)
    array([[0.  , 0.75, 0.  , 0.25],
           [0.  , 0.  , 0.75, 0.25]])
    """
    if as_count(classes, "classes") > MAX_CANDIDATE_CLASSES:
        raise ValueError(f"candidate sets are listed for up to {MAX_CANDIDATE_CLASSES} classes, not {classes}")
    members = np.arange(2**classes) >> np.arange(classes)[:, None] & 1
    sizes = members.sum(axis=0)
    return members * _as_chance(chance) ** np.maximum(sizes - 1, 0) * (1 - chance) ** (classes - sizes)


def parity_sets(classes: int) -> NDArray[np.float64]:
    """Observe the set of all even labels, or of all odd ones, as in the talk's example of partial label learning."""
    return np.eye(2)[np.arange(as_count(classes, "classes")) % 2]


def _as_chance(chance: float) -> float:
    if not 0 <= chance <= 1:
        raise ValueError(f"chance must be from 0 to 1, not {chance}")
    return float(chance)
