"""The name head's accuracy per class, before and after CAROT."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mipll.datasets.scenes import UNKNOWN, Scene
from mipll.experiments.vqa.perception import Reasoner
from mipll.experiments.vqa.questions import Questions
from mipll.mitigation import carot
from mipll.vqa.knowledge import Knowledge

TAUS = (0.1, 0.3, 1.0, 3.0, 10.0)
ETAS = (0.3, 1.0)


@torch.no_grad()
def name_accuracies(
    reasoner: Reasoner, counts: Sequence[int], validation: Sequence[Questions], test: Sequence[Scene]
) -> dict[str, Any]:
    """Count each class's test objects, and those named correctly with and without CAROT.

    CAROT's τ and η are chosen as in Wang, Tsamoura and Roth (arXiv 2407.10000), by partial accuracy on weakly
    labelled validation samples. It then adjusts all the test objects together.

    Args:
        counts: Each name's frequency, which gives CAROT its ratios.
        validation: Only the queries that ask about names alone are used, and only their answers.
    """
    ratios = torch.tensor(counts, dtype=torch.float64) / sum(counts)
    held_out = _name_probabilities(reasoner, [asked.scene for asked in validation])
    tau, eta = max(
        product(TAUS, ETAS),
        key=lambda pair: partial_accuracy(carot(held_out, ratios, *pair).argmax(1), validation, reasoner.knowledge),
    )
    probabilities = _name_probabilities(reasoner, test)
    labels = torch.from_numpy(np.concatenate([scene.graph.names for scene in test]))

    def count(chosen: Tensor) -> Tensor:
        return labels[chosen].bincount(minlength=len(counts))

    return {
        "tau": tau,
        "eta": eta,
        "frequency": list(counts),
        "objects": count(labels != UNKNOWN),
        "correct": count(probabilities.argmax(1) == labels),
        "correct_with_carot": count(carot(probabilities, ratios, tau, eta).argmax(1) == labels),
    }


def partial_accuracy(names: Tensor, questions: Sequence[Questions], knowledge: Knowledge) -> float:
    """Return the share of the queries about names alone that these [all objects] names answer exactly."""
    right = []
    for asked, predicted in zip(questions, names.split([len(asked.scene) for asked in questions]), strict=True):
        graph = replace(asked.scene.graph, names=predicted.numpy())
        for query, answer in zip(asked.queries, asked.answers, strict=True):
            if not query.hops and not any(part.attributes for part in query.tree.walk()):
                right.append(np.array_equal(knowledge.answer(query, graph), answer.numpy()))
    if not right:
        raise ValueError("No validation query asks about names alone, so CAROT cannot be tuned")
    return sum(right) / len(right)


def _name_probabilities(reasoner: Reasoner, scenes: Sequence[Scene]) -> Tensor:
    return torch.cat([reasoner.facts(scene, relations=False).names for scene in scenes])
