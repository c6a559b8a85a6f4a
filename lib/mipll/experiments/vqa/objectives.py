"""Learning from answers with the common trainer, and measuring recall."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mipll.datasets.scenes import UNKNOWN, Scene
from mipll.experiments.vqa.perception import Reasoner
from mipll.experiments.vqa.questions import Questions
from mipll.training import Objective
from mipll.vqa.metric import recall_at_k
from mipll.vqa.query import Query

Scorer = Callable[[Scene, Sequence[Query]], Tensor]

_MARGIN = 1e-6


@dataclass(frozen=True)
class QuestionSamples:
    """Samples for `training.train`. One sample is a scene with all its queries, which share its perception."""

    questions: Sequence[Questions]

    def __len__(self) -> int:
        return len(self.questions)

    def to(self, device: torch.device) -> "QuestionSamples":
        def moved(asked: Questions) -> Questions:
            scene = replace(asked.scene, features=asked.scene.features.to(device), boxes=asked.scene.boxes.to(device))
            return Questions(scene, asked.queries, asked.answers.to(device))

        return QuestionSamples([moved(asked) for asked in self.questions])

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[list[Questions]]:
        for rows in torch.randperm(len(self), generator=generator).split(batch_size):
            yield [self.questions[row] for row in rows.tolist()]


class AnswerObjective(Objective):
    """Binary cross-entropy between each object's answer probability and the answer. It reads no label."""

    def __call__(self, model: nn.Module, batch: list[Questions]) -> Tensor:
        predicted = torch.cat([model(asked.scene, asked.queries).flatten() for asked in batch])
        answers = torch.cat([asked.answers.flatten() for asked in batch]).to(predicted)
        # Squeezing into the open interval keeps the loss finite and, unlike clamping, keeps its gradient.
        return functional.binary_cross_entropy(predicted * (1 - 4 * _MARGIN) + _MARGIN, answers, reduction="none")


class ObjectLabelObjective(Objective):
    """Direct supervision of a `Reasoner`'s name and attribute heads, which VQAR does not allow itself."""

    def __call__(self, model: nn.Module, batch: list[Questions]) -> Tensor:
        assert isinstance(model, Reasoner)
        scenes = [asked.scene for asked in batch]
        names, attributes = model.object_logits(torch.cat([model.inputs(scene) for scene in scenes]))
        true_names = torch.as_tensor(np.concatenate([scene.graph.names for scene in scenes]), device=names.device)
        true_attributes = attributes.new_tensor(np.concatenate([scene.graph.attributes for scene in scenes]))
        name_losses = functional.cross_entropy(names, true_names, ignore_index=UNKNOWN, reduction="none")
        attribute_losses = functional.binary_cross_entropy_with_logits(attributes, true_attributes, reduction="none")
        return name_losses + attribute_losses.sum(dim=1)


@torch.no_grad()
def measure_recall(scorer: Scorer, questions: Sequence[Questions], *, ks: Sequence[int] = (1, 5)) -> dict[int, Tensor]:
    """Return each query's Recall@k, for each k."""
    scored = [(scorer(asked.scene, asked.queries), asked.answers) for asked in questions]
    return {k: torch.cat([recall_at_k(*pair, k=k) for pair in scored]) for k in ks}


def random_scorer(scene: Scene, queries: Sequence[Query]) -> Tensor:
    """Tie all objects, so that `recall_at_k` gives the expected recall of a random ranking."""
    return torch.zeros(len(queries), len(scene))


def argmax_scorer(reasoner: Reasoner) -> Scorer:
    """Return a scorer that takes the reasoner's most likely facts as certain."""

    def score(scene: Scene, queries: Sequence[Query]) -> Tensor:
        graph = reasoner.facts(scene).most_likely()
        return torch.from_numpy(np.stack([reasoner.knowledge.answer(query, graph) for query in queries])).float()

    return score
