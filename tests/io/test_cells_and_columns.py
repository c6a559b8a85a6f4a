"""Cells and columns as people write them, in a file and in a DataFrame alike."""

import numpy as np
import pandas as pd
import pyarrow
import pytest
from openpyxl import Workbook
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mipll.diagnostics import find_leaks
from mipll.estimators import BagClassifier
from mipll.io import read_table
from mipll.io.columns import dates_of, numbers_of
from mipll.io.encoding import Encoder
from mipll.io.labels import read_labels
from mipll.io.row_files import read_new_rows

pytestmark = pytest.mark.filterwarnings("ignore::mipll.io.DataWarning")


@pytest.fixture(params=["file", "frame"])
def as_given(request, tmp_path):
    def through(table):
        table.to_csv(tmp_path / "table.csv", index=False)
        return read_table(tmp_path / "table.csv", ["s"] if "s" in table else []) if request.param == "file" else table

    return through


def test_shares_under_a_percent_heading(as_given):
    table = as_given(pd.DataFrame({"lot": np.arange(3).repeat(1000), "defects (%)": np.repeat([0.1, 0.3, 0.9], 1000)}))
    assert read_labels("proportion", table["defects (%)"], table.lot).observations == [1, 3, 9]


@pytest.mark.parametrize("mark", ["\t", ";"])
def test_a_comma_that_may_group_is_never_a_decimal_mark_unasked(write, mark):
    with pytest.raises(ValueError, match=r"row 3, column 'x': '2,400' could mean"):
        read_table(write("t.csv", f"x{mark}y\n870{mark}a\n2,400{mark}b\n3,150{mark}c\n"))


@pytest.mark.parametrize(
    ("cell", "value"), [("4,321.75", 4321.75), ("€2,400", 2400), ("(1.5)", -1.5), ("12.5 kg", 12.5)]
)
def test_amounts_are_numbers(as_given, cell, value):
    table = as_given(pd.DataFrame({"x": [cell, "7"], "y": ["a", "b"]}))
    assert Encoder.fitted(table, 0).columns[0].kind == "number" and numbers_of(table, "x")[0].tolist() == [value, 7]


def counted(table, hidden, size):
    bags = np.arange(len(table)) // size
    return BagClassifier("count", max_rounds=4).fit(table, np.bincount(bags, hidden)[bags], groups=bags)


def test_dates_as_text_are_learned_and_keep_their_order(as_given, linear):
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(365, size=400), unit="D")
    table = as_given(pd.DataFrame({"made": days.strftime("%d/%m/%Y")}))
    model = counted(table, days.month > 3, 2)
    assert (model.predict(table) == (days.month > 3)).mean() > 0.95
    for others in ([], ["25/11/2021"]):
        assert dates_of(pd.Series(["04/11/2021", *others]), model.encoder_.columns[0].order)[0, 1] == 308


def test_five_hundred_postcodes(linear):
    random = np.random.default_rng(0)
    codes, kinds = random.integers(500, size=10_000), random.integers(2, size=500)
    table = pd.DataFrame({"postcode": [f"P{code}" for code in codes]})
    assert (counted(table, kinds[codes], 4).predict(table) == kinds[codes]).mean() > 0.95


@pytest.mark.parametrize("form", [list, np.array, str])
def test_vectors_in_cells(as_given, form):
    vectors = np.random.default_rng(0).normal(size=(9, 16))
    table = as_given(pd.DataFrame({"v": [form(each.tolist()) for each in vectors], "n": range(9)})).drop(columns="n")
    np.testing.assert_allclose(Encoder.fitted(table, 0).means, vectors.mean(0), atol=1e-6)


@pytest.mark.parametrize(
    "cell", ["oak, elm", "('oak', 'elm')", '["oak", "elm"]', "oak\nelm", "['oak' 'elm']", ("oak", "elm")]
)
def test_candidates_however_they_are_listed(as_given, cell):
    labels = read_labels("candidates", as_given(pd.DataFrame({"x": [1, 2, 3], "s": [cell, "oak", "elm"]})).s)
    assert (labels.classes, labels.observations) == (["elm", "oak"], [{0, 1}, 1, 0])


def test_another_separator_is_asked_for():
    y = ["oak/elm", "oak", "elm"]
    with pytest.raises(ValueError, match="separator="):
        read_labels("candidates", y)
    assert read_labels("candidates", y, separator="/").classes == ["elm", "oak"]


def test_counts_as_text(as_given):
    table = as_given(pd.DataFrame({"lot": np.arange(3).repeat(6), "s": np.repeat(["2-5", "4+", "yes"], 6)}))
    assert read_labels("count", table.s, table.lot).observations == [{2, 3, 4, 5}, {4, 5, 6}, {1, 2, 3, 4, 5, 6}]


@pytest.mark.parametrize(
    ("rule", "y", "message"),
    [
        ("proportion", {0: 0.7, 1: 0.3}, "could be the shares of the classes"),
        ("proportion", 0.3, "no count of 2 rows gives.*frequencies"),
        ("sum", 3, "how many classes"),
        ("max", 3, "List all the classes"),
    ],
)
def test_labels_that_cannot_be_settled_are_asked_about(rule, y, message):
    with pytest.raises(ValueError, match=message):
        read_labels(rule, [y, y, 0, 0], list("aabb"))


def test_a_boolean_matrix_follows_its_own_columns():
    labels = read_labels("candidates", pd.DataFrame({"oak": [True, False], "elm": [False, True]}))
    assert [labels.classes[each] for each in labels.observations] == ["oak", "elm"]


def test_names_of_mixed_types_are_matched_by_name(linear):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", 2020, 1.5])
    model = counted(table, table[2020] > 0, 2)
    np.testing.assert_array_equal(model.predict_proba(table.iloc[:, ::-1]), model.predict_proba(table))


@pytest.mark.parametrize("form", ["csv.gz", "parquet", "merged", ",,kg", ",-,-", ",count,[kg]"])
def test_other_files_give_the_plain_files_table(tmp_path, write, form):
    plain = read_table(write("lots.csv", "lot,faulty,mass\nA,1,1.5\nA,1,2.5\nB,0,3.5\nB,0,4\n"))
    path = tmp_path / f"lots.{'xlsx' if form == 'merged' else form}"
    if form == "merged":
        book = Workbook()
        for row in [plain.columns.tolist(), *plain.to_numpy().tolist()]:
            book.active.append(row)
        for cells in ("A2:A3", "B2:B3", "A4:A5", "B4:B5"):
            book.active.merge_cells(cells)
        book.save(path)
    elif form.startswith(","):
        path = write("units.csv", f"lot,faulty,mass\n{form}\nA,1,1.5\nA,1,2.5\nB,0,3.5\nB,0,4\n")
    else:
        (plain.to_parquet if form == "parquet" else plain.to_csv)(path, index=False)
    assert read_table(path).to_dict("list") == plain.to_dict("list")


@pytest.mark.parametrize("marks", [["", "✓"], [None, "x"], ["passed inspection", "sent back for repair today"]])
def test_a_tick_mark_or_a_category_that_restates_the_label_is_a_leak(as_given, marks):
    random, lot = np.random.default_rng(0), np.arange(400) // 4
    hidden = random.random(400) < 0.2
    counts = np.bincount(lot, hidden)[lot].astype(int)
    leak = np.array(marks, dtype=object)[1 * (counts > 0 if marks[0] else hidden)]
    table = as_given(pd.DataFrame({"x": random.normal(size=400), "checked": leak}))
    assert list(find_leaks("count", table, counts, lot)) == ["checked"]
    with pytest.raises(ValueError, match="the column 'checked'"):
        BagClassifier("count").fit(table, counts, groups=lot)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv", "frame"])
def test_a_stored_number_is_never_read_by_another_columns_comma(tmp_path, suffix):
    table, path = pd.DataFrame({"w": [1.125, 2.375, 2], "price": ["12,50", "3,10", "4,20"]}), tmp_path / f"t.{suffix}"
    if suffix == "frame":
        table = pd.concat([table, pd.DataFrame({"w": ["?"], "price": ["1,50"]})])
    else:
        getattr(table, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
        table = read_table(path)
    assert [numbers_of(table, name)[0][:3].tolist() for name in table] == [[1.125, 2.375, 2], [12.5, 3.1, 4.2]]


def test_new_rows_keep_the_decimal_mark_of_training(write):
    encoder = Encoder.fitted(read_table(write("t.tsv", "x\tz\n4.313\t1,20\n6.500\t0,25\n8.100\t1\n")), 0)
    new = read_new_rows([write("new.tsv", "x\tz\n6.500\t1\n")], encoder, None, None, needs_bag=False).table
    expected = encoder.transform(pd.DataFrame({"x": [6500], "z": [1]}))
    for table in (new, pd.DataFrame({"x": ["6.500"], "z": ["1"]})):
        np.testing.assert_array_equal(encoder.transform(table), expected)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["SEK 1200", "SEK 950"], "number", [1200, 950]),
        (["kr 1.234,50", "kr 12,-"], "number", [1234.5, 12]),
        (["$ -", "$ 4.50", "–$5"], "number", [0, 4.5, -5]),
        (["1 day", "3 days"], "number", [1, 3]),
        (["0", "1", "2", "3+", "3+"], "category", None),
        (["03/2021", "2021年3月4日", "Thu Mar  4 10:00:00 2021", "2021-03-04 10:00 CET"], "date", None),
        (["0.1 0.2 0.3", "{0.1,0.2,0.3}", "array([0.1, 0.2, 0.3])", "[0,1; 0,2; 0,3]"], "vector", [0.1, 0.2, 0.3]),
        (pd.Series([[0.1, 0.2]] * 2, dtype=pd.ArrowDtype(pyarrow.list_(pyarrow.float64()))), "vector", [0.1, 0.2]),
    ],
)
def test_other_spellings(cells, kind, values):
    encoder = Encoder.fitted(table := pd.DataFrame({"x": cells}), 0)
    assert encoder.columns[0].kind == kind and np.isfinite(encoder.transform(table)).all()
    if values:
        np.testing.assert_allclose(numbers_of(table, "x")[0] if kind == "number" else encoder.means, values)


def test_a_percent_sign_counts_only_where_it_is_a_unit():
    with pytest.raises(ValueError, match="same unit"):
        numbers_of(pd.DataFrame({"x": ["5%", "7", "12%"]}), "x")
    with pytest.raises(ValueError, match="held percentages"):
        Encoder.fitted(pd.DataFrame({"x": ["5%", "30%"]}), 0).transform(pd.DataFrame({"x": [30]}))
    assert read_labels("count", pd.Series([3] * 200, name="with >5% moisture"), [0] * 200).observations == [3]


def test_short_shares_are_not_widened():
    assert read_labels("proportion", [0, 0.1], np.arange(200) // 100).observations == [0, 10]


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (['{"red oak",elm}', "elm"], ["elm", "red oak"]),
        (["oak (red, white), elm", "elm"], ["elm", "oak (red, white)"]),
        (["Na", "K", "Ca"], ["Ca", "K", "Na"]),
        ([{"a"}, {"A", "b"}], ["A", "a", "b"]),
    ],
)
def test_no_class_is_lost_or_invented(y, classes):
    assert read_labels("candidates", y).classes == classes


def test_labels_by_name():
    assert read_labels("candidates", ['{"oak": 0.25, "ash": 1.0}']).observations == [{0: 1.0, 1: 0.25}]
    assert read_labels("any", pd.Series([0, 0, 1], index=list("abc")), list("cba")).observations == [1, 0, 0]


@pytest.mark.parametrize("gap", [np.nan, 0])
def test_a_cost_that_only_positive_rows_have_is_a_leak_if_the_model_reads_it(gap):
    random, lot = np.random.default_rng(0), np.arange(200) // 4
    hidden = random.random(200) < 0.3
    X = pd.DataFrame({"x": random.normal(size=200), "cost": np.where(hidden, random.uniform(5, 90, 200), gap)})

    def fit(*columns):
        steps = make_pipeline(make_column_transformer((SimpleImputer(), list(columns))), LogisticRegression())
        return BagClassifier("count", steps, max_rounds=1).fit(X, np.bincount(lot, hidden), groups=lot)

    assert fit("x").predict(X).shape == (200,)
    with pytest.raises(ValueError, match="the column 'cost' is empty or 0"):
        fit("x", "cost")
