"""Learn GQA objects' names with their hypernyms from few labels, with and without the rules that relate them."""

import hashlib
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mipll import Transition, semantic_loss, tasks
from mipll.datasets import Batch, WeakSamples, data_folder
from mipll.datasets.scenes import UNKNOWN, Ontology
from mipll.datasets.sources import download_folder
from mipll.experiments.cache import Cache
from mipll.experiments.readers import gqa, vqar
from mipll.records import Outcome
from mipll.training import Objective, Schedule, train
from mipll.transitions.taxonomy import Taxonomy
from mipll.validation import as_count, check_choice

CPU_ONLY = True
_FOLDS = 3
_VALIDATION_STRIDE = 6


@dataclass(frozen=True, kw_only=True)
class Settings(Schedule):
    """A `Schedule` whose epochs pass over all the training objects, and:

    Attributes:
        labelled: How many of those objects have their labels. Every step draws a batch of them too.
        weight: Of the semantic loss on the other batch, whose labels are hidden. At 0, training has no rules.
        split: What to measure on: test, a third of the photos that the seed picks; or validation, which none tests on.
        width: Of the network's one hidden layer.
    """

    seed: int
    labelled: int
    weight: float
    split: str = "test"
    width: int = 256
    dropout: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        as_count(self.labelled, "labelled")
        as_count(self.width, "width")
        check_choice(self.split, ("validation", "test"), "split")
        if not 0 <= self.weight < math.inf:
            raise ValueError(f"weight must be finite and at least 0, not {self.weight}")


class Objects(NamedTuple):
    """Every object that has a name in the vocabulary: its features, its bits, and the number of its photo."""

    features: Tensor
    labels: Tensor
    photos: Tensor
    hierarchy: Taxonomy
    rules: Transition
    checksum: str


class FewLabels(Objective):
    """Binary cross-entropy on a batch of the labelled objects, plus the semantic loss on a batch of any."""

    replayable = False

    def __init__(self, features: Tensor, labels: Tensor, rules: Transition, settings: Settings) -> None:
        self.features, self.labels, self.rules, self.weight = features, labels.float(), rules, settings.weight
        self._generator = torch.Generator().manual_seed(settings.seed)  # so that every weight sees the same batches

    def __call__(self, model: nn.Module, batch: Batch) -> Tensor:
        rows = torch.randint(len(self.labels), (len(batch.targets),), generator=self._generator)
        bits = nn.functional.binary_cross_entropy_with_logits(
            model(self.features[rows]), self.labels[rows], reduction="none"
        )
        if not self.weight:
            return bits.sum(1)
        return bits.sum(1) + self.weight * semantic_loss(model(batch.inputs[:, 0]), batch.targets, self.rules)


def data_checksum(settings: Settings) -> str:
    return _objects(data_folder()).checksum


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure `predictions`, a row of `score` for each way to make them, and the sizes of the problem."""
    objects = _objects(data_folder())
    training, measured = split(objects.photos, settings.seed, settings.split)
    if settings.labelled > len(training):
        raise ValueError(f"labelled is {settings.labelled}, but there are only {len(training)} training objects")
    seen = objects.features[training]
    features = (objects.features - seen.mean(0)) / seen.std(0).clamp(min=1e-6)
    labelled = training[torch.randperm(len(training), generator=torch.Generator().manual_seed(settings.seed))]
    labelled = labelled[: settings.labelled]

    torch.manual_seed(settings.seed)  # Loading the backbone may have drawn random numbers.
    last = nn.Linear(settings.width, objects.rules.arity)
    model = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(features.shape[1], settings.width), nn.ReLU(), last)
    nn.init.constant_(last.bias, -math.log(objects.rules.arity))  # Few labels are on.
    samples = WeakSamples(features, training[:, None], objects.rules.encode([True] * len(training)))
    objective = FewLabels(features[labelled], objects.labels[labelled], objects.rules, settings)
    train(model, samples, objective, settings, seed=settings.seed, device="cpu")

    logits = model(features[measured]).detach()
    predictions = {"threshold": (logits > 0).long()} | {
        name: sigma.decode_labels(logits, sigma.encode([True] * len(logits)))
        for name, sigma in (("hierarchy", objects.hierarchy), ("rules", objects.rules))
    }
    rows = [
        {"decoding": name} | score(bits, objects.labels[measured], objects.hierarchy, objects.rules)
        for name, bits in predictions.items()
    ]
    sizes = {"training_objects": len(training), "measured_objects": len(measured), "label_count": objects.rules.arity}
    return Outcome({"predictions": rows, "implications": len(objects.hierarchy.clauses)} | sizes, objects.checksum)


def rules_of(ontology: Ontology) -> tuple[Taxonomy, Transition]:
    """Return the hierarchy of the names and all that is above them; and that, with at most one of its leaves on."""
    everything = tasks.taxonomy(
        ontology.is_a, list(dict.fromkeys([*ontology.names.classes, *np.ravel(ontology.is_a).tolist()]))
    )
    is_used = everything.with_ancestors(ontology.names.classes).any(0).tolist()
    names = [name for name, used in zip(everything.names, is_used, strict=True) if used]
    hierarchy = tasks.taxonomy([edge for edge in ontology.is_a if edge[0] in names], names)
    leaves = (hierarchy.with_ancestors(names).sum(0) == 1).nonzero()[:, 0].tolist()
    both = [([*range(len(names))], hierarchy), (leaves, tasks.at_most(1, len(leaves)))]
    return hierarchy, Transition.from_constraints(both, hierarchy.classes)


def split(photos: Tensor, seed: int, measured: str) -> tuple[Tensor, Tensor]:
    """Return the objects to train on and to measure on, which share no photo. Seeds 0 to 2 test on disjoint photos."""
    is_validation = photos % _VALIDATION_STRIDE == 0
    is_test = ~is_validation & (photos // _VALIDATION_STRIDE % _FOLDS == seed % _FOLDS)
    return (~is_validation & ~is_test).nonzero()[:, 0], (is_test if measured == "test" else is_validation).nonzero()[
        :, 0
    ]


def score(predicted: Tensor, labels: Tensor, hierarchy: Transition, rules: Transition) -> dict[str, Any]:
    """Return the shares of objects that break the hierarchy, break any rule, get no label, and get every bit right.

    Also `precision`, `recall` and `f1` over the labels that are on, pooled across objects.
    """
    right, claimed = (predicted & labels).sum(), predicted.sum()
    return {
        "breaks_hierarchy": 1 - np.mean(hierarchy.decode(hierarchy.apply(predicted))),
        "violations": 1 - np.mean(rules.decode(rules.apply(predicted))),
        "empty": (predicted == 0).all(1).double().mean(),
        "exact": (predicted == labels).all(1).double().mean(),
        "precision": right / claimed,
        "recall": right / labels.sum(),
        "f1": 2 * right / (claimed + labels.sum()),
    }


@cache
def _objects(folder: Path) -> Objects:
    ontology = vqar.load_ontology(folder / "vqar")
    complete, objects_only = gqa.load(folder / "gqa", ontology, feature_store=download_folder() / "box_features")
    scenes, (hierarchy, rules) = complete + objects_only, rules_of(ontology)
    names = torch.from_numpy(np.concatenate([scene.graph.names for scene in scenes]))
    photos = torch.arange(len(scenes)).repeat_interleave(torch.tensor([len(scene) for scene in scenes]))
    features, named = torch.cat([scene.features for scene in scenes]), names != UNKNOWN
    # Features are left out, because their last bits differ from one processor to the next.
    read = [
        ontology.is_a,
        hierarchy.names,
        names.tolist(),
        [(scene.image_id, scene.boxes.tolist()) for scene in scenes],
    ]
    labels = hierarchy.with_ancestors(ontology.names.classes)[names[named]]
    return Objects(
        features[named], labels, photos[named], hierarchy, rules, hashlib.sha256(repr(read).encode()).hexdigest()
    )
