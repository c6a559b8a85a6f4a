"""What visual question answering reads: scenes of boxed objects, their graphs, and background knowledge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

UNKNOWN = -1


@dataclass(frozen=True)
class Words:
    """The classes of one perception head, and other spellings of them.

    >>> attributes = Words(("white", "wooden"), aliases={"wood": "wooden"})
    >>> attributes.index("wood"), attributes.index("plaid")
    (1, -1)
    """

    classes: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _indices(self) -> dict[str, int]:
        indices = {word: index for index, word in enumerate(self.classes)}
        return {alias: indices[word] for alias, word in self.aliases.items()} | indices

    def index(self, word: str) -> int:
        """Return the class of a word, or UNKNOWN."""
        return self._indices.get(word, UNKNOWN)

    def canonical(self, word: str) -> str:
        """Return the class that an alias stands for, and any other word as it is."""
        return self.aliases.get(word, word)

    def __len__(self) -> int:
        return len(self.classes)


@dataclass(frozen=True)
class Ontology:
    """A vocabulary and the stored facts about it.

    Attributes:
        is_a: Pairs (child, parent).
        triples: Rows (relation, subject, value), such as ("has", "giraffe", "long neck").
    """

    names: Words
    attributes: Words
    relations: Words
    is_a: tuple[tuple[str, ...], ...]
    triples: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class SceneGraph:
    """The labels of a scene.

    Attributes:
        names: Each object's class, or UNKNOWN, of shape [objects].
        attributes: Booleans of shape [objects, attributes].
        relations: The class of each (subject, object) pair, or UNKNOWN for none, of shape [objects, objects].
    """

    names: NDArray[np.int64]
    attributes: NDArray[np.bool_]
    relations: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Scene:
    """One image.

    Attributes:
        features: Fixed features of shape [objects, width].
        boxes: Corners (left, top, right, bottom) as fractions of the image, of shape [objects, 4].
        graph: The hidden labels. They write the questions and their answers; a learner sees only those.
    """

    image_id: str
    features: Tensor
    boxes: Tensor
    graph: SceneGraph

    def __len__(self) -> int:
        return len(self.boxes)
