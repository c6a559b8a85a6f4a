"""Run a notebook with papermill and its parameters from params.yaml, and publish what it shows."""

import argparse
import ast
import copy
import os
import re
import sys
from pathlib import Path
from typing import Any

import nbformat
import papermill
from papermill.translators import PythonTranslator

from mipll.files import project_root, write_text
from mipll.grids import read_params
from mipll.report.outputs import NOTICE, PUBLISH

_WIDGET = "application/vnd.jupyter.widget-view+json"


def configured(params: Path, folder: Path) -> dict[str, dict[str, Any]]:
    """Return the values that params.yaml gives each notebook in a folder, by the notebook's name.

    A notebook's key there is its name without the number, since `dvc exp run -S` takes no key that starts with a digit.
    """
    values = read_params(params).get("notebooks") or {}
    names = {re.sub(r"^\d+_", "", path.stem): path.stem for path in sorted(folder.glob("*.ipynb"))}
    if unknown := [key for key in values if key not in names]:
        raise ValueError(
            f"{params.name} has values for {unknown[0]!r}, which is no notebook's key. The keys are: {', '.join(names)}"
        )
    return {name: values.get(key) or {} for key, name in names.items()}


def with_parameters(source: Path, parameters: dict[str, Any]) -> nbformat.NotebookNode:
    """Read a notebook, and write these values into its parameters cell.

    papermill would add a second cell, which overrides whatever a reader then types in the first.
    """
    if not source.is_file():
        raise ValueError(f"there is no notebook {source}")
    notebook = nbformat.read(source, as_version=4)
    cell = next((cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())), None)
    if cell is None:
        raise ValueError(f"{source.name} has no cell tagged 'parameters'")
    lines = (line for line in ast.parse(cell.source).body if isinstance(line, ast.Assign))
    defaults = {ast.unparse(line.targets[0]): line.value for line in lines}
    if unknown := sorted(set(parameters) - set(defaults)):
        raise ValueError(f"{source.name} has no parameter {unknown[0]!r}. It has: {', '.join(defaults)}")
    text = cell.source.encode().splitlines(keepends=True)  # The parser counts columns in bytes.
    for name, default in reversed(defaults.items()):
        if name in parameters:
            first, last = default.lineno - 1, (default.end_lineno or 0) - 1
            value = PythonTranslator.translate(parameters[name]).encode()
            text[first : last + 1] = [text[first][: default.col_offset] + value + text[last][default.end_col_offset :]]
    cell.source = b"".join(text).decode()
    return notebook


def execute(source: Path, destination: Path | None, parameters: dict[str, Any]) -> None:
    """Write a read-only executed copy that holds no times or paths, so that equal results give an equal file."""
    notebook = with_parameters(source, parameters)
    metadata = copy.deepcopy(notebook.metadata)
    executed = papermill.execute_notebook(notebook, None, cwd=source.parent, progress_bar=sys.stderr.isatty())
    if destination is None:
        return
    executed.metadata = metadata
    link = Path(os.path.relpath(source, destination.parent)).as_posix()
    notice = f"*This is a stored, read-only copy. To edit or run the notebook, open [its source]({link}).*"
    executed.cells.insert(0, nbformat.v4.new_markdown_cell(notice, metadata={"tags": [NOTICE]}))
    for number, cell in enumerate(executed.cells):
        cell.id = f"cell-{number:02}"
        tags = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
        cell.metadata = {"deletable": False, "editable": False, **tags}
        if cell.cell_type == "code":  # Without its kernel a widget shows its first state, such as a bar at 0%.
            cell.outputs = [output for output in cell.outputs if _WIDGET not in output.get("data", ())]
    write_text(destination, nbformat.writes(executed) + "\n")


def main() -> None:
    root = project_root()
    parser = argparse.ArgumentParser(prog="python -m mipll.report.notebook", description=__doc__)
    parser.add_argument("names", nargs="*", help="notebooks in notebooks/, such as 01_sum2 (default: all)")
    parser.add_argument("--params", type=Path, default=root / "params.yaml", help="holds its values under notebooks:")
    parser.add_argument("--figures", action="store_true", help="skip the live runs, and keep the executed notebooks")
    arguments = parser.parse_args()
    os.environ[PUBLISH] = "1"
    try:
        values = configured(arguments.params, root / "notebooks")
        for name in [Path(name).stem for name in arguments.names] or values:
            source, parameters = root / "notebooks" / f"{name}.ipynb", values.get(name, {})
            print(source.name, file=sys.stderr)
            if not arguments.figures:
                execute(source, root / "results" / "notebooks" / source.name, parameters)
            elif "live" in papermill.inspect_notebook(source):  # The others draw nothing from the records.
                execute(source, None, parameters | {"live": False})
    except (ValueError, papermill.PapermillExecutionError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
