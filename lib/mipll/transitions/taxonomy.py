"""The σ of a hierarchy of labels, which knows the name of each position."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from torch import Tensor

from mipll.transitions.batches import as_list
from mipll.transitions.constraints import as_clause, compile_constraints
from mipll.transitions.reordered import Reordered, truth_values
from mipll.transitions.transition import Transition


def as_names(names: Iterable[Any]) -> list[Any]:
    """Return names whose order matters as a list."""
    if isinstance(names, set | frozenset):
        raise ValueError("names must be a list, since a set has no order that stays the same from run to run")
    return as_list(names, "names")


class Taxonomy(Reordered):
    """A σ over bits that is True where every label that is on has its parents on. `tasks.taxonomy` builds it.

    Attributes:
        names: The label at each position.
        clauses: Its rules, which `Transition.from_constraints` compiles together with the others that it is given.
    """

    def __init__(self, names: Sequence[Hashable], edges: Iterable[tuple[Hashable, Hashable]]) -> None:
        self.names = tuple(names)
        self._positions = {name: position for position, name in enumerate(self.names)}
        if len(self._positions) < len(self.names):
            repeated = next(name for position, name in enumerate(self.names) if self._positions[name] != position)
            raise ValueError(f"names must hold each label once, but {repeated!r} is repeated")
        arity = len(self.names)
        pairs = sorted({(self._position(child), self._position(parent)) for child, parent in edges if child != parent})
        self._parents = sparse.csr_array(
            (np.ones(len(pairs)), np.array(pairs, np.int32).reshape(-1, 2).T), (arity, arity)
        )
        self.clauses = tuple(frozenset([(child, 0), (parent, 1)]) for child, parent in pairs)
        diagram, order = compile_constraints([*map(as_clause, self.clauses)], (2,) * arity)
        super().__init__(Transition(diagram, truth_values(diagram)), order, tuple(range(arity)))

    def __repr__(self) -> str:
        return (
            f"Taxonomy({self.arity:,} labels, {len(self.clauses):,} implications, {self._inner.diagram.edges:,} edges)"
        )

    def with_ancestors(self, names: Iterable[Any]) -> Tensor:
        """Return a row of bits for each name, as [names, arity]: 1 for that label and for every label above it."""
        positions = np.array([self._position(name) for name in as_names(names)], np.int64)
        distinct, rows = np.unique(positions, return_inverse=True)
        is_above = np.isfinite(shortest_path(self._parents, "D", indices=distinct)).reshape(-1, self.arity)
        return torch.from_numpy(is_above[rows]).long()

    def _position(self, name: Any) -> int:
        if not isinstance(name, Hashable) or name not in self._positions:
            raise ValueError(f"{name!r} is none of the {len(self.names):,} names of the taxonomy")
        return self._positions[name]
