"""Fits that must reach a known answer, use all the data, and survive Ctrl-C."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mipll.estimators import BagClassifier, CandidateClassifier, fitting, load
from mipll.io import DataWarning

HIV = Path(os.environ.get("MIPLL_DATA", "data/raw"), "hiv", "hivsurv.csv")


@pytest.mark.skipif(not HIV.exists(), reason="needs the HIV surveillance data in MIPLL_DATA")
@pytest.mark.parametrize(
    ("accuracy", "expected", "log_likelihood"),
    [(1.0, [-2.7791, -0.0492, 0.6758], -54.6257), (0.9, [-3.1198, -0.0569, 0.8285], -54.7695)],
)
def test_logistic_regression_reaches_the_maximum_likelihood_of_pooled_tests(accuracy, expected, log_likelihood):
    table = pd.read_csv(HIV)
    X, y = table[["AGE", "EDUC."]], [{result: accuracy, 1 - result: 1 - accuracy} for result in table.groupres]
    model = BagClassifier("any", LogisticRegression(C=np.inf)).fit(X, y, groups=table.gnum)
    np.testing.assert_allclose([*model.estimator_.intercept_, *model.estimator_.coef_[0]], expected, atol=2e-3)
    assert model.score(X, y, table.gnum) * table.gnum.nunique() == pytest.approx(log_likelihood, abs=1e-3)


@pytest.fixture
def wide():
    random = np.random.default_rng(0)
    hidden, bags = random.integers(2, size=800), np.arange(800) // 4
    X = random.normal(size=(800, 40))
    X[:, 7] += 5 * hidden
    return X, hidden, bags, np.bincount(bags, hidden)[bags]


def test_a_pipelines_supervised_step_finds_the_column(wide):
    X, hidden, bags, counts = wide
    model = BagClassifier("count", make_pipeline(SelectKBest(k=1), LogisticRegression())).fit(X, counts, groups=bags)
    assert (model.predict(X) == hidden).mean() > 0.98


@pytest.mark.parametrize(
    "estimator", [None, LogisticRegression(), make_pipeline(TruncatedSVD(3), LogisticRegression())]
)
def test_sparse_rows(wide, estimator, linear):
    X, hidden, bags, counts = wide
    model = BagClassifier("count", estimator, max_rounds=2).fit(csr_array(X), counts, groups=bags)
    assert (model.predict(csr_array(X)) == hidden).mean() > 0.95


@pytest.mark.parametrize("form", ["candidates", "labels", "bags of one"])
def test_known_positives_among_unknown_rows(form, linear):
    random = np.random.default_rng(0)
    hidden = np.arange(600) % 2
    X, y = random.normal(size=(600, 2)) + 6 * hidden[:, None], [1 if row % 6 == 1 else None for row in range(600)]
    with pytest.warns(DataWarning, match="random sample of that class"):
        if form == "candidates":
            model = CandidateClassifier().fit(X, [{0, 1} if each is None else {1} for each in y])
        elif form == "labels":
            model = BagClassifier("count").fit(X, [None] * 600, groups=np.arange(600) // 3, labels=y)
        else:
            model = BagClassifier("any").fit(X, y, groups=np.arange(600))
    assert (model.predict(X) == hidden).mean() > 0.9 and model.label_frequency_[1] == pytest.approx(1 / 3, abs=0.07)


def test_a_class_that_no_label_rules_out_is_refused():
    with pytest.raises(ValueError, match="'a' is a candidate on every row"):
        CandidateClassifier().fit(np.eye(4), ["a|b", "a|c", "a", "a|b"])


def test_every_bag_of_a_large_table_is_trained_on(monkeypatch, linear):
    random, bags, trained = np.random.default_rng(0), np.arange(25_000) // 5, set()
    X, rounds = random.normal(size=(25_000, 2)), fitting.Linear.rounds
    monkeypatch.setattr(
        fitting.Linear, "rounds", lambda self, fold: trained.update(bags[fold.rows]) or rounds(self, fold)
    )
    BagClassifier("count", max_rounds=1).fit(X, np.bincount(bags, X[:, 0] > 0), groups=bags)
    assert len(trained) == 5_000


def test_copied_bags_do_not_flatter_the_held_out_score():
    random = np.random.default_rng(0)
    X, counts = np.tile(random.normal(size=(200, 8)), (4, 1)), np.tile(random.binomial(4, 0.4, 50), 4)
    model = BagClassifier("count", max_rounds=3).fit(X, counts, groups=np.arange(800) // 4)
    assert model.held_out_gain_ < model.held_out_gain_error_


def test_a_real_gain_is_beyond_its_error(wide, linear):
    X, _, bags, counts = wide
    model = BagClassifier("count").fit(X, counts, groups=bags)
    assert model.held_out_gain_ > 5 * model.held_out_gain_error_ > 0


def test_the_score_of_histograms_does_not_depend_on_the_batch(linear):
    random = np.random.default_rng(0)
    hidden, bags = random.integers(6, size=1200), np.arange(1200) // 40
    X, y = (
        np.eye(6)[hidden] + random.normal(size=(1200, 6)),
        np.eye(6, dtype=int)[hidden].reshape(30, 40, 6).sum(1)[bags],
    )
    model = BagClassifier("histogram", max_rounds=1).fit(X, y, groups=bags)
    alone = [model.score(X[bags == bag], y[bags == bag], bags[bags == bag]) for bag in range(30)]
    assert model.score(X, y, bags) == pytest.approx(np.mean(alone))


def test_ctrl_c_keeps_the_learners_so_far(wide, monkeypatch, tmp_path):
    X, hidden, bags, counts = wide
    monkeypatch.setattr(fitting, "Kernel", lambda *_: signal.raise_signal(signal.SIGINT))
    model = BagClassifier("count")
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, counts, groups=bags)
    model.save(tmp_path / "model")
    assert list(model.learners_) == ["linear"] and (load(tmp_path / "model").predict(X) == hidden).mean() > 0.95
