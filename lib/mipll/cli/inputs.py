"""The images or feature arrays that `train` and `predict` read."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageOps
from torch import Tensor
from tqdm.auto import tqdm

from mipll.cli.cells import listed
from mipll.cli.output import warn
from mipll.cli.tables import Table, open_table
from mipll.cli.weak_labels import encode_column, open_weak_labels, read_array, read_targets
from mipll.datasets import WeakSamples
from mipll.transitions import Transition

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
FEATURE_NAMES = ("x", "features")
MAX_IMAGE_BYTES = 4 * 2**30
SIDES = (8, 64)  # the range of the side that is chosen from the first image


class ImageFile(NamedTuple):
    """An image's path as the user wrote it and as it is opened, and where it was listed."""

    name: str
    path: Path
    place: str = ""


def read_samples(
    file: Path, sigma: Transition, *, column: str | None, sheet: str | None, inputs: str | None, side: int | None
) -> tuple[WeakSamples, list[Path]]:
    """Return the training samples in an .npz of features or a table of image paths, and the images' files."""
    if file.suffix.lower() == ".npz":
        if inputs or side:
            raise ValueError(f"--inputs and --size are for a table of images, but {file} holds features")
        targets, features = read_targets(file, sigma.values, column, sheet), read_array(file, FEATURE_NAMES)
        if features.ndim < 3 or features.shape[:2] != (len(targets), sigma.arity):
            wanted = f"[{len(targets)}, {sigma.arity}, features]"
            raise ValueError(f"{file}: the features must have shape {wanted}, not {list(features.shape)}")
        pool = _as_features(features, file).view(len(targets) * sigma.arity, -1)
        return WeakSamples(pool, torch.arange(len(pool)).view(len(targets), -1), torch.from_numpy(targets)), []
    table, target = open_weak_labels(file, sigma.values, column, sheet)
    columns = [table.find(name) for name in inputs.split(",")] if inputs else _image_columns(table)
    if len(set(columns)) < len(columns):
        raise ValueError(f"--inputs {inputs} names a column twice. Give each of σ's positions a column of its own")
    if len(columns) != sigma.arity:
        raise ValueError(
            f"σ reads {sigma.arity} inputs, but {file} has {len(columns)} columns of image paths. Name them in σ's "
            f"order with --inputs, from {listed([table.header[at] for at in table.named if at != target])}"
        )
    rows, (results, *paths), _ = table.read([target, *columns])
    targets = encode_column(table, target, rows, results, sigma.values)
    files, index = _listed_images(table, columns, rows, paths)
    samples = WeakSamples(load_images(files, side=side), torch.from_numpy(index), torch.from_numpy(targets))
    return samples, [image.path for image in files]


def read_new_inputs(
    sources: Sequence[Path], shape: Sequence[int], *, column: str | None, sheet: str | None
) -> tuple[list[str], Tensor, list[Path]]:
    """Return the names, values and files of inputs for a model that reads this shape."""
    if len(shape) == 1:
        arrays = [_new_features(source, shape[0]) for source in sources]
        return [str(row) for row in range(sum(map(len, arrays)))], torch.cat(arrays), []
    files = [image for source in sources for image in _new_images(source, column, sheet)]
    images = load_images(files, side=shape[1], channels=shape[0])
    return [image.name for image in files], images, [image.path for image in files]


def load_images(files: Sequence[ImageFile], *, side: int | None, channels: int | None = None) -> Tensor:
    """Return uint8 [n, channels, side, side] images. By default they are grey if all of them are."""
    side = side or int(np.clip(max(_open(files[0]).size), *SIDES))
    if len(files) * 3 * side**2 > MAX_IMAGE_BYTES:
        raise ValueError(f"{len(files):,} images of side {side} are past the limit of 4 GiB. Use fewer, or less --size")
    pool = np.empty((len(files), side, side, channels or 3), dtype=np.uint8)
    for at, file in enumerate(tqdm(files, desc="reading", unit="image", leave=False, disable=None)):
        image = _open(file).convert("L" if channels == 1 else "RGB").resize((side, side), Image.Resampling.BILINEAR)
        pool[at] = np.atleast_3d(np.asarray(image))
    if channels is None and all((image == image[..., :1]).all() for image in pool):
        pool = pool[..., :1]
    return torch.from_numpy(pool).permute(0, 3, 1, 2).contiguous()


def _open(file: ImageFile) -> Image.Image:
    """Return an image as a viewer shows it: upright, in 8 bits, and on white where it is transparent."""
    try:
        with Image.open(file.path) as opened:
            image = ImageOps.exif_transpose(opened)
    except FileNotFoundError:
        raise ValueError(f"{file.place}there is no image {file.path}") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"{file.place}{file.path} cannot be read as an image: {error}") from None
    if image.mode == "F":
        raise ValueError(f"{file.place}{file.path} holds floats of no fixed range. Save it with 8 or 16 bits")
    if image.mode.startswith("I"):
        pixels = np.asarray(image)
        if pixels.min() < 0 or 0 < pixels.max() < 256 or pixels.max() > 65_535:
            raise ValueError(
                f"{file.place}{file.path} has over 8 bits, so 0 is black and 65,535 white, but it holds "
                f"{pixels.min()} to {pixels.max()}. Save it with 8 bits, or scale it to that range"
            )
        return Image.fromarray((pixels >> 8).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _image_columns(table: Table) -> list[int]:
    return [at for at in table.named if any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in table.examples(at))]


def _listed_images(
    table: Table, columns: Sequence[int], rows: np.ndarray, paths: Sequence[np.ndarray]
) -> tuple[list[ImageFile], np.ndarray]:
    """Return the distinct images, whose paths start from the table's folder, and [rows, columns] indexes into them."""
    codes, names = pd.factorize(np.stack(paths, axis=1).ravel())
    files = []
    for name, first in zip(names, np.unique(codes, return_index=True)[1], strict=True):
        place = table.place(rows[first // len(columns)], columns[first % len(columns)])
        if not name:
            raise ValueError(f"{place}: the path is empty")
        files.append(ImageFile(name, table.path.parent / name.replace("\\", "/"), f"{place}: "))
    return files, codes.reshape(len(rows), -1)


def _new_images(source: Path, column: str | None, sheet: str | None) -> list[ImageFile]:
    if source.is_dir():
        if folders := sorted(path.name for path in source.iterdir() if path.is_dir() and not path.name.startswith(".")):
            warn([f"the folders inside {source} are not read: {listed(folders)}. Name each as an input of its own"])
        paths = [path for path in sorted(source.iterdir()) if path.suffix.lower() in IMAGE_SUFFIXES]
        if not (paths := [path for path in paths if not path.name.startswith(".")]):
            raise ValueError(f"the folder {source} holds no image")
        return [ImageFile(path.as_posix(), path) for path in paths]
    if source.suffix.lower() in (".npy", ".npz"):
        raise ValueError(f"this model reads images, but {source} holds features")
    if source.suffix.lower() not in TABLE_SUFFIXES:
        return [ImageFile(source.as_posix(), source)]
    table = open_table(source, [column] if column else (), sheet=sheet)
    if any(name.lower().endswith(IMAGE_SUFFIXES) for name in table.header):
        raise ValueError(f"{source}, row {table.header_row}: this is a path. Add a header above it, such as image")
    columns = [table.find(column)] if column else _image_columns(table)
    if len(columns) != 1:
        raise ValueError(f"{source} has {len(columns)} columns of image paths. Name one with --column")
    cells = table.read(columns)
    files, index = _listed_images(table, columns, cells.rows, cells.text)
    return [files[at] for at in index[:, 0]]


def _new_features(source: Path, width: int) -> Tensor:
    if source.suffix.lower() not in (".npy", ".npz"):
        raise ValueError(f"this model reads {width} features from an .npy or .npz file, which {source} is not")
    array = read_array(source, FEATURE_NAMES)
    if array.ndim < 2 or not len(array) or array[0].size != width:
        raise ValueError(f"{source} must have shape [inputs, {width}], not {list(array.shape)}")
    return _as_features(array, source)


def _as_features(array: np.ndarray, source: Path) -> Tensor:
    if array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"{source}: the features must be numbers, not {array.dtype} of shape {list(array.shape)}")
    with np.errstate(over="ignore"):
        features = torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32)).flatten(1)
    if len(faulty := (~features.isfinite().all(1)).nonzero()):
        raise ValueError(f"{source}, sample {int(faulty[0])}: a feature is NaN, infinite or too large for float32")
    return features
