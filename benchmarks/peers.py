"""Each system's way to compute the loss. A builder returns a function from logits to the [batch] losses."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mipll import Transition, semantic_loss
from mipll.transitions.diagram import Diagram
from mipll.transitions.transducer import Transducer

Loss = Callable[[Tensor], Tensor]


def ours(sigma: Transition, targets: Tensor) -> Loss:
    return lambda logits: semantic_loss(logits, targets, sigma)


def cross_entropy(sigma: Transition, targets: Tensor) -> Loss:
    labels = torch.zeros(len(targets) * sigma.arity, dtype=torch.long, device=targets.device)
    return lambda logits: torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels, reduction="none")


def klay_chain(sigma: Transition, targets: Tensor) -> Loss:
    """KLay on our own decision diagram, as a circuit."""
    import klay

    circuit, classes = klay.Circuit(), sigma.classes[0]
    diagram = diagram_of(sigma)
    states = {0: circuit.true_node()}
    for position, layer in enumerate(diagram.layers):
        literals = _literals(circuit, position, classes)
        edges = ((state, label, int(layer[state, label])) for state in states for label in range(classes))
        states = _sums(
            circuit, ((states[state], literals[label], after) for state, label, after in edges if after >= 0)
        )
    return _klay_loss(circuit, states, sigma, targets)


def klay_tree(sigma: Transition, targets: Tensor, combine: Callable[[int, int], int]) -> Loss:
    """KLay on a balanced tree, for an associative σ."""
    import klay

    circuit = klay.Circuit()

    def build(first: int, last: int) -> dict[int, Any]:
        if last - first == 1:
            return dict(enumerate(_literals(circuit, first, sigma.classes[0])))
        left, right = build(first, (first + last) // 2), build((first + last) // 2, last)
        return _sums(circuit, ((left[a], right[b], combine(a, b)) for a in left for b in right))

    return _klay_loss(circuit, build(0, sigma.arity), sigma, targets)


def deepproblog(sigma: Transition, targets: Tensor) -> Loss:
    """DeepProbLog's exact engine, with its circuits cached."""
    with warnings.catch_warnings(action="ignore"):  # about its approximate engine, which is not used
        from deepproblog.engines import ExactEngine
        from deepproblog.model import Model
        from deepproblog.network import Network
        from deepproblog.query import Query
    from problog.logic import Constant, Term

    rows: dict[Any, Tensor] = {}
    model = Model(_program(sigma), [Network(torch.nn.Identity(), "net", batching=True)], load=False)
    model.set_engine(ExactEngine(model), cache=True)
    model.add_tensor_source("row", rows)
    slots = [Term(f"x{position}") for position in range(sigma.arity)]
    keys = [[(Constant(sample), Constant(i)) for i in range(sigma.arity)] for sample in range(len(targets))]
    results = sigma.decode(targets) if isinstance(sigma, Transducer) else sigma.indices(targets).tolist()
    queries = [
        Query(
            Term("sigma", *slots, Constant(result)),
            {slot: Term("tensor", Term("row", *key)) for slot, key in zip(slots, sample, strict=True)},
        )
        for sample, result in zip(keys, results, strict=True)
    ]

    def loss(logits: Tensor) -> Tensor:
        flat_keys = (key for sample in keys for key in sample)
        rows.update(zip(flat_keys, logits.softmax(2).flatten(0, 1), strict=True))
        return -torch.stack([next(iter(answer.result.values())) for answer in model.solve(queries)]).log()

    return loss


def diagram_of(sigma: Transition) -> Diagram:
    return sigma._acceptor if isinstance(sigma, Transducer) else sigma.diagram


def _literals(circuit: Any, position: int, classes: int) -> list[Any]:
    return [circuit.literal_node(position * classes + label + 1) for label in range(classes)]


def _sums(circuit: Any, products: Any) -> dict[int, Any]:
    grouped = defaultdict(list)
    for left, right, result in products:
        grouped[result].append(circuit.and_node([left, right]))
    return {result: circuit.or_node(terms) for result, terms in grouped.items()}


def _klay_loss(circuit: Any, roots: dict[int, Any], sigma: Transition, targets: Tensor) -> Loss:
    for target in sorted(roots):
        circuit.set_root(roots[target])
    if not isinstance(sigma, Transducer):
        module, places = circuit.to_torch_module("real", compile=False).to(targets.device), sigma.indices(targets)
        return lambda logits: -module(logits.softmax(2).flatten(1)).gather(1, places[:, None])[:, 0].log()
    # Long additions underflow in KLay's faster, real semiring. Its log semiring needs a finite stand-in for log 0.
    module = circuit.to_torch_module("log", compile=False)

    def loss(logits: Tensor) -> Tensor:
        weights = sigma.pose(logits.log_softmax(2), targets).scores.clamp(min=-1e4).flatten(1)
        return -module(weights, torch.zeros_like(weights))[:, 0]

    return loss


def _program(sigma: Transition) -> str:
    inputs = [f"X{position}" for position in range(sigma.arity)]
    lines = [f"nn(net, [X], Y, {list(range(sigma.classes[0]))}) :: label(X, Y)."]
    if isinstance(sigma, Transducer):
        digits = sigma.arity // 2
        body = ", ".join(f"label(X{i}, Y{i})" for i in range(sigma.arity))
        total = " + ".join(f"{10 ** (digits - 1 - i % digits)} * Y{i}" for i in range(sigma.arity))
        return "\n".join([*lines, f"sigma({', '.join(inputs)}, S) :- {body}, S is {total}."])
    # One predicate per layer lets ProbLog's tabling share the prefixes.
    lines.append("state0(0).")
    for i, layer in enumerate(sigma.diagram.layers):
        lines += [f"edge{i}({layer[state, label]}, {state}, {label})." for state, label in np.argwhere(layer >= 0)]
        head = f"{'sigma' if i + 1 == sigma.arity else f'state{i + 1}'}({', '.join([*inputs[: i + 1], 'T'])})"
        lines.append(f"{head} :- edge{i}(T, S, Y), state{i}({', '.join([*inputs[:i], 'S'])}), label(X{i}, Y).")
    return "\n".join(lines)
