"""Reading rows, their bags and their labels, without training."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mipll.io import read_table
from mipll.io.bag_files import BagReader, Source
from mipll.io.columns import categories_of
from mipll.io.encoding import Encoder
from mipll.io.selection import Choices


def read(path, sigma="count", **options):
    return BagReader(Source(sigma, Path(path), **{"bag": "lot", "column": "s"} | options)).read()[1]


def bag_of(write, size, *cells, heading="s"):
    rows = "".join(f"{bag};{cell}\n" for bag, cell in enumerate(cells) for _ in range(size))
    return write("bags.csv", f"lot;{heading}\n{rows}")


SAVED = {
    "clean": "lot,x,kind,s\nA,1.5,red,1\nA,,blue,1\nB,1250.25,red,0\n",
    "given once, shuffled": "s,kind,x,lot\n,red,1.5,A\n1,blue,,A\n0,red,1250.25,B\n",
    "semicolons": "lot;x;kind;s\nA;1,5;red;1\nA;NA;blue;1,0\nB;1.250,25;red;0\n",
    "thousands": 'lot,x,kind,s\nA,1.5,red,1\nA,?,blue,1\nB,"1,250.25",red,0\n',
    "prices": "lot;x;kind;s\nA;1,50 €;red;1\nA;;blue;1\nB;1\u00a0250,25 €;red;0\n",
    "title and case": "Lots, March\n\nLOT\tX\tKind\tS\nA\t1.5\tRED\t1\n\nA\t\t Blue\t1\nB\t1250.25\tred\t0\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(write, form):
    reader = BagReader(Source("count", write("lots.csv", SAVED[form]), bag="lot"))
    rows, labels = reader.read(reader.others)
    assert labels.observations == [1, 0] and labels.bags.tolist() == [0, 0, 1]
    table = rows.table.rename(columns=str.lower)
    np.testing.assert_equal(table.x.to_numpy(), [1.5, np.nan, 1250.25])
    assert categories_of(table.kind).tolist() == ["red", "blue", "red"]


@pytest.mark.parametrize(
    ("sigma", "cells", "meant"),
    [
        ("count", ["3", "2.0", "", "n/a", "1|4"], [3, 2, None, None, {1, 4}]),
        (
            "count",
            ["2-4", "2 – 3", "1 to 2", "<2", "≥7", "7+", "6..99"],
            [{2, 3, 4}, {2, 3}, {1, 2}, {0, 1}, {7, 8}, {7, 8}, {6, 7, 8}],
        ),
        ("count", ["25%", "37,5 %", "20-50%"], [2, 3, {2, 3, 4}]),
        ("proportion", ["0.25", "0,5", "1", "0", "38%", ">0.8"], [2, 4, 8, 0, 3, {7, 8}]),
        ("any", ["Yes", "no", "TRUE", "-1", "1.0", "0|1"], [1, 0, 1, 0, 1, {0, 1}]),
        ("max", ["2", "0", "1.0", "0-1", ">0"], [2, 0, 1, {0, 1}, {1, 2}]),
        ("present", ["cat|dog", "DOG", "dog, fox"], [{0, 1}, {1}, {1, 2}]),
    ],
)
def test_what_a_label_means(write, sigma, cells, meant):
    assert read(bag_of(write, 8, *cells), sigma).observations == meant


def test_a_heading_can_say_percent(write):
    assert read(bag_of(write, 8, "25", "0", heading="bad %"), "proportion", column="bad %").observations == [2, 0]


@given(st.integers(1, 300).flatmap(lambda size: st.tuples(st.just(size), st.integers(0, size))), st.integers(2, 6))
def test_a_rounded_share_allows_its_count(tmp_path, bag, places):
    size, count = bag
    (path := tmp_path / "bags.csv").write_text(
        "lot,s\n" + f"a,{count / size:.{places}f}\n" * size + f"b,{1 / 3:.{places}f}\n" * 3
    )
    seen, _ = read(path, "proportion").observations
    allowed = seen if isinstance(seen, frozenset) else {seen}
    assert count in allowed and len(allowed) <= size / 10**places + 2


def test_a_column_for_each_class(write):
    path = write("bags.csv", "lot,cat,dog,fox\na,1,,1\na,,,\nb,0,1,0\n")
    bags = read(path, "histogram", column="cat,dog,fox")
    assert (bags.classes, bags.observations) == (["cat", "dog", "fox"], [(1, 0, 1), (0, 1, 0)])
    with pytest.raises(ValueError, match=r"row 2.*bag 'a': a bag of 2 rows cannot have \(1, "):
        read(path, "histogram", column="cat,dog")


def test_labels_in_a_second_table(write, recwarn):
    rows = write("rows.csv", "lot,x\n007,1\nb,2\n007,3\nc,4\n")
    bags = read(rows, labels=write("labels.csv", "Faulty;Lot\n1;B\n2;7\n0;z\n"), column=None)
    assert bags.observations == [2, 1, None]
    assert (
        "have no rows in" in (err := str([each.message for each in recwarn]))
        and "'z'" in err
        and "no label: 'c'" in err
    )
    with pytest.raises(ValueError, match=r"labels.csv, row 3.*1 disagrees with 2 in row 2"):
        read(rows, labels=write("labels.csv", "lot,s\n7,2\n007,1\n"))
    with pytest.raises(ValueError, match=r"have no rows.*Its bags are '007'"):
        read(rows, labels=write("labels.csv", "lot,s\nx,2\n"))


@pytest.mark.parametrize(
    ("sigma", "text", "message"),
    [
        ("count", "lot,s\na,1\nb,0\na,2\n", "row 4, column 's', bag 'a': 2 disagrees with 1 in row 2"),
        ("count", "lot,s\na,3\na,3\n", "row 2.*a bag of 2 rows cannot have 3"),
        ("count", "lot,s\na,0.5\na,0.5\n", "row 2.*cannot have 0.5"),
        ("count", "lot,s\na,02-May\n", "row 2.*'02-May' is not a whole number"),
        ("count", "lot,s\na,1\n,1\n", "row 3, column 'lot': the cell is empty"),
        ("count", "lot,s\na,1\nA,1\n", "row 3.*'A' differs only in case from 'a' in row 2"),
        ("count", "lot,s\na,\nb,\n", "holds no label"),
        ("count", "s,lot\n1,a\n1,a\n0,b\n1,Total\n", "row 5: 'Total' looks like a summary"),
        ("proportion", "lot,s\na,25\n", "25 is not a share from 0 to 1"),
        ("any", "lot,s\na,musk\n", "'musk' is not known.*--names"),
        ("max", "lot,s\na,mild\nb,bad\n", "--names, lowest first"),
        ("present", "lot,s\na,cat\nb,-\nc,dog\n", "row 3.*'-' is not one of the classes"),
        ("sum", "lot,s\na,3\n", "--classes 10"),
        ("present", "lot,s\na,cat|dog\n", "a bag of 1 rows cannot have"),
        ("sum:2", "lot,s\na,3\na,3\nb,1\nb,1\nc,1\n", "row 6.*sum:2 reads 2 rows, but a bag has 1"),
    ],
)
def test_faults_name_the_row_and_the_cause(write, sigma, text, message):
    with pytest.raises(ValueError, match=message):
        read(write("bags.csv", text), sigma)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,y\n"1,250",1\n3,1\n', "row 2, column 'x': '1,250' could mean 1250 or 1.250"),
        ("x,y\n1 lb,1\n2 kg,1\n", "row 3, column 'x': '2 kg' is not a number in the same unit"),
        ("x,y\n1,1\n2,1\nabout 3,1\n4,1\n", "row 4, column 'x': 'about 3' is not a number"),
    ],
)
def test_doubtful_numbers_are_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        Encoder.fitted(read_table(write("rows.csv", text)), 0)


@pytest.fixture
def lots():
    random = np.random.default_rng(0)
    lot = np.repeat(np.arange(60), random.integers(2, 9, 60))
    table = pd.DataFrame({"lot": lot, "x": random.normal(size=len(lot)), "age": random.integers(18, 90, len(lot))})
    hidden = (table.x + random.normal(0, 0.3, len(lot)) > 0.5).astype(int)
    return table.assign(s=hidden.groupby(lot).transform("sum")), hidden


def features_of(table, path, sigma="count", **choices):
    table.drop(columns=choices.pop("ignore", [])).to_csv(path / "lots.csv", index=False)
    reader = BagReader(Source(sigma, path / "lots.csv", bag="lot"))
    rows, labels = reader.read(reader.others)
    return {column.name: column.kind for column in Encoder.fitted(rows.table, 0, labels, Choices(**choices)).columns}


def test_identifiers_are_left_out_aloud(lots, tmp_path, recwarn):
    table, random = lots[0], np.random.default_rng(1)
    table = table.assign(
        counter=np.arange(len(table)),
        partId=random.integers(10**9, size=len(table)),
        code=[f"{each:x}z" for each in random.permutation(len(table))],
        lot_name="L" + table.lot.astype(str),
        plant="Ely",
        oven=random.normal(size=60)[table.lot],
        price=random.integers(10**6, size=len(table)),
        late=np.where(table.index < 250, np.nan, table.age),
    )
    assert features_of(table, tmp_path) == dict.fromkeys(["x", "age", "oven", "price", "late"], "number")
    err = str(recwarn.pop().message)
    assert all(f"{name!r} is an identifier" in err for name in ("counter", "partId", "code", "lot_name"))
    assert features_of(table, tmp_path, keep=["counter"])["counter"] == "number"
    assert features_of(lots[0], tmp_path, categories=["age"])["age"] == "category"


@pytest.mark.parametrize("leak", ["copy", "share", "verdict", "own class", "own class in words", "some", "threshold"])
def test_a_column_that_leaks_stops_training(lots, tmp_path, leak):
    (table, hidden), sigma = lots, "count"
    extra = {
        "copy": table.s,
        "share": (table.s / table.groupby("lot").s.transform("size")).round(3),
        "verdict": np.where(table.s > 1, "reject", "pass"),
        "own class": hidden,
        "some": hidden.where(table.index % 2 == 0),
        "own class in words": np.where(hidden, "bad", "good"),
        "threshold": table.s + np.random.default_rng(0).uniform(0, 0.9, 60)[table.lot],
    }[leak]
    if leak == "threshold":
        table, sigma = table.assign(s=table.s > 1), "any"
    table = table.assign(extra=extra)
    with pytest.raises(ValueError, match=r"the column 'extra'.*--ignore.*--keep"):
        features_of(table, tmp_path, sigma)
    assert "extra" not in features_of(table, tmp_path, sigma, ignore=["extra"])
    assert "extra" in features_of(table, tmp_path, sigma, keep=["extra"])


def test_honest_columns_are_no_leak(lots, tmp_path):
    table, random = lots[0], np.random.default_rng(0)
    extra = {f"shift_{n}": random.integers(n, size=60)[table.lot] for n in range(2, 15)}
    extra |= {"size": table.groupby("lot").s.transform("size"), "wide": table.x > 0.5}
    assert len(features_of(table.assign(**extra), tmp_path)) == 17
