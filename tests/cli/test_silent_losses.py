"""Input that could be misread in silence is read whole, or gets a warning or a refusal."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from mipll.io.ratio_files import read_ratios
from mipll.io.sigma import load_task
from mipll.io.targets import read_targets


@pytest.mark.parametrize("rows", [2, 30_000])
def test_a_stray_quote(write, rows):
    path = write("s.csv", 'id,s,note\n1,0,"5 inch\n' + "2,1,ok\n" * rows + '4,2,"x"\n5,1,ok\n')
    with pytest.raises(ValueError, match=r"row 2: .*stray quote"):
        read_targets(path, range(3), None, None)


@pytest.mark.parametrize(("name", "cells"), [("fold", (3, 4)), ("site", (3, 4)), ("weight", (0.5, 1.5))])
def test_a_column_among_logits_that_is_no_class(mipll, write, name, cells):
    path = write("p.csv", f"file,{name},cat,dog\na,{cells[0]},1.5,-0.2\nb,{cells[1]},0.1,2.2\n")
    arguments = ("adjust", path, "--logits", "--ratios", "uniform")
    assert f"the column {name!r} may not be a class" in mipll.error(*arguments)
    assert mipll.json(*arguments, "--keep", name)["labels"] == ["cat", "dog"]


def test_arrays_that_are_not_read(mipll):
    for name in ("mask", "lengths", "bag_sizes"):
        np.savez("s.npz", s=[0, 1], **{name: [2, 1]})
        assert f"has {name!r}" in mipll.error("ratios", "max:2", "s.npz")
    np.savez("s.npz", s=[0, 1], ids=[7, 8])
    with pytest.warns(UserWarning, match="'ids' are not read"):
        assert read_targets(Path("s.npz"), range(2), None, None).tolist() == [0, 1]


def test_the_ratios_of_several_classifiers(mipll, write):
    rows = [
        {"classifier": n, "class": c, "ratio": r, "lower": r - 0.01, "upper": r + 0.01}
        for n in (0, 1)
        for c, r in zip("ab", (0.9 - 0.8 * n, 0.1 + 0.8 * n), strict=True)
    ]
    arguments = (
        "adjust",
        write("p.csv", "a,b\n" + "0.5,0.5\n" * 200),
        "--ratios",
        write("r.json", json.dumps({"classes": rows})),
    )
    assert "classifiers 0, 1. Choose one with --classifier" in mipll.error(*arguments)
    assert [mipll.json(*arguments, "--classifier", n)["labels"][0] for n in (0, 1)] == ["a", "b"]


def test_titles_that_look_like_headers(write):
    assert read_targets(write("s.csv", "Target,max of two\n\nid,s\n1,0\n"), range(2), None, None).tolist() == [0]
    with pytest.raises(ValueError, match="row 2, column 'Weak labels': σ cannot produce 'max'"):
        read_targets(write("s.csv", "Weak labels\nmax\n0\n1\n"), range(2), None, None)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("id,label,p_cat,p_dog\na,dog,0.9,0.1", "id,old_label,label,p_cat,p_dog\na,dog,cat,"),
        ("input,label,p_cat,p_dog\na,dog,0.9,0.1", "input,old_label,label,p_cat,p_dog\na,dog,cat,"),
        ("old_label,label,cat,dog\n1,0,1,0", "old_label,old_old_label,label,p_cat,p_dog\n1,0,cat,"),
        (",cat,dog\nimg7,0.9,0.1", "index,label,p_cat,p_dog\nimg7,cat,"),
        ("id,cat,dog\n3,1,0", "id,label,p_cat,p_dog\n3,cat,"),
    ],
)
def test_adjust_carries_other_columns(mipll, write, text, start):
    result = mipll.ok("adjust", write("p.csv", text), "--ratios", "uniform", "--method", "logit", "--logits")
    assert result.out.startswith(start) and "2 classes, in the columns" in result.err


def test_ratios_that_number_the_classes_otherwise(write):
    path = str(write("r.csv", "class,ratio\n1,0.7\n2,0.2\n0,0.1\n"))
    with pytest.raises(ValueError, match="Use the same names"):
        read_ratios(path, ["1", "2", "3"])
    np.testing.assert_allclose(read_ratios(path, ["a", "b", "c"]), [0.1, 0.7, 0.2])
    np.testing.assert_allclose(read_ratios("0.7,0.2,0.1", ["1", "2", "3"]), [0.7, 0.2, 0.1])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "cat,dog,differ\ndog,cat,differ\ncat,cat,same\ndog,dog,same", "looks like a case of σ"),
        ("t.csv", "a,b,s\n0,0,0\n1,1,None", "row 3, column 's': 'None' is not a value"),
        ("t.csv", "a,b,max\nA,A,A\na,a,a", "row 3, column 'a': 'a' and 'A' differ only in case"),
        ("t.csv", "a,b,max,notes\n0,0,0,low\n0,1,1,\n1,0,1,\n1,1,1,both", "the result is in 'notes', but no row"),
        ("t.csv", "a,notes,b,s\n0,x,0,0\n0,y,1,1\n1,x,0,1\n1,x,1,1", "'a', 'notes', 'b', and the result"),
        ("t.csv", "a,b,s\n0,0,0\n0,1,1\n1,1,1", "no row gives σ(1, 0)"),
        ("t.py", "classes = 2\ndef sigma(*y): return max(y)", "does not say how many labels"),
        ("t.py", "import sys\nclasses = 2\ndef sigma(a, b): sys.exit()", "called exit(None)"),
        ("t.py", "import sys\nclasses = 2\ndef sigma(a, b): sys.exit('no')", "called exit('no')"),
    ],
)
def test_a_doubtful_sigma(mipll, write, name, text, message):
    assert message in mipll.error("check", write(name, text))


def test_sigma_says_its_columns_and_takes_numpy_counts(mipll, write):
    assert "the result is in 'sum'" in mipll.ok("check", write("t.csv", "a,b,sum\n0,0,0\n1,1,2\n*,*,")).err
    path = write("t.py", "import numpy\nclasses = numpy.int64(3)\ndef sigma(a, b): return a + b")
    assert mipll.json("check", path) == mipll.json("check", "sum:2", "--classes", 3)


def test_a_partial_table_of_names(write):
    text = "a,light,b,result\ncat,day,dog,mixed\ndog,night,owl,\ncat,night,cat,same\n*,*,*,\n"
    task = load_task(path := str(write("rule.csv", text)), None, None, None)
    assert (task.sigma.classifiers, task.names) == ((0, 1, 0), (("cat", "dog", "owl"), ("day", "night")))
    assert [task.sigma(*y) for y in ((0, 0, 1), (1, 1, 2), (0, 1, 0), (2, 0, 2))] == ["mixed", None, "same", None]
    assert load_task(path, None, ["owl,dog,cat", "day,night"], None).sigma(2, 0, 1) == "mixed"


def test_a_function_of_any_number_of_labels(write):
    path = str(write("t.py", "classes = [3] * 4\ndef sigma(*y): return max(y)"))
    assert load_task(path, None, None, None).sigma.classes == (3,) * 4
    assert load_task(path, "2", None, None).sigma.classes == (2,) * 4
    assert load_task(path, "2,2", None, None).sigma.classes == (2, 2)
    assert load_task(str(write("u.py", "def sigma(*y): return max(y)")), "2", None, "0,0,0").sigma.arity == 3


def test_sigma_in_a_workbook(mipll):
    book = openpyxl.Workbook()
    for row in (["a", "b", "s"], [0, 0, 0], [1, 1, "=A3+B3"]):
        book.active.append(row)
    book.save("t.xlsx")
    assert "C3 has no saved value" in mipll.error("check", "t.xlsx")
    book.copy_worksheet(book.active)
    book.save("t.xlsx")
    assert "a file of its own" in mipll.error("check", "t.xlsx")


def test_a_missing_glyph_is_one_plain_warning(mipll):
    result = mipll.ok("bound", "max:2", "--names", "猫,犬", "--plot", "bounds.png")
    assert result.err.count("font lacks") == 1 and "Glyph" not in result.err
