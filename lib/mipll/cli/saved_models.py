"""Reading a table of labelled rows in the way that a saved estimator's training did."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mipll import estimators
from mipll.io.bag_files import BagReader, Source
from mipll.io.cells import listed
from mipll.io.row_files import Rows, model_columns
from mipll.models.container import holds_estimator


def load_estimator(path: Path) -> Any:
    if not holds_estimator(path):
        raise ValueError(f"{path} holds networks, and was not trained on a table with a row for each instance")
    return estimators.load(path)


def read_labelled(
    path: Path, model: Any, source: Source, *, by: Sequence[str] = (), truth: str | None = None
) -> tuple[Rows, Any, pd.DataFrame | None, pd.Series | None]:
    """Return the rows, their bags' labels, their subgroups and their own labels. Unset options are as in training."""
    names = list(map(str, model.classes_.tolist())) if hasattr(model, "classes_") else []
    usual: dict[str, Any] = {name: getattr(model, f"{name}_column", None) for name in ("bag", "frequency", "item")}
    usual |= {"separator": getattr(model, "separator", None), "names": [names] if names else None}
    usual |= {"column": getattr(model, "label_column_", None)}
    chosen: dict[str, Any] = {name: getattr(source, name) or value for name, value in usual.items()}
    chosen |= {name: getattr(model, name, 1.0) for name in ("sensitivity", "specificity")}
    reader = BagReader(replace(source, **chosen), needs_items=bool(source.item))
    if model.is_named_ != bool(reader.table):
        raise ValueError(
            f"{path} was trained on {'a table' if model.is_named_ else 'arrays, whose columns have no names'}"
        )
    exact = model.exact_ if getattr(model, "per_class_", False) else None
    rows, labels = reader.read(*model_columns(reader.table, model.encoder_) if reader.table else (), exact=exact)
    same_rule = labels.name == model.rule_name or (getattr(labels, "per_class", False) and model.per_class_)
    if not same_rule or list(map(str, getattr(labels, "classes", []))) != names:
        raise ValueError(f"{path} was trained under {model.rule_name}, on {listed(names)}. Give the options of `train`")
    own = reader.other_columns([truth], as_text=bool(names)).iloc[:, 0] if truth else None
    return rows, labels, reader.other_columns(by) if by else None, own
