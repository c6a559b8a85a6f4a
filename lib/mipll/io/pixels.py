"""From image files to the bytes that a network reads, with their shape and contrast kept."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm.auto import tqdm

from mipll.io.image_files import ImageFile, deep_channels, is_deep, open_image, size_of
from mipll.models.saved import MAX_SIDE, PixelRanges, SavedModel
from mipll.notices import warn

MAX_IMAGE_BYTES = 4 * 2**30
DEFAULT_PIXELS = 64 * 64
LEAST_SIDE = 8
_LIGHT_INK = 170  # Ink that is lighter on average goes on black, not on white.
_DIM = 64  # 8-bit images that span fewer levels are stretched.
_TINT = 16  # Channels that differ by less are grey, as after JPEG compression.


def load_training_images(files: Sequence[ImageFile], side: int | None) -> tuple[Tensor, PixelRanges]:
    """Return uint8 [n, channels, height, width] images, grey if all are, and the values that became black and white."""
    size = (side, side) if side else _common_size(files)
    arrays = [_fitted(file, open_image(file), size, 3) for file in _reading(files, size)]
    depths = sorted(set(map(_depth, arrays)))
    ranges = {depth: _span([array for array in arrays if _depth(array) == depth]) for depth in depths}
    return _stacked(arrays, max(array.shape[2] for array in arrays), size, ranges), ranges


def load_images(files: Sequence[ImageFile], model: SavedModel, *, to_grey: bool = False) -> Tensor:
    """Return images as the model's own were loaded."""
    channels, height, width = model.input_shape
    size = (width, height)
    load = _squashed if model.format == 1 else partial(_fitted, full_depth=model.format > 3)
    arrays, coloured = [], []
    for file in _reading(files, size):
        image = open_image(file, by_name=model.format == 1)
        if channels == 1 and not to_grey and _has_colour(image):
            coloured.append(file)
        arrays.append(load(file, image, size, channels))
    if coloured:
        problem = f"{coloured[0].place}{coloured[0].path} is in colour, but the model learned from grey images"
        if model.format > 1:
            raise ValueError(f"{problem}. If colour does not matter, use `mipll predict --to-grey`")
        warn(f"{problem}. It reads this and {len(coloured) - 1:,} more as grey")
    ranges = {"8-bit": (0.0, 255.0), "deep": (0.0, 65_535.0), **model.pixel_ranges}
    _check_ranges(files, arrays, model.pixel_ranges or {"8-bit": ranges["8-bit"]})
    return _stacked(arrays, channels, size, ranges)


def deep_range(files: Sequence[ImageFile]) -> tuple[float, float]:
    """Return the values that are to be black and white in all of these images that have more than 8 bits."""
    deep = list(filter(is_deep, files))
    arrays = [_fitted(file, open_image(file), (64, 64), 3) for file in deep[:: len(deep) // 2_000 + 1]]
    return _span(arrays) if arrays else (0.0, 65_535.0)


def square_photo(file: ImageFile, side: int, span: Sequence[float] | None) -> Image.Image:
    """Return an RGB image for a backbone, centred on black.

    `span` is from `deep_range`. A model of format 3 has none, and stretches each deep image over its own range.
    """
    pixels = _fitted(file, open_image(file), (side, side), 3, full_depth=span is not None)
    low, high = (0.0, 255.0) if _depth(pixels) == "8-bit" else span or _span([pixels])
    stacked = _stacked([pixels], 3, (side, side), {_depth(pixels): (low, high)})
    return Image.fromarray(stacked[0].permute(1, 2, 0).numpy())


def _reading(files: Sequence[ImageFile], size: tuple[int, int]) -> Iterator[ImageFile]:
    if len(files) * 3 * math.prod(size) > MAX_IMAGE_BYTES:
        raise ValueError(f"{len(files):,} images of size {size} are past the limit of 4 GiB. Use fewer, or less --size")
    yield from tqdm(files, desc="reading", unit="image", leave=False, disable=None)


def _common_size(files: Sequence[ImageFile]) -> tuple[int, int]:
    """Return a width and a height that hold nine images in ten, scaled down to about 64 × 64 pixels' worth."""
    sides = np.quantile([size_of(file) for file in files], 0.9, axis=0, method="higher")
    scale = min(1, math.sqrt(DEFAULT_PIXELS / sides.prod()), MAX_SIDE / sides.max())
    width, height = (max(round(side * scale), LEAST_SIDE) for side in sides.tolist())
    return width, height


def _fitted(
    file: ImageFile, image: Image.Image, size: tuple[int, int], channels: int, *, full_depth: bool = True
) -> np.ndarray:
    """Return [height, width, 1 or 3] pixels that fit the size in their own proportions. Deep ones are floats.

    Without `full_depth`, 16-bit colour keeps only its upper 8 bits, as models before format 4 learned it.
    """
    if image.info.get("halved") and full_depth:
        pixels = np.concatenate([_fitted(file, channel, size, 1) for channel in deep_channels(file)], 2)
        return pixels.mean(2, keepdims=True) if channels == 1 or (pixels == pixels[..., :1]).all() else pixels
    if image.info.get("halved") and 0 < np.asarray(image)[..., :3].max() < 16:
        raise ValueError(f"{file.place}{file.path} is dim, and this model reads only the upper 8 of its 16 bits")
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(np.asarray(image, dtype=np.float32))
    elif image.has_transparency_data:
        image = image.convert("RGBA")
        ink = np.average(np.asarray(image.convert("L")), weights=np.asarray(image.getchannel("A")) + 1e-9)
        image = _on_ground(image, "black" if ink > _LIGHT_INK else "white")
    if image.mode != "F":
        image = image.convert("L" if channels == 1 else "RGB")
    scale = min(size[0] / image.width, size[1] / image.height)
    inside = (max(round(scale * image.width), 1), max(round(scale * image.height), 1))
    pixels = np.atleast_3d(np.asarray(image.resize(inside, Image.Resampling.BILINEAR)))
    if not np.isfinite(pixels).all():
        raise ValueError(f"{file.place}{file.path} has a pixel that is NaN or infinite")
    return pixels[..., :1].copy() if (pixels == pixels[..., :1]).all() else pixels


def _squashed(file: ImageFile, image: Image.Image, size: tuple[int, int], channels: int) -> np.ndarray:
    """Return pixels as a model of format 1 reads them: the upper 8 of 16 bits, on white, stretched to the size."""
    if image.mode.startswith(("I", "F")):
        pixels = np.asarray(image)
        if image.mode == "F" or pixels.min() < 0 or 0 < pixels.max() < 256 or pixels.max() > 65_535:
            raise ValueError(
                f"{file.place}{file.path} holds {pixels.min()} to {pixels.max()}, but for this model it must have "
                "8 bits, or run from 0 to 65,535 in 16"
            )
        image = Image.fromarray((pixels >> 8).astype(np.uint8))
    elif image.has_transparency_data:
        image = _on_ground(image, "white")
    image = image.convert("L" if channels == 1 else "RGB").resize(size, Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image))


def _on_ground(image: Image.Image, colour: str) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image.convert("RGBA"))


def _has_colour(image: Image.Image) -> bool:
    """Say whether at least a hundredth of what is visible is tinted."""
    if Image.getmodebase(image.mode) == "L":
        return False
    small = _on_ground(image.resize((64, 64), Image.Resampling.NEAREST), "white")
    return bool((np.ptp(np.asarray(small)[..., :3], axis=2) > _TINT).mean() > 0.01)


def _depth(pixels: np.ndarray) -> str:
    return "8-bit" if pixels.dtype == np.uint8 else "deep"


def _span(arrays: Sequence[np.ndarray]) -> tuple[float, float]:
    """Return the darkest and brightest values, unless a few hot pixels lie far from all the others."""
    low, high = float(min(map(np.min, arrays))), float(max(map(np.max, arrays)))
    if _depth(arrays[0]) == "8-bit":
        return (low, high) if 0 < high - low < _DIM else (0.0, 255.0)
    sample = np.concatenate([array.ravel() for array in arrays[:: len(arrays) // 1000 + 1]])
    first, last = np.quantile(sample, [0.02, 0.98]).tolist()
    reach = 4 * (last - first) or math.inf
    return max(low, first - reach), min(high, last + reach) if high > low else low + 1


def _check_ranges(files: Sequence[ImageFile], arrays: Sequence[np.ndarray], seen: PixelRanges) -> None:
    """Refuse images on another scale than the model's own, which it would see as blank."""
    for depth in set(map(_depth, arrays)):
        these = [at for at, array in enumerate(arrays) if _depth(array) == depth]
        least, most = min(arrays[at].min() for at in these), max(arrays[at].max() for at in these)
        low, high = seen.get(depth, (0, 255 if depth == "8-bit" else 65_535))
        clipped = np.mean([(np.abs(arrays[at] - (low + high) / 2) > 0.75 * (high - low)).mean() for at in these])
        problem = f"images such as {files[these[0]].path} hold {least:g} to {most:g}, but the model learned from "
        problem += " and ".join(f"{name} images of {span[0]:g} to {span[1]:g}" for name, span in seen.items())
        if clipped > 0.9 or (depth == "deep" and depth not in seen and 0 < most < 4_096):
            raise ValueError(f"{problem}. Save them in the same way")
        if clipped > 0.5 or (depth == "8-bit" and depth not in seen):
            warn(problem)


def _stacked(arrays: list[np.ndarray], channels: int, size: tuple[int, int], ranges: PixelRanges) -> Tensor:
    """Scale each array to bytes and centre it on black. The list is emptied on the way, to save memory."""
    pool = np.zeros((len(arrays), size[1], size[0], channels), dtype=np.uint8)
    for canvas in pool[::-1]:
        pixels = arrays.pop()
        low, high = ranges[_depth(pixels)]
        top, left = (size[1] - len(pixels)) // 2, (size[0] - pixels.shape[1]) // 2
        scaled = ((pixels - low) * (255 / (high - low))).round().clip(0, 255)
        canvas[top : top + len(pixels), left : left + pixels.shape[1]] = scaled
    return torch.from_numpy(pool).permute(0, 3, 1, 2).contiguous()
