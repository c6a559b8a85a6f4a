"""Train one system on the answers to C2 queries, and measure its recall on C2 to C6."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import Any

import torch
from torch import nn

from mipll.datasets import mnist
from mipll.datasets.digit_scenes import DigitScene
from mipll.datasets.scenes import UNKNOWN, Ontology, Words
from mipll.experiments.cache import Cache
from mipll.experiments.vqa import objectives
from mipll.experiments.vqa.baselines import ModuleNetwork
from mipll.experiments.vqa.benchmarks import Benchmark, digit_benchmark, gqa_benchmark, official_benchmark
from mipll.experiments.vqa.long_tail import name_accuracies
from mipll.experiments.vqa.perception import DEFAULT_TOP_K, ObjectInputs, Reasoner
from mipll.experiments.vqa.questions import Questions
from mipll.experiments.vqa.transformer import CrossModalTransformer
from mipll.records import Outcome
from mipll.training import Schedule, train
from mipll.validation import as_count, check_choice
from mipll.vqa import Facts, Knowledge, Query, problog_text

CHOICES = {
    "data": ("digits", "gqa", "official"),
    "system": ("datalog", "no_pixels", "transformer", "module_network"),
    "split": ("validation", "test"),
}
SLIDE_CONCEPT = "herbivore"
TALK_LENGTHS = (5, 6)


@dataclass(frozen=True, kw_only=True)
class Settings(Schedule):
    """A `Schedule` whose batches count scenes, and:

    Attributes:
        data: digits, gqa or official.
        system: datalog; no_pixels, which is the same on boxes alone; transformer; or module_network.
        split: What to measure on: validation, to choose settings, or test.
        scenes: How many digit scenes to train on.
        test_queries: How many queries each of C2 to C6 has.
        width: Of the hidden layer over an object's features.
        dropout: On an object's features.
        top_k: As in `vqa.answer_probabilities`.
        text_encoder: A pretrained network, by its name at Hugging Face, that reads the words for the transformer.
        label_epochs: Epochs on object labels before those on answers, for the datalog system.
        examples: Images whose walk-through to keep, if they are among those measured.
    """

    seed: int
    data: str
    system: str
    split: str = "test"
    scenes: int = 500
    training_queries: int = 10_000
    test_queries: int = 1_000
    width: int = 128
    dropout: float = 0.0
    top_k: int = DEFAULT_TOP_K
    text_encoder: str | None = None
    label_epochs: int = 0
    examples: Sequence[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in CHOICES.items():
            check_choice(getattr(self, name), choices, name)
        for name in ("scenes", "training_queries", "test_queries", "width", "top_k"):
            as_count(getattr(self, name), name)
        if self.label_epochs and self.system != "datalog":
            raise ValueError("label_epochs needs the datalog system's heads")
        if self.text_encoder and self.system != "transformer":
            raise ValueError("only the transformer has a text_encoder")


def data_checksum(settings: Settings) -> str:
    return mnist.CHECKSUM if settings.data == "digits" else _benchmark_of(settings).checksum


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure `recall`: one row per length and way of scoring. The datalog system adds `names` and `walk_throughs`.

    `by_query` keeps each C5 and C6 query's Recall@5, and how many queries each image has, to pair systems by.
    On the official data, `wordless_questions` counts those dropped from each task list for a `text_input` of None.
    """
    benchmark = _benchmark_of(settings)
    torch.manual_seed(settings.seed)  # Loading a backbone may have drawn random numbers.
    model, samples = _model(settings, benchmark), objectives.QuestionSamples(benchmark.training)
    if settings.label_epochs:
        pretraining = replace(settings, epochs=settings.label_epochs)
        train(model, samples, objectives.ObjectLabelObjective(), pretraining, seed=settings.seed)
    history = train(model, samples, objectives.AnswerObjective(), settings, seed=settings.seed)
    model.cpu()

    measured: dict[int, list[Questions]] = getattr(benchmark, settings.split)
    scorers: dict[str, objectives.Scorer] = {"model": model, "random": objectives.random_scorer}
    extras: dict[str, Any] = {} if benchmark.wordless is None else {"wordless_questions": benchmark.wordless}
    if isinstance(model, Reasoner) and settings.system == "datalog":
        scorers["argmax"] = objectives.argmax_scorer(model)
        longest = measured[max(measured)]
        extras["walk_throughs"] = [_example(model, q) for q in longest if q.scene.image_id in settings.examples]
        if benchmark.name_counts and settings.split == "test":
            scenes = [asked.scene for asked in measured[min(measured)]]
            held_out = benchmark.validation[min(benchmark.validation)]
            extras["names"] = name_accuracies(model, benchmark.name_counts, held_out, scenes)
    recall, by_query = [], []
    for (scoring, scorer), (length, questions) in product(scorers.items(), measured.items()):
        recalls = objectives.measure_recall(scorer, questions)
        means = {f"recall_at_{k}": values.mean() for k, values in recalls.items()}
        recall.append({"scoring": scoring, "length": length, **_sizes(questions), **means})
        if scoring == "model" and length in TALK_LENGTHS:
            images = {asked.scene.image_id: len(asked.queries) for asked in questions}
            by_query.append({"length": length, "images": images, "percent": (100 * recalls[5]).round().long()})
    extras["by_query"] = by_query
    measurements = {"history": history, "training": _sizes(benchmark.training), "recall": recall, **extras}
    return Outcome(measurements, benchmark.checksum)


def _benchmark_of(settings: Settings) -> Benchmark:
    return _benchmark(settings.data, settings.seed, settings.scenes, settings.training_queries, settings.test_queries)


@lru_cache(maxsize=1)
def _benchmark(data: str, seed: int, scenes: int, training_queries: int, test_queries: int) -> Benchmark:
    sizes = {"training_queries": training_queries, "test_queries": test_queries}
    if data == "digits":
        return digit_benchmark(seed=seed, scenes=scenes, **sizes)
    return gqa_benchmark(seed=seed, **sizes) if data == "gqa" else official_benchmark(**sizes)


def _model(settings: Settings, benchmark: Benchmark) -> nn.Module:
    scenes = [asked.scene for asked in benchmark.training]
    inputs = ObjectInputs(scenes, pixels=settings.system != "no_pixels", dropout=settings.dropout)
    if settings.system == "transformer":
        return CrossModalTransformer(
            benchmark.knowledge, inputs, width=settings.width, text_encoder=settings.text_encoder
        )
    if settings.system == "module_network":
        return ModuleNetwork(benchmark.knowledge, inputs, width=settings.width)
    return Reasoner(benchmark.knowledge, inputs, width=settings.width, top_k=settings.top_k)


def _sizes(questions: Sequence[Questions]) -> dict[str, Any]:
    queries = sum(len(asked.queries) for asked in questions)
    return {
        "images": len(questions),
        "queries": queries,
        "mean_objects": sum(asked.answers.numel() for asked in questions) / queries,
        "mean_answers": sum(int(asked.answers.sum()) for asked in questions) / queries,
    }


@torch.no_grad()
def _example(model: Reasoner, asked: Questions) -> dict[str, Any]:
    """Keep a digit scene with its first query, or a photo's facts for the slide's query."""
    scene, names = asked.scene, model.knowledge.ontology.names.classes
    example: dict[str, Any] = {"image_id": scene.image_id, "boxes": scene.boxes}
    if isinstance(scene, DigitScene):
        query, answers = asked.queries[0], asked.answers[0]
        example["picture"] = base64.b64encode(zlib.compress(scene.picture().tobytes())).decode()
    else:
        query = Query([("Initial",), ("Hypernym_Find", SLIDE_CONCEPT)])
        answers = torch.from_numpy(model.knowledge.answer(query, scene.graph))
        example["labels"] = [None if name == UNKNOWN else names[name] for name in scene.graph.names]
        example["program"] = _self_contained(query, model.facts(scene), model.knowledge)
    return example | {"query": str(query), "answers": answers, "probabilities": model(scene, [query])[0]}


def _self_contained(query: Query, facts: Facts, knowledge: Knowledge) -> str:
    """Return the slide's program with only the part of the knowledge base that it uses, to run without the data."""
    kept = knowledge.names_with([SLIDE_CONCEPT]).nonzero()[0]
    names = tuple(knowledge.ontology.names.classes[index] for index in kept)
    below = {SLIDE_CONCEPT} | {fact[1] for fact in knowledge.program.compile(f"is_a(A, {SLIDE_CONCEPT})").answers}
    is_a = tuple(pair for pair in knowledge.ontology.is_a if pair[1] in below)
    excerpt = Knowledge(Ontology(Words(names), Words(()), Words(()), is_a, ()))
    return problog_text(query, Facts(facts.names[:, kept], facts.attributes[:, :0], facts.relations[..., :0]), excerpt)
