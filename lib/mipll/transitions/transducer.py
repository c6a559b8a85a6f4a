"""A σ whose results are too many to list, and are read symbol by symbol instead."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NoReturn

import torch
from torch import Tensor

from mipll.transitions.batches import Scores, as_labels, as_list, is_readable, log_one_hot, stack
from mipll.transitions.compile import TooLargeError, check_labels
from mipll.transitions.diagram import Diagram
from mipll.transitions.likelihood import PosedBatch
from mipll.transitions.transition import Transition


class Transducer(Transition):
    """A σ from M digits to a whole number. Its targets are that number's digits, [batch, length], highest first.

    The target's digits are further layers of a diagram with one output, which accepts a label vector together with its
    result. As those digits are observed, their weights are one-hot, and the usual sweep does the rest.

    Args:
        acceptor: That diagram. Every layer has the same number of classes, which is the base.
        reads: For each layer, its column among the M labels followed by the target's digits. A target's digit comes
            after the labels that determine it, and σ is defined everywhere.
        arity: M.
    """

    def __init__(self, acceptor: Diagram, reads: Sequence[int], arity: int) -> None:
        self._acceptor, self._reads, self._base = acceptor, tuple(reads), acceptor.layers[0].shape[1]
        self._length = len(reads) - arity
        self._columns = {torch.device("cpu"): torch.tensor(self._reads)}
        self.classes, self.classifiers = (self._base,) * arity, (0,) * arity

    def _too_many(self) -> NoReturn:
        raise TooLargeError(
            "this σ has too many results to list, and this method needs them all. "
            "Every loss but top1_bce_loss works on it, and so do posterior, best_proofs and sample."
        )

    diagram = values = _results = property(_too_many)

    def __repr__(self) -> str:
        return f"Transducer(classes=[{self._base}] * {self.arity}, {self._acceptor.edges:,} edges)"

    def __call__(self, *labels: int) -> int:
        check_labels(labels, self.classes)
        return self.decode(self.apply([labels]))[0]

    def apply(self, labels: Any) -> Tensor:
        labels = as_labels(labels, self.classes)
        columns = torch.constant_pad_nd(labels, (0, self._length)).T.contiguous()
        states = labels.new_zeros(len(labels))
        for table, column in zip(self._acceptor.tables(labels.device), self._reads, strict=True):
            if column >= self.arity:
                columns[column] = table.argmin(1)[states]  # every edge but one leads to the sink, the last state
            states = table[states, columns[column]].long()
        return columns[self.arity :].T.contiguous()

    def encode(self, values: Iterable[Any]) -> Tensor:
        rows, largest = [], self(*[self._base - 1] * self.arity)
        for sample, value in enumerate(as_list(values, "values")):
            if not isinstance(value, Integral) or not 0 <= int(value) <= largest:
                raise ValueError(f"σ cannot produce {value!r}, seen in sample {sample}")
            digits, rest = [], int(value)
            for _ in range(self._length):
                rest, digit = divmod(rest, self._base)
                digits.append(digit)
            rows.append(digits[::-1])
        device = values.device if isinstance(values, Tensor) else None
        return torch.tensor(rows, dtype=torch.long, device=device).view(-1, self._length)

    def decode(self, targets: Any) -> list[int]:
        powers = [self._base**place for place in reversed(range(self._length))]
        rows = as_labels(targets, (self._base,) * self._length).tolist()
        return [sum(digit * power for digit, power in zip(row, powers, strict=True)) for row in rows]

    def pose(self, scores: Scores, targets: Tensor) -> PosedBatch:
        stacked = stack(scores, self.classes)
        shape = (len(stacked), self._length)
        if not isinstance(targets, Tensor) or targets.shape != shape or targets.is_floating_point():
            raise ValueError(f"targets must be {list(shape)} integers from sigma.encode(values)")
        if is_readable(targets) and (outside := targets.long().numpy().view("u8") >= self._base).any():
            raise ValueError(f"the target of sample {outside.any(1).argmax()} has a digit outside base {self._base}")
        observed = log_one_hot(targets.to(stacked.device, torch.long), self._base, stacked)
        by_layer = torch.cat([stacked, observed], 1).index_select(1, self._columns_on(stacked.device))
        return PosedBatch(self._acceptor, by_layer, torch.zeros(len(stacked), dtype=torch.long, device=stacked.device))

    def _by_position(self, by_layer: Tensor, dim: int) -> Tensor:
        return by_layer.index_select(dim, self._columns_on(by_layer.device).argsort()[: self.arity])

    def _columns_on(self, device: torch.device) -> Tensor:
        if device not in self._columns:
            with torch.inference_mode(False):
                self._columns[device] = torch.tensor(self._reads, device=device)
        return self._columns[device]
