"""The model of a sample: each position read by its classifier."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mipll.transitions import Transition
from mipll.transitions.batches import Scores
from mipll.transitions.positions import positions_by_classifier


class PerPosition(nn.Module):
    """Maps [batch, arity, …] inputs to the logits that a loss takes.

    Args:
        sigma: Says which classifier reads each position.
        networks: One per classifier, mapping [n, …] inputs to [n, classes] logits.
    """

    def __init__(self, sigma: Transition, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        if len(networks) != len(set(sigma.classifiers)):
            raise ValueError(f"σ has {len(set(sigma.classifiers))} classifiers, but got {len(networks)} networks")
        self.networks = nn.ModuleList(networks)
        self.groups = positions_by_classifier(sigma)

    def forward(self, inputs: Tensor) -> Scores:
        if len(self.networks) == 1:
            return self.networks[0](inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
        logits: dict[int, Tensor] = {}
        for positions, network in zip(self.groups, self.networks, strict=True):
            # Indexing by a list would copy it to the device at every step.
            own = torch.stack([inputs[:, position] for position in positions], 1)
            scores = network(own.flatten(0, 1)).unflatten(0, own.shape[:2])
            logits.update(zip(positions, scores.unbind(1), strict=True))
        return [logits[position] for position in sorted(logits)]
