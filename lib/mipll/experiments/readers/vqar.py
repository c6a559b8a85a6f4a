"""Readers for the files of VQAR (Huang et al., NeurIPS 2021): its vocabulary, knowledge base and task lists."""

import csv
import json
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mipll.datasets.scenes import UNKNOWN, Ontology, Scene, SceneGraph, Words
from mipll.datasets.sources import DataError, unpickle

_WHERE = "It is in VQAR's data.zip (https://zenodo.org/records/4535747); see docs/reference/official-vqar.md."
# NumPy 2 renamed numpy.core, and protocol 2 stores an array's bytes as text.
_ALLOWED_IN_PICKLES = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("_codecs", "encode"): str.encode,
    ("builtins", "set"): set,
    ("__builtin__", "set"): set,
} | {
    (f"numpy.{core}.{module}", name): getattr(import_module(f"numpy._core.{module}"), name)
    for core in ("core", "_core")
    for module, name in (("multiarray", "_reconstruct"), ("multiarray", "scalar"), ("numeric", "_frombuffer"))
}


@dataclass(frozen=True, eq=False)
class Task:
    """One question of the release: its clauses as stored, and the positions in the scene of its answers."""

    question_id: str
    scene: Scene
    clauses: Sequence[Mapping[str, Any]]
    answers: tuple[int, ...]


def load_ontology(folder: Path) -> Ontology:
    """Read gqa_info.json and knowledge_base/ from a folder in the release's layout."""
    names, facts = _words(folder, "name"), folder / "knowledge_base"
    return Ontology(
        names=names,
        attributes=_words(folder, "attr"),
        relations=_words(folder, "rel"),
        is_a=_facts(facts / "is_a.facts", ("name", "category"), names),
        triples=_facts(facts / "in_oa_rel.facts", ("relation", "name", "object"), names),
    )


def load_name_counts(folder: Path) -> list[int]:
    """Return how often each name occurs in all of GQA, in the order of the classes."""
    counts = _info(folder)["name"]["freq"]
    return [counts[name] for name in _words(folder, "name").classes]


def load_tasks(path: Path, ontology: Ontology) -> list[Task]:
    """Read one of the release's task lists. Tasks about the same objects share one Scene.

    The file is a pickle, and may hold only containers, numbers, strings and NumPy arrays.
    """
    with _existing(path).open("rb") as file:
        try:
            stored = unpickle(file, _ALLOWED_IN_PICKLES)
        except (pickle.UnpicklingError, EOFError, ValueError) as error:
            raise DataError(f"{path} is not a VQAR task list: {error}") from error
    if not isinstance(stored, list):
        raise DataError(f"{path} holds a {type(stored).__name__}, not a list of tasks")

    scenes: dict[tuple[object, ...], Scene] = {}
    tasks = []
    for number, task in enumerate(stored):
        try:
            question, objects = task["question"], list(task["object_ids"])
            candidates = set(question["input"])
            if strays := (candidates - set(objects)) | (set(question["output"]) - candidates):
                raise ValueError(f"objects {sorted(strays)} are not among its object_ids and input")
            rows = [row for row, object_id in enumerate(objects) if object_id in candidates]
            kept = [objects[row] for row in rows]
            key = (task["image_id"], *kept)
            if key not in scenes:
                scenes[key] = _scene(task, rows, ontology)
            answers = tuple(sorted({kept.index(object_id) for object_id in question["output"]}))
            tasks.append(Task(str(question["question_id"]), scenes[key], question["clauses"], answers))
        except KeyError as error:
            raise DataError(f"Task {number} of {path} has no entry {error}") from error
        except (TypeError, ValueError, IndexError) as error:
            raise DataError(f"Task {number} of {path} is malformed: {error}") from error
    return tasks


def _scene(task: Mapping[str, Any], rows: list[int], ontology: Ontology) -> Scene:
    if len(task["object_feature"]) != len(task["object_ids"]):
        raise ValueError(f"{len(task['object_feature'])} features for {len(task['object_ids'])} objects")
    objects = [task["object_ids"][row] for row in rows]
    position = {object_id: index for index, object_id in enumerate(objects)}
    stored = task["scene_graph"]

    features = np.array([task["object_feature"][row] for row in rows], dtype=np.float32)
    boxes = np.array([stored["bboxes"][object_id] for object_id in objects], dtype=np.float32).reshape(len(rows), 4)
    if not (np.isfinite(features).all() and np.isfinite(boxes).all()):
        raise ValueError("a feature or a box is not finite")
    boxes[:, 2:] += boxes[:, :2]  # Stored as (x, y, width, height).

    names = np.array([stored["names"].get(object_id, UNKNOWN) for object_id in objects], dtype=np.int64)
    attributes = np.zeros((len(objects), len(ontology.attributes)), dtype=bool)
    relations = np.full((len(objects), len(objects)), UNKNOWN)
    for subject, index in position.items():
        attributes[index, [known for known in stored["attributes"].get(subject, ()) if known != UNKNOWN]] = True
        for other, relation in stored["relations"].get(subject, {}).items():
            if other in position and other != subject:
                relations[index, position[other]] = relation
    graph = SceneGraph(names, attributes, relations)
    return Scene(str(task["image_id"]), torch.from_numpy(features), torch.from_numpy(boxes), graph)


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise DataError(f"{path} is missing. {_WHERE}")
    return path


def _info(folder: Path) -> dict[str, Any]:
    path = _existing(folder / "gqa_info.json")
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DataError(f"{path} is not JSON: {error}") from error


def _words(folder: Path, head: str) -> Words:
    try:
        entry = _info(folder)[head]
        aliases = entry.get("alias", {})
        by_index = {index: word for word, index in entry["idx"].items() if word not in aliases}
        return Words(tuple(by_index[index] for index in range(entry["num"])), aliases)
    except (KeyError, TypeError) as error:
        raise DataError(f"{folder / 'gqa_info.json'} has no vocabulary for {head!r}: {error!r}") from error


def _facts(path: Path, columns: tuple[str, ...], names: Words) -> tuple[tuple[str, ...], ...]:
    try:
        # Each line is parsed alone, so that a stray quote cannot swallow the next.
        lines = _existing(path).read_text(encoding="utf-8-sig").splitlines()
        table = [next(csv.reader([line.rstrip(" ")], delimiter="\t")) for line in lines]
    except (UnicodeDecodeError, csv.Error) as error:
        raise DataError(f"{path} is not UTF-8 text with tabs: {error}") from error
    rows = []
    for number, (line, cells) in enumerate(zip(lines, table, strict=True), start=1):
        row = tuple(" ".join(cell.split()) for cell in cells)
        if (any(row) and len(row) != len(columns)) or '"' in map(str.strip, line.split("\t")):
            raise DataError(f"{path}, line {number}: expected {len(columns)} tab-separated values, found {line!r}")
        if row and all(row):  # The release has rows with an empty subject, which say nothing.
            rows.append(row)
    if not rows:
        raise DataError(f"{path} holds no facts. {_WHERE}")
    # There is no header, so the content must show the order: most names are subjects, and relations are few.
    distinct = dict(zip(columns, map(set, zip(*rows, strict=True)), strict=True))
    known = {column: len(cells.intersection(names.classes)) for column, cells in distinct.items()}
    if known["name"] < max(known.values()) or len(distinct.get("relation", ())) > len(distinct[columns[-1]]):
        raise DataError(f"{path}: the columns must be {', '.join(columns)}, but seem to be in another order: {rows[0]}")
    return tuple(dict.fromkeys(rows))
