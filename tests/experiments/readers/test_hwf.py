import json

import numpy as np
import pytest
from PIL import Image

from mipll.datasets import DataError, data_folder
from mipll.experiments.readers import hwf


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A folder in HWF.zip's layout, whose images are flat greys. One test image repeats a training image."""
    monkeypatch.setenv("MIPLL_DATA", str(tmp_path))
    folder = tmp_path / "hwf"
    greys = {"1/a.jpg": 10, "div/b.jpg": 60, "2/c.jpg": 110, "2/d.jpg": 110, "9/e.jpg": 160}
    for name, grey in greys.items():
        path = folder / "Handwritten_Math_Symbols" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (45, 45), grey).save(path)
    train = [{"expr": "1/2", "img_paths": list(greys)[:3]}, {"expr": "1", "img_paths": ["1/a.jpg"]}]
    test = [{"expr": "2", "img_paths": ["2/d.jpg"]}, {"expr": "9", "img_paths": ["9/e.jpg"]}]
    (folder / "expr_train.json").write_text(json.dumps(train))
    (folder / "expr_test.json").write_text(json.dumps(test), encoding="utf-8-sig")
    return folder


def test_reads_each_symbol_once_with_its_label_and_bright_ink(release):
    data = hwf.load()
    assert data.train.images.shape == (3, 1, 45, 45)
    assert dict(zip(data.train.labels.tolist(), data.train.images[:, 0, 0, 0].tolist(), strict=True)) == {
        0: 245,
        12: 195,
        1: 145,
    }
    assert data.test.labels.tolist() == [1, 8]
    assert hwf.load_formulas().train[:, :4].tolist() == [[0, 2, 1, -1], [0, -1, -1, -1]]


def test_the_distinct_split_shares_no_image(release):
    data = hwf.load(distinct=True)
    assert sorted(grey for split in data[:2] for grey in split.images[:, 0, 0, 0].tolist()) == [95, 145, 195, 245]
    assert data.checksum != hwf.load().checksum


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "expr_test.json").unlink(), "expr_test.json"),
        (lambda folder: (folder / "expr_test.json").write_text('[{"expr": "0", "img_paths": ["x"]}]'), "symbol '0'"),
        (lambda folder: Image.new("L", (9, 9)).save(folder / "Handwritten_Math_Symbols/1/a.jpg"), "9×9"),
        (lambda folder: np.savez(folder / "hwf.npz", **dict.fromkeys(hwf.SHA256, np.zeros(1))), "corrupt"),
        (lambda folder: (folder / "hwf.npz").write_bytes(b"PK\x03\x04cut short"), "HWF.zip"),
    ],
)
def test_damage_is_an_error_that_names_it(release, damage, cause):
    damage(release)
    with pytest.raises(DataError, match=cause):
        hwf.load()


@pytest.mark.skipif(not (data_folder() / "hwf" / "hwf.npz").exists(), reason="needs HWF")
def test_the_real_data_has_20758_distinct_images():
    data = hwf.load(distinct=True)
    assert len(data.train.labels) + len(data.test.labels) == 20_758
    assert len(data.test.labels.unique()) == 13
