"""dvc.yaml, the ledger and the README agree with the code and the records."""

import json
import re
from pathlib import Path

import nbformat
import pytest
import yaml
from pathspec import GitIgnoreSpec

from mipll.experiments import plan, provenance
from mipll.grids import load_grids
from mipll.report import ledger, notebook

ROOT = Path(__file__).parents[2]
GRIDS = load_grids(ROOT / "params.yaml")
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
VALUES = notebook.configured(ROOT / "params.yaml", ROOT / "notebooks")


def test_training_depends_on_the_folders_whose_hash_keys_the_store():
    declared = STAGES["train"]["do"]["deps"]
    hashed = {f"lib/mipll/{path.name}" for path in provenance.training_sources()}
    assert set(declared) == hashed | {"constraints.txt", "own"}


def test_every_notebook_is_a_stage():
    assert STAGES["notebook"]["foreach"] == list(VALUES) == [path.stem for path in NOTEBOOKS]


def test_the_lock_file_names_no_unknown_stage():
    members = {"train": [name for name, grid in GRIDS.items() if grid.staged], "notebook": list(VALUES)}
    known = {f"{stage}@{name}" for stage, names in members.items() for name in names} | set(STAGES) - set(members)
    assert set(yaml.load((ROOT / "dvc.lock").read_text(), yaml.CSafeLoader)["stages"]) <= known


def test_git_ignores_what_the_documented_commands_write():
    written = ["dvc_plots/index.html", "comparisons/example.csv", "mine/short.ipynb"]
    ignored = GitIgnoreSpec.from_lines((ROOT / ".gitignore").read_text().splitlines())
    assert list(ignored.match_files(written)) == written


def test_the_notebooks_readme_links_to_every_source_and_to_nothing_in_results():
    links = re.findall(r"\]\((.*?)\)", (ROOT / "notebooks/README.md").read_text())
    assert sorted(link for link in links if link.endswith(".ipynb")) == [path.name for path in NOTEBOOKS]
    assert not [link for link in links if "results/" in link]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_executed_copy_is_of_this_source_and_holds_no_warning(path):
    source = notebook.with_parameters(path, VALUES[path.stem])
    assert not any(cell.get("outputs") for cell in source.cells), "executed copies belong in results/notebooks"
    _notice, *own_cells = nbformat.read(ROOT / "results/notebooks" / path.name, as_version=4).cells
    assert [cell.source for cell in own_cells] == [cell.source for cell in source.cells]
    assert not [output for cell in own_cells for output in cell.get("outputs", ()) if output.get("name") == "stderr"]


@pytest.mark.parametrize("name", [name for name in GRIDS if any(ROOT.glob(f"results/records/{name}/*.json"))])
def test_the_committed_records_are_those_of_the_grid(name):
    grid = GRIDS[name]
    recorded = [record.settings for record in grid.records(ROOT / "results/records" / name)]
    assert recorded == list(plan.runs(grid).values())


def test_the_readme_and_the_ledger_show_the_notebooks_verdicts():
    for path, page in ledger.pages(ROOT).items():
        assert path.read_text() == page
    stored = json.loads((ROOT / "results/claims.json").read_text())
    assert stored == ledger.entries(ledger.collect(ROOT))
    assert stored["format"] == 1
    assert {tuple(claim) for claim in stored["claims"]} == {
        ("id", "claim", "published", "measured", "rule", "verdict", "evidence")
    }
