"""Whether a model explains held-out weak labels better than a guess that ignores the inputs."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from mipll.estimators.evidence import standard_error

LEVEL = 0.05


class Comparison(NamedTuple):
    """The mean gain in log-likelihood, its standard error, and whether it is beyond chance."""

    gain: float
    error: float
    is_clear: bool

    def warning(self, where: str) -> list[str]:
        how = "not clearly better" if self.gain > 0 else "no better"
        return [] if self.is_clear else [f"the model is {how} than guessing, on {where}"]


def against_guessing(
    model: np.ndarray, guess: np.ndarray, groups: np.ndarray | None = None, weights: np.ndarray | None = None
) -> Comparison:
    """Compare two log-likelihoods of each label. Labels in one of the `groups` may depend on each other.

    The guess must be the best constant one for these very labels. The model is mixed evenly with it, so that a few
    confident errors cannot hide what it knows. If the inputs tell nothing, the likelihood ratio then passes 20 with a
    chance of at most 5% (Markov's inequality). A t-test must agree, as labels may scatter more than the guess allows.
    """
    gains = np.logaddexp(model, guess) - math.log(2) - guess
    units = np.arange(len(gains)) if groups is None else np.unique(groups, return_inverse=True)[1]
    weights = np.ones(len(gains)) if weights is None else weights
    gain, error = float(np.average(gains, weights=weights)), standard_error(gains, units, weights)
    is_likelier = gains @ weights / weights.max() > -math.log(LEVEL)
    return Comparison(
        gain, error, bool(units.max() > 0 and is_likelier and gain > stats.t.isf(LEVEL, units.max()) * error)
    )
