"""The verdicts on ratio estimation, CAROT, training-time mitigation and "more than 20%"."""

import pandas as pd

from mipll.report.claim import Claim, verdict_of
from mipll.report.mitigation import Method, family, gains, interval, judged, scope
from mipll.report.tables import load_published

_TABLE = "results/tables/mitigation.csv"
_NOTEBOOK = "results/notebooks/12_mitigation.ipynb"


def ratio_estimation(errors: pd.DataFrame) -> Claim:
    """Judge a table with one `error` for each `task`, `size` and seed."""
    means = errors.groupby(["task", "size"])["error"].mean().unstack("task")
    shrinks = (means.diff().iloc[1:] < 0).all() & (means.iloc[-1] <= means.iloc[0] / 5)
    changes = ", ".join(f"{task} {means[task].iloc[0]:.2f} → {means[task].iloc[-1]:.3f}" for task in means)
    return Claim(
        id="ratio-estimation",
        claim="The hidden label ratios can be estimated consistently from the targets.",
        published="Stated in the talk, without numbers.",
        measured=f"Total variation error from {means.index[0]:,} to {means.index[-1]:,} samples: {changes}. "
        "It needs a σ that identifies the ratios, which XOR does not.",
        rule="On every benchmark's σ, the mean error falls at each tenfold step in size, and at least fivefold in all. "
        "Partly if that holds on some only.",
        verdict=verdict_of(*shrinks),
        evidence=["results/notebooks/11_ratios.ipynb", "results/figures/ratio_errors.png"],
    )


def carot(results: pd.DataFrame) -> Claim:
    results = judged(results)
    verdict, measured = _judge_gain(results, ("SL", "CAROT"))
    return Claim(
        id="carot",
        claim="CAROT, applied at test time, improves accuracy.",
        published=f"SL + CAROT gains {_published_gain(('SL', 'CAROT')):.1f} points over SL, on average over the cells.",
        measured=f"SL + CAROT over SL: {measured} ({scope(results)}). After twice the epochs, which the rule does not "
        f"judge: {_describe(gains(results, ('SL(control)', 'CAROT'))['accuracy'])}.",
        rule=_gain_rule("SL + CAROT over the same model alone"),
        verdict=verdict,
        evidence=["results/notebooks/10_carot.ipynb", "results/figures/carot_tolerance.png", _TABLE],
    )


def training_mitigation(results: pd.DataFrame) -> Claim:
    results = judged(results)
    verdict, measured = _judge_gain(results, ("LP(ALG1)", "none"))
    several = [name for name in results["training"].unique() if name.startswith("LP(ALG1, ")]
    others = "".join(
        f" {name}, on {pairs['cell'].nunique()} cells: {_describe(pairs['accuracy'])}."
        for name in several
        for pairs in [gains(results, (name, "none"))]
    )
    return Claim(
        id="training-mitigation",
        claim="Training on the linear program's pseudo-labels improves accuracy.",
        published=f"LP(ALG1) gains {_published_gain(('LP(ALG1)', 'none')):.1f} points on average, over SL with half "
        "its epochs.",
        measured=f"LP(ALG1) over equal-epoch SL: {measured} ({scope(results)}). With the released scripts' one proof, "
        f"the ratios play no part in it.{others}",
        rule=_gain_rule("one-proof LP(ALG1) over SL at equal epochs"),
        verdict=verdict,
        evidence=[_NOTEBOOK, "results/figures/mitigation_classes.png", _TABLE],
    )


def gains_over_20(results: pd.DataFrame) -> Claim:
    results = judged(results)
    own = _best_gains(results, _paper_methods(results))
    over_records = _best_gains(results, [*_paper_methods(results), ("RECORDS", "CAROT")], ("RECORDS", "none"))
    exact, recipe = (_best_gains(results, [(name, "none")]).iloc[0] for name in ("exact", "recommended"))
    beyond_exact = _best_gains(results, [("recommended", "none")], ("exact", "none"))["points"]
    sl_over_records = _best_gains(results, [("SL", "none")], ("RECORDS", "none")).set_index("cell")["points"]
    published = load_published("mitigation").assign(tier="published", seed=0, mean_per_class=0.0, cell="")
    quoted = _best_gains(published, _paper_methods(published), ("SL", "none")).iloc[0]

    best, relative, on_records = own.iloc[0], own.nlargest(1, "relative").iloc[0], over_records.iloc[0]
    in_two = (own[own["points"] > 20].groupby("method")["benchmark"].nunique() >= 2).any()
    weaker = best["points"] > 20 or own["relative"].max() > 20 or over_records["points"].max() > 20
    alone = (
        " Only one benchmark was run, so the claim could not have been reproduced in full."
        if own["benchmark"].nunique() < 2
        else ""
    )
    return Claim(
        id="gains-over-20",
        claim="Mitigation improves accuracy by more than 20% on several benchmarks.",
        published=f"The best gain over plain SL in the paper's tables is {quoted['points']:.1f} points "
        f"({quoted['relative']:.1f}% relative), with twice SL's epochs.",
        measured=f"The paper's methods gain at most {best['points']:.1f} points on equal-epoch SL ({best['method']} on "
        f"{best['cell']}), and at most {relative['relative']:.1f}% relative ({relative['cell']}). They gain up to "
        f"{on_records['points']:.1f} points on RECORDS, in a cell where plain SL gains "
        f"{sl_over_records[on_records['cell']]:.1f} on it. Not judged: the exact loss, with no mitigation, gains up to "
        f"{exact['points']:.1f} points on SL ({exact['cell']}), and our recipe up to {recipe['points']:.1f}, which is "
        f"{beyond_exact.min():+.1f} to {beyond_exact.max():+.1f} on the exact loss ({scope(results)}).{alone}",
        rule="One of the paper's methods (CAROT, or the linear program with any test-time step) gains over 20 "
        "points on equal-epoch SL, in a cell's mean, in two benchmarks. "
        "Partly if only in one, only in relative terms, or only over RECORDS.",
        verdict=verdict_of(in_two, weaker),
        evidence=[_NOTEBOOK, "results/figures/mitigation_gains.png", _TABLE],
    )


def _gain_rule(comparison: str) -> str:
    return (
        f"The mean gain of {comparison}, paired by cell and seed, has a 95% interval above 0. "
        "Partly if that holds on some benchmark only, or only one was run."
    )


def _judge_gain(results: pd.DataFrame, method: Method) -> tuple[str, str]:
    pairs = gains(results, method)
    helped = [family(str(name)) for name, rows in pairs.groupby("benchmark") if interval(rows["accuracy"])[0] > 0]
    several = pairs["benchmark"].nunique() > 1
    overall = several and interval(pairs["accuracy"])[0] > 0
    verdict = "reproduced" if overall else "partly" if helped else "not reproduced"
    where = f", above 0 on {', '.join(helped) or 'no benchmark alone'}" if several else ", on one benchmark"
    return verdict, _describe(pairs["accuracy"]) + where


def _describe(points: pd.Series) -> str:
    low, high = interval(points)
    return f"{points.mean():+.1f} points, 95% interval {low:+.1f} to {high:+.1f}"


def _paper_methods(results: pd.DataFrame) -> list[Method]:
    """RECORDS + CAROT is left out: it weighs all proofs, so its gain over SL is mostly the exact loss's."""
    methods = results[["training", "test_time"]].drop_duplicates().itertuples(index=False)
    return [
        (training, test_time)
        for training, test_time in methods
        if (training.startswith("LP") and test_time != "CAROT(true)")
        or (training.startswith("SL") and test_time == "CAROT")
    ]


def _best_gains(results: pd.DataFrame, methods: list[Method], baseline: Method | None = None) -> pd.DataFrame:
    """Return each method's mean gain in each cell, in `points` and `relative` percent, the largest first."""
    pairs = pd.concat(
        gains(results, method, baseline).assign(method=" + ".join(method).removesuffix(" + none")) for method in methods
    )
    groups = pairs.groupby(["method", "benchmark", "arity", "imbalance_ratio", "cell"], as_index=False)
    means = groups.agg(points=("accuracy", "mean"), before=("before", "mean"))
    return means.assign(relative=100 * means["points"] / means["before"]).sort_values("points", ascending=False)


def _published_gain(method: Method) -> float:
    accuracy = load_published("mitigation").groupby(["training", "test_time"])["accuracy"].mean()
    return float(accuracy[method] - accuracy["SL", "none"])
