"""All that is known of the rows' labels, and its likelihood under any scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize
from torch import Tensor

from mipll.io.labels import BagLabels, rows_of
from mipll.losses.bags import bag_loss
from mipll.transitions import Aggregate


@dataclass(frozen=True)
class Evidence:
    """The arguments of `bag_loss` but for the logits, which the methods take as [rows, classes] arrays.

    Bags with the same number in `copies` share rows, and so belong on one side of any split.
    """

    rule: Aggregate
    bags: np.ndarray
    results: Any
    labels: np.ndarray | None = None
    copies: np.ndarray | None = None

    @staticmethod
    def from_labels(labels: BagLabels, copies: np.ndarray | None = None) -> "Evidence":
        return Evidence(labels.rule, labels.bags, labels.prepared, labels.known, copies)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def classes(self) -> int:
        return self.rule.classes

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.bags, minlength=len(self))

    @cached_property
    def units(self) -> np.ndarray:
        """For each bag, the number of its group of copies, from 0 and in the order of their first bags."""
        return np.arange(len(self)) if self.copies is None else pd.factorize(self.copies)[0]

    @cached_property
    def prior(self) -> np.ndarray:
        """The likeliest logits that are the same for every row."""

        def objective(logits: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self.loss_and_gradient(np.tile(logits, (len(self.bags), 1)))
            # The small penalty keeps a class that never occurs finite.
            return (loss + 0.05 * logits @ logits) / len(self), (gradient.sum(0) + 0.1 * logits) / len(self)

        return minimize(objective, np.zeros(self.classes), jac=True, method="L-BFGS-B", options={"maxfun": 15}).x

    def of(self, chosen: np.ndarray) -> tuple[np.ndarray, "Evidence"]:
        """Return the rows of some bags, and what is known of them. The bags are numbered as they are listed."""
        rows, bags = rows_of(self.bags, len(self), chosen)
        results = self.results[chosen] if isinstance(self.results, Tensor) else [self.results[bag] for bag in chosen]
        labels = None if self.labels is None else self.labels[rows]
        return rows, Evidence(self.rule, bags, results, labels, None if self.copies is None else self.copies[chosen])

    def log_likelihoods(self, logits: np.ndarray) -> np.ndarray:
        """Return log P(observation, known labels) for each bag."""
        return -self._losses(_as_tensor(logits)).numpy()

    def constant_log_likelihoods(self, logits: np.ndarray) -> np.ndarray:
        """Return the same when every row has these logits."""
        return self.log_likelihoods(np.tile(logits, (len(self.bags), 1)))

    def mean_log_likelihood(self, logits: np.ndarray, row_weights: Any = None) -> float:
        weights = None if row_weights is None else np.bincount(self.bags, row_weights) / self.sizes
        return float(np.average(self.log_likelihoods(logits), weights=weights))

    def loss_and_gradient(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the bags' total loss, and its gradient, which is the probabilities less the posteriors."""
        with torch.inference_mode(False), torch.enable_grad():
            scores = _as_tensor(logits).requires_grad_()
            loss = self._losses(scores).sum()
            return loss.item(), torch.autograd.grad(loss, scores)[0].numpy()

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        weights = _as_tensor(logits).log_softmax(1)
        return self.rule.posterior(weights, torch.from_numpy(self.bags), self.results, labels=self.labels).numpy()

    def _losses(self, logits: Tensor) -> Tensor:
        return bag_loss(logits, torch.from_numpy(self.bags), self.results, self.rule, labels=self.labels)


def _as_tensor(logits: np.ndarray) -> Tensor:
    return torch.from_numpy(np.require(logits, np.float64, ["C", "W"]))
