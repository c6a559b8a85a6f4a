"""The compiler from constraints to a diagram, which reads the positions in an order that keeps it narrow."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from mipll.transitions.compile import TooLargeError, compile_function, progress
from mipll.transitions.diagram import UNDEFINED, Diagram, Layer, reduce, unique_rows

MAX_EDGES = 4_000_000
MAX_CELLS = 200_000_000  # edges, times the constraints that are open there
_GREEDY_WORK = 300_000_000


@runtime_checkable
class Compiled(Protocol):
    """A rule that is already a diagram: a `Transition`."""

    diagram: Diagram
    values: tuple[Any, ...]
    classes: tuple[int, ...]


class Constraint(NamedTuple):
    """Its positions, and a function from an order of them to layers that end in state 0 where it holds.

    A clause also lists its (position, class) `literals`. Its state is 1 once one of them is met, and 0 until then.
    """

    positions: tuple[int, ...]
    layers: Callable[[tuple[int, ...]], Sequence[Layer]]
    literals: frozenset[tuple[int, int]] = frozenset()


def as_constraint(item: Any, number: int, classes: Sequence[int]) -> Constraint:
    """Check one of a user's (positions, rule) pairs."""
    try:
        given, rule = item
        positions = tuple(given.tolist() if hasattr(given, "tolist") else given)
    except (TypeError, ValueError) as error:
        raise ValueError(f"constraint {number} must be a pair (positions, rule), not {item!r}") from error
    valid = all(isinstance(at, Integral) and 0 <= int(at) < len(classes) for at in positions)
    if not valid or not positions or len(set(positions)) != len(positions):
        raise ValueError(f"constraint {number} needs distinct positions from 0 to {len(classes) - 1}, not {positions}")
    own = tuple(classes[at] for at in positions)
    if not callable(rule):
        raise ValueError(f"the rule of constraint {number} must be a predicate or a Transition, not {rule!r}")
    if isinstance(rule, Compiled) and (rule.classes != own or not set(rule.values) <= {False, True}):
        raise ValueError(f"the rule of constraint {number} must map classes {list(own)} to True or False: {rule!r}")
    return Constraint(positions, partial(_layers_of, rule, positions, own, number))


def compile_constraints(
    constraints: Sequence[Constraint], classes: Sequence[int], shown: Sequence[int] | None = None
) -> tuple[Diagram, list[int]]:
    """Return the diagram of "all hold", whose last output is True, and the order in which it reads the positions.

    Given the sorted positions that are `shown`, it reads only those, and the others may take any labels.
    """
    order = choose_order(constraints, classes)
    layers = _satisfying(constraints, classes, order)
    if shown is not None:
        layers = _projected(layers, np.isin(order, shown))
        order = np.searchsorted(shown, np.array(order)[np.isin(order, shown)]).tolist()
    return _with_false(layers), order


def _satisfying(constraints: Sequence[Constraint], classes: Sequence[int], order: Sequence[int]) -> Sequence[Layer]:
    """A state holds the state of each constraint that has begun and not ended, and a failed one leads nowhere."""
    ranks = np.argsort(order)
    readers: list[list[tuple[int, Layer, bool]]] = [[] for _ in order]
    for number, constraint in enumerate(progress(constraints, "constraints")):
        own = tuple(sorted(constraint.positions, key=ranks.__getitem__))
        for position, layer in zip(own, constraint.layers(own), strict=True):
            readers[position].append((number, layer, position == own[-1]))
    widest = max((len(layer) for each in readers for _, layer, _ in each), default=1)
    states, columns = np.zeros((1, 1), np.min_scalar_type(widest)), {-1: 0}  # a row of bytes cannot be empty
    layers: list[Layer] = []
    edges = cells = 0
    unread = {number: each.literals for number, each in enumerate(constraints) if each.literals}
    absorbed: set[int] = set()
    for position in progress(order, "positions"):
        readers[position] = [reader for reader in readers[position] if reader[0] not in absorbed]
        for number, _, _ in readers[position]:
            columns.setdefault(number, len(columns))
        edges += len(states) * classes[position]
        cells += len(states) * classes[position] * len(columns)
        if edges > MAX_EDGES or cells > MAX_CELLS:
            raise TooLargeError(
                f"after {len(layers)} of {len(order)} positions the constraints' diagram is past its limit of "
                f"{MAX_EDGES:,} edges, or {MAX_CELLS:,} edges times open constraints. "
                "Compile groups of constraints apart and add their losses, which is not the exact likelihood"
            )
        states = np.pad(states, ((0, 0), (0, len(columns) - states.shape[1])))
        alive = np.ones((len(states), classes[position]), bool)
        for number, layer, _ in readers[position]:
            alive &= layer[states[:, columns[number]]] != UNDEFINED
        sources, labels = alive.nonzero()
        if not len(sources):
            raise ValueError(f"no label vector satisfies the constraints: they conflict by position {position}")
        states = states[sources]
        for number, layer, _ in readers[position]:
            states[:, columns[number]] = layer[states[:, columns[number]], labels]
        ended = {number for number, _, is_last in readers[position] if is_last}
        # Clauses with the same literals left are one clause, which is met only if all of them were.
        for number in unread.keys() & {number for number, _, _ in readers[position]}:
            unread[number] -= {(position, 0), (position, 1)}
        firsts: dict[frozenset, int] = {}
        for number in (number for number in columns if unread.get(number)):
            if (first := firsts.setdefault(unread[number], number)) != number:
                states[:, columns[first]] &= states[:, columns[number]]
                absorbed.add(number)
        kept = [number for number in columns if number not in ended and number not in absorbed]
        states, reached = unique_rows(states[:, [columns[number] for number in kept]])
        columns = {number: column for column, number in enumerate(kept)}
        layers.append(np.full(alive.shape, UNDEFINED, np.int32))
        layers[-1][sources, labels] = reached
    return reduce(layers, 1).layers


def _projected(layers: Sequence[Layer], is_shown: np.ndarray) -> Sequence[Layer]:
    """Drop the layers that are not shown. A new state is the set of old ones that their labels could have led to."""
    subsets, kept, cells = np.ones((1, 1), bool), [], 0
    for layer, shown, width in zip(layers, is_shown, [*map(len, layers[1:]), 1], strict=True):
        if (cells := cells + len(subsets) * layer.shape[1] * width) > MAX_CELLS:
            raise TooLargeError(f"hiding the variables that are not shown takes over {MAX_CELLS:,} steps")
        reached = np.zeros((len(subsets), layer.shape[1], width + 1), bool)  # The last column is UNDEFINED.
        subset, state = subsets.nonzero()
        reached[subset[:, None], np.arange(layer.shape[1]), layer[state]] = True
        if not shown:
            subsets = np.asarray(reached[..., :-1].any(1))
            continue
        alive = reached[..., :-1].any(2)
        kept.append(np.full(alive.shape, UNDEFINED, np.int32))
        distinct, kept[-1][alive] = unique_rows(reached[..., :-1][alive].view(np.uint8))
        subsets = distinct.astype(bool)
    return reduce([*kept[:-1], kept[-1].clip(max=0)], 1).layers


def choose_order(constraints: Sequence[Constraint], classes: Sequence[int]) -> list[int]:
    """Return the positions as they are, unless another order promises a diagram that is several times smaller."""
    members = [(number, at) for number, constraint in enumerate(constraints) for at in constraint.positions]
    orders = [np.arange(len(classes))]
    if members and sum(len(constraint.positions) ** 2 for constraint in constraints) <= MAX_EDGES:
        table = sparse.csr_array((np.ones(len(members)), np.array(members).T), (len(constraints), len(classes)))
        neighbours = sparse.csr_array((table.T @ table) > 0, dtype=np.float32)
        neighbours = sparse.csr_array(neighbours - sparse.diags_array(neighbours.diagonal()))
        orders.append(reverse_cuthill_mckee(neighbours, symmetric_mode=True))
        if len(classes) * (neighbours.nnz + 10 * len(classes)) <= _GREEDY_WORK:
            orders.append(_greedy_order(neighbours))
    sizes = [_log_size(order, constraints, classes) for order in orders]
    sizes[0] -= math.log(4)
    return orders[np.argmin(sizes)].tolist()


def _greedy_order(neighbours: Any) -> np.ndarray:
    """Take next the position that leaves the fewest read positions with an unread neighbour."""
    unread, order = np.ones(neighbours.shape[0], np.float32), []
    degrees = neighbours @ unread
    for _ in range(len(unread)):
        waiting = neighbours @ unread
        freed = neighbours @ ((waiting == 1) * (1 - unread))
        cost = (waiting > 0) - freed + (2 * waiting - degrees) / (4 * len(unread))
        order.append(np.where(unread > 0, cost, np.inf).argmin())
        unread[order[-1]] = 0
    return np.array(order)


def _log_size(order: np.ndarray, constraints: Sequence[Constraint], classes: Sequence[int]) -> float:
    """Bound the log of the number of states, by the labels that each layer could have to remember."""
    ranks = np.argsort(order)
    until = ranks.copy()
    for positions in (list(constraint.positions) for constraint in constraints):
        until[positions] = np.maximum(until[positions], ranks[positions].max())
    changes = np.bincount(ranks, np.log(classes)) - np.bincount(until, np.log(classes), len(ranks))
    return np.logaddexp.reduce(changes.cumsum())


def _layers_of(
    rule: Any, positions: tuple[int, ...], classes: tuple[int, ...], number: int, order: tuple[int, ...]
) -> Sequence[Layer]:
    if isinstance(rule, Compiled):
        diagram, values, reads = rule.diagram, rule.values, [order.index(at) for at in positions]
    else:
        places, reads = [order.index(at) for at in positions], list(range(len(order)))
        try:
            diagram, values = compile_function(
                lambda *labels: bool(rule(*[labels[place] for place in places])),
                [classes[positions.index(at)] for at in order],
            )
        except ValueError as error:
            raise type(error)(f"constraint {number}, reading the positions {order}: {error}") from error
    if True not in values:
        raise ValueError(f"no label vector satisfies constraint {number}")
    holds = np.array([0 if value else UNDEFINED for value in (*values, False)], np.int32)
    layers = reduce([*diagram.layers[:-1], holds[diagram.layers[-1]]], 1).layers
    return sorted_layers(layers, reads, f"the rule of constraint {number}")


def sorted_layers(given: Sequence[Layer], order: Sequence[int], name: str) -> list[Layer]:
    """Put the layers in the order of the ranks that `order` gives them, by swapping neighbours."""
    layers, ranks, work = list(given), list(order), 0
    for last in range(1, len(ranks)):
        for at in range(last, 0, -1):
            if ranks[at - 1] < ranks[at]:
                break
            if (work := work + layers[at - 1].size * layers[at].shape[1] + 200) > 5 * MAX_EDGES:
                raise TooLargeError(f"the diagram of {name} is too large in the order of positions that this needs")
            both = np.pad(layers[at], ((0, 1), (0, 0)), constant_values=UNDEFINED)[layers[at - 1]].swapaxes(1, 2)
            alive = (both != UNDEFINED).any(2)
            layers[at - 1] = np.full(alive.shape, UNDEFINED, np.int32)
            layers[at], layers[at - 1][alive] = unique_rows(both[alive])
            ranks[at - 1], ranks[at] = ranks[at], ranks[at - 1]
    return layers


def _with_false(layers: Sequence[Layer]) -> Diagram:
    """Lead the undefined edges through one more state in each layer, to the output False before True."""
    total, has_failed = [], False
    for layer in layers:
        rows = np.pad(layer, ((int(has_failed), 0), (0, 0)), constant_values=UNDEFINED)
        has_failed = bool((rows == UNDEFINED).any())
        total.append(rows + np.int32(has_failed))
    return Diagram(tuple(total), 1 + has_failed)
