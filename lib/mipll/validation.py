"""Checks of the numbers that users pass in."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

SUM_TOLERANCE = 1e-5


def as_count(value: Any, name: str, *, least: int = 1) -> int:
    """Return a whole number that is at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def as_share(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a share between 0 and 1, such as 0.9, not {value!r}")
    return float(value)


def check_choice(name: Any, choices: Collection[str], kind: str) -> None:
    if not isinstance(name, str) or name not in choices:
        raise ValueError(f"there is no {kind} {name!r}. Choose from {', '.join(choices)}")


def as_ratios(ratios: Any, classes: int | None = None, *, name: str = "ratios") -> Tensor:
    """Return a list, array or tensor of class ratios as a float64 vector that sums to 1."""
    vector = with_doubles(_as_floats(ratios, name)).double()
    if vector.ndim != 1 or (classes is not None and len(vector) != classes):
        wanted = "one value per class" if classes is None else f"one value for each of the {classes} classes"
        raise ValueError(f"{name} must hold {wanted}, but the shape is {list(vector.shape)}")
    _check_distributions(vector, name)
    return vector / vector.sum()


def as_probabilities(probabilities: Any, classes: int | None = None, *, name: str = "probabilities") -> Tensor:
    """Return [rows, classes] probabilities as a tensor. A float tensor or array keeps its type and device."""
    matrix = _as_floats(probabilities, name)
    if matrix.ndim != 2 or (classes is not None and matrix.shape[1] != classes):
        raise ValueError(f"{name} must have shape [rows, {classes or 'classes'}], not {list(matrix.shape)}")
    _check_distributions(matrix, name)
    return matrix


def with_doubles(values: Tensor) -> Tensor:
    """Return the values on a device that has float64: their own, or for Apple's MPS the CPU."""
    return values.cpu() if values.is_mps else values


def _as_floats(values: Any, name: str) -> Tensor:
    if not isinstance(values, Tensor):
        try:
            array = np.asarray(values)
            values = torch.from_numpy(np.require(array, None if array.dtype.kind == "f" else float, ["C", "W"]))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    return values if values.is_floating_point() else with_doubles(values).double()


def _check_distributions(values: Tensor, name: str) -> None:
    values = values.detach()
    for fault, faulty in (("be finite", ~values.isfinite()), ("not be negative", values < 0)):
        if faulty.any():
            place = faulty.nonzero()[0].tolist()
            raise ValueError(f"{name} must {fault}, but {name}{place} is {values[tuple(place)].item():g}")
    totals = values.sum(-1, dtype=torch.promote_types(values.dtype, torch.float32)).reshape(-1)
    # Half-precision rows cannot sum to 1 more closely than their own rounding.
    off = (totals - 1).abs() > max(SUM_TOLERANCE, torch.finfo(values.dtype).eps)
    if off.any():
        row = int(off.nonzero()[0])
        where = "they sum" if values.ndim == 1 else f"row {row} sums"
        raise ValueError(f"{name} must sum to 1, but {where} to {totals[row].item():.6g}")
