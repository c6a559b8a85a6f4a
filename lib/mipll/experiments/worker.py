"""What happens on the machine that trains: settings in, records out."""

import math
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import torch

from mipll.experiments import own, plan, provenance, user_files
from mipll.experiments.cache import Cache
from mipll.files import project_root
from mipll.grids import Grid
from mipll.records import Outcome, Record, plain
from mipll.training.devices import as_device, on_device, repeatably

Results = dict[str, Record | str]
"""Each run's record, or the reason for its failure."""


@dataclass(frozen=True)
class Job:
    """One run, or several to train as a stack, and the code that the caller will store them under.

    Attributes:
        device: By default, CUDA if the machine that trains has it.
        deadline: The time, in seconds since 1970, after which the job is left undone.
    """

    grid: Grid
    runs: plan.Runs
    cache: Path
    code: str
    commit: str | None
    device: str | None = None
    deadline: float = math.inf


def attempt(job: Job) -> Results:
    if time.time() > job.deadline:
        return {}
    started = time.perf_counter()
    try:
        device = as_device(job.device)
        own.unload_if_edited()
        watching = plan.watching(job.grid, list(job.runs.values()))
        with watching, _one_thread(), on_device(device), repeatably(device) as unrepeatable:
            outcomes = _train(job, Cache(job.cache, unrepeatable))
            files = user_files.read_so_far()
        plan.check_dvc_watches(job.grid, [project_root() / name for name in files if not Path(name).is_absolute()])
    except Exception as error:
        if isinstance(error, SystemError) and isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None  # how Ctrl-C comes out of a compiled kernel
        reason = str(error) if isinstance(error, ValueError | ImportError) else traceback.format_exc()
        if len(job.runs) == 1:
            return dict.fromkeys(job.runs, reason)
        print(f"A stack failed, so its runs are trained one by one: {reason}", file=sys.stderr)
        alone = (attempt(replace(job, runs={name: settings})) for name, settings in job.runs.items())
        return {name: result for results in alone for name, result in results.items()}
    trained_on = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    if unrepeatable:
        trained_on += f", where the seed does not fix the result of {', '.join(sorted(unrepeatable))}"
    return {
        name: Record(
            experiment=job.grid.experiment,
            tier=job.grid.tier,
            settings=settings,
            data_checksum=outcome.data_checksum,
            code=job.code,
            files=files,
            commit=job.commit,
            versions=provenance.versions(),
            device=trained_on,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round((time.perf_counter() - started) / len(job.runs), 2),
            measurements=plain(outcome.measurements),
        )
        for (name, settings), outcome in zip(job.runs.items(), outcomes, strict=True)
    }


def _train(job: Job, cache: Cache) -> list[Outcome]:
    if plan.code(job.grid, next(iter(job.runs.values())), provenance.library_code()) != job.code:
        raise ValueError("the source was edited since the grid began, or a worker has another version of it")
    module = plan.experiment(job.grid)
    settings = [module.Settings(**each) for each in job.runs.values()]
    if len(settings) > 1:
        return module.run_stacked(settings)
    torch.manual_seed(getattr(settings[0], "seed", 0))
    return [module.run(settings[0], cache)]


@contextmanager
def _one_thread() -> Iterator[None]:
    """One thread per run is the fastest way to fill the cores, and makes the result independent of their number."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # a converged network's gradients are full of denormals, which are slow
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
        torch.cuda.empty_cache()  # Other processes share the GPU.
