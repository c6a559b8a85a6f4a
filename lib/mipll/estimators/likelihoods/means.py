"""A bag's mean of real values is normal around the mean of its rows' predictions."""

import numpy as np

from mipll.estimators.likelihoods.base import Dispersion, Likelihood
from mipll.io.bag_values import BagValues


class NormalMeans(Likelihood):
    """Its variance is noise² / size + spread². All are in the units of the standardised labels."""

    def __init__(self, labels: BagValues, dispersion: Dispersion) -> None:
        self.labels, self.means = labels, (labels.means - labels.centre) / labels.scale
        self.variances = dispersion.variances_of_means(labels.sizes)

    def residuals(self, logits: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self.means - self.labels.totals(logits[:, 0]) / self.labels.sizes)

    def solve(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, residuals = self.labels, self.residuals(logits)
        values = -(residuals**2 / self.variances + np.log(2 * np.pi * self.variances)) / 2
        slopes = -(residuals / self.variances / labels.sizes)[labels.bags] * labels.row_sizes
        return np.where(np.isnan(self.means), 0, values), slopes[:, None]

    def posterior(self, logits: np.ndarray) -> np.ndarray:
        return logits + self.residuals(logits)[self.labels.bags, None]
