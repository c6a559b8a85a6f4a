"""Tables for the class-specific bounds."""

import numpy as np
import pandas as pd

from mipll import theory
from mipll.report.learnability import TASKS
from mipll.report.tables import by_class, final, plus_minus


def max2_closed_form(ratios: np.ndarray, partial_risk: float) -> np.ndarray:
    """Return Φ for 2MAX: the better of sending class j's errors one way, and of reading every lower class as j too.

    >>> max2_closed_form(np.full(10, 0.1), 0.015)[:3].round(4)
    array([1.    , 0.7071, 0.3452])
    """
    below = np.cumsum(ratios) - ratios
    one_way = (np.sqrt(below**2 + partial_risk) - below) / ratios
    swapped = np.sqrt(np.maximum(partial_risk - below**2, 0)) / ratios
    risks = np.maximum(one_way, swapped)
    # Class 0 has nothing below it, so its errors can only go up.
    risks[0] = 1 - np.sqrt(max(1 - partial_risk / ratios[0] ** 2, 0))
    return np.minimum(risks, 1)


def curves(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per task, arity, uniform, partial risk and class, with the class-blind bound beside it."""
    frames = []
    for run in runs.itertuples():
        sigma, ratios = TASKS[run.task](run.arity), np.array(run.ratios)
        for risk, lower, upper in zip(run.partial_risks, run.lower, run.upper, strict=True):
            setting = {"task": run.task, "arity": run.arity, "uniform": run.uniform, "partial_risk": risk}
            closed_form = max2_closed_form(ratios, risk) if (run.task, run.arity) == ("max", 2) else np.nan
            values = {"class": range(len(ratios)), "ratio": ratios, "lower": lower, "upper": upper}
            others = {"closed_form": closed_form, "class_blind": theory.risk_bound(sigma, risk)}
            frames.append(pd.DataFrame(setting | values | others))
    return pd.concat(frames).sort_values(["task", "arity", "uniform", "partial_risk", "class"], ignore_index=True)


def against_class_blind(table: pd.DataFrame) -> pd.DataFrame:
    """Return, for each setting of `curves`, the bound Σ r_j Φ_j on the overall risk beside the class-blind one."""
    groups = table.assign(share=table["ratio"] * table["upper"], width=table["upper"] - table["lower"]).groupby(
        ["task", "arity", "uniform", "partial_risk"]
    )
    columns = {"overall": ("share", "sum"), "class_blind": ("class_blind", "first"), "best_class": ("upper", "min")}
    return groups.agg(**columns, widest=("width", "max")).reset_index()


def networks(runs: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Return each 2MAX network's class `risk`, its `partial_risk` on uniform digits, and the `upper` bound above it."""
    last, sigma = final(runs), TASKS["max"](2)
    confusions = [np.array(counts) / np.sum(counts, axis=1, keepdims=True) for counts in last["confusion"]]
    rows = by_class(last.assign(partial_risk=[theory.partial_risk(sigma, [0.1] * 10, each) for each in confusions]))
    rows = rows.assign(risk=1 - rows["percent"] / 100)[["loss", "samples", "seed", "partial_risk", "class", "risk"]]
    curve = table.query("task == 'max' and arity == 2 and uniform == 'hidden'")[["partial_risk", "class", "upper"]]
    # Φ only grows, so the bound at the next computed risk holds too.
    merged = pd.merge_asof(rows.sort_values("partial_risk"), curve, on="partial_risk", by="class", direction="forward")
    return merged.fillna({"upper": 1.0})


def certificates(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per run and class, with its true test `risk` and its `certificate`."""
    rows = by_class(final(runs))
    certificate = [bounds[label] for bounds, label in zip(rows["certificate"], rows["class"], strict=True)]
    return rows.assign(risk=1 - rows["percent"] / 100, certificate=certificate)


def partial_risk_limits(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each task's measured R_P, its binomial limit, and the talk's limit with LeNet's parameter count for d."""
    rows = []
    for task, group in final(runs).groupby("task"):
        first = group.iloc[0]
        sizes = {"samples": int(first["samples"]), "dimension": int(first["parameters"]), "delta": first["delta"]}
        rows.append(
            {
                "σ": task,
                "held-out R_P (%)": plus_minus(100 * (1 - group["partial_accuracy"])),
                "binomial limit (%)": plus_minus(100 * group["limit"]),
                "Natarajan limit at zero training error (%)": 100
                * min(theory.natarajan_bound(TASKS[task](2), 0, **sizes), 1),
            }
        )
    return pd.DataFrame(rows)
