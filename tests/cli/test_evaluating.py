"""`mipll evaluate`, and the options of `mipll train` that describe how the bags were made."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mipll import diagnostics, estimators, io

pytestmark = pytest.mark.usefixtures("linear")
LOTS = ("lots.csv", "--bag", "lot", "--column", "faulty")


def parts(seed, count=100):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"lot": [f"<i>L{row // 6}" for row in range(6 * count)], "<b>width": random.normal(size=6 * count)}
    )
    table = table.assign(line=random.choice(["north", "=south"], len(table)), noise=random.normal(size=len(table)))
    return table, (table["<b>width"] + 0.2 * random.normal(size=len(table)) > 0.8).astype(int)


def labelled(name, seed, how="sum"):
    table, hidden = parts(seed)
    table = table.assign(faulty=hidden.groupby(table.lot).transform(how), truth=hidden)
    table.to_csv(name, index=False)
    return table


def test_a_model_is_scored_on_new_bags_and_the_wrong_label_stands_out(mipll):
    labelled("lots.csv", 0)
    mipll.ok("train", "count", *LOTS, "--ignore", "truth", "-o", "model", "--holdout", 0)
    new = labelled("new.csv", 1)
    wrong = new.lot[new.faulty == 0].iloc[0]
    new.assign(faulty=new.faulty.mask(new.lot == wrong, 6), truth=new.truth.where(new.index % 2 == 0)).to_csv(
        "new.csv", index=False
    )
    found = mipll.json("evaluate", "model", "new.csv", "--truth", "truth", "--by", "line")
    assert found["held_out"]["better_than_guessing"] and found["held_out"]["difference"][1] < 0
    assert found["worst"][0]["bag"] == wrong and found["worst"][0]["observed"] == "6"
    assert found["rows"]["known"] == 300 and found["rows"]["interval"][0] > found["rows"]["guess"]
    first, *others = found["importance"]
    assert first["column"] == "<b>width" and all(first["lower"] > 5 * each["upper"] for each in others)
    effect = [level["prediction"][1] for level in found["effects"][0]["levels"]]
    assert effect == sorted(effect) and effect[0] < 0.1 < 0.9 < effect[-1]
    page = Path("evaluation.html").read_text()
    assert "&lt;b&gt;width" in page and "&lt;i&gt;L" in page and "<i>L" not in page and "share of faulty" in page
    table = io.read_table("new.csv", ["lot", "faulty"])
    in_python = diagnostics.evaluate(estimators.load("model"), table, table.faulty)
    assert in_python["held_out"] == found["held_out"] and in_python["importance"] == found["importance"]


@pytest.mark.parametrize(
    "rule", ["any", "max", "sum", "proportion", "present", "histogram", "candidates", "mean", "total"]
)
def test_every_rule_has_a_report_and_can_be_evaluated(mipll, rule):
    table, hidden = parts(0, 60)
    grades, options = hidden + (table["<b>width"] > -0.5), ["--bag", "lot", "--column", "y"]
    by_lot = (
        hidden if rule in ("any", "proportion") else table["<b>width"] ** 3 if rule in ("mean", "total") else grades
    ).groupby(table.lot)
    if rule == "histogram":
        table[["a", "b", "c"]], options[-1] = pd.get_dummies(grades).groupby(table.lot).transform("sum"), "a,b,c"
    elif rule == "candidates":
        table, options = (
            table.drop(columns="lot").assign(y=[f"{g}|{(g + row % 2) % 3}" for row, g in enumerate(grades)]),
            options[2:],
        )
    else:
        how = {"any": "max", "proportion": "mean", "total": "sum", "present": lambda own: "|".join(map(str, set(own)))}
        table["y"], options = (
            by_lot.transform(how.get(rule, rule)),
            options + ["--classes", "3"] * (rule in ("sum", "max")),
        )
    table.to_csv("lots.csv", index=False)
    trained = mipll.json("train", rule, "lots.csv", *options, "-o", "model", "--report", "report.html")
    assert (
        trained["summary"] in Path("report.html").read_text()
        and "trained without them" in Path("report.html").read_text()
    )
    found = mipll.json("evaluate", "model", "lots.csv")
    assert found["importance"][0]["column"] == "<b>width" and found["calibration"] and len(found["worst"]) == 10
    if rule != "candidates":
        mipll.ok("predict", "model", "lots.csv", "-o", "rows.csv", "--bag-output", "bags.csv")
        assert (len(pd.read_csv("rows.csv")), len(pd.read_csv("bags.csv"))) == (360, 60)


def test_frequencies_and_subgroups(mipll):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"lot": np.arange(200) // 2, "line": ["north", "=south"] * 100, "n": random.integers(1e4, 1e6, 200)}
    )
    table["faulty"] = (
        (table.n * np.tile([0.1, 0.4], 100) * random.uniform(0.9, 1.1, 200)).round().groupby(table.lot).transform("sum")
    )
    table.to_csv("lots.csv", index=False)
    out = mipll.ok(
        "train", "count", *LOTS, "--frequency", "n", "--by", "line", "--rates", "rates.csv", "-o", "model"
    ).out
    rates = pd.read_csv("rates.csv").set_index("line")
    np.testing.assert_allclose(rates.rate[["north", "'=south"]], [0.1, 0.4], atol=0.02)
    assert "cannot decide" in " ".join(out.split()) and "hidden shift" in " ".join(out.split())
    mipll.ok("predict", "model", "lots.csv", "-o", "rows.csv", "--bag-output", "bags.csv")
    bags, counts = pd.read_csv("bags.csv"), table.faulty[::2].to_numpy()
    assert 0.8 < np.mean((bags.lower_count <= counts) & (counts <= bags.upper_count)) < 0.99
    table.assign(n=table.n.mask(table.index == 3, -5)).to_csv("lots.csv", index=False)
    assert re.search(
        "row 5, column 'n': the frequency -5 is negative", mipll.error("train", "count", *LOTS, "--frequency", "n")
    )


def test_retests_that_contradict_their_pool_need_a_test_that_errs(mipll):
    table = labelled("lots.csv", 0, "max").drop(columns="truth").assign(part=[f"p{row}" for row in range(600)])
    retests = table[table.faulty == 0][:3].assign(lot=["r1", "r2", "r3"], faulty=1)
    pd.concat([table, retests]).to_csv("lots.csv", index=False)
    assert "contradict each other" in mipll.error("train", "any", *LOTS, "--item", "part")
    errors = ("--sensitivity", 0.95, "--specificity", 0.98)
    found = mipll.json("train", "any", *LOTS, "--item", "part", *errors, "-o", "model")
    assert found["exact"] and found["held_out"]["auc"] > 0.8 and "part" not in found["features"]
    assert mipll.json("evaluate", "model", "lots.csv")["held_out"]["bags"] == 103


def test_a_slides_patient_may_stand_beside_its_label(mipll):
    random = np.random.default_rng(0)
    Path("slides").mkdir()
    for slide in range(40):
        np.save(f"slides/s{slide}.npy", random.normal(size=(4, 2)))
    pd.DataFrame({"slide": [f"s{n}" for n in range(40)], "label": [0, 1] * 20, "patient": np.arange(40) // 20}).to_csv(
        "labels.csv", index=False
    )
    found = mipll.json("train", "any", "slides", "--labels", "labels.csv", "--item", "patient")
    assert found["held_out"] is None and "shares an item" in found["summary"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("train", "count", *LOTS, "--report", "a.html", "--holdout", 0), "--holdout 0"),
        (("train", "count", *LOTS, "--rates", "a.csv"), "--by"),
        (("train", "mean", *LOTS, "--by", "line"), "needs the rule any"),
        (("train", "count", *LOTS, "--frequency", "faulty"), "a column apart"),
        (("train", "mean", *LOTS[:-1], "line"), "must be one finite number"),
        (("train", "total", *LOTS), "adds up to every bag's label"),
        (("audit", "mean", *LOTS), "real values"),
    ],
)
def test_what_cannot_work_is_refused(mipll, words, message):
    labelled("lots.csv", 0).assign(truth=lambda table: table.truth * 6).to_csv("lots.csv", index=False)
    assert message in mipll.error(*words)
