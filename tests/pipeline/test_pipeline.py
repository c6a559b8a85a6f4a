"""The real dvc.yaml, run on a copy of the tree at tiny sizes."""

import compileall
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from mipll.datasets import data_folder, mnist
from mipll.grids import load_grids
from mipll.report.ledger import ORDER

ROOT = Path(__file__).parents[2]


def merged(base, overrides):
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: merged(base.get(key), value) for key, value in overrides.items()}


class Scratch:
    def __init__(self, root):
        self.root = root
        self.environment = os.environ | {
            "MIPLL_DATA": str(data_folder()),
            "PYTHONPATH": str(root / "lib"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_SITE_CACHE_DIR": str(root / ".dvc" / "tmp" / "site"),
            "LOKY_MAX_CPU_COUNT": "1",  # tiny runs take less time than starting a worker
        }

    def run(self, *command, succeeds=True):
        result = subprocess.run(command, cwd=self.root, env=self.environment, capture_output=True, text=True)
        assert (result.returncode == 0) == succeeds, result.stdout[-3000:] + result.stderr[-3000:]
        return result.stdout

    def stale_stages(self):
        return set(json.loads(self.run("dvc", "status", "--json")))

    @contextmanager
    def edited(self, name, edit):
        path = self.root / name
        original = path.read_text()
        path.write_text(edit(original))
        try:
            yield
        finally:
            path.write_text(original)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    mnist.load()
    root = tmp_path_factory.mktemp("pipeline")
    full = [f"results/records/{name}" for name, grid in load_grids(ROOT / "params.yaml").items() if grid.tier == "full"]
    for folder in ("lib", "notebooks", "data", "docs", "own", "results/benchmarks", *full):
        if (ROOT / folder).is_dir():
            shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("raw"))
    (root / ".dvc").mkdir()
    for name in ("README.md", "dvc.yaml", "constraints.txt", ".dvc/config", ".dvcignore", ".gitignore"):
        shutil.copy(ROOT / name, root / name)
    params, tiny = (
        yaml.safe_load(path.read_text()) for path in (ROOT / "params.yaml", Path(__file__).with_name("tiny.yaml"))
    )
    live = [path for path in ROOT.glob("notebooks/*.ipynb") if '"live = True' in path.read_text()]
    params = merged(params, {"notebooks": {path.stem.partition("_")[2]: {"live": False} for path in live}})
    (root / "params.yaml").write_text(yaml.dump(merged(params, tiny), sort_keys=False))
    compileall.compile_dir(root / "lib", quiet=1)  # Otherwise each stage may compile the library for itself.
    scratch = Scratch(root)
    scratch.run("git", "init", "--quiet")
    # Starting Python takes most of a tiny stage's time. So DVC runs one stage of each kind, and records the others.
    grids = [name for name, grid in load_grids(root / "params.yaml").items() if grid.tier == "core"]
    notebooks = sorted(path.stem for path in root.glob("notebooks/*.ipynb"))
    for kind, command, (first, *others) in (
        ("train", "experiments", grids),
        ("notebook", "report.notebook", notebooks),
    ):
        scratch.run("dvc", "repro", "--single-item", f"{kind}@{first}")
        scratch.run("python", "-m", f"mipll.{command}", *others)
        scratch.run("dvc", "commit", "--force", kind)
    scratch.run("dvc", "repro")
    return scratch


def test_the_pipeline_judges_every_claim_and_writes_the_committed_figures(scratch):
    ledger = json.loads((scratch.root / "results/claims.json").read_text())
    assert tuple(claim["id"] for claim in ledger["claims"]) == ORDER
    for folder in ("results/figures", "results/tables"):
        assert {path.name for path in (scratch.root / folder).iterdir()} == {
            path.name for path in (ROOT / folder).iterdir()
        }


def test_a_second_run_has_nothing_to_do(scratch):
    assert scratch.stale_stages() == set()


def test_a_parameter_retrains_only_its_own_grid(scratch):
    def edit(text):
        return yaml.dump(merged(yaml.safe_load(text), {"core": {"max2": {"settings": {"epochs": 4}}}}))

    with scratch.edited("params.yaml", edit):
        assert {stage for stage in scratch.stale_stages() if stage.startswith("train")} == {"train@max2"}


def test_dvc_shows_each_claims_number(scratch):
    shown = json.loads(scratch.run("dvc", "metrics", "show", "--json"))[""]["data"]["results/metrics.json"]["data"]
    # That claim compares a full-tier grid with a core one, which is tiny here, and so it is withheld.
    assert list(shown) == [name for name in ORDER if name != "max2-uniform-digits"]
    assert (
        shown["sum2-learnable"]
        == json.loads((scratch.root / "results/claims/sum2-learnable.json").read_text())["number"]
    )


def test_a_plot_change_retrains_nothing(scratch):
    with scratch.edited("lib/mipll/report/style.py", lambda text: text + "# restyled\n"):
        stale = scratch.stale_stages()
    assert "notebook@07_max2" in stale
    assert not any(stage.startswith("train") for stage in stale)


def test_nbval_fails_when_a_result_is_wrong(scratch):
    def edit(text):
        record = json.loads(text)
        record["measurements"]["history"][-1]["accuracy"] += 0.1
        return json.dumps(record)

    with scratch.edited(next((scratch.root / "results/records/sum2").glob("*.json")), edit):
        output = scratch.run(
            "pytest", "--nbval", "--nbval-current-env", "results/notebooks/01_sum2.ipynb", succeeds=False
        )
    assert "Cell outputs differ" in output
    assert " passed" in output
