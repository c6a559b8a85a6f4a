"""Files as people save them give the clean file's result, or a message with the row and the cause."""

import csv
import io
from fractions import Fraction

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mipll.io import tables
from mipll.io.cells import Vocabulary, as_text, guard
from mipll.io.ratio_files import read_ratios
from mipll.io.scores import read_scores
from mipll.io.targets import read_targets

DIGITS = range(10)
WEAK_LABELS = {
    "clean": "id,s\n1,9\n2,4\n3,7\n",
    "byte-order mark": "\ufeffs,id\n9,1\n4,2\n7,3\n",
    "CRLF": "id,s\r\n1,9\r\n2,4\r\n3,7",
    "CR": "id,s\r1,9\r2,4\r3,7\r",
    "tabs": "id\ts\n1\t9\n\t4\n3\t7\n",
    "decimal commas": "id;s\n1;9,0\n2;4,0\n3;7,0\n",
    "decimal commas in one column": "s\n9,0\n4,0\n7,0\n",
    "quoted decimal commas": 'id,s\n1,"9,0"\n2,"4,0"\n3,"7,0"\n',
    "floats": "id,s\n1,9.0\n2,4.000\n3,7e0\n",
    "header's case and spaces": "ID , S \n1, 9\n2,4 \n3,\u00a07\n",
    "empty rows": "\nid,s\n\n1,9\n,\n  \n2,4\n3,7\n\n\n",
    "title": "Weak labels; March, 2025\n\nid,s\n1,9\n2,4\n3,7\n",
    "padded title": '"Weak\nlabels";\n;\nid;s\n1;9\n2;4\n3;7\n',
    "separator line": "sep=;\nid;s\n1;9\n2;4\n3;7\n",
    "unnamed index": ",s\n0,9\n1,4\n2,7\n",
    "trailing delimiter": "id,s\n1,9,\n2,4,\n3,7,\n",
    "semicolons in notes": 's,note\n9,a;b\n4,"c;\nd"\n7,e;f\n',
    "notes of several lines": 'id,s,note\n1,9,"a, b, c\nd, e, f\ng"\n2,4\n3,"7" ,5" nail\n',
    "a value that is also a summary's name": "s,grade\n9,good\n4,good\n7,average\n",
    "only column": "largest\n9\n4\n7\n",
}


@pytest.mark.parametrize("form", WEAK_LABELS)
def test_weak_labels_as_people_save_them(write, form):
    assert read_targets(write("s.csv", WEAK_LABELS[form]), DIGITS, None, None).tolist() == [9, 4, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nid,s\n1,9\n\n2,12\n3,12\n", r"row 6, column 's': σ cannot produce '12'.*2 of the 3 samples"),
        ("id,s\n1,9\n2,4.5\n", "row 3, column 's': σ cannot produce '4.5'"),
        ("id,s\n1,9\n2,\n", "row 3, column 's': the cell is empty"),
        ("id,s\n1,9\n2\n", "row 3, column 's': the cell is empty"),
        ("id,s\n1,9\n2,nan\n", "row 3.*cannot produce 'nan'"),
        ("s,id\n9,1\n4,5,2\n7,3\n", "row 3: there are more cells than the header"),
        ("s,id\n" + "9,1\n" * 300 + "4,5,2\n", "row 302: there are more cells"),
        ("s,id\n" + "9,1\n" * 300 + "4,5,2,1,1\n", "row 302: there are more cells"),
        ('s,id\n9,"1\n4,2\n', "row 2: a ditto mark or stray quote"),
        ('s,note\n9,"5, x\n4,"y"\n7,z\n', "row 2: a ditto mark or stray quote"),
        ("s,by\n9,Ann\n" + '4,"\n' * 39, "row 3: a ditto mark"),
        ("by,s\nAnn,9\n" + '",4\n' * 39, "row 3: a ditto mark"),
        ("id;by;s\n0;Ann;9\n" + '1; " ;4\n' * 2, "row 3: a ditto mark"),
        ('by,at,s,id\nAnn,Ely,9,1\n",",4,2\n', "row 3: a ditto mark"),
        ("id,s\n" + "1,4\n" * 40 + "Total,9\n", "row 42: 'Total' looks like a summary"),
        ("file,s\n" + "a.png,4\n" * 400 + "\nAVERAGE:,4\n", "row 403: 'AVERAGE:' looks like a summary"),
        ("id,s\n" + "1,4\n" * 40 + "Yhteensä,9\n", "row 42: 'Yhteensä' looks like a summary"),
        ("id,s\na,1\nSubtotal,1\nb,2\nSubtotal,2\nc,3\n", "row 3: 'Subtotal' looks like a summary"),
        ("s,id\n" + "4,1\n" * 40 + "9,Total\n", "row 42: 'Total' looks like a summary"),
        ("s,id\n" + "4,1\n" * 40 + "9,Yhteensä\n", "row 42: 'Yhteensä' looks like a summary"),
        ("s,file\n4,a.png\n4,b.png\n8,Sum\n", "row 4: 'Sum' looks like a summary"),
        ("s,file,note\n4,a.png,\n4,,Subtotal\n8,b.png,\n", "row 3: 'Subtotal' looks like a summary"),
        ("id,s\nTotal,3\na,1\nb,2\n", "row 2: 'Total' looks like a summary"),
        ("id,s\n1,n/a\n2,4\n", "row 2, column 's': σ cannot produce 'n/a'. It produces"),
        ("largest\nn/a\n4\n", "row 2, column 'largest': σ cannot produce 'n/a'. It produces"),
        ("s,S\n1,2\n", "row 1: the header has several columns named 's'"),
        ("a,b\n1,2\n", "no column named 's' or 'target'. It has 'a', 'b'.*--column"),
        ("9\n4\n7\n", "row 1: '9' is a result of σ"),
        ("id,s\n", "no rows under its header"),
        ("id,s\n,\n", "no rows under its header"),
        ("\n\n", "is empty"),
    ],
    ids=lambda value: value[:24],
)
def test_faults_name_the_row_and_the_cause(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_targets(write("s.csv", text), DIGITS, None, None)


def test_row_numbers_hold_across_chunks(write, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_CELLS", 6)
    with pytest.raises(ValueError, match="row 12,"):
        read_targets(write("s.csv", "id,s\n1,9\n\n\n\n\n\n2,4\n3,4\n4,4\n5,4\n6,x\n"), DIGITS, None, None)


def test_other_encodings_are_refused(write):
    with pytest.raises(ValueError, match="not UTF-8"):
        read_targets(write("s.csv", "s\n9\n", "utf-16"), DIGITS, None, None)


def test_workbooks(tmp_path, write):
    book, path = openpyxl.Workbook(), tmp_path / "s.xlsx"
    book.active.append(["Notes on the data"])
    sheet = book.create_sheet("March")
    for row in ([], [None, "Weak labels"], [None, "id", " S"], [None, 1, 9.0], [], [None, 2, "4"], [None, 3, 7]):
        sheet.append(row)
    book.save(path)
    assert read_targets(path, DIGITS, "s", None).tolist() == [9, 4, 7]
    book.copy_worksheet(sheet).append([None, 4, "#DIV/0!"])
    book.save(path)
    with pytest.raises(ValueError, match=r"'March', 'March Copy'.*--sheet"):
        read_targets(path, DIGITS, "s", None)
    assert read_targets(path, DIGITS, "s", "March").tolist() == [9, 4, 7]
    with pytest.raises(ValueError, match="row 8, column 'S'"):
        read_targets(path, DIGITS, "s", "March Copy")
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        read_targets(write("text.xlsx", "s\n9\n"), DIGITS, "s", None)


@pytest.mark.parametrize(
    ("values", "cell", "meant"),
    [
        ([False, True], "TRUE", [1]),
        ([False, True], "0", [0]),
        ([Fraction(1, 3), Fraction(1, 2)], "0,333333333", [0]),
        ([Fraction(1, 3), Fraction(1, 2)], "1/2", [1]),
        ([Fraction(1, 3)], "0.30", []),
        ([Fraction(n, 12) for n in range(13)], "0.083333", [1]),
        ([Fraction(n, 12) for n in range(13)], "0.0833333358168602", [1]),
        ([Fraction(1, 12), Fraction(1, 13)], "0.08", [0, 1]),
        ([2, 3], "2.9999999999999996", [1]),
        ([Fraction(199, 100)], "2", []),
        ([0.1, 0.3], "0.30", [1]),
        ([(1, 2), (2, 1)], "(2,1)", [1]),
        (["land vehicle", "café"], "CAFE\u0301", [1]),
        (["ab", "AB"], "AB", [1]),
        (["ab", "AB"], "Ab", [0, 1]),
        ([-1, 1], "−1", [0]),
        ([2**53, 2**53 + 1], str(2**53 + 1) + ".0", [1]),
        ([5, 1296], "1,296", [1]),
        ([1, 1000], "1,000", [0, 1]),
    ],
)
def test_what_a_cell_means(values, cell, meant):
    assert Vocabulary(values).meanings(cell) == meant


def test_an_ambiguous_number_is_refused(write):
    with pytest.raises(ValueError, match=r"row 2.*'1.000' could mean 1 or 1000"):
        read_targets(write("s.csv", "id;s\n1;1.000\n"), [1, 1000], None, None)


@pytest.mark.parametrize(
    "text",
    [
        "cat,dog\n0.25,0.75\n1,0\n",
        "cat;dog\n0,25;0,75\n1;0\n",
        "Scores, March\n\ncat\tdog\n0,25\t0,75\n\n1\t0\n",
        "Scores,\ncat,dog\n25%,75%\n,\n100%,0%\n",
        ",cat,dog\n0,0.25,0.75\n1,1,0\n",
        "file,cat,dog,note\na.png,0.25,0.75,\nb.png,1,0,blurred\n",
        "input,label,p_cat,p_dog\n0,dog,0.25,0.75\n1,cat,1,0\n",
    ],
)
def test_scores_as_people_save_them(write, text):
    scores = read_scores(write("p.csv", text), logits=False, keep=(), sheet=None)
    assert scores.names == ["cat", "dog"]
    assert scores.probabilities.tolist() == [[0.25, 0.75], [1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.25,0.75\n0.5,0.5\n", "row 1.*is not a header"),
        ("a,b\n0.5,0.5\n0.5,n/a\n0.5,0.5\n", "row 3, column 'b': 'n/a' is not a number"),
        ("a,b\n0.5,0.5\n0.5,0.5\n0.5,\n", "row 4, column 'b': the cell is empty"),
        ("a,b\n0.5,0.5\n\n2,3\n", "row 4.*sum to 5.*--logits"),
        ("file,a,b\nx,0.5,0.5\nAverage,0.5,0.5\n", "row 3: 'Average' looks like a summary"),
        ("a,b\n1.5,-0.5\n", "row 2.*negative"),
    ],
)
def test_faulty_scores(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_scores(write("p.csv", text), logits=False, keep=(), sheet=None)


@given(
    st.lists(st.text('ab ,;\t"\né=+', min_size=1).map(str.strip).filter(bool), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
)
def test_what_csv_writes_is_read_back(tmp_path, cells, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["id", "s"], *enumerate(map(guard, cells))])
    (path := tmp_path / "s.csv").write_text(text.getvalue(), encoding="utf-8", newline="")
    try:
        assert tables.open_table(path, ["s"]).read([1]).text[0].tolist() == cells
    except ValueError as error:
        assert "ditto" in str(error) and any("\n" in cell and delimiter in cell for cell in cells)


def test_formulas_are_guarded_and_numbers_are_not():
    names = ["=1+1", "+", "-", "@cat", "-1", "007"]
    assert list(map(guard, names)) == ["'=1+1", "'+", "'-", "'@cat", "-1", "007"]
    assert [as_text(guard(name)) for name in names] == names


def test_ratios_are_matched_by_name(write):
    table = str(write("r.csv", "Class;Ratio\ndog;0,8\ncat;0,2\n"))
    for source in (table, "0.2,0.8", "0,2;0,8", "20% 80%"):
        np.testing.assert_allclose(read_ratios(source, ["cat", "dog"]), [0.2, 0.8])
    np.testing.assert_allclose(read_ratios("0.2,0.8", ["1", "0"]), [0.8, 0.2])
    for source, message in ((table, "is for the classes"), ("0.5,0.6", "sum to 1.1"), ("1", "has 1 values")):
        with pytest.raises(ValueError, match=message):
            read_ratios(source, ["cat", "owl"])
