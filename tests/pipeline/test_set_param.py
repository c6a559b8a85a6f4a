"""Every `dvc exp run -S …` of the docs, run by DVC itself on the real params.yaml."""

import re
import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import yaml
from dvc.cli import main as dvc
from dvc.utils.hydra import to_hydra_overrides

from mipll.experiments import plan
from mipll.grids import load_grids, read_params
from mipll.report import notebook

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "notebooks/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
COMMANDS = [shlex.split(line, comments=True) for line in re.findall(r"dvc exp run [^`\n]*-S [^`\n]*", TEXT)]


def overrides(command):
    return [value for option, value in pairwise(command) if option == "-S"]


def test_every_example_is_found():
    assert sum(len(overrides(command)) for command in COMMANDS) == len(re.findall(r"[\s`]-S \S*=", TEXT)) > 0


def test_the_examples_set_values_that_the_stages_accept(tmp_path, monkeypatch):
    """One quick stage stands in for the pipeline, and the values that it gets are checked as the real stages would."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / ".dvc/tmp/site"))
    Path(".dvc").mkdir()
    for name in ("params.yaml", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(ROOT / name, name)
    stage = {"cmd": "cp params.yaml used.yaml", "deps": ["params.yaml"]}
    Path("dvc.yaml").write_text(yaml.dump({"stages": {"copy": stage}}))
    for step in ("init", "config user.name Test", "config user.email test@example.org", "add .", "commit -m start"):
        subprocess.run(["git", *step.split()], check=True, capture_output=True)

    command = [word for each in COMMANDS for word in each[3:]]  # Starting DVC takes seconds, so they share one run.
    assert dvc(["exp", "run", *command]) == 0

    for override in overrides(command):
        key, _, value = override.removeprefix("+").partition("=")
        held = read_params(Path("used.yaml"))
        for part in key.split("."):
            held = held[part]
        assert held == yaml.safe_load(value)
    before = load_grids(ROOT / "params.yaml")
    for name, grid in load_grids(Path("used.yaml")).items():
        assert grid == before[name] or plan.runs(grid) != plan.runs(before[name])
    for name, values in notebook.configured(Path("used.yaml"), ROOT / "notebooks").items():
        notebook.with_parameters(ROOT / "notebooks" / f"{name}.ipynb", values)


def test_dvc_can_name_every_key_of_the_parameters():
    def keys(entries, prefix):
        for key, value in entries.items():
            yield from keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key}"]

    paths = list(keys(read_params(ROOT / "params.yaml"), ""))
    assert [each.key_or_group for each in to_hydra_overrides([f"{path}=1" for path in paths])] == paths
