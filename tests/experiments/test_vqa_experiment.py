import pickle

import pytest

from mipll.datasets import DataError
from mipll.experiments import plan, vqa
from mipll.experiments.runner import run_grid
from mipll.files import project_root
from mipll.grids import Grid, load_grids
from mipll.report.tables import load_records
from mipll.report.vqa import DATALOG, RANDOM, mean_recall, recall_rows
from tests.vqa import release

SETTINGS = {"seed": 0, "data": "official", "epochs": 3, "batch_size": 2, "learning_rate": 0.01, "width": 8}


@pytest.fixture
def official(tmp_path, monkeypatch):
    monkeypatch.setenv("MIPLL_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    vqa.experiment._benchmark.cache_clear()
    return release.write(tmp_path / "vqar")


def test_the_official_stage_runs_every_system_on_the_release_format(official, tmp_path):
    cases = [
        *({"system": system} for system in vqa.experiment.CHOICES["system"]),
        {"system": "datalog", "label_epochs": 1},
    ]
    run_grid(
        Grid(name="vqa", experiment="vqa", tier="full", settings=SETTINGS, cases=cases), tmp_path / "results", jobs=1
    )
    recall = mean_recall(load_records("vqa"), k=1)
    assert recall.shape == (7, 5)
    assert recall.loc[RANDOM].tolist() == pytest.approx([100 / 3] * 5)
    assert recall.loc[DATALOG, 2] == 100


def test_a_bad_question_is_named(official):
    task = release.task(3, 2)
    task["question"]["clauses"][1]["function"] = "Count"
    (official / "dataset" / "task_list" / "val_tasks.pkl").write_bytes(pickle.dumps([task]))
    with pytest.raises(DataError, match=r"Question 3_2 of .*val_tasks.*'Count'"):
        vqa.run(vqa.Settings(system="datalog", **SETTINGS), None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"system": "lxmert"}, "no system 'lxmert'"), ({"system": "transformer", "label_epochs": 1}, "label_epochs")],
)
def test_refuses_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        vqa.Settings(**SETTINGS, **settings)


@pytest.mark.parametrize("grid", ["vqa_digits", "vqa_gqa"])
def test_each_system_uses_the_best_of_equally_many_validation_trials(grid):
    rows = recall_rows(load_records(f"{grid}_tuning")).query("scoring == 'model'")
    trials = rows.pivot_table("recall_at_5", "system", "learning_rate")
    assert trials.notna().all(axis=None)
    for settings in plan.runs(load_grids(project_root() / "params.yaml")[grid]).values():
        assert settings["learning_rate"] == trials.loc[settings["system"]].idxmax()
