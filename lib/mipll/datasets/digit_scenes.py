"""Scenes of coloured MNIST digits on a grid: VQAR's task at a size that trains in seconds."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mipll.datasets.scenes import UNKNOWN, Ontology, Scene, SceneGraph, Words

_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_INKS = {
    "red": (0.9, 0.2, 0.2),
    "orange": (0.95, 0.55, 0.15),
    "yellow": (0.9, 0.9, 0.2),
    "green": (0.2, 0.8, 0.3),
    "blue": (0.25, 0.45, 0.95),
    "purple": (0.7, 0.3, 0.9),
}
_INK_NOISE = 0.08
# A relation holds between neighbouring cells; these are the (row, column) steps from subject to object.
_STEPS = {"left of": (0, 1), "right of": (0, -1), "above": (1, 0), "below": (-1, 0)}
_GRID = 6
_CELL_PIXELS = 36
_DIGIT_PIXELS = 28
_FEWEST_DIGITS, _MOST_DIGITS = 20, 26

_KINDS = {
    "odd prime": (3, 5, 7),
    "even prime": (2,),
    "odd square": (1, 9),
    "even square": (0, 4),
    "even composite": (4, 6, 8),
    "odd composite": (9,),
}
_PROPERTIES = {
    ("has", "a loop"): ("zero", "six", "eight", "nine"),
    ("has", "only straight strokes"): ("one", "four", "seven"),
    ("has", "two divisors"): ("prime",),
    ("has", "a whole root"): ("square",),
    ("is", "a Fibonacci number"): ("zero", "one", "two", "three", "five", "eight"),
    ("is", "a multiple of three"): ("zero", "three", "six", "nine"),
    ("can be", "halved"): ("even",),
}

ONTOLOGY = Ontology(
    names=Words(_NAMES),
    attributes=Words(tuple(_INKS)),
    relations=Words(tuple(_STEPS)),
    is_a=(
        *((_NAMES[digit], kind) for kind, digits in _KINDS.items() for digit in digits),
        *((kind, parent) for kind in _KINDS for parent in kind.split()),
    ),
    triples=tuple(
        (relation, subject, value) for (relation, value), subjects in _PROPERTIES.items() for subject in subjects
    ),
)


@dataclass(frozen=True, eq=False)
class DigitScene(Scene):
    """A scene that keeps its grey digits [objects, 28, 28] and RGB inks [objects, 3], to be drawn."""

    digits: Tensor
    inks: Tensor

    def picture(self) -> NDArray[np.uint8]:
        """Return the scene as RGB bytes of shape [height, width, 3]."""
        side = _GRID * _CELL_PIXELS
        canvas = torch.zeros(side, side, 3)
        for digit, ink, box in zip(self.digits, self.inks, (self.boxes * side).round().long(), strict=True):
            canvas[box[1] : box[3], box[0] : box[2]] = digit[..., None] * ink
        return canvas.byte().numpy()


def compose(images: Tensor, labels: Tensor, scenes: int, rng: np.random.Generator) -> list[DigitScene]:
    """Deal digits into scenes of 20 to 26, using no image twice.

    An object's fixed features are its digit at half resolution and its ink's colour.

    Args:
        images: Bytes of shape [images, 28, 28].
        labels: Their digits.
    """
    sizes = rng.integers(_FEWEST_DIGITS, _MOST_DIGITS + 1, scenes)
    if sizes.sum() > len(images):
        raise ValueError(f"{scenes} scenes need {sizes.sum()} digits, but there are only {len(images)}")
    hands = torch.from_numpy(rng.permutation(len(images))[: sizes.sum()]).split(sizes.tolist())
    return [_scene(str(number), images[hand], labels[hand], rng) for number, hand in enumerate(hands)]


def _scene(image_id: str, digits: Tensor, labels: Tensor, rng: np.random.Generator) -> DigitScene:
    count = len(digits)
    cells = np.stack(np.divmod(rng.permutation(_GRID**2)[:count], _GRID), axis=1)
    corners = cells[:, ::-1] * _CELL_PIXELS + rng.integers(0, _CELL_PIXELS - _DIGIT_PIXELS + 1, (count, 2))
    boxes = torch.tensor(np.hstack([corners, corners + _DIGIT_PIXELS]) / (_GRID * _CELL_PIXELS)).float()

    colours = rng.integers(len(_INKS), size=count)
    inks = torch.tensor(np.array(list(_INKS.values()))[colours] + rng.normal(0, _INK_NOISE, (count, 3)))
    inks = inks.clamp(0, 1).float()

    relations = np.full((count, count), UNKNOWN)
    for relation, step in enumerate(_STEPS.values()):
        relations[(cells[None] - cells[:, None] == step).all(axis=-1)] = relation

    shapes = torch.nn.functional.avg_pool2d(digits / 255, 2).flatten(1)
    graph = SceneGraph(labels.long().numpy(), np.eye(len(_INKS), dtype=bool)[colours], relations)
    return DigitScene(image_id, torch.cat([shapes, inks], dim=1), boxes, graph, digits, inks)
