"""Figures of the mitigation benchmarks. Each function returns a figure and its numbers."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mipll.report.mitigation import METRICS, gains, labelled, select
from mipll.report.recipe import unseen_classes
from mipll.report.style import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, new_figure

_LOOKS = {
    "SL": (("SL", "none"), GREY, "o"),
    "SL + CAROT": (("SL", "CAROT"), SKY, "s"),
    "RECORDS": (("RECORDS", "none"), PURPLE, "v"),
    "LP(ALG1)": (("LP(ALG1)", "none"), BLUE, "^"),
    "LP(ALG1) + CAROT": (("LP(ALG1)", "CAROT"), ORANGE, "D"),
    "exact loss": (("exact", "none"), GREEN, "P"),
    "recipe (ours)": (("recommended", "none"), RED, "X"),
}


def plot_gains(results: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each method's gain over equal-epoch SL in each cell, against the claimed 20 points."""
    cells = results.drop_duplicates("cell")
    places = {cell: place for place, cell in enumerate(cells["cell"])}
    figure, axes = new_figure(height=1.6 + 0.52 * len(cells))
    tables = []
    for offset, name in zip(np.linspace(-0.32, 0.32, len(_LOOKS) - 1), list(_LOOKS)[1:], strict=True):
        method, colour, marker = _LOOKS[name]
        table = gains(results, method).groupby(["cell", "tier"])["accuracy"].agg(["mean", "std"]).reset_index()
        heights = table["cell"].map(places) + offset
        axes.errorbar(table["mean"], heights, xerr=table["std"], fmt=marker, color=colour, label=name, elinewidth=1)
        tables.append(table.assign(method=name))
    axes.axvline(0, color=GREY, linewidth=1)
    axes.axvline(20, color=BLACK, linestyle="--", linewidth=1, label="20 points")
    labels = [labelled(str(row.cell), str(row.tier)).replace(" (", "\n(") for row in cells.itertuples()]
    axes.set_yticks(range(len(cells)), labels)
    axes.set_yticks(np.arange(len(cells) - 1) + 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(False, axis="y")
    axes.grid(True, axis="y", which="minor")
    axes.set(ylim=(len(cells) - 0.5, -0.5), xlabel="gain over SL at equal epochs (points; mean ± s.d. over seeds)")
    figure.legend(loc="outside upper center", ncols=4)
    return figure, pd.concat(tables)


def plot_class_accuracy(results: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot accuracy per digit in the MAX cells, and shade the digits that are almost never the maximum."""
    cells = list(results[results["benchmark"] == "max"].groupby(["cell", "tier"], sort=False))
    columns = min(len(cells), 3)
    rows = -(-len(cells) // columns)
    figure, panels = new_figure(rows, columns, height=1.0 + 2.7 * rows, sharey=True, squeeze=False)
    tables = []
    for axes, ((cell, tier), runs) in zip(panels.flat, cells, strict=False):
        unseen = unseen_classes(*runs.iloc[0][["arity", "imbalance_ratio", "samples"]])
        axes.axvspan(-0.5, len(unseen) - 0.5, color=GREY, alpha=0.13, linewidth=0, label="almost never the maximum")
        for name in ("SL", "SL + CAROT", "LP(ALG1)", "exact loss", "recipe (ours)"):
            method, colour, marker = _LOOKS[name]
            seeds = 100 * pd.DataFrame(select(runs, method)["class_accuracy"].tolist(), dtype=float)
            table = seeds.T.stack().groupby(level=0).agg(["mean", "min", "max"]).reset_index(names="digit")
            axes.plot(table["digit"], table["mean"], color=colour, marker=marker, label=name)
            axes.fill_between(table["digit"], table["min"], table["max"], color=colour, alpha=0.1, linewidth=0)
            tables.append(table.assign(cell=cell, tier=tier, method=name))
        axes.set(
            title=labelled(str(cell), str(tier)), xticks=range(10), xlabel="digit", xlim=(-0.5, 9.5), ylim=(-3, 103)
        )
    for axes in panels.flat[len(cells) :]:
        axes.set_visible(False)
    figure.supylabel("accuracy (%; mean and range)", fontsize=10)
    figure.legend(*panels.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure, pd.concat(tables)


def plot_ablation(steps: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each step's mean gain as a bar, with a dot for each cell and seed."""
    groups = list(steps.groupby(["step", "mitigation"], sort=False))
    figure, panels = new_figure(1, 2, height=1.6 + 0.3 * len(groups), sharey=True)
    for axes, metric, title in zip(panels, METRICS, ("Accuracy", "Mean per class"), strict=True):
        for place, ((_, mitigation), rows) in enumerate(groups):
            colour, label = (RED, "a step against imbalance") if mitigation else (GREY, "another cause")
            axes.barh(place, rows[metric].mean(), color=colour, alpha=0.55, label=label)
            axes.plot(rows[metric], [place] * len(rows), ".", color=BLACK, markersize=3, label="one cell and seed")
        axes.axvline(0, color=BLACK, linewidth=0.8)
        axes.set(title=title, xlabel="gain (points)")
    panels[0].set_yticks(range(len(groups)), [step for (step, _), _ in groups])
    panels[0].invert_yaxis()
    handles, labels = panels[0].get_legend_handles_labels()
    unique = dict(zip(labels, handles, strict=True))
    figure.legend(unique.values(), unique.keys(), loc="outside upper center", ncols=3)
    return figure, steps
