"""A model's file: safetensors arrays, a JSON description, and a checksum of both. Reading one runs no code."""

import hashlib
import json
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from mipll.files import replacing

FORMAT = 4
_BLANK_END = bytes(512)  # No trained network ends so, and a file whose writing was cut off often does.


def write_model(path: str | PathLike[str], description: dict[str, Any], arrays: dict[str, Tensor]) -> None:
    """Write the whole file or nothing."""
    description = {"format": FORMAT, **description}
    text = json.dumps(description | {"sha256": _checksum(description, arrays)})
    content = safetensors.torch.save(arrays, {"mipll": text})
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(content)


def read_model(path: str | PathLike[str]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not Path(path).is_file():
        raise ValueError(f"there is no model file {path}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            entries = file.metadata() or {}
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        number = (description := json.loads(entries["mipll"]))["format"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a model from `mipll train`, or is cut short") from error
    if number not in range(1, FORMAT + 1):
        raise ValueError(f"{path} has model format {number!r}, and this mipll reads up to {FORMAT}. Upgrade mipll")
    if number > 3 or "sha256" in description:
        if description.pop("sha256", None) != _checksum(description, arrays):
            raise ValueError(f"{path} is damaged: its content does not match its checksum")
    elif Path(path).read_bytes().endswith(_BLANK_END):
        raise ValueError(f"{path} is damaged: its end has been overwritten with zeros")
    return description, arrays


def holds_estimator(path: str | PathLike[str]) -> bool:
    """Say whether a file is for `estimators.load`, and not for `SavedModel.load`."""
    return is_dump(path) or is_estimator(read_model(path)[0])


def is_dump(path: str | PathLike[str]) -> bool:
    """Say whether a file is a zip archive, as skops writes."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def is_estimator(description: dict[str, Any]) -> bool:
    """Say whether a model reads a table's rows, and is no network."""
    return "rule" in description


def _checksum(description: dict[str, Any], arrays: dict[str, Tensor]) -> str:
    total = hashlib.sha256(json.dumps(description).encode())
    for name, values in sorted(arrays.items()):
        total.update(f"{name} {str(values.dtype).removeprefix('torch.')} {list(values.shape)}".encode())
        total.update(values.flatten().view(torch.uint8).numpy().tobytes() if values.numel() else b"")
    return total.hexdigest()
