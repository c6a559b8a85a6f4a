"""The four families of losses, side by side."""

import pandas as pd
from matplotlib.figure import Figure

from mipll.report import style
from mipll.report.tables import final, summarise

FAMILIES = {
    "Model counting": {"semantic": "exact", "top_3": "top-3", "top1_bce": "top-1 BCE"},
    "Fuzzy logic": {"godel": "Gödel", "product": "product", "lukasiewicz": "Łukasiewicz"},
    "EM": {"em": "soft EM", "hard_em": "hard EM", "annealed_em": "annealed EM"},
    "Through argmax": {"straight_through": "straight-through", "spigot": "SPIGOT"},
}
NAMES = {loss: name for members in FAMILIES.values() for loss, name in members.items()}
FAMILY_OF = {loss: family for family, members in FAMILIES.items() for loss in members}


def compare(runs: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Return, per loss, the digit accuracy on each task and the training time as a multiple of the reference's."""
    last = final(runs)
    reference_seconds = last[last["loss"] == reference].groupby("task")["seconds"].median()
    last = last.assign(percent=100 * last["accuracy"], cost=last["seconds"] / last["task"].map(reference_seconds))
    accuracy = summarise(last, ["task", "loss"], "percent").assign(measure="accuracy")
    cost = summarise(last, ["task", "loss"], "cost").assign(measure="cost")
    table = pd.concat([accuracy, cost], ignore_index=True)
    return table.assign(family=table["loss"].map(FAMILY_OF).fillna("Other"))


def side_by_side(table: pd.DataFrame) -> Figure:
    """Draw the table from `compare`, one row per loss."""
    order = [loss for loss in dict.fromkeys([*NAMES, *table["loss"]]) if loss in set(table["loss"])]
    figure, axes = style.new_figure(1, 3, height=4.2, sharey=True)
    panels = (("sum", "accuracy", "2SUM"), ("max", "accuracy", "2MAX"), ("sum", "cost", "Cost on 2SUM"))
    for panel, (task, measure, title) in zip(axes, panels, strict=True):
        rows = table[(table["task"] == task) & (table["measure"] == measure)]
        for index, family in enumerate([*FAMILIES, "Other"]):
            if len(members := rows[rows["family"] == family]):
                places = members["loss"].map(order.index)
                options = {"linestyle": "none", "markersize": 6, "label": family, **style.series(index)}
                panel.errorbar(members["mean"], places, xerr=members["std"], **options)
        panel.set(title=title, xlabel="digit accuracy (%)" if measure == "accuracy" else "relative training time")
        panel.set_xlim(0, 102 if measure == "accuracy" else None)
    axes[0].set(yticks=range(len(order)), yticklabels=[NAMES.get(loss, loss) for loss in order])
    axes[0].invert_yaxis()
    legend = axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=5, title=style.spread_note(table))
    return figure


def ranking(table: pd.DataFrame, task: str) -> str:
    """Return a sentence that names the best loss on a task, those close to it, and those that fail."""
    accuracy = table[(table["task"] == task) & (table["measure"] == "accuracy")].set_index("loss")["mean"]
    accuracy = accuracy.sort_values(ascending=False, kind="stable").rename(NAMES)
    best = accuracy.iloc[0]

    def listed(chosen: pd.Series) -> str:
        return ", ".join(f"{name} ({value:.1f}%)" for name, value in accuracy[chosen].items()) or "none"

    return f"Within 3 points of the best: {listed(accuracy >= best - 3)}. Below 50%: {listed(accuracy < 50)}."
