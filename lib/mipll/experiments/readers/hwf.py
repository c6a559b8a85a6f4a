"""The handwritten symbols of HWF (Li et al., ICML 2020), which derive from CROHME. Research use only."""

import hashlib
import json
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.datasets.labelled import Dataset, LabelledImages
from mipll.datasets.sources import DataError, check_sha256, data_folder
from mipll.datasets.weak import pick_rows
from mipll.tasks.formulas import MAX_LENGTH, SYMBOLS

__all__ = ["load", "load_formulas"]

SHA256 = {
    "train_images": "af4d1b109c10cd50b07291ebcb419d5dadcdbb69c11b64f2863d7f5a598cc5d5",
    "train_labels": "f1b9db6b58f7a525ea3a3eb78bd9474e1c055fc1fda57b7e6dc3cbd711872dcb",
    "test_images": "1574d596b33d6b512ef4f3d73fa6c55f7c2e829aa9c8238992b93cf8627bea2a",
    "test_labels": "0e327f6efae1d8818998cf5ea94248a744d760fcfb3020335e67b29d96d89756",
    "train_formulas": "c51072bb0995e0db163a9e8b6ab43a06a75ae7b270a4ecb3c1518f402c065025",
    "test_formulas": "fe4c64f1a1e716c4177f43a5afa3fff6677b8b466122a1b62a3601d9d3943d56",
}
_SIDE = 45


class Formulas(NamedTuple):
    """The symbols, and each split's formulas as [formulas, 7] rows of that split's images, padded with -1."""

    symbols: Dataset
    train: Tensor
    test: Tensor


def load(*, distinct: bool = False) -> Dataset:
    """Return 45×45 symbols, bright on black, labelled by their place in "123456789+-*/".

    The data folder's hwf/ holds either the contents of HWF.zip, or the same arrays as hwf.npz. Only the latter is
    checked against a hash, as JPEG decoders differ; the checksum that is returned covers the pixels in both cases.

    Args:
        distinct: In the published split, most test symbols have a pixel-identical training image. Set this to keep
            one copy of each image, and to test on every fifth.
    """
    return load_formulas(distinct=distinct).symbols


def load_formulas(*, distinct: bool = False) -> Formulas:
    """Return the published formulas. With `distinct` they are written anew, each with images of its own split."""
    return _load(data_folder() / "hwf", distinct)


@cache
def _load(folder: Path, distinct: bool) -> Formulas:
    try:
        arrays = _read_arrays(folder / "hwf.npz") if (folder / "hwf.npz").is_file() else _read_release(folder)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"cannot read HWF in {folder}: {error}. Get HWF.zip from the link at github.com/liqing-ustc/NGS, and put "
            "its expr_train.json, expr_test.json and Handwritten_Math_Symbols/ there."
        ) from error
    arrays, formulas = arrays[:4], arrays[4:]
    if distinct:
        published, arrays = arrays, _split_distinct(*arrays)
        formulas = list(map(_rewritten, formulas, published[1::2], arrays[1::2]))
    checksum = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
    train, test = (
        LabelledImages(torch.from_numpy(255 - arrays[at])[:, None], torch.from_numpy(arrays[at + 1]).long())
        for at in (0, 2)
    )
    return Formulas(Dataset(train, test, checksum), *(torch.from_numpy(rows).long() for rows in formulas))


def _read_arrays(path: Path) -> list[np.ndarray]:
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in SHA256}
    for name, array in arrays.items():
        check_sha256(array, SHA256[name], name)
    return list(arrays.values())


def _read_release(folder: Path) -> list[np.ndarray]:
    from PIL import Image

    arrays, written = [], []
    for split in ("train", "test"):
        formulas = json.loads((folder / f"expr_{split}.json").read_bytes())
        symbols = dict(pair for row in formulas for pair in zip(row["img_paths"], row["expr"], strict=True))
        if unknown := set(symbols.values()) - set(SYMBOLS):
            raise DataError(f"expr_{split}.json has the symbol {min(unknown)!r}, which is not one of {SYMBOLS}")
        images = np.empty((len(symbols), _SIDE, _SIDE), np.uint8)
        for row, name in enumerate(sorted(symbols)):
            with Image.open(folder / "Handwritten_Math_Symbols" / name) as image:
                if image.size != (_SIDE, _SIDE):
                    raise DataError(f"{name} is {image.width}×{image.height} pixels, not {_SIDE}×{_SIDE}")
                images[row] = np.asarray(image.convert("L"))
        arrays += [images, np.array([SYMBOLS.index(symbols[name]) for name in sorted(symbols)], np.uint8)]
        places = {name: row for row, name in enumerate(sorted(symbols))}
        written.append(np.full((len(formulas), MAX_LENGTH), -1))
        for rows, formula in zip(written[-1], formulas, strict=True):
            rows[: len(formula["expr"])] = [places[name] for name in formula["img_paths"]]
    return arrays + written


def _split_distinct(*arrays: np.ndarray) -> list[np.ndarray]:
    images, labels = np.concatenate(arrays[::2]), np.concatenate(arrays[1::2])
    first = np.sort(np.unique(images.reshape(len(images), -1).view(f"V{_SIDE**2}"), return_index=True)[1])
    train, test = np.delete(first, np.s_[::5]), first[::5]
    return [images[train], labels[train], images[test], labels[test]]


def _rewritten(formulas: np.ndarray, old_labels: np.ndarray, new_labels: np.ndarray) -> np.ndarray:
    """Give each symbol a random image of its class from another pool, and drop a formula that it cannot write."""
    symbols = np.where(formulas < 0, new_labels[0], old_labels[formulas])  # padding gets a class that is there
    kept = np.isin(symbols, new_labels).all(1)
    return np.where(formulas[kept] < 0, -1, pick_rows(new_labels, symbols[kept], np.random.default_rng(0)))
