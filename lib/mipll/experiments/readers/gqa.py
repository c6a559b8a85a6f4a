"""Visual Genome photos (Krishna et al., IJCV 2017) with GQA's scene graphs (Hudson and Manning, CVPR 2019)."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from mipll.datasets.scenes import UNKNOWN, Ontology, Scene, SceneGraph
from mipll.datasets.sources import DataError
from mipll.experiments.readers.box_features import box_features

_GRAPH_FILES = ("scene_graphs.json", "val_sceneGraphs.json")
_OBJECTS_FILE = "objects_only.json.gz"
_WHERE = "docs/reference/vqa.md says where to get GQA's scene graphs and photos."


def load(folder: Path, ontology: Ontology, *, feature_store: Path) -> tuple[list[Scene], list[Scene]]:
    """Return the scenes that have a complete graph, and those that have only objects, each sorted by image id.

    A scene is loaded if its photo is in `folder`/images and it has at least two objects.

    Args:
        folder: Holds scene_graphs.json or GQA's val_sceneGraphs.json, images/, and optionally objects_only.json.gz.
        feature_store: Where to keep the photos' features, which take about half a second each to compute.
    """
    graph_file = next((folder / name for name in _GRAPH_FILES if (folder / name).is_file()), None)
    if graph_file is None:
        raise DataError(f"{folder} has neither {' nor '.join(_GRAPH_FILES)}. {_WHERE}")
    complete = _read(graph_file)
    partial = _read(folder / _OBJECTS_FILE) if (folder / _OBJECTS_FILE).is_file() else {}
    photos = {path.stem: path for path in (folder / "images").glob("*.jpg")}
    if not photos.keys() & complete.keys():
        raise DataError(f"{folder / 'images'} has no photo <image id>.jpg of a scene in {graph_file.name}. {_WHERE}")

    stored = partial | complete
    scenes = []
    for image_id in tqdm(sorted(photos.keys() & stored.keys()), desc="Photos", leave=False, disable=None, delay=2):
        try:
            boxes, graph = _boxes(stored[image_id]), _graph(stored[image_id]["objects"], ontology)
        except (KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
            raise DataError(f"Image {image_id} in {folder} is not in GQA's format: {error!r}") from error
        if len(boxes) >= 2:
            scenes.append(Scene(image_id, box_features(photos[image_id], boxes, store=feature_store), boxes, graph))
    return [s for s in scenes if s.image_id in complete], [s for s in scenes if s.image_id not in complete]


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    except (ValueError, OSError, EOFError) as error:
        raise DataError(f"{path} cannot be read as JSON: {error}") from error
    if not isinstance(stored, dict):
        raise DataError(f"{path} should map image ids to scene graphs, but holds a {type(stored).__name__}")
    return stored


def _boxes(stored: Mapping[str, Any]) -> torch.Tensor:
    width, height = stored["width"], stored["height"]
    corners = [
        [box["x"] / width, box["y"] / height, (box["x"] + box["w"]) / width, (box["y"] + box["h"]) / height]
        for box in stored["objects"].values()
    ]
    return torch.tensor(corners).reshape(-1, 4)


def _graph(objects: Mapping[str, Any], ontology: Ontology) -> SceneGraph:
    position = {object_id: index for index, object_id in enumerate(objects)}
    names = np.array([ontology.names.index(entry["name"]) for entry in objects.values()], dtype=np.int64)
    attributes = np.zeros((len(objects), len(ontology.attributes)), dtype=bool)
    relations = np.full((len(objects), len(objects)), UNKNOWN)
    for subject, entry in enumerate(objects.values()):
        attributes[subject, list({*map(ontology.attributes.index, entry["attributes"])} - {UNKNOWN})] = True
        for edge in entry.get("relations", ()):
            # A pair has one relation. Classes are in order of frequency, so this keeps "riding" over "left".
            pair = subject, position[edge["object"]]
            relations[pair] = max(relations[pair], ontology.relations.index(edge["name"]))
    np.fill_diagonal(relations, UNKNOWN)
    return SceneGraph(names, attributes, relations)
