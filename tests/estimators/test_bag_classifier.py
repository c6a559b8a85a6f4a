import itertools
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from mipll import Aggregate
from mipll.estimators import BagClassifier
from mipll.io.labels import named_rule

NAMES = np.array(["ant", "bee", "cat"])
RULES = {
    "any": (2, max),
    "count": (2, sum),
    "proportion": (2, lambda labels: Fraction(sum(labels), len(labels))),
    "max": (3, max),
    "sum": (3, sum),
    "histogram": (3, lambda labels: tuple(labels.count(label) for label in range(3))),
    "present": (3, frozenset),
    Aggregate.from_fold(lambda total, label: min(total + label, 3), 0, 3): (3, lambda labels: min(sum(labels), 3)),
}


def quick(rule, **options):
    return BagClassifier(rule, LogisticRegression(), max_rounds=3, **options)


def repeated(function, hidden, bags):
    results = {bag: function(hidden[bags == bag].tolist()) for bag in np.unique(bags)}
    return [results[bag] for bag in bags]


def vectors(chances):
    for labels in itertools.product(range(chances.shape[1]), repeat=len(chances)):
        yield list(labels), chances[np.arange(len(chances)), labels].prod()


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_each_rule_learns_the_rows_and_agrees_with_enumeration(rule, blobs):
    (X, hidden, bags), (classes, function) = blobs, RULES[rule]
    hidden = hidden if classes == 3 else (hidden == 2).astype(int)
    y = repeated(function, hidden, bags)
    model = quick(rule, classes=classes).fit(X, y, groups=bags)
    assert np.mean(model.predict(X) == hidden) > 0.95 and model.exact_
    assert model.held_out_log_likelihood_ > model.baseline_log_likelihood_

    chances, posterior, logs = model.predict_proba(X), np.zeros((len(X), classes)), []
    for rows in (np.flatnonzero(bags == bag) for bag in range(60)):
        fitting = [(labels, chance) for labels, chance in vectors(chances[rows]) if function(labels) == y[rows[0]]]
        logs.append(np.log(total := sum(chance for _, chance in fitting)))
        for labels, chance in fitting:
            posterior[rows, labels] += chance / total
    np.testing.assert_allclose(model.posterior_, posterior, atol=1e-9)
    np.testing.assert_allclose(model.posterior(X, y, bags), posterior, atol=1e-9)
    assert model.score(X, y, bags) == pytest.approx(np.mean(logs))
    assert model.score(X, y, bags, sample_weight=bags < 9) == pytest.approx(np.mean(logs[:9]))

    predicted = model.predict_bags(X, groups=bags)
    expected = [float(each) if rule == "proportion" else each for each in y]
    assert predicted.index.tolist() == pd.unique(bags).tolist()
    assert np.mean([predicted[bag] == each for bag, each in zip(bags, expected, strict=True)]) > 0.85


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(list(RULES)), st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(0, 99))
def test_the_bags_probabilities_agree_with_enumeration(rule, sizes, seed):
    (classes, function), random = RULES[rule], np.random.default_rng(seed)
    bags = random.permutation(np.arange(len(sizes)).repeat(sizes))
    chances = random.dirichlet(np.ones(classes), len(bags))
    results, values = (named_rule(rule, classes, False) if isinstance(rule, str) else rule).distribution(chances, bags)
    table = pd.DataFrame(values, columns=pd.Index(results, tupleize_cols=False))
    for bag in range(len(sizes)):
        expected = defaultdict(float)
        for labels, chance in vectors(chances[bags == bag]):
            columns = {"present": set(labels), "histogram": enumerate(function(labels)) if rule == "histogram" else ()}
            for column in columns.get(rule, [sum(labels) if rule == "proportion" else function(labels)]):
                expected[column] += chance
        assert set(expected) <= set(table.columns)
        np.testing.assert_allclose(table.loc[bag], [expected[column] for column in table.columns], atol=1e-12)


def test_a_rare_event_keeps_its_rank_among_bags():
    chances = np.array([[1, 1e-30], [1, 1e-25]])
    np.testing.assert_allclose(Aggregate.any().distribution(chances, [0, 1])[1][:, 1], [1e-30, 1e-25])


def test_every_way_to_write_the_same_labels_gives_the_same_model(blobs):
    X, hidden, bags = blobs
    histograms = pd.DataFrame(repeated(RULES["histogram"][1], hidden, bags), columns=NAMES)
    counts, first = histograms["cat"], ~pd.Series(bags).duplicated()
    shares = counts / histograms.sum(axis=1)
    ways = [
        [
            ("count", counts, None),
            ("count", counts.where(first), None),
            ("count", counts.astype("Int64").where(first), ["ok", "faulty"]),
            ("count", counts.to_frame(), None),
            ("proportion", shares.astype("float32"), None),
            ("proportion", shares.map("{:.0%}".format), None),
        ],
        [
            ("histogram", histograms, None),
            ("histogram", histograms[NAMES[::-1]].where(first, axis=0), list(NAMES)),
            ("histogram", repeated(Counter, NAMES[hidden], bags), None),
            ("proportion", histograms.div(histograms.sum(axis=1), axis=0).to_numpy(), list(NAMES)),
        ],
        [("present", histograms > 0, None), ("present", repeated(list, NAMES[hidden], bags), None)],
        [
            ("any", counts > 0, None),
            ("any", np.sign(counts - 0.5), None),
            ("any", NAMES[1 * (counts == 0)], ["bee", "ant"]),
        ],
    ]
    for alike in ways:
        models = [quick(rule, classes=classes).set_params(max_rounds=1).fit(X, y, bags) for rule, y, classes in alike]
        for model in models[1:]:
            np.testing.assert_allclose(model.posterior_, models[0].posterior_, atol=1e-6)
            assert len(model.classes_) == 2 or model.classes_.tolist() == NAMES.tolist()


def test_ranges_noisy_results_and_unlabelled_bags(blobs):
    X, hidden, bags = blobs
    forms = [lambda k: range(k, k + 2), lambda k: {k: 0.9, max(k - 1, 0): 0.1}, lambda k: None, lambda k: k]
    y = [forms[bag % 4](count) for bag, count in zip(bags, repeated(sum, hidden == 2, bags), strict=True)]
    model = quick("count").fit(X, y, groups=[("lot", bag) for bag in bags])
    assert np.mean(model.predict(X) == (hidden == 2)) > 0.95
    np.testing.assert_allclose(model.posterior_[bags % 4 == 2], model.predict_proba(X)[bags % 4 == 2], atol=1e-9)


def test_known_labels_name_the_classes_that_the_results_cannot(blobs):
    X, hidden, bags = blobs
    differ = Aggregate.from_function(lambda *labels: len(set(labels)) > 1, 2)
    for truth in (hidden == 2, hidden != 2):
        names = np.where(truth, "yes", "no")
        known = [name if row < 12 else None for row, name in enumerate(names)]
        model = quick(differ, classes=["no", "yes"]).fit(
            X, repeated(lambda each: differ(*each), 1 * truth, bags), bags, known
        )
        assert np.mean(model.predict(X) == names) > 0.9
        np.testing.assert_allclose(model.posterior_[:12, 1], truth[:12], atol=1e-9)


def test_large_histograms_are_approximated_and_say_so():
    random = np.random.default_rng(0)
    hidden = np.concatenate([random.choice(6, 40, p=random.dirichlet([1] * 6)) for _ in range(30)])
    X, bags = 4 * np.eye(6)[hidden] + random.normal(size=(1200, 6)), np.arange(1200) // 40
    model = quick("histogram").fit(X, repeated(Counter, hidden, bags), groups=bags)
    assert not model.exact_ and np.mean(model.predict(X) == hidden) > 0.9


@pytest.mark.parametrize(
    ("rule", "y", "options", "message"),
    [
        ("count", [1, 2, 0, 0], {}, "row 1, bag 'a': 2 disagrees with 1 in row 0"),
        ("count", [1, 1, 3, 3], {}, "bag 'b': a bag of 2 rows cannot have 3"),
        ("count", [0.5, 0.5, 1, 1], {}, "bag 'a': a bag of 2 rows cannot have 0.5"),
        ("count", [1, 1, 0], {}, "each of the 4 rows of X.*but has 3"),
        ("count", [None] * 4, {}, "nothing to learn"),
        ("count", [1, 1, 0, 0], {"groups": None}, "pass groups="),
        ("count", [1, 1, 0, 0], {"groups": ["a", "a", None, "b"]}, "row 2 is in no bag"),
        ("count", [1, 1, 0, 0], {"labels": [None, None, 1, None]}, "labels of bag 'b' contradict"),
        ("count", [1, 1, 0, 0], {"labels": ["x", None, None, None]}, "'x' in row 0"),
        ("any", ["active", "active", "inactive", "inactive"], {}, "positive one last"),
        ("any", [1, 1, 1, 1], {}, "every bag has the same result"),
        ("any", [0, 0, 2, 2], {"labels": [None, None, 1, None]}, "has 2 classes here, but there are 3"),
        ("sum", [3, 3, 7, 7], {}, "Give classes=10"),
        ("histogram", [1, 1, 0, 0], {}, "a count for each class"),
        ("histogram", [(1, 1), (1, 1), (0, 3), (0, 3)], {}, "bag 'b'.*sum to 2"),
        ("proportion", [30, 30, 50, 50], {}, "bag 'a'.*not a share from 0 to 1"),
        ("mean", [1, 1, 0, 0], {}, "rule must be one of"),
    ],
)
def test_bad_labels_name_their_cause(rule, y, options, message):
    with pytest.raises(ValueError, match=message):
        BagClassifier(rule).fit(np.eye(4), y, **{"groups": list("aabb")} | options)
