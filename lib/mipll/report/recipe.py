"""Where the recommended recipe's gains come from, how it was chosen, and what limits it."""

from typing import Any

import numpy as np
import pandas as pd

from mipll.report.mitigation import CELL, METRICS, gains, interval, preferred, select
from mipll.report.tables import load_published

# Each step changes one thing: (before, after, whether it is a step against imbalance).
STEPS = {
    "top-1 → exact loss": (("SL", "none"), ("exact", "none"), False),
    "twice the epochs, top-1": (("SL", "none"), ("SL(control)", "none"), False),
    "twice the epochs, exact": (("exact", "none"), ("exact(control)", "none"), False),
    "two augmented views, decay": (("exact", "none"), ("augmented", "none"), False),
    "oversampling": (("augmented", "none"), ("oversampled", "none"), True),
    "view information": (("oversampled", "none"), ("informed", "none"), True),
    "renaming": (("informed", "none"), ("recommended", "none"), True),
    "all three of these": (("augmented", "none"), ("recommended", "none"), True),
    "projection: no prior → estimated": (("projection(none)", "none"), ("projection(estimated)", "none"), True),
    "projection: no prior → true": (("projection(none)", "none"), ("projection(true)", "none"), True),
    "exact loss → RECORDS": (("exact", "none"), ("RECORDS", "none"), True),
    "CAROT on SL": (("SL", "none"), ("SL", "CAROT"), True),
    "CAROT on SL, true ratios": (("SL", "none"), ("SL", "CAROT(true)"), True),
    "CAROT on the recipe": (("recommended", "none"), ("recommended", "CAROT"), True),
}
LEAST_TARGET_COUNT = 10


def ablation(results: pd.DataFrame) -> pd.DataFrame:
    """Return each step's gain for each seed of the MAX cells at ρ = 15, from the best tier that has the step."""
    results = results[(results["benchmark"] == "max") & (results["imbalance_ratio"] == 15)]
    steps = [
        gains(preferred(results, (before[0], after[0])), after, before).assign(step=step, mitigation=mitigation)
        for step, (before, after, mitigation) in STEPS.items()
    ]
    return pd.concat(steps, ignore_index=True)[["step", "mitigation", "tier", "cell", "seed", *METRICS]]


def ablation_table(steps: pd.DataFrame) -> pd.DataFrame:
    """Return each step's mean gains with their 95% intervals, and what they rest on."""
    table = []
    for step, rows in steps.groupby("step", sort=False):
        row = {"step": step, "tier": " and ".join(rows["tier"].unique()), "pairs": len(rows)}
        row["cells"] = ", ".join(rows["cell"].str.partition(",")[0].unique())
        for metric in METRICS:
            row[metric.replace("_", " ")] = "{:+.1f} ({:+.1f} to {:+.1f})".format(
                rows[metric].mean(), *interval(rows[metric])
            )
        table.append(row)
    return pd.DataFrame(table)


def ablation_summary(steps: pd.DataFrame) -> str:
    """Say which step gains most, and which steps against imbalance have a gain of their own."""
    means = steps.groupby("step")["accuracy"].mean()
    sentences = [f"The largest gain in accuracy, {means.max():.1f} points, is from “{means.idxmax()}”."]
    groups = steps[steps["mitigation"]].groupby("step", sort=False)
    for metric, name in zip(METRICS, ("accuracy", "the mean per class"), strict=True):
        clear = [f"“{step}”" for step, rows in groups if interval(rows[metric])[0] > 0]
        sentences.append(f"Steps against imbalance whose interval for {name} is above 0: {', '.join(clear) or 'none'}.")
    return " ".join(sentences)


def unseen_classes(arity: int, imbalance: float, samples: int, classes: int = 10) -> np.ndarray:
    """Return the ratios of MAX's lowest classes, which are expected to be the maximum less than once each.

    >>> unseen_classes(5, 1, 3000)  # 3000 × (0.2⁵ - 0.1⁵) < 1
    array([0.1, 0.1])
    """
    ratios = imbalance ** np.linspace(0, 1, classes)
    ratios /= ratios.sum()
    return ratios[samples * np.diff(ratios.cumsum() ** arity, prepend=0) < 1]


def targets(results: pd.DataFrame) -> pd.DataFrame:
    """Return, for each MAX cell, the recipe beside the three things that it should beat, and beside its ceiling."""
    published, table = load_published("mitigation"), []
    for (cell, tier), rows in results[results["benchmark"] == "max"].groupby(["cell", "tier"], sort=False):
        recipe = ("recommended", "none")
        own, unseen = select(rows, recipe), unseen_classes(*rows.iloc[0][["arity", "imbalance_ratio", "samples"]])
        table.append(
            {
                "cell": cell,
                "tier": tier,
                "accuracy": own["accuracy"].mean(),
                "best published": published.merge(rows[CELL].drop_duplicates())["accuracy"].max(),
                "gain over SL": gains(rows, recipe)["accuracy"].mean(),
                "gain over SL, 2× epochs": gains(rows, recipe, ("SL(control)", "none"))["accuracy"].mean(),
                "mean per class": own["mean_per_class"].mean(),
                "exact loss's mean per class": select(rows, ("exact", "none"))["mean_per_class"].mean(),
                "accuracy ceiling": 100 * (1 - unseen.sum() + unseen.max(initial=0)),
                "mean per class ceiling": 100 - 10 * max(len(unseen) - 1, 0),
            }
        )
    return pd.DataFrame(table)


def targets_summary(table: pd.DataFrame) -> str:
    """Count the cells of `targets` in which each target is met."""
    full = (table["tier"] == "full").sum()
    return (
        f"Of the {len(table)} MAX cells measured, the recipe is above the best published method in "
        f"{(table['accuracy'] > table['best published']).sum()}, over 20 points above our SL in "
        f"{(table['gain over SL'] > 20).sum()}, and above the exact loss's mean per class in "
        f"""{(table["mean per class"] > table["exact loss's mean per class"]).sum()}."""
        + (f" The targets are not settled, as {9 - full} of the nine cells lack full-tier records." if full < 9 else "")
    )


def renaming_effect(results: pd.DataFrame) -> str:
    """Say what the renaming changed in the MAX cells, and how the targets stand without it."""
    results = results[results["benchmark"] == "max"]
    changes = gains(results, ("recommended", "none"), ("informed", "none"))["accuracy"]
    without = results[results["training"] != "recommended"].replace({"training": {"informed": "recommended"}})
    return (
        f"The renaming changed {(changes != 0).sum()} of the {len(changes)} MAX runs, by up to "
        f"{changes.abs().max():.1f} points. **Without it:** {targets_summary(targets(without))}"
    )


def trial_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Score the candidates by their mean partial accuracy per target, over the targets seen at least ten times.

    The last two columns are means over the cells and seeds that every candidate ran.
    """
    rows = []
    for trial in trials.to_dict("records"):
        changes = ", ".join(f"{name} {value:g}" for name, value in trial["recipe"].items())
        rows.append(
            {
                "candidate": f"two views, {changes}" if changes else trial["training"],
                "run": f"{trial['benchmark'].upper()}-{trial['arity']}, seed {trial['seed']}",
                "score": _score(trial),
                "plain": 100 * sum(trial["target_hits"]) / sum(trial["target_counts"]),
            }
        )
    wide = pd.DataFrame(rows).pivot(index="candidate", columns="run")
    shared = wide.dropna(axis=1)
    means = {"mean of shared runs": shared["score"].mean(axis=1), "partial accuracy": shared["plain"].mean(axis=1)}
    table = wide["score"].rename_axis(columns=None).assign(**means)
    return table.sort_values("mean of shared runs", ascending=False).reset_index()


def renaming_summary(trials: pd.DataFrame) -> str:
    """Say how often the renaming changed a trial's score, and by how much."""
    scores = trials.assign(score=trials.apply(_score, axis=1)).pivot(
        index=["arity", "imbalance", "seed"], columns="rename"
    )
    changes = scores["score"][True] - scores["score"][False]
    return (
        f"In {len(changes)} further trials, the renaming raised the score in {(changes > 0).sum()} and lowered it in "
        f"{(changes < 0).sum()}. The changes run from {changes.min():+.1f} to {changes.max():+.1f} points."
    )


def _score(trial: Any) -> float:
    hits, counts = np.array(trial["target_hits"]), np.array(trial["target_counts"])
    common = counts >= LEAST_TARGET_COUNT
    return 100 * (hits[common] / counts[common]).mean()
