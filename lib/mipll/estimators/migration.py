"""Estimators that 0.2.0 stored as skops archives. Their JSON and arrays are read as data, and no class is imported."""

import io
import json
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mipll.estimators.scorers import Blend, BoostedTrees, ForestModel, Layers, Scorer, Similarities, Trees
from mipll.io.columns import CATEGORY, DATE, NUMBER, TEXT, Column
from mipll.io.encoding import Encoder
from mipll.io.topics import Topics
from mipll.models.backbones import Backbone

MAX_BYTES = 4 * 2**30  # of an archive's unpacked content
_KEPT = ("bag_column", "max_rounds", "random_state", "n_features_in_", "exact_", "learners_", "posterior_")
_KEPT_SCORES = ("held_out_log_likelihood_", "baseline_log_likelihood_")


def from_dump(path: str | PathLike[str]) -> tuple[str, dict[str, Any]]:
    """Read what `skops.io.dump` wrote of an estimator."""
    old = _unpacked(Path(path).read_bytes())
    encoder, names = old["encoder_"], list(old.get("feature_names_in_", range(old["n_features_in_"])))
    columns = [
        Column(names[at], DATE if at in encoder["dates"] else NUMBER, verbatim=at in encoder["numerals"])
        for at in encoder["numeric"]
    ]
    columns += [Column(names[at], CATEGORY, categories=values, verbatim=True) for at, values in encoder["categories"]]
    for at, words, axes in encoder["texts"]:
        vocabulary = sorted(words["vocabulary_"], key=words["vocabulary_"].get)
        columns.append(Column(names[at], TEXT, topics=Topics(vocabulary, words["_tfidf"]["idf_"], axes)))
    state = _state(old, columns, []) | {"columns_in_": names, "classes_": old["classes_"].tolist()}
    state |= {"classes": old["classes"], "is_named_": "feature_names_in_" in old}
    return old.get("rule", "candidates"), state


def from_format_3(description: dict[str, Any], archive: bytes) -> tuple[str, dict[str, Any]]:
    """Read a model of `mipll train`, whose estimator saw the numbers first and then the other columns."""
    old, columns = _unpacked(archive), []
    categories = iter(old["encoder_"]["categories"])
    for each in sorted(description["columns"], key=lambda each: each["kind"] != NUMBER):
        values = next(categories)[1] if each["kind"] == CATEGORY else ()
        backbone = Backbone(each["backbone"], each["side"]) if each["backbone"] else None
        name = int(each["name"]) if description["arrays"] else each["name"]
        columns.append(Column(name, each["kind"], categories=values, backbone=backbone))
    rule, names = description["rule"], [column.name for column in columns]
    state = _state(old, columns, description["identifiers"]) | {"columns_in_": names, "n_features_in_": len(names)}
    state |= {"classes": description["names"], "classes_": description["names"], "is_named_": not description["arrays"]}
    state |= {} if rule == "candidates" else {"bag_column": description["bag"]}
    return "proportion" if rule == "shares" else rule, state


def _state(old: dict[str, Any], columns: list[Column], identifiers: list[str]) -> dict[str, Any]:
    scaling = old["encoder_"]
    encoder = Encoder(columns, scaling["means"], scaling["spreads"], scaling["gapped"], identifiers)
    state = {name: old[name] for name in (*_KEPT, *_KEPT_SCORES) if name in old}
    state["random_state"] = seed if isinstance(seed := state["random_state"], int) else None
    return state | {
        "encoder_": encoder,
        "model_": _scorer(old["model_"]),
        "per_class_": old.get("_is_per_class", False),
    }


def _scorer(old: dict[str, Any]) -> Scorer:
    match old["type"]:
        case "Layers":
            return Layers(old["weights"], old["biases"])
        case "Similarities":
            linear = Layers(old["linear"]["weights"], old["linear"]["biases"])
            return Similarities(old["scales"], old["landmarks"], float(old["gamma"]), linear)
        case "Blend":
            return Blend(list(map(_scorer, old["members"])), old["weights"], old["bias"])
        case "Steps":
            return BoostedTrees(_trees(old["trees"], old["values"]), old["start"])
        case "Votes":
            trees = [tree["tree_"] for forest in old["forests"] for tree in forest["estimators_"]]
            return ForestModel(_trees(trees, [tree["values"][..., 0] for tree in trees]), old["floor"])
    raise ValueError(f"it holds a {old['type']}, and only the default learners are read")


def _trees(trees: list[dict[str, Any]], values: list[np.ndarray]) -> Trees:
    parts = [[tree["nodes"][name] for name in ("left_child", "right_child", "feature", "threshold")] for tree in trees]
    return Trees.joined([Trees.single(*[*arrays, each]) for arrays, each in zip(parts, values, strict=True)])


def _unpacked(content: bytes) -> dict[str, Any]:
    """Return an archive's objects as dictionaries of their attributes, with their class's name under "type"."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise ValueError("it unpacks to over 4 GiB")

        def read(node: Any) -> Any:
            match node["__loader__"], node.get("content"):
                case "JsonNode", text:
                    return json.loads(text)
                case "ListNode" | "TupleNode", items:
                    return list(map(read, items))
                case "DictNode" | "TreeNode" | "ObjectNode", {"__loader__": _} as inner:
                    return read(inner) | {"type": node["__class__"]}
                case "DictNode", entries:
                    return {key: read(value) for key, value in entries.items()}
                case "NdArrayNode", None:
                    array = np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
                    return array if array.ndim else array.item()
                case "NdArrayNode", items:
                    return np.array(list(map(read, items)), dtype=object)
            return None

        return read(json.loads(archive.read("schema.json")))
