"""The mitigation records as tables, in percent. A *cell* is a benchmark at one arity and imbalance ratio."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from mipll.report.tables import load_published, load_records, plus_minus

CORE_GRID = "mitigation"
FULL_GRIDS = (
    "mitigation_max",
    "mitigation_ablation",
    "mitigation_proofs",
    "mitigation_as_released",
    "mitigation_sum",
    "mitigation_hwf",
    "mitigation_smallest_parent",
)
CELL = ["benchmark", "arity", "samples", "imbalance_ratio"]
METHOD = ["training", "test_time"]
METRICS = ["accuracy", "mean_per_class"]
HEADLINE_METHODS = ("SL", "SL(control)", "RECORDS", "LP(ALG1)", "recommended")
LEAST_SEEDS = 3

Method = tuple[str, str]

_TITLES = {
    "max": "MAX-{}",
    "sum": "SUM-{}",
    "hwf": "HWF-{}",
    "hwf_distinct": "HWF-{}, distinct images",
    "smallest_parent": "Smallest Parent",
}
_PAPER_NETWORKS = ("max", "sum")


def load_results() -> pd.DataFrame:
    """Return one row per run and test-time method, from the core grid and whichever full grids have records."""
    return tidy(pd.concat([load_records(CORE_GRID), load_records(*FULL_GRIDS, missing_ok=True)], ignore_index=True))


def tidy(runs: pd.DataFrame) -> pd.DataFrame:
    """Give each of a run's tests its own row, under the published table's column names."""
    rows = runs.explode("tests", ignore_index=True)
    rows = rows.join(pd.DataFrame(rows.pop("tests").tolist()))
    rows[METRICS] *= 100
    several = rows["training"].str[:-1] + ", " + rows["proofs"].astype(str) + " proofs)"
    rows = rows.assign(training=rows["training"].mask(rows["proofs"] > 1, several), epochs=rows["total_epochs"])
    rows = rows.rename(columns={"imbalance": "imbalance_ratio"})
    rows["cell"] = [_title(row) for row in rows.to_dict("records")]
    # Two grids may ask for the same run, such as the baseline.
    rows = rows.drop_duplicates(["tier", "cell", *CELL, *METHOD, "epochs", "seed"])
    if (clashes := rows[rows.duplicated(["tier", "cell", *METHOD, "seed"])]).size:
        grid, cell = clashes.iloc[0][["grid", "cell"]]
        raise ValueError(f"{cell} has records at two sizes. Delete those that results/records/{grid} no longer needs")
    rows = rows.assign(place=rows["benchmark"].map(list(_TITLES).index))
    return rows.sort_values(["place", *CELL], kind="stable", ignore_index=True).drop(columns="place")


def preferred(results: pd.DataFrame, needed: Collection[str] = HEADLINE_METHODS) -> pd.DataFrame:
    """Keep one tier for each cell: the full one once it has three seeds of every needed method, and else the core."""
    seeds = results.groupby(["tier", "cell", "training"])["seed"].transform("nunique")
    results = results[(results["tier"] == "core") | (seeds >= LEAST_SEEDS)]
    ready = results.groupby(["tier", "cell"]).filter(lambda rows: set(needed) <= set(rows["training"]))
    return ready[(ready["tier"] == "full") | ~ready["cell"].isin(ready.loc[ready["tier"] == "full", "cell"])]


def judged(results: pd.DataFrame) -> pd.DataFrame:
    """Leave out HWF's second split, which would count that benchmark twice."""
    return results[results["benchmark"] != "hwf_distinct"]


def family(benchmark: str) -> str:
    """Return a benchmark's name without its arity."""
    return _TITLES[benchmark].replace("-{}", "")


def results_table(results: pd.DataFrame) -> pd.DataFrame:
    """Return the means over seeds in the published table's shape, for both tiers."""
    groups = results.groupby([*CELL, *METHOD, "epochs", "tier", "network"], sort=False)
    table = groups.agg(
        accuracy=("accuracy", "mean"),
        std=("accuracy", "std"),
        mean_per_class=("mean_per_class", "mean"),
        seeds=("seed", "nunique"),
    )
    columns = [*CELL, *METHOD, "accuracy", "std", "mean_per_class", "seeds", "epochs", "tier", "network"]
    return table.reset_index()[columns].sort_values(["tier", *CELL, *METHOD], ignore_index=True).round(2)


def select(results: pd.DataFrame, method: Method) -> pd.DataFrame:
    return results[(results["training"] == method[0]) & (results["test_time"] == method[1])]


def baseline_of(method: Method) -> Method:
    """Return plain SL at the method's number of epochs."""
    return ("SL(control)" if method[0].startswith(("LP", "projection")) or "control" in method[0] else "SL", "none")


def gains(results: pd.DataFrame, method: Method, baseline: Method | None = None) -> pd.DataFrame:
    """Return a method's gains in points, paired by cell and seed, with the baseline's own accuracy as `before`."""
    keys = ["tier", "cell", *CELL, "seed"]
    before = select(results, baseline or baseline_of(method))[keys + METRICS]
    pairs = select(results, method)[keys + METRICS].merge(before, on=keys, suffixes=("", "_before"))
    differences = {metric: pairs[metric] - pairs[f"{metric}_before"] for metric in METRICS}
    return pairs[keys].assign(**differences, before=pairs["accuracy_before"])


def interval(values: Sequence[float] | pd.Series) -> tuple[float, float]:
    """Return Student's 95% interval for the mean. One value says nothing, so its interval is the whole line.

    >>> [round(end, 2) for end in interval([1.0, 2.0, 3.0])]
    [-0.48, 4.48]
    """
    if len(values) < 2:
        return -np.inf, np.inf
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return float(np.mean(values) - half), float(np.mean(values) + half)


def scope(results: pd.DataFrame) -> str:
    """Say in a phrase which cells, seeds and epochs these rows rest on."""
    parts = []
    for tier, rows in results.groupby("tier"):
        cells = rows["cell"].unique()
        where = " and ".join(cells) if len(cells) <= 2 else f"{len(cells)} cells"
        length = "shortened to " if rows["epochs"].min() < 100 else ""
        parts.append(
            f"{tier} tier: {where}, {rows['seed'].nunique()} seeds, {length}{rows['epochs'].min()} epochs a stage"
        )
    return "; ".join(parts)


def side_by_side(results: pd.DataFrame, order: Sequence[str]) -> pd.DataFrame:
    """Return a row for each cell and training method, with the published accuracies after the measured ones."""
    published = load_published("mitigation")
    table = []
    for (cell, tier), rows in results.groupby(["cell", "tier"], sort=False):
        quoted = published.merge(rows[CELL].drop_duplicates())
        for training in (name for stem in order for name in _variants(stem, rows)):
            own = select(rows, (training, "none"))
            row = {"cell": cell, "tier": tier, "training": training, "epochs": own["epochs"].iloc[0]}
            for column, test_time in (("alone", "none"), ("+ LA", "LA"), ("+ CAROT", "CAROT")):
                row[column] = plus_minus(select(rows, (training, test_time))["accuracy"])
            row["mean per class"] = plus_minus(own["mean_per_class"])
            for column, test_time in (("published", "none"), ("published + LA", "LA"), ("published + CAROT", "CAROT")):
                row[column] = _quote(select(quoted, (training, test_time)))
            table.append(row)
    return pd.DataFrame(table)


def adjustment_gains(results: pd.DataFrame, trainings: Sequence[str]) -> pd.DataFrame:
    """Return what each test-time method adds to each trained model, in points over all cells and seeds."""
    columns = {"LA": "LA", "CAROT": "CAROT", "CAROT, true ratios": "CAROT(true)"}
    return pd.DataFrame(
        {"training": training}
        | {
            column: plus_minus(gains(results, (training, test_time), (training, "none"))["accuracy"])
            for column, test_time in columns.items()
        }
        for training in trainings
    )


def headline_table() -> str:
    """Return the README's table as Markdown: accuracy in each cell, from the best tier that has it."""
    results, published = preferred(load_results()), load_published("mitigation")
    measured = {
        "SL": ("SL", "none"),
        "SL + CAROT": ("SL", "CAROT"),
        "SL, 2× epochs": ("SL(control)", "none"),
        "LP(ALG1), 2× epochs": ("LP(ALG1)", "none"),
        "Exact loss": ("exact", "none"),
        "Our recipe": ("recommended", "none"),
        "Supervised": ("supervised", "none"),
    }
    table = [["Benchmark", "Published SL", "Best published", *measured]]
    table.append(["---"] * len(table[0]))
    for cell, rows in results.groupby("cell", sort=False):
        quoted = published.merge(rows[CELL].drop_duplicates())
        ours = [select(rows, method)["accuracy"] for method in measured.values()]
        entries = [_quote(select(quoted, ("SL", "none"))), _quote(quoted.nlargest(1, "accuracy"))]
        entries += [plus_minus(values) if len(values) else "" for values in ours]
        table.append([labelled(str(cell), rows["tier"].iloc[0]), *(entry or "–" for entry in entries)])
    note = (
        "Test accuracy in percent, mean ± standard deviation. The first two columns are quoted from arXiv 2407.10000, "
        f"at 100 epochs a stage. The others are measured ({scope(results)}). "
        "A network in a row's title stands in for the paper's larger one."
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in table) + f"\n{note}"


def labelled(cell: str, tier: str) -> str:
    """Return a cell's title, with a warning if its runs are the core tier's short ones."""
    return f"{cell} (core tier)" if tier == "core" else cell


def _title(row: dict) -> str:
    name = _TITLES[row["benchmark"]].format(row["arity"])
    if not row["paper_network"] and row["benchmark"] not in _PAPER_NETWORKS:
        name += f" ({row['network']})"
    return f"{name}, ρ = {row['imbalance_ratio']:g}"


def _variants(training: str, rows: pd.DataFrame) -> list[str]:
    """Return the method's name if it was run, then its names with several proofs."""
    return sorted(
        (name for name in rows["training"].unique() if name == training or name.startswith(f"{training[:-1]}, ")),
        key=len,
    )


def _quote(row: pd.DataFrame) -> str:
    return f"{row['accuracy'].item():.1f} ± {row['std'].item():.1f}" if len(row) else ""
