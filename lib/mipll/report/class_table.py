"""The table of classes that the command line, the audit page and the tutorial show."""

from collections.abc import Callable
from typing import Any


def class_table(result: dict[str, Any]) -> dict[str, list[str]]:
    """Return, as columns of text, whatever a result of `diagnostics` knows about each class."""
    rows, level = result["classes"], f"{100 * result.get('confidence', 0):g}% interval"
    columns: dict[str, tuple[str, Callable[[dict[str, Any]], str]]] = {
        "classifier": ("classifier", lambda row: str(row["classifier"])),
        "class": ("class", lambda row: row.get("shown", row["class"])),
        "ratio": ("ratio", lambda row: f"{row['ratio']:.4f}"),
        level: ("lower", lambda row: f"{row['lower']:.4f}–{row['upper']:.4f}"),
        "alternative": ("alternative", lambda row: f"{row['alternative']:.4f}"),
        f"telling {'bags' if 'rows' in result else 'samples'}": (
            "telling_samples",
            lambda row: f"{row['telling_samples']:,}",
        ),
        "their range": ("telling_range", lambda row: "{:,}–{:,}".format(*row["telling_range"])),
        "hides as": ("hides_as", lambda row: row["hides_as"]),
        "risk can reach": ("can_reach", lambda row: f"{row['can_reach']:.3f}"),
        "risk at most": ("at_most", lambda row: f"{row['at_most']:.3f}"),
        "verdict": ("verdict", lambda row: row["verdict"]),
    }
    if not any(row["classifier"] for row in rows):
        del columns["classifier"]
    return {
        heading: [spell(row) for row in rows]
        for heading, (key, spell) in columns.items()
        if all(row.get(key) is not None for row in rows)
    }
