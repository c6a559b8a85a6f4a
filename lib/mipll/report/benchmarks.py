"""Our scores on the benchmarks beyond the talk, beside the baselines' and the quoted ones."""

import pandas as pd

from mipll.report import kinship, mitigation, scaling
from mipll.report.tables import commits, final, load_benchmark, load_published, load_records

COLUMNS = ["benchmark", "system", "score", "std", "seeds", "minutes", "network", "quoted"]
OURS = "mipll"


def table() -> pd.DataFrame:
    """Return one row for each benchmark and system, with the commit that trained it."""
    parts = [_asking(), _photographs(), _quoted_photographs(), kinship_rows(load_records("kinship"))]
    parts += [_formulas(), _long_runs(), _quoted_peers()]
    return pd.concat(parts, ignore_index=True)[[*COLUMNS, "commit"]]


def asked(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each asking run's method and scores. Every method that uses weak labels starts from the run with none."""
    rows = runs.assign(method=_asking_method(runs))
    start, rest = rows[rows["labels"] == 0].drop(columns="method"), rows[rows["labels"] > 0]
    starts = start.merge(rest.loc[~rest["alone"], ["method"]].drop_duplicates(), how="cross")
    rows = pd.concat([starts, rest], ignore_index=True)[["method", "labels", "seed", *mitigation.METRICS]]
    return rows.assign(**{name: 100 * rows[name] for name in mitigation.METRICS})


def kinship_rows(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each system's row for CLUTRR. `minutes` is a seed's training, without the features."""
    last = final(runs)
    networks = [f"LSTM on {run.layers} frozen layers of {run.backbone.split('/')[-1]}" for run in last.itertuples()]
    last = last.assign(system=last["system"].map(kinship.SYSTEMS), run_seconds=last["seconds"], network=networks)
    return _over_seeds(kinship.scores(runs).merge(last, on=["system", "seed"]).assign(benchmark="clutrr"))


def _formulas() -> pd.DataFrame:
    rows = scaling.formulas(load_records("formulas"))
    timed = load_benchmark("formulas").query("system == 'ABLkit'").rename(columns={"accuracy": "result"})
    timed["system"] += timed["formulas_seen"].map(", stopped after {:,} formulas".format)
    timed = timed.assign(benchmark="hwf", network="its SymbolNet", tier="benchmark", commit=None)
    rows = pd.concat([rows, timed], ignore_index=True).sort_values("benchmark", kind="stable")
    return _over_seeds(rows.assign(score=rows["result"], run_seconds=rows["seconds"]))


def _long_runs() -> pd.DataFrame:
    rows = scaling.results(load_records(*scaling.GRIDS))
    rows = rows.iloc[::-1].sort_values(["task", "size", "supervised"], ascending=[False, True, True], kind="stable")
    systems = scaling.strongest(rows).map({True: OURS, False: f"{OURS}, with a weaker network"})
    return _over_seeds(
        rows.assign(
            benchmark=rows["task"] + "-" + rows["size"].astype(str),
            system=systems.mask(rows["supervised"], "every label"),
            score=rows["result"],
            run_seconds=rows["seconds"],
        )
    )


def _quoted_peers() -> pd.DataFrame:
    rows = load_published("peers").query("metric == 'result'")
    rows = rows[(rows["task"] == "hwf") | (rows["system"] == rows["task"].map(scaling.RIVALS))]
    names = (rows["task"] + "-" + rows["size"].astype(str)).mask(rows["task"] == "hwf", "hwf")
    return rows.assign(benchmark=names, score=rows["accuracy"], network="its own", quoted=True)


def _asking_method(runs: pd.DataFrame) -> pd.Series:
    return (runs["choice"] + " labels").where(~runs["alone"], "labels alone")


def _asking() -> pd.DataFrame:
    runs = load_records("asking_max")
    # Each round reuses the model before it, so the suggestions cost all their runs.
    chained = runs.groupby(["choice", "alone", "seed"])["run_seconds"].transform("sum")
    runs = runs.assign(run_seconds=chained.where((runs["choice"] == "suggested") & ~runs["alone"], runs["run_seconds"]))
    last = runs[runs["labels"] == runs["labels"].max()]
    systems = _asking_method(last).replace("suggested labels", OURS)
    return _over_seeds(last.assign(benchmark="max-5-asked", system=systems, score=100 * last["mean_per_class"]))


def _photographs() -> pd.DataFrame:
    rows = mitigation.tidy(load_records("mitigation_smallest_parent")).query("test_time == 'none'")
    systems = [OURS if name == "recommended" else mitigation.label((name, "none")) for name in rows["training"]]
    network = rows["network"].where(rows["paper_network"], rows["network"] + " (a stand-in)")
    return _over_seeds(rows.assign(benchmark=_cell(rows), system=systems, score=rows["accuracy"], network=network))


def _quoted_photographs() -> pd.DataFrame:
    rows = load_published("mitigation").query("benchmark == 'smallest_parent'")
    best = rows.loc[rows.groupby("imbalance_ratio")["accuracy"].idxmax()]
    systems = [f"best published: {row.training} + {row.test_time}".removesuffix(" + none") for row in best.itertuples()]
    quoted = {"system": systems, "score": best["accuracy"], "seeds": 3, "network": "ResNet-18", "quoted": True}
    return best.assign(benchmark=_cell(best), **quoted)


def _cell(rows: pd.DataFrame) -> pd.Series:
    return rows["imbalance_ratio"].map("smallest-parent-{:g}".format)


def _over_seeds(rows: pd.DataFrame) -> pd.DataFrame:
    groups = rows.groupby(["benchmark", "system", "network"], sort=False)
    means = groups.agg(
        score=("score", "mean"), std=("score", "std"), seeds=("seed", "nunique"), minutes=("run_seconds", "mean")
    )
    commit = groups[["tier", "commit"]].apply(commits)
    return means.assign(minutes=means["minutes"] / 60, quoted=False, commit=commit).reset_index()
