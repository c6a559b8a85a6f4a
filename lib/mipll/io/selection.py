"""Which columns of a table become features, and how each is to be read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from mipll.io import columns, embedding, topics
from mipll.io.bags import Bags
from mipll.io.cells import fold, listed
from mipll.io.columns import CATEGORY, DATE, IMAGE, NUMBER, REMARK, TEXT, VECTOR, Column
from mipll.io.dates import date_order
from mipll.io.frames import place
from mipll.io.leaks import leak_in
from mipll.notices import note, warn

MAX_CATEGORIES = 2_048
MAX_ONE_HOT_CELLS = 250_000_000
CODE_WIDTH = 64
IDENTIFIER = "is an identifier"
_ID_NAME = re.compile(r"(?i:(.*[_ .-])?(id|uuid|guid)|idx|index|row|#|no\.?|nr\.?|serial.*|unnamed: ?\d+)|.*[a-z]I[dD]")
_FEW = 20  # Among fewer rows or bags, any pattern may be chance.
_HEADINGS = {
    NUMBER: "Numbers",
    DATE: "Dates",
    CATEGORY: "Categories",
    VECTOR: "Vectors",
    TEXT: "Texts",
    IMAGE: "Images",
}


class LeakError(ValueError):
    """A column gives the labels away."""


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What overrules how columns are read. See `BagClassifier` for their meanings."""

    keep: Sequence[Any] = ()
    categories: Sequence[Any] = ()
    backbone: str | Mapping[Any, str] | None = None
    image_size: int | None = None
    in_given_order: bool = False  # for an estimator whose coefficients the user reads


def is_named(table: pd.DataFrame) -> bool:
    """Say whether a table's columns have names, and not merely the numbers that an array's get."""
    return table.columns.dtype.kind not in "iu" or "source" in table.attrs


def choose_columns(
    table: pd.DataFrame, labels: Bags | None, choices: Choices, seed: int
) -> tuple[list[Column], dict[Any, str]]:
    """Return the features, and why each other column is left out. A column that gives the labels away is an error.

    Columns with names come in the order of those, so that their places cannot change the model. An array's stay as they
    are, and all count.
    """
    as_categories = _names(table, choices.categories)
    kept = _names(table, choices.keep) | as_categories
    chosen, left_out = [], {}
    for name in (
        sorted(table, key=lambda name: (fold(str(name)), str(name)))
        if is_named(table) and not choices.in_given_order
        else table
    ):
        kind = CATEGORY if name in as_categories else columns.kind_of(table[name], wanted=name in kept)
        reason = "is mostly empty" if kind == REMARK else None
        if labels and is_named(table) and name not in kept:
            reason = _reason_against(table, name, kind, labels) or reason
        if reason:
            left_out[name] = reason
        else:
            chosen.append((name, kind))
    reasons = "; ".join(f"{name!r} {reason}" for name, reason in list(left_out.items())[:20])
    if not chosen:
        raise ValueError(f"there is no column to learn from: {reasons}. To use one, name it in keep= or --keep")
    if left_out:
        warn(f"these columns are left out, unless you name them in keep= or --keep: {reasons}")
    backbones = _backbones(table, {name: kind for name, kind in chosen if kind in (TEXT, IMAGE)}, choices.backbone)
    found = [_described(table, name, kind, backbones.get(name), choices.image_size, seed) for name, kind in chosen]
    if is_named(table):
        _tell(found)
    return found, left_out


def check_columns(table: pd.DataFrame, labels: Bags, keep: Sequence[Any]) -> tuple[list[Any], dict[Any, LeakError]]:
    """Return the identifiers and the leaks among the columns of a table that is read as it is."""
    kept, identifiers, leaks = _names(table, keep), [], {}
    for name in (name for name in table if is_named(table) and name not in kept):
        try:
            identifiers += (
                [name] if _reason_against(table, name, columns.kind_of(table[name]), labels) == IDENTIFIER else []
            )
        except LeakError as error:
            leaks[name] = error
        except ValueError:  # The user's own steps may well read what we cannot.
            continue
    return identifiers, leaks


def comparable_values(table: pd.DataFrame, name: Any, kind: str) -> pd.Series:
    """Return floats, or else categories with NaN for a missing one."""
    if kind == NUMBER:
        return pd.Series(columns.numbers_of(table, name)[0])
    spelled = columns.categories_of(table[name])
    return pd.Series(pd.Categorical(pd.Series(spelled, dtype=object).where(spelled != "")))


def _names(table: pd.DataFrame, given: Any) -> set[Any]:
    wanted = [given] if isinstance(given, str) else list(given or ())
    if missing := [name for name in wanted if name not in table.columns]:
        raise ValueError(f"X has no column {missing[0]!r}. It has {listed(table.columns.tolist())}")
    return set(wanted)


def _reason_against(table: pd.DataFrame, name: Any, kind: str, labels: Bags) -> str | None:
    if kind in (VECTOR, IMAGE):
        return None
    values = comparable_values(table, name, kind)
    if values.nunique(dropna=False) < 2:
        return "is mostly empty" if values.isna().all() else "has one value"
    if kind in (NUMBER, CATEGORY) and _is_identifier(str(name), values, labels.bags):
        return IDENTIFIER
    if problem := leak_in_column(table, name, kind, labels, values):
        where = f"{table.attrs['source']}: " if "source" in table.attrs else ""
        raise LeakError(
            f"{where}the column {name!r} {problem}. Leave it out, as --ignore does. Or, if it is measured without the "
            "labels and new rows will have it, name it in keep= or --keep"
        )
    return None


def leak_in_column(
    table: pd.DataFrame, name: Any, kind: str, labels: Bags, values: pd.Series | None = None
) -> str | None:
    if kind in (VECTOR, IMAGE, REMARK):
        return None
    values = comparable_values(table, name, kind) if values is None else values
    return leak_in(values, labels, may_hold_classes=kind in (NUMBER, CATEGORY))


def _is_identifier(name: str, values: pd.Series, bags: np.ndarray) -> bool:
    """Say whether a column names or counts the rows, or the bags."""
    present = values.dropna()
    distinct, numeric = present.nunique(), values.dtype != "category"
    if numeric and (present % 1).any():
        return False
    firsts = values.groupby(bags, observed=True).first()
    per_bag = distinct == len(firsts) >= _FEW and values.groupby(bags).nunique().max() == 1
    if (
        _ID_NAME.fullmatch(name)
        and (per_bag or distinct >= min(_FEW, len(present) / 2 + 1))
        and 5 * distinct > len(firsts)
    ):
        return True
    if not numeric:
        return per_bag or (2 * distinct > len(present) and distinct >= _FEW)
    counted = firsts if per_bag else present
    in_order = counted.is_monotonic_increasing and np.ptp(counted) < 3 * distinct
    return distinct == len(counted) >= _FEW and (in_order or np.ptp(counted) == distinct - 1)


def _backbones(table: pd.DataFrame, embedded: dict[Any, str], given: Any) -> dict[Any, str | None]:
    """Return the backbone that each column of text or images was given. The key None stands for all the others."""
    chosen = dict(given) if isinstance(given, Mapping) else {None: given} if given else {}
    if chosen and (set(chosen) - {None, *embedded} or not embedded):
        there = listed(list(embedded)) or "none"
        raise ValueError(f"a backbone is for columns of text or image paths, and here those are {there}")
    if None in chosen and len({kind for name, kind in embedded.items() if name not in chosen}) > 1:
        raise ValueError("there are both texts and images, so say which column each backbone is for")
    return {name: chosen.get(name, chosen.get(None)) for name in embedded}


def _described(table: pd.DataFrame, name: Any, kind: str, backbone: str | None, side: int | None, seed: int) -> Column:
    cells = table[name]
    if kind == NUMBER:
        return Column(name, kind, unit=columns.numbers_of(table, name)[1])
    if kind == DATE:
        return Column(name, kind, order=date_order(columns.as_texts(cells, str.strip), partial(place, cells)), width=3)
    if kind == VECTOR:
        return Column(name, kind, width=columns.vectors_of(cells.dropna()[:1000]).shape[1])
    if kind == IMAGE:
        return Column(name, kind, backbone=embedding.photo_backbone(embedding.photos_in(cells)[0], backbone, side))
    if kind == TEXT:
        texts = columns.as_texts(cells.iloc[:: len(cells) // 50_000 + 1]).tolist()
        if not backbone and not find_spec("transformers"):
            warn(f"the text in {name!r} is read by its words alone. With mipll[vision], a pretrained model reads it")
            backbone = topics.NAME
        if backbone == topics.NAME:
            return Column(name, kind, topics=topics.Topics.learned(texts, seed))
        return Column(name, kind, backbone=embedding.text_backbone(texts, backbone))
    counts = (
        pd.Series(columns.categories_of(cells)).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    )
    repeated, most = (
        counts.index[counts > 1].tolist(),
        int(np.clip(MAX_ONE_HOT_CELLS // len(cells), 64, MAX_CATEGORIES)),
    )
    return Column(name, kind, categories=repeated[:most], code_width=CODE_WIDTH if len(repeated) > most else 0)


def _tell(chosen: list[Column]) -> None:
    for kind, heading in _HEADINGS.items():
        names = [
            f"{each.name} ({each.backbone.name})" if each.backbone else str(each.name)
            for each in chosen
            if each.kind == kind
        ]
        if names:
            note(f"{heading}: {', '.join(names[:20])}" + (f" and {len(names) - 20:,} more" if len(names) > 20 else ""))
