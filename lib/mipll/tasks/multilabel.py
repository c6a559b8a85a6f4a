"""Rules for labels that are bits, as a network's sigmoid outputs are. Each is True where it holds, and otherwise False.

They serve as σ, and as rules for `Transition.from_constraints`.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any

from mipll.transitions import Transition
from mipll.transitions.batches import as_list
from mipll.transitions.taxonomy import Taxonomy, as_names
from mipll.validation import as_count


def implies() -> Transition:
    """Return the σ of two bits that is False only where the first is 1 and the second is 0.

    >>> list(implies().proofs(False))
    [(1, 0)]
    """
    return taxonomy([("premise", "conclusion")])


def at_most(count: int, arity: int) -> Transition:
    """Return the σ that is True where at most `count` of `arity` bits are 1. A count of 1 makes them exclusive.

    >>> at_most(1, 4).counts()
    {False: 11, True: 5}
    """
    return _of_count(count, arity, lambda ones: ones <= count)


def exactly(count: int, arity: int) -> Transition:
    """Return the σ that is True where exactly `count` of `arity` bits are 1.

    >>> exactly(2, 4).counts()
    {False: 10, True: 6}
    """
    return _of_count(count, arity, lambda ones: ones == count)


def taxonomy(edges: Iterable[Sequence[Any]], names: Iterable[Any] | None = None) -> Taxonomy:
    """Return the σ with a bit for each label that is True where every label that is on has its parents on.

    Args:
        edges: Pairs (child, parent). A label may have several parents. An edge from a label to itself says nothing,
            and the labels on a cycle imply each other.
        names: The labels in the order of the logits, which may include some that no edge names. By default they are in
            the order in which the edges first name them, or in ascending order if all are integers. Either way, the σ
            has them as `names`.

    >>> sigma = taxonomy([("cat", "animal"), ("dog", "animal")])
    >>> sigma.names, sigma(1, 0, 0), sigma.with_ancestors(["dog"])
    (('cat', 'animal', 'dog'), False, tensor([[0, 1, 1]]))
    """
    pairs = [_as_edge(edge, number) for number, edge in enumerate(as_list(edges, "edges"))]
    if isinstance(edges, set | frozenset):  # its order changes from one process to the next
        pairs.sort(key=repr)
    labels = _default_names(pairs) if names is None else as_names(names)
    if not labels or not all(isinstance(name, Hashable) for name in labels):
        raise ValueError("a taxonomy needs at least one label, and each must be a name or a number")
    return Taxonomy(labels, pairs)


def _default_names(pairs: list[tuple[Any, Any]]) -> list[Any]:
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    return sorted(names) if all(isinstance(name, Integral) for name in names) else names


def _as_edge(edge: Any, number: int) -> tuple[Hashable, Hashable]:
    match edge.tolist() if hasattr(edge, "tolist") else edge:
        case (Hashable() as child, Hashable() as parent) if all(
            name is not None and name == name for name in (child, parent)
        ):
            return child, parent
    raise ValueError(f"edge {number} must be a pair of names (child, parent), not {edge!r}")


def _of_count(count: int, arity: int, holds: Callable[[int], bool]) -> Transition:
    if as_count(count, "count", least=0) > as_count(arity, "arity"):
        raise ValueError(f"the count comes first and cannot exceed the number of bits, but it is {count} of {arity}")
    return Transition.from_fold(lambda ones, bit: min(ones + bit, count + 1), 0, [2] * arity, finish=holds)
