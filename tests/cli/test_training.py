"""`train`, `predict` and `adjust`, on the UCI handwritten digits that scikit-learn ships."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from mipll import losses
from mipll.cli.train import _LOSSES
from mipll.io import scores
from mipll.models.saved import SavedModel

PIXELS, LABELS = load_digits(n_class=3, return_X_y=True)
PAIRS = np.random.default_rng(0).integers(400, size=(300, 2))
SUMS = LABELS[PAIRS].sum(1)
TASK = ("sum:2", "--classes", 3)
CAROT_INPUT = "id,a,b\n007,0.9,0.1\n8,0.6,0.4\n9,0.55,0.45\n"


@pytest.fixture
def features(mipll):
    np.savez("pairs.npz", x=PIXELS[PAIRS] + np.random.default_rng(0).normal(0, 0.5, (300, 2, 64)), s=SUMS)
    np.save("new.npy", PIXELS[400:])


@pytest.fixture
def images(mipll):
    for folder in ("data/seen", "new"):
        Path(folder).mkdir(parents=True)
    for at, image in enumerate((PIXELS * 15).astype(np.uint8).reshape(-1, 8, 8)[:450]):
        Image.fromarray(image).save(f"{'data/seen' if at < 400 else 'new'}/{at}.png")
    rows = [f"{at};seen/{a}.png;seen\\{b}.png;{s},0\n" for at, ((a, b), s) in enumerate(zip(PAIRS, SUMS, strict=True))]
    Path("data/pairs.csv").write_text("id;left;right;Target\n" + "".join(rows))


def accuracy(result, labels):
    return np.mean(np.array(result["labels"], dtype=int) == labels)


@pytest.mark.parametrize("mitigation", ["none", "recipe", "oversample", "lp", "projection", "records"])
def test_every_mitigation_learns_the_hidden_labels(mipll, features, mitigation):
    result = mipll.json("train", *TASK, "pairs.npz", "--epochs", 10, "--mitigation", mitigation)
    assert (result["samples"], result["held_out_samples"]) == (270, 30)
    assert accuracy(mipll.json("predict", "model.safetensors", "new.npy"), LABELS[400:]) > 0.8


def test_every_loss_is_offered_and_changes_the_training(mipll, features):
    names = [name.removesuffix("_loss") for name in losses.__all__]
    assert all(name in _LOSSES for name in names)
    final = [
        mipll.json("train", *TASK, "pairs.npz", "--force", "--epochs", 2, "--loss", name)["loss"]
        for name in [*names, "top_2"]
    ]
    assert np.isfinite(final).all() and len(set(final)) > len(names) - 3


def test_the_seed_fixes_the_model(mipll, features):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        mipll.ok("train", *TASK, "pairs.npz", "--epochs", 1, "--augment", "--seed", seed, "-o", f"{name}.safetensors")
    a, b, c = (Path(f"{name}.safetensors").read_bytes() for name in "abc")
    assert a == b != c


def test_images_from_training_to_adjustment(mipll, images, write):
    result = mipll.json("train", *TASK, "data/pairs.csv", "--epochs", 12, "--learning-rate", 0.003, "--device", "cpu")
    assert (result["architecture"], result["input_shape"]) == ("convnet", [1, 8, 8])
    folder = mipll.json("predict", "model.safetensors", "new", "-o", "scores.csv")
    assert accuracy(folder, LABELS[400:450]) > 0.8
    table = write("list.csv", "image\nnew/401.png\nnew/400.png\nnew/401.png\n")
    listed = mipll.json("predict", "model.safetensors", table, "new/402.png")
    np.testing.assert_allclose(listed["probabilities"], np.array(folder["probabilities"])[[1, 0, 1, 2]], atol=1e-5)
    write("ratios.json", mipll.ok("ratios", *TASK, "data/pairs.csv", "--bootstrap", 0, "--json").out)
    assert mipll.ok("adjust", "scores.csv", "--ratios", "ratios.json").out.startswith(
        "input,label,p_0,p_1,p_2\nnew/400"
    )
    assert "also an input" in mipll.error("predict", "model.safetensors", table, "-o", table)
    assert "also an input" in mipll.error("adjust", "scores.csv", "--ratios", "uniform", "-o", "scores.csv")

    (path := Path(f"data/seen/{PAIRS[0, 1]}.png")).write_text("not an image")
    Path("model.safetensors").unlink()
    assert "row 2, column 'right'" in mipll.error("train", *TASK, "data/pairs.csv")
    path.unlink()
    assert f"row 2, column 'right': there is no image {path}" in mipll.error("train", *TASK, "data/pairs.csv")
    assert "σ reads 3 inputs" in mipll.error("train", "sum:3", "data/pairs.csv")


def test_several_classifiers(mipll, features):
    mipll.ok("train", "weighted:1,1", "--classes", 3, "--classifiers", "0,1", "pairs.npz", "--epochs", 10)
    assert "--classifier" in mipll.error("predict", "model.safetensors", "new.npy")
    assert accuracy(mipll.json("predict", "model.safetensors", "new.npy", "--classifier", 1), LABELS[400:]) > 0.8


def test_a_rare_class_in_large_bags(mipll):
    bags, positive = np.random.default_rng(0).normal(size=(200, 128, 4)), np.arange(200) % 2
    bags[:, 5] += 5 * positive[:, None]
    np.savez("bags.npz", x=bags, s=positive)
    np.save("new.npy", np.concatenate([bags[::2, 0], bags[1::2, 5]]))
    assert "guessing" not in mipll.ok("train", "max:128", "bags.npz", "--classes", 2).err
    assert accuracy(mipll.json("predict", "model.safetensors", "new.npy"), np.arange(200) >= 100) > 0.95


def test_results_that_are_not_their_own_places(mipll):
    random = np.random.default_rng(0)
    hidden = random.integers(3, size=(300, 2))
    np.savez("pairs.npz", x=np.eye(3)[hidden] + random.normal(0, 0.1, (300, 2, 3)), s=hidden @ [10, -0.5])
    assert mipll.json("train", "weighted:10,-0.5", "pairs.npz", "--classes", 3)["held_out_partial_accuracy"] == 1


def test_labels_that_depend_on_each_other_are_reported(mipll):
    random = np.random.default_rng(0)
    hidden = np.array([(0, 0), (0, 1), (2, 3), (2, 4)])[random.integers(4, size=400)]
    np.savez("pairs.npz", x=np.eye(5)[hidden] + random.normal(0, 0.05, (400, 2, 5)), s=hidden.sum(1))
    result = mipll.json("train", "sum:2", "pairs.npz", "--classes", 5)
    assert result["shortcuts"]["independent"] is False and "depend on each other" in " ".join(result["warnings"])


def test_an_estimated_ratio_of_0_bans_no_class(mipll, write):
    hidden = np.random.default_rng(0).integers(10, size=(110, 2))
    hidden = hidden[hidden.max(1) > 0][:100]
    write(
        "r.json", mipll.ok("ratios", "max:2", write("s.csv", "s\n" + "\n".join(map(str, hidden.max(1)))), "--json").out
    )
    np.save("p.npy", 0.001 + 0.99 * np.eye(10)[hidden.ravel()])
    for method in ("carot", "logit"):
        assert accuracy(mipll.json("adjust", "p.npy", "--ratios", "r.json", "--method", method), hidden.ravel()) == 1


def test_a_model_that_only_guesses_says_so(mipll):
    random = np.random.default_rng(0)
    np.savez("noise.npz", x=random.normal(size=(300, 2, 20)), s=random.integers(2, size=(300, 2)).max(1))
    assert "no better than guessing" in mipll.ok("train", "max:2", "noise.npz", "--classes", 2).err


@pytest.mark.parametrize("offset", [0, 1e12])
def test_features_on_an_offset_and_rounding_beside_them(mipll, offset):
    random = np.random.default_rng(0)
    hidden = random.integers(2, size=(400, 2))
    signal = offset + hidden + random.normal(0, 0.1, hidden.shape)
    # Both are constant but for rounding, which differs in the new inputs.
    ones = np.nextafter(np.float32(1), random.integers(3, size=hidden.shape, dtype=np.int8))
    x = np.stack([signal, ones, random.choice([0, 0.1 + 0.2 - 0.3], hidden.shape)], axis=2)
    np.savez("pairs.npz", x=x, s=hidden.sum(1))
    np.save("new.npy", x[:, 0] + [0, 1e-5, 1e-7])
    mipll.ok("train", "sum:2", "pairs.npz", "--classes", 2, "--epochs", 10)
    assert accuracy(mipll.json("predict", "model.safetensors", "new.npy"), hidden[:, 0]) == 1


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"x": np.zeros((2, 3, 4))}, [], "must have shape [2, 2, features]"),
        ({"x": np.array([[[0], [0]], [[0], [np.nan]]])}, [], "sample 1: a feature is NaN"),
        ({"s": np.array([1, 7])}, [], "sample 1: σ cannot produce '7'"),
        ({"s": np.array([1, None])}, [], "objects are never loaded"),
        ({}, ["--loss", "hinge"], "there is no loss 'hinge'"),
        ({}, ["--loss", "em", "--mitigation", "recipe"], "leave out --loss"),
        ({}, ["-o", "model.pt"], "must end in .safetensors"),
    ],
)
def test_faulty_training(mipll, arrays, options, message):
    np.savez("bad.npz", **{"x": np.zeros((2, 2, 4)), "s": np.array([1.0, 2.0]), **arrays})
    assert message in mipll.error("train", *TASK, "bad.npz", *options)


def test_class_names_stay_text_in_csv(mipll, features):
    names = ["=1+1", 'é, "x"', "-"]
    SavedModel.untrained([64], [names]).save("model.safetensors")
    mipll.ok("predict", "model.safetensors", "new.npy", "-o", "scores.csv")
    mipll.ok("adjust", "scores.csv", "--ratios", "uniform", "--tau", 1000, "--eta", 0.1, "-o", "adjusted.csv")
    with Path("adjusted.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["input", "label", *(f"p_{name}" for name in names)]
    assert {row[1] for row in rows} == {"'=1+1", 'é, "x"', "'-"}


def test_adjust_gives_the_known_answers(mipll, write, monkeypatch):
    monkeypatch.setattr(scores, "_BLOCK_CELLS", 4)
    arguments = ("adjust", write("p.csv", CAROT_INPUT), "--keep", "ID", "--ratios", f"{1 / 3},{2 / 3}")
    rows = list(csv.DictReader(io.StringIO(mipll.ok(*arguments).out)))
    assert [(row["id"], row["label"]) for row in rows] == [("007", "a"), ("8", "b"), ("9", "b")]
    assert [float(row["p_a"]) for row in rows] == pytest.approx([0.804179, 0.406335, 0.358029], abs=1e-6)
    assert mipll.json(*arguments, "--method", "logit")["probabilities"][1] == [0.75, 0.25]
    np.save("logits.npy", np.log([[0.9, 0.1], [0.6, 0.4], [0.55, 0.45]]) + 5)
    assert mipll.json("adjust", "logits.npy", "--logits", *arguments[-2:])["probabilities"][0][0] == 0.804179
    assert "--keep" in mipll.error("adjust", write("q.csv", CAROT_INPUT.replace("id", "age")), *arguments[-2:])


@pytest.mark.parametrize("method", ["carot", "logit"])
def test_adjust_with_zeros(mipll, write, method):
    result = mipll.json("adjust", write("p.csv", "a,b\n1,0\n0.5,0.5\n"), "--ratios", "0,1", "--method", method)
    assert result["probabilities"] == [[1, 0], [0, 1]]


def test_a_failed_write_keeps_the_old_file(mipll, write, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(scores, "_spelled", full)
    arguments = (write("p.csv", CAROT_INPUT), "--keep", "id", "--ratios", "uniform", "-o", write("out.csv", "earlier"))
    assert "out.csv: No space left" in mipll.error("adjust", *arguments)
