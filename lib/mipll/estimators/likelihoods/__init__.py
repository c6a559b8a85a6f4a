"""The one likelihood of weak labels, put together from the parts that the labels need."""

from mipll.estimators.likelihoods.base import Dispersion, Likelihood
from mipll.estimators.likelihoods.building import can_shift, likelihood_of

__all__ = ["Dispersion", "Likelihood", "can_shift", "likelihood_of"]
