"""Figures of a user's own σ: its pre-images, the estimated ratios and the class bounds."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mipll.report import style
from mipll.transitions import Transition

MAX_TICKS = 60
_TICK_CHARACTERS = 36  # as many as fit side by side under the pre-images
_LEGEND: dict[str, Any] = {"loc": "outside lower center", "ncols": 2}


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def ratios(result: dict[str, Any]) -> Figure:
    """Draw a result of `label_ratios`, a bar for each class."""
    rows = pd.DataFrame(result["classes"])
    figure, axes = _class_figure(rows)
    axes.barh(rows.index, rows["ratio"], color=style.SKY, label="estimate")
    if rows["lower"].notna().all():
        level = f"{100 * result['confidence']:g}% interval"
        axes.hlines(rows.index, rows["lower"], rows["upper"], color=style.BLACK, label=level)
    if not result["identifiable"]:
        axes.plot(rows["alternative"], rows.index, "D", color=style.RED, label="ratios that fit as well")
    axes.set(xlabel="hidden label ratio")
    figure.legend(**_LEGEND)
    return figure


def bounds(result: dict[str, Any]) -> Figure:
    """Draw a result of `class_bounds`, a bar for each class."""
    figure, axes = _class_figure(pd.DataFrame(result["classes"]))
    _draw_bounds(axes, result)
    figure.legend(**_LEGEND)
    return figure


def exploration(sigma: Transition, result: dict[str, Any]) -> Figure:
    """Draw σ's pre-images, the ratios in a result of `class_bounds`, and its bounds."""
    figure, (sizes, shares, risks) = style.new_figure(1, 3, width=9.5, height=3.3, width_ratios=[1.5, 1, 1.3])
    counts, rows = sigma.counts(), pd.DataFrame(result["classes"])
    sizes.bar(range(len(counts)), list(counts.values()), color=style.GREY)
    names = [name if len(name) <= 16 else f"{name[:15]}…" for name in map(_result_name, sigma.values)]
    step = -(-len(names) // (_TICK_CHARACTERS // (2 + max(map(len, names)))))
    sizes.set_xticks(range(0, len(names), step), names[::step], parse_math=False)
    sizes.set(xlabel="result s", ylabel="label vectors", title="Pre-images")
    sizes.yaxis.set_major_locator(MaxNLocator(integer=True))
    shares.barh(rows.index, rows["ratio"], color=style.SKY)
    shares.set(xlabel="ratio", title="Hidden labels")
    shares.xaxis.set_major_locator(MaxNLocator(3))
    _draw_bounds(risks, result)
    risks.set(title="Class bounds")
    for axes in (shares, risks):
        _name_classes(axes, rows, most=14)
    figure.legend(**_LEGEND | {"loc": "outside lower right"})
    return figure


def _result_name(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _draw_bounds(axes: Axes, result: dict[str, Any]) -> None:
    rows = pd.DataFrame(result["classes"])
    axes.barh(rows.index, rows["at_most"], color=style.ORANGE, label="proven bound")
    axes.plot(
        rows["can_reach"], rows.index, "o", color=style.BLACK, clip_on=False, label="some classifier reaches this"
    )
    axes.set(xlim=(0, 1), xlabel=f"class risk at partial risk {result['partial_risk']:g}")


def _class_figure(rows: pd.DataFrame) -> tuple[Figure, Axes]:
    figure, axes = style.new_figure(width=5.5, height=1.3 + 0.22 * min(len(rows), MAX_TICKS))
    _name_classes(axes, rows)
    return figure, axes


def _name_classes(axes: Axes, rows: pd.DataFrame, most: int = MAX_TICKS) -> None:
    names: Sequence[str] = [textwrap.fill(name, 28, max_lines=1, placeholder="…") for name in rows["class"]]
    if rows["classifier"].any():
        names = [f"{name} (classifier {owner})" for name, owner in zip(names, rows["classifier"], strict=True)]
    step = -(-len(names) // most)
    axes.set_yticks(rows.index[::step], names[::step], parse_math=False)
    axes.set(ylabel="class", ylim=(len(names) - 0.4, -0.6))
    axes.grid(False, axis="y")
