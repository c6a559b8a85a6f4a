"""The model file of `mipll train`: safetensors weights, with a JSON description. Loading it runs no code."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from mipll.files import replacing
from mipll.models.general import architecture_for, build

FORMAT = 1
MAX_SIDE = 256


@dataclass(frozen=True)
class SavedModel:
    """Trained classifiers, and what is needed to use them.

    Attributes:
        architecture: "perceptron", "lenet" or "convnet".
        input_shape: [width] for features, or [channels, side, side] for images with values from 0 to 1.
        names: Each classifier's class names.
        networks: One per classifier, mapping [n, *input_shape] inputs to [n, classes] logits.
        training: The settings that it was trained with.
    """

    architecture: str
    input_shape: tuple[int, ...]
    names: tuple[tuple[str, ...], ...]
    networks: nn.ModuleList
    training: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def untrained(input_shape: Sequence[int], names: Sequence[Sequence[str]]) -> "SavedModel":
        """Return new networks that suit the inputs."""
        return _assemble(architecture_for(input_shape), input_shape, names, {})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole file or nothing."""
        description = {key: getattr(self, key) for key in ("architecture", "input_shape", "names", "training")}
        weights = {key: value.cpu().contiguous() for key, value in self.networks.state_dict().items()}
        content = safetensors.torch.save(weights, {"mipll": json.dumps({"format": FORMAT, **description})})
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(content)

    @staticmethod
    def load(path: str | PathLike[str]) -> "SavedModel":
        """Read a model onto the CPU, ready to predict."""
        if not Path(path).is_file():
            raise ValueError(f"there is no model file {path}")
        try:
            with safetensors.safe_open(path, "pt") as file:
                description = json.loads((file.metadata() or {})["mipll"])
                weights = {key: file.get_tensor(key).to(torch.float32, copy=True) for key in file.keys()}  # noqa: SIM118
            version = description["format"]
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a model from `mipll train`, or is cut short") from error
        if version != FORMAT:
            raise ValueError(f"{path} has model format {version!r}, and this mipll reads {FORMAT}. Upgrade mipll")
        try:
            # Without storage, a damaged description cannot ask for more memory than the file holds.
            with torch.device("meta"):
                model = _assemble(*(description[key] for key in ("architecture", "input_shape", "names", "training")))
            model.networks.load_state_dict(weights, assign=True)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged: its weights do not fit its description") from error
        model.networks.eval()
        return model


def _assemble(
    architecture: str, shape: Sequence[int], names: Sequence[Sequence[str]], training: dict[str, Any]
) -> SavedModel:
    if any(side > MAX_SIDE for side in shape[1:]):
        raise ValueError(f"an image's side may be at most {MAX_SIDE}, but the shape is {list(shape)}")
    networks = nn.ModuleList(build(architecture, shape, len(group)) for group in names)
    return SavedModel(architecture, tuple(shape), tuple(tuple(map(str, group)) for group in names), networks, training)
