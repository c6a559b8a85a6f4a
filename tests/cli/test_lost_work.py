"""No way of ending `mipll train` loses a model."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mipll.models.saved import SavedModel
from mipll.training import checkpoints
from mipll.training.steps import Step

TRAIN = ("train", "sum:2", "pairs.npz", "--classes", 3)


@pytest.fixture(autouse=True)
def pairs(mipll):
    random = np.random.default_rng(0)
    hidden = random.integers(3, size=(300, 2))
    np.savez("pairs.npz", x=np.eye(3)[hidden] + random.normal(0, 0.1, (300, 2, 3)), s=hidden.sum(1))


def at_step(number, action, patch):
    step, calls = Step.__call__, []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == number:
            action()
        return step(*arguments)

    patch.setattr(Step, "__call__", counted)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_can_go_on(mipll, monkeypatch, number):
    at_step(40, lambda: signal.raise_signal(number), monkeypatch)
    status, _, message = mipll(*TRAIN)
    assert status == 130 and "--start-from model.interrupted.safetensors" in message
    assert not Path("model.safetensors").exists()
    continued = mipll.json(*TRAIN, "--epochs", 1, "--start-from", "model.interrupted.safetensors")
    assert continued["loss"] < mipll.json(*TRAIN, "--epochs", 1, "--force")["loss"] / 2


def test_a_checkpoint_is_there_during_the_run_and_gone_after_it(mipll, monkeypatch, write):
    older, seen = write("model.interrupted.safetensors", "another run's"), []
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    at_step(3, lambda: seen.append(SavedModel.load("model.interrupted-2.safetensors")), monkeypatch)
    mipll.ok(*TRAIN, "--epochs", 1)
    assert seen and older.read_text() == "another run's"
    assert not Path("model.interrupted-2.safetensors").exists()


def test_a_model_is_replaced_only_on_request(mipll):
    mipll.ok(*TRAIN, "--epochs", 1)
    first = Path("model.safetensors").read_bytes()
    Path("other.safetensors").write_bytes(first)
    assert "--force" in mipll.error(*TRAIN)
    assert "--force" in mipll.error(*TRAIN, "--start-from", "other.safetensors")
    mipll.ok(*TRAIN, "--epochs", 1, "--start-from", "model.safetensors")
    assert Path("model.safetensors").read_bytes() != first
    mipll.ok(*TRAIN, "--epochs", 1, "--force")
    assert Path("model.safetensors").read_bytes() == first


def test_two_runs_at_once_keep_both_models(mipll, monkeypatch, write):
    at_step(2, lambda: write("model.safetensors", "the faster run's"), monkeypatch)
    assert mipll(*TRAIN, "--epochs", 1).status == 1
    assert Path("model.safetensors").read_text() == "the faster run's"
    assert SavedModel.load("model.interrupted.safetensors").input_shape == (3,)


def help_into(stdout, **environment):
    command = [sys.executable, "-m", "mipll.cli", "--help"]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | environment, check=False)


def test_a_pipe_that_is_not_utf8():
    result = help_into(subprocess.PIPE, PYTHONIOENCODING="cp1252")
    assert result.returncode == 0 and "σ" in result.stdout.decode()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output():
    with Path("/dev/full").open("w") as full:
        result = help_into(full)
    assert (result.returncode, result.stderr) == (
        1,
        b"error: the standard output, or a cache: No space left on device\n",
    )
