"""The benchmark on real weak labels: its scores, whether they meet their targets, and whether CAROT helps."""

import numpy as np
import pandas as pd
from scipy import stats

from mipll.report.tables import interval, plus_minus

GRIDS = ("real_bags", "real_candidates", "real_counts", "real_reviews", "real_totals")
NAMES = {
    **{"musk1": "Musk1", "musk2": "Musk2", "elephant": "Elephant", "lost": "Lost", "msrcv2": "MSRCv2"},
    **{"birdsong": "BirdSong", "adult": "Adult", "spot": "SPOT", "finegrained": "Täckström", "hiv": "HIV"},
    **{"literacy_black": "Literacy, Black", "literacy_white": "Literacy, white", "housing": "Housing"},
}
TARGETS = {
    **{"Musk1": 89, "Musk2": 88, "Elephant": 87, "Lost": 78, "MSRCv2": 56, "BirdSong": 75},
    **{"Adult, bags of 8": 91, "Adult, bags of 128": 89, "Literacy, Black": 7.6, "Literacy, white": 2.4},
    **{"Housing, bags of 8": 78, "Housing, bags of 32": 71},
}
_ABOVE_COPYING = 5  # the target on reviews


def scores(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs with each data set's `name`, their scores as `percent`, and a `sign` of -1 for an error."""
    sizes = runs["bag_size"].map(lambda size: f", bags of {size}" if size else "")
    rows = runs.assign(name=runs["data"].map(NAMES) + sizes, percent=100 * runs["score"])
    places = rows["data"].map(list(NAMES).index)
    return rows.assign(sign=np.where(rows["metric"] == "mean error", -1, 1)).iloc[
        np.lexsort([rows["bag_size"], places])
    ]


def gains(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the default's gain over each other weak method, paired on the same folds, with its 95% interval.

    Folds share training rows, so their variance is corrected as Nadeau and Bengio (2003) propose. Where a repeat is a
    single split, the repeats are paired.
    """
    found = []
    for name, group in rows.groupby("name", sort=False):
        folds = (
            group["folds"]
            if "folds" in group and group["folds"].notna().all()
            else group["score"].map(lambda one: [one])
        )
        by_fold = group.assign(fold=folds).set_index(["method", "seed"])["fold"]
        overall = (group["sign"] * group["percent"]).groupby(group["method"]).mean()
        for method in group["method"].unique():
            if method not in ("default", "every label"):
                pairs = pd.concat([by_fold["default"], by_fold[method]], axis=1, join="inner").to_numpy().tolist()
                differences, count = 100 * np.diff(pairs, axis=1).ravel(), len(pairs[0][0])
                variance = differences.var(ddof=1) * (1 / len(differences) + (1 / (count - 1) if count > 1 else 0))
                gain, margin = (
                    overall["default"] - overall[method],
                    stats.t.isf(0.025, len(differences) - 1) * variance**0.5,
                )
                found.append(
                    {"data": name, "method": method, "gain": gain, "low": gain - margin, "high": gain + margin}
                )
    return pd.DataFrame(found)


def verdicts(rows: pd.DataFrame) -> pd.DataFrame:
    """Return, for each data set of `scores`, the default's mean, its target, and its gain over the best other method.

    A target is met if the mean reaches it to one decimal, and no other weak method is ahead beyond its interval.
    """
    found, paired = [], gains(rows)
    for name, group in rows.groupby("name", sort=False):
        means, own = group.groupby("method")["percent"].mean(), paired[paired["data"] == name]
        target = means["copy"] + _ABOVE_COPYING if group["metric"].iloc[0] == "macro-F1" else TARGETS.get(name)
        reached = target is not None and group["sign"].iloc[0] * (round(means["default"], 1) - round(target, 1)) >= 0
        met = None if target is None else bool(reached and (own["high"] >= 0).all())
        rival = own.loc[own["gain"].idxmin()].drop("data").rename({"method": "best other"})
        found.append({"data": name, "default": means["default"], "target": target, "met": met, **rival})
    return pd.DataFrame(found)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the manual's table, as text."""
    spreads, lines = rows.groupby(["name", "method"])["percent"].agg(plus_minus), []
    for each in verdicts(rows).to_dict("records"):
        own, rival = spreads[each["data"]], each["best other"]
        outcome = "" if each["met"] is None else f"{each['target']:.1f}: {'met' if each['met'] else '**missed**'}"
        lines.append(
            {
                "Data": each["data"],
                "Score, %": rows.loc[rows["name"] == each["data"], "metric"].iloc[0],
                "Default": own["default"],
                "Copy": own.get("copy", own.get("copy, network")),
                "Best other weak method": f"{own[rival]} ({rival})",
                "Gain over it": f"{each['gain']:+z.1f} ({each['low']:+z.1f} to {each['high']:+z.1f})",
                "Every label": own.get("every label"),
                "Target": outcome,
            }
        )
    return pd.DataFrame(lines)


def carot_effects(rows: pd.DataFrame) -> pd.DataFrame:
    """Return CAROT's mean gain in points, with estimated and with true ratios. Its 95% interval gives the effect."""
    found = []
    for name, group in rows.dropna(subset="plain_accuracy").groupby("name", sort=False):
        for ratios, prefix in (("estimated", "carot"), ("true", "oracle")):
            for metric in ("accuracy", "mean_per_class"):
                gains = 100 * (group[f"{prefix}_{metric}"] - group[f"plain_{metric}"])
                low, high = interval(gains)
                effect = "helps" if low > 0 else "harms" if high < 0 else "cannot tell"
                gain = {"gain": gains.mean(), "low": low, "high": high, "effect": effect}
                found.append({"data": name, "ratios": ratios, "metric": metric.replace("_", " "), **gain})
    return pd.DataFrame(found)
