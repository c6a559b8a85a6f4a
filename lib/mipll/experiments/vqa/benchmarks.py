"""The three data sets as questions: short ones to train on, and sets C2 to C6 about other images to measure on."""

import hashlib
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mipll.datasets import digit_scenes, mnist
from mipll.datasets.scenes import Scene
from mipll.datasets.sources import DataError, data_folder, download_folder
from mipll.experiments.readers import gqa, vqar
from mipll.experiments.vqa.questions import QueryGenerator, Questions
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.query import Query

TRAINING_LENGTH = 2
LENGTHS = (2, 3, 4, 5, 6)

_MNIST_VALIDATION = 10_000
_GQA_FOLDS = 3
_GQA_VALIDATION_STRIDE = 6


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """Questions about three disjoint sets of images.

    Attributes:
        validation: Question sets by their number of clauses, like `test`.
        name_counts: How often each name occurs in the whole source, where that is published.
        wordless: How many questions of each task list were dropped because a clause lacks its word.
    """

    knowledge: Knowledge
    training: list[Questions]
    validation: dict[int, list[Questions]]
    test: dict[int, list[Questions]]
    checksum: str
    name_counts: list[int] | None = None
    wordless: dict[str, int] | None = None


def digit_benchmark(*, seed: int, scenes: int, training_queries: int, test_queries: int) -> Benchmark:
    """Return `scenes` training scenes of MNIST's training digits, and half as many for validation and for testing."""
    data, rng = mnist.load(), np.random.default_rng(seed)

    def compose(images: torch.Tensor, labels: torch.Tensor, count: int) -> Sequence[Scene]:
        return digit_scenes.compose(images[:, 0], labels, count, rng)

    (images, labels), held_out = data.train, min(max(scenes // 2, 1), 350)
    splits = (
        compose(images[:-_MNIST_VALIDATION], labels[:-_MNIST_VALIDATION], scenes),
        compose(images[-_MNIST_VALIDATION:], labels[-_MNIST_VALIDATION:], held_out),
        compose(*data.test, held_out),
    )
    return _generated(Knowledge(digit_scenes.ONTOLOGY), splits, seed, training_queries, test_queries, data.checksum)


def gqa_benchmark(*, seed: int, training_queries: int, test_queries: int) -> Benchmark:
    """Return generated questions about GQA photos, with VQAR's vocabulary and knowledge base.

    Every sixth complete scene is for validation, whatever the seed. The seed picks a third of the others to test on,
    so seeds 0 to 2 test on disjoint photos. The rest, and the scenes without relations, are for training.
    """
    knowledge, complete, objects_only = _gqa(data_folder())
    if len(complete) < _GQA_VALIDATION_STRIDE:
        raise DataError(f"Three splits need {_GQA_VALIDATION_STRIDE} photos with scene graphs, not {len(complete)}")
    validation = complete[::_GQA_VALIDATION_STRIDE]
    others = [scene for index, scene in enumerate(complete) if index % _GQA_VALIDATION_STRIDE]
    test = others[seed % _GQA_FOLDS :: _GQA_FOLDS]
    training = [scene for index, scene in enumerate(others) if (index - seed) % _GQA_FOLDS] + objects_only
    checksum, counts = _checksum(knowledge, complete + objects_only), vqar.load_name_counts(data_folder() / "vqar")
    return _generated(knowledge, (training, validation, test), seed, training_queries, test_queries, checksum, counts)


def official_benchmark(*, training_queries: int, test_queries: int) -> Benchmark:
    """Return the first so many questions of each of the VQAR release's task lists, less those that cannot be asked.

    A question with no answer is dropped. So is one with a clause that lacks its word, and `wordless` counts those.
    """
    folder = data_folder() / "vqar"
    knowledge = Knowledge(vqar.load_ontology(folder))
    dropped: dict[str, int] = {}

    def read(name: str, limit: int) -> list[tuple[vqar.Task, Query]]:
        path, read, wordless = folder / "dataset" / "task_list" / f"{name}.pkl", [], 0
        for task in [task for task in vqar.load_tasks(path, knowledge.ontology)[:limit] if task.answers]:
            try:
                if any(map(_lacks_its_word, task.clauses)):
                    wordless += 1
                else:
                    read.append((task, Query.from_vqar(task.clauses)))
            except (ValueError, TypeError, AttributeError) as error:
                raise DataError(f"Question {task.question_id} of {path}: {error}") from error
        dropped[name] = wordless
        if wordless:
            warnings.warn(f"{path.name}: dropped {wordless} question(s) with a text_input of None", stacklevel=2)
        if not read:
            raise DataError(f"{path} has no question with an answer")
        return read

    training = _by_scene(read(f"train_tasks_c{TRAINING_LENGTH}_10000", training_queries))
    held_out = read("val_tasks", test_queries * len(LENGTHS))
    validation = {
        length: _by_scene(pair for pair in held_out if len(pair[1]) == length)
        for length in sorted({len(query) for _, query in held_out})
    }
    test = {length: _by_scene(read(f"test_tasks_c{length}_1000", test_queries)) for length in LENGTHS}
    scenes = [asked.scene for questions in (training, *test.values()) for asked in questions]
    checksum, counts = _checksum(knowledge, scenes), vqar.load_name_counts(folder)
    return Benchmark(
        knowledge=knowledge,
        training=training,
        validation=validation,
        test=test,
        checksum=checksum,
        name_counts=counts,
        wordless=dropped,
    )


def _lacks_its_word(clause: Mapping[str, Any]) -> bool:
    words = clause.get("text_input")
    missing = None in words if isinstance(words, list | tuple) else words is None
    return missing and clause.get("function") not in ("Initial", "And", "Or")


@cache
def _gqa(folder: Path) -> tuple[Knowledge, list[Scene], list[Scene]]:
    ontology = vqar.load_ontology(folder / "vqar")
    return Knowledge(ontology), *gqa.load(folder / "gqa", ontology, feature_store=download_folder() / "box_features")


def _generated(
    knowledge: Knowledge,
    splits: Sequence[Sequence[Scene]],
    seed: int,
    training_queries: int,
    test_queries: int,
    checksum: str,
    name_counts: list[int] | None = None,
) -> Benchmark:
    def ask(split: int, length: int, count: int) -> list[Questions]:
        return QueryGenerator(knowledge, f"{seed} {split} {length}").generate(splits[split], length=length, count=count)

    return Benchmark(
        knowledge=knowledge,
        training=ask(0, TRAINING_LENGTH, training_queries),
        validation={length: ask(1, length, test_queries) for length in LENGTHS},
        test={length: ask(2, length, test_queries) for length in LENGTHS},
        checksum=checksum,
        name_counts=name_counts,
    )


def _by_scene(tasks: Iterable[tuple[vqar.Task, Query]]) -> list[Questions]:
    asked: dict[Scene, list[tuple[Query, list[bool]]]] = defaultdict(list)
    for task, query in tasks:
        asked[task.scene].append((query, [index in task.answers for index in range(len(task.scene))]))
    return [
        Questions(scene, tuple(query for query, _ in pairs), torch.tensor([answer for _, answer in pairs]))
        for scene, pairs in asked.items()
    ]


def _checksum(knowledge: Knowledge, scenes: Iterable[Scene]) -> str:
    """Features are left out, because their last bits differ from one processor to the next."""
    digest = hashlib.sha256(repr(knowledge.stored_facts).encode())
    for scene in scenes:
        digest.update(scene.image_id.encode())
        for array in (scene.boxes.numpy(), scene.graph.names, scene.graph.attributes, scene.graph.relations):
            digest.update(array.tobytes())
    return digest.hexdigest()
