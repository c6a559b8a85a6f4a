"""Runs a notebook's cells in this process, at tiny sizes and with a reader's edit."""

import ast
import io
from contextlib import redirect_stdout
from functools import cache
from itertools import tee
from pathlib import Path

import nbformat
import pytest

from mipll.datasets import data_folder
from mipll.report import outputs
from mipll.report.explorer import Explorer

FOLDER = Path(__file__).parents[2] / "notebooks"
SMALL = {"sample_count": 256, "epochs": 2, "seeds": 1, "steps": 20, "names": ["semantic"]}


def defined(statement):
    """Return the name that a statement assigns or defines, if it is one name."""
    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement
    return getattr(target, "id", None) or getattr(target, "name", None)


def show(value):
    if value is not None:
        print(value.verdicts.value if isinstance(value, Explorer) else repr(value))


@pytest.fixture(scope="session")
def stored_runs():
    return cache(outputs.load_records)


@pytest.fixture(scope="session")
def unedited():
    """Each notebook's outputs without an edit, as far as any test has asked for them."""
    return {}


@pytest.fixture
def run(monkeypatch, stored_runs, unedited):
    """Return a generator of each code cell's output, which runs only as many cells as are asked for.

    Each statement of the `edit` takes the place of the notebook's first statement that defines the same name.
    """
    monkeypatch.setenv("MIPLL_DATA", str(data_folder()))
    monkeypatch.chdir(FOLDER)
    monkeypatch.setattr(outputs, "_display", print)
    monkeypatch.setattr(outputs, "load_records", lambda *grids, **options: stored_runs(*grids, **options).copy())
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)

    def cells(name, edit):
        scope, edits = {}, {defined(statement): statement for statement in ast.parse(edit).body}
        small = {key: value for key, value in SMALL.items() if key not in edits}
        code = [cell for cell in nbformat.read(FOLDER / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]
        bodies = [[edits.pop(defined(each), each) for each in ast.parse(cell.source).body] for cell in code]
        assert not edits, f"{name} has no line of its own that defines {', '.join(map(str, edits))}"
        for cell, (*statements, last) in zip(code, bodies, strict=True):
            with redirect_stdout(io.StringIO()) as shown:
                exec(compile(ast.Module(statements, []), name, "exec"), scope)
                if isinstance(last, ast.Expr):
                    show(eval(compile(ast.Expression(last.value), name, "eval"), scope))
                else:
                    exec(compile(ast.Module([last], []), name, "exec"), scope)
            if "parameters" in cell.metadata.get("tags", ()):
                scope |= {key: value for key, value in small.items() if key in scope}
            yield shown.getvalue()

    def outputs_of(name, edit=""):
        if edit:
            return cells(name, edit)
        unedited[name], again = tee(unedited.get(name) or cells(name, ""))
        return again

    return outputs_of
