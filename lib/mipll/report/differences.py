"""Where the measured accuracies differ from the published ones, and what could explain it."""

import pandas as pd
from scipy import stats

from mipll.report.mitigation import CELL, METHOD, Method, select
from mipll.report.tables import load_published

# Each measured method, and the published row that it stands for.
COUNTERPARTS: dict[str, tuple[Method, Method]] = {
    "SL": (("SL", "none"), ("SL", "none")),
    "SL + CAROT": (("SL", "CAROT"), ("SL", "CAROT")),
    "SL + CAROT(32 rows)": (("SL", "CAROT(32 rows)"), ("SL", "CAROT")),
    "LP(ALG1)": (("LP(ALG1)", "none"), ("LP(ALG1)", "none")),
    "LP(EMP)": (("LP(EMP)", "none"), ("LP(EMP)", "none")),
    "RECORDS": (("RECORDS", "none"), ("RECORDS", "none")),
    "RECORDS(top-1)": (("RECORDS(top-1)", "none"), ("RECORDS", "none")),
}
PUBLISHED_SEEDS = 3


def gaps(results: pd.DataFrame) -> pd.DataFrame:
    """Return, for each cell and method that has a published number, the measured mean's `gap` above it in points.

    `beyond_spread` says that the gap exceeds the published standard deviation, `p` is from Welch's test, and
    `balanced_gap` is the gap that a test set with equal classes would give.
    """
    published, tables = load_published("mitigation"), []
    for name, (ours, theirs) in COUNTERPARTS.items():
        groups = select(results, ours).groupby(["cell", *CELL], sort=False, as_index=False)
        measured = groups.agg(
            mean=("accuracy", "mean"),
            own_std=("accuracy", "std"),
            seeds=("seed", "nunique"),
            balanced=("mean_per_class", "mean"),
        )
        tables.append(measured.merge(select(published, theirs).drop(columns=METHOD)).assign(method=name))
    rows = pd.concat(tables, ignore_index=True)
    summaries = rows[["mean", "own_std", "seeds", "accuracy", "std"]].to_numpy(float).T
    gap = rows["mean"] - rows["accuracy"]
    return rows[["cell", "benchmark", "method"]].assign(
        gap=gap,
        beyond_spread=gap.abs() > rows["std"],
        p=stats.ttest_ind_from_stats(*summaries, PUBLISHED_SEEDS, equal_var=False).pvalue,
        balanced_gap=rows["balanced"] - rows["accuracy"],
    )


def by_cell(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each gap as text, with † beyond the published spread and ‡ where Welch's p is also under 0.05."""
    marks = [("‡" if row.p < 0.05 else "†") if row.beyond_spread else "" for row in rows.itertuples()]
    text = rows.assign(gap=rows["gap"].map("{:+.1f} ".format) + marks).pivot(index="cell", columns="method")["gap"]
    table = text.loc[rows["cell"].unique(), rows["method"].unique()]
    return table.fillna("").rename_axis(columns=None).reset_index()


def by_method(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each method's mean gap over the cells, and how many of them differ."""
    columns = {
        "cells": ("gap", "size"),
        "beyond the spread": ("beyond_spread", "sum"),
        "p < 0.05": ("p", lambda values: (values < 0.05).sum()),
        "mean gap": ("gap", "mean"),
        "mean gap on a balanced test set": ("balanced_gap", "mean"),
    }
    return rows.groupby("method", sort=False, as_index=False).agg(**columns)
