import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from torch import nn

from mipll.estimators import STORED_TYPES, BagClassifier, CandidateClassifier
from mipll.estimators.evidence import Evidence
from mipll.estimators.forest import out_of_bag
from mipll.estimators.selection import split
from mipll.io.labels import read_labels


def counts(hidden, bags):
    return np.bincount(bags, hidden)[bags]


@pytest.fixture(scope="module")
def ring():
    """A disc inside a ring, which no linear model separates, and the default's fit to counts of it."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1000, 2)), columns=["x", "y"])
    hidden, bags = (np.hypot(table["x"], table["y"]) < 1).to_numpy(), np.arange(400) // 4
    table["site"] = random.choice(["north", "south", None], 1000)
    model = BagClassifier("count", max_rounds=3).fit(table[:400], counts(hidden[:400], bags), groups=bags)
    return model, table[400:], hidden[400:]


def test_the_default_leans_on_the_learners_that_fit(ring):
    model, table, hidden = ring
    assert np.mean(model.predict(table) == hidden) > 0.9
    assert model.learners_["boosted trees"]["log_likelihood"] > model.learners_["linear"]["log_likelihood"] + 0.2


def test_the_default_is_stored_by_pickle_and_as_plain_data(ring):
    notes = [[f"row {row} of shift s{row % 2} by team t{row % 5}"] for row in range(100, 120)]
    reader = CandidateClassifier(max_rounds=1, backbone="tfidf").fit(notes, ["day", "night"] * 10)
    assert reader.encoder_.columns[0].topics
    for model, table in (ring[:2], (reader, notes)):
        for again in (pickle.loads(pickle.dumps(model)), skops.io.loads(skops.io.dumps(model), trusted=STORED_TYPES)):
            np.testing.assert_array_equal(again.predict_proba(table), model.predict_proba(table))


def test_held_out_bags_show_that_noise_predicts_nothing():
    random = np.random.default_rng(0)
    X, bags = random.normal(size=(320, 30)), np.arange(320) // 4
    model = BagClassifier("count", max_rounds=2).fit(X, counts(random.random(320) < 0.4, bags), groups=bags)
    assert model.held_out_log_likelihood_ < model.baseline_log_likelihood_ + 0.05


def test_the_seed_alone_decides_the_fit_and_two_bags_are_enough():
    def fit(seed):
        model = BagClassifier("count", max_rounds=1, random_state=seed)
        return model.fit(np.eye(5), [0, 0, 2, 2, 2], groups=[0, 0, 1, 1, 1]).predict_proba(np.eye(5))

    state = torch.get_rng_state()
    with torch.no_grad():
        first = fit(0)
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(1)
    assert np.array_equal(first, fit(0)) and not np.array_equal(first, fit(1))


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_folds_keep_bags_whole_and_their_results_with_them(blobs, count):
    _, hidden, bags = blobs
    folds, held = split(Evidence(read_labels("sum", counts(hidden, bags), bags, classes=3)), count, 0)
    for fold in folds:
        assert not set(bags[fold.rows]) & set(bags[fold.held_rows])
        assert np.bincount(fold.evidence.bags, hidden[fold.rows]).tolist() == fold.evidence.labels.observations
    held_rows = np.concatenate([fold.held_rows for fold in folds])
    assert np.bincount(held.bags, hidden[held_rows]).tolist() == held.labels.observations


def test_the_forests_e_step_ignores_a_rows_own_bag():
    leaves, bags, targets = np.zeros((4, 50), int), np.array([0, 0, 1, 1]), np.eye(2)[[0, 0, 1, 1]]
    np.testing.assert_allclose(out_of_bag(leaves, bags, targets), 1 - targets, atol=0.01)


@pytest.mark.parametrize(
    "estimator",
    [RandomForestClassifier(10), HistGradientBoostingClassifier(max_iter=15, max_bins=32), RidgeClassifier()],
    ids=str,
)
def test_a_classifier_that_memorises_or_gives_only_margins_still_learns(blobs, estimator):
    X, hidden, bags = blobs
    model = BagClassifier("count", estimator, max_rounds=3).fit(X, counts(hidden == 2, bags), groups=bags)
    assert np.mean(model.predict(X) == (hidden == 2)) > 0.93
    assert np.array_equal(model.estimator_.predict(X), model.predict(X)) and not hasattr(estimator, "classes_")


def test_a_pipeline_reads_x_as_it_is():
    texts, y = ["meow purr", "woof bark", "purr hiss", "bark growl"] * 5, ["cat", "dog", None, None] * 5
    model = CandidateClassifier(make_pipeline(CountVectorizer(), MultinomialNB()), max_rounds=1).fit(texts, y)
    assert model.predict(["purr", "woof"]).tolist() == ["cat", "dog"]


def test_a_module_reads_any_shape_and_is_left_as_it_was(blobs):
    X, hidden, bags = blobs
    torch.manual_seed(0)
    module = nn.Sequential(nn.Flatten(), nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))
    before, images = copy.deepcopy(module.state_dict()), torch.tensor(X)[:, None, None]
    model = BagClassifier("count", module, max_rounds=1).fit(images, counts(hidden == 2, bags), groups=bags)
    assert np.mean(model.predict(images) == (hidden == 2)) > 0.9
    assert all(torch.equal(before[name], values) for name, values in module.state_dict().items())


@pytest.mark.parametrize(
    ("estimator", "message"),
    [(KNeighborsClassifier(), "takes sample_weight"), ("trees", "torch module"), (nn.LazyLinear(1), "2 logits")],
)
def test_an_unusable_estimator_says_why(estimator, message):
    with pytest.raises(ValueError, match=message):
        CandidateClassifier(estimator).fit(np.eye(4, dtype=int), [0, 1, 0, 1])
