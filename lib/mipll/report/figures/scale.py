"""Figures of speed and scale."""

import pandas as pd
from matplotlib.figure import Figure

from mipll.report import style
from mipll.report.scaling import RIVALS, SIZES, TITLES
from mipll.report.tables import summarise


def loss_times(table: pd.DataFrame) -> Figure:
    """Draw each system's time in the table from `speed.beside_peers`."""
    figure, axes = style.new_figure(height=4.6)
    for index, system in enumerate(("mipll", "KLay", "DeepProbLog", "cross-entropy")):
        options = style.series(index) | ({"color": style.GREY, "marker": "|"} if system == "cross-entropy" else {})
        axes.plot(table[system], table["case"], linestyle="none", markersize=7, label=system, **options)
    axes.set(xscale="log", xlabel="milliseconds for the loss and its gradient (batch 64, one thread)")
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=4, title="A peer has no mark where it needs over a minute or 8 GB")
    return figure


def accuracies(rows: pd.DataFrame, published: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot result accuracy against size for plain LeNet, its supervised ceiling and the quoted rival."""
    figure, axes = style.new_figure(1, 2, sharey=True)
    table = summarise(rows[~rows["augment"]], ["task", "supervised", "size"], "result")
    quoted = published[published["system"].isin(RIVALS.values()) & (published["metric"] == "result")]
    for panel, (task, title) in zip(axes, TITLES.items(), strict=True):
        for index, (supervised, label) in enumerate({False: "exact loss", True: "supervised ceiling"}.items()):
            curve = table[(table["task"] == task) & (table["supervised"] == supervised)]
            style.plot_spread(panel, curve, "size", label=f"LeNet, {label}", **style.series(index))
        rival = quoted[quoted["task"] == task]
        options = {"color": style.GREY, "marker": "^", "linestyle": "--", "fillstyle": "none"}
        panel.plot(rival["size"], rival["accuracy"], label=f"{RIVALS[task]} (quoted)", **options)
        panel.set_xscale("log")
        panel.set(title=title, xlabel="N", xticks=SIZES[task], xticklabels=SIZES[task], ylim=(-3, 103))
        panel.minorticks_off()
        panel.legend(loc="lower left")
    axes[0].set_ylabel("test accuracy of the result (%)")
    figure.supxlabel(style.spread_note(table), fontsize=9)
    quoted = quoted[["task", "size", "accuracy", "system"]].rename(columns={"accuracy": "mean", "system": "source"})
    return figure, pd.concat([table.assign(source="measured"), quoted])
