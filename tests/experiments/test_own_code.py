"""A comparison of one's own, as docs/guides/own-method.md describes it."""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from mipll import compare
from mipll.datasets import data_folder
from mipll.experiments import plan
from mipll.experiments.runner import run_grid
from mipll.grids import Grid

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/guides/own-method.md").read_text()
TINY = {"samples": 64, "epochs": 2, "validation_samples": 16, "test_samples": 100}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Return a function that compares a grid in a scratch project, and gives its table."""
    monkeypatch.setenv("MIPLL_DATA", str(data_folder()))
    shutil.copytree(ROOT / "own", tmp_path / "own")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(grid):
        Path("params.yaml").write_text(yaml.dump({"mine": grid}))
        monkeypatch.setattr(sys, "argv", ["compare", "mine", "--jobs", "1"])
        compare.main()
        return pd.read_csv("comparisons/mine.csv").query("test_time == 'none'").reset_index(drop=True)

    return run


def documented(name):
    (grid,) = (
        grids[name] for text in re.findall("```yaml\n(.*?)```", PAGE, re.S) if name in (grids := yaml.safe_load(text))
    )
    return grid


def test_the_documented_comparison_gives_a_table_by_seed_latex_and_a_column_wide_figure(project):
    grid = documented("example")
    assert grid == yaml.safe_load((ROOT / "params.yaml").read_text())["example"]
    table = project(grid | {"settings": grid["settings"] | TINY, "vary": {"seed": [0, 1]}})
    labels = ["baseline (SL)", "exact loss", "focal (gamma = 2)", "soft_then_hard (share = 0.5)"]
    assert (table["label"].unique().tolist(), table["seed"].value_counts().to_dict()) == (labels, {0: 4, 1: 4})
    own = 100 * table[table["label"] == labels[3]]["accuracy"]
    assert (
        rf"soft\_then\_hard (share = 0.5) & none & 2 & {own.mean():.1f} $\pm$ {own.std():.1f}"
        in Path("comparisons/mine.tex").read_text()
    )
    assert b"/MediaBox [ 0 0 244.8 " in Path("comparisons/mine.pdf").read_bytes()


def test_own_data_and_networks_train_and_a_hyperparameter_arrives(project):
    grid = documented("small")
    cases = [{"training": "exact"}, *({"loss": {"use": "own/example.py:focal", "gamma": gamma}} for gamma in (0, 8))]
    table = project(grid | {"settings": grid["settings"] | {"epochs": 10}, "vary": {"seed": [0]}, "cases": cases})
    exact, same, other = table["accuracy"]
    assert exact == same != other
    assert exact > 0.5


def test_an_edit_retrains_only_the_runs_that_use_the_file(project):
    settings = TINY | {"arity": 2, "seed": 0}
    grid = {
        "experiment": "imbalance",
        "settings": settings,
        "cases": [{"training": "exact"}, {"loss": "own/mine.py:loss"}],
    }
    Path("own/mine.py").write_text("from mipll import semantic_loss as loss")
    before, stored = project(grid), {path: path.stat().st_mtime_ns for path in Path("results/store").rglob("*.json")}
    assert before["accuracy"].nunique() == 1
    Path("own/mine.py").write_text("def loss(logits, targets, sigma): return logits[..., 3].sum(1).neg()")
    after = project(grid)
    assert (after["code"] == before["code"]).tolist() == [True, False]
    assert after["mean_per_class"][1] == pytest.approx(0.1, abs=0.02)
    assert all(path.stat().st_mtime_ns == time for path, time in stored.items())


def test_a_comparison_shows_each_methods_real_epochs_and_every_test_time_method(project, capsys):
    Path("own/mine.py").write_text(
        "from mipll.training.methods import plain\n"
        "def thrice(*parts, **options):\n    for _ in range(3): plain(*parts, **options)"
    )
    settings = TINY | {"arity": 2, "seed": 0, "benchmark": "own/example.py:small_digits"}
    methods = ["SL", "SL(control)", "own/mine.py:thrice"]
    table = project({"experiment": "imbalance", "settings": settings, "vary": {"training": methods}})
    assert table["epochs"].tolist() == [2, 4, 6]
    summary = pd.read_csv("comparisons/mine_summary.csv")
    assert summary["test_time"].tolist() == ["none", "LA", "CAROT", "CAROT(true)"] * 3
    assert "not trained for equally many epochs" in capsys.readouterr().out


READER = """
import functools, subprocess
from dataclasses import dataclass
from pathlib import Path
from mipll.records import NO_DATA, Outcome

@dataclass(frozen=True)
class Settings:
    seed: int

def data_checksum(settings):
    return NO_DATA

def run(settings, cache):
    with Path("calls.log").open("a") as log:
        log.write("x")
    return Outcome({"value": float(cache.get("shared by the seeds", read))}, NO_DATA)
"""


@pytest.mark.parametrize("tier", ["core", "full"])
@pytest.mark.parametrize(
    ("file", "reader"),
    [
        ("own/rules.pl", "TEXT = Path('own/rules.pl').read_text()\nread = lambda: TEXT"),
        ("own/tables/a.csv", "read = lambda: subprocess.check_output(['cat', 'own/tables/a.csv'], text=True)"),
        ("own/rules.pl", "from sibling import TEXT\nread = lambda: TEXT"),
        ("tables/a.csv", "read = functools.cache(Path('tables/a.csv').read_text)"),
        ("../{name}.csv", "read = Path('../{name}.csv').read_text"),
    ],
    ids=["on import", "by another program", "by a sibling module", "once, outside own", "outside the project"],
)
def test_a_run_depends_on_every_file_of_the_users_that_it_reads(project, tmp_path, file, reader, tier):
    file, reader = Path(file.format(name=tmp_path.name)), reader.format(name=tmp_path.name)
    file.parent.mkdir(exist_ok=True)
    Path("own/reader.py").write_text(READER + reader)
    Path("own/sibling.py").write_text("TEXT = open('own/rules.pl').read()")
    grid = {"experiment": "own/reader.py", "tier": tier, "vary": {"seed": [0, 1]}}

    def values():
        records = run_grid(Grid(name="mine", **grid), tmp_path / "results", jobs=1)
        return [record.measurements["value"] for record in records], len(Path("calls.log").read_text())

    file.write_text("1")
    assert values() == ([1, 1], 2)
    Path("unread.csv").write_text("9")
    assert values() == ([1, 1], 2)
    file.write_text("22")
    assert values() == values() == ([22, 22], 4)


def test_code_outside_own_depends_on_a_file_under_own_that_python_does_not_open(project, tmp_path):
    Path("reader.py").write_text(READER + "read = lambda: subprocess.check_output(['cat', 'own/a.csv'], text=True)")
    for value in (1, 22):
        Path("own/a.csv").write_text(str(value))
        (record,) = run_grid(
            Grid(name="mine", experiment="reader.py", vary={"seed": [0]}), tmp_path / "results", jobs=1
        )
        assert record.measurements["value"] == value


@pytest.mark.parametrize(
    ("reader", "staged", "message"),
    [
        ("read = Path('a.csv').read_text", True, r"DVC would miss an edit to .*a\.csv"),
        ("read = lambda: Path('own/output.txt').write_text('1')", False, "own changed while the grid ran"),
    ],
)
def test_files_that_would_mix_old_and_new_results_are_refused(project, tmp_path, reader, staged, message):
    Path("a.csv").write_text("1")
    Path("own/reader.py").write_text(READER + reader)
    grid = Grid(name="mine", experiment="own/reader.py", vary={"seed": [0, 1]}, staged=staged)
    with pytest.raises(ValueError, match=message):
        run_grid(grid, tmp_path / "results", jobs=1)


@pytest.mark.parametrize("tier", ["core", "full"])
def test_the_documented_experiment_is_one_module_and_one_grid_and_never_reuses_results_after_an_edit(project, tier):
    (source,) = re.findall('```python title="own/guessing.py"\n(.*?)```', PAGE, re.S)
    Path("own/guessing.py").write_text(source)
    grid = documented("guessing") | {"tier": tier}
    assert project(grid).groupby("arity")["accuracy"].mean().tolist() == pytest.approx([0.19, 0.271], abs=0.02)
    Path("own/guessing.py").write_text(source.replace("== 9", "!= 9"))
    assert project(grid).groupby("arity")["accuracy"].mean().tolist() == pytest.approx([0.81, 0.729], abs=0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"loss": "own/missing.py:f"}, "no file"),
        ({"loss": "own/example.py:focl"}, "names no function"),
        ({"loss": {"use": "own/example.py:focal", "gama": 1}}, "gama"),
        ({"loss": {"gamma": 1}}, "under `use`"),
        ({"loss": "semantic", "training": "SL"}, "not both"),
        ({"loss": "semantic", "network": "resnet"}, "FILE.py:NAME"),
        ({"loss": "elsewhere.py:focal"}, "DVC would miss"),
    ],
)
def test_a_mistake_is_named_before_any_training(project, change, cause):
    shutil.copy("own/example.py", "elsewhere.py")
    with pytest.raises(ValueError, match=cause):
        plan.runs(Grid(name="mine", experiment="imbalance", settings={"arity": 2, "seed": 0} | change, staged=True))
