"""Figures for visual question answering."""

import base64
import math
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.patches import Patch, Rectangle

from mipll.files import project_root
from mipll.report import style
from mipll.report.claims.vqa import TALK_SYSTEMS
from mipll.report.tables import summarise
from mipll.report.vqa import ARGMAX, DATALOG, MODULES, NO_PIXELS, PRETRAINED, RANDOM, TRANSFORMER, recall_rows

LINES: dict[str, dict[str, Any]] = {
    DATALOG: {"color": style.BLUE, "marker": "o"},
    PRETRAINED: {"color": style.SKY, "marker": "o", "linestyle": ":"},
    MODULES: {"color": style.GREEN, "marker": "s"},
    TRANSFORMER: {"color": style.RED, "marker": "^"},
    ARGMAX: {"color": style.PURPLE, "marker": "D"},
    NO_PIXELS: {"color": style.BLACK, "marker": "x", "linestyle": "--"},
    RANDOM: {"color": style.GREY, "marker": "+", "linestyle": "--"},
}
_SHOWN_OBJECTS = 5


def talk_table(published: pd.DataFrame, measured: Mapping[str, pd.DataFrame]) -> tuple[Figure, pd.DataFrame]:
    """Draw the talk's Recall@5 table in one panel, and ours for each data set in panels of their own."""
    quoted = published[published["system"].isin(TALK_SYSTEMS)].rename(columns={"recall_at_5": "mean"})
    quoted = quoted.assign(method=quoted["system"].map(TALK_SYSTEMS), length=quoted["testset"].str[1:].astype(int))
    panels = {"Quoted: the talk, on VQAR": quoted[["method", "length", "mean"]].assign(std=np.nan)}
    for name, runs in measured.items():
        rows = recall_rows(runs).astype({"method": str}).query("length >= 5")
        panels[f"Measured: {name}"] = summarise(rows, ["method", "length"], "recall_at_5")

    figure, axes = style.new_figure(1, len(panels), width=3.4 * len(panels), height=4.2, sharey=True)
    for panel, (title, table) in zip(axes, panels.items(), strict=True):
        is_quoted = "seeds" not in table
        for place, method in enumerate((TRANSFORMER, MODULES, DATALOG)):
            rows = table[table["method"] == method]
            look: dict[str, Any] = {"hatch": "//", "alpha": 0.45} if is_quoted else {"yerr": rows["std"].fillna(0)}
            bars = panel.bar(
                rows["length"] + 0.28 * (place - 1), rows["mean"], 0.27, color=LINES[method]["color"], **look
            )
            for bar, mean in zip(bars, rows["mean"], strict=True):
                label = f"{mean:.2f}" if is_quoted else f"{mean:.1f}"
                panel.text(bar.get_center()[0], 3, label, ha="center", size=8, bbox=_tag("white"))
        for floor, dashes in ((NO_PIXELS, "--"), (RANDOM, ":")):
            rows = table[table["method"] == floor]
            panel.hlines(rows["mean"], rows["length"] - 0.46, rows["length"] + 0.46, style.BLACK, dashes, label=floor)
        note = "not tested here" if is_quoted and "official VQAR" not in measured else ""
        panel.set(title=title, xticks=[5, 6], xticklabels=["C5", "C6"], ylim=(0, 103))
        panel.set_xlabel(note if is_quoted else style.spread_note(table))
        panel.grid(False, axis="x")
    axes[0].set_ylabel("Recall@5 (%)")
    systems = [
        Patch(color=LINES[ours]["color"], label=f"quoted: {theirs}\nmeasured: {ours.split(' (')[0]}")
        for theirs, ours in reversed(TALK_SYSTEMS.items())
    ]
    figure.legend(handles=[*systems, *axes[-1].get_legend_handles_labels()[0]], loc="outside lower center", ncols=5)
    return figure, pd.concat([table.assign(source=title) for title, table in panels.items()])


def recall_by_length(measured: Mapping[str, pd.DataFrame]) -> tuple[Figure, pd.DataFrame]:
    """Plot Recall@5 and Recall@1 against the number of clauses, with one column per data set."""
    figure, axes = style.new_figure(2, len(measured), height=6.6, sharex=True, sharey=True, squeeze=False)
    tables, handles = [], {}
    for column, (name, runs) in zip(axes.T, measured.items(), strict=True):
        for panel, k in zip(column, (5, 1), strict=True):
            table = summarise(recall_rows(runs).astype({"method": str}), ["method", "length"], f"recall_at_{k}")
            for method in (method for method in LINES if method in set(table["method"])):
                style.plot_spread(panel, table[table["method"] == method], "length", **LINES[method])
                handles[method] = panel.lines[-1]
            lengths = table["length"].unique()
            panel.set(
                title=f"{name}: Recall@{k}", xticks=lengths, xticklabels=[f"C{n}" for n in lengths], ylim=(0, 103)
            )
            tables.append(table.assign(data=name, k=k))
        column[-1].set_xlabel("clauses in the query (trained on C2)")
    for panel in axes[:, 0]:
        panel.set_ylabel("recall (%)")
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, title=style.spread_note(tables[0]))
    return figure, pd.concat(tables)


def photos(examples: Sequence[Mapping[str, Any]]) -> tuple[Figure, pd.DataFrame]:
    """Show each photo's five likeliest answers, and any true answer that they miss."""
    folder = project_root() / "data" / "excerpts"
    pictures = [imread(folder / f"visual_genome_{example['image_id']}.jpg") for example in examples]
    widths = [picture.shape[1] / picture.shape[0] for picture in pictures]
    figure, axes = style.new_figure(
        2, len(examples), height=6, width_ratios=widths, height_ratios=[2.3, 1], squeeze=False
    )
    tables = []
    for (panel, bars), picture, example in zip(axes.T, pictures, examples, strict=True):
        table = _draw_answers(panel, picture, example)
        table["label"] = [example["labels"][index] or "(other)" for index in table["object"]]
        names = table["object"].astype(str) + ": " + table["label"]
        drawn = bars.barh(names, table["probability"], color=table["answer"].map(_colour))
        bars.bar_label(drawn, fmt="%.2f", size=8, padding=2)
        bars.set(xlim=(0, 1.15), xticks=[0, 0.5, 1], xlabel="P(answer)")
        bars.invert_yaxis()
        panel.set_title(f"Test photo {example['image_id']}")
        tables.append(table.assign(image_id=example["image_id"]))
    _legend(figure, "Photos: Visual Genome (Krishna et al., CC BY 4.0). Boxes and names: GQA (Hudson and Manning)")
    return figure, pd.concat(tables)


def digit_scene(example: Mapping[str, Any]) -> tuple[Figure, pd.DataFrame]:
    """Show a digit scene with a query's likeliest answers."""
    pixels = np.frombuffer(zlib.decompress(base64.b64decode(example["picture"])), np.uint8)
    side = round((len(pixels) / 3) ** 0.5)
    figure, (panel, text) = style.new_figure(1, 2, width=7.5, height=4.3, width_ratios=[1.2, 1])
    table = _draw_answers(panel, pixels.reshape(side, side, 3), example)
    clauses = "\n".join(textwrap.fill(clause, 40) for clause in example["query"].split(" → "))
    scores = "\n".join(
        f"object {index:>2}: {p:.2f}" for index, p in zip(table["object"], table["probability"], strict=True)
    )
    text.text(0, 0.5, f"{clauses}\n\nP(answer)\n{scores}", va="center", family="monospace", size=9, linespacing=1.5)
    text.set_axis_off()
    _legend(figure, "MNIST test images (LeCun, Cortes and Burges), coloured and placed at random")
    return figure, table


def _draw_answers(panel: Axes, picture: np.ndarray, example: Mapping[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame({"probability": example["probabilities"], "answer": example["answers"]})
    table = table.rename_axis("object").reset_index().sort_values("probability", ascending=False, ignore_index=True)
    table = table[(table.index < _SHOWN_OBJECTS) | table["answer"]]
    panel.imshow(picture)
    panel.set_axis_off()
    corners: list[tuple[float, float]] = []
    for index, answer in zip(table["object"], table["answer"], strict=True):
        left, top, right, bottom = np.array(example["boxes"][index]) * np.tile(picture.shape[1::-1], 2)
        colour = _colour(answer)
        panel.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, linewidth=1.8))
        crowded = any(math.dist((left, top), corner) < len(picture) / 20 for corner in corners)
        corners.append((left, bottom if crowded else top))
        side = "bottom" if crowded else "top"
        panel.text(*corners[-1], str(index), color="white", size=8, weight="bold", va=side, bbox=_tag(colour))
    return table


def _tag(colour: str) -> dict[str, Any]:
    return {"facecolor": colour, "edgecolor": "none", "pad": 1}


def _colour(is_answer: bool) -> str:
    return style.BLUE if is_answer else style.RED


def _legend(figure: Figure, credit: str) -> None:
    handles = [Patch(color=_colour(True), label="a true answer"), Patch(color=_colour(False), label="not an answer")]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, title=credit, title_fontsize=8)
