"""The mitigation records as tables, in percent. A *cell* is a benchmark at one arity and imbalance ratio."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from mipll.report.names import readable
from mipll.report.tables import commits, load_published, load_records, plus_minus, unnest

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
HEADLINE_METHODS = ("SL", "RECORDS", "LP(ALG1)")

Method = tuple[str, str]

_TITLES = {
    "max": "MAX-{}",
    "sum": "SUM-{}",
    "hwf": "HWF-{}",
    "hwf_distinct": "HWF-{}, distinct images",
    "smallest_parent": "Smallest Parent",
}
_PAPER_NETWORKS = ("max", "sum")
_PROTOCOL = (
    *("samples", "epochs", "batch_size", "learning_rate", "validation_samples", "test_samples", "network", "baseline"),
)
_PROGRAM_ON_MAX = {"warm_start": True, "proofs": 1, "previous_batch": False}
_PAPER_PROGRAMS: dict[str, dict[str, Any]] = {
    "hwf": {"warm_start": False},
    "hwf_distinct": {"warm_start": False},
    "smallest_parent": {"warm_start": False, "proofs": 48, "previous_batch": True},
}
"""How the paper's linear program differs from the one that it has on MAX."""
_SHOWN = [
    ("SL", "none"),
    ("SL", "CAROT"),
    *((name, "none") for name in ("SL(control)", "RECORDS", "LP(ALG1)", "exact", "recommended", "supervised")),
]


def load_results() -> pd.DataFrame:
    """Return one row per run and test-time method, from the core grid and whichever full grids have records."""
    return tidy(pd.concat([load_records(CORE_GRID), load_records(*FULL_GRIDS, missing_ok=True)], ignore_index=True))


def tidy(runs: pd.DataFrame) -> pd.DataFrame:
    """Give each of a run's tests its own row, under the published table's column names."""
    rows = unnest(runs, "tests").rename(columns={"imbalance": "imbalance_ratio"})
    for name, default in (_PROGRAM_ON_MAX | {"baseline": "top1_bce"}).items():  # Older records lack these settings.
        rows[name] = rows[name].where(rows[name].notna(), default) if name in rows else default
    rows[METRICS] *= 100
    rows["training"] = [_method(row) for row in rows.to_dict("records")]
    rows["cell"] = [_title(row) for row in rows.to_dict("records")]
    for (_, cell), group in rows.groupby(["tier", "cell"]):
        if differing := [name for name in _PROTOCOL if group[name].nunique() > 1]:
            raise ValueError(
                f"the runs of {cell} differ in {differing[0]}, so they cannot be compared. "
                f"Make the grids {', '.join(group['grid'].unique())} agree in params.yaml"
            )
    # Two grids may ask for the same run, such as the baseline.
    rows = rows.drop_duplicates(["tier", "cell", *METHOD, "seed"])
    rows = rows.assign(stage_epochs=rows["epochs"], epochs=rows["total_epochs"], benchmark=rows["benchmark"].map(str))
    rows = rows.assign(place=rows["benchmark"].map({name: place for place, name in enumerate(_TITLES)}))
    return rows.sort_values(["place", *CELL], kind="stable", ignore_index=True).drop(columns="place")


def preferred(results: pd.DataFrame, needed: Collection[str] = HEADLINE_METHODS) -> pd.DataFrame:
    """Keep one tier for each cell that has every needed method: the full one if it can be, and else the core."""
    ready = results.groupby(["tier", "cell"]).filter(lambda rows: set(needed) <= set(rows["training"]))
    return ready[(ready["tier"] == "full") | ~ready["cell"].isin(ready.loc[ready["tier"] == "full", "cell"])]


def judged(results: pd.DataFrame) -> pd.DataFrame:
    """Leave out HWF's second split, which would count that benchmark twice."""
    return results[results["benchmark"] != "hwf_distinct"]


def family(benchmark: str) -> str:
    """Return a benchmark's name without its arity."""
    return _TITLES.get(benchmark, readable(benchmark)).replace("-{}", "")


def results_table(results: pd.DataFrame) -> pd.DataFrame:
    """Return the means over seeds in the published table's shape, for both tiers."""
    groups = results.groupby([*CELL, *METHOD, "epochs", "tier", "network"], sort=False)
    table = groups.agg(
        accuracy=("accuracy", "mean"),
        std=("accuracy", "std"),
        mean_per_class=("mean_per_class", "mean"),
        seeds=("seed", "nunique"),
    ).assign(commit=groups[["commit"]].apply(lambda rows: commits(rows.assign(tier=rows.name[-2]))))
    columns = [*CELL, *METHOD, "accuracy", "std", "mean_per_class", "seeds", "epochs", "tier", "network", "commit"]
    return table.reset_index()[columns].sort_values(["tier", *CELL, *METHOD], ignore_index=True).round(2)


def of_method(results: pd.DataFrame, method: Method) -> pd.DataFrame:
    return results[(results["training"] == method[0]) & (results["test_time"] == method[1])]


def gains(results: pd.DataFrame, method: Method, baseline: Method | None = None) -> pd.DataFrame:
    """Return a method's gains in points, paired by cell and seed, with the baseline's own accuracy as `before`.

    The baseline is by default plain SL, trained for as many epochs as the method was.
    """
    keys = ["tier", "cell", *CELL, "seed"]
    if baseline:
        before = of_method(results, baseline)
    else:
        keys.append("epochs")
        before = pd.concat(of_method(results, (name, "none")) for name in ("SL", "SL(control)"))
    pairs = of_method(results, method)[keys + METRICS].merge(before[keys + METRICS], on=keys, suffixes=("", "_before"))
    differences = {metric: pairs[metric] - pairs[f"{metric}_before"] for metric in METRICS}
    return pairs[keys].assign(**differences, before=pairs["accuracy_before"])


def beside_published(results: pd.DataFrame) -> pd.DataFrame:
    """Return each cell's accuracies as text, for display: first the quoted ones, and then the main measured ones."""
    published, table = load_published("mitigation"), []
    for cell, rows in results.groupby("cell", sort=False):
        # On Smallest Parent the paper's text and its scripts disagree on the number of samples.
        stated = rows[CELL].drop_duplicates()
        quoted = published.merge(
            stated.drop(columns="samples") if "smallest_parent" in set(rows["benchmark"]) else stated
        )
        entries = {"Quoted: SL": of_method(quoted, ("SL", "none")), "Quoted: best": quoted.nlargest(1, "accuracy")}
        table.append(
            {"Benchmark": f"{cell} (core tier)" if rows["tier"].iloc[0] == "core" else cell}
            | {name: "{accuracy:.1f} ± {std:.1f}".format(**row.iloc[0]) for name, row in entries.items() if len(row)}
            | {label(method): plus_minus(own) for method in _SHOWN if len(own := of_method(rows, method)["accuracy"])}
        )
    return pd.DataFrame(table).fillna("–")


def label(method: Method) -> str:
    return " + ".join([readable(method[0]), method[1]]).removesuffix(" + none")


def _method(row: dict) -> str:
    """Return a name that no run with other settings has. A linear program's plain name means the paper's protocol."""
    if not isinstance(name := row["training"], str):
        return readable(name) if isinstance(name, dict) else f"loss {readable(row['loss'])}"
    if name.startswith("LP"):
        paper = _PROGRAM_ON_MAX | _PAPER_PROGRAMS.get(str(row["benchmark"]), {})
        words = {
            "warm_start": "warm start" if row["warm_start"] else "from scratch",
            "proofs": f"{row['proofs']} proofs" if row["proofs"] > 1 else "one proof",
            "previous_batch": "two batches" if row["previous_batch"] else "one batch",
        }
        name = ", ".join([name[:-1], *(words[each] for each in paper if row[each] != paper[each])]) + ")"
    return f"{name} with {readable(row['recipe'])}" if row["recipe"] else name


def _title(row: dict) -> str:
    name = _TITLES.get(str(row["benchmark"]), readable(row["benchmark"]) + "-{}").format(row["arity"])
    if not row["paper_network"] and row["benchmark"] not in _PAPER_NETWORKS:
        name += f" ({row['network']})"
    return f"{name}, ρ = {row['imbalance_ratio']:g}"
