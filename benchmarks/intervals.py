"""How often each of the estimators' intervals holds the truth, on made-up data.

The intervals of bags are those of the whole default, on three data sets with 2,000 new bags each. The others need many
fits, so they use the default's linear learner alone. This writes results/benchmarks/intervals.csv.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm import tqdm

from mipll import diagnostics
from mipll.estimators import BagClassifier, BagRegressor, fitting
from mipll.files import project_root, write_text
from mipll.io import DataWarning

OPTIONS: dict[str, Any] = {"n_jobs": 1, "progress": False}
Held = Iterator[tuple[str, float, float]]  # an interval's name, its level, and the share of cases that it held


def holds(lower: Any, truth: Any, upper: Any) -> float:
    return float(np.mean((np.asarray(lower) <= np.asarray(truth)) & (np.asarray(truth) <= np.asarray(upper))))


def lots(random: np.random.Generator, count: int, size: int, spread: float) -> tuple[np.ndarray, ...]:
    X, bags = random.normal(size=(count * size, 3)), np.arange(count * size) // size
    hidden = random.random(len(X)) < expit(1.5 * X[:, 0] - X[:, 1] - 0.5 + spread * random.normal(size=count)[bags])
    return X, np.bincount(bags, hidden).astype(int), bags, hidden


def counts(spread: float, random: np.random.Generator) -> Held:
    model = BagClassifier("count", **OPTIONS).fit(*lots(random, 300, 40, spread)[:3])
    X, truth, bags, _ = lots(random, 2_000, 40, spread)
    at_most, ends = model.predict_bag_proba(X, bags).cumsum(axis=1), model.predict_bag_intervals(X, bags)
    yield (
        "count, equal tails of predict_bag_proba",
        0.9,
        holds((at_most < 0.05).sum(axis=1), truth, (at_most < 0.95).sum(axis=1)),
    )
    yield "count, predict_bag_intervals", 0.9, holds(ends["lower"], truth, ends["upper"])


def counties(
    random: np.random.Generator, count: int, spread: float, *, by_group: bool = False
) -> tuple[dict, pd.DataFrame]:
    """Two groups in each county, which share its shift, or with `by_group` each have their own."""
    sizes, shares = random.integers(2_000, 200_000, count), random.uniform(0.05, 0.95, count)
    people = np.column_stack([sizes * shares, sizes * (1 - shares)]).ravel().astype(int)
    table = pd.DataFrame({"group": ["a", "b"] * count, "county": np.arange(2 * count) // 2, "people": people})
    shifts = spread * random.normal(size=2 * count)[table.index if by_group else table["county"]]
    table["positive"] = random.binomial(people, expit(np.tile([1.0, -0.5], count) + shifts))
    given = {"X": table[["group"]], "groups": table["county"], "frequencies": people}
    return given | {"y": table.groupby("county")["positive"].sum()}, table


def large_counts(spread: float, random: np.random.Generator) -> Held:
    model, (new, _) = (
        BagClassifier("count", **OPTIONS).fit(**counties(random, 300, spread)[0]),
        counties(random, 2_000, spread),
    )
    truth, ends = new.pop("y"), model.predict_bag_intervals(**new)
    yield "count with frequencies", 0.9, holds(ends["lower"], truth, ends["upper"])


def means(spread: float, random: np.random.Generator) -> Held:
    bags = np.arange(2_500).repeat(random.integers(2, 20, 2_500))
    X, old = random.normal(size=(len(bags), 3)), bags < 500
    values = X[:, 0] + (X[:, 1] > 0) + random.normal(size=len(X)) + spread * random.normal(size=2_500)[bags]
    y = np.bincount(bags, values) / np.bincount(bags)
    ends = BagRegressor(**OPTIONS).fit(X[old], y[:500], bags[old]).predict_bag_intervals(X[~old], bags[~old])
    yield "mean of real values", 0.9, holds(ends["lower"], y[500:], ends["upper"])


def county_rates(spread: float, random: np.random.Generator, *, by_group: bool = False) -> Held:
    given, table = counties(random, 100, spread, by_group=by_group)
    model, kind = BagClassifier("count", **OPTIONS).fit(**given), ", each group shifted apart" if by_group else ""
    for name, by in (("over all counties", ["group"]), ("in one county", ["group", "county"])):
        rates, sums = model.rates(**given, by=table[by]), table.groupby(by)[["positive", "people"]].sum()
        yield (
            f"a group's rate {name}{kind}",
            0.95,
            holds(rates["lower"], sums["positive"] / sums["people"], rates["upper"]),
        )


def pooled_rates(_: float, random: np.random.Generator) -> Held:
    table, pools = pd.DataFrame({"group": random.choice(["a", "b"], 1_500)}), np.arange(1_500) // 5
    hidden = pd.Series(random.random(1_500) < np.where(table["group"] == "a", 0.12, 0.04))
    y = random.random(300) < np.where(np.bincount(pools, hidden) > 0, 0.95, 0.02)
    model = BagClassifier("any", sensitivity=0.95, specificity=0.98, **OPTIONS).fit(table, y, pools)
    rates = model.rates(table, y, pools, by="group")
    yield (
        "a group's rate from imperfect pooled tests",
        0.95,
        holds(rates["lower"], hidden.groupby(table["group"]).mean(), rates["upper"]),
    )


def evaluations(spread: float, random: np.random.Generator) -> Held:
    """The truth is the same model's score on a hundred times as many bags."""
    model = BagClassifier("count", **OPTIONS).fit(*lots(random, 100, 5, spread)[:3])
    truth = diagnostics.evaluate(model, *lots(random, 10_000, 5, spread))
    importance = {each["column"]: each["importance"] for each in truth["importance"]}
    for _ in range(5):
        found = diagnostics.evaluate(model, *lots(random, 100, 5, spread))
        (low, high), (least, most) = found["held_out"]["difference"], found["rows"]["interval"]
        yield (
            "evaluate: the difference from the guess",
            0.95,
            holds(low, truth["held_out"]["model"] - truth["held_out"]["guess"], high),
        )
        yield "evaluate: the rows' accuracy", 0.95, holds(least, truth["rows"]["model"], most)
        yield from (
            ("evaluate: a column's importance", 0.95, holds(each["lower"], importance[each["column"]], each["upper"]))
            for each in found["importance"]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=60)
    repeats, learners, rows = parser.parse_args().repeats, fitting._default_learners, []
    warnings.simplefilter("ignore", DataWarning)
    whole = [(case, spread, 3) for case in (counts, large_counts, means) for spread in (0, 1)]
    linear: list[tuple[Callable, float, int]] = [(county_rates, 0, repeats), (county_rates, 0.5, repeats)]
    linear += [
        (partial(county_rates, by_group=True), 0.5, repeats),
        (pooled_rates, 0, repeats),
        (evaluations, 0, repeats // 3),
    ]
    for number, (case, spread, count) in enumerate(tqdm(whole + linear, disable=None)):
        chosen = learners if number < len(whole) else lambda *given: [{"linear": learners(*given)[0]["linear"]}]
        with patch.object(fitting, "_default_learners", chosen):
            for seed in range(count):
                rows += [
                    (name, spread, level, seed, held) for name, level, held in case(spread, np.random.default_rng(seed))
                ]
    keys = ["interval", "shift", "level"]
    by_seed = pd.DataFrame(rows, columns=[*keys, "seed", "held"]).groupby([*keys, "seed"], sort=False)["held"].mean()
    table = by_seed.groupby(keys, sort=False).agg(held="mean", standard_error="sem", data_sets="count").reset_index()
    write_text(
        project_root() / "results" / "benchmarks" / "intervals.csv", table.to_csv(index=False, float_format="%.3g")
    )
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
