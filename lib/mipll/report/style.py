"""The one plot style. Colours are Okabe and Ito's, and markers repeat what colour says."""

from typing import Any

import matplotlib as mpl
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, RED, GREEN, ORANGE, PURPLE, SKY, BLACK, GREY = COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00"),
    *("#CC79A7", "#56B4E9", "#000000", "#8C8C8C"),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">")

_SETTINGS: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "grid.color": "#E8E8E8",
    "font.size": 10,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    "lines.markersize": 4.5,
    "image.cmap": "cividis",
    "savefig.dpi": 120,
    "pdf.fonttype": 42,
}


def new_figure(
    rows: int = 1, columns: int = 1, *, width: float = 9.0, height: float = 3.6, **options: Any
) -> tuple[Figure, Any]:
    """Return a figure of this size in inches, and its axes. Options go to `Figure.subplots`."""
    mpl.rcParams.update(_SETTINGS)
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def series(index: int) -> dict[str, Any]:
    """Return the colour and marker of the n-th series."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def plot_spread(axes: Axes, summary: pd.DataFrame, x: str, **options: Any) -> None:
    """Plot the `mean` of a table from `summarise`, in a band of one standard deviation over the seeds."""
    (line,) = axes.plot(summary[x], summary["mean"], **options)
    low, high = summary["mean"] - summary["std"], summary["mean"] + summary["std"]
    axes.fill_between(summary[x], low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def spread_note(summary: pd.DataFrame) -> str:
    """Return the words that explain the bands or bars drawn from a table from `summarise`."""
    least, most = summary["seeds"].min(), summary["seeds"].max()
    return f"mean ± s.d. of {least}{'' if least == most else f' to {most}'} seeds"
