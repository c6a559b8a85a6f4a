"""Texts and photographs as a pretrained backbone's features, which are cached."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pooch
from torch import Tensor

from mipll.io.frames import place
from mipll.io.image_files import ImageFile, listed_images
from mipll.io.pixels import deep_range, square_photo
from mipll.models import backbones
from mipll.models.backbones import Backbone


def text_backbone(texts: Sequence[str], name: str | None) -> Backbone:
    """By default, take a multilingual model where many letters are not those of the Latin script."""
    letters = [letter for text in texts[:: len(texts) // 200 + 1] for letter in text[:500] if letter.isalpha()]
    is_latin = 5 * sum(letter > "\u024f" for letter in letters) <= len(letters)
    return Backbone.of_texts(name or (backbones.TEXT_BACKBONE if is_latin else backbones.MULTILINGUAL_BACKBONE))


def photo_backbone(files: Sequence[ImageFile], name: str | None, side: int | None) -> Backbone:
    _require(files)
    return replace(Backbone.of_images(name or backbones.IMAGE_BACKBONE, side), deep_range=deep_range(files))


def photos_in(cells: pd.Series) -> tuple[list[ImageFile], np.ndarray]:
    """Return the distinct images of a column of paths, and each row's. Paths start from the table's folder."""
    paths = np.array([str(cell).strip() for cell in cells.fillna("")], dtype=object)
    return listed_images(paths, Path(cells.attrs.get("source", "")).parent, partial(place, cells))


def embed_texts(texts: Sequence[str], backbone: Backbone) -> Tensor:
    return backbones.embed_texts(texts, backbone, store=_store())


def embed_photos(files: Sequence[ImageFile], backbone: Backbone) -> Tensor:
    _require(files)
    return backbones.embed_images(_Photos(files, backbone), backbone, store=_store())


def _require(files: Sequence[ImageFile]) -> None:
    for file in files:  # Before the long work, and not an hour into it.
        if not file.path.is_file():
            raise ValueError(f"{file.place}there is no image {file.path}")


@dataclass
class _Photos(Sequence):
    """Opens each image only when it is asked for."""

    files: Sequence[ImageFile]
    backbone: Backbone

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, at: Any) -> Any:
        return square_photo(self.files[at], self.backbone.side, self.backbone.deep_range)


def _store() -> Path:
    return Path(os.environ.get("MIPLL_CACHE") or pooch.os_cache("mipll"))
