import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from mipll.estimators import CandidateClassifier

NAMES = np.array(["ant", "bee", "cat"])


def quick(**options):
    return CandidateClassifier(LogisticRegression(), max_rounds=2, **options)


@pytest.fixture
def matrix(blobs):
    hidden = blobs[1]
    return np.eye(3, dtype=int)[hidden] + np.eye(3, dtype=int)[(hidden + 1 + np.arange(180) % 2) % 3]


def test_every_form_of_candidates_gives_the_same_model(blobs, matrix):
    X, hidden, _ = blobs
    lists = [NAMES[row > 0].tolist() for row in matrix]
    model = quick().fit(X, list(map(set, lists)))
    assert np.mean(model.predict(X) == NAMES[hidden]) > 0.95
    forms = [lists, np.array(lists), pd.Series(lists), pd.DataFrame(matrix, columns=NAMES)]
    for other in [quick().fit(X, y) for y in forms] + [
        quick(classes=NAMES).fit(X, y) for y in (matrix, matrix.tolist(), csr_array(matrix))
    ]:
        assert other.classes_.tolist() == NAMES.tolist()
        np.testing.assert_allclose(other.posterior_, model.posterior_)


def test_the_posterior_and_the_score_have_their_closed_forms(blobs, matrix):
    X = blobs[0]
    model, likelihoods = quick().fit(X, matrix), matrix * [1.0, 0.5, 0.25]
    y, joint = [dict(enumerate(row)) for row in likelihoods], model.predict_proba(X) * likelihoods
    np.testing.assert_allclose(model.posterior(X, y), joint / joint.sum(1, keepdims=True))
    assert model.score(X, y) == pytest.approx(np.log(joint.sum(1)).mean())


def test_a_few_known_labels_are_enough_where_no_row_has_candidates(blobs):
    X, hidden, _ = blobs
    model = quick().fit(X, [None] * 180, labels=np.where(np.arange(180) < 30, hidden, -1))
    assert np.mean(model.predict(X) == hidden) > 0.9


@pytest.mark.parametrize(
    ("y", "labels", "message"),
    [
        ([{"a"}, set(), {"b"}], None, "row 1: the label names no class"),
        ([{"a"}, {"a", "b"}, {"b"}], ["b", None, None], "row 0 is none of its candidates"),
        ([{"a", "b"}] * 3, None, "nothing to learn"),
        (np.array([[1, 0], [2, 0], [0, 1]]), None, "numbers from 0 to 1, but row 1 has 2"),
        ([{"a": -1.0}, "a", "b"], None, "a likelihood must be"),
        ([0.5, 1.0, 2.0], None, "continuous"),
        (["a", 1, 2], None, "mix text and numbers"),
    ],
)
def test_bad_candidates_name_their_cause(y, labels, message):
    with pytest.raises(ValueError, match=message):
        CandidateClassifier().fit(np.eye(3), y, labels=labels)


def test_names_between_bars_are_candidates_and_a_new_gap_names_its_column():
    X = pd.DataFrame({"size": [1.0, 1, 5, 5] * 10})
    model = CandidateClassifier(LogisticRegression(), keep=["size"]).fit(
        X, ["oak | elm", "oak|ash", "elm", "ash|elm"] * 10
    )
    assert model.classes_.tolist() == ["ash", "elm", "oak"]
    assert model.predict(X[1:3]).tolist() == ["oak", "elm"]
    with pytest.raises(ValueError, match="'size' has missing values"):
        model.predict(pd.DataFrame({"size": [np.nan]}))
