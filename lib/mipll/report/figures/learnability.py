"""Figures for learnability and its extensions."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mipll import tasks, theory
from mipll.report import style
from mipll.report.tables import final, summarise

PERCENT = (-4, 104)


def plot_seeds(axes: Axes, centre: float, values: pd.Series, *, width: float = 0.25, **options: object) -> None:
    """Plot one point per seed, side by side around `centre`."""
    axes.plot(centre + width * np.linspace(-0.5, 0.5, len(values)), values, linestyle="", **options)  # type: ignore[arg-type]


def identifiability(runs: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each seed's accuracy on σ's result and on the hidden labels."""
    table, names = final(runs)[["task", "seed", "partial_accuracy", "accuracy"]], ["sum", "product", "xor"]
    figure, axes = style.new_figure(1, 2, height=3.0, sharey=True)
    titles = {"partial_accuracy": "Results of σ that are right", "accuracy": "Hidden labels that are right"}
    for panel, (measure, title) in zip(axes, titles.items(), strict=True):
        for index, task in enumerate(names):
            plot_seeds(panel, index, 100 * table[table["task"] == task][measure], width=0.5, **style.series(index))
        panel.set(title=title, xticks=range(3), xticklabels=["sum", "product", "XOR"], xlim=(-0.5, 2.5), ylim=PERCENT)
    axes[0].set_ylabel("test accuracy (%), one point per seed")
    return figure, table


def risk_transfer(risks: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot R against R_P at each arity, under both bounds."""
    groups = risks.groupby("arity")
    figure, axes = style.new_figure(1, len(groups), height=3.9, sharey=True, squeeze=False)
    grid = np.logspace(-9, 0, 181)
    for panel, (arity, rows) in zip(axes[0], groups, strict=True):
        sigma = tasks.sum_of(arity)
        for bound, dashes, name in (
            (theory.risk_bound, "-", "bound"),
            (theory.fast_risk_bound, ":", "faster rate (sum)"),
        ):
            panel.plot(grid, [bound(sigma, each) for each in grid], dashes, color=style.BLACK, label=name, zorder=3)
        spike = rows[rows["source"] == "spike"]
        panel.plot("partial_risk", "risk", "--", data=spike, color=style.GREEN, label="spike on max")
        for index, task in enumerate(("sum", "max")):
            random, networks = (
                rows[(rows["source"] == each) & (rows["task"] == task)] for each in ("random", "network")
            )
            faint = {"color": (style.SKY, style.ORANGE)[index], "markersize": 3, "alpha": 0.7}
            panel.plot("partial_risk", "risk", ".", data=random, label=f"random classifier, {task}", **faint)
            panel.plot(
                networks["partial_risk"], networks["risk"], linestyle="", label=f"LeNet, {task}", **style.series(index)
            )
        panel.set(title=f"M = {arity}", xlabel="partial risk $R_P$", xscale="log", yscale="log")
        panel.set(xlim=(grid[0], 2), ylim=(1e-5, 1.6))
    axes[0, 0].set_ylabel("risk $R$")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure, risks


def sample_complexity(arities: Sequence[int], dimension: int) -> tuple[Figure, pd.DataFrame]:
    """Plot the theorem's number of samples against the risk asked for, with C_0 = 1."""
    sigmas = {arity: tasks.sum_of(arity) for arity in arities}
    rows = [
        (arity, epsilon, theory.sample_complexity(sigmas[arity], dimension=dimension, epsilon=epsilon))
        for arity, epsilon in product(arities, np.geomspace(0.01, 0.5, 6))
    ]
    table = pd.DataFrame(rows, columns=["arity", "epsilon", "samples"])
    figure, axes = style.new_figure(width=6, height=3.3)
    for index, (arity, curve) in enumerate(table.groupby("arity")):
        axes.loglog(curve["epsilon"], curve["samples"], label=f"M = {arity}", **style.series(index))
    axes.set(
        title=f"Samples that suffice, with $C_0$ = 1, d = {dimension} and δ = 0.05", xlabel="risk ε", ylabel="samples"
    )
    figure.legend(loc="outside right center")
    return figure, table


def unknown_sigma(recoveries: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each seed's digit accuracy, labelled with the true weights, and marked by whether it found them."""
    table = recoveries[["arity", "seed", "true_weights", "learned_weights", "accuracy", "recovered"]]
    groups = table.sort_values("seed").groupby("arity")
    figure, axes = style.new_figure(1, len(groups), height=3.4, sharey=True, squeeze=False)
    for panel, (arity, rows) in zip(axes[0], groups, strict=True):
        right = (rows["learned_weights"] == rows["true_weights"]).to_numpy()
        for index, (chosen, name) in enumerate(((right, "true weights found"), (~right, "other weights found"))):
            panel.plot(
                np.flatnonzero(chosen), 100 * rows["accuracy"][chosen], linestyle="", label=name, **style.series(index)
            )
        panel.set_xticks(
            range(len(rows)), [",".join(map(str, weights)) for weights in rows["true_weights"]], rotation=90
        )
        title = f"M = {arity}: {rows['recovered'].sum()} of {len(rows)} recovered"
        panel.set(title=title, xlabel="each seed's true weights", ylim=PERCENT)
    axes[0, 0].set_ylabel("digit accuracy (%)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure, table


def top_k(rows: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot the digit accuracy, and the held-out partial risk under its bound, against the number of proofs kept."""
    rows = rows.assign(percent=100 * rows["accuracy"])
    measures = ("percent", "partial_risk", "bound")
    table = pd.concat(summarise(rows, ["samples", "proofs"], measure).assign(measure=measure) for measure in measures)
    figure, (left, right) = style.new_figure(1, 2, height=3.8)
    for index, (samples, summary) in enumerate(table.groupby("samples")):
        percent, risk, bound = (summary[summary["measure"] == measure] for measure in measures)
        style.plot_spread(left, percent, "proofs", **style.series(index))
        right.plot(risk["proofs"], risk["mean"], label=f"{samples:,} samples", **style.series(index))
        right.plot(bound["proofs"], bound["mean"], "--", fillstyle="none", label="its bound", **style.series(index))
    right.axhline(1, color=style.GREY, linewidth=1)
    left.set(title="Digit accuracy", ylabel="%", ylim=PERCENT)
    right.set(title="Held-out $R_P$, under (k + 1) × top-k loss", yscale="log")
    for panel in (left, right):
        panel.set_xscale("log")
        panel.set(xlabel="proofs kept, k (each curve ends at the exact loss)")
        panel.set_xticks(table["proofs"].unique(), table["proofs"].unique())
        panel.set_xticks([], minor=True)
    figure.legend(loc="outside lower center", ncols=4, title=f"Left: {style.spread_note(table)}. Right: means")
    return figure, table


def finite_sample_bounds(bounds: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot where the uniform bounds on R_P stop being vacuous."""
    figure, axes = style.new_figure(1, 2, height=3.3, sharey=True)
    for panel, (name, rows) in zip(axes, bounds.groupby("bound"), strict=True):
        for dashes, (capacity, curve) in zip(("-", "--", "-.", ":"), rows.groupby("capacity"), strict=False):
            panel.loglog(curve["samples"], curve["value"], dashes, label=f"d = {capacity:,}")
        panel.axhspan(1, 100, color=style.GREY, alpha=0.15, linewidth=0)
        panel.text(0.98, 0.95, "vacuous", transform=panel.transAxes, ha="right", va="top")
        panel.set(title=f"{name} bound for 2SUM, at zero training loss", xlabel="training samples", ylim=(1e-3, 100))
    axes[0].set_ylabel("bound on $R_P$")
    axes[0].legend(loc="lower left")
    return figure, bounds
