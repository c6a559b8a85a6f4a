"""Opening a saved estimator."""

from os import PathLike
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from mipll.estimators.bag_classifier import BagClassifier
from mipll.estimators.bag_regressor import BagRegressor
from mipll.estimators.candidate_classifier import CandidateClassifier
from mipll.estimators.classifier import as_array
from mipll.estimators.storage import read_state
from mipll.io.bag_values import VALUE_RULES
from mipll.io.columns import CATEGORY

_DAMAGE = (KeyError, IndexError, TypeError, AttributeError, RecursionError, StopIteration, BadZipFile, ZlibError)


def load(path: str | PathLike[str]) -> BagClassifier | BagRegressor | CandidateClassifier:
    """Open an estimator that `save` or `mipll train` wrote, or that skops dumped under 0.2.0. It runs no code."""
    try:
        rule, state = read_state(path)
        model = estimator_for(rule)
        settings = model.get_params().keys() - {"rule", "estimator"}
        model.__dict__.update({name: value for name, value in state.items() if name in settings or _is_fitted(name)})
        encoder, outputs = state["encoder_"], 1 if rule in VALUE_RULES else len(state["classes_"])
        if rule not in VALUE_RULES:
            model.classes_ = as_array(state["classes_"])
        width = len(encoder.means) + len(encoder.gapped)
        width += sum(len(each.categories) + each.code_width for each in encoder.columns if each.kind == CATEGORY)
        width += sum(each.topics.axes.shape[1] for each in encoder.columns if each.topics)
        # Scoring a row checks every array's shape and every tree's indices.
        if model.model_.logits(np.zeros((1, max(width, 1)), np.float32)).shape != (1, outputs):
            raise ValueError("its scores do not fit its classes")
    except (ValueError, *_DAMAGE) as error:
        if isinstance(error, ValueError) and str(path) in str(error):
            raise
        raise ValueError(f"{path} is damaged, or is no model of mipll's default learners: {error}") from error
    return model


def estimator_for(rule: Any) -> Any:
    """Return a default estimator for one of the command's rules, or for an `Aggregate`."""
    if rule in VALUE_RULES:
        return BagRegressor("sum" if rule == "total" else "mean")
    return CandidateClassifier() if rule == "candidates" else BagClassifier(rule)


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
