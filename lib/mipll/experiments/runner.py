"""Runs a grid in parallel, and goes on where an interrupted one stopped."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import joblib
import torch
from tqdm import tqdm

from mipll.experiments import cluster, own, plan, provenance
from mipll.experiments.store import Store
from mipll.experiments.worker import Job, Results, attempt
from mipll.grids import Grid
from mipll.records import Record, digest
from mipll.training.devices import as_device
from mipll.validation import as_count

_GPU_BYTES = 8 * 10**9  # for each process


class GridError(ValueError):
    """Some runs failed, or were not begun in time. The others are kept."""


def run_grid(
    grid: Grid,
    results: Path,
    *,
    jobs: int | None = None,
    since: float | None = None,
    stack: int = 1,
    scheduler: str | None = None,
    device: str | None = None,
    deadline: float = math.inf,
) -> list[Record]:
    """Bring results/records/<grid> up to date, and return its records in the grid's order.

    Each finished run goes to the resume store. A full-tier run is also recorded at once, while a core-tier grid's
    records are replaced together.

    Args:
        grid: What to run.
        results: The folder that holds records/ and store/.
        jobs: One-thread processes. By default one per core, and on a GPU at most one for each 8 GB of its memory.
        since: Train again what was stored or recorded by this time, in seconds since 1970.
        stack: Train up to this many runs as one model, where the experiment can.
        scheduler: The address of a Dask scheduler, whose workers then do the training.
        device: By default CUDA if there is one, but the CPU for a stage of the pipeline that is not stacked. An
            experiment that sets `CPU_ONLY` always gets the CPU.
        deadline: The time, in seconds since 1970, after which no run is begun, except to check the data.
    """
    own.unload_if_edited()
    if getattr(plan.experiment(grid), "CPU_ONLY", False) or (grid.staged and stack == 1 and not device):
        device = "cpu"
    device = device if scheduler else str(as_device(device))  # if none is named, each remote worker chooses
    store, commit, failures = Store(grid, results, device or "any"), provenance.commit(), {}

    def job(names: list[str], deadline: float) -> Job:
        cache = store.folder(names[0]) / "cache"
        # A remote worker keeps its cache under its own working folder.
        cache = cache.relative_to(results.parent) if scheduler else cache
        runs = {name: store.runs[name] for name in names}
        return Job(grid, runs, cache, store.codes[names[0]], commit, device, deadline)

    def train(groups: list[list[str]], deadline: float) -> Generator[tuple[str, Record | None]]:
        work = [job(names, deadline) for names in groups]
        with closing(
            cluster.run(scheduler, work) if scheduler else _run_here(work, jobs or _processes(as_device(device)))
        ) as finished:
            for name, result in (pair for each in finished for pair in each.items()):
                if isinstance(result, Record):
                    store.keep(name, result)
                else:
                    failures[name] = result.strip().rpartition("\n")[2]
                    tqdm.write(f"The run with {store.runs[name]} failed:\n{result}", file=sys.stderr)
                yield name, result if isinstance(result, Record) else None

    def repeat(name: str) -> Record:
        if record := dict(train([[name]], math.inf))[name]:
            return record
        raise GridError(f"the run that checks the data of {grid.name} failed; the others are kept: {failures[name]}")

    if since is not None:
        store.forget(since)
    started, done = time.time(), store.done(repeat)
    deadline += time.time() - started  # or else checking the data could use up the time of every call
    pending = _stacks(store, [name for name in store.runs if name not in done], as_count(stack, "stack"))
    with closing(train(pending, deadline)) as trained:
        for name, record in tqdm(trained, grid.name, len(store.runs), initial=len(done), unit="run"):
            done |= {name: record} if record else {}
    if failed := list(failures.values()):
        raise GridError(
            f"{len(failed)} of {len(store.runs)} runs of {grid.name} failed; the others are kept. First: {failed[0]}"
        )
    if left := len(store.runs) - len(done):
        raise GridError(f"time is up, with {left} runs of {grid.name} to do. The same command goes on from here.")
    _check_same_files(list(done.values()))
    store.publish(done)
    return [done[name] for name in store.runs]


def _check_same_files(records: list[Record]) -> None:
    hashes: dict[str, str] = {}
    for name, content in (entry for record in records for entry in record.files.items()):
        if hashes.setdefault(name, content) != content:
            raise GridError(
                f"{name} changed while the grid ran, so its runs cannot be compared. Run the same command again. "
                "If your code writes there, make it write to another folder."
            )


def _processes(device: torch.device) -> int:
    """One process cannot launch a small network's kernels as fast as a GPU runs them, so several share it."""
    room = torch.cuda.get_device_properties(device).total_memory // _GPU_BYTES if device.type == "cuda" else math.inf
    return max(1, int(min(joblib.cpu_count(), room)))


def _run_here(work: list[Job], jobs: int) -> Generator[Results]:
    processes = max(1, min(len(work), jobs))
    parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1, pre_dispatch="all")
    yield from parallel(joblib.delayed(attempt)(job) for job in work)


def _stacks(store: Store, names: list[str], size: int) -> list[list[str]]:
    """Group the runs to which the experiment's `stack_key` gives the same key. A key of None means alone."""
    module, groups = plan.experiment(store.grid), defaultdict(list)
    for name in names:
        key = module.stack_key(store.runs[name]) if size > 1 and hasattr(module, "stack_key") else None
        groups[name if key is None else digest(key)].append(name)
    return [group[first : first + size] for group in groups.values() for first in range(0, len(group), size)]
