"""`train` and `predict` on a row for each instance, judged by hidden labels that the commands never see."""

import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mipll.diagnostics import held_out
from mipll.estimators import BagClassifier, fitting, load
from mipll.io import read_table
from mipll.models import backbones
from mipll.training import clusters

QUICK = ("--epochs", 3, "--output", "model")
ONE_FIT = (*QUICK, "--holdout", 0)
NAMES = np.array(["cat", "dog", "fox"])


def rows_of(classes, bags=80, seed=0):
    random = np.random.default_rng(seed)
    lot = np.repeat(np.arange(bags), random.integers(1, 5, bags))
    hidden = random.integers(classes, size=len(lot))
    table = pd.DataFrame(np.eye(3)[hidden] + random.normal(0, 0.15, (len(lot), 3)), columns=list("abc"))
    return table.assign(lot=[f"L{each}" for each in lot]), pd.Series(hidden)


def predicted(mipll, *arguments):
    mipll.ok("predict", "model", *arguments, "--output", "scores.csv")
    return pd.read_csv("scores.csv")


def test_counts_from_end_to_end(mipll, monkeypatch):
    monkeypatch.setattr(held_out, "MAX_PARTS", 1)
    table, hidden = rows_of(2)
    table = table.assign(part=np.arange(len(table)) + 500, faulty=hidden.groupby(table.lot).transform("sum"))
    table.to_csv("lots.csv", index=False)
    train = ("train", "count", "lots.csv", "--bag", "lot", "--column", "faulty", *QUICK)
    result = mipll.json(*train, "--names", "sound,faulty", "--posteriors", "posteriors.csv")
    assert list(result["features"]) == list("abc") and result["bags"] == 80 and not result["warnings"]
    assert result["held_out"]["model"] < result["held_out"]["guess"] / 2
    posteriors = pd.read_csv("posteriors.csv")
    assert posteriors.row.tolist() == list(range(2, len(table) + 2)) and posteriors.part.equals(table.part)
    np.testing.assert_allclose(posteriors.groupby("lot").p_faulty.transform("sum"), table.faulty, atol=1e-3)
    assert "already there" in mipll.error(*train)

    new, hidden = rows_of(2, seed=1)
    new.to_csv("new.csv", index=False)
    scores = predicted(mipll, "new.csv", "--bag-output", "bags.csv")
    assert ((scores.label == "faulty") == hidden).mean() > 0.95
    bags = pd.read_csv("bags.csv", index_col="lot")
    assert (bags.label == hidden.groupby(new.lot).sum()[bags.index]).mean() > 0.9
    np.testing.assert_allclose(bags.p_any, 1 - scores.groupby("lot").p_sound.prod()[bags.index], atol=1e-4)
    new[list("cba")].rename(columns=str.upper).assign(z=1).to_csv("other.csv", sep=";", decimal=",", index=False)
    assert predicted(mipll, "other.csv").p_faulty.equals(scores.p_faulty)
    new.drop(columns="b").to_csv("other.csv", index=False)
    assert "no column named 'b'" in mipll.error("predict", "model", "other.csv")


def test_the_order_of_the_columns_changes_no_result(mipll, monkeypatch, linear):
    monkeypatch.setattr(held_out, "MAX_PARTS", 1)
    monkeypatch.setattr(clusters, "_NAMINGS", 2)
    table, hidden = rows_of(2)
    table = table.rename(columns={"b": "A"}).assign(
        c=table.c.mask(table.index % 9 == 0),
        line=np.random.default_rng(1).choice(["north", "south", ""], len(table)),
        part=table.index + 500,
        s=hidden.groupby(table.lot).transform("sum"),
    )
    source = ("count", "lots.csv", "--bag", "lot")

    def results(order):
        table[order].to_csv("lots.csv", index=False)
        shown = [mipll.json("train", *source, *QUICK, "--force", "--posteriors", "posteriors.csv")]
        shown.append(mipll.json("suggest", "model", *source, "--count", 3))
        shown.append(mipll.json("ratios", *source))
        mipll.ok("predict", "model", "lots.csv", "--output", "scores.csv", "--bag-output", "bags.csv")
        files = [Path(f"{name}.csv") for name in ("posteriors", "to_label", "scores", "bags")]
        texts = [path.read_text() for path in files]
        for path in files:
            path.unlink()
        return json.dumps(shown), texts

    assert results(table.columns) == results(table.columns[::-1])


def test_noise_is_no_better_than_guessing(mipll, monkeypatch, linear):
    monkeypatch.setattr(held_out, "MAX_PARTS", 1)
    table, _ = rows_of(2, bags=200)
    noise = pd.Series(np.random.default_rng(1).random(len(table)) < 0.3).groupby(table.lot)
    table.assign(s=noise.transform("sum")).to_csv("lots.csv", index=False)
    result = mipll.json("train", "count", "lots.csv", "--bag", "lot", *QUICK, "--holdout", 0.3)
    assert (result["bags"], result["held_out"]["bags"]) == (200, 60) and "than guessing" in result["warnings"][0]


@pytest.mark.parametrize("sigma", ["candidates", "present", "max", "histogram", "proportion", "sum", "task.py"])
def test_each_kind_of_label(mipll, write, monkeypatch, linear, sigma):
    monkeypatch.setattr(held_out, "MAX_PARTS", 1)
    monkeypatch.setattr(clusters, "_NAMINGS", 2)
    table, hidden = rows_of(3, bags=120)
    by_bag, options = hidden.groupby(table.lot), ["--bag", "lot", "--names", "cat,dog,fox"]
    if sigma == "candidates":
        other = np.random.default_rng(0).integers(3, size=len(table))
        table, options = table.drop(columns="lot").assign(s=NAMES[hidden] + "|" + NAMES[other]), []
    elif sigma in ("histogram", "proportion"):
        amounts = pd.get_dummies(NAMES[hidden]).groupby(table.lot).transform("sum" if sigma == "histogram" else "mean")
        table, options = table.join(amounts.round(2)), ["--bag", "lot", "--column", "cat,dog,fox"]
    else:
        write("task.py", "def sigma(*labels):\n    return min(labels)\n")
        results = {"present": lambda y: "|".join(NAMES[y]), "max": lambda y: NAMES[y.max()], "sum": "sum"}
        table["s"] = table.lot.map(by_bag.agg(results.get(sigma, "min")))
    table.to_csv("rows.csv", index=False)
    result = mipll.json("train", sigma, "rows.csv", *options, *QUICK, "--holdout", 0.3)
    assert result["held_out"]["better_than_guessing"]
    assert (predicted(mipll, "rows.csv").label == NAMES[hidden]).mean() > 0.9
    if sigma in ("candidates", "task.py"):
        assert "leave out --bag-output" in mipll.error("predict", "model", "rows.csv", "--bag-output", "bags.csv")
    else:
        assert len(predicted(mipll, "rows.csv", "--bag-output", "bags.csv")) and len(pd.read_csv("bags.csv")) == 120
    asked = mipll.json("suggest", "model", sigma, "rows.csv", *options, "--count", 2)["asked"]
    answers = pd.read_csv("to_label.csv")
    answers.assign(label=NAMES[hidden[answers.row - 2]]).to_csv("to_label.csv", index=False)
    again = mipll.json("suggest", "model", sigma, "rows.csv", *options, "--count", 2)["asked"]
    assert len({*asked["row"], *again["row"]}) == 4


def test_a_folder_of_arrays(mipll, linear):
    table, hidden = rows_of(2)
    Path("slides").mkdir()
    for name, rows in table.groupby("lot"):
        np.save(f"slides/{name}.npy", rows[list("abc")].to_numpy(np.float16))
    labels = hidden.groupby(table.lot).max().map({0: "no", 1: "yes"})
    labels.rename(lambda name: f"{name}.svs").rename("tumour").to_csv("labels.csv")
    assert "--labels" in mipll.error("train", "any", "slides")
    source = ("any", "slides", "--labels", "labels.csv", "--column", "tumour")
    mipll.ok("train", *source, *ONE_FIT)
    scores = predicted(mipll, "slides", "--bag-output", "bags.csv")
    assert (scores.label == hidden[table.sort_values("lot", kind="stable").index].to_numpy()).mean() > 0.9
    assert len(predicted(mipll, "slides/L3.npy")) == (table.lot == "L3").sum()
    assert mipll.json("ratios", *source)["rows"] == len(table)
    asked = mipll.json("suggest", "model", *source, "--count", 1)["asked"]
    truth = hidden[table.lot == asked["lot"][0]].iloc[int(asked["row"][0])]
    pd.read_csv("to_label.csv").assign(label=truth).to_csv("to_label.csv", index=False)
    assert mipll.json("train", *source, *ONE_FIT, "--force", "--known", "to_label.csv")["known_labels"] == 1
    np.save("slides/odd.npy", np.zeros((2, 4)))
    assert "odd.npy must hold [rows, 3] numbers" in mipll.error("predict", "model", "slides")


def test_options_that_would_do_nothing_are_refused(mipll, write):
    write("lots.csv", "lot,a,s\nx,1,1\ny,2,0\n")
    train = ("train", "count", "lots.csv", "--bag", "lot")
    assert "--mitigation cannot be used with a table of rows" in mipll.error(*train, "--mitigation", "recipe")
    assert "backbone is for columns of text" in mipll.error(*train, "--backbone", "some/model")
    assert "also an input" in mipll.error(*train, "--posteriors", "lots.csv")


@pytest.fixture
def cache(tmp_path, monkeypatch, linear):
    monkeypatch.setenv("MIPLL_CACHE", str(tmp_path / "cache"))


def without_backbones(monkeypatch):
    monkeypatch.setattr(backbones, "_load", lambda *_: pytest.fail("the features were not cached"))


def test_texts_go_through_a_backbone(mipll, monkeypatch, cache):
    random = np.random.default_rng(0)
    words = np.array([["awful", "terrible", "dreadful", "horrible"], ["great", "excellent", "lovely", "wonderful"]])
    hidden = random.integers(2, size=120)
    texts = [f"The {random.choice(['food', 'room', 'staff'])} was really {random.choice(words[y])}." for y in hidden]
    review = np.arange(120) // 3
    pd.DataFrame({"review": review, "text": texts, "s": np.bincount(review, hidden)[review]}).to_csv(
        "t.csv", index=False
    )
    assert backbones.TEXT_BACKBONE in mipll.ok("train", "count", "t.csv", "--bag", "review", *ONE_FIT).err
    pd.DataFrame({"text": ["The view was bad.", "The view was fantastic."]}).to_csv("new.csv", index=False)
    assert predicted(mipll, "new.csv").label.tolist() == [0, 1]
    without_backbones(monkeypatch)
    assert (predicted(mipll, "t.csv").label == hidden).all()


def test_photos_go_through_a_backbone(mipll, monkeypatch, cache):
    random = np.random.default_rng(0)
    hidden, paths = random.integers(2, size=60), np.array([f"{n}.png" for n in range(60)])
    for path, label in zip(paths, hidden, strict=True):
        Image.fromarray((random.integers(60, size=(20, 30, 3)) + 190 * np.eye(3)[label]).astype(np.uint8)).save(path)
    counts, small = hidden.reshape(-1, 2).sum(1), ("--size", 28, "--backbone", backbones.IMAGE_BACKBONE)
    pd.DataFrame({"lot": np.arange(60) // 2, "photo": paths, "s": counts.repeat(2)}).to_csv("rows.csv", index=False)
    mipll.ok("train", "count", "rows.csv", "--bag", "lot", *small, *ONE_FIT)
    without_backbones(monkeypatch)
    assert (predicted(mipll, "rows.csv").label == hidden).all()
    pd.DataFrame({"left": paths[::2], "right": paths[1::2], "s": counts}).to_csv("pairs.csv", index=False)
    mipll.ok("train", "sum:2", "pairs.csv", "--classes", 2, *small, "--output", "model", "--force")
    assert (predicted(mipll, *paths).label == hidden).all()


def test_the_command_and_python_give_the_same_model(mipll):
    table, hidden = rows_of(2)
    random = np.random.default_rng(0)
    table = table.assign(
        price=[f"€{each:,.2f}" for each in random.uniform(500, 5_000, len(table))],
        made=(pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(300, size=len(table)), "D")).astype(str),
        line=random.choice(["north", "North", "south", ""], len(table)),
        faulty=hidden.groupby(table.lot).transform("sum").astype(str).replace("2", "2+"),
    )
    table.to_csv("lots.csv", index=False)
    mipll.ok("train", "count", "lots.csv", "--bag", "lot", "--column", "faulty", "--epochs", 1, *ONE_FIT[2:])
    for given in (table, read_table("lots.csv")):
        model = BagClassifier("count", bag_column="lot", max_rounds=1).fit(given.drop(columns="faulty"), given.faulty)
        np.testing.assert_allclose(model.predict_proba(given), load("model").predict_proba(table), atol=1e-9)


def test_ctrl_c_saves_the_learners_so_far(mipll, monkeypatch):
    table, hidden = rows_of(2)
    table.assign(s=hidden.groupby(table.lot).transform("sum")).to_csv("lots.csv", index=False)
    monkeypatch.setattr(fitting, "Kernel", lambda *_: signal.raise_signal(signal.SIGINT))
    result = mipll("train", "count", "lots.csv", "--bag", "lot", "--output", "model")
    assert result.status and "model.interrupted.safetensors" in result.err and not Path("model").exists()
    assert (load("model.interrupted.safetensors").predict(table) == hidden).mean() > 0.9
