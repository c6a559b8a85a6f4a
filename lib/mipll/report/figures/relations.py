"""Figures for partial label learning and transition matrices."""

import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from mipll import theory
from mipll.report import style
from mipll.report.figures.learnability import PERCENT, plot_seeds
from mipll.report.tables import final, summarise
from mipll.tasks.reductions import EXAMPLES


def pll_accuracy(runs: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot the digit accuracy against the ambiguity degree of the candidate sets."""
    last = final(runs)
    table = summarise(last.assign(percent=100 * last["accuracy"]), ["noise", "ambiguity_degree"], "percent")
    figure, axes = style.new_figure(width=6, height=3.3)
    for index, (noise, name) in enumerate(
        {"candidates": "random candidates", "parity": "all even, or all odd"}.items()
    ):
        rows = table[table["noise"] == noise]
        axes.errorbar(rows["ambiguity_degree"], rows["mean"], rows["std"], capsize=3, label=name, **style.series(index))
    axes.set(title="MNIST from candidate sets", xlabel="ambiguity degree γ", ylabel="test accuracy (%)")
    axes.set(xlim=(0, 1.04), ylim=PERCENT)
    axes.legend(loc="lower left", title=style.spread_note(table))
    return figure, table


def position_matrices() -> tuple[Figure, pd.DataFrame]:
    """Draw the first position's transition matrix for each example."""
    figure, axes = style.new_figure(1, len(EXAMPLES), height=3.5)
    tables = []
    for panel, (name, (sigma, ratios)) in zip(axes, EXAMPLES.items(), strict=True):
        reduction = theory.position_matrix(sigma, ratios)
        labels = range(sigma.classes[0])
        image = panel.imshow(reduction.matrix, aspect="auto", norm=PowerNorm(0.5, 0, 1), cmap="Blues")
        step = 1 + len(sigma.values) // 10
        panel.set(title=f"{name}: rank {reduction.rank} of {len(labels)}", xlabel="label y", xticks=labels)
        panel.set_yticks(range(0, len(sigma.values), step), map(str, sigma.values[::step]))
        panel.grid(False)
        frame = pd.DataFrame(reduction.matrix).assign(task=name, result=list(map(str, sigma.values)))
        tables.append(frame.melt(["task", "result"], var_name="label", value_name="probability"))
    axes[0].set_ylabel("result s")
    figure.colorbar(image, ax=axes, label="P(s | y)")
    return figure, pd.concat(tables)


def unbiased_against_semantic(runs: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each seed's final accuracy under both losses."""
    table = final(runs)[["task", "samples", "epochs", "loss", "seed", "accuracy"]]
    figure, axes = style.new_figure(height=3.6)
    names = []
    for place, ((task, samples, epochs), rows) in enumerate(table.groupby(["task", "samples", "epochs"])):
        names.append(f"{task}\n{samples:,} pairs, {epochs} epoch{'s' * (epochs > 1)}")
        for index, (loss, seeds) in enumerate(rows.groupby("loss")):
            label = None if place else f"{loss} loss"
            plot_seeds(axes, place - 0.2 + 0.4 * index, 100 * seeds["accuracy"], label=label, **style.series(index))
        if rows["loss"].nunique() == 1:
            axes.text(place + 0.2, 50, "no left\ninverse", ha="center", va="center", color=style.RED)
    axes.set(xticks=range(len(names)), xticklabels=names, xlim=(-0.5, len(names) - 0.5), ylim=PERCENT)
    axes.set(title="Hidden labels that are right, one point per seed", ylabel="test accuracy (%)")
    axes.grid(False, axis="x")
    axes.legend(loc="lower left")
    return figure, table
