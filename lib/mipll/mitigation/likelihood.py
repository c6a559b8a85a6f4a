"""The likelihood of weak labels as a function of the hidden label ratios, for many ratios at once."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mipll.mitigation.newton import Vector
from mipll.mitigation.observations import HIDDEN, Observations
from mipll.transitions import TooLargeError
from mipll.transitions.positions import class_counts, positions_by_classifier

MAX_LAYER_ENTRIES = 50_000_000
_BLOCK_ENTRIES = 2_000_000
_TINY = 1e-300
_SIMULATIONS = 999


class Linearised(NamedTuple):
    """The model at [points, size] ratios.

    Attributes:
        chances: Of each distinct observation, as [points, observations].
        slopes: The derivatives of their logarithms in the ratios' logarithms, as [points, observations, size].
        shares: The labels' ratios among the vectors where σ is defined. For a total σ they are the points themselves.
        log_scales: Logarithms of factors that multiply the chances, which would underflow if they held them.
    """

    chances: Vector
    slopes: Vector
    shares: Vector
    log_scales: Any = 0.0


class RatioModel:
    """The chance of each observation when the labels are independent, given that σ is defined on them.

    A point is every classifier's ratios end to end.

    Attributes:
        complete: Whether the observations are σ's values, so that their chances sum to 1.
        frequencies: Of the distinct observations.
        work: About the number of operations that one point takes.
        block: The number of points to take at once.
    """

    def __init__(self, seen: Observations) -> None:
        sigma, self.samples = seen.sigma, len(seen.results)
        self.counts = class_counts(sigma)
        self.size = sum(self.counts)
        self.owners = np.repeat(np.arange(len(self.counts)), self.counts)
        self.same_owner = 1.0 * (self.owners[:, None] == self.owners)
        self.repeats = np.array([len(group) for group in positions_by_classifier(sigma)])[self.owners]
        layers, self._widths = sigma.diagram.layers, sigma.diagram.widths
        self.is_total = all(layer.min() >= 0 for layer in layers)
        self._firsts = np.cumsum([0, *self.counts])[list(sigma.classifiers)]
        self._layers = layers
        entries = max(*(layer.size for layer in layers), max(self._widths) * (self.size + 1))
        if entries > MAX_LAYER_ENTRIES:
            raise TooLargeError(f"estimating the ratios of this σ needs over {MAX_LAYER_ENTRIES:,} entries in a layer")

        self.complete = seen.results.ndim == 1 and seen.labels is None
        self._rows = max(_BLOCK_ENTRIES // entries, 1)
        self._patterns = np.full((1, sigma.arity), HIDDEN)
        if self.complete:
            self.frequencies = np.bincount(seen.results, minlength=len(sigma.values)) / self.samples
        else:
            self._group(seen)
        self.work = (len(self._patterns) * sigma.diagram.edges + len(self.frequencies) * self.size) * self.size
        widest = max(len(self._patterns) * entries, max(len(self.frequencies), self.size) * self.size)
        self.block = max(_BLOCK_ENTRIES // widest, 1)

    def _group(self, seen: Observations) -> None:
        """Write each distinct observation as weights on (pattern of known labels, value). Pattern 0 knows none."""
        values, pattern = self._widths[-1], np.zeros(self.samples, dtype=int)
        if seen.labels is not None:
            self._patterns, which = np.unique(np.vstack([self._patterns, seen.labels]), axis=0, return_inverse=True)
            pattern = which.ravel()[1:]
        rows = np.column_stack([pattern, seen.results])
        rows, samples, counts = np.unique(rows, axis=0, return_index=True, return_counts=True)
        if seen.results.ndim == 1:
            row, value, weights = np.arange(len(rows)), rows[:, 1], np.ones(len(rows))
        else:
            row, value = np.nonzero(rows[:, 1:])
            weights = rows[row, value + 1]
        places, shape = (row, pattern[samples][row] * values + value), (len(rows), len(self._patterns) * values)
        evidence, step = sparse.csc_array((weights, places), shape=shape), self._rows * values
        self._evidence = [evidence[:, start : start + step] for start in range(0, shape[1], step)]
        self.frequencies = counts / self.samples
        if (impossible := self.linearise(self.normalise(np.ones((1, self.size)))).chances[0] <= 2 * _TINY).any():
            raise ValueError(f"the known labels of sample {samples[impossible].min()} contradict its observation")

    def normalise(self, points: Vector) -> Vector:
        """Scale each classifier's part of [..., size] points to sum to 1."""
        return points / (points @ self.same_owner)

    def linearise(self, points: Vector) -> Linearised:
        if self.complete:
            masses = self._sweep(points, self._patterns)[:, 0]
            defined = masses.sum(1, keepdims=True)
        else:
            masses = np.zeros((len(points), len(self.frequencies), self.size + 1))
            for part, evidence in enumerate(self._evidence):
                swept = self._sweep(points, self._patterns[part * self._rows : (part + 1) * self._rows])
                masses += [evidence @ each.reshape(-1, self.size + 1) for each in swept]
                if not part:
                    defined = swept[:, 0].sum(1, keepdims=True)
        mass, total = masses[..., :1].clip(min=_TINY), defined[..., :1].clip(min=_TINY)
        expected = defined[..., 1:] / total
        shares = points if self.is_total else expected[:, 0] / self.repeats
        return Linearised((mass / total)[..., 0], masses[..., 1:] / mass - expected, shares)

    def limited(self, hessians: Vector) -> Vector:
        """Return estimates of the Hessian, less any curvature that is known to be too great."""
        return hessians

    def rarest(self, point: Vector) -> float:
        """Return how many samples the rarest result is expected to have, or 0 if that is unknown."""
        return self.samples * (self.linearise(point[None]).chances.min() if self.complete else 0)

    def dispersion(self, point: Vector) -> float:
        """Return how many times the estimate's variance exceeds that under independent labels."""
        return 1.0

    def fits(self, point: Vector, shortfall: float, generator: np.random.Generator) -> bool | None:
        """Compare the deviance with that of results simulated from the fit, which holds however rare some are."""
        if not self.complete:
            return None
        chances = self.linearise(point[None]).chances[0]
        # The simulations are not refitted. That would take about 1 off their deviance for each free ratio: allow half.
        free = min(np.count_nonzero(point > 1e-6) - len(self.counts), np.count_nonzero(self.frequencies) - 1)
        testable = len(chances) - 1 > self.size - len(self.counts)
        deviance = 2 * self.samples * shortfall + testable * free / 2
        for _ in range(_SIMULATIONS):
            counts = generator.multinomial(self.samples, chances / chances.sum())
            if 2 * counts @ np.log(counts.clip(min=1) / (self.samples * chances)) >= deviance - 1e-6:
                return True if testable else None
        return False

    def _sweep(self, points: Vector, patterns: np.ndarray) -> Vector:
        """Return [points, patterns, values, 1 + size]: each value's weight, then its derivatives in log ratios."""
        batch, channels = len(points) * len(patterns), self.size + 1
        values = np.tile(np.eye(1, channels), (batch, 1, 1))
        for layer, first, known, width in zip(self._layers, self._firsts, patterns.T, self._widths[1:], strict=True):
            (states, classes), labels = layer.shape, np.arange(layer.shape[1])
            allowed = (known[:, None] == HIDDEN) | (known[:, None] == labels)
            weights = (points[:, None, first : first + classes] * allowed).reshape(batch, 1, classes) * (layer >= 0)
            entered = np.arange(batch)[:, None, None] * width + layer.clip(min=0)
            slots, flows = entered * channels + (1 + first + labels), weights * values[..., :1]
            if width <= 4 * classes:
                cells = entered * states + np.arange(states)[:, None]
                values = (
                    np.bincount(cells.ravel(), weights.ravel(), batch * width * states).reshape(batch, width, states)
                    @ values
                )
            else:
                parts = weights.ravel(), entered.ravel(), np.arange(0, weights.size + 1, classes)
                step = sparse.csc_array(parts, shape=(batch * width, batch * states))
                values = (step @ values.reshape(-1, channels)).reshape(batch, width, channels)
            values += np.bincount(slots.ravel(), flows.ravel(), values.size).reshape(values.shape)
        return values.reshape(len(points), len(patterns), -1, channels)

    def has_flat_direction(self, point: Vector) -> bool:
        """Say whether some change of the label ratios around an interior point changes no chance, to first order."""
        here = self.linearise(point[None])
        _, strengths, directions = np.linalg.svd(np.linalg.qr(here.slopes[0], mode="r"))
        moved = (self.normalise(point * np.exp(0.01 * each)) for each in directions[(strengths > 1e-5).sum() :])
        return any(np.abs(self.linearise(each[None]).shares - here.shares).max() > 1e-6 for each in moved)
