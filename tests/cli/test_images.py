"""Images keep their signal on the way to the network, and none is left out."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from mipll.io.image_files import ImageFile
from mipll.io.pixels import load_training_images
from mipll.io.samples import _in_order
from mipll.models.saved import SavedModel

PIXELS, LABELS = load_digits(n_class=2, return_X_y=True)
DIGITS = (PIXELS * 15).astype(np.uint8).reshape(-1, 8, 8)
FORMAT_1 = Path(__file__).with_name("format_1")


def with_hot_pixel(grey):
    counts = grey.astype(np.uint16) + 260
    counts[0, 0] = 65_535
    return counts


FORMS = {
    "white strokes": lambda grey: np.dstack([np.full_like(grey, 255)] * 3 + [grey]),
    "16 bits from 260 to 500": lambda grey: grey.astype(np.uint16) + 260,
    "hot pixel": with_hot_pixel,
    "floats": lambda grey: grey.astype(np.float32) / 1e5 - 3,
    "mask of 0 and 1": lambda grey: (grey > 120).astype(np.uint8),
}


def save(arrays, **options):
    paths = [Path(f"{at:03}.tif" if array.dtype.kind == "f" else f"{at:03}.png") for at, array in enumerate(arrays)]
    for path, array in zip(paths, arrays, strict=True):
        Image.fromarray(array).save(path, **options)
    return paths


def loaded(paths):
    return load_training_images([ImageFile("", Path(path)) for path in paths], None)[0].numpy()


def learned(mipll, arrays, labels):
    """Train on the sums of pairs of the first 100 images, and return the accuracy on the others."""
    paths = save(arrays)
    rows = [f"{paths[at]},{paths[at + 1]},{labels[at] + labels[at + 1]}\n" for at in range(0, 100, 2)]
    Path("pairs.csv").write_text("a,b,s\n" + "".join(rows))
    mipll.ok("train", "sum:2", "pairs.csv", "--classes", 2, "--batch-size", 8, "--epochs", 12)
    return np.mean(np.array(mipll.json("predict", "model.safetensors", *paths[100:])["labels"], int) == labels[100:])


@pytest.mark.parametrize("form", FORMS)
def test_digits_are_learned_in_any_form(mipll, form):
    order = np.random.default_rng(0).permutation(140)
    assert learned(mipll, list(map(FORMS[form], DIGITS[order])), LABELS[order]) > 0.9


def test_a_class_that_only_the_proportions_show(mipll):
    random = np.random.default_rng(0)
    labels, sides = random.integers(2, size=140), random.integers(10, 17, size=140)
    bars = [np.full((side, 5) if tall else (5, side), 200, np.uint8) for tall, side in zip(labels, sides, strict=True)]
    assert learned(mipll, bars, labels) == 1


@pytest.mark.parametrize(
    ("sizes", "shape"), [([(8, 8)] + [(40, 40)] * 9, (40, 40)), ([(20, 200)] * 2, (20, 200)), ([(300, 400)], (55, 74))]
)
def test_the_shape_suits_most_images(mipll, sizes, shape):
    assert loaded(save([np.zeros(size, np.uint8) for size in sizes])).shape[2:] == shape


def test_an_image_reads_alike_in_any_mode(mipll):
    grey = np.pad(DIGITS[0], ((0, 0), (0, 3)), constant_values=255)
    exif = Image.Exif()
    exif[0x0112] = 6  # The camera was on its side.
    for name in ("turned.png", "turned.tif"):
        Image.fromarray(np.rot90(grey)).save(name, exif=exif)
    # The resolution is text, which Pillow can read and cannot write.
    entries = b"\x12\x01\x03\0\x01\0\0\0\x06\0\0\0" + b"\x1a\x01\x02\0\x03\0\0\0ab\0\0"
    Image.fromarray(np.rot90(grey)).save("odd.png", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + entries + bytes(4))
    Image.fromarray(grey).save("damaged.png", exif=b"Exif\0\0none")
    paths = save([grey, np.dstack([grey] * 3), grey.astype(np.uint16) * 257, np.dstack([0 * grey, 255 - grey])])
    for path in [*paths, "turned.png", "turned.tif", "odd.png", "damaged.png"]:
        np.testing.assert_array_equal(loaded([path]), grey[None, None], str(path))


def test_predict_leaves_nothing_out(mipll, write):
    Path("new/more").mkdir(parents=True)
    first, second = map(Image.fromarray, DIGITS[:2])
    first.save("new/a.jfif")
    first.save("new/more/b.tif", save_all=True, append_images=[second])
    second.save("new/more/c.png")
    write("new/d.heic", "")
    SavedModel.untrained([1, 8, 8], [["a", "b"]]).save("model.safetensors")
    result = mipll.ok("predict", "model.safetensors", "new")
    names, scores = zip(*(line.split(",", 1) for line in result.out.splitlines()[1:]), strict=True)
    assert names == ("new/a.jfif", "new/more/b.tif#1", "new/more/b.tif#2", "new/more/c.png")
    assert scores[1] != scores[2] == scores[3] and "not read as images: 'd.heic'" in result.err
    table = write("t.csv", "a,b,s\nnew/a.jfif,new/more/b.tif,0")
    assert "has 2 frames" in mipll.error("train", "sum:2", table, "--force")
    assert "a column twice" in mipll.error("train", "sum:2", table, "--force", "--inputs", "a,A")


def test_images_unlike_the_models_own(mipll):
    SavedModel.untrained([1, 8, 8], [["a", "b"]]).save("model.safetensors")
    colour, dim = save([DIGITS[:3].transpose(1, 2, 0), DIGITS[0].astype(np.uint16) + 260])
    assert "000.png is in colour" in mipll.error("predict", "model.safetensors", colour)
    mipll.ok("predict", "model.safetensors", colour, "--to-grey")
    assert "hold 260 to 485, but the model learned from 8-bit" in mipll.error("predict", "model.safetensors", dim)


def test_counts_on_another_scale_than_the_models_own(mipll):
    model = SavedModel.untrained([1, 8, 8], [["a", "b"]])
    replace(model, pixel_ranges={"deep": (260, 500)}).save("model.safetensors")
    blank, bright = save([np.full((8, 8), 258, np.uint16), DIGITS[0].astype(np.uint16) + 9_000])
    mipll.ok("predict", "model.safetensors", blank)
    assert "deep images of 260 to 500" in mipll.error("predict", "model.safetensors", bright)


def test_columns_are_matched_to_the_positions_by_name(mipll, write):
    paths, pairs = save(DIGITS[:20]), np.random.default_rng(0).integers(20, size=(30, 2))
    write("rule.csv", "top,base,s\n0,0,0\n0,1,-1\n1,0,1\n1,1,0")
    write("rule.py", "classes = 2\ndef sigma(top, base): return top - base")
    write("a.csv", "top,base,s\n" + "".join(f"{paths[a]},{paths[b]},{LABELS[a] - LABELS[b]}\n" for a, b in pairs))
    write("b.csv", "Base,Top,s\n" + "".join(f"{paths[b]},{paths[a]},{LABELS[a] - LABELS[b]}\n" for a, b in pairs))
    runs = [
        ("rule.csv", "a.csv"),
        ("rule.csv", "b.csv"),
        ("rule.py", "b.csv"),
        ("rule.py", "b.csv", "--inputs", "Base,Top"),
    ]
    losses = [mipll.json("train", *run, "--force", "--epochs", 8)["loss"] for run in runs]
    assert losses[0] == losses[1] == losses[2] != losses[3]


def test_the_order_of_columns():
    assert _in_order(["second_image", "firstImage"], ["first", "second"]) == [1, 0]
    assert _in_order(["x10", "x01", "x2"], []) == [1, 2, 0]
    assert _in_order(["right", "left"], ["a", "b"]) == [1, 0]
    assert _in_order(["scan", "photo"], ["a", "b"]) == [0, 1]
    with pytest.raises(ValueError, match="--inputs"):
        _in_order(["second", "other"], ["first", "second"])


@pytest.mark.parametrize("name", ["features", "images"])
def test_a_model_of_format_1_keeps_its_scores(mipll, name):
    """The models and their scores come from mipll as it was when it wrote format 1."""
    np.save("new.npy", 1e6 + PIXELS[:5, :4] / 7 + np.arange(4))
    forms = [FORMS["white strokes"](DIGITS[0]), DIGITS[1].astype(np.uint16) * 200, DIGITS[2:5].transpose(1, 2, 0)]
    inputs = ["new.npy"] if name == "features" else save([*forms, np.hstack(DIGITS[:3]), DIGITS[0] // 8])
    expected = json.loads((FORMAT_1 / f"{name}.json").read_text())
    result = mipll.json("predict", FORMAT_1 / f"{name}.safetensors", *inputs)
    np.testing.assert_allclose(result["probabilities"], expected["probabilities"], rtol=2e-5)
