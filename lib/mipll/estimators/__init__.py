"""Learn from a table of weak labels with `fit` and `predict`, in scikit-learn's manner."""

from mipll.estimators.bag_classifier import BagClassifier
from mipll.estimators.bag_regressor import BagRegressor
from mipll.estimators.candidate_classifier import CandidateClassifier
from mipll.estimators.loading import load
from mipll.estimators.storage import STORED_TYPES

__all__ = ["STORED_TYPES", "BagClassifier", "BagRegressor", "CandidateClassifier", "load"]
