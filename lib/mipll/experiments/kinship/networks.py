"""Networks from a batch to the answers' log probabilities, [chains, relations]. Both start with the same encoder."""

import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from mipll.experiments.kinship.tokens import ROLES, ChainBatch
from mipll.tasks.kinship import RELATIONS, answer_log_probabilities
from mipll.training import Objective


class PassageEncoder(nn.Module):
    """An LSTM in each direction over a passage's frozen features, with its two people marked: [passages, width]."""

    def __init__(self, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.width, self.dropout = 2 * width, nn.Dropout(dropout)
        self.project, self.roles = nn.Linear(features, width), nn.Embedding(len(ROLES), width)
        self.directions = nn.ModuleList(nn.LSTM(width, width) for _ in range(2))

    def forward(self, batch: ChainBatch) -> Tensor:
        tokens = self.dropout(self.project(batch.features)) + self.roles(batch.roles)
        lengths = torch.tensor(batch.lengths, device=tokens.device)
        starts, order = lengths.cumsum(0) - lengths, lengths.argsort()
        pooled = []
        # Padding is several times quicker than packing on a CPU, and passages of like length need little of it.
        for group in order.chunk(3):
            steps = torch.arange(int(lengths[group].max()), device=tokens.device)[:, None]
            last = lengths[group] - 1
            both_ways = steps.minimum(last), (last - steps).clamp(min=0)
            read = [
                lstm(tokens[starts[group] + places])[0].masked_fill((steps > last)[..., None], -1).amax(dim=0)
                for lstm, places in zip(self.directions, both_ways, strict=True)
            ]
            pooled.append(torch.cat(read, dim=1))
        return self.dropout(torch.cat(pooled)[order.argsort()])


class DatalogReasoner(nn.Module):
    """Each passage gives a relation's probabilities, and Datalog gives the answer's."""

    def __init__(self, encoder: PassageEncoder) -> None:
        super().__init__()
        self.encoder, self.head = encoder, nn.Linear(encoder.width, len(RELATIONS))

    def forward(self, batch: ChainBatch) -> Tensor:
        links = self.head(self.encoder(batch)).double().softmax(dim=1)
        hops = torch.tensor(batch.hops, device=links.device)
        starts, answers = hops.cumsum(0) - hops, links.new_empty(len(hops), len(RELATIONS))
        for count in set(batch.hops):
            rows = starts[hops == count, None] + torch.arange(count, device=links.device)
            answers[hops == count] = answer_log_probabilities(links[rows])
        return answers


class EndToEnd(nn.Module):
    """In place of the rules, a GRU in each direction runs over the chain's passages."""

    def __init__(self, encoder: PassageEncoder) -> None:
        super().__init__()
        self.encoder, self.head = encoder, nn.Linear(2 * encoder.width, len(RELATIONS))
        self.compose = nn.GRU(encoder.width, encoder.width, bidirectional=True)

    def forward(self, batch: ChainBatch) -> Tensor:
        _, ends = self.compose(rnn.pack_sequence(list(self.encoder(batch).split(batch.hops)), enforce_sorted=False))
        return self.head(torch.cat([*ends], dim=1)).log_softmax(dim=1)


class AnswerObjective(Objective):
    """The answer's negative log likelihood."""

    def __call__(self, model: nn.Module, batch: ChainBatch) -> Tensor:
        return nn.functional.nll_loss(model(batch), batch.answers, reduction="none")
