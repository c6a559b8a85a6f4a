"""Run grids from params.yaml, and write their records under results/records."""

import argparse
import os
import sys
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from mipll.experiments.grid import TIERS, Grid, load_grids
from mipll.experiments.runner import GridError, run_grid
from mipll.files import project_root, write_text


def main() -> None:
    root = project_root()
    parser = argparse.ArgumentParser(prog="python -m mipll.experiments", description=__doc__)
    parser.add_argument("grids", nargs="*", default=["*"], help="names, or patterns such as 'max*' (default: all)")
    parser.add_argument("--tier", choices=TIERS, help="run only this tier's grids")
    parser.add_argument("--params", type=Path, default=root / "params.yaml", help="the file that defines the grids")
    parser.add_argument("--jobs", type=int, help="parallel runs (default: one per core)")
    parser.add_argument("--rerun", action="store_true", help="train again the runs that are already done")
    parser.add_argument("--stack", type=int, default=os.environ.get("MIPLL_STACK") or 1, help="runs per stacked model")
    parser.add_argument("--scheduler", default=os.environ.get("MIPLL_SCHEDULER"), help="a Dask scheduler's address")
    arguments = parser.parse_args()
    options = {name: getattr(arguments, name) for name in ("jobs", "rerun", "stack", "scheduler")}
    # Workers keep freed memory instead of faulting it in again at every step, which saves a tenth of their time.
    for threshold in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):
        os.environ.setdefault(threshold, str(2**27))
    try:
        grids = _chosen(arguments.params, arguments.grids, arguments.tier)
        failures = [failure for grid in grids if (failure := _run(grid, root / "results", options))]
    except (ValueError, ImportError) as error:
        failures = [str(error)]
    except KeyboardInterrupt:
        sys.exit("Interrupted. Finished runs are kept: the same command goes on from here.")
    if failures:
        sys.exit("\n".join(f"error: {failure}" for failure in failures))


def _chosen(params: Path, patterns: list[str], tier: str | None) -> list[Grid]:
    grids = {name: grid for name, grid in load_grids(params).items() if tier in (None, grid.tier)}
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in grids):
            raise ValueError(f"there is no grid {pattern!r}. Choose from: {', '.join(grids)}")
    return [grid for name, grid in grids.items() if any(fnmatch(name, pattern) for pattern in patterns)]


def _run(grid: Grid, results: Path, options: dict[str, Any]) -> str | None:
    """Return why a grid failed, if it did, so that missing data for one does not stop the others."""
    try:
        records = run_grid(grid, results, **options)
    except GridError as error:
        return str(error)
    # Git ignores the stamp, so DVC retrains on a fresh clone instead of trusting the committed records.
    write_text(results / "store" / f"{grid.name}.done", f"{len(records)} runs\n")
    return None


if __name__ == "__main__":
    main()
