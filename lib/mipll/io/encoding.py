"""A table of numbers, dates, categories, vectors, texts and images, with gaps, as one matrix of floats."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mipll.io import columns, embedding
from mipll.io.bags import Bags
from mipll.io.cells import listed
from mipll.io.columns import CATEGORY, DATE, IMAGE, NUMBER, VECTOR, Column
from mipll.io.frames import place
from mipll.io.selection import IDENTIFIER, Choices, choose_columns
from mipll.notices import warn

SAMPLED_ROWS = 50_000
_LARGEST = 1e150  # past which a variance overflows


@dataclass(frozen=True, eq=False)
class Encoder:
    """How a table's columns become features.

    Numbers, dates, vectors and a backbone's features are standardised, and their tails are drawn in. A gap becomes the
    mean, and is marked. Then come the categories' columns of 0 and 1, and last any topics of texts.

    Attributes:
        gapped: The places, among the standardised numbers, of those that had gaps in training.
        identifiers: The columns that only name a row, which outputs carry over.
        decimal: The training table's decimal mark, which holds for new rows that show none.
    """

    columns: Sequence[Column]
    means: np.ndarray
    spreads: np.ndarray
    gapped: np.ndarray
    identifiers: Sequence[str] = ()
    decimal: str = ""

    @staticmethod
    def fitted(table: pd.DataFrame, seed: int, labels: Bags | None = None, choices: Choices | None = None) -> "Encoder":
        """Learn how to read a table. With its `labels`, identifiers are left out and leaks are refused."""
        chosen, left_out = choose_columns(table, labels, choices or Choices(), seed)
        decimal = columns.decimal_mark_of(table)
        sample = table.sample(SAMPLED_ROWS, random_state=seed) if len(table) > SAMPLED_ROWS else table
        numbers = np.ma.masked_invalid(_numbers(chosen, sample, _LARGEST, decimal))
        means, spreads = numbers.mean(0).filled(0), numbers.std(0).filled(0)
        spreads = np.where(spreads > 1e-12 * np.abs(means), spreads, np.inf)
        identifiers = [name for name, reason in left_out.items() if reason == IDENTIFIER]
        return Encoder(chosen, means, spreads, np.flatnonzero(np.ma.getmaskarray(numbers).any(0)), identifiers, decimal)

    @property
    def names(self) -> list:
        """The columns that it reads."""
        return list(dict.fromkeys(column.name for column in self.columns))

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        numbers = _numbers(self.columns, table, np.finfo(float).max, self.decimal)
        gaps = np.isnan(numbers)
        standard = np.where(gaps, 0, (numbers - self.means) / self.spreads)
        # Close to the identity within two standard deviations, and logarithmic far beyond them.
        parts = [2 * np.arcsinh(standard / 2), gaps[:, self.gapped]]
        parts += [_one_hot(column, table[column.name]) for column in self.columns if column.kind == CATEGORY]
        parts += [
            column.topics(columns.as_texts(table[column.name]).tolist()) for column in self.columns if column.topics
        ]
        matrix = np.ascontiguousarray(np.concatenate(parts, axis=1, dtype=np.float32))
        return matrix if matrix.shape[1] else np.zeros((len(table), 1), np.float32)

    def warn_of_surprises(self, table: pd.DataFrame) -> None:
        """Warn of new rows' categories that the model does not know, and of columns that are empty in all of them."""
        for column in self.columns:
            if column.kind == CATEGORY and not column.code_width and not column.verbatim and column.categories:
                values = pd.Series(columns.categories_of(table[column.name]))
                if len(new := values[(values != "") & ~values.isin(column.categories)]):
                    examples = listed(list(new.unique()), 5)
                    warn(f"{len(new):,} rows have a {column.name!r} that training saw once or never: {examples}")
        empty = table[self.names].isna().all() if len(table) > 1 and "source" in table.attrs else pd.Series([False])
        if empty.any():
            warn(f"the model reads {listed(empty.index[empty].tolist())}, but no row has a value there")

    def common_scales(self) -> np.ndarray | None:
        """Return factors that undo the standardising, if the columns may share a unit and yet differ much in spread.

        Pixels and principal components do, and standardising them magnifies their noise.
        """
        spreads = np.where(np.isfinite(self.spreads), self.spreads, 0)
        if any(column.kind == CATEGORY or column.topics for column in self.columns) or not spreads.any():
            return None
        spreads, (low, high) = spreads / spreads.max(), np.quantile(spreads[spreads > 0], [0.1, 0.9])
        is_dominated = (spreads**2).sum() < 2
        return None if is_dominated or high < 2.5 * low else np.pad(spreads, (0, len(self.gapped))).astype(np.float32)


def _numbers(chosen: Sequence[Column], table: pd.DataFrame, largest: float, decimal: str) -> np.ndarray:
    parts = [np.empty((0, len(table)))]
    for column in (column for column in chosen if column.kind != CATEGORY and not column.topics):
        values = _numbers_of(column, table, decimal)
        for row in np.flatnonzero((np.abs(values) > np.float64(largest)).any(1))[:1]:
            raise ValueError(
                f"{place(table, row, column.name)}: the number is infinite or too large. Leave a gap empty"
            )
        parts.append(values.T)
    return np.concatenate(parts, dtype=float).T


def _numbers_of(column: Column, table: pd.DataFrame, decimal: str) -> np.ndarray:
    cells = table[column.name]
    if column.kind == NUMBER:
        values, unit = columns.numbers_of(table, column.name, verbatim=column.verbatim, usual_mark=decimal)
        if column.unit == "%" and not unit and (np.abs(values) > 1).any():
            raise ValueError(
                f"the column {column.name!r} held percentages in training. Write them with %, or as shares of 1"
            )
        if unit and column.unit and unit.lower() != column.unit.lower():
            raise ValueError(f"the column {column.name!r} is in {unit}, but in training it was in {column.unit}")
        return values[:, None]
    if column.kind == DATE:
        return columns.dates_of(cells, column.order)[:, : column.width]
    if column.kind == VECTOR:
        return columns.vectors_of(cells, column.width)
    assert column.backbone
    if column.kind == IMAGE:
        files, index = embedding.photos_in(cells)
        return embedding.embed_photos(files, column.backbone).numpy()[index]
    index, texts = pd.factorize(columns.as_texts(cells, str.strip))
    return embedding.embed_texts(texts.tolist(), column.backbone).numpy()[index]


def _one_hot(column: Column, cells: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(columns.categories_of(cells, verbatim=column.verbatim))
    places = pd.Index(column.categories, dtype=object).get_indexer(distinct)
    rows = np.zeros((len(distinct), len(column.categories) + column.code_width), np.float32)
    rows[places >= 0, places[places >= 0]] = 1
    for code in np.flatnonzero(places < 0) if column.code_width else ():
        bits = np.unpackbits(
            np.frombuffer(hashlib.shake_128(distinct[code].encode()).digest(column.code_width // 8), "u1")
        )
        rows[code, len(column.categories) :] = (2.0 * bits - 1) / column.code_width**0.5
    return rows[codes]
