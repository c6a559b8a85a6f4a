"""A model's evaluation as a web page."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from mipll.diagnostics.measures import shown
from mipll.report.audit import render

MOST_COLUMNS = 20
MOST_RATES = 200
MOST_CLASSES = 3  # in a column's effects


class Axis(NamedTuple):
    """Round ticks that span some values."""

    ticks: list[float]

    @staticmethod
    def spanning(values: Iterable[float | None]) -> "Axis":
        numbers = [value for value in values if value is not None] or [0, 1]
        return Axis(list(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(min(numbers), max(numbers))))

    def at(self, value: float) -> float:
        """Return a value's place, in percent."""
        return round(float(np.clip(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 0, 100)), 2)


def page(result: dict[str, Any], title: str, *, is_refitted: bool = False) -> str:
    """Return the result of `diagnostics.evaluate` as one HTML page that needs no other file and runs no script."""
    points, bins, ranked = result["predicted"], result["calibration"], result["importance"][:MOST_COLUMNS]
    is_chance = points["quantity"] in ("probability", "candidate")
    losses = [0, *(each[key] or 0 for each in ranked for key in ("importance", "lower", "upper"))]
    # Outcomes of 0 and 1 would lie on top of one another.
    jitter = np.random.default_rng(0).uniform(0, 0.08, len(points["observed"])) * is_chance
    return render(
        "evaluation.html",
        title=title,
        found=result,
        is_refitted=is_refitted,
        unit="row" if result["rule"] == "candidates" else "bag",
        quantity=_quantity(result),
        is_chance=is_chance,
        points=list(
            zip(
                points["predicted"],
                np.abs(points["observed"] - jitter) if is_chance else points["observed"],
                strict=True,
            )
        ),
        plane=Axis.spanning([0, 1] if is_chance else points["predicted"] + points["observed"]),
        binned=Axis.spanning(
            [0, 1] if is_chance else (each[key] for each in bins for key in ("predicted", "lower", "upper"))
        ),
        ranked=ranked,
        losses=Axis([min(losses), max(losses) or 1]),
        effects=_effects(result),
        rates=(result.get("rates") or [])[:MOST_RATES],
        caveat=result.get("rates") and rates_caveat(result["rates"]),
        row_sentence=result["rows"] and row_sentence(result["rows"]),
        shown=shown,
    )


def row_sentence(rows: dict[str, Any]) -> str:
    words = f"On {rows['known']:,} rows whose own labels are known, it "
    if rows["measure"] == "mean_error":
        words += f"is off by {shown(rows['model'])} on average, and guessing their median by {shown(rows['guess'])}."
        return words + ("" if rows["r2"] is None else f" Its R² is {rows['r2']:.3f}.")
    words += f"gets {rows['model']:.1%} right, and guessing the commonest class {rows['guess']:.1%}. "
    words += "If those rows are a random sample, the 95% interval is {:.1%} to {:.1%}.".format(*rows["interval"])
    return words + (f" Its AUC is {rows['auc']:.3f}." if "auc" in rows else "")


def rates_caveat(rates: Sequence[dict[str, Any]]) -> str:
    widest = max(rates, key=lambda row: row["most"] - row["least"])
    return (
        "The labels alone only show that each rate lies between least and most, which for "
        f"{', '.join(widest['subgroup'].values()) or 'the empty subgroup'} is {widest['least']:.3f} to "
        f"{widest['most']:.3f}. "
        "The rate and its 95% interval, from lower to upper, assume that a subgroup does not fare differently in "
        "bags of a "
        "different make-up. The bags' totals cannot decide whether that is so."
    )


def _quantity(result: dict[str, Any]) -> str:
    kind, names = result["predicted"]["quantity"], result["classes"]
    if kind == "mean":
        return f"{result['label_column'] or 'value'} per row"
    if kind == "candidate":
        return "chance of the likeliest class"
    if len(names) == 2 and result["rule"] in ("any", "count", "proportion"):
        return f"{'share' if kind == 'share' else 'chance'} of {names[1]}"
    return "share of each class" if kind == "share" else "chance of each result"


def _effects(result: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a panel for each strong column and each class that it moves most. All panels share one axis."""
    names, panels = result["classes"], []
    for effect in result["effects"]:
        values = np.array([level["prediction"] for level in effect["levels"]])
        places = [values.shape[1] - 1] if values.shape[1] <= 2 else np.argsort(-np.ptp(values, axis=0))[:MOST_CLASSES]
        for place in places:
            levels = list(zip((level["value"] for level in effect["levels"]), values[:, place].tolist(), strict=True))
            outcome = f"chance of {names[place]}" if names else result["label_column"] or "value"
            panels.append({"column": effect["column"], "outcome": outcome, "levels": levels})
    axis = Axis.spanning([value for panel in panels for _, value in panel["levels"]] + ([0] if names else []))
    return [panel | {"axis": axis} for panel in panels]
