import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from mipll.estimators import CandidateClassifier
from mipll.io.encoding import Encoder

HIDDEN = np.arange(160) % 2
NOISE = np.random.default_rng(0).random(160)
COLUMNS = {
    "gaps": np.where(HIDDEN, np.nan, NOISE),
    "nullable": pd.array([7 if label else None for label in HIDDEN], dtype="Int64"),
    "text": np.array(["red", None], dtype=object)[HIDDEN],
    "category": pd.Categorical(np.array([[1, 3], [2, 4]])[HIDDEN, (NOISE > 0.5) * 1]),
    "numerals": ["?" if row == 5 else f"{value:.5f}" for row, value in enumerate(3 * HIDDEN + NOISE)],
    "dates": pd.Timestamp("2020-01-01") + pd.to_timedelta(900 * HIDDEN + 100 * NOISE, unit="D"),
    "durations": pd.to_timedelta(9 * HIDDEN + NOISE, unit="h"),
    "huge": 1e12 + 3 * HIDDEN + NOISE + 1e2 * HIDDEN,
    "sentences": [f"lot {row} was {['fine and good', 'bad and broken'][label]}" for row, label in enumerate(HIDDEN)],
}


def fitted(table, keep):
    return CandidateClassifier(LogisticRegression(), max_rounds=1, keep=keep).fit(table[:120], HIDDEN[:120])


@pytest.mark.parametrize("name", COLUMNS)
def test_each_kind_of_column_carries_its_signal_to_new_rows(name):
    table = pd.DataFrame({name: COLUMNS[name], "id": [f"r{row}" for row in range(160)], "empty": np.nan, "same": 1})
    assert (fitted(table, [name]).predict(table[120:]) == HIDDEN[120:]).all()


def test_columns_are_matched_by_name_and_checked():
    table = pd.DataFrame({"size": HIDDEN + NOISE, "colour": COLUMNS["text"]})
    model = fitted(table, ["colour"])
    expected = model.predict_proba(table)
    np.testing.assert_array_equal(model.predict_proba(table.assign(note="x").iloc[:, ::-1]), expected)
    np.testing.assert_array_equal(model.predict_proba(table.to_numpy()), expected)
    assert np.isfinite(model.predict_proba(pd.DataFrame({"size": [None, 1e300], "colour": ["mauve", 3]}))).all()
    for wrong, message in [
        (table[["size"]], "lacks columns.*'colour'"),
        (table.assign(size="big"), "column 'size': 'big' is not a number"),
        (table.assign(size=np.inf), "row 0, column 'size': the number is infinite"),
        (table[["size", "size", "colour"]], "several columns named 'size'"),
        (table[:0], "at least one row"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(wrong)


@pytest.mark.parametrize(
    ("spreads", "is_shared"), [(np.linspace(1, 10, 12), True), (np.linspace(1, 2, 12), False), ([1, 2, 3, 1000], False)]
)
def test_original_scales_are_tried_only_where_columns_may_share_a_unit(spreads, is_shared):
    table = pd.DataFrame(np.outer([-1, 1, np.nan], spreads))
    scales = Encoder.fitted(table, 0).common_scales()
    assert (scales is not None) == is_shared
    assert scales is None or np.allclose(scales, [*spreads / spreads.max(), *0 * spreads])
