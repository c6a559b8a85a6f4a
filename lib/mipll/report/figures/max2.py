"""Figures for the learning imbalance of 2MAX."""

import pandas as pd
from matplotlib.figure import Figure

from mipll.report import style
from mipll.report.tables import by_class, final, history, summarise

LOSSES = {"top1_bce": "top-1 BCE", "semantic": "exact loss"}
_CLASS_AXES = {"xticks": range(10), "xlabel": "class", "ylim": (-3, 103)}


def matched_size(runs: pd.DataFrame, published: pd.DataFrame, loss: str) -> int:
    """Return the sample size at which a loss's final mean accuracy per class is nearest the published one."""
    quoted = published[published["epoch"] == published["epoch"].max()]["accuracy"].mean()
    means = 100 * final(runs[runs["loss"] == loss]).groupby("samples")["mean_per_class"].mean()
    return int((means - quoted).abs().idxmin())


def class_accuracy(runs: pd.DataFrame, published: pd.DataFrame, samples: int) -> tuple[Figure, pd.DataFrame]:
    """Draw the talk's figure, and beside it ours under each loss at one sample size."""
    figure, axes = style.new_figure(1, 3, height=3.4, sharey=True)
    for index, (_, curve) in enumerate(published.groupby("epoch")):
        axes[0].plot(curve["class"], curve["accuracy"], linestyle="--", fillstyle="none", **style.series(index))
    axes[0].set(title="Published (read off the talk's plot)", ylabel="test accuracy (%)", **_CLASS_AXES)
    table = summarise(by_class(history(runs[runs["samples"] == samples])), ["loss", "epoch", "class"], "percent")
    for panel, (loss, name) in zip(axes[1:], LOSSES.items(), strict=True):
        for index, (epoch, curve) in enumerate(table[table["loss"] == loss].groupby("epoch")):
            style.plot_spread(panel, curve, "class", label=f"{epoch} epochs", **style.series(index))
        panel.set(title=f"Measured: {name}", **_CLASS_AXES)
    note = f"Measured on {samples} pairs, a size matched to the published plot; {style.spread_note(table)}"
    figure.legend(*axes[1].get_legend_handles_labels(), loc="outside lower center", ncols=3, title=note)
    quoted = published.rename(columns={"accuracy": "mean"}).assign(source="published")
    return figure, pd.concat([table.assign(source="measured"), quoted])


def size_sweep(runs: pd.DataFrame, published: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot the final mean accuracy per class, and the gap between the best and worst class, against the sample size."""
    last = final(runs)
    last = last.assign(mean=100 * last["mean_per_class"], gap=class_gap(last))
    quoted = published[published["epoch"] == published["epoch"].max()]["accuracy"]
    measures = {
        "mean": ("Mean accuracy per class", "%", quoted.mean()),
        "gap": ("Best class minus worst class, within each run", "points", quoted.max() - quoted.min()),
    }
    figure, axes = style.new_figure(1, 2)
    tables = []
    for panel, (measure, (title, unit, level)) in zip(axes, measures.items(), strict=True):
        table = summarise(last, ["loss", "samples"], measure)
        for index, (loss, name) in enumerate(LOSSES.items()):
            style.plot_spread(panel, table[table["loss"] == loss], "samples", label=name, **style.series(index))
        panel.axhline(level, color=style.GREY, linestyle="--", label="published (size not stated)")
        panel.set_xscale("log", base=2)
        sizes = table["samples"].unique()
        panel.set(title=title, ylabel=unit, xlabel="training pairs", xticks=sizes, xticklabels=sizes, ylim=(0, 103))
        tables.append(table.assign(measure=measure))
    axes[0].legend(loc="lower right", title=style.spread_note(tables[0]))
    return figure, pd.concat(tables)


def two_questions(uniform_targets: pd.DataFrame, uniform_digits: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot the final accuracy per class under uniform partial labels and under uniform hidden labels."""
    figure, axes = style.new_figure(1, 2, sharey=True)
    tables = []
    for panel, uniform, runs in zip(axes, ("partial", "hidden"), (uniform_targets, uniform_digits), strict=True):
        table = summarise(by_class(final(runs)), ["loss", "class"], "percent")
        for index, (loss, name) in enumerate(LOSSES.items()):
            style.plot_spread(panel, table[table["loss"] == loss], "class", label=name, **style.series(index))
        panel.set(title=f"Uniform {uniform} labels, {runs['samples'].iloc[0]} pairs", **_CLASS_AXES)
        tables.append(table.assign(uniform=uniform))
    axes[0].set_ylabel("test accuracy (%)")
    legend = axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=2, title=style.spread_note(tables[0]))
    return figure, pd.concat(tables)


def easier_class(table: pd.DataFrame, uniform: str) -> str:
    """Return a sentence that compares classes 0 and 9 in the table from `two_questions`."""
    parts = []
    for loss, name in LOSSES.items():
        rows = table[(table["uniform"] == uniform) & (table["loss"] == loss)].set_index("class")
        zero, nine = (f"{rows['mean'][label]:.0f} ± {rows['std'][label]:.0f}%" for label in (0, 9))
        lead = rows["mean"][0] - rows["mean"][9]
        clear = abs(lead) > rows["std"][0] + rows["std"][9]
        answer = f"class {0 if lead > 0 else 9} is easier" if clear else "neither is clearly easier"
        parts.append(f"{name[0].upper()}{name[1:]}: **{answer}**, with {zero} on class 0 and {nine} on class 9.")
    return " ".join(parts)


def class_gap(rows: pd.DataFrame) -> pd.Series:
    """Return each row's best class accuracy minus its worst, in points."""
    accuracies = 100 * pd.DataFrame(rows["class_accuracy"].tolist(), index=rows.index, dtype=float)
    return accuracies.max(axis=1) - accuracies.min(axis=1)
