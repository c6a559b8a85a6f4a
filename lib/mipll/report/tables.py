"""Records and published numbers as data frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mipll.files import project_root
from mipll.grids import load_grids
from mipll.records import read_folder


def load_records(*grids: str, missing_ok: bool = False) -> pd.DataFrame:
    """Return one row per run: its `grid`, `tier`, `device`, `commit` and `run_seconds`, settings and measurements.

    A grid of params.yaml gives exactly the runs that it names there, or an error if it lacks one. `missing_ok` passes
    over a grid that was never run.
    """
    params, rows = project_root() / "params.yaml", []
    named = load_grids(params) if params.is_file() else {}
    for grid in grids:
        folder = project_root() / "results" / "records" / grid
        if not any(folder.glob("*.json")):
            if missing_ok:
                continue
            stored = sorted({path.parent.name for path in folder.parent.glob("*/*.json")})
            raise ValueError(
                f"grid {grid} has no records; these do: {', '.join(stored)}. "
                f"Name it in params.yaml, and make them with: python -m mipll.experiments {grid}"
            )
        for record in named[grid].records(folder) if grid in named else read_folder(folder).values():
            origin = {"grid": grid, "tier": record.tier, "device": record.device, "commit": record.commit}
            rows.append(origin | {"run_seconds": record.seconds} | record.settings | record.measurements)
    return pd.DataFrame(rows)


def select(runs: pd.DataFrame, **settings: Any) -> pd.DataFrame:
    """Return the rows with these values, or say which values there are and how to make another."""
    for name, value in settings.items():
        if not (chosen := runs[name].map(lambda held, wanted=value: held == wanted)).any():
            grid = runs["grid"].iloc[0]
            raise ValueError(
                f"no stored run has {name} = {value!r}. There are: {', '.join(dict.fromkeys(map(str, runs[name])))}. "
                f"Add it to the grid {grid} in params.yaml, and run: python -m mipll.experiments {grid}"
            )
        runs = runs[chosen]
    return runs


def commits(runs: pd.DataFrame) -> str:
    """Return the commits that trained the full-tier runs, whose code may be older than today's."""
    full = runs.loc[runs["tier"] == "full", "commit"].fillna("unknown")
    return ", ".join(sorted({commit[:7] + commit[12:] for commit in full}))


def unnest(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return one row for each entry of a column of lists, with the entry's values as columns."""
    rows = runs.explode(column, ignore_index=True)
    return rows.assign(**pd.DataFrame(rows.pop(column).tolist()))


def history(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per run and evaluated epoch. The training loss is `mean_loss`, as `loss` is a setting."""

    def renamed(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [{"mean_loss" if name == "loss" else name: value for name, value in each.items()} for each in entries]

    return unnest(runs.assign(history=runs["history"].map(renamed)), "history")


def final(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per run, with the measurements of its last epoch."""
    return history(runs.assign(history=runs["history"].str[-1:]))


def by_class(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row per given row and `class`, with that class's accuracy as `percent`."""
    rows = rows.reset_index(drop=True).explode("class_accuracy")
    columns = {"class": rows.groupby(level=0).cumcount(), "percent": 100 * rows["class_accuracy"].astype(float)}
    return rows.assign(**columns).reset_index(drop=True)


def load_published(name: str) -> pd.DataFrame:
    """Return a table of quoted numbers from data/published, in percent."""
    return pd.read_csv(project_root() / "data" / "published" / f"{name}.csv")


def load_benchmark(name: str) -> pd.DataFrame:
    """Return the timings that benchmarks/<name>.py wrote."""
    return pd.read_csv(project_root() / "results" / "benchmarks" / f"{name}.csv")


def summarise(rows: pd.DataFrame, by: str | Sequence[str], value: str) -> pd.DataFrame:
    """Return the `mean`, sample standard deviation `std` and number of `seeds` of a column in each group."""
    groups = rows.astype({value: float}).groupby([by] if isinstance(by, str) else list(by), dropna=False)[value]
    return groups.agg(mean="mean", std="std", seeds="count").reset_index()


def plus_minus(values: Sequence[float] | pd.Series, digits: int = 1) -> str:
    """Return "mean ± standard deviation", or the value alone if there is one.

    >>> plus_minus([1.0, 2.0, 3.0])
    '2.0 ± 1.0'
    """
    series = pd.Series(values, dtype=float)
    return f"{series.mean():.{digits}f}" + (f" ± {series.std():.{digits}f}" if series.count() > 1 else "")


def round_up(bounds: Any, digits: int = 3) -> Any:
    """Round upper bounds up, so that they stay true.

    >>> round_up(np.array([0.0401, 0.07]), 2).tolist()
    [0.05, 0.07]
    """
    return np.ceil(np.round(bounds * 10**digits, 9)) / 10**digits  # 0.07 × 100 is a little over 7 in floating point


def spread_table(rows: pd.DataFrame, index: str | Sequence[str], columns: str, value: str) -> pd.DataFrame:
    """Return "mean ± s.d." over the seeds as text, for display, with a column for each value of `columns`."""
    keys = [index] if isinstance(index, str) else list(index)
    table = rows.groupby([*keys, columns], sort=False, observed=True)[value].agg(plus_minus).unstack(sort=False)
    return table.fillna("–").rename_axis(columns=None).reset_index()


def interval(values: Sequence[float] | pd.Series) -> tuple[float, float]:
    """Return Student's 95% interval for the mean. One value says nothing, so its interval is the whole line.

    >>> [round(end, 2) for end in interval([1.0, 2.0, 3.0])]
    [-0.48, 4.48]
    """
    from scipy import stats

    if len(values) < 2:
        return -np.inf, np.inf
    half = stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / len(values) ** 0.5
    return float(np.mean(values) - half), float(np.mean(values) + half)
