"""The weak labels of a file without its features, whether its rows are samples or instances."""

from collections.abc import Sequence
from typing import Any

from mipll.io.bag_files import BagReader, Source
from mipll.io.bag_values import VALUE_RULES
from mipll.io.sigma import load_task
from mipll.io.targets import read_targets


def read_weak_labels(source: Source, ignore: Sequence[str]) -> tuple[Any, Any, Any]:
    """Return σ or the rule, the targets and the classes' names, as `diagnostics.audit` takes them."""
    if source.sigma.lower() in VALUE_RULES:
        raise ValueError(f"the labels of {source.sigma} are real values, which have no classes to count or audit")
    if source.has_rows:
        return source.sigma.lower(), BagReader(source).read()[1], None
    task = load_task(source.sigma, source.classes, source.names, source.classifiers)
    return task.sigma, read_targets(source.file, task.sigma.values, source.column, source.sheet, ignore), task.names
