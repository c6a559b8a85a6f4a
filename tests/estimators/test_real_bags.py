"""Shifts, frequencies, subgroups, imperfect tests, shared items, real values and lists of bags, through `fit`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

from mipll import diagnostics
from mipll.estimators import BagClassifier, BagRegressor, CandidateClassifier, load
from mipll.estimators.false_candidates import look_even
from mipll.experiments.readers import weak_tables
from mipll.io import DataWarning

LITERACY = Path(os.environ.get("MIPLL_DATA", "data/raw"), "literacy", "census.txt")


def shifted_lots(random, count, spread, size=40):
    X, lots = random.normal(size=(count * size, 2)), np.arange(count * size) // size
    hidden = random.random(len(X)) < expit(1.5 * X[:, 0] - 0.5 + spread * random.normal(size=count)[lots])
    return X, np.bincount(lots, hidden).astype(int), lots


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("spread", [0, 1])
def test_intervals_of_counts_hold_with_and_without_a_shift(spread, estimator, linear):
    random = np.random.default_rng(0)
    model = BagClassifier("count", estimator, max_rounds=4).fit(*shifted_lots(random, 400, spread))
    X, counts, lots = shifted_lots(random, 3_000, spread)
    at_most, ends = model.predict_bag_proba(X, lots).cumsum(axis=1), model.predict_bag_intervals(X, lots)
    for lower, upper in (((at_most < 0.05).sum(axis=1), (at_most < 0.95).sum(axis=1)), (ends.lower, ends.upper)):
        assert 0.86 <= np.mean((lower <= counts) & (counts <= upper)) <= 0.95
    assert model.shift_spread_ == pytest.approx(spread, rel=0.35)


def test_histograms_get_a_shift_too(linear):
    random, lots = np.random.default_rng(0), np.arange(9_000) // 30
    X = random.normal(size=(9_000, 3))
    hidden = (X + random.normal(size=(300, 3))[lots] * 0.7 + random.gumbel(size=X.shape)).argmax(1)
    counts = np.eye(3, dtype=int)[hidden].reshape(300, 30, 3).sum(1)
    model = BagClassifier("histogram").fit(X[:4_500], counts[:150], lots[:4_500])
    ends = model.predict_bag_intervals(X[4_500:], lots[4_500:])[1]
    assert not model.exact_ and 0.84 < np.mean((ends.lower <= counts[150:, 1]) & (counts[150:, 1] <= ends.upper)) < 0.97


@pytest.mark.skipif(not LITERACY.exists(), reason="needs the literacy data in MIPLL_DATA")
@pytest.mark.parametrize("with_make_up", [False, True])
def test_literacy_by_group_from_the_counties_rates(with_make_up, linear):
    table, counties, rates, hidden = weak_tables.load("literacy_black")
    share = (table.people / table.people.groupby(counties).transform("sum")).to_numpy()[counties]
    X = table[["group"]].assign(share=share) if with_make_up else table[["group"]]
    given = {"X": X, "y": rates, "groups": counties, "frequencies": table.people}
    with pytest.warns(DataWarning, match="'share'.*make-up") if with_make_up else np.errstate():
        model = BagClassifier("proportion").fit(**given)
    overall, by_county = model.rates(**given, by="group"), model.rates(**given, by=["group", counties])
    np.testing.assert_allclose(overall.rate, [0.675, 0.935], atol=0.04)
    assert (overall.least < [0.675, 0.935]).all() and (overall.most > [0.675, 0.935]).all()
    errors = (by_county.rate - hidden).abs().groupby("group").mean()
    assert (errors < [0.08, 0.025]).all()


def counties(random, count, mixed):
    first = random.integers(50, 950, count) if mixed else np.full(count, 500)
    table = pd.DataFrame({"group": ["a", "b"] * count, "people": np.column_stack([first, 1_000 - first]).ravel()})
    ids = np.arange(2 * count) // 2
    positive = random.binomial(table.people, expit(np.tile([1.0, -1.0], count) + 0.4 * random.normal(size=count)[ids]))
    truth = pd.Series(positive).groupby(table.group).sum() / table.groupby("group").people.sum()
    return {"X": table[["group"]], "y": np.bincount(ids, positive), "groups": ids, "frequencies": table.people}, truth


@pytest.mark.parametrize("mixed", [True, False])
def test_an_interval_is_narrow_only_where_the_make_up_varies(mixed, linear):
    given, truth = counties(np.random.default_rng(0), 200, mixed)
    rates = BagClassifier("count").fit(**given).rates(**given, by="group")
    assert ((rates.lower <= truth) & (truth <= rates.upper)).all()
    assert ((rates.upper - rates.lower < 0.08) == mixed).all()


def test_the_bounds_of_one_county(linear):
    model = BagClassifier("count").fit(**counties(np.random.default_rng(0), 40, True)[0])
    rates = model.rates(pd.DataFrame({"group": ["a", "b"]}), [900], [0, 0], by="group", frequencies=[800, 200])
    np.testing.assert_allclose(rates[["least", "most"]], [[0.875, 1], [0.5, 1]])
    assert rates.rate @ [0.8, 0.2] == pytest.approx(0.9)


def test_a_bags_own_column_is_an_ordinary_feature_unless_it_follows_the_make_up(linear, recwarn):
    random, lots = np.random.default_rng(0), np.arange(800) // 4
    X = pd.DataFrame({"width": random.normal(size=800), "heat": random.normal(size=200)[lots]})
    hidden = X.width + X.heat > 0
    model = BagClassifier("count").fit(X, np.bincount(lots, hidden), lots)
    assert (model.predict(X) == hidden).mean() > 0.95 and not [w for w in recwarn if w.category is DataWarning]


def test_a_weight_counts_as_that_many_bags():
    X, counts, lots = shifted_lots(np.random.default_rng(0), 30, 0, size=3)
    weights, again = np.arange(30) % 3, np.arange(30).repeat(np.arange(30) % 3)
    weighted = BagClassifier("count", LogisticRegression()).fit(X, counts, lots, sample_weight=weights)
    repeated = BagClassifier("count", LogisticRegression()).fit([X[lots == lot] for lot in again], counts[again])
    np.testing.assert_allclose(weighted.estimator_.coef_, repeated.estimator_.coef_, atol=1e-3)


def test_the_default_ignores_bags_of_little_weight():
    random, lots = np.random.default_rng(0), np.arange(600) // 3
    X, is_true = random.normal(size=(600, 2)), np.arange(200) % 2 == 0
    counts = np.bincount(lots, (X[:, 0] > 0) == is_true[lots])
    model = BagClassifier("count", max_rounds=3).fit(X, counts, lots, sample_weight=np.where(is_true, 100, 1))
    assert (model.predict(X) == (X[:, 0] > 0)).mean() > 0.95


def retested(random, people=600):
    age, pools = random.normal(size=people), np.arange(people) // 5
    hidden = random.random(people) < expit(2 * age - 3)
    positive = np.bincount(pools, hidden) > 0
    again = np.flatnonzero(positive[pools])
    person = np.append(np.arange(people), again)
    tests = np.append(pools, pools.max() + 1 + np.arange(len(again)))
    return (
        pd.DataFrame({"age": age[person], "person": person, "test": tests}),
        np.append(positive[pools], hidden[again]),
        hidden,
    )


def test_pools_and_retests_settle_everyone_as_their_own_labels_would():
    table, y, hidden = retested(np.random.default_rng(0))
    model = BagClassifier("any", LogisticRegression(), bag_column="test", item_column="person").fit(table, y)
    supervised = LogisticRegression().fit(table[["age"]][:600], hidden)
    np.testing.assert_allclose(model.estimator_.coef_, supervised.coef_, atol=5e-3)
    assert model.exact_ and np.allclose(model.posterior_[:, 1], hidden[table.person], atol=1e-6)
    rates = model.rates(table, y).loc["all"]
    assert rates["size"] == 600 and rates.least == pytest.approx(hidden.mean()) == rates.most


def test_the_default_learns_from_overlapping_pools_and_says_that_it_is_approximate():
    random = np.random.default_rng(0)
    X, person = random.normal(size=(300, 2)), np.append(np.arange(300), random.permutation(300))
    hidden, pools = X[:, 0] > 1.2, np.arange(600) // 5
    model = BagClassifier("any", max_rounds=3).fit(
        X[person], np.bincount(pools, hidden[person]) > 0, pools, items=person
    )
    assert not model.exact_ and (model.predict(X) == hidden).mean() > 0.95


def test_a_patients_slides_stay_on_one_side(linear):
    random, slides = np.random.default_rng(0), np.arange(600) // 5
    X, y = random.normal(size=(600, 2)), random.integers(2, size=120)
    model = BagClassifier("any").fit(X, y, slides, items=slides // 3)
    table, labels = model.paired(X, model.read_labels(X, y, slides, items=slides // 3))
    assert model.exact_ and pd.factorize(model.copies(table, labels))[0].tolist() == (np.arange(120) // 3).tolist()


@pytest.mark.parametrize(
    ("settings", "given", "message"),
    [
        ({}, {"frequencies": [1, -2, 1, 1]}, "row 1: the frequency -2 is negative"),
        ({}, {"frequencies": [1, 1, 2.5, 1]}, "row 2: the frequency 2.5 is fractional"),
        ({}, {"frequencies": [0, 0, 1, 1]}, "bag 0 add up to 0"),
        ({}, {"frequencies": [1] * 4, "items": [1] * 4}, "not both"),
        ({}, {"sample_weight": [1, -1]}, "from 0 up"),
        ({"sensitivity": 0.5, "specificity": 0.5}, {}, "sum to 1 or less"),
        ({"sensitivity": 95}, {}, "at most 1"),
        ({"sensitivity": 0.9, "rule": "count"}, {}, "need the rule any"),
        ({}, {"items": [0, 1, 1, 2]}, "same item as row 1, but different features"),
        ({}, {"items": [0, 1, 0, 1]}, "bags 0, 1 contradict each other"),
    ],
)
def test_bad_designs_are_named(settings, given, message):
    with pytest.raises(ValueError, match=message):
        BagClassifier(**settings).fit([[0.0], [1.0], [0.0], [1.0]], [1, 0], [0, 0, 1, 1], **given)


def test_tests_may_disagree_if_they_can_err(linear):
    X, model = [[0.0], [1.0], [0.0], [1.0]], BagClassifier(sensitivity=0.9, specificity=0.9)
    assert 0 < model.fit(X, [1, 0], [0, 0, 1, 1], items=[0, 1, 0, 1]).posterior_[0, 1] < 1


@pytest.mark.parametrize("estimator", [None, HistGradientBoostingRegressor(max_iter=30)])
@pytest.mark.parametrize("rule", ["mean", "sum"])
def test_real_values_are_learned_with_honest_intervals(rule, estimator):
    random = np.random.default_rng(0)
    bags = np.arange(1_000).repeat(random.integers(2, 7, 1_000))
    X, half = random.normal(size=(len(bags), 2)), bags < 500
    mean = 5e4 + 1e3 * (X[:, 0] + 2 * (X[:, 1] > 0))
    y = pd.Series(mean + 300 * random.normal(size=len(X))).groupby(bags).agg(rule)
    model = BagRegressor(rule, estimator, max_rounds=6).fit(X[half], y[:500], bags[half])
    ends = model.predict_bag_intervals(X[~half], bags[~half])
    assert (
        np.var(model.predict(X[~half]) - mean[~half]) < 0.12 * np.var(mean)
        and model.score(X[~half], y[500:], bags[~half]) > 0.8
    )
    assert 0.85 < np.mean((ends.lower <= y[500:]) & (y[500:] <= ends.upper)) < 0.96


def test_a_linear_regression_reaches_the_least_squares_of_the_bags_means():
    random, bags = np.random.default_rng(0), np.arange(300) // 6
    X, means = random.normal(size=(300, 3)), random.normal(7, 1, 50)
    ours = BagRegressor("mean", LinearRegression()).fit(X, means, bags).estimator_
    np.testing.assert_allclose(ours.coef_, LinearRegression().fit(X.reshape(50, 6, 3).mean(1), means).coef_, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, csr_array])
def test_a_list_of_bags_is_the_same_table(form, linear):
    X, counts, lots = shifted_lots(np.random.default_rng(0), 40, 0, size=4)
    bags, flat = [form(X[lots == lot]) for lot in range(40)], BagClassifier("count").fit(X, counts, lots)
    model = BagClassifier("count").fit(bags, counts)
    np.testing.assert_allclose(model.predict_proba(bags), flat.predict_proba(X))
    assert model.predict_bags(bags).equals(flat.predict_bags(X, lots)) and model.score(bags, counts) == flat.score(
        X, counts, lots
    )


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, csr_array])
def test_a_matrix_of_soft_labels(form, blobs, linear):
    X, hidden, _ = blobs
    assert (CandidateClassifier().fit(X, form(0.2 + 0.4 * np.eye(3)[hidden])).predict(X) == hidden).mean() > 0.95


def test_whole_bags_are_read_where_no_row_makes_the_bag_and_rows_agree_with_them(tmp_path):
    random, bags = np.random.default_rng(0), np.arange(1_200) // 6
    positive = np.arange(200) % 2
    # Every bag has the same rows on average, but those of a positive one lie apart.
    centres = random.normal(size=(200, 3)) * np.where(positive, 0.1, 1)[:, None]
    X = centres[bags] + random.normal(size=(1_200, 3)) * np.where(positive, 1, 0.1)[bags, None]
    model = BagClassifier("any", max_rounds=2).fit(X[:600], positive[:100], bags[:600])
    chances = model.predict_bag_proba(X[600:], bags[600:])[1]
    assert ((chances > 0.5) == positive[100:]).mean() > 0.93
    unseen = model.posterior(X[600:], [None] * 100, bags[600:])[:, 0]
    np.testing.assert_allclose(1 - unseen.reshape(100, 6).prod(1), chances, atol=1e-6)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(load(tmp_path / "model").predict_bag_proba(X[600:], bags[600:])[1], chances)


def test_the_number_of_threads_changes_nothing():
    X, counts, lots = shifted_lots(np.random.default_rng(0), 100, 0, size=3)
    one, many = (BagClassifier("any", n_jobs=jobs, max_rounds=5).fit(X, counts > 0, lots) for jobs in (1, 12))
    assert np.array_equal(one.predict_proba(X), many.predict_proba(X)) and one.predict_bag_proba(X, lots).equals(
        many.predict_bag_proba(X, lots)
    )


def test_only_uneven_false_candidates_are_corrected():
    random = np.random.default_rng(0)
    truth = np.eye(6)[random.choice(6, 5_000, p=[0.5, 0.3, 0.1, 0.05, 0.03, 0.02])]
    even, common = (np.maximum(truth, random.random(truth.shape) < rates) for rates in (0.3, truth.mean(0)))
    assert look_even(even) and not look_even(common)


@pytest.mark.parametrize("estimator", [None, LogisticRegression(C=np.inf)])
def test_a_shift_does_not_flatten_the_probabilities(estimator, linear):
    model = BagClassifier("count", estimator, max_rounds=8).fit(
        *shifted_lots(np.random.default_rng(0), 2_500, 1, size=8)
    )
    truth = expit(1.5 * np.array([[-1], [2]]) - 0.5 + np.random.default_rng(0).normal(size=10**5)).mean(1)
    np.testing.assert_allclose(model.predict_proba([[-1, 0], [2, 0]])[:, 1], truth, atol=0.06)
    assert model.shift_spread_ == pytest.approx(1, abs=0.15)


def test_bags_of_one_size_do_not_promise_more_of_larger_ones(linear):
    random, bags = np.random.default_rng(0), np.arange(4_000) // 8
    X = random.normal(size=(4_000, 1))
    model = BagRegressor().fit(X, np.bincount(bags, X[:, 0]) / 8 + random.normal(size=500), bags)
    ends, means = model.predict_bag_intervals(X, bags // 2), X.reshape(-1, 16).mean(1) + random.normal(size=250)
    assert np.mean((ends.lower <= means) & (means <= ends.upper)) > 0.85


def test_entries_for_bags_whose_ids_sort_otherwise_need_those_ids():
    with pytest.raises(ValueError, match="follow the rows or the sorted ids"):
        BagClassifier("count").fit(np.eye(4), [0, 2], ["L9", "L9", "L10", "L10"])


def test_a_patients_own_column_is_no_leak_and_a_slide_may_lack_its_patient(linear):
    random, slides = np.random.default_rng(0), np.arange(480) // 4
    table = pd.DataFrame({"tile": random.normal(size=480), "bmi": random.normal(size=40)[slides // 3]})
    model = BagClassifier().fit(table, np.arange(120) // 3 % 2, slides, items=[None, *np.arange(1, 120) // 3])
    assert model.encoder_.names == ["bmi", "tile"]


def test_retests_neither_spoil_the_calibration_nor_count_twice():
    table, y, hidden = retested(np.random.default_rng(0), 3_000)
    model = BagClassifier("any", LogisticRegression(), bag_column="test", item_column="person", max_rounds=1).fit(
        table, y
    )
    found = diagnostics.evaluate(model, table, y, labels=hidden[table.person])
    assert found["rows"]["known"] == 3_000
    assert sum(each["lower"] <= each["predicted"] <= each["upper"] for each in found["calibration"]) >= 8


@pytest.mark.parametrize("by_class", [True, False])
def test_only_bags_that_were_filled_by_class_are_also_fitted_without_their_shift(by_class, linear):
    random = np.random.default_rng(0)
    X, counts, lots = shifted_lots(random, 100, 1)
    if by_class:
        hidden = random.random(4_000) < random.random(100)[lots]
        X, counts = X + hidden[:, None], np.bincount(lots, hidden)
    model = BagClassifier("count").fit(X, counts, lots)
    assert model.shift_spread_ > 0 and ("linear, without the shift" in model.learners_) == by_class
