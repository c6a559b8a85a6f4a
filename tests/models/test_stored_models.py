"""Models that earlier releases stored give their scores for good. The files in `stored_models` are never rewritten."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import torch

from mipll import Aggregate, estimators
from mipll.cli import run
from mipll.estimators import BagClassifier
from mipll.models.container import read_model, write_model
from mipll.models.saved import SavedModel

STORED = Path(__file__).parents[1] / "stored_models"
INPUTS = {
    "format_2_images": ["0.png", "1.png"],
    "format_2_features": ["features.npy"],
    "format_3_arrays": ["features.npy"],
    **{f"format_3_{name}": ["rows.csv"] for name in ("count", "own", "candidates", "shares")},
    "format_4_count": ["rows.csv"],
    **{f"format_4_{name}": ["counties.csv"] for name in ("shifted", "whole_bags", "total")},
}


def assert_same(path, stored, tolerance=2e-5):
    """A later release may add columns."""
    expected = pd.read_csv(stored)
    pd.testing.assert_frame_equal(pd.read_csv(path)[expected.columns], expected, atol=tolerance)


@pytest.mark.parametrize("name", INPUTS)
def test_a_stored_model_gives_its_scores(name, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    has_bags = Path(f"{name}.bags.csv").exists()
    outputs = ["-o", str(tmp_path / "scores.csv"), *(["--bag-output", str(tmp_path / "bags.csv")] if has_bags else [])]
    assert run(["predict", f"{name}.safetensors", *INPUTS[name], *outputs]) == 0
    assert_same(tmp_path / "scores.csv", f"{name}.scores.csv")
    if has_bags:
        assert_same(tmp_path / "bags.csv", f"{name}.bags.csv")


@pytest.mark.parametrize(
    ("name", "inputs"), [("media", ["media.csv"]), ("photos", ["0.png", "1.png", "2.png", "3.png", "deep.png"])]
)
def test_a_stored_model_of_a_backbone_gives_its_scores(name, inputs, tmp_path, monkeypatch):
    """Processors differ in whether they compute a backbone in bfloat16, hence the tolerance."""
    monkeypatch.chdir(STORED)
    monkeypatch.setenv("MIPLL_CACHE", str(tmp_path))
    assert run(["predict", f"format_3_{name}.safetensors", *inputs, "-o", str(tmp_path / "scores.csv")]) == 0
    assert_same(tmp_path / "scores.csv", f"format_3_{name}.scores.csv", 0.02)


@pytest.mark.parametrize("name", ["dumped_bags", "dumped_candidates"])
def test_an_estimator_that_skops_dumped_gives_its_scores_and_can_be_saved_anew(name, tmp_path):
    table = pd.read_csv(STORED / "frame.csv", parse_dates=["made"], dtype={"code": str})
    X = table if name == "dumped_bags" else table[["width", "depth"]].to_numpy()
    expected, model = pd.read_csv(STORED / f"{name}.scores.csv"), estimators.load(STORED / f"{name}.skops")
    model.save(tmp_path / "model")
    for each in (model, estimators.load(tmp_path / "model")):
        assert each.classes_.astype(str).tolist() == expected.columns.tolist()
        np.testing.assert_allclose(each.predict_proba(X), expected, atol=1e-5)


def test_a_file_names_no_class():
    with safetensors.safe_open(STORED / "format_4_count.safetensors", "np") as file:
        text = file.metadata()["mipll"]
    assert json.loads(text)["format"] == 4 and not any(word in text for word in ("mipll", "sklearn", "Blend"))


@pytest.mark.parametrize("name", ["format_2_features", "format_3_count", "format_4_count", "network"])
def test_a_model_whose_last_third_is_zeros_is_refused(name, tmp_path):
    if name == "network":
        SavedModel.untrained([8], [["a", "b"]]).save(tmp_path / "model")
    else:
        shutil.copy(STORED / f"{name}.safetensors", tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    (tmp_path / "model").write_bytes(content[: -(third := len(content) // 3)] + bytes(third))
    with pytest.raises(ValueError, match="is damaged"):
        (estimators.load if "count" in name else SavedModel.load)(tmp_path / "model")


@pytest.mark.parametrize("index", [10**9, 0])
def test_a_forged_tree_is_refused(tmp_path, index):
    description, arrays = read_model(STORED / "format_4_count.safetensors")
    children = next(each for each in arrays.values() if each.dtype == torch.int32 and each.ndim == 2)
    children[0, 0] = index
    write_model(tmp_path / "model", description, arrays)
    with pytest.raises(ValueError, match="a tree refers to a node"):
        estimators.load(tmp_path / "model")


def test_a_rule_of_the_users_is_saved_as_own(tmp_path):
    X, rule = np.arange(24.0)[:, None], Aggregate.from_fold(min, 1, 2)
    BagClassifier(rule, max_rounds=1).fit(X, X[:, 0] >= 12, groups=np.arange(24) // 2).save(tmp_path / "model")
    model = estimators.load(tmp_path / "model")
    assert model.rule == "own" == estimators.load(STORED / "format_3_own.safetensors").rule
    with pytest.raises(ValueError, match="does not hold your own rule"):
        model.predict_bags(X, np.arange(24) // 2)
    assert model.set_params(rule=rule).predict_bags(X, np.arange(24) // 12).tolist()[0] == 0
