"""A classifier together with the unknown parts of σ."""

import torch
from torch import Tensor, nn

from mipll.transitions import Transition


class WithUnknowns(nn.Module):
    """Maps [batch, M, …] inputs to the 2M logits of a family from `tasks.families`.

    Each unknown has a learned distribution that reads no input, so the semantic loss trains it with the network.

    Args:
        family: Its positions alternate between an unknown and a label.
        network: Maps [n, …] inputs to [n, classes] logits.
        pace: Scales the unknowns' logits. Adam moves every parameter alike, and a lone logit has further to go.
    """

    def __init__(self, family: Transition, network: nn.Module, *, pace: float = 30.0) -> None:
        super().__init__()
        self.network, self.pace = network, pace
        self.unknowns = nn.Parameter(torch.zeros(family.arity // 2, family.classes[0]))

    def beliefs(self) -> Tensor:
        """Return the [M, choices] probabilities of each unknown's choices."""
        return (self.pace * self.unknowns.detach()).softmax(1)

    def forward(self, inputs: Tensor) -> list[Tensor]:
        labels = self.network(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
        unknowns = (self.pace * self.unknowns).expand(len(inputs), -1, -1)
        return [logits for pair in zip(unknowns.unbind(1), labels.unbind(1), strict=True) for logits in pair]
