"""Runs a grid in parallel, and goes on where an interrupted one stopped."""

import shutil
import sys
import time
import traceback
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import joblib
import torch
from tqdm import tqdm

from mipll.experiments import provenance
from mipll.experiments.cache import Cache
from mipll.experiments.grid import Grid
from mipll.experiments.records import Record, digest, plain, read_folder
from mipll.training.trainer import default_device


class GridError(ValueError):
    """Some runs failed. The others are kept."""


def run_grid(grid: Grid, results: Path, *, jobs: int | None = None, rerun: bool = False) -> list[Record]:
    """Bring results/records/<grid> up to date, and return its records in the grid's order.

    Each finished run goes to the resume store, under its code's fingerprint and its settings. A full-tier run is also
    recorded at once, and its record counts as done from then on. A core-tier grid's records are replaced together.

    Args:
        grid: What to run.
        results: The folder that holds records/ and store/.
        jobs: One-thread processes. By default one per core, or a single one on a GPU.
        rerun: Train again what is already stored or recorded.
    """
    runs = grid.runs()
    code = provenance.fingerprint(grid.module_name)
    store, records = results / "store" / grid.experiment / code, results / "records" / grid.name
    if rerun:
        shutil.rmtree(store / "cache", ignore_errors=True)
    done = {} if rerun else _already_done(grid, runs, store, records)
    pending = {name: settings for name, settings in runs.items() if name not in done}
    jobs = jobs or (1 if torch.cuda.is_available() else joblib.cpu_count())
    origin = {"code": code, "commit": provenance.commit(grid.module_name)}
    calls = (joblib.delayed(_attempt)(grid, *run, Cache(store / "cache"), origin) for run in pending.items())
    parallel = joblib.Parallel(max(1, min(jobs, len(pending))), return_as="generator_unordered", batch_size=1)
    failures = []
    with tqdm(total=len(runs), initial=len(done), desc=grid.name, unit="run") as bar:
        for name, result in parallel(calls):
            if isinstance(result, Record):
                result.write(store / f"{name}.json")
                done[name] = result
                if grid.tier == "full":
                    result.write(records / f"{name}.json")
            else:
                failures.append(result.strip().rpartition("\n")[2])
                bar.write(f"The run with {runs[name]} failed:\n{result}", file=sys.stderr)
            bar.update()
    if failures:
        raise GridError(
            f"{len(failures)} of {len(runs)} runs of {grid.name} failed, and the others are kept. First: {failures[0]}"
        )
    _publish(grid, done, records)
    return [done[name] for name in runs]


def _already_done(grid: Grid, runs: dict[str, Any], store: Path, records: Path) -> dict[str, Record]:
    done = {name: Record.read(path) for name in runs if (path := store / f"{name}.json").is_file()}
    if grid.tier == "full":
        # Completing the settings again lets a record outlive the addition of a setting with a default.
        done |= {digest(grid.complete(record.settings)): record for record in read_folder(records).values()}
    return {name: replace(record, tier=grid.tier) for name, record in done.items() if name in runs}


def _publish(grid: Grid, done: dict[str, Record], records: Path) -> None:
    for record in done.values():
        record.write(records / f"{digest(record.settings)}.json")
    # Full-tier records cost hours, so they stay even when the grid no longer asks for them.
    if grid.tier == "core":
        for path in records.glob("*.json"):
            if path.stem not in done:
                path.unlink()


def _attempt(
    grid: Grid, name: str, settings: dict[str, Any], cache: Cache, origin: dict[str, Any]
) -> tuple[str, Record | str]:
    """Return a run's record, or the traceback of its failure."""
    threads = torch.get_num_threads()
    # One thread per run is the fastest way to fill the cores, and makes the result independent of `jobs`.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # a converged network's gradients are full of denormals, which are slow
    started = time.perf_counter()
    try:
        torch.manual_seed(settings.get("seed", 0))
        measurements, checksum = grid.module.run(grid.module.Settings(**settings), cache)
        device = default_device()
        return name, Record(
            experiment=grid.experiment,
            tier=grid.tier,
            settings=settings,
            data_checksum=checksum,
            versions=provenance.versions(),
            device=torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(time.perf_counter() - started, 2),
            measurements=plain(measurements),
            **origin,
        )
    except ValueError as error:
        return name, str(error)
    except Exception:
        return name, traceback.format_exc()
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
