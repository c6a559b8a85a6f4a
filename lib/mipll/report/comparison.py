"""Any grid's runs side by side, as files for a paper."""

import math
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from mipll.files import project_root, replacing, write_text
from mipll.grids import Grid
from mipll.records import Record
from mipll.report import style
from mipll.report.names import readable
from mipll.report.tables import commits, interval, plus_minus

_SHARES = ("accuracy", "mean_per_class", "partial_accuracy")  # shown in percent
_METHODS = ("training", "loss")  # whose values speak for themselves
_PROBLEM = (
    *("benchmark", "task", "data", "arity", "size", "classes", "samples", "imbalance", "ratios", "bag_size"),
    *("noise", "chance", "program", "equations", "support", "distinct", "test_samples", "test_images"),
)
"""The settings that say what is learned and tested. Only runs that agree on them are paired."""
_UNADJUSTED = "none"
_ROW = ["label", "test_time"]
_LATEX = {"±": r"$\pm$", "×": r"$\times$", "Ł": r"\L{}", "<": "$<$", ">": "$>$", "−": "$-$", "–": "--"}


class Comparison(NamedTuple):
    """A grid's results, in the units of its records.

    Attributes:
        runs: A row for each run and test-time method. Its `difference` is in `metric`, from the run of the same seed
            under the method `against`, which is the first one on the same problem, with no test-time method.
        metric: The measurement that is compared.
        metrics: All the columns of measurements.
    """

    runs: pd.DataFrame
    metric: str
    metrics: list[str]

    def summary(self) -> pd.DataFrame:
        """Return a row for each method and test-time method, with the mean `difference` and its 95% interval."""
        rows = []
        for key, runs in self.runs.groupby(_ROW, sort=False):
            paired = runs["difference"].dropna()
            low, high = interval(paired) if len(paired) > 1 else (math.nan, math.nan)
            rows.append(
                dict(zip(_ROW, key, strict=True))
                | {"epochs": runs["epochs"].mean(), "seeds": len(runs), "metric": self.metric}
                | {"mean": runs[self.metric].mean(), "std": runs[self.metric].std(), "against": runs["against"].iloc[0]}
                | {"pairs": len(paired), "difference": paired.mean(), "low": low, "high": high}
            )
        return pd.DataFrame(rows)

    def table(self) -> pd.DataFrame:
        """Return the summary as text, without the columns that say nothing in this grid."""
        summary, groups = self.summary(), self.runs.groupby(_ROW, sort=False)
        columns = {"method": list(summary["label"])}
        if summary["test_time"].nunique() > 1:
            columns["test time"] = list(summary["test_time"])
        if summary["epochs"].notna().any():
            columns["epochs"] = [f"{epochs:g}" for epochs in summary["epochs"]]
        others = [name for name in self.metrics if name != self.metric]
        for name in [self.metric, *(name for name in others if name in _SHARES or self.metric not in _SHARES)]:
            columns[_title(name)] = [plus_minus(_scale(name) * values, _digits(name)) for _, values in groups[name]]
            if name == self.metric and summary["pairs"].any():
                columns["difference (95% interval)"] = [_difference(row, name) for row in summary.itertuples()]
        return pd.DataFrame(columns | {"seeds": summary["seeds"]})

    def notes(self) -> list[str]:
        """Return what a reader must know to read the table."""
        notes = ["Each measurement is the mean over the seeds, ± its standard deviation."]
        if self.runs["difference"].notna().any():
            references = "; ".join(self.runs["against"].unique())
            notes.append(f"Differences are paired by seed, from the first method on the same problem: {references}.")
        if (self.runs.groupby("against")["epochs"].nunique() > 1).any():
            notes.append("The methods were not trained for equally many epochs.")
        if (self.runs["test_time"] == "CAROT(true)").any():
            notes.append("CAROT(true) is given the true label ratios, which the other methods do not see.")
        if origin := commits(self.runs):
            notes.append(f"Trained at {origin}.")
        return notes


def compare(records: list[Record], metric: str | None = None) -> Comparison:
    """Label each run by the settings that tell it apart, and pair it with the first method's run of the same seed."""
    names = dict.fromkeys(name for record in records for name in record.settings if name != "seed")
    varied = [name for name in names if len({repr(record.settings.get(name)) for record in records}) > 1]
    rows, first_labels, measured = [], dict[str, str](), dict[str, Any]()
    for record in records:
        given = {name: value for name in varied if (value := record.settings.get(name)) is not None}
        parts = [readable(value) if name in _METHODS else f"{name} {readable(value)}" for name, value in given.items()]
        label = ", ".join(parts) or "defaults"
        against = first_labels.setdefault(repr([given.get(name) for name in _PROBLEM]), label)
        epochs = record.measurements.get("total_epochs", record.settings.get("epochs", math.nan))
        for test_time, numbers in _measurements(record).items():
            measured |= numbers
            rows.append(
                {name: readable(value) if isinstance(value, dict) else value for name, value in given.items()}
                | numbers
                | {"label": label, "test_time": test_time, "seed": record.settings.get("seed", 0), "epochs": epochs}
                | {"against": against, "tier": record.tier, "commit": record.commit, "code": record.code}
            )
    if not measured:
        raise ValueError("the runs measure no single number, so there is nothing to compare")
    metric = metric or ("accuracy" if "accuracy" in measured else next(iter(measured)))
    if metric not in measured:
        raise ValueError(f"the runs have no measurement {metric!r}. Their numbers are: {', '.join(measured)}")
    runs = pd.DataFrame(rows)
    if (twice := runs.duplicated([*_ROW, "seed"])).any():
        raise ValueError(f"two different methods would both be shown as {runs['label'][twice].iloc[0]!r}. Rename one")
    unadjusted = runs[runs["test_time"] == _UNADJUSTED].set_index(["label", "seed"])[metric]
    before = unadjusted.reindex(pd.MultiIndex.from_frame(runs[["against", "seed"]])).to_numpy()
    is_reference = (runs["label"] == runs["against"]) & (runs["test_time"] == _UNADJUSTED)
    runs["difference"] = (runs[metric] - before).mask(is_reference)
    first = [*_ROW, "seed", "epochs", *(name for name in varied if name in runs), *measured, "against", "difference"]
    return Comparison(runs[list(dict.fromkeys([*first, *runs]))], metric, list(measured))


def write(grid: Grid, folder: Path, metric: str | None = None) -> str:
    """Write a grid's runs and their summary as CSV, a LaTeX table and a PDF figure. Return the table as text."""
    result = compare(grid.records(project_root() / "results" / "records" / grid.name), metric)
    paths = [folder / f"{grid.name}{ending}" for ending in (".csv", "_summary.csv", ".tex", ".pdf")]
    for path, rows in zip(paths, (result.runs, result.summary()), strict=False):
        write_text(path, rows.to_csv(index=False, lineterminator="\n"))
    write_text(paths[2], _latex(result))
    with replacing(paths[3]) as scratch:
        _figure(result).savefig(scratch, format="pdf")
    return "\n".join([result.table().to_string(index=False), "", *result.notes(), "", *map(str, paths)])


def _measurements(record: Record) -> dict[str, dict[str, Any]]:
    """Return a run's single numbers, with those of its last epoch, under each test-time method."""
    measured = record.measurements
    last = {
        f"mean_{name}" if name == "loss" else name: value for name, value in measured.get("history", [{}])[-1].items()
    }
    tests: dict[str, Any] = {_UNADJUSTED: {}}
    tests |= {test.get("test_time", _UNADJUSTED): test for test in measured.get("tests", ())}
    return {
        test_time: {
            name: value
            for name, value in (last | test | measured | test).items()
            if type(value) in (int, float) and name not in ("epoch", "epochs", "total_epochs")
        }
        for test_time, test in tests.items()
    }


def _scale(metric: str) -> int:
    return 100 if metric in _SHARES else 1


def _digits(metric: str) -> int:
    return 1 if metric in _SHARES else 3


def _title(metric: str) -> str:
    return metric.replace("_", " ") + (" (%)" if metric in _SHARES else "")


def _difference(row: Any, metric: str) -> str:
    mean, low, high = (f"{_scale(metric) * each:+.{_digits(metric)}f}" for each in (row.difference, row.low, row.high))
    if not row.pairs:
        return "–"
    return (f"{mean} ({low} to {high})" if row.pairs > 1 else f"{mean} (one seed)").replace("-", "−")


def _latex(result: Comparison) -> str:
    table = result.table()
    escaped = table.style.hide(axis="index").format(escape="latex").format_index(escape="latex", axis=1)
    columns = "".join("l" if name in ("method", "test time") else "r" for name in table)
    notes = "".join(f"% {note}\n" for note in [*result.notes(), "The table needs the package booktabs."])
    return notes + escaped.to_latex(hrules=True, column_format=columns).translate(str.maketrans(_LATEX))


def _figure(result: Comparison) -> Figure:
    """Draw the measurement above the paired difference, with a line for each method and test-time method."""
    summary, scale = result.summary(), _scale(result.metric)
    names = {
        row.label: textwrap.fill(row.label, 24) + ("" if math.isnan(row.epochs) else f"\n{row.epochs:g} epochs")
        for row in summary.itertuples()
    }
    tests, panels = list(summary["test_time"].unique()), 2 if summary["pairs"].any() else 1
    lines = max(len(tests) * 0.7, *(name.count("\n") + 1 for name in names.values()))
    height = 0.7 + panels * (0.5 + (0.1 + 0.13 * lines) * len(names))
    figure, column = style.new_figure(panels, height=height, squeeze=False)
    for index, test in enumerate(tests):
        offset = 0.7 * ((index + 0.5) / len(tests) - 0.5)
        places, look = {label: place + offset for place, label in enumerate(names)}, style.series(index)
        means, runs = (rows[rows["test_time"] == test] for rows in (summary, result.runs))
        heights = means["label"].map(places)
        column[0, 0].plot(scale * means["mean"], heights, ls="", ms=4.5, label=test, **look)
        column[0, 0].plot(scale * runs[result.metric], runs["label"].map(places), ".", color=look["color"], alpha=0.4)
        if panels > 1:
            column[1, 0].plot(scale * means["difference"], heights, ls="", ms=4.5, **look)
            column[1, 0].hlines(heights, scale * means["low"], scale * means["high"], color=look["color"])
    titles = (f"{_title(result.metric)}:\nthe mean, and a dot per seed", "paired difference from the\nfirst method")
    for axes, title in zip(column.flat, titles, strict=False):
        axes.set_yticks(range(len(names)), list(names.values()), parse_math=False)
        axes.set(xlabel=title, ylim=(len(names) - 0.5, -0.5))
    if panels > 1:
        column[1, 0].axvline(0, color=style.BLACK, lw=0.8)
        column[1, 0].set_xlabel(f"{titles[1]}, 95% interval")
    if len(tests) > 1:
        figure.legend(loc="outside upper center", ncols=2, title="test-time method")
    if origin := commits(result.runs):
        figure.supxlabel(f"Trained at {origin}.", fontsize=7)
    return figure
