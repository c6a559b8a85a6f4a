"""The exact loss on long sums, with the error that all of a batch's digits share taken out first."""

from typing import Any

import torch
from torch import Tensor

from mipll.datasets import Batch
from mipll.losses import semantic_loss
from mipll.training import Objective
from mipll.transitions import Transition

_NEWTON_STEPS = 4
_LONGEST_STEP = 0.5


class CentredSumObjective(Objective):
    """The semantic loss of `sum_of`, after the last layer's bias has moved along the digits' values to its optimum.

    A common error of e per digit puts a sum of M digits off by M e, while the errors that tell images apart add up to
    only √M. Unless it is solved for, Adam sees little but its own last overshoot in that one direction.
    """

    def __init__(self, sigma: Transition) -> None:
        self.sigma = sigma

    def __call__(self, model: Any, batch: Batch) -> Tensor:
        logits = model(batch.inputs)
        with torch.no_grad():
            shift = tilt(logits.flatten(0, 1), batch.targets.float().mean() / self.sigma.arity)
            model.networks[0].head.bias.add_(shift)
        return semantic_loss(logits + shift, batch.targets, self.sigma)


def tilt(logits: Tensor, mean: Tensor) -> Tensor:
    """Return the multiple of the centred class values which, added to each row, brings their expected value to `mean`.

    It leaves the posterior given a sum as it was, so this is where the likelihood of sums with that mean peaks.
    """
    values = torch.arange(logits.shape[1]).to(logits)
    centred, columns, amount = values - values.mean(), logits.T.contiguous(), logits.new_zeros(())
    for _ in range(_NEWTON_STEPS):
        probabilities = (columns + amount * centred[:, None]).softmax(0)
        means = values @ probabilities
        variance = (values.square() @ probabilities - means.square()).mean().clamp(min=1e-3)
        amount += ((mean - means.mean()) / variance).clamp(-_LONGEST_STEP, _LONGEST_STEP)
    return amount * centred
