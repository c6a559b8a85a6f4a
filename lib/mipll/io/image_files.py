"""Finding image files, and opening each as a viewer shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from mipll.extras import needing
from mipll.io.cells import listed
from mipll.notices import warn

IMAGE_SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".bmp", ".dib", ".gif", ".tif", ".tiff"),
    *(".webp", ".avif", ".pbm", ".pgm", ".ppm", ".pnm", ".tga", ".pcx"),
)


class ImageFile(NamedTuple):
    """An image's path as the user wrote it and as it is opened, where it was listed, and its frame in the file."""

    name: str
    path: Path
    place: str = ""
    frame: int = 0


def images_in(folder: Path) -> list[ImageFile]:
    """Return the images in a folder and all its subfolders, in the order of their paths. Hidden files are left out."""
    paths = list(_walk(folder, {folder.resolve()}))
    images = [ImageFile(path.as_posix(), path) for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise ValueError(f"the folder {folder} holds no image")
    if others := [path.name for path in paths if path.suffix.lower() not in IMAGE_SUFFIXES]:
        warn(f"{len(others):,} of the files in {folder} are not read as images: {listed(others, 5)}")
    return images


def listed_images(paths: np.ndarray, folder: Path, place: Callable[[int], str]) -> tuple[list[ImageFile], np.ndarray]:
    """Return the distinct images among some paths that start from a folder, and each path's index among them."""
    codes, names = pd.factorize(paths)
    files = []
    for name, first in zip(names, np.unique(codes, return_index=True)[1], strict=True):
        if not name:
            raise ValueError(f"{place(first)}: the path is empty")
        files.append(ImageFile(name, folder / name.replace("\\", "/"), f"{place(first)}: "))
    return files, codes


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*")):
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from _walk(path, above | {path.resolve()})


def frames_of(file: ImageFile) -> list[ImageFile]:
    """Return the file, or each frame of a stack or an animation, named `file#1`, `file#2` and so on."""
    with _opened(file) as image:
        # A camera's further frames are previews of the first.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    return [file._replace(name=f"{file.name}#{at + 1}", frame=at) for at in range(count)] if count > 1 else [file]


def size_of(file: ImageFile) -> tuple[int, int]:
    """Return the upright width and height."""
    with _opened(file) as image:
        turned = image.format != "TIFF" and _orientation(image) > 4  # Pillow turns a TIFF by itself.
        return (image.height, image.width) if turned else image.size


def open_image(file: ImageFile, *, by_name: bool = False) -> Image.Image:
    """Return the upright image. `info["halved"]` says if Pillow kept only 8 of its 16 bits, as it does in colour."""
    with _opened(file, by_name) as opened:
        opened.seek(file.frame)
        halved = _is_halved(opened)
        image = opened.copy()
        # Only transparency and orientation bear on the pixels. Other metadata may be too odd for Pillow to rewrite.
        image.info = {key: value for key, value in opened.info.items() if key == "transparency"}
        image.info["halved"] = halved
        image.getexif()[ExifTags.Base.Orientation] = _orientation(opened)
    return ImageOps.exif_transpose(image)


def is_deep(file: ImageFile) -> bool:
    """Say whether an image has more than 8 bits, without decoding it."""
    with _opened(file) as image:
        return image.mode.startswith(("I", "F")) or _is_halved(image)


def deep_channels(file: ImageFile) -> list[Image.Image]:
    """Return the upright channels of a 16-bit colour image as floats, on black where it is transparent."""
    with needing("imagecodecs", "vision", "16-bit colour images"):
        import imagecodecs

    with _opened(file) as opened:
        pixels, orientation = imagecodecs.imread(file.path).astype(np.float32), _orientation(opened)
    pixels = pixels[file.frame] if pixels.ndim == 4 else pixels
    if pixels.shape[2] in (2, 4):
        pixels = (pixels[..., :-1] * pixels[..., -1:] / 65_535).astype(np.float32)
    channels = [Image.fromarray(np.ascontiguousarray(channel)) for channel in pixels.transpose(2, 0, 1)]
    for channel in channels:
        channel.getexif()[ExifTags.Base.Orientation] = orientation
    return list(map(ImageOps.exif_transpose, channels))


def _is_halved(opened: Image.Image) -> bool:
    return ";16" in str(getattr(opened, "tile", "")) and opened.mode in ("RGB", "RGBA")


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # Damaged metadata can fail in many ways, and a viewer then shows the image as it is.
        return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


@contextmanager
def _opened(file: ImageFile, by_name: bool = False) -> Iterator[Image.Image]:
    """Given a name, Pillow maps a TIFF into memory and garbles a turned one. Models of format 1 learned from that."""
    try:
        with file.path.open("rb") as stream, Image.open(file.path if by_name else stream) as image:
            yield image
    except FileNotFoundError:
        raise ValueError(f"{file.place}there is no image {file.path}") from None
    except UnidentifiedImageError:
        raise ValueError(f"{file.place}{file.path} is not an image, or is damaged") from None
    except Exception as error:  # Each of Pillow's decoders has errors of its own.
        raise ValueError(f"{file.place}{file.path} cannot be read as an image: {error}") from None
