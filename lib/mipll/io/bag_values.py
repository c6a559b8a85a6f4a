"""Labels that are real numbers: the mean or the total of a value that each row has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mipll.datasets.bags import number_bags
from mipll.io import entries
from mipll.io.bags import Bags, Design, as_floats, bags_of, where
from mipll.io.cells import MISSING, fold

VALUE_RULES = ("mean", "total")


@dataclass(frozen=True, kw_only=True)
class BagValues(Bags):
    """Each observation is a float. A model's outputs are the rows' values less `centre`, over `scale`."""

    centre: float = 0.0
    scale: float = 1.0

    @cached_property
    def means(self) -> np.ndarray:
        """Each bag's mean, or NaN."""
        values = np.array(self.observations, dtype=float)
        return values / self.sizes if self.name == "total" else values

    def standardised(self) -> "BagValues":
        """Return these with about the mean and the standard deviation of single rows, which vary more than bags do."""
        means = self.means[self.labelled if self.weights is None else self.labelled[self.weights[self.labelled] > 0]]
        scale = means.std() * np.sqrt(min(np.median(self.sizes), 64))
        return replace(self, centre=float(means.mean()), scale=float(scale or 1))


def read_values(
    name: str, y: Any, groups: Any, *, design: Design | None = None, owners: np.ndarray | None = None
) -> BagValues:
    """Read and check the labels, as `read_labels` does for classes."""
    if isinstance(y, BagValues):
        return y
    cells, numbers = as_floats(list(y.values()) if isinstance(y, Mapping) else y, "y")
    bags, ids, owners = bags_of(y, len(cells), groups) if owners is None else (*number_bags(groups), owners)
    for at in np.flatnonzero(~(np.abs(numbers) < 1e150)):
        if cells[at] is not None and fold(str(cells[at])) not in MISSING:
            raise ValueError(f"{where(y, at)}: a bag's {name} must be one finite number, not {cells[at]!r}")
    given = np.flatnonzero(np.isfinite(numbers) & (owners >= 0))
    firsts = np.full(len(ids), -1)
    firsts[owners[given[::-1]]] = given[::-1]
    for at in given[~np.isclose(numbers[given], numbers[firsts[owners[given]]], rtol=1e-9, atol=0)][:1]:
        raise ValueError(
            f"{where(y, at)}, bag {ids.tolist()[owners[at]]!r}: {cells[at]!r} disagrees with "
            f"{cells[firsts[owners[at]]]!r} on an earlier row. Each row must hold its bag's label"
        )
    seen = [None if at < 0 else float(numbers[at]) for at in firsts.tolist()]
    fields = (design or Design()).checked(bags, ids)
    return BagValues(name=name, bags=bags, ids=ids, observations=seen, **entries.headings(y), **fields)
