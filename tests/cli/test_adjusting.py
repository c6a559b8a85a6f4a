import json

import numpy as np
from numpy.testing import assert_allclose

from mipll.io.ratio_files import target_ratios
from mipll.io.scores import Scores


def scores():
    return Scores(np.repeat(0.97 * np.eye(3) + 0.01, 1000, axis=0), ["a", "b", "c"], {})


def estimate(tmp_path, **intervals):
    rows = [
        {"classifier": 0, "class": name, "ratio": ratio, "lower": lower, "upper": upper}
        for name, (lower, ratio, upper) in intervals.items()
    ]
    (path := tmp_path / "r.json").write_text(json.dumps({"classes": rows}))
    return str(path)


def test_an_estimate_moves_scores_only_beyond_its_intervals(tmp_path):
    unseen = estimate(tmp_path, c=(0.2, 0.4, 0.6), b=(0.3, 0.6, 0.8), a=(0, 0, 0))
    assert_allclose(target_ratios(unseen, scores(), 0), 1 / 3)
    a, b, c = target_ratios(estimate(tmp_path, c=(0, 0, 0.1), b=(0.7, 0.7, 0.8), a=(0.2, 0.3, 0.4)), scores(), 0)
    assert 0.1 < c < 0.15 < a < 0.55 < b


def test_an_estimate_without_intervals_moves_nothing(tmp_path, recwarn):
    bare = estimate(tmp_path, a=(None, 0, None), b=(None, 0.6, None), c=(None, 0.4, None))
    assert_allclose(target_ratios(bare, scores(), 0), 1 / 3)
    assert "no intervals" in str(recwarn.pop().message)


def test_only_carot_says_that_the_scores_stay(tmp_path, caplog):
    caplog.set_level("INFO", "mipll")
    agreeing = estimate(tmp_path, a=(0, 0.3, 1), b=(0, 0.3, 1), c=(0, 0.4, 1))
    for method, stays in (("carot", True), ("logit", False)):
        target_ratios(agreeing, scores(), 0, method)
        assert ("already agree" in caplog.text) == stays
        caplog.clear()


def test_a_typed_zero_rules_a_class_out():
    given = Scores(np.array([[0.6, 0.3, 0.1], [1, 0, 0]]), ["a", "b", "c"], {})
    assert target_ratios("0,0.5,0.5", given, 0).tolist() == [0, 0.5, 0.5]
    assert_allclose(given.probabilities, [[0, 0.75, 0.25], [1, 0, 0]])
