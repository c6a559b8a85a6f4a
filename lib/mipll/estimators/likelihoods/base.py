"""What every likelihood answers, and the plain one of independent rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.io.labels import BagLabels, allowing
from mipll.losses.bags import bag_loss


class Dispersion(NamedTuple):
    """How far labels scatter beyond what the rows' logits say.

    Attributes:
        spread: The standard deviation of the hidden shift that all rows of a bag share.
        noise: That of a single row's real value.
        only_size: The size of all the training bags of real values, if they had one. A shift then cannot be told from
            noise, so a larger bag's mean is taken to be no surer than theirs.
    """

    spread: float = 0.0
    noise: float = 1.0
    only_size: float = 0.0

    def variances_of_means(self, sizes: np.ndarray) -> np.ndarray:
        return self.noise**2 / np.minimum(sizes, self.only_size or np.inf) + self.spread**2


class Likelihood(ABC):
    """A function of [rows, classes] logits, which are a single column of predictions for real values."""

    @property
    def exact(self) -> bool:
        return True

    @abstractmethod
    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each bag's log-likelihood, and the gradient of their negated sum."""

    @abstractmethod
    def posterior(self, logits: np.ndarray) -> np.ndarray:
        """Return each row's class probabilities, or its expected value, given the labels."""


@dataclass(eq=False)
class IndependentRows(Likelihood):
    """`bag_loss`."""

    labels: BagLabels

    @property
    def exact(self) -> bool:
        return self.labels.rule.exact

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels = self.labels
        with torch.inference_mode(False), torch.enable_grad():
            scores = as_tensor(logits).requires_grad_()
            losses = bag_loss(scores, torch.from_numpy(labels.bags), labels.prepared, labels.rule, labels=labels.known)
            return -losses.detach().numpy(), torch.autograd.grad(losses.sum(), scores)[0].numpy()

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        labels, weights = self.labels, as_tensor(logits).log_softmax(1)
        return labels.rule.posterior(
            weights, torch.from_numpy(labels.bags), labels.prepared, labels=labels.known
        ).numpy()


class Candidates(Likelihood):
    """Bags of one row, each with a likelihood for every class. It equals `IndependentRows`, and is quicker."""

    def __init__(self, labels: BagLabels) -> None:
        allowed = 0 if labels.known is None else allowing(labels.known, len(labels.classes))
        self.logs, self.order = (labels.prepared[labels.bags].log() + allowed).T.contiguous(), labels.order

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = as_tensor(logits).T.contiguous().log_softmax(0)
        values = (joint := own + self.logs).logsumexp(0)
        return values.numpy()[self.order], (own.exp() - joint.softmax(0)).T.numpy()

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        return (as_tensor(logits).T + self.logs).softmax(0).T.contiguous().numpy()


def as_tensor(logits: np.ndarray) -> Tensor:
    return torch.from_numpy(np.require(logits, np.float64, ["C", "W"]))


def softmax(logits: np.ndarray) -> np.ndarray:
    """NumPy reduces short rows several times more slowly."""
    return as_tensor(logits).T.contiguous().softmax(0).T.contiguous().numpy()


def of_second_class(values: np.ndarray, total: float = 0.0) -> np.ndarray:
    """Return two columns that add up to `total`, given the second."""
    return np.stack([total - values, values], 1)
