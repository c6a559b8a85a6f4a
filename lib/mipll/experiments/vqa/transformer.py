"""A small transformer in the style of LXMERT (Tan and Bansal, EMNLP 2019). It is our own, not the published model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mipll.datasets.scenes import Scene
from mipll.experiments.vqa.baselines import KnowledgeEmbedding, probabilities
from mipll.experiments.vqa.perception import PAIR_WIDTH, RARE_LOGIT, ObjectInputs, PairEncoder, mlp
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.query import FUNCTIONS, Query

_WIDTH = 64
_HEADS = 4


class CrossModalTransformer(nn.Module):
    """There is one token per clause and one per object. Each kind attends to its own, and then to the other.

    An object's token starts from its features and from the pairs that it is in, as the other systems encode them.
    Its score is the match of its last state with each clause's.

    Args:
        text_encoder: A pretrained network that reads each clause's words, as in `KnowledgeEmbedding`.
        recency: A clause counts so many times as much as the next. Training has no long query to learn this from.
    """

    def __init__(
        self,
        knowledge: Knowledge,
        inputs: ObjectInputs,
        *,
        width: int = 128,
        text_encoder: str | None = None,
        recency: float = 0.5,
    ) -> None:
        super().__init__()
        self.inputs, self.recency = inputs, recency
        self.features, self.pairs = mlp(inputs.width, width, _WIDTH), PairEncoder(inputs.width)
        self.surroundings = nn.Linear(2 * PAIR_WIDTH, _WIDTH)
        self.arguments = KnowledgeEmbedding(knowledge, _WIDTH, text_encoder)
        self.gains = nn.Parameter(torch.ones(len(FUNCTIONS), _WIDTH))
        self.functions = nn.Parameter(torch.zeros(len(FUNCTIONS), _WIDTH))
        self.object_encoder, self.query_encoder, self.objects_read_query, self.query_reads_objects = (
            _Layer() for _ in range(4)
        )

    def forward(self, scene: Scene, queries: Sequence[Query]) -> Tensor:
        """Return the probability that each object answers each query, of shape [queries, objects]."""
        clauses = [clause for query in queries for clause in reversed(query.clauses)]
        kinds = [FUNCTIONS.index(clause.function) for clause in clauses]
        tokens = self.arguments(clauses) * self.gains[kinds] + self.functions[kinds]
        lengths = [len(query) for query in queries]
        words = nn.utils.rnn.pad_sequence(list(tokens.split(lengths)), batch_first=True)
        # A clause's place counts the clauses after it that have words, so And and Or push nothing into the past.
        flags = [tokens.new_tensor([clause.argument is not None for clause in reversed(q.clauses)]) for q in queries]
        worded = nn.utils.rnn.pad_sequence(flags, batch_first=True)
        weights = worded * self.recency ** (worded.cumsum(1) - 1).clamp(min=0)
        present = torch.arange(max(lengths), device=words.device) < words.new_tensor(lengths)[:, None]
        words = self.query_encoder(words, words, present)

        inputs = self.inputs(scene)
        pairs = self.pairs(inputs, scene.boxes) * (1 - torch.eye(len(scene), device=inputs.device))[..., None]
        objects = (self.features(inputs) + self.surroundings(torch.cat([pairs.amax(0), pairs.amax(1)], dim=1)))[None]
        objects = self.object_encoder(objects, objects)
        objects, words = self.objects_read_query(objects, words, present), self.query_reads_objects(words, objects)
        logits = torch.einsum("qow,qcw,qc->qo", objects, words, weights)
        return probabilities(logits + RARE_LOGIT / 2, self.training)


class _Layer(nn.Module):
    """Attention and an MLP, each added to its input. Both start at zero, which shortens training."""

    def __init__(self) -> None:
        super().__init__()
        self.queries, self.keys_and_values = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH)
        self.output, self.mlp = nn.Linear(_WIDTH, _WIDTH), mlp(_WIDTH, 2 * _WIDTH, _WIDTH)
        self.gates = nn.Parameter(torch.zeros(2))

    def forward(self, tokens: Tensor, context: Tensor, present: Tensor | None = None) -> Tensor:
        """Tokens and context are [queries or 1, length, width], and `present` marks the context that is no padding."""
        parts = self.queries(_normalised(tokens)), *self.keys_and_values(_normalised(context)).chunk(2, dim=-1)
        queries, keys, values = (part.unflatten(-1, (_HEADS, -1)).transpose(1, 2) for part in parts)
        scores = queries @ keys.mT * (_WIDTH / _HEADS) ** -0.5
        if present is not None:
            scores = scores.masked_fill(~present[:, None, None], -torch.inf)
        tokens = tokens + self.gates[0] * self.output((scores.softmax(dim=-1) @ values).transpose(1, 2).flatten(2))
        return tokens + self.gates[1] * self.mlp(_normalised(tokens))


def _normalised(tokens: Tensor) -> Tensor:
    return nn.functional.layer_norm(tokens, [_WIDTH])
