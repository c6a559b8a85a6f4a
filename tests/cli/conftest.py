import json
from pathlib import Path
from typing import NamedTuple

import pytest

from mipll.cli import run


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    """Runs `mipll` in this process, since a new one would import torch again."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments):
        return Result(run([str(argument) for argument in arguments]), *self.capsys.readouterr())

    def ok(self, *arguments):
        result = self(*arguments)
        assert result.status == 0, result.err
        return result

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--json").out)

    def error(self, *arguments):
        """Return the message of a command that must fail cleanly, and leave every file as it was."""
        before = snapshot()
        status, out, err = self(*arguments)
        assert status != 0 and not out and "TRACEBACK" not in err.upper(), err
        assert snapshot() == before
        return err


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def mipll(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.delenv("MIPLL_TRACEBACK", raising=False)
    return Command(capsys)
