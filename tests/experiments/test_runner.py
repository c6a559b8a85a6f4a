import json
import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml

from mipll.datasets import data_folder, mnist
from mipll.experiments import cache, command, plan, provenance, runner
from mipll.experiments.cache import Cache
from mipll.experiments.runner import GridError, run_grid
from mipll.grids import Grid, load_grids
from mipll.records import Record, read_folder

TOY = Grid(name="toy", experiment="tests.experiments.toy", vary={"seed": [0, 1, 2]})


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """Return a function that runs a grid and gives the seeds that were really trained."""
    log = tmp_path / "log"
    monkeypatch.setenv("TOY_LOG", str(log))

    def run(grid, **options):
        log.write_text("")
        run_grid(grid, tmp_path, jobs=1, **options)
        return [int(seed) for seed in log.read_text().split()]

    return run


def test_only_new_settings_or_new_code_train_again(trained, tmp_path, monkeypatch):
    assert trained(TOY) == [0, 1, 2]
    assert trained(replace(TOY, settings={"scale": 1.0})) == []
    assert trained(replace(TOY, vary={"seed": [2, 3]})) == [3]
    assert {record.settings["seed"] for record in read_folder(tmp_path / "records/toy").values()} == {2, 3}
    assert trained(TOY, since=time.time()) == [0, 1, 2]
    monkeypatch.setattr(provenance, "library_code", lambda: "edited")
    assert trained(TOY) == [0, 1, 2]


def test_a_full_tier_record_counts_as_done_whatever_the_code(trained, monkeypatch):
    full = replace(TOY, tier="full")
    assert trained(full) == [0, 1, 2]
    monkeypatch.setattr(provenance, "library_code", lambda: "edited")
    assert trained(replace(full, vary={"seed": [0]})) == []
    assert trained(full) == []


@pytest.mark.parametrize("tier", ["core", "full"])
def test_a_rerun_that_stopped_goes_on_and_the_next_one_starts_over(tier, tmp_path, monkeypatch):
    grid, log = {"experiment": TOY.experiment, "tier": tier}, tmp_path / "log"
    grids = {"first": grid | {"vary": {"seed": [0]}}, "second": grid | {"vary": {"seed": [1, 2]}}}
    (tmp_path / "params.yaml").write_text(yaml.dump(grids))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOY_LOG", str(log))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def trained(*options, fails=""):
        log.write_text("")
        monkeypatch.setenv("TOY_FAILS", fails)
        with pytest.raises(SystemExit, match="1 of 2 runs") if fails else nullcontext():
            command.run(command.parser("mipll.experiments", None).parse_args(["--jobs", "1", *options]))
        assert len(list(tmp_path.glob("results/records/*/*.json"))) == 3
        return log.read_text().split()

    assert trained() == trained("--rerun", fails="2") == ["0", "1", "2"]
    assert trained("--rerun") == ["2"]
    assert trained() == []
    assert trained("--rerun") == ["0", "1", "2"]


def test_one_failed_run_does_not_lose_the_others(trained, monkeypatch):
    monkeypatch.setenv("TOY_FAILS", "1")
    with pytest.raises(GridError, match=r"1 of 3 runs.*out of luck"):
        trained(TOY)
    monkeypatch.delenv("TOY_FAILS")
    assert trained(TOY) == [1]


def test_a_killed_grid_resumes_to_the_same_measurements(tmp_path):
    mnist.load()
    settings = {"task": "max", "samples": 600, "epochs": 3, "augment": True, "test_images": 200}
    params = tmp_path / "params.yaml"
    params.write_text(
        yaml.dump({"grid": {"experiment": "digits", "settings": settings, "vary": {"seed": [*range(8)]}}})
    )
    command = [sys.executable, "-m", "mipll.experiments", "--jobs", "2"]
    environment = os.environ | {"MIPLL_DATA": str(data_folder())}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True) as process:
        while process.poll() is None and len(list(tmp_path.glob("results/store/**/*.json"))) < 2:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    survivors = [Record.read(path) for path in tmp_path.glob("results/store/**/*.json")]
    assert 2 <= len(survivors) < 8

    grid = load_grids(params)["grid"]
    resumed, unbroken = (run_grid(grid, tmp_path / folder, jobs=1) for folder in ("results", "unbroken"))
    assert all(record in resumed for record in survivors)
    for record in (*resumed, *unbroken):
        del record.measurements["history"][0]["seconds"]
    assert [record.measurements for record in resumed] == [record.measurements for record in unbroken]


def test_an_exponent_without_a_point_is_a_number(tmp_path):
    params = tmp_path / "params.yaml"
    params.write_text("grid: {experiment: digits, settings: {rate: 1e-05, loss: {q: 2.5e3}, text: ['1e3', e3, 1e3b]}}")
    assert load_grids(params)["grid"].settings == {"rate": 1e-5, "loss": {"q": 2500}, "text": ["1e3", "e3", "1e3b"]}


def test_cases_are_crossed_with_what_varies():
    grid = replace(TOY, cases=[{"scale": 2}, {"scale": 3, "seed": 7}, {"scale": 4, "vary": {"seed": [8]}}])
    assert [(run["scale"], run["seed"]) for run in plan.runs(grid).values()] == [(2, 0), (2, 1), (2, 2), (3, 7), (4, 8)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": {"scael": 2}}, "scael"),
        ({"vary": {"seed": 0}}, "must be a list"),
        ({"experiment": "digets"}, "digets"),
        ({"tier": "large"}, "core or full"),
    ],
)
def test_a_mistyped_grid_fails_before_training(change, message):
    with pytest.raises(ValueError, match=message):
        plan.runs(replace(TOY, **change))


@pytest.mark.parametrize("tier", ["core", "full"])
def test_other_data_trains_again(trained, monkeypatch, tier):
    grid = replace(TOY, tier=tier)
    assert (trained(grid), trained(grid)) == ([0, 1, 2], [])
    monkeypatch.setenv("TOY_DATA", "second")
    assert (trained(grid), trained(grid)) == ([0, 1, 2], [])


def test_an_experiment_that_cannot_name_its_data_repeats_one_run_to_find_out(trained, monkeypatch):
    toy = plan.experiment(TOY)
    monkeypatch.setattr(
        plan, "experiment", lambda _: SimpleNamespace(**{k: v for k, v in vars(toy).items() if k != "data_checksum"})
    )
    assert (trained(TOY), trained(TOY), trained(TOY, deadline=0)) == ([0, 1, 2], [0], [0])
    monkeypatch.setenv("TOY_FAILS", "0")
    with pytest.raises(GridError, match=r"checks the data of toy failed.*out of luck"):
        trained(TOY)
    monkeypatch.delenv("TOY_FAILS")
    assert trained(TOY) == [0]
    monkeypatch.setenv("TOY_DATA", "second")
    assert trained(TOY) == [0, 1, 2]


def test_other_libraries_train_again(trained, monkeypatch):
    trained(TOY)
    monkeypatch.setattr(provenance, "versions", lambda: {"torch": "99"})
    assert trained(TOY) == [0, 1, 2]


def test_a_grid_reads_exactly_the_records_that_it_names(trained, tmp_path):
    full, folder = replace(TOY, tier="full"), tmp_path / "records/toy"
    for grid in (full, replace(full, settings={"scale": 3}), replace(full, vary={"seed": [7]})):
        trained(grid)
    assert len(read_folder(folder)) == 7
    assert [record.settings for record in full.records(folder)] == [{"seed": seed, "scale": 1} for seed in range(3)]
    with pytest.raises(ValueError, match=r"no record of 1 of its runs.*mipll.experiments toy"):
        replace(full, vary={"seed": [0, 8]}).records(folder)


def test_the_code_hash_follows_training_and_not_plots(tmp_path, monkeypatch):
    shutil.copytree(provenance.PACKAGE, tmp_path / "mipll", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(provenance, "PACKAGE", tmp_path / "mipll")
    edits = {
        "report/style.py": False,
        "cli/app.py": False,
        "kernels/lanes.py": True,
        "vqa/rules.pl": True,
        "files.py": True,
    }
    for name, matters in edits.items():
        before = provenance.library_code()
        (tmp_path / "mipll" / name).write_text("edited")
        assert (provenance.library_code() != before) == matters, name


def test_sigterm_stops_the_workers(tmp_path):
    (tmp_path / "params.yaml").write_text(yaml.dump({"toy": {"experiment": TOY.experiment, "vary": {"seed": [3, 4]}}}))
    marker, paths = tmp_path / "hanging", os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    environment = os.environ | {"TOY_LOG": str(tmp_path / "log"), "TOY_HANGS_ONCE": str(marker), "PYTHONPATH": paths}
    command = [sys.executable, "-m", "mipll.experiments", "--jobs", "2"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (marker.exists() and marker.read_text()):
            time.sleep(0.02)
        process.terminate()
        assert "Finished runs are kept" in process.communicate(timeout=60)[1]
    with pytest.raises(ProcessLookupError):
        os.kill(int(marker.read_text()), 0)


def test_an_interrupt_inside_a_kernel_is_no_failed_run(trained, monkeypatch):
    def interrupted(settings, _):
        raise SystemError from KeyboardInterrupt()

    monkeypatch.setattr(plan.experiment(TOY), "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        trained(TOY)


def test_the_cache_computes_once(tmp_path):
    assert Cache(tmp_path).get({"a": 1, "b": 2}, lambda: torch.ones(2)).tolist() == [1, 1]
    assert Cache(tmp_path).get({"b": 2, "a": 1}, pytest.fail).tolist() == [1, 1]


def test_a_cached_result_tells_every_run_that_builds_on_it_what_no_seed_fixes(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "default_device", lambda: torch.device("cuda"))
    first, second, third = (Cache(tmp_path) for _ in range(3))
    first.get("start", lambda: warnings.warn("scatter does not have a deterministic implementation", stacklevel=1))
    second.get("apart", lambda: 0)
    assert not second.unrepeatable
    second.get("after", lambda: second.get("start", pytest.fail))
    third.get("after", pytest.fail)
    assert first.unrepeatable == second.unrepeatable == third.unrepeatable == {"scatter"}


def test_a_format_1_record_opens_whole(tmp_path):
    fixture = Path(__file__).with_name("record_format_1.json")
    Record.read(fixture).write(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == json.loads(fixture.read_text())


@pytest.mark.parametrize(("content", "message"), [('{"format": 99}', "format 99"), ('{"form', "not a run record")])
def test_an_unreadable_record_is_named(tmp_path, content, message):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(ValueError, match=rf"run\.json.*{message}"):
        Record.read(tmp_path / "run.json")


def test_no_run_begins_after_the_deadline_and_the_rest_follow_later(trained):
    assert trained(replace(TOY, vary={"seed": [0]})) == [0]
    with pytest.raises(GridError, match="2 runs of toy to do"):
        trained(TOY, deadline=time.time() - 1)
    assert trained(TOY) == [1, 2]


@pytest.mark.parametrize(
    ("device", "message"), [("gpu", "no device 'gpu'"), ("cuda:99", "torch finds"), ("mps:9", "MPS device")]
)
def test_a_device_that_is_not_there_is_refused_before_any_run(trained, device, message):
    with pytest.raises(ValueError, match=message):
        trained(TOY, device=device)


@pytest.mark.parametrize(
    ("changes", "device", "expected"),
    [
        ({}, None, ("cuda", 2)),
        ({}, "cpu", ("cpu", 5)),
        ({"staged": True}, None, ("cpu", 5)),
        ({"staged": True}, "cuda", ("cuda", 2)),
        (
            {"experiment": "ratio_errors", "settings": {"task": "MAX-3", "imbalance": 1, "sizes": [10]}},
            "cuda",
            ("cpu", 5),
        ),
    ],
)
def test_only_a_grid_that_uses_the_gpu_is_limited_by_it(changes, device, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=17 * 10**9))
    monkeypatch.setattr(runner.joblib, "cpu_count", lambda: 5)
    asked, grid = [], replace(TOY, experiment="digits", settings={"task": "sum", "samples": 1, "epochs": 1})
    monkeypatch.setattr(
        runner, "_run_here", lambda work, jobs: (asked.append((job.device, jobs)) or {} for job in work)
    )
    with pytest.raises(GridError):
        run_grid(replace(grid, **changes), tmp_path, device=device)
    assert set(asked) == {expected}
