"""`Beam` for a batch of probabilities: the samples share the rows, and each keeps its own k best proofs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mipll.datalog.beam import SMALLEST
from mipll.datalog.layers import Floats
from mipll.datalog.syntax import Choice, Outcome
from mipll.datalog.tables import Row, fold

MAX_WORDS = 2**25  # 256 MB of proofs
_LEAST_COST = 1e-12  # of an outcome of probability 1, so that a proof comes before those that contain it
Places = NDArray[np.intp]


class UnbatchableError(Exception):
    """The samples must be ranked one at a time."""


class Proofs(NamedTuple):
    """Some proofs for each sample.

    Attributes:
        costs: [batch, proofs] of -log P, and inf where a sample has fewer.
        bits: [2, words, batch, proofs], a bit for each outcome that a proof uses, and for each that it rules out.
        support: A bit for each choice that any of them may read.
    """

    costs: Floats
    bits: NDArray[np.uint64]
    support: int


class BatchBeam:
    """Ranks proofs that negate nothing uncertain by [batch, inputs] probabilities.

    Attributes:
        complete: False once a proof has been dropped for want of room.
        impossible: The proofs of a fact that has none.
        inputs: For each bit, the input that gives its outcome's probability.
        choices: For each bit, the first bit of its choice.
    """

    def __init__(self, width: int, probabilities: Floats) -> None:
        self.complete = True
        self.inputs: list[int] = []
        self.choices: list[int] = []
        self._width, self._batch = width, len(probabilities)
        self._costs = np.maximum(-np.log(np.maximum(probabilities, SMALLEST)), _LEAST_COST)
        self._certain = Proofs(np.zeros((self._batch, 1)), np.zeros((2, 1, self._batch, 1), np.uint64), 0)
        self.impossible = self._certain._replace(costs=self._certain.costs + np.inf)
        self._samples = np.arange(self._batch)
        self._firsts: dict[Choice, int] = {}
        self._known: dict[Row, Proofs] = {}
        self._words = 0

    def of(self, row: Row) -> Proofs:
        """Return a row's best proofs, the most probable first."""
        proofs = self._unsorted(row)
        return proofs if row.collapsed else self._select(proofs)

    def changes(self, before: Row, after: Row) -> bool:
        """Return whether two rows have different best proofs in any sample."""
        old, new = self.of(before), self.of(after)
        if old.costs.shape != new.costs.shape or ((held := old.costs < np.inf) != (new.costs < np.inf)).any():
            return True
        first, second = _aligned([old, new])
        return bool(((first[0] != second[0]) & held).any())

    def _unsorted(self, row: Row) -> Proofs:
        return fold(row, lambda row: () if row.certain else row.parents, self._combine, self._known)

    def _combine(self, row: Row) -> Proofs:
        if row.negated:  # what a negation costs depends on the rest of the proof, and only a diagram can tell
            raise UnbatchableError
        if row.certain:
            return self._certain
        parts = [self._known[parent] for parent in row.parents if not parent.certain or row.collapsed]
        if row.collapsed:
            proofs = self._select(_union(parts))
        else:
            proofs, *others = [self._outcome(row.outcome), *parts] if row.outcome else parts
            for other in others:
                proofs = self._conjoin(proofs, other)
        self._words += proofs.bits.size
        _check_words(self._words)
        return proofs

    def _outcome(self, outcome: Outcome) -> Proofs:
        choice, member = outcome
        if choice not in self._firsts:
            self._firsts[choice] = len(self.inputs)
            self.choices += [len(self.inputs)] * choice.size
            self.inputs += range(choice.start, choice.start + choice.size)
        first = self._firsts[choice]
        words, own = (first + choice.size + 63) // 64, 1 << first + member
        others = (1 << choice.size) - 1 << first ^ own
        bits = np.frombuffer((others << 64 * words | own).to_bytes(16 * words, "little"), "<u8")
        spread = bits.reshape(2, words, 1, 1).repeat(self._batch, axis=2)
        return Proofs(self._costs[:, choice.start + member, None], spread, 1 << first)

    def _conjoin(self, left: Proofs, right: Proofs) -> Proofs:
        first, second = _aligned([left, right])
        _check_words(first.size * right.costs.shape[1])
        first, second = first[..., None], second[..., None, :]
        costs = left.costs[:, :, None] + right.costs[:, None, :]
        if left.support & right.support:
            if (shared := first[0] & second[0]).any():  # an outcome that both use is paid for once
                pairs, places = set_bits(shared.reshape(len(shared), -1))
                paid = self._costs[pairs // costs[0].size, np.array(self.inputs)[places]]
                costs -= np.bincount(pairs, paid, costs.size).reshape(costs.shape)
            costs[(first[0] & second[1]).any(0)] = np.inf
        bits = (first | second).reshape(*first.shape[:3], -1)
        proofs = Proofs(costs.reshape(self._batch, -1), bits, left.support | right.support)
        return self._select(proofs) if bits.shape[3] > self._width else proofs

    def _select(self, proofs: Proofs) -> Proofs:
        """Keep each sample's cheapest proofs that contain no other. Ties go to the earlier, as in `Beam`."""
        if (count := proofs.costs.shape[1]) == 1:
            return proofs
        costs, offsets = proofs.costs.copy(), self._samples * count
        flat = proofs.bits.reshape(*proofs.bits.shape[:2], -1)
        unused, picks = ~proofs.bits[0], []
        kept: list[Floats] = []
        for _ in range(min(self._width, count)):
            pick = costs.argmin(1) + offsets
            cost = costs.take(pick)
            if kept and cost.min() == np.inf:
                break
            picks.append(pick)
            kept.append(cost)
            lacking = np.bitwise_or.reduce(unused & flat[0].take(pick, axis=1)[..., None], axis=0)
            np.putmask(costs, lacking == 0, np.inf)
        self.complete = self.complete and bool(costs.min() == np.inf)
        return Proofs(np.array(kept).T, flat.take(np.array(picks).T, axis=2), proofs.support)


def set_bits(words: NDArray[np.uint64]) -> tuple[Places, Places]:
    """Return the column and the place of each bit that is set in [words, columns]."""
    rows, columns = words.nonzero()
    octets = words[rows, columns].astype("<u8").view(np.uint8)
    (found,) = np.unpackbits(octets, bitorder="little").view(bool).nonzero()
    return columns[found >> 6], 64 * rows[found >> 6] + (found & 63)


def _union(parts: list[Proofs]) -> Proofs:
    support = 0
    for part in parts:
        support |= part.support
    costs = np.concatenate([part.costs for part in parts], axis=1)
    _check_words(2 * costs.size * max(part.bits.shape[1] for part in parts))
    return Proofs(costs, np.concatenate(_aligned(parts), axis=3), support)


def _aligned(parts: list[Proofs]) -> list[NDArray[np.uint64]]:
    """Return the proofs' bits, all with as many words as the longest."""
    words, aligned = max(part.bits.shape[1] for part in parts), []
    for _, bits, _ in parts:
        if bits.shape[1] < words:
            short, bits = bits, np.zeros((2, words, *bits.shape[2:]), np.uint64)
            bits[:, : short.shape[1]] = short
        aligned.append(bits)
    return aligned


def _check_words(words: int) -> None:
    if words > MAX_WORDS:
        raise UnbatchableError
