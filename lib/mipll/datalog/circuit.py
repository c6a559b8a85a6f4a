"""Compiled queries: arithmetic circuits that are evaluated a layer at a time."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mipll.datalog.errors import DatalogError
from mipll.datalog.layers import Layers
from mipll.datalog.syntax import SUM_TOLERANCE, Fact
from mipll.datalog.worlds import Choices, World, likeliest_world


@dataclass(frozen=True, eq=False)
class Circuit:
    """The probabilities of a query's answers, as a function of the program's input probabilities.

    `Program.compile` makes one. It holds only arrays, so it pickles, and evaluating it needs no reasoning.

    Attributes:
        answers: The facts whose probabilities it returns, each a tuple of a name and constants.
        inputs: The places in `Program.inputs` of the probabilities that it reads, as an int64 array.
        input_count: The length of `Program.inputs`.
        exact: False if `top_k` or `max_rounds` dropped a proof, which makes the results lower bounds.
        batch: The shape of the batch for whose samples `top_k` chose the proofs, or (). Such a circuit takes only
            probabilities of that shape, and its `inputs` are places in all of them, flattened.

    >>> import torch
    >>> from mipll.datalog import Program
    >>> circuit = Program.parse("0.5::rain. 0.5::hose. wet :- rain. wet :- hose.").compile("wet")
    >>> probabilities = torch.tensor([0.2, 0.5], requires_grad=True)
    >>> circuit(probabilities).sum().backward()
    >>> probabilities.grad
    tensor([0.5000, 0.8000])
    """

    answers: tuple[Fact, ...]
    inputs: NDArray[np.int64]
    input_count: int | None
    exact: bool
    _layers: Layers = field(repr=False)
    _choices: Choices | None = field(default=None, repr=False)
    batch: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """The number of edges, to which the cost of an evaluation is proportional."""
        return self._layers.edges.shape[1] + self._layers.terms.shape[1]

    def __repr__(self) -> str:
        kind = "exact" if self.exact else "lower bounds"
        return f"Circuit({len(self.answers):,} answers, {len(self.inputs):,} inputs, {self.size:,} edges, {kind})"

    def __call__(self, probabilities: Any) -> Any:
        """Map probabilities [..., input_count] to those of the answers, [..., len(answers)].

        A tensor gives a tensor of its dtype and device, which can be differentiated once. Anything else gives an array.
        The arithmetic runs in float64 on the CPU.
        """
        return self._evaluate(probabilities, log=False)

    def log_probability(self, probabilities: Any) -> Any:
        """Return the logarithms of the answers' probabilities, however small they are. Use it for a loss.

        Shapes and types are as in a call. An answer of probability 0 gives -inf, and passes on no gradient.

        >>> from mipll.datalog import Program
        >>> Program.parse("0.5::a. 0.5::b. c :- a, b.").compile("c").log_probability([1e-200, 1e-200]).round(2)
        array([-921.03])
        """
        return self._evaluate(probabilities, log=True)

    def likeliest_world(self, probabilities: Any) -> World:
        """Return the most probable world that the evidence allows, for probabilities [..., input_count].

        It has boolean `inputs` [..., input_count] and `answers` [..., len(answers)], and a `log_probability` [...]
        given the evidence. A tensor gives tensors, without gradients.

        >>> from mipll.datalog import Program
        >>> program = Program.parse("0.2::rain. 0.4::hose. wet :- rain. wet :- hose. evidence(wet).")
        >>> program.compile("wet").likeliest_world([0.2, 0.4]).inputs
        array([False,  True])
        """
        if self._choices is None:
            raise DatalogError("a circuit that was merged, or ranked for a batch, has no likeliest world; compile one")
        if not self.exact:
            raise DatalogError(
                "this circuit dropped proofs, so it cannot tell which answers hold in a world; "
                "compile it without top_k and max_rounds"
            )
        array = as_array(probabilities)
        batch = self._batch_of(array)
        columns = array.reshape(math.prod(batch), array.shape[-1]).T
        world = likeliest_world(self._layers, self.inputs, self._choices, columns, tolerance_of(probabilities))
        parts = [np.array(part.T).reshape((*batch, *part.shape[:-1])) for part in world]
        if not is_tensor(probabilities):
            return World(*parts)
        inputs, answers, logarithms = (sys.modules["torch"].from_numpy(part) for part in parts)
        dtype = probabilities.dtype if probabilities.is_floating_point() else None
        return World(*(part.to(probabilities.device) for part in (inputs, answers, logarithms.to(dtype=dtype))))

    def _batch_of(self, probabilities: Any) -> list[int]:
        *batch, count = probabilities.shape or (-1,)
        needed = int(self.inputs.max(initial=-1)) + 1 if self.input_count is None else self.input_count
        if count < needed or (count > needed and self.input_count is not None):
            raise DatalogError(f"probabilities must have shape [..., {needed}], not {list(probabilities.shape)}")
        if self.batch and tuple(batch) != self.batch:
            raise DatalogError(f"this circuit keeps the proofs of a batch of shape {list(self.batch)}, not {batch}")
        return batch

    def _evaluate(self, probabilities: Any, log: bool) -> Any:
        tensor = is_tensor(probabilities)
        probabilities = probabilities if tensor else as_array(probabilities)
        batch = self._batch_of(probabilities)
        rows = probabilities.reshape(1, -1) if self.batch else probabilities
        used = rows[..., self.inputs].reshape(math.prod(rows.shape[:-1]), len(self.inputs)).T
        results: Any
        if tensor:
            from mipll.datalog.autograd import evaluate

            results = evaluate(used, self._layers, log)
        else:
            results = self._layers.results(self._layers.forward(used), log)
        return results.T.reshape(*batch, len(self.answers))

    @staticmethod
    def merge(circuits: Sequence["Circuit"], *, columns: Sequence[Any] | None = None) -> "Circuit":
        """Join circuits into one that evaluates them all in a single pass, and returns their answers in order.

        Args:
            circuits: Circuits of the same program or of different ones.
            columns: For each circuit, the places in one shared vector to read instead of its `inputs`. By default the
                result reads the circuits' own input vectors, laid end to end.

        >>> from mipll.datalog import Program
        >>> either = Program.parse("0.5::a. 0.5::b. c :- a. c :- b.").compile("c")
        >>> both = Program.parse("0.5::a. 0.5::b. c :- a, b.").compile("c")
        >>> Circuit.merge([either, both], columns=[[0, 1], [1, 2]])([0.5, 0.2, 0.1])
        array([0.6 , 0.02])
        """
        if not circuits:
            raise DatalogError("there are no circuits to merge")
        if any(circuit.batch for circuit in circuits):
            raise DatalogError("a circuit whose proofs were ranked for a batch cannot be merged")
        count = None
        if columns is None:
            counts = [circuit.input_count for circuit in circuits if circuit.input_count is not None]
            if len(counts) != len(circuits):
                raise DatalogError("a circuit that was merged with `columns` can only be merged again with `columns`")
            *offsets, count = np.cumsum([0, *counts]).tolist()
            columns = [circuit.inputs + offset for circuit, offset in zip(circuits, offsets, strict=True)]
        places = [np.asarray(column) for column in columns]
        if [place.shape for place in places] != [circuit.inputs.shape for circuit in circuits]:
            raise DatalogError("columns must hold, for each circuit, one place for each of its `inputs`")
        inputs = np.concatenate([np.zeros(0, dtype=np.int64), *(place for place in places if place.size)])
        if inputs.dtype.kind != "i" or (inputs < 0).any():
            raise DatalogError("columns must be integers from 0")
        return Circuit(
            tuple(answer for circuit in circuits for answer in circuit.answers),
            inputs,
            count,
            all(circuit.exact for circuit in circuits),
            Layers.merge([circuit._layers for circuit in circuits]),
        )


def is_tensor(value: Any) -> bool:
    """Return whether a value is a torch tensor, without importing torch."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def tolerance_of(probabilities: Any) -> float:
    """Return how far a choice may sum past 1. A softmax in half precision sums to 1 only within its rounding."""
    if is_tensor(probabilities) and probabilities.is_floating_point():
        return max(SUM_TOLERANCE, 2 * sys.modules["torch"].finfo(probabilities.dtype).eps)
    return SUM_TOLERANCE


def as_array(probabilities: Any) -> NDArray[np.float64]:
    """Return probabilities as a float64 array, without their gradients."""
    if is_tensor(probabilities):
        return probabilities.detach().cpu().double().numpy()
    try:
        return np.asarray(probabilities, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DatalogError(f"probabilities must be one list, array or tensor of numbers: {error}") from None
