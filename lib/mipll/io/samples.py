"""The images or feature arrays that `train` and `predict` read."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.datasets import WeakSamples
from mipll.io.cells import fold, listed
from mipll.io.embedding import embed_photos, photo_backbone
from mipll.io.image_files import IMAGE_SUFFIXES, ImageFile, frames_of, images_in, listed_images
from mipll.io.pixels import load_images, load_training_images
from mipll.io.sigma import Task
from mipll.io.tables import Table, open_table
from mipll.io.targets import (
    FEATURE_NAMES,
    encode_column,
    open_weak_labels,
    read_array,
    read_targets,
    require_no_bag_column,
)
from mipll.models.backbones import Backbone
from mipll.models.saved import PixelRanges, SavedModel
from mipll.notices import note

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".gz", ".bz2", ".xz")
# Column names that state an order of their own.
_SERIES = (
    ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"),
    ("left", "middle", "right"),
    tuple("abcdefghijklmnopqrstuvwxyz"),
    tuple(map(str, range(257))),
)


class TrainingData(NamedTuple):
    """The samples, their images' files and how those became numbers, and each input's name."""

    samples: WeakSamples
    files: list[Path]
    pixel_ranges: PixelRanges
    name_of: Callable[[int], str]
    photos: Backbone | None = None


def read_samples(
    file: Path,
    task: Task,
    model: SavedModel | None,
    *,
    column: str | None,
    sheet: str | None,
    inputs: str | None,
    side: int | None,
    backbone: str | None = None,
) -> TrainingData:
    """Read an .npz of features or a table of image paths. A `model` to be continued decides how they are loaded."""
    sigma = task.sigma
    if file.suffix.lower() == ".npz":
        if inputs or side or backbone:
            raise ValueError(f"--inputs, --size and --backbone are for a table of images, but {file} holds features")
        targets, features = read_targets(file, sigma.values, column, sheet), read_array(file, FEATURE_NAMES)
        if features.ndim < 3 or features.shape[:2] != (len(targets), sigma.arity):
            wanted = f"[{len(targets)}, {sigma.arity}, features]"
            raise ValueError(f"{file}: the features must have shape {wanted}, not {list(features.shape)}")
        pool = _as_features(features, file, model).view(len(targets) * sigma.arity, -1)
        index = torch.arange(len(pool)).view(len(targets), -1)
        samples = WeakSamples(pool, index, torch.from_numpy(targets))
        return TrainingData(samples, [], {}, lambda row: "x[{}][{}]".format(*divmod(row, sigma.arity)))
    table, target = open_weak_labels(file, sigma.values, column, sheet)
    if not image_columns(table) and not inputs:
        require_no_bag_column(table, target, None)
    columns = _position_columns(table, task, inputs)
    rows, (results, *paths), _ = table.read([target, *columns])
    targets = encode_column(table, target, rows, results, sigma.values)
    files, places = _images_in_columns(table, columns, rows, paths)
    for image in files:
        if (count := len(frames_of(image))) > 1:
            raise ValueError(f"{image.place}{image.path} has {count} frames. Save the one that you mean by itself")
    ranges: PixelRanges = {}
    photos = model.photos if model else photo_backbone(files, backbone, side) if backbone else None
    if model and backbone and not (photos and (photos.name, photos.side) == _resolved(backbone, side or photos.side)):
        raise ValueError("the earlier model was not trained with this --backbone and --size. Leave them out")
    if photos:
        pool = embed_photos(files, photos)
    elif model and len(model.input_shape) == 3 and (not side or model.input_shape[1:] == (side, side)):
        pool, ranges = load_images(files, model), model.pixel_ranges
    else:
        pool, ranges = load_training_images(files, side)
    samples = WeakSamples(pool, torch.from_numpy(places), torch.from_numpy(targets))
    return TrainingData(samples, [image.path for image in files], ranges, lambda row: files[row].name, photos)


def read_new_inputs(
    sources: Sequence[Path], model: SavedModel, *, column: str | None, sheet: str | None, to_grey: bool
) -> tuple[list[str], Tensor, list[Path]]:
    """Return the names, values and files of inputs for a model."""
    if len(model.input_shape) == 1 and not model.photos:
        arrays = [_new_features(source, model) for source in sources]
        return [str(row) for row in range(sum(map(len, arrays)))], torch.cat(arrays), []
    files = [frame for source in sources for image in _new_images(source, column, sheet) for frame in frames_of(image)]
    values = embed_photos(files, model.photos) if model.photos else load_images(files, model, to_grey=to_grey)
    return [image.name for image in files], values, [image.path for image in files]


def _position_columns(table: Table, task: Task, inputs: str | None) -> list[int]:
    """Return the column of paths for each of σ's positions."""
    columns = [table.find(name) for name in inputs.split(",")] if inputs else image_columns(table)
    if len(set(columns)) < len(columns):
        raise ValueError(f"--inputs {inputs} names a column twice. Give each of σ's positions a column of its own")
    if len(columns) != task.sigma.arity:
        raise ValueError(
            f"σ reads {task.sigma.arity} inputs, but {table.path} has {len(columns)} columns of image paths. "
            f"Name them in σ's order with --inputs, from {listed([table.header[at] for at in table.named])}. "
            "If each row is one input, name the column of its bag with --bag"
        )
    if not inputs:
        columns = [columns[at] for at in _in_order([table.header[at] for at in columns], task.positions)]
        note(f"σ reads the columns {listed([table.header[at] for at in columns])}, in that order")
    return columns


def _in_order(headings: list[str], positions: Sequence[str]) -> list[int]:
    """Order columns by σ's names for its positions, else by a series such as x1, x2, else from left to right."""
    words = [{fold(heading), *_words(heading)} for heading in headings]
    exact = [[at for at, heading in enumerate(headings) if fold(heading) == fold(name)] for name in positions]
    named = [
        found or [at for at, held in enumerate(words) if set(_words(name)) <= held]
        for name, found in zip(positions, exact, strict=True)
    ]
    if sorted(named) == [[at] for at in range(len(headings))]:
        return [at for (at,) in named]
    order = list(range(len(headings)))
    distinctive = [held - set.intersection(*words) for held in words]
    for series in _SERIES:
        ranks = [[rank for rank, word in enumerate(series) if word in held] for held in distinctive]
        if all(len(rank) == 1 for rank in ranks):
            order.sort(key=ranks.__getitem__)
            break
    if any(len(found) == 1 and found[0] != at for found, at in zip(named, order, strict=False)):
        raise ValueError(
            f"σ's positions are {listed(positions)}, and the columns of paths are {listed(headings)}. "
            "Name the columns in σ's order with --inputs"
        )
    return order


def _words(name: str) -> list[str]:
    words = re.findall(r"\d+|[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return [word.lstrip("0") or "0" for word in words]


def image_columns(table: Table) -> list[int]:
    return [at for at in table.named if any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in table.examples(at))]


def _images_in_columns(
    table: Table, columns: Sequence[int], rows: np.ndarray, paths: Sequence[np.ndarray]
) -> tuple[list[ImageFile], np.ndarray]:
    """Return the distinct images, and [rows, columns] indexes into them."""

    def place(at: int) -> str:
        return table.place(rows[at // len(columns)], columns[at % len(columns)])

    files, index = listed_images(np.stack(paths, axis=1).ravel(), table.path.parent, place)
    return files, index.reshape(len(rows), -1)


def _resolved(backbone: str, side: int) -> tuple[str, int]:
    return str(Path(backbone).resolve()) if Path(backbone).is_dir() else backbone, side


def _new_images(source: Path, column: str | None, sheet: str | None) -> list[ImageFile]:
    if source.is_dir():
        return images_in(source)
    if source.suffix.lower() in (".npy", ".npz"):
        raise ValueError(f"this model reads images, but {source} holds features")
    if source.suffix.lower() not in TABLE_SUFFIXES:
        return [ImageFile(source.as_posix(), source)]
    table = open_table(source, [column] if column else (), sheet=sheet)
    if any(name.lower().endswith(IMAGE_SUFFIXES) for name in table.header):
        raise ValueError(f"{source}, row {table.header_row}: this is a path. Add a header above it, such as image")
    columns = [table.find(column)] if column else image_columns(table)
    if len(columns) != 1:
        raise ValueError(f"{source} has {len(columns)} columns of image paths. Name one with --column")
    cells = table.read(columns)
    files, index = _images_in_columns(table, columns, cells.rows, cells.text)
    return [files[at] for at in index[:, 0]]


def _new_features(source: Path, model: SavedModel) -> Tensor:
    (width,) = model.input_shape
    if source.suffix.lower() not in (".npy", ".npz"):
        raise ValueError(f"this model reads {width} features from an .npy or .npz file, which {source} is not")
    array = read_array(source, FEATURE_NAMES)
    if array.ndim < 2 or not len(array) or array[0].size != width:
        raise ValueError(f"{source} must have shape [inputs, {width}], not {list(array.shape)}")
    return _as_features(array, source, model)


def _as_features(array: np.ndarray, source: Path, model: SavedModel | None) -> Tensor:
    """Return features in full precision, since 1e9 + 1 is 1e9 in float32. Format 1 knows only float32."""
    if array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"{source}: the features must be numbers, not {array.dtype} of shape {list(array.shape)}")
    single = np.can_cast(array.dtype, np.float32) or (model and model.format == 1)
    with np.errstate(over="ignore"):
        features = torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32 if single else np.float64)).flatten(1)
    if len(faulty := (~(features.abs() <= torch.finfo(torch.float32).max).all(1)).nonzero()):
        raise ValueError(f"{source}, sample {int(faulty[0])}: a feature is NaN, infinite or too large for float32")
    return features
