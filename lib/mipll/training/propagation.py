"""Belief propagation between weak labels that share instances."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

RULED_OUT = -30.0  # nats; finite, so that a message can be taken back

Factor = tuple[Tensor, Callable[[Tensor], Tensor]]
"""The instances of some weak labels, and a map from log-probabilities of those instances to their posteriors."""


def propagate(beliefs: Tensor, factors: Sequence[Factor], rounds: Iterable[int], settled: float) -> list[Tensor]:
    """Update the [instances, classes] log-priors in place, until no probability moves by `settled` in a round.

    Each factor in turn hears what all the others believe, and sends each class's log-likelihood back. Those messages
    are returned. The beliefs are exact if the weak labels and their instances form no cycle.
    """
    messages = [beliefs.new_zeros(*instances.shape, beliefs.shape[1]) for instances, _ in factors]
    for _ in rounds:
        before = beliefs.softmax(1)
        for number, (instances, posterior) in enumerate(factors):
            others = heard(beliefs[instances], messages[number])
            likelihoods = posterior(others).log() - others
            # A label that is impossible says nothing.
            said = (likelihoods - likelihoods.amax(-1, keepdim=True)).nan_to_num().clamp(min=RULED_OUT)
            beliefs.index_add_(0, instances.flatten(), (said - messages[number]).flatten(0, -2))
            messages[number] = said
        if (beliefs.softmax(1) - before).abs().max() < settled:
            break
    return messages


def heard(beliefs: Tensor, messages: Tensor) -> Tensor:
    """Return the log-probabilities that a factor hears: the beliefs without its own messages."""
    return torch.log_softmax(beliefs - messages, -1).clamp(min=RULED_OUT)
