"""Run grids from params.yaml, and write their records under results/records."""

import argparse
import os
import sys
from fnmatch import fnmatch
from pathlib import Path

from mipll.experiments.grid import TIERS, load_grids
from mipll.experiments.runner import run_grid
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
        grids = {
            name: grid for name, grid in load_grids(arguments.params).items() if arguments.tier in (None, grid.tier)
        }
        for pattern in arguments.grids:
            if not any(fnmatch(name, pattern) for name in grids):
                raise ValueError(f"there is no grid {pattern!r}. Choose from: {', '.join(grids)}")
        for name, grid in grids.items():
            if any(fnmatch(name, pattern) for pattern in arguments.grids):
                records = run_grid(grid, root / "results", **options)
                # Git ignores the stamp, so DVC retrains on a fresh clone instead of trusting the committed records.
                write_text(root / "results" / "store" / f"{name}.done", f"{len(records)} runs\n")
    except ValueError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Finished runs are kept: the same command goes on from here.")


if __name__ == "__main__":
    main()
