"""Observed counts as spans of neighbouring counts, which stay small however large a bag is."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np


class Spans(NamedTuple):
    """Each span's bag, its ends, and the likelihood of each count in it. Every bag has one, and they lie in order."""

    bags: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    likelihoods: np.ndarray

    @staticmethod
    def of(observations: Sequence[Any], largest: np.ndarray) -> "Spans":
        """Return those of some bags, given the largest count that each can have."""
        found: list[tuple[int, int, int, float]] = []
        for bag, (seen, most) in enumerate(zip(observations, largest.tolist(), strict=True)):
            if seen is None or isinstance(seen, range):
                found.append((bag, seen[0], seen[-1], 1.0) if seen else (bag, 0, most, 1.0))
            elif not isinstance(seen, Mapping | Set):
                found.append((bag, seen, seen, 1.0))
            else:
                for count in sorted(seen):
                    likelihood = seen[count] if isinstance(seen, Mapping) else 1.0
                    if found and found[-1][::2] == (bag, count - 1) and found[-1][3] == likelihood:
                        found[-1] = (bag, found[-1][1], count, likelihood)
                    elif likelihood:
                        found.append((bag, count, count, likelihood))
        return Spans(*map(np.array, zip(*found, strict=True)))

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the greatest count that each bag allows."""
        firsts = np.flatnonzero(np.diff(self.bags, prepend=-1))
        return np.minimum.reduceat(self.lows, firsts), np.maximum.reduceat(self.highs, firsts)

    def meet(self, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        """Say of each bag whether it allows a count between these two."""
        return np.bincount(self.bags, (self.lows <= most[self.bags]) & (self.highs >= least[self.bags])) > 0
