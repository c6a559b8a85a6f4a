"""The three perception heads, and the system that reasons over their output."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mipll.datasets.scenes import Scene
from mipll.vqa.facts import Facts
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.program import answer_all
from mipll.vqa.query import Query

DEFAULT_TOP_K = 5

PAIR_WIDTH = 64
# Most attributes and relations do not hold. Starting there also keeps a disjunction over all pairs from saturating.
RARE_LOGIT = -4.0
_SMALLEST_SIDE = 1e-3
_PAIR_GEOMETRY = 10


class ObjectInputs(nn.Module):
    """What every system reads of an object: its features and its box, standardised on the training scenes.

    With `pixels=False` it is the box alone.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, training: Sequence[Scene], *, pixels: bool = True, dropout: float = 0.0) -> None:
        super().__init__()
        self.pixels, self.dropout = pixels, nn.Dropout(dropout)
        rows = torch.cat([self._raw(scene) for scene in training])
        deviation = rows.std(dim=0)
        self.width = rows.shape[1]
        self.register_buffer("mean", rows.mean(dim=0))
        # The floor stops a nearly constant input, such as a corner pixel, from being blown up.
        self.register_buffer("scale", deviation.clamp(min=deviation.mean().item()))

    def forward(self, scene: Scene) -> Tensor:
        return self.dropout((self._raw(scene) - self.mean) / self.scale)

    def _raw(self, scene: Scene) -> Tensor:
        box = torch.cat([scene.boxes, _sides(scene.boxes).log()], dim=1)
        return torch.cat([scene.features, box], dim=1) if self.pixels else box


class PairEncoder(nn.Module):
    """An MLP over two objects' inputs and their boxes' relative position: [subjects, objects, PAIR_WIDTH]."""

    def __init__(self, input_width: int) -> None:
        super().__init__()
        # A linear layer on a concatenated pair is a sum of two, which is computed once per object.
        self.ends = nn.Linear(input_width, 2 * PAIR_WIDTH, bias=False)
        nn.init.zeros_(self.ends.weight)
        self.geometry = nn.Linear(_PAIR_GEOMETRY, PAIR_WIDTH)
        self.mix = nn.Sequential(nn.ReLU(), nn.Linear(PAIR_WIDTH, PAIR_WIDTH), nn.ReLU())

    def forward(self, inputs: Tensor, boxes: Tensor) -> Tensor:
        # Hundreds of features would drown the ten numbers of geometry if they were not scaled down.
        subjects, objects = (self.ends(inputs) * inputs.shape[1] ** -0.5).chunk(2, dim=1)
        return self.mix(subjects[:, None] + objects + self.geometry(pair_geometry(boxes)))


class Reasoner(nn.Module):
    """Three MLP heads turn a scene into probabilistic facts, and Datalog answers queries from them.

    Args:
        knowledge: Fixes the heads' classes, and supplies the rules.
        inputs: Reads the objects.
        width: Of the name and attribute heads' hidden layer.
        top_k: As in `answer_probabilities`.

    Reference: Tsamoura, Lee and Urbani, SIGMOD 2023; the heads are those of Huang et al., NeurIPS 2021.
    """

    def __init__(
        self, knowledge: Knowledge, inputs: ObjectInputs, *, width: int = 128, top_k: int | None = DEFAULT_TOP_K
    ) -> None:
        super().__init__()
        self.knowledge, self.inputs, self.top_k = knowledge, inputs, top_k
        ontology = knowledge.ontology
        self.name_head = mlp(inputs.width, width, len(ontology.names))
        self.attribute_head = mlp(inputs.width, width, len(ontology.attributes))
        self.pairs = PairEncoder(inputs.width)
        self.relation_head = nn.Linear(PAIR_WIDTH, len(ontology.relations))

    def object_logits(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of the names and of the attributes."""
        return self.name_head(inputs), self.attribute_head(inputs) + RARE_LOGIT

    def facts(self, scene: Scene, *, relations: bool = True) -> Facts:
        """Return what the heads see. With `relations=False` the costly pairs are skipped, and no relation holds."""
        inputs, count = self.inputs(scene), len(scene)
        # Ranking needs the digits of probabilities near 1; training does not.
        dtype = inputs.dtype if self.training else torch.float64
        names, attributes = (logits.to(dtype) for logits in self.object_logits(inputs))
        edges = names.new_zeros(()).expand(count, count, self.relation_head.out_features)
        if relations:
            logits = self.relation_head(self.pairs(inputs, scene.boxes)).to(dtype) + RARE_LOGIT
            with_none = nn.functional.pad(logits, (0, 1)).softmax(dim=-1)
            edges = with_none[..., :-1] * (1 - torch.eye(count, device=inputs.device))[..., None]
        return Facts(names.softmax(dim=-1), attributes.sigmoid(), edges)

    def forward(self, scene: Scene, queries: Sequence[Query]) -> Tensor:
        """Return the probability that each object answers each query, of shape [queries, objects]."""
        facts = self.facts(scene, relations=any(query.hops for query in queries))
        return answer_all(queries, facts, self.knowledge, self.top_k)


def mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


def pair_geometry(boxes: Tensor) -> Tensor:
    """Describe where each object lies from each subject: [subjects, objects, 10]."""
    sides, centres = _sides(boxes), (boxes[:, :2] + boxes[:, 2:]) / 2
    offset = centres - centres[:, None]
    in_box_units = (2 * offset / (sides + sides[:, None])).clamp(-4, 4)
    shared = (boxes[:, 2:].minimum(boxes[:, None, 2:]) - boxes[:, :2].maximum(boxes[:, None, :2])).clamp(min=0)
    covered = torch.stack([(shared / sides).prod(dim=-1), (shared / sides[:, None]).prod(dim=-1)], dim=-1)
    return torch.cat([offset, in_box_units, in_box_units.abs(), (sides / sides[:, None]).log(), covered], dim=-1)


def _sides(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).clamp(min=_SMALLEST_SIDE)
