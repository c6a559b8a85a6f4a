"""The networks that `mipll train` saves."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from typing import Any

import torch
from torch import nn

from mipll.models.backbones import Backbone
from mipll.models.container import FORMAT, is_estimator, read_model, write_model
from mipll.models.general import architecture_for, build

MAX_SIDE = 256
_ENTRIES = ("architecture", "input_shape", "names", "training")

PixelRanges = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class SavedModel:
    """Trained classifiers, and what is needed to use them.

    Attributes:
        architecture: "perceptron", "lenet" or "convnet".
        input_shape: [width] for features, or [channels, height, width] for images with values from 0 to 1.
        names: Each classifier's class names.
        networks: One per classifier, mapping [n, *input_shape] inputs to [n, classes] logits.
        training: The settings that it was trained with.
        pixel_ranges: The values that become 0 and 1, for "8-bit" images and for "deep" ones of 16 bits or floats.
        format: Decides how inputs are loaded. Format 1 stretches images to its shape, and has features in float32.
            Formats up to 3 read only the upper 8 bits of 16-bit colour.
        photos: If the networks read a backbone's features of images, that backbone.
    """

    architecture: str
    input_shape: tuple[int, ...]
    names: tuple[tuple[str, ...], ...]
    networks: nn.ModuleList
    training: dict[str, Any] = field(default_factory=dict)
    pixel_ranges: PixelRanges = field(default_factory=dict)
    format: int = FORMAT
    photos: Backbone | None = None

    @staticmethod
    def untrained(input_shape: Sequence[int], names: Sequence[Sequence[str]]) -> "SavedModel":
        """Return new networks that suit the inputs."""
        return _assemble(architecture_for(input_shape), input_shape, names, {})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole file or nothing."""
        description = {key: getattr(self, key) for key in (*_ENTRIES, "pixel_ranges")} | {"inputs": self.format}
        if self.photos:
            description["photos"] = asdict(self.photos)
        write_model(
            path, description, {key: value.cpu().contiguous() for key, value in self.networks.state_dict().items()}
        )

    @staticmethod
    def load(path: str | PathLike[str]) -> "SavedModel":
        """Read a model onto the CPU, ready to predict."""
        description, weights = read_model(path)
        if is_estimator(description):
            raise ValueError(f"{path} is a model of a table's rows, not a network. `estimators.load` opens it")
        version = description.get("inputs", description["format"])
        try:
            # Without storage, a damaged description cannot ask for more memory than the file holds.
            with torch.device("meta"):
                model = _assemble(*(description[key] for key in _ENTRIES))
            types = {key: value.dtype for key, value in model.networks.state_dict().items() if version > 1}
            weights = {key: value.to(types.get(key, torch.float32), copy=True) for key, value in weights.items()}
            model.networks.load_state_dict(weights, assign=True)
            spans = dict(description.get("pixel_ranges", {}))
            ranges = {depth: (float(low), float(high)) for depth, (low, high) in spans.items()}
            if photos := description.get("photos"):
                photos = (
                    Backbone(**photos) if description["format"] > 3 else Backbone(photos["backbone"], photos["side"])
                )
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged: its weights do not fit its description") from error
        model.networks.eval()
        return replace(model, pixel_ranges=ranges, format=version, photos=photos)


def _assemble(
    architecture: str, shape: Sequence[int], names: Sequence[Sequence[str]], training: dict[str, Any]
) -> SavedModel:
    if any(side > MAX_SIDE for side in shape[1:]):
        raise ValueError(f"an image's side may be at most {MAX_SIDE}, but the shape is {list(shape)}")
    networks = nn.ModuleList(build(architecture, shape, len(group)) for group in names)
    return SavedModel(architecture, tuple(shape), tuple(tuple(map(str, group)) for group in names), networks, training)
