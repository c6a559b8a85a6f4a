"""Weakly labelled bags of any size."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mipll.datasets.labelled import as_inputs, as_pool
from mipll.datasets.weak import as_weights, epoch_order
from mipll.transitions.bags.rule import rows_by_bag
from mipll.transitions.batches import as_integers, as_list


class BagBatch(NamedTuple):
    """Whole bags, as `bag_loss` takes them, and their `numbers` among the samples. Only the inputs leave the CPU."""

    inputs: Tensor
    bags: Tensor
    results: Any
    labels: Tensor | None
    numbers: Tensor


@dataclass(frozen=True)
class BagSamples:
    """All that the trainer sees of a data set of bags. A batch holds `batch_size` bags. Arrays serve as tensors.

    Attributes:
        inputs: [rows, …] uint8 images, float features or token ids.
        bags: Each row's bag, numbered from 0 and in any order.
        results: One observation per bag.
        augment: Applied to the inputs afresh in every epoch.
        weights: If given, an epoch draws bags with replacement in this proportion instead of shuffling them.
        labels: Those that are known, as [rows] with -1 where hidden.
    """

    inputs: Tensor
    bags: Tensor
    results: Any
    augment: Callable[[Tensor, torch.Generator], Tensor] | None = None
    weights: Tensor | None = None
    labels: Tensor | None = None

    def __post_init__(self) -> None:
        results = self.results.cpu() if isinstance(self.results, Tensor) else as_list(self.results, "results")
        fields = {"inputs": as_pool(self.inputs), "results": results, "weights": as_weights(self.weights, len(results))}
        for name in ("bags", "labels") if self.labels is not None else ("bags",):
            fields[name] = column = as_integers(getattr(self, name), name).cpu()
            if column.shape != (len(self.inputs),):
                raise ValueError(
                    f"{name} must hold one integer for each of {len(self.inputs)} rows, not {list(column.shape)}"
                )
        self.__dict__.update(fields)
        _ = self._members  # refuses an empty bag

    def __len__(self) -> int:
        return len(self.results)

    def to(self, device: torch.device) -> "BagSamples":
        return replace(self, inputs=self.inputs.to(device))

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[BagBatch]:
        """Yield one epoch in random order."""
        for numbers in epoch_order(len(self), self.weights, generator).split(batch_size):
            members = [self._members[bag] for bag in numbers.tolist()]
            rows = torch.from_numpy(np.concatenate(members))
            bags = torch.from_numpy(np.arange(len(members)).repeat([len(each) for each in members]))
            inputs = as_inputs(self.inputs.index_select(0, rows.to(self.inputs.device)))
            is_tensor = isinstance(self.results, Tensor)
            yield BagBatch(
                self.augment(inputs, generator) if self.augment else inputs,
                bags,
                self.results[numbers] if is_tensor else [self.results[bag] for bag in numbers.tolist()],
                None if self.labels is None else self.labels[rows],
                numbers,
            )

    @cached_property
    def _members(self) -> list[np.ndarray]:
        return rows_by_bag(self.bags, len(self))


def number_bags(groups: Any) -> tuple[np.ndarray, pd.Index]:
    """Return each row's bag number, and the bags' ids in the order of their first rows."""
    if groups is None:
        raise ValueError(
            "each row's bag is needed: pass groups=, or name a column of X in bag_column=. GridSearchCV and "
            "cross_validate pass groups on only after sklearn.set_config(enable_metadata_routing=True)"
        )
    is_column = isinstance(groups, pd.DataFrame | np.ndarray) and groups.ndim == 2 and groups.shape[1] == 1
    cells = np.asarray(groups)[:, 0] if is_column else groups
    bags, ids = pd.factorize(cells if isinstance(cells, pd.Series) else pd.Series(as_list(cells, "groups")))
    if (bags < 0).any():
        raise ValueError(f"row {bags.argmin()} is in no bag: its entry in groups is missing")
    return bags.astype(np.int64), pd.Index(ids, name=getattr(groups, "name", None), tupleize_cols=False)


def places_of_bags(values: Any, bags: np.ndarray, ids: pd.Index) -> np.ndarray:
    """Return where each bag's entry stands among values that have one for each bag.

    A pandas index or a mapping's keys name the bags. Otherwise bags numbered from 0 go by their numbers, and others
    by their first rows, if that is also the order of their ids.
    """
    keys = values.index if isinstance(values, pd.Series | pd.DataFrame) else None
    keys = pd.Index(list(values), tupleize_cols=False) if isinstance(values, Mapping) else keys
    if keys is not None and keys.is_unique and (places := keys.get_indexer(ids)).min() >= 0:
        return places
    if len(values) != len(ids) or (keys is not None and not keys.equals(pd.RangeIndex(len(ids)))):
        raise ValueError(f"there must be one result for each of the {len(ids):,} bags, listed in order or by their ids")
    if ids.dtype.kind in "iu" and (ids.min(), ids.max()) == (0, len(ids) - 1):
        return ids.to_numpy()
    if not ids.is_monotonic_increasing:
        raise ValueError(
            "the bags' rows are not in order of their ids, so one entry for each bag could follow the rows or "
            "the sorted "
            "ids. Give the entries as a Series or a dict by the bags' ids"
        )
    return np.arange(len(ids))


def sizes_and_results(groups: Any, results: Any) -> tuple[np.ndarray, list[Any]]:
    """Return the sizes and the observations of the bags that have one."""
    bags, ids = number_bags(groups)
    listed = list(results.values()) if isinstance(results, Mapping) else as_list(results, "results")
    seen = [listed[place] for place in places_of_bags(results, bags, ids)]
    if not (kept := [bag for bag, each in enumerate(seen) if each is not None]):
        raise ValueError("no bag has a result")
    return np.bincount(bags)[kept], [seen[bag] for bag in kept]
