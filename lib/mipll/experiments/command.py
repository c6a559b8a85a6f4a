"""The command line that runs grids."""

import argparse
import math
import os
import signal
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from mipll.experiments.runner import GridError, run_grid
from mipll.files import project_root, write_text
from mipll.grids import TIERS, Grid, load_grids
from mipll.records import digest


def parser(module: str, description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    add = options.add_argument
    add("grids", nargs="*", default=["*"], help="names, or patterns such as 'max*' (default: all)")
    add("--tier", choices=TIERS, help="run only this tier's grids")
    add("--params", type=Path, default=project_root() / "params.yaml", help="the file that defines the grids")
    add("--jobs", type=int, help="parallel runs (default: one per core)")
    add("--rerun", action="store_true", help="train again the runs that are already done")
    add("--stack", type=int, default=os.environ.get("MIPLL_STACK") or 1, help="runs per stacked model")
    add("--scheduler", default=os.environ.get("MIPLL_SCHEDULER"), help="a Dask scheduler's address")
    add("--device", default=os.environ.get("MIPLL_DEVICE"), help="such as cpu, cuda or cuda:1")
    add("--minutes", type=float, default=math.inf, help="begin no run after this long")
    return options


def run(arguments: argparse.Namespace) -> list[Grid]:
    """Run the grids that the arguments choose and return them, or exit with the reasons why some failed."""
    # Workers keep freed memory instead of faulting it in again at every step, which saves a tenth of their time.
    for threshold in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):
        os.environ.setdefault(threshold, str(2**27))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinding stops the workers too.
    try:
        grids = _chosen(arguments.params, arguments.grids, arguments.tier)
        deadline = time.time() + 60 * arguments.minutes
        # A rerun leaves a marker until it is complete, so that the same command goes on instead of starting over.
        marker = project_root() / "results" / "store" / f"{digest([grid.name for grid in grids])}.rerun"
        if arguments.rerun and not marker.is_file():
            write_text(marker, "".join(f"{grid.name}\n" for grid in grids))
        since = marker.stat().st_mtime if arguments.rerun else None
        failures = [failure for grid in grids if (failure := _run(grid, arguments, deadline, since))]
        if arguments.rerun and not failures:
            marker.unlink()
    except (ValueError, ImportError, OSError) as error:
        failures = [str(error)]
    except KeyboardInterrupt:
        sys.exit("Interrupted. Finished runs are kept: the same command goes on from here.")
    if failures:
        sys.exit("\n".join(f"error: {failure}" for failure in failures))
    return grids


def _chosen(params: Path, patterns: list[str], tier: str | None) -> list[Grid]:
    grids = {name: grid for name, grid in load_grids(params).items() if tier in (None, grid.tier)}
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in grids):
            raise ValueError(f"there is no grid {pattern!r}. Choose from: {', '.join(grids)}")
    return [grid for name, grid in grids.items() if any(fnmatch(name, pattern) for pattern in patterns)]


def _run(grid: Grid, arguments: argparse.Namespace, deadline: float, since: float | None) -> str | None:
    """Return why a grid failed, if it did, so that missing data for one does not stop the others."""
    results = project_root() / "results"
    options = {name: getattr(arguments, name) for name in ("jobs", "stack", "scheduler", "device")}
    try:
        records = run_grid(grid, results, deadline=deadline, since=since, **options)
    except GridError as error:
        return str(error)
    # Git ignores the stamp, so DVC retrains on a fresh clone instead of trusting the committed records.
    write_text(results / "store" / f"{grid.name}.done", f"{len(records)} runs\n")
    return None
