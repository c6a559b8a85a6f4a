"""Figures for Visual Genome's long tail."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mipll.report import style
from mipll.report.vqa import DATALOG, accuracy_by_frequency

_LABELLED_CLASSES = 50


def class_distribution(counts: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each class's count, commonest first, with one panel per kind of label."""
    kinds = counts.groupby("kind", sort=False)
    figure, axes = style.new_figure(len(kinds), 1, height=7.5)
    for panel, (kind, table), colour in zip(axes, kinds, style.COLOURS, strict=False):
        step = -(-len(table) // _LABELLED_CLASSES)
        panel.bar(range(len(table)), table["count"] / 1000, width=0.85, color=colour)
        panel.set_xticks(range(0, len(table), step), table["label"][::step], rotation=90, size=7.5)
        named = "" if step == 1 else f" (1 in {step} is named)"
        panel.set(title=f"The {len(table)} usual {kind}s{named}", ylabel="labels (thousands)", xlim=(-1, len(table)))
        panel.tick_params(axis="x", pad=1)
        panel.grid(False, axis="x")
    figure.supxlabel("Visual Genome (Krishna et al., IJCV 2017)", fontsize=8, color=style.GREY)
    return figure, counts


def accuracy_against_frequency(classes: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot each name's accuracy against its frequency, and the means over groups of ranks, with and without CAROT."""
    figure, (points, groups) = style.new_figure(1, 2, height=4, width_ratios=[1.25, 1])
    classes = classes[classes["method"] == DATALOG]
    pooled = classes.groupby(["rank", "frequency"])[["objects", "correct", "correct_with_carot"]].sum().reset_index()
    pooled, table = pooled[pooled["objects"] > 0], accuracy_by_frequency(classes)
    for index, (column, label) in enumerate({"correct": "name head", "correct_with_carot": "with CAROT"}.items()):
        look = style.series(index)
        accuracy = 100 * pooled[column] / pooled["objects"]
        points.scatter(pooled["frequency"], accuracy, 3 + 0.7 * pooled["objects"], alpha=0.4, linewidths=0, **look)
        rows = table[table["carot"] == bool(index)]
        places = np.arange(len(rows)) + 0.4 * index - 0.2
        groups.bar(places, rows["mean"], 0.38, yerr=rows["std"].fillna(0), color=look["color"], label=label)
        groups.set_xticks(range(len(rows)), rows["ranks"].astype(str), size=8)
    points.set(xscale="log", xlabel="the name's count in GQA", ylabel="test accuracy (%)")
    points.set_title("Each name (area: its test objects)")
    groups.set(xlabel="rank by count", ylabel="mean per-class accuracy (%)", title="Groups of names")
    groups.grid(False, axis="x")
    groups.legend(title=style.spread_note(table))
    return figure, table
