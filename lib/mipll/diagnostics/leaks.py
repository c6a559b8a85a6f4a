"""The columns of a table that give its labels away."""

from typing import Any

import pandas as pd

from mipll.io.bag_values import VALUE_RULES, read_values
from mipll.io.columns import kind_of
from mipll.io.labels import read_labels
from mipll.io.selection import leak_in_column
from mipll.transitions import Aggregate


def find_leaks(
    rule: str | Aggregate, X: pd.DataFrame, y: Any, groups: Any = None, *, classes: Any = None
) -> dict[Any, str]:
    """Return every column at which `fit` would stop, with the reason. The arguments are those of `BagClassifier`."""
    labels = read_values(rule, y, groups) if rule in VALUE_RULES else read_labels(rule, y, groups, classes=classes)
    found = {name: leak_in_column(X, name, kind_of(X[name]), labels) for name in X}
    return {name: reason for name, reason in found.items() if reason}
