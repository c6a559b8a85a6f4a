"""The saved-model format. model_format_1.safetensors is a promise: it is never written again."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from sklearn.datasets import load_digits

from mipll.models.saved import SavedModel
from mipll.training import predict

FIXTURE = Path(__file__).with_name("model_format_1.safetensors")


def test_a_format_1_file_still_reads_digits():
    """It was trained by `mipll train sum:2` on pairs from the first 400 of these UCI digits."""
    model = SavedModel.load(FIXTURE)
    assert (model.architecture, model.input_shape, model.names) == ("perceptron", (64,), (("zero", "one", "two"),))
    pixels, labels = load_digits(n_class=3, return_X_y=True)
    logits = predict(model.networks[0], torch.tensor(pixels[400:], dtype=torch.float32))
    assert np.mean(logits.argmax(1).numpy() == labels[400:]) > 0.9


@pytest.mark.parametrize(
    ("shape", "layers"),
    [
        ([1, 28, 28], {"features.0.first": 150, "features.0.second": 2400, "features.1": 30720, "features.3": 10080}),
        ([3, 12, 12], {"features.0": 432, "features.3": 4608, "features.8": 65536}),
    ],
)
def test_image_networks_keep_their_layers_and_come_back_alike(tmp_path, shape, layers):
    model, path = SavedModel.untrained(shape, [["a", "é"]]), tmp_path / "model.safetensors"
    model.save(path)
    stored = safetensors.numpy.load_file(path)
    assert {name: stored[f"0.{name}.weight"].size for name in layers} == layers and len(stored) == 2 * len(layers) + 2
    loaded, images = SavedModel.load(path), torch.rand(2, *shape).double()
    assert loaded.names == (("a", "é"),)
    assert torch.equal(loaded.networks[0].double()(images), model.networks[0].double()(images))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 5}, "Upgrade mipll"),
        ({"input_shape": [10**10]}, "damaged"),
        ({"architecture": "os.system"}, "damaged"),
    ],
)
def test_other_descriptions_are_refused(tmp_path, change, message):
    with safetensors.safe_open(FIXTURE, "np") as file:
        description = json.loads(file.metadata()["mipll"]) | change
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(FIXTURE), tmp_path / "m", {"mipll": json.dumps(description)}
    )
    with pytest.raises(ValueError, match=message):
        SavedModel.load(tmp_path / "m")


def test_pickles_and_cut_files_are_refused(tmp_path):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "pickle")
    (tmp_path / "cut").write_bytes(FIXTURE.read_bytes()[:-100])
    for name in ("pickle", "cut"):
        with pytest.raises(ValueError, match="not a model from `mipll train`"):
            SavedModel.load(tmp_path / name)
