"""What `mipll train` and `mipll evaluate` both give: rates by subgroup, and the page of findings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mipll.cli.output import check_output, print_table, say
from mipll.diagnostics.problems import spoken_classes
from mipll.files import write_text
from mipll.io.cells import fold
from mipll.io.scores import write_columns
from mipll.notices import note
from mipll.report import evaluation

MOST_PRINTED = 30
_NUMBERS = ("size", "rate", "lower", "upper", "least", "most")


def check_outputs(page: Path | None, rates: Path | None, by: Sequence[str] | None, inputs: Sequence[Path]) -> None:
    if page:
        check_output(page, [".html", ".htm"], inputs)
    if rates and not by:
        raise ValueError("--rates writes the rates of subgroups, so name their column with --by")
    if rates:
        check_output(rates, [".csv"], inputs)


def require_rates(labels: Any) -> None:
    if not (getattr(labels, "is_of_positives", False) or getattr(labels, "per_class", False)):
        raise ValueError("--by gives the rates of classes, so it needs the rule any, count, proportion or histogram")


def subgroup_rates(model: Any, X: Any, labels: Any, by: pd.DataFrame | None, output: Path | None) -> dict[str, Any]:
    """Return the `rates` of each class that the labels count, and write them if there is an `output`."""
    if by is None:
        return {"rates": None}
    require_rates(labels)
    found, names = [], spoken_classes(labels)
    by = by.apply(
        lambda cells: cells.groupby(cells.map(fold)).transform("first")
    )  # As for features, case does not count.
    for label, name in zip(labels.classes, names, strict=True) if labels.per_class else [(None, names[1])]:
        table = model.rates(X, labels, by=by, label=label)
        for key, numbers in table.dropna().to_dict("index").items():
            subgroup = dict(zip(by.columns, key if by.shape[1] > 1 else [key], strict=True))
            found.append({"subgroup": subgroup, "class": name, **numbers})
    if output:
        write_columns(output, _columns(found, "{:.6g}"))
    return {"rates": found}


def write_page(output: Path, result: dict[str, Any], title: str, *, is_refitted: bool) -> None:
    write_text(output, evaluation.page(result, title, is_refitted=is_refitted))
    note(f"wrote {output}")


def print_findings(result: dict[str, Any]) -> None:
    if isinstance(result.get("rows"), dict):
        say(evaluation.row_sentence(result["rows"]))
    if rates := result["rates"]:
        say()
        print_table(_columns(rates[:MOST_PRINTED], "{:.3f}"))
        if len(rates) > MOST_PRINTED:
            say(f"There are {len(rates) - MOST_PRINTED:,} more, which --rates writes to a file.")
        say()
        say(evaluation.rates_caveat(rates))


def _columns(rates: list[dict[str, Any]], pattern: str) -> dict[str, list[str]]:
    keys = {name: f"old_{name}" if name in ("class", *_NUMBERS) else name for name in rates[0]["subgroup"]}
    texts = {heading: [row["subgroup"][name] for row in rates] for name, heading in keys.items()}
    numbers = {name: [("{}" if name == "size" else pattern).format(row[name]) for row in rates] for name in _NUMBERS}
    return texts | {"class": [row["class"] for row in rates]} | numbers
