"""What the neural baselines share, and the module network. It is our own small version, not the published model."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mipll.datasets.scenes import UNKNOWN, Scene
from mipll.datasets.sources import download_folder
from mipll.experiments.vqa.perception import PAIR_WIDTH, RARE_LOGIT, ObjectInputs, PairEncoder, mlp
from mipll.models.backbones import embed_texts
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.query import Clause, Concept, Hop, Junction, Query, Selection

_LARGEST_LOGIT = 15.0


class KnowledgeEmbedding(nn.Module):
    """Embeds a clause's argument. A concept also sums the vectors of the names that the knowledge base gives it.

    So "herbivore" starts near "giraffe", and means something even if no training query mentions it.
    With a `text_encoder`, a projection of that frozen network's features of the argument's words is added.
    """

    members: Tensor
    texts: Tensor

    def __init__(self, knowledge: Knowledge, width: int, text_encoder: str | None = None) -> None:
        super().__init__()
        self._ontology = ontology = knowledge.ontology
        self._concepts = {concept: index for index, concept in enumerate(knowledge.concepts)}
        members = torch.from_numpy(np.stack(list(knowledge.concepts.values()))).float()
        others = len(ontology.attributes) + len(ontology.relations) + 1  # The last row stands for no known word.
        self.register_buffer("members", nn.functional.pad(nn.functional.normalize(members), (0, 0, 0, others)))
        self.names = nn.Parameter(torch.randn(len(ontology.names), width) * 0.1)
        self.words = nn.Parameter(torch.randn(len(self.members), width) * 0.1)
        self.read = None
        if text_encoder:
            concepts = [concept if isinstance(concept, str) else " ".join(concept) for concept in self._concepts]
            texts = [*concepts, *ontology.attributes.classes, *ontology.relations.classes, ""]
            features = embed_texts(texts, text_encoder, store=download_folder() / "features")
            self.register_buffer("texts", features - features.mean(dim=0))
            self.read = nn.Linear(features.shape[1], width, bias=False)

    def forward(self, clauses: Sequence[Clause]) -> Tensor:
        rows = torch.tensor([self._row(*clause) for clause in clauses], dtype=torch.long, device=self.words.device)
        learned = self.words[rows] + self.members[rows] @ self.names
        return learned + self.read(self.texts[rows]) if self.read else learned

    def _row(self, function: str, argument: Concept | None) -> int:
        ontology = self._ontology
        if function == "Find_Attr":
            offset, index = len(self._concepts), ontology.attributes.index(str(argument))
        elif function in ("Relate", "Relate_Reverse"):
            offset, index = len(self._concepts) + len(ontology.attributes), ontology.relations.index(str(argument))
        else:
            offset, index = 0, self._concepts.get(argument or "", UNKNOWN)
        return len(self.words) - 1 if index == UNKNOWN else offset + index


class ModuleNetwork(nn.Module):
    """In the style of RVC (Gao et al., arXiv 1908.02962): one neural module per clause passes on an attention map.

    A filter gates the map by a match of the object with the embedded argument. Relate moves it along pair scores.
    And and Or take the minimum and the maximum.
    """

    def __init__(self, knowledge: Knowledge, inputs: ObjectInputs, *, width: int = 128) -> None:
        super().__init__()
        self.inputs = inputs
        self.objects = mlp(inputs.width, width, PAIR_WIDTH)
        self.pairs = PairEncoder(inputs.width)
        self.arguments = KnowledgeEmbedding(knowledge, PAIR_WIDTH)
        self.match = mlp(PAIR_WIDTH, PAIR_WIDTH, 1)

    def forward(self, scene: Scene, queries: Sequence[Query]) -> Tensor:
        """Return the attention on each object after each query, of shape [queries, objects]."""
        parts = [part for query in queries for part in query.tree.walk()]
        filters = list(dict.fromkeys(clause for part in parts for clause in _filters(part)))
        relations = list(dict.fromkeys(Clause("Relate", hop.relation) for query in queries for hop in query.hops))
        filter_vectors, relation_vectors = self.arguments(filters + relations).split([len(filters), len(relations)])

        inputs = self.inputs(scene)
        products = filter_vectors[:, None] * self.objects(inputs)
        logits = products.sum(dim=-1) + self.match(products)[..., 0] + RARE_LOGIT / 2
        maps = dict(zip(filters, probabilities(logits, self.training), strict=True))
        if relations:
            logits = torch.einsum("sow,rw->rso", self.pairs(inputs, scene.boxes), relation_vectors) + RARE_LOGIT
            odds = logits.clamp(max=_LARGEST_LOGIT).exp() * (1 - torch.eye(len(scene), device=inputs.device))
            maps |= zip(relations, odds if self.training else odds.double(), strict=True)
        everything = inputs.new_ones(len(scene), dtype=inputs.dtype if self.training else torch.float64)

        def attend(selection: Selection) -> Tensor:
            match selection.source:
                case Hop(start, relation, reverse):
                    odds = maps[Clause("Relate", relation)]
                    reached = attend(start) @ (odds.T if reverse else odds)
                    attention = reached / (1 + reached)
                case Junction(left, right, union):
                    attention = (torch.maximum if union else torch.minimum)(attend(left), attend(right))
                case None:
                    attention = everything
            for clause in _filters(selection):
                attention = attention * maps[clause]
            return attention

        return torch.stack([attend(query.tree) for query in queries])


def _filters(selection: Selection) -> list[Clause]:
    concepts = [Clause("Find_Name", concept) for concept in selection.concepts]
    return concepts + [Clause("Find_Attr", attribute) for attribute in selection.attributes]


def probabilities(logits: Tensor, training: bool) -> Tensor:
    """In float32, confident scores would tie at 1 and spoil the ranking."""
    return (logits if training else logits.double()).sigmoid()
