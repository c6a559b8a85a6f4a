"""Which bags hold copies of one another's rows or photos, and so belong on one side of any split."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.special import gammaln

from mipll.datasets.splits import linked_groups
from mipll.io import columns, embedding
from mipll.io.columns import Column

_BY_CHANCE = 0.01  # the expected number of equal rows or bags, past which equal ones are no copies


def linked_bags(rows: Any, bags: np.ndarray, read: Sequence[Column] | None = None) -> np.ndarray:
    """Number each bag's group. Rows or whole bags that are so coarse as to agree by chance are no copies.

    Args:
        rows: A table, or an array of any shape.
        bags: Each row's bag.
        read: The columns that are features, if not all are.
    """
    table = as_table(rows) if read is None else pd.DataFrame(dict(enumerate(_values(rows, each) for each in read)))
    some = table.iloc[:: len(table) // 10_000 + 1, :: table.shape[1] // 100 + 1]
    chances = pd.Series(
        {name: (cells.value_counts(normalize=True, dropna=False) ** 2).sum() for name, cells in some.items()}
    )
    kinds, sizes = [column.kind for column in read or ()], np.bincount(bags)
    links = [(np.arange(len(sizes)), np.arange(len(sizes)))]
    links += _equal(table, np.log(chances).sum(), bags, has_text=columns.TEXT in kinds)
    # A copy may differ in a remark on where it came from, such as the month of an export. Single rows often
    # agree in a few columns, so only whole bags count here.
    is_own = (some.groupby(bags[:: len(table) // 10_000 + 1]).nunique().max() > 1) | (sizes.max() == 1)
    if (measured := chances[(chances < 0.1) & is_own]).size not in (0, table.shape[1]):
        links += _equal(table[measured.index], np.log(measured).sum(), bags, has_text=False)[:1]
    links += [(bags, table[at].to_numpy()) for at, kind in enumerate(kinds) if kind == columns.IMAGE]
    codes = [pd.factorize(keys)[0] for _, keys in links]
    starts = np.cumsum([0, *(each.max(initial=-1) + 1 for each in codes[:-1])])
    things = np.concatenate([each + start for each, start in zip(codes, starts, strict=True)])
    return linked_groups(np.concatenate([owners for owners, _ in links]), things)


def _equal(
    table: pd.DataFrame, log_chance: float, bags: np.ndarray, *, has_text: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return bags with the hashes of their whole content, and of their rows, where equal ones cannot be chance."""
    hashes, sizes = pd.util.hash_pandas_object(table, index=False).to_numpy(), np.bincount(bags)
    whole = np.zeros(len(sizes), np.uint64)
    np.add.at(whole, bags, hashes)
    is_telling = sizes * log_chance + gammaln(sizes + 1) + np.log(len(sizes)) < np.log(_BY_CHANCE)
    rows_tell = has_text or log_chance + np.log(len(table)) < np.log(_BY_CHANCE)
    return [(np.flatnonzero(is_telling), whole[is_telling]), *([(bags, hashes)] if rows_tell else [])]


def _values(table: pd.DataFrame, column: Column) -> np.ndarray:
    cells = table[column.name]
    if column.kind == columns.IMAGE:
        files, index = embedding.photos_in(cells)
        return np.array([hashlib.sha256(file.path.read_bytes()).hexdigest() for file in files], dtype=object)[index]
    return cells.to_numpy() if cells.dtype.kind in "iuf" else columns.categories_of(cells)


def as_table(rows: Any) -> pd.DataFrame:
    if issparse(rows):
        return pd.DataFrame(rows @ np.random.default_rng(0).random(rows.shape[1]))
    table = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows.reshape(len(rows), -1))
    return table.apply(lambda cells: columns.as_texts(cells) if cells.dtype == object else cells)
