"""`check`, `ratios`, `bound`, `audit` and `query`, and what all commands share."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mipll import tasks
from mipll.io.sigma import load_task

COMMANDS = ["check", "ratios", "bound", "audit", "train", "predict", "adjust", "query"]


def weak_labels(counts):
    return "s\n" + "".join(f"{value}\n" * count for value, count in enumerate(counts))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(mipll, command):
    assert f"mipll {command} " in mipll.ok(command, "--help").out.partition("Example:")[2]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mipll.cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and imported.isdisjoint({"torch", "numpy", "pandas", "matplotlib"})
    assert all(name in result.stdout for name in COMMANDS)


def test_every_form_of_sigma_agrees(mipll, write):
    write("task.py", "print('loading')\nclasses = 3\ndef total(a, b):\n    return a + b\n")
    write("made.py", "from mipll import tasks\nsigma = tasks.sum_of(2, classes=3)\n")
    write("rule.csv", "Sums\n\nA;B;S\n" + "".join(f"{a};{b},0;{a + b}\n" for a, b in np.ndindex(3, 3)))
    write("rule.pl", "% label(7, X) is never read\nresult(S) :- label(0, A), label(1, B), S is A + B.")
    expected = mipll.json("check", "sum:2", "--classes", 3)
    assert expected["guaranteed"] and [each["holds"] for each in expected["conditions"]] == [True, True, False]
    for spec in ("task.py:total", "made.py", "rule.csv", "rule.pl", "weighted:1,1"):
        assert mipll.json("check", spec, "--classes", 3) == expected
        assert load_task(spec, "3", None, None).sigma.counts() == tasks.sum_of(2, classes=3).counts()


def test_witnesses_use_the_names_as_text(mipll):
    arguments = ("check", "xor:2", "--names", "[red]off,on")
    first = mipll.json(*arguments)["conditions"][0]
    assert (first["holds"], first["witness"]) == (False, [["[red]off", "[red]off"], ["on", "on"]])
    assert "σ([red]off, [red]off) and σ(on, on) are both 0" in mipll.ok(*arguments).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mean:2"], "is not a σ"),
        (["sum:0"], "from 1 to 256"),
        (["sum:99999999999"], "from 1 to 256"),
        (["sum:2", "--classes", "3,4"], "sets its own class counts"),
        (["sum:2", "--classes", "3", "--names", "a,b"], "the names are for [2]"),
        (["sum:2", "--names", "a,a"], "a name of its own"),
        (["absent.py:f"], "no file absent.py"),
        (["absent.pl"], "absent.pl: No such file"),
        (["task.py:other"], "It has 'sigma'"),
        (["task.py:sigma"], "--classes"),
        (["task.py:sigma", "--classes", "2"], "(0, 0): ZeroDivisionError"),
        (["broken.py"], "broken.py, line 2: NameError"),
        (["long.py"], "too many"),
        (["twice.csv"], "row 3: σ(0, 0) is 2, but 1 in row 2"),
        (["gap.csv"], "row 3, column 's': '#DIV/0!' is not a value"),
        (["notes.csv"], "the column 'note' does not look like labels"),
        (["numbered.csv"], "the column 'id' does not look like labels"),
        (["bare.csv"], "is not a header"),
    ],
)
def test_a_faulty_sigma(mipll, write, arguments, message):
    write("task.py", "def sigma(a, b):\n    return a / b\n")
    write("broken.py", "\nundefined\n")
    write("long.py", "from mipll import tasks\nsigma = tasks.addition_of(15)\n")
    write("twice.csv", "a,b,s\n0,0,1\n0,0,2\n")
    write("gap.csv", "a,b,s\n0,1,0\n1,0,#DIV/0!\n")
    write("notes.csv", "a,b,s,note\n0,1,1,sure\n1,0,1,unsure\n")
    write("numbered.csv", "id,a,b,s\n1,0,0,0\n2,0,1,1\n3,1,0,1\n4,1,1,2\n")
    write("bare.csv", "0,1,2\n1,1,3\n")
    assert message in mipll.error("check", *arguments)


def test_ratios_have_intervals_and_no_path(mipll, write):
    first, second = write("a.csv", weak_labels([36, 64])), write("b.csv", "Max\n\nS\n" + "1.0\n" * 64 + "0\n" * 36)
    options = ("--classes", 2, "--bootstrap", 30)
    result = mipll.json("ratios", "max:2", first, *options)
    assert result == mipll.json("ratios", "max:2", second, "--column", "s", *options)
    zero, one = result["classes"]
    assert (zero["ratio"], one["ratio"], result["identifiable"], result["warnings"]) == (0.6, 0.4, True, [])
    assert 0.48 < zero["lower"] < 0.57 and 0.63 < zero["upper"] < 0.72  # the standard error is 0.04
    assert "0.6000" in mipll.ok("ratios", "max:2", first, *options).out


@pytest.mark.parametrize(
    ("sigma", "counts", "warning"),
    [("xor:2", [68, 32], "not identifiable"), ("max:2", [0, 50], "may only be rare"), ("sum:2", [50, 0, 50], "depend")],
)
def test_ratios_warn(mipll, write, sigma, counts, warning):
    assert (
        warning in mipll.ok("ratios", sigma, write("s.csv", weak_labels(counts)), "--classes", 2, "--bootstrap", 0).err
    )


def test_unidentifiable_ratios_still_warn_when_they_are_used(mipll, write):
    write("r.json", mipll.ok("ratios", "xor:2", write("s.csv", weak_labels([68, 32])), "--bootstrap", 0, "--json").out)
    assert "not identifiable" in mipll.ok("adjust", write("p.csv", "a,b\n0.5,0.5\n"), "--ratios", "r.json").err


def test_bound_encloses_the_closed_form(mipll):
    arguments = ("bound", "max:2", "--classes", 2, "--ratios", "0.5,0.5", "--partial-risk", 0.04)
    zero = mipll.json(*arguments, "--plot", "out/bounds.png")["classes"][0]
    # Only the vector (0, 0) shows an error e on class 0, so R_P = (1 - (1 - e)²) / 4.
    assert zero["can_reach"] <= 1 - (1 - 4 * 0.04) ** 0.5 <= zero["at_most"] <= zero["can_reach"] + 0.003
    assert Path("out/bounds.png").read_bytes().startswith(b"\x89PNG")
    assert "must end in .png" in mipll.error(*arguments, "--plot", "bounds.txt")


def test_bound_allows_for_the_uncertainty_of_an_estimate(mipll, write):
    def estimate(counts):
        path = write("s.csv", weak_labels(counts))
        return write("r.json", mipll.ok("ratios", "sum:2", path, "--classes", 2, "--json").out)

    arguments = ("bound", "sum:2", "--classes", 2, "--ratios")
    exact, wary = (mipll.json(*arguments, each)["classes"][0] for each in ("0.5,0.5", estimate([10, 20, 10])))
    assert exact["can_reach"] == wary["can_reach"] and 1.5 * exact["at_most"] < wary["at_most"] < 0.1
    assert "no bound holds" in mipll.error(*arguments, estimate([50, 0, 50]))


def test_audit_finds_the_hard_class_and_escapes_its_name(mipll, write):
    names = ["<script>alert(1)</script>", r"$\oops$", "c"]
    path = write("s.csv", weak_labels([10, 240, 750]))
    result = mipll.json("audit", "max:2", path, "--names", ",".join(names), "--bootstrap", 10)
    assert [row["hard"] for row in result["classes"]] == [True, False, False]
    ratios, vectors = [0.1, 0.4, 0.5], list(np.ndindex(3, 3))
    for label, row in enumerate(result["classes"]):
        changed = [
            sum(
                ratios[a] * ratios[b]
                for a, b in vectors
                if max(a, b) != max(other if y == label else y for y in (a, b))
            )
            for other in set(range(3)) - {label}
        ]
        assert row["telling_samples"] == round(1000 * min(changed))
    page = Path("audit.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    assert page.count('class="chart"') == 2 and "http:" not in page and str(path.parent) not in page


def test_an_audit_of_dependent_labels_withholds_its_verdict(mipll, write):
    arguments = ("audit", "sum:2", write("s.csv", weak_labels([50, 50, 0, 0, 0, 50, 50])), "--classes", 5)
    result = mipll.json(*arguments)
    assert result["fits"] is result["learnability"]["guaranteed"] is False
    assert {(row["verdict"], row["at_most"], row["upper"]) for row in result["classes"]} == {
        ("cannot tell", None, None)
    }
    for text in (mipll.ok(*arguments).out, Path("audit.html").read_text(encoding="utf-8")):
        assert "learnable" not in text and "shortcut" in text and "box good" not in text


@pytest.mark.parametrize("command", ["check", "ratios", "bound", "audit"])
def test_every_answer_states_its_assumptions(mipll, write, command):
    data = [write("s.csv", weak_labels([36, 64]))] * (command in ("ratios", "audit"))
    printed = mipll.ok(command, "max:2", *data, "--classes", 2)
    text = " ".join(printed.out.split())
    assert "One classifier reads every position" in text and "--classifiers" in text and "independently" in text
    assert ("cannot be tested" in text) == bool(data) and "Warning" not in printed.err


@pytest.mark.parametrize("method", ["carot", "logit"])
def test_a_class_that_was_never_the_maximum_keeps_its_rows(mipll, write, method):
    path = write("s.csv", weak_labels([0, 3, 5, 7, 9, 11, 13, 15, 17, 20]))
    write("r.json", mipll.ok("ratios", "max:2", path, "--json").out)
    labels = np.arange(1000) % 10
    np.save("p.npy", 0.9 * np.eye(10)[labels] + 0.01)
    assert mipll.json("adjust", "p.npy", "--ratios", "r.json", "--method", method)["labels"] == list(map(str, labels))


def test_results_that_are_not_their_own_places(mipll, write):
    result = mipll.json("audit", "weighted:1,-1", write("s.csv", "s\n-1\n1\n1\n0\n"), "--classes", 2)
    assert [(row["value"], row["samples"]) for row in result["results"]] == [("-1", 1), ("0", 1), ("1", 2)]


def test_numbers_do_not_wrap_on_a_narrow_screen(mipll, write, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    printed = mipll.ok("audit", "max:2", write("s.csv", weak_labels([36, 64])), "--classes", 2, "--bootstrap", 5).out
    assert len(re.findall(r"0\.\d{4}–0\.\d{4}", printed)) == 2


def test_audit_of_several_classifiers_leaves_out_the_bounds(mipll, write):
    write("task.py", "classes = [3, 2]\ndef sigma(a, b):\n    return 2 * a + b\n")
    result = mipll.json("audit", "task.py", write("s.csv", weak_labels([50] * 6)), "--bootstrap", 0)
    assert [row["telling_samples"] for row in result["classes"]] == [100, 100, 100, 150, 150]
    assert "one classifier" in result["warnings"][0]


def test_a_missing_extra_says_what_to_install(mipll, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    advice = "pip install cvxpy"
    assert advice in mipll.error("bound", "max:2", "--classes", 3)
    assert advice in mipll.ok("audit", "max:2", write("s.csv", weak_labels([9, 27, 45])), "--classes", 3).err
    assert advice in Path("audit.html").read_text(encoding="utf-8")


def test_no_output_overwrites_an_input(mipll, write):
    path = write("s.html", weak_labels([36, 64]))
    Path("soft.html").symlink_to(path)
    Path("hard.html").hardlink_to(path)
    for output in ("s.html", path, "soft.html", "hard.html", "new/../s.html"):
        assert "also an input" in mipll.error("audit", "max:2", path, "-o", output)
    assert "cannot be written" in mipll.error("audit", "max:2", path, "-o", "s.html/audit.html")


def test_query(mipll, write):
    path = write(
        "paths.pl",
        "0.5::edge(a,b). 0.5::edge(b,a). 0.4::edge(b,c). 0.5::edge(c,d). 0.5::edge(b,d).\n"
        "path(X,Y) :- edge(X,Y). path(X,Y) :- path(X,Z), edge(Z,Y). query(path(a,c)).",
    )
    assert mipll.json("query", path)["answers"] == {"path(a,c)": 0.2}
    cut = mipll.json("query", path, "path(a, d)", "--top-k", 1, "--explain", 2)
    assert (cut["exact"], cut["answers"]) == (False, {"path(a,d)": 0.25})
    assert [proof["probability"] for proof in cut["proofs"]["path(a,d)"]] == [0.25, 0.1]
    assert "p = 0.4" in mipll.ok("query", path, "--explain", 1).out
    assert "line 2" in mipll.error("query", write("bad.pl", "q.\np(X) :- q q.\nquery(p(a))."))
