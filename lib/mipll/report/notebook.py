"""Run a notebook with papermill and its parameters from params.yaml, and publish what it shows."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import nbformat
import papermill

from mipll.files import project_root, write_text
from mipll.grids import read_params
from mipll.report.outputs import PUBLISH

_WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(source: Path, destination: Path | None, parameters: dict[str, Any]) -> None:
    """Write an executed copy that holds no times or paths, so that equal results give an equal file."""
    if not source.is_file():
        raise ValueError(f"there is no notebook {source}")
    original = nbformat.read(source, as_version=4)
    # papermill only warns of both faults, and would go on with the defaults.
    if not any("parameters" in cell.metadata.get("tags", ()) for cell in original.cells):
        raise ValueError(f"{source.name} has no cell tagged 'parameters'")
    known = papermill.inspect_notebook(source)
    if unknown := sorted(set(parameters) - set(known)):
        raise ValueError(f"{source.name} has no parameter {unknown[0]!r}. It has: {', '.join(known)}")
    executed = papermill.execute_notebook(source, None, parameters, cwd=source.parent, progress_bar=sys.stderr.isatty())
    if destination is None:
        return
    executed.metadata = original.metadata
    for number, cell in enumerate(executed.cells):
        cell.id = f"cell-{number:02}"
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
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
    values = read_params(arguments.params).get("notebooks", {})
    os.environ[PUBLISH] = "1"
    try:
        for name in [Path(name).stem for name in arguments.names] or values:
            source, parameters = root / "notebooks" / f"{name}.ipynb", values.get(name) or {}
            print(source.name, file=sys.stderr)
            if not arguments.figures:
                execute(source, root / "results" / "notebooks" / source.name, parameters)
            elif "live" in papermill.inspect_notebook(source):  # The others draw nothing from the records.
                execute(source, None, parameters | {"live": False})
    except (ValueError, papermill.PapermillExecutionError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
