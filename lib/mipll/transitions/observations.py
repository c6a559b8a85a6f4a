"""What was seen of a result: itself, a set or a range that holds it, nothing, or a likelihood for each result."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.transitions.values import unwrapped

Weights = dict[Any, Any] | None
"""The likelihood of each result that the observation allows, or None if nothing was seen."""


class Reader(NamedTuple):
    """How to read one sample's or bag's observation.

    Attributes:
        find: Returns the keys of the results that a value may stand for.
        wholes: The results that a range may hold.
        produces: Says what the results are.
    """

    find: Callable[[Any], Sequence[Hashable]]
    wholes: Sequence[int]
    produces: object

    def read(self, observation: Any, where: str) -> Weights:
        if observation is None:
            return None
        if found := self.find(observation):
            return dict.fromkeys(found, 1.0)
        if isinstance(observation, range):
            inside = [whole for whole in self.wholes if whole in observation]
            weights = {key: 1.0 for whole in inside for key in self.find(whole)}
        elif isinstance(observation, Set | Mapping):
            weights = {}
            for value in observation:
                weight = _as_likelihood(observation[value], where) if isinstance(observation, Mapping) else 1.0
                found = self.find(unwrapped(value))
                if not found and weight > 0:
                    raise self._impossible(value, where)
                weights |= {key: weight for key in found if key not in weights or weight > weights[key]}
        else:
            raise self._impossible(observation, where)
        if not any(weight > 0 for weight in weights.values()):
            raise ValueError(f"{observation!r}, seen in {where}, allows no result. σ produces {self.produces}")
        return weights

    def _impossible(self, value: Any, where: str) -> ValueError:
        hint = ". Write None for a result that was not seen" if isinstance(value, float) and math.isnan(value) else ""
        return ValueError(f"σ cannot produce {value!r}, seen in {where}. It produces {self.produces}{hint}")


def to_evidence(observations: Sequence[Weights], width: int) -> Tensor:
    """Return [observations, width] likelihoods, for weights whose keys are columns. Tensors keep their gradients."""
    evidence, learned = np.zeros((len(observations), width)), []
    for row, weights in enumerate(observations):
        if weights is None:
            evidence[row] = 1
        for column, weight in (weights or {}).items():
            if isinstance(weight, Tensor):
                learned.append((row, column, weight.cpu().double()))
            else:
                evidence[row, column] = weight
    if not learned:
        return torch.from_numpy(evidence)
    rows, columns, tensors = zip(*learned, strict=True)
    return torch.from_numpy(evidence).index_put((torch.tensor(rows), torch.tensor(columns)), torch.stack(tensors))


def _as_likelihood(weight: Any, where: str) -> Any:
    is_number = isinstance(weight, Real | np.bool_) or (isinstance(weight, Tensor) and not weight.ndim)
    if not is_number or not 0 <= weight < math.inf:
        raise ValueError(f"a likelihood must be a finite number from 0 up, but {where} has {weight!r}")
    return weight if isinstance(weight, Tensor) and weight.requires_grad else float(weight)
