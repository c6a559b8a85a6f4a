import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mipll.estimators import BagClassifier, BagRegressor, CandidateClassifier


class SingleRows(BagClassifier):
    """scikit-learn's checks pass no bags, so here each row is its own."""

    def _column(self, X, setting, given):
        return np.arange(self._as_rows(X).shape[0]) if setting == "bag_column" else given


def inapplicable(estimator):
    return {"check_supervised_y_2d": "a column of labels is accepted without a warning"}


@parametrize_with_checks(
    [
        CandidateClassifier(LogisticRegression(), max_rounds=1),
        SingleRows("present", LogisticRegression(), max_rounds=1),
    ],
    expected_failed_checks=inapplicable,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("routed", [True, False])
def test_a_grid_search_over_whole_bags_prefers_the_likelier_model(blobs, routed):
    X, hidden, bags = blobs
    model = BagClassifier("count", LogisticRegression(), max_rounds=1)
    if routed:
        model, name = make_pipeline(StandardScaler(), model), "bagclassifier__estimator__C"
    else:
        X, model, name = (
            pd.DataFrame(X, columns=["a", "b"]).assign(lot=bags),
            model.set_params(bag_column="lot"),
            "estimator__C",
        )
    with sklearn.config_context(enable_metadata_routing=routed):
        search = GridSearchCV(model, {name: [1e-6, 1.0]}, cv=GroupKFold(2), error_score="raise")
        search.fit(X, np.bincount(bags, hidden == 2)[bags], groups=bags)
    assert search.best_params_ == {name: 1.0} and np.mean(search.predict(X) == (hidden == 2)) > 0.9
    assert search.best_estimator_.n_features_in_ == 2


@pytest.mark.parametrize("kind", [BagClassifier, BagRegressor])
def test_permutation_importance_finds_the_column_and_leaves_the_bags_alone(kind, linear):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"]).assign(
        lot=np.arange(400) // 4
    )
    y = (table["b"] > 0).groupby(table["lot"]).transform("sum")
    model = kind("count" if kind is BagClassifier else "sum", bag_column="lot").fit(table, y)
    noise, signal, lot = permutation_importance(model, table, y, n_repeats=2, random_state=0).importances_mean
    assert signal > 10 * abs(noise) and lot == 0
    with pytest.raises(ValueError, match="disagrees"):
        model.score(table.assign(lot=table.index % 100), y)


def test_a_grid_search_takes_sets_of_candidates(blobs):
    X, hidden, _ = blobs
    y = [{label, (label + 1 + row % 2) % 3} for row, label in enumerate(hidden)]
    model = CandidateClassifier(LogisticRegression(), max_rounds=1)
    assert GridSearchCV(model, {"estimator__C": [1e-6, 1.0]}, cv=2).fit(X, y).best_params_ == {"estimator__C": 1.0}
