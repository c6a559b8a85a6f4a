"""Figures for the class-specific bounds."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mipll import theory
from mipll.report import style
from mipll.report.learnability import TASKS
from mipll.report.tables import summarise

PANELS = {
    ("max", "partial"): "2MAX, uniform partial labels",
    ("max", "hidden"): "2MAX, uniform hidden labels",
    ("sum", "hidden"): "2SUM, uniform hidden labels",
}
_RISK_AXIS = {"xlim": (0, 0.2), "ylim": (0, 1.04)}


def panels(curves: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Draw the talk's two panels and 2SUM. Markers are proven bounds, and lines only join them."""
    table = curves[curves["arity"] == 2]
    figure, axes = style.new_figure(1, 3, width=10, height=4.1, sharey=True)
    risks = np.linspace(0, 0.12, 121) ** 2
    for panel, ((task, uniform), title) in zip(axes, PANELS.items(), strict=True):
        for label, curve in table[(table["task"] == task) & (table["uniform"] == uniform)].groupby("class"):
            look = {"color": mpl.colormaps["viridis"](label / 10), "marker": style.MARKERS[label], "markersize": 3.5}
            panel.plot(curve["partial_risk"], curve["upper"], linewidth=1.2, label=f"class {label}", **look)
        sigma = TASKS[task](2)
        blind = [theory.risk_bound(sigma, risk) for risk in risks]
        panel.plot(risks, blind, "--", color=style.RED, label="class-blind bound on the overall risk")
        panel.set(title=title, xlabel="partial risk $R_P$", **_RISK_AXIS)
    axes[0].set_ylabel(r"bound $\Phi_j$ on the risk of class j")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure, table


def networks_under_curves(curves: pd.DataFrame, networks: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each trained 2MAX network's class risks under that class's curve."""
    curves = curves.query("task == 'max' and arity == 2 and uniform == 'hidden'")
    figure, axes = style.new_figure(2, 5, width=10, height=4.6, sharex=True, sharey=True)
    for panel, (label, curve) in zip(axes.flat, curves.groupby("class"), strict=True):
        curve = curve[curve["partial_risk"] > 0]
        panel.plot([*curve["partial_risk"], 1], [*curve["upper"], 1], color=style.BLACK, label=r"$\Phi_j$")
        for index, (loss, name) in enumerate({"top1_bce": "top-1 BCE", "semantic": "exact loss"}.items()):
            rows = networks[(networks["class"] == label) & (networks["loss"] == loss)]
            panel.plot(
                rows["partial_risk"], rows["risk"], linestyle="", markersize=3.5, label=name, **style.series(index)
            )
        panel.set(title=f"class {label}", xscale="log", xlim=(0.01, 1), ylim=(-0.04, 1.04))
    figure.supylabel("class risk", fontsize=10)
    for panel in axes[1]:
        panel.set(xlabel="partial risk $R_P$", xticks=[0.01, 0.1, 1], xticklabels=["0.01", "0.1", "1"])
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure, networks


def certificates(rows: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each class's certificate, which saw no hidden label, above its true test risk."""
    names = {"certificate": "certificate, from weak labels alone", "risk": "true risk"}
    table = pd.concat(summarise(rows, ["task", "class"], measure).assign(measure=measure) for measure in names)
    figure, axes = style.new_figure(1, 2, sharey=True)
    for panel, (task, summary) in zip(axes, table.groupby("task"), strict=True):
        for index, (measure, name) in enumerate(names.items()):
            style.plot_spread(panel, summary[summary["measure"] == measure], "class", label=name, **style.series(index))
        panel.set(title=f"2{task.upper()}", xlabel="class", xticks=range(10), ylim=(0, 1.04))
    axes[0].set_ylabel("class risk")
    axes[1].legend(loc="upper right", title=style.spread_note(table))
    return figure, table
