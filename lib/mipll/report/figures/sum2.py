"""Figures for learning digits from their sums."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mipll.report import style
from mipll.report.tables import history, summarise
from mipll.transitions import Transition

SUPERVISION = {"semantic": "sums only", "supervised": "digit labels"}


def samples(examples: list[dict[str, Any]]) -> tuple[Figure, pd.DataFrame]:
    """Show pairs of images with their sum, over what the trained network reads in each."""
    figure, axes = style.new_figure(1, len(examples), height=1.9, squeeze=False)
    rows = []
    for panel, example in zip(axes[0], examples, strict=True):
        images = [np.frombuffer(bytes.fromhex(pixels), np.uint8).reshape(28, 28) for pixels in example["pixels"]]
        first, second = np.argmax(example["probabilities"], axis=1)
        panel.imshow(np.hstack(images), cmap="gray_r")
        panel.set(xticks=[], yticks=[], xlabel=f"the network reads {first} and {second}")
        panel.set_title(f"label: s = {sum(example['labels'])}", loc="center")
        panel.spines[:].set(visible=True, color=style.GREY)
        rows.append({"sum": sum(example["labels"]), "first_read": first, "second_read": second})
    figure.supxlabel("MNIST test images (LeCun, Cortes and Burges)", fontsize=8, color=style.GREY)
    return figure, pd.DataFrame(rows)


def pre_images(sigma: Transition, shown: Any) -> tuple[Figure, pd.DataFrame]:
    """Draw a two-position σ as a table with one pre-image marked, beside the size of every pre-image."""
    figure, (grid, sizes) = style.new_figure(1, 2, width_ratios=[1, 1.6])
    for first, second in np.ndindex(*sigma.classes):
        value = sigma(first, second)
        grid.text(second, first, value, ha="center", va="center", size=8, color="white" if value == shown else "black")
    for first, second in sigma.proofs(shown):
        grid.add_patch(Rectangle((second - 0.5, first - 0.5), 1, 1, color=style.BLUE, linewidth=0))
    rows, columns = sigma.classes
    grid.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), xticks=range(columns), yticks=range(rows))
    grid.set(xlabel="$y_2$", ylabel="$y_1$", title=f"The proofs of s = {shown}", aspect="equal")
    grid.grid(False)
    table = pd.DataFrame(sigma.counts().items(), columns=["s", "proofs"])
    sizes.bar(table["s"], table["proofs"], color=np.where(table["s"] == shown, style.BLUE, style.GREY))
    sizes.set(xticks=table["s"], xlabel="s", ylabel="proofs", title="How many label vectors give each s")
    return figure, table


def learning_curves(runs: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot digit and sum accuracy against the epoch, for weak and full supervision."""
    figure, axes = style.new_figure(1, 2, sharey=True)
    epochs, tables = history(runs), []
    for panel, (column, name) in zip(axes, {"accuracy": "Digit", "partial_accuracy": "Sum"}.items(), strict=True):
        table = summarise(epochs.assign(percent=100 * epochs[column]), ["loss", "epoch"], "percent")
        for index, (loss, label) in enumerate(SUPERVISION.items()):
            curve = table[table["loss"] == loss]
            style.plot_spread(panel, curve, "epoch", label=f"trained on {label}", **style.series(index))
        panel.set(xlabel="epoch", xticks=table["epoch"].unique(), title=f"{name} accuracy")
        tables.append(table.assign(measure=f"{name.lower()} accuracy"))
    axes[0].set_ylabel("test accuracy (%)")
    axes[0].legend(loc="lower right", title=style.spread_note(tables[0]))
    return figure, pd.concat(tables)


def reuse(runs: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot how often the network that was trained on sums gets other functions of two digits right."""
    weak = runs[runs["loss"] == "semantic"]
    accuracies = pd.DataFrame(weak["reuse"].tolist()).assign(
        sum=[run[-1]["partial_accuracy"] for run in weak["history"]]
    )
    table = summarise((100 * accuracies).melt(var_name="task", value_name="percent"), "task", "percent")
    figure, axes = style.new_figure(width=7, height=2.0)
    trained = table["task"] == "sum"
    names = table["task"] + np.where(trained, " (trained)", " (never trained)")
    bars = axes.barh(
        names, table["mean"], xerr=table["std"], color=np.where(trained, style.GREY, style.BLUE), height=0.6
    )
    axes.bar_label(bars, fmt="%.1f", label_type="center", color="white")
    axes.set(xlim=(0, 100), xlabel=f"test accuracy of the result (%), {style.spread_note(table)}")
    return figure, table
