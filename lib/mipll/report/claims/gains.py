"""The verdicts on gains of "more than 20%": the talk's claim under each reading, and our own recipe's."""

import pandas as pd

from mipll.report.claim import Claim, evidence, verdict_of
from mipll.report.mitigation import Method, family, gains, judged, of_method
from mipll.report.tables import interval, load_published

NOTEBOOK = "12_mitigation"
CLAIMED = 20
READINGS = ("points over SL", "percent relative to SL", "points over RECORDS")
_RECORDS = ("RECORDS", "none")


def paper_methods(results: pd.DataFrame) -> list[Method]:
    """Return the methods that the paper proposes: the linear program, and CAROT on the baseline."""
    methods = results[["training", "test_time"]].drop_duplicates().itertuples(index=False)
    return [
        (training, test_time)
        for training, test_time in methods
        if (training.startswith("LP") and test_time != "CAROT(true)")
        or (training.startswith("SL") and test_time == "CAROT")
    ]


def cell_gains(results: pd.DataFrame, methods: list[Method], baseline: Method | None = None) -> pd.DataFrame:
    """Return each method's mean gain in each cell, as `points` with their `low` and `high`, and as `relative`."""
    pairs = pd.concat(
        gains(results, method, baseline).assign(method=" + ".join(method).removesuffix(" + none")) for method in methods
    )
    means = pairs.groupby(["method", "benchmark", "cell"], as_index=False, sort=False).agg(
        points=("accuracy", "mean"),
        low=("accuracy", lambda points: interval(points)[0]),
        high=("accuracy", lambda points: interval(points)[1]),
        before=("before", "mean"),
    )
    return means.assign(relative=100 * means["points"] / means["before"])


def best_gains(results: pd.DataFrame) -> pd.DataFrame:
    """Return the largest mean `gain` of any of the paper's methods in any cell, by `benchmark` and `reading`.

    RECORDS + CAROT counts only over RECORDS. It weighs all proofs, so its gain over SL is mostly the exact loss's.
    """
    methods = paper_methods(results)
    over_baseline = cell_gains(results, methods)
    equal_epochs = results.merge(of_method(results, _RECORDS)[["cell", "epochs"]].drop_duplicates())
    over_records = cell_gains(equal_epochs, [*methods, ("RECORDS", "CAROT")], _RECORDS)
    parts = ((over_baseline, "points"), (over_baseline, "relative"), (over_records, "points"))
    rows = pd.concat(
        [each.assign(reading=name, gain=each[column]) for name, (each, column) in zip(READINGS, parts, strict=True)],
        ignore_index=True,
    )
    best = rows.loc[rows.groupby(["benchmark", "reading"], sort=False)["gain"].idxmax()]
    return best.assign(benchmark=best["benchmark"].map(family))[["benchmark", "reading", "gain", "method", "cell"]]


def readings(results: pd.DataFrame) -> pd.DataFrame:
    """Return `best_gains` of the published table and of ours, with the `source` "quoted" or "ours"."""
    # The published table has one mean for each cell, and sets every method beside plain SL whatever its epochs.
    quoted = load_published("mitigation").assign(tier="published", seed=0, epochs=0, mean_per_class=0.0)
    quoted["cell"] = [f"M = {row.arity}, ρ = {row.imbalance_ratio}" for row in quoted.itertuples()]
    quoted["cell"] = quoted["benchmark"].map(family) + ", " + quoted["cell"]
    tables = {"quoted": best_gains(quoted), "ours": best_gains(judged(results))}
    return pd.concat([rows.assign(source=source) for source, rows in tables.items()], ignore_index=True)


def readings_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `readings` as text, with a row for each reading and source, and the benchmarks above 20."""
    table = rows.pivot(index=["reading", "source"], columns="benchmark", values="gain")
    order = [(reading, source) for reading in READINGS for source in ("quoted", "ours")]
    table = table.loc[order, rows["benchmark"].unique()]
    above = [", ".join(row.index[row > CLAIMED]) or "none" for _, row in table.iterrows()]
    shown = table.map("{:.1f}".format, na_action="ignore").fillna("–").assign(**{f"above {CLAIMED} on": above})
    return shown.rename_axis(columns=None).reset_index()


def gains_over_20(results: pd.DataFrame) -> Claim:
    own = cell_gains(judged(results), paper_methods(results))
    in_two = (own[own["points"] > CLAIMED].groupby("method")["benchmark"].nunique() >= 2).any()
    best = readings(results).groupby(["source", "reading"])["gain"].max()
    quoted, ours = ([best[source, reading] for reading in READINGS] for source in ("quoted", "ours"))
    return Claim(
        id="gains-over-20",
        claim="Mitigation improves accuracy by more than 20% on several benchmarks.",
        published="The paper's table gains at most {:.1f} points over its baseline, which is {:.1f}% in relative "
        "terms, and {:.1f} points over RECORDS. The authors' later abstracts claim up to 14%.".format(*quoted),
        measured=f"At equal epochs, the paper's methods differ from its baseline (SL) by "
        f"{own['points'].median():+z.1f} points in our median case, and gain {ours[0]:.1f} in our best case. "
        f"The paper's own best gain is {quoted[0]:.1f}. "
        "Its table shows gains above 20 points only over an earlier method, RECORDS, which its methods lead by at "
        f"most {ours[2]:.1f} points in our runs. On the benchmarks Smallest Parent and HWF, our networks are small "
        "substitutes for the paper's.",
        rule="On each of two benchmarks, one of the paper's methods must have a mean gain of over 20 points on the "
        "baseline, at equal epochs, in some configuration of size and imbalance. The verdict is partly if that holds "
        "on only one benchmark, only in relative terms, or only over RECORDS.",
        verdict=verdict_of(in_two, max(ours) > CLAIMED),
        evidence=evidence(NOTEBOOK, "mitigation_gains", "mitigation_readings"),
        number=round(ours[0], 1),
        unit=" points over the baseline, at most",
    )


def recipe_gains(results: pd.DataFrame) -> Claim:
    """Judge our own claim, on the MAX cells."""
    cells = results[results["benchmark"] == "max"]
    recipe, exact, control = (
        cell_gains(cells, [(name, "none")], ("SL", "none")).set_index("cell")
        for name in ("recommended", "exact", "SL(control)")
    )
    large, large_control = (each.index[(each["points"] > CLAIMED) & (each["low"] > 0)] for each in (recipe, control))
    longer = cell_gains(cells, [("recommended", "none")], ("SL(control)", "none"))
    over = int((recipe["points"] > CLAIMED).sum())
    counted = large if len(large) else recipe.index
    share = exact.loc[counted, "points"].sum() / recipe.loc[counted, "points"].sum()
    return Claim(
        id="recipe-gains",
        claim="Our own claim, which the talk does not make: our recipe gains over 20 points on the paper's baseline "
        "in several configurations of MAX.",
        published="Neither the talk nor the paper makes this claim.",
        measured=f"At equal epochs, our recipe gains over 20 points on the paper's baseline in {over} of "
        f"{len(recipe)} configurations of MAX. In {len(large)} of those, the 95% interval is above 0, and there the "
        f"exact loss alone gives {share:.0%} of the gain. The rest comes from data augmentation, which the baseline "
        "lacks, and from our steps against imbalance. An epoch of the recipe costs as much as two of the baseline. "
        f"Against the baseline with twice the epochs, it gains over 20 points in {(longer['points'] > CLAIMED).sum()} "
        "configurations.",
        rule="In two or more configurations, the mean gain must be above 20 points, with a paired 95% interval above "
        "0. The verdict is partly if that holds in only one. The control, the baseline with twice the epochs, must "
        "fail this test.",
        verdict=verdict_of(len(large) >= 2, len(large) >= 1, control_passes=len(large_control) >= 2),
        evidence=evidence(NOTEBOOK, "recipe_gains"),
        number=over,
        unit=f" of {len(recipe)} configurations, {len(large)} with an interval above 0; the exact loss gives "
        f"{share:.0%} of the gain",
    )
