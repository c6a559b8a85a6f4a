"""A fitted default estimator as plain arrays and JSON, which name no class."""

from dataclasses import fields
from os import PathLike
from typing import Any

import numpy as np
import torch

from mipll.estimators import migration
from mipll.estimators.scorers import Blend, BoostedTrees, ForestModel, Layers, Similarities, SomeColumns, Trees
from mipll.estimators.whole_bags import SetKernel, WholeBags
from mipll.io.columns import Column
from mipll.io.encoding import Encoder
from mipll.io.topics import Topics
from mipll.models.backbones import Backbone
from mipll.models.container import is_dump, is_estimator, read_model, write_model

# These words, and the fields of the types, are part of the format.
_PARTS: dict[str, Any] = {
    "layers": Layers,
    "kernel": Similarities,
    "trees": Trees,
    "forest": ForestModel,
    "boosted trees": BoostedTrees,
    "blend": Blend,
    "some columns": SomeColumns,
    "whole bags": WholeBags,
    "set kernel": SetKernel,
    "encoder": Encoder,
    "column": Column,
    "backbone": Backbone,
    "topics": Topics,
}
_WORDS = {part: word for word, part in _PARTS.items()}

STORED_TYPES = [
    "mipll.estimators.bag_classifier.BagClassifier",
    "mipll.estimators.bag_regressor.BagRegressor",
    "mipll.estimators.candidate_classifier.CandidateClassifier",
    *(f"{part.__module__}.{part.__name__}" for part in _PARTS.values()),
]
"""The types that `skops.io.load` must be told to trust, to open a default estimator that this release dumped."""


def write_state(path: str | PathLike[str], rule: str, state: dict[str, Any]) -> None:
    arrays: dict[str, torch.Tensor] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := str(len(arrays))] = torch.from_numpy(value.copy(order="C"))
            return {"array": key}
        if type(value) in _WORDS:
            return {_WORDS[type(value)]: {field.name: plain(getattr(value, field.name)) for field in fields(value)}}
        if isinstance(value, dict):
            return {"mapping": [[plain(key), plain(each)] for key, each in value.items()]}
        if isinstance(value, list | tuple):
            return list(map(plain, value)) if isinstance(value, list) else {"tuple": list(map(plain, value))}
        if value is None or isinstance(value, str | int | float | np.number | np.bool_):
            return value.item() if isinstance(value, np.generic) else value
        raise ValueError(f"a model file cannot hold {value!r}. Name classes and columns by text or numbers")

    write_model(path, {"rule": rule, "state": {name: plain(value) for name, value in state.items()}}, arrays)


def read_state(path: str | PathLike[str]) -> tuple[str, dict[str, Any]]:
    """Return the rule's name and an estimator's attributes, from a file of any release."""
    if is_dump(path):
        return migration.from_dump(path)
    description, arrays = read_model(path)
    if not is_estimator(description):
        raise ValueError(f"{path} holds networks, and no model of a table's rows. `SavedModel.load` opens it")
    if description["format"] < 4:
        return migration.from_format_3(description, arrays["estimator"].numpy().tobytes())

    def built(value: Any) -> Any:
        if not isinstance(value, dict):
            return list(map(built, value)) if isinstance(value, list) else value
        ((word, content),) = value.items()
        if word == "array":
            return arrays[content].numpy().copy()
        if word in ("mapping", "tuple"):
            return (dict if word == "mapping" else tuple)(map(built, content))
        return _PARTS[word](**{name: built(each) for name, each in content.items()})

    return description["rule"], {name: built(value) for name, value in description["state"].items()}
