"""Smallest Parent (Wang, Tsamoura and Roth, arXiv 2407.10000): the narrowest category that two images share."""

from mipll.transitions import Transition

CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
_CHILDREN = {
    "entity": ("vehicle", "animal"),
    "vehicle": ("land vehicle", "other vehicle"),
    "land vehicle": ("automobile", "truck"),
    "other vehicle": ("airplane", "ship"),
    "animal": ("mammal", "other animal"),
    "mammal": ("pet", "hoofed mammal"),
    "pet": ("cat", "dog"),
    "hoofed mammal": ("deer", "horse"),
    "other animal": ("bird", "frog"),
}
_PARENT = {child: parent for parent, children in _CHILDREN.items() for child in children}


def smallest_parent() -> Transition:
    """Return the σ that gives two CIFAR-10 classes' lowest common ancestor. Equal classes give that class.

    >>> cat, dog, frog = map(CIFAR10_CLASSES.index, ["cat", "dog", "frog"])
    >>> sigma = smallest_parent()
    >>> sigma(cat, cat), sigma(cat, dog), sigma(cat, frog)
    ('cat', 'pet', 'animal')
    """
    lineages = [_lineage(name) for name in CIFAR10_CLASSES]
    return Transition.from_function(lambda a, b: next(name for name in lineages[a] if name in lineages[b]), [10, 10])


def _lineage(name: str) -> list[str]:
    return [name, *_lineage(_PARENT[name])] if name in _PARENT else [name]
