"""Figures of ratio estimation. Each function returns a figure and its numbers."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from torch import Tensor

from mipll.mitigation import RatioEstimate
from mipll.report.style import BLACK, GREY, new_figure, series
from mipll.report.tables import summarise


def error_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per task, seed and size."""
    rows = runs.explode(["sizes", "errors"]).rename(columns={"sizes": "size", "errors": "error"})
    return rows[["task", "seed", "size", "error"]].astype({"size": int, "error": float})


def plot_errors(errors: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot the error against the number of samples, beside the usual rate."""
    figure, axes = new_figure(width=7.5, height=4)
    table = summarise(errors, ["task", "size"], "error")
    for index, (task, rows) in enumerate(table.groupby("task")):
        axes.loglog(rows["size"], rows["mean"], label=task, **series(index))
        seeds = errors[errors["task"] == task].groupby("size")["error"]
        axes.fill_between(rows["size"], seeds.min(), seeds.max(), color=series(index)["color"], alpha=0.12, linewidth=0)
    sizes = np.sort(table["size"].unique())
    axes.loglog(sizes, 0.7 / np.sqrt(sizes), "--", color=GREY, label="slope of 1/√n")
    axes.set(xlabel="weakly labelled samples", ylabel="total variation error (mean and range)")
    figure.legend(loc="outside right upper")
    return figure, table


def plot_intervals(truth: Tensor, panels: Mapping[str, Mapping[str, RatioEstimate]]) -> tuple[Figure, pd.DataFrame]:
    """Plot estimates with their intervals over the true ratios, in one panel per task."""
    figure, row = new_figure(1, len(panels), sharey=True, squeeze=False)
    classes, tables = np.arange(len(truth)), []
    for axes, (task, estimates) in zip(row.flat, panels.items(), strict=True):
        axes.hlines(truth, classes - 0.4, classes + 0.4, color=BLACK, linewidth=1.2, label="true ratio")
        for index, (name, estimate) in enumerate(estimates.items()):
            places = classes + 0.3 * (index - (len(estimates) - 1) / 2)
            axes.vlines(places, estimate.lower, estimate.upper, color=series(index)["color"])
            axes.plot(places, estimate.ratios, linestyle="", label=name, **series(index))
            values = {"true": truth, "ratio": estimate.ratios, "lower": estimate.lower, "upper": estimate.upper}
            tables.append(pd.DataFrame({"task": task, "estimate": name, "class": classes, **values}))
        axes.set(title=task, xlabel="digit", xticks=classes)
    row[0, 0].set_ylabel("ratio, with its 95% interval")
    figure.legend(*row[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure, pd.concat(tables)
