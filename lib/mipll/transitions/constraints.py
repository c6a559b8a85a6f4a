"""The compiler from constraints to a diagram, which reads the positions in an order that keeps it narrow."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, starmap
from numbers import Integral
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order, reverse_cuthill_mckee

from mipll.transitions.compile import TooLargeError, compile_function, progress
from mipll.transitions.diagram import UNDEFINED, Diagram, Layer, reduce, unique_rows

MAX_EDGES = 4_000_000
MAX_CELLS = 200_000_000  # edges, times the constraints that are open there
_GREEDY_WORK = 300_000_000
_LONG_TALLY = 9  # positions

Literals = frozenset[tuple[int, int]]
"""The (position, class) pairs of a clause over bits, of which at least one must hold."""


@runtime_checkable
class Compiled(Protocol):
    """A rule that is a `Transition`. Its `diagram` is left out here, since a reordered σ builds it when asked."""

    values: tuple[Any, ...]
    classes: tuple[int, ...]


class Constraint(NamedTuple):
    """Its positions, and a function from an order of them to layers that end in state 0 where it holds.

    A clause also lists its (position, class) `literals`. Its state is 1 once one of them is met, and 0 until then.
    A *tally* is a long rule with few states, whatever the order of its positions, and has their number in `tally`.
    """

    positions: tuple[int, ...]
    layers: Callable[[tuple[int, ...]], Sequence[Layer]]
    literals: Literals = frozenset()
    tally: int = 0


def as_clause(literals: Literals) -> Constraint:
    return Constraint(tuple(sorted(position for position, _ in literals)), partial(_clause_layers, literals), literals)


def as_constraints(item: Any, number: int, classes: Sequence[int]) -> list[Constraint]:
    """Check one of a user's (positions, rule) pairs. A rule that lists its `clauses` gives a constraint for each."""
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
    if not isinstance(rule, Compiled):
        return [Constraint(positions, partial(_layers_of_predicate, rule, positions, own, number))]
    if hasattr(rule, "clauses"):
        return [as_clause(frozenset((positions[at], label) for at, label in clause)) for clause in rule.clauses]
    layers = _where_true(cast(Any, rule).diagram, rule.values, number)
    if not _is_symmetric(layers):
        name = f"the rule of constraint {number}"
        return [Constraint(positions, lambda order: sorted_layers(layers, [*map(order.index, positions)], name))]
    states = max(map(len, layers))
    return [Constraint(positions, lambda _: layers, tally=states if len(positions) >= max(states, _LONG_TALLY) else 0)]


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
    orders = [np.arange(len(classes)), *_narrow_orders(constraints, len(classes))]
    if any(constraint.tally for constraint in constraints):  # It joins all its positions, and so hides the others.
        orders += _narrow_orders([constraint for constraint in constraints if not constraint.tally], len(classes))
    sizes = [_log_size(order, constraints, classes) for order in orders]
    sizes[0] -= math.log(4)
    return orders[np.argmin(sizes)].tolist()


def _narrow_orders(constraints: Sequence[Constraint], arity: int) -> list[np.ndarray]:
    """Return orders that keep the positions of each constraint close together."""
    members = [(number, at) for number, constraint in enumerate(constraints) for at in constraint.positions]
    if not members or sum(len(constraint.positions) ** 2 for constraint in constraints) > MAX_EDGES:
        return []
    table = sparse.csr_array((np.ones(len(members)), np.array(members).T), (len(constraints), arity))
    neighbours = sparse.csr_array((table.T @ table) > 0, dtype=np.float32)
    neighbours = sparse.csr_array(neighbours - sparse.diags_array(neighbours.diagonal()))
    orders = [reverse_cuthill_mckee(neighbours, symmetric_mode=True)]
    if arity * (neighbours.nnz + 10 * arity) <= _GREEDY_WORK:
        orders.append(_greedy_order(neighbours))
    return [*orders, _depth_first_order(neighbours)]


def _depth_first_order(neighbours: Any) -> np.ndarray:
    """Walk a spanning tree, taking each node's largest subtree last. In a tree, at most log2(M) labels then wait."""
    root = neighbours.shape[0]  # an extra node that leads to all, so that one walk covers every component
    graph = sparse.vstack([neighbours, np.ones((1, root))], format="csr")
    graph.resize(root + 1, root + 1)
    visited, parents = depth_first_order(graph, root)
    sizes, children = np.ones(root + 1), defaultdict(list)
    for node in visited[:0:-1].tolist():
        sizes[parents[node]] += sizes[node]
        children[parents[node]].append(node)
    order, waiting = [], [root]
    while waiting:
        order.append(waiting.pop())
        waiting += sorted(children[order[-1]], key=sizes.__getitem__, reverse=True)
    return np.array(order[1:])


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
    """Bound the log of the number of states, by the labels and tallies that each layer could have to remember."""
    ranks = np.argsort(order)
    until, changes = ranks.copy(), np.bincount(ranks, np.log(classes))
    for constraint in constraints:
        own = ranks[positions := list(constraint.positions)]
        if constraint.tally:
            changes[[own.min(), own.max()]] += np.log(constraint.tally) * np.array([1, -1])
        else:
            until[positions] = np.maximum(until[positions], own.max())
    return np.logaddexp.reduce((changes - np.bincount(until, np.log(classes), len(ranks))).cumsum())


def _layers_of_predicate(
    rule: Any, positions: tuple[int, ...], classes: tuple[int, ...], number: int, order: tuple[int, ...]
) -> Sequence[Layer]:
    places = [order.index(at) for at in positions]
    try:
        diagram, values = compile_function(
            lambda *labels: bool(rule(*[labels[place] for place in places])),
            [classes[positions.index(at)] for at in order],
        )
    except ValueError as error:
        raise type(error)(f"constraint {number}, reading the positions {order}: {error}") from error
    return _where_true(diagram, values, number)


def _where_true(diagram: Diagram, values: Sequence[Any], number: int) -> Sequence[Layer]:
    if True not in values:
        raise ValueError(f"no label vector satisfies constraint {number}")
    holds = np.array([0 if value else UNDEFINED for value in (*values, False)], np.int32)
    return reduce([*diagram.layers[:-1], holds[diagram.layers[-1]]], 1).layers


def _clause_layers(literals: Literals, order: tuple[int, ...]) -> list[Layer]:
    """State 1 has met a true literal, and state 0 has not."""
    layers = [np.array([[0, 1] if (position, 1) in literals else [1, 0], [1, 1]], np.int32) for position in order]
    return [*layers[:-1], np.where(layers[-1], np.int32(0), np.int32(UNDEFINED))]


def _is_symmetric(layers: Sequence[Layer]) -> bool:
    """Say whether reduced layers accept the same vectors in any order: no swap of neighbours changes a state."""
    if sum(first.size * second.shape[1] for first, second in pairwise(layers)) > 5 * MAX_EDGES:
        return False
    return all(np.array_equal(both, both.swapaxes(1, 2)) for both in starmap(_two_steps, pairwise(layers)))


def _two_steps(first: Layer, second: Layer) -> Layer:
    """Return the state after two labels, as [states, first's classes, second's classes]."""
    return np.pad(second, ((0, 1), (0, 0)), constant_values=UNDEFINED)[first]


def sorted_layers(given: Sequence[Layer], order: Sequence[int], name: str) -> list[Layer]:
    """Put the layers in the order of the ranks that `order` gives them, by swapping neighbours."""
    layers, ranks, work = list(given), list(order), 0
    for last in range(1, len(ranks)):
        for at in range(last, 0, -1):
            if ranks[at - 1] < ranks[at]:
                break
            if (work := work + layers[at - 1].size * layers[at].shape[1] + 200) > 5 * MAX_EDGES:
                raise TooLargeError(f"the diagram of {name} is too large in the order of positions that this needs")
            both = _two_steps(layers[at - 1], layers[at]).swapaxes(1, 2)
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
