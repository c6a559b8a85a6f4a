import os
import signal
import threading
import time
from dataclasses import replace

import pytest
from distributed import LocalCluster

from mipll.experiments import digits, plan
from mipll.experiments.runner import run_grid
from mipll.experiments.worker import Job, attempt
from mipll.grids import Grid

TOY = Grid(name="toy", experiment="tests.experiments.toy", vary={"seed": [*range(6)]})
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}


def test_a_stacked_run_matches_its_solo_run(tmp_path, monkeypatch):
    settings = {"task": "max", "samples": 100, "epochs": 5, "decay": 0.5, "evaluate_at": [1], "test_images": 500}
    cases = [{"seed": 0}, {"seed": 1, "imbalance": 5}, {"seed": 2, "augment": True}, {"seed": 0, "loss": "annealed_em"}]
    grid = Grid(name="grid", experiment="digits", settings=settings, cases=cases)
    sizes, run_stacked = [], digits.run_stacked
    monkeypatch.setattr(digits, "run_stacked", lambda runs: sizes.append(len(runs)) or run_stacked(runs))
    solo, stacked = (run_grid(grid, tmp_path / str(stack), jobs=1, stack=stack) for stack in (1, 8))
    assert sizes == [3]
    for alone, together in zip(solo, stacked, strict=True):
        for first, second in zip(alone.measurements["history"], together.measurements["history"], strict=True):
            assert second["loss"] == pytest.approx(first["loss"], rel=1e-3)
            assert second["accuracy"] == pytest.approx(first["accuracy"], abs=0.02)


def test_one_failure_does_not_lose_its_stack(tmp_path):
    settings = {"task": "max", "samples": 16, "epochs": 1, "test_images": 100, "seed": 0}
    grid = Grid(name="grid", experiment="digits", settings=settings, vary={"imbalance": [1, 2, 0.5]})
    with pytest.raises(ValueError, match="1 of 3 runs"):
        run_grid(grid, tmp_path, jobs=1, stack=3)


def test_a_grid_survives_the_death_of_a_worker(tmp_path, monkeypatch):
    log = tmp_path / "log"
    monkeypatch.setenv("TOY_LOG", str(log))
    expected = [record.measurements["value"] for record in run_grid(TOY, tmp_path / "local", jobs=1)]
    log.unlink()
    monkeypatch.setenv("TOY_HANGS_ONCE", str(tmp_path / "hanging"))

    def kill_the_hanging_worker():
        while not (tmp_path / "hanging").exists() or not (tmp_path / "hanging").read_text():
            time.sleep(0.02)
        os.kill(int((tmp_path / "hanging").read_text()), signal.SIGKILL)

    threading.Thread(target=kill_the_hanging_worker, daemon=True).start()
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path / "dask", **LOOPBACK) as workers:
        records = run_grid(TOY, tmp_path / "remote", scheduler=workers.scheduler_address)
    assert [record.measurements["value"] for record in records] == expected
    assert log.read_text().split().count("3") == 2, "the killed run was started again"


def test_workers_with_several_threads_are_refused(tmp_path):
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, local_directory=tmp_path, **LOOPBACK) as workers,
        pytest.raises(ValueError, match="--nthreads 1"),
    ):
        run_grid(TOY, tmp_path, scheduler=workers.scheduler_address)


def test_a_lone_worker_does_the_training(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_LOG", str(tmp_path / "log"))
    with LocalCluster(n_workers=1, threads_per_worker=1, local_directory=tmp_path, **LOOPBACK) as workers:
        records = run_grid(TOY, tmp_path, scheduler=workers.scheduler_address)
        assert {record.measurements["process"] for record in records} == {workers.workers[0].pid}
    here = run_grid(TOY, tmp_path, jobs=1, device="cpu")
    assert {record.measurements["process"] for record in here} == {os.getpid()}, "a worker may have had a GPU"


def test_a_worker_with_other_code_does_not_train(tmp_path):
    grid = replace(TOY, vary={"seed": [0]})
    (result,) = attempt(Job(grid, plan.runs(grid), tmp_path, "other code", None)).values()
    assert "another version" in result
