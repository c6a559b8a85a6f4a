"""Run a notebook with papermill and its parameters from params.yaml, and publish what it shows."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml
from traitlets.config import Config

from mipll.files import project_root, write_text
from mipll.report.outputs import PUBLISH


def execute(source: Path, destination: Path, parameters: dict[str, Any]) -> None:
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
    with tempfile.TemporaryDirectory() as sockets:
        # Sockets in a private folder: no other user can reach the kernel, and no two kernels race for a port.
        config = Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/kernel"})
        executed = papermill.execute_notebook(
            source, None, parameters, cwd=source.parent, progress_bar=sys.stderr.isatty(), config=config
        )
    executed.metadata = original.metadata
    for number, cell in enumerate(executed.cells):
        cell.id = f"cell-{number:02}"
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
    write_text(destination, nbformat.writes(executed) + "\n")


def main() -> None:
    root = project_root()
    parser = argparse.ArgumentParser(prog="python -m mipll.report.notebook", description=__doc__)
    parser.add_argument("name", help="a notebook in notebooks/, such as 01_sum2")
    parser.add_argument("--params", type=Path, default=root / "params.yaml", help="holds its values under notebooks:")
    arguments = parser.parse_args()
    name = Path(arguments.name).stem
    parameters = yaml.safe_load(arguments.params.read_bytes()).get("notebooks", {}).get(name) or {}
    os.environ[PUBLISH] = "1"
    try:
        execute(root / "notebooks" / f"{name}.ipynb", root / "results" / "notebooks" / f"{name}.ipynb", parameters)
    except (ValueError, papermill.PapermillExecutionError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
