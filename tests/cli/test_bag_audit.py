"""`ratios` and `audit` on a row for each instance."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from mipll import Aggregate
from mipll.diagnostics import label_ratios


def save(sizes, results):
    lot = np.repeat(np.arange(len(sizes)), sizes)
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(lot)), "lot": lot, "s": np.array(results)[lot]})
    table.sample(frac=1, random_state=0).to_csv("rows.csv", index=False)


def test_counts_give_the_pooled_share_and_the_binomial_interval(mipll):
    random = np.random.default_rng(0)
    sizes = random.integers(1, 20, 400)
    save(sizes, counts := random.binomial(sizes, 0.2))
    result = mipll.json("audit", "count", "rows.csv", "--bag", "lot")
    row, exact = result["classes"][1], stats.binomtest(counts.sum(), sizes.sum()).proportion_ci()
    assert (result["samples"], result["rows"]) == (400, sizes.sum())
    assert row["ratio"] == pytest.approx(counts.sum() / sizes.sum(), abs=1e-5)
    assert (row["lower"], row["upper"]) == pytest.approx(exact, abs=0.002)
    assert row["telling_samples"] == pytest.approx((1 - (1 - row["ratio"]) ** sizes).sum(), rel=0.02)
    assert "in bags of 1 to 19" in Path("audit.html").read_text(encoding="utf-8")


def test_bags_that_differ_widen_the_interval():
    random, sizes = np.random.default_rng(0), np.full(100, 50)
    counts = random.binomial(sizes, random.uniform(0, 0.5, 100))
    row = label_ratios(Aggregate.count(), counts, bags=np.arange(100).repeat(sizes), bootstrap=1)["classes"][1]
    assert row["upper"] - row["lower"] == pytest.approx(2 * 1.96 * stats.sem(counts / 50), rel=0.2)


def test_any_against_its_closed_form(mipll):
    random = np.random.default_rng(0)
    sizes = random.integers(1, 40, 300)
    save(sizes, positive := random.binomial(sizes, 0.05) > 0)
    result = mipll.json("ratios", "any", "rows.csv", "--bag", "lot")
    best = optimize.minimize_scalar(
        lambda r: -stats.bernoulli.logpmf(positive, 1 - (1 - r) ** sizes).sum(), bounds=(1e-3, 0.3)
    )
    row = result["classes"][1]
    assert row["ratio"] == pytest.approx(best.x, abs=1e-4) and row["lower"] < 0.05 < row["upper"] and result["fits"]
    save(sizes, random.random(300) < 0.5)
    result = mipll.json("audit", "any", "rows.csv", "--bag", "lot")
    assert result["fits"] is False and {row["verdict"] for row in result["classes"]} == {"cannot tell"}


def test_a_class_that_is_rarely_the_maximum_is_hard(mipll):
    random = np.random.default_rng(0)
    sizes = random.integers(3, 7, 200)
    save(sizes, [random.choice(3, size, p=[0.1, 0.5, 0.4]).max() for size in sizes])
    result = mipll.json("audit", "max", "rows.csv", "--bag", "lot", "--names", "0,1,2")
    assert [row["verdict"] for row in result["classes"]][::2] == ["hard", "fine"]
    assert "mipll suggest" in " ".join(result["advice"])


def test_a_fixed_sigma_reads_its_bags_and_stops_at_an_unnamed_bag_column(mipll):
    results = np.random.default_rng(0).integers(3, size=(200, 2)).max(1)
    save([2] * 200, results)
    np.savez("pairs.npz", s=results)
    options = ("--classes", 3, "--bootstrap", 0)
    by_row = mipll.json("ratios", "max:2", "rows.csv", "--bag", "lot", *options)
    by_sample = mipll.json("ratios", "max:2", "pairs.npz", *options)
    assert [row["ratio"] for row in by_row["classes"]] == [row["ratio"] for row in by_sample["classes"]]
    for command in ("ratios", "audit", "train"):
        for sigma in ("max:2", "max"):
            message = mipll.error(command, sigma, "rows.csv")
            assert "400 rows fall into 200 groups by the column lot" in message
            assert ("--ignore lot" in message) == (command != "train" and sigma == "max:2")
    assert mipll.json("ratios", "max:2", "rows.csv", "--ignore", "lot", *options)["samples"] == 400


def test_columns_that_are_no_bags_do_not_stop_it(mipll):
    random = np.random.default_rng(0)
    s = random.integers(3, size=300)
    table = {"id": np.arange(300), "day": random.integers(30, size=300), "name": np.array(["a", "b", "c"])[s], "s": s}
    pd.DataFrame(table).to_csv("pairs.csv")
    assert mipll.json("ratios", "max:2", "pairs.csv", "--classes", 3, "--bootstrap", 0)["samples"] == 300


def test_the_page_speaks_of_the_users_lots_and_its_commands_run(mipll, linear):
    random, lot = np.random.default_rng(0), np.arange(240) // 4
    x = random.normal(size=240)
    faulty = pd.Series(np.bincount(lot, x > 1.5)[lot]).where(lot >= 7)
    pd.DataFrame({"lot no": lot, "x": x, "faulty": faulty}).to_csv("my lots.csv", index=False)
    mipll.ok("audit", "count", "my lots.csv", "--bag", "lot no", "--column", "faulty", "--partial-risk", 0.02)
    page = html.unescape(Path("audit.html").read_text(encoding="utf-8"))
    assert "σ" not in page and "not faulty" in page and "Another 7 bags have no label" in page
    commands = re.search("<pre>(.*)</pre>", page, re.DOTALL)[1].split("\n\n")
    assert len(commands) == 3
    for command in commands:
        mipll.ok(*shlex.split(command)[1:])
