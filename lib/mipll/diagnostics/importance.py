"""Which columns a model leans on, and how its predictions move with each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from mipll.diagnostics.held_out import HeldOut
from mipll.diagnostics.measures import interval
from mipll.io import columns
from mipll.io.selection import comparable_values

MOST_ROWS = 20_000  # A random sample of the bags stands for more.
MOST_PREDICTIONS = 600_000
MOST_COLUMNS = 100  # Past that, neighbours are shuffled together.
STRONGEST = 4
MOST_LEVELS = 9


def importances(held: HeldOut, seed: int, progress: bool | None) -> list[dict[str, Any]]:
    """Return the loss of log-likelihood per bag when each column is shuffled among the rows, largest first."""
    if not isinstance(held.table, pd.DataFrame):
        return []
    encoder, random = held.models[0].encoder_, np.random.default_rng(seed)
    names = encoder.names if encoder else held.table.columns.tolist()
    step = -(-len(names) // MOST_COLUMNS)
    blocks = [names[start : start + step] for start in range(0, len(names), step)]
    some = _sample(held, min(MOST_ROWS, MOST_PREDICTIONS // len(blocks)), seed)
    table, evidence = some.table, some.evidence
    before, found = evidence.log_likelihoods(some.logits), []
    repeats = int(np.clip(MOST_PREDICTIONS // 10 // len(blocks) // len(table), 1, 5))
    for block in tqdm(blocks, desc="columns", leave=False, disable=None if progress is None else not progress):
        losses = np.zeros(len(evidence))
        for _ in range(repeats):
            order, shuffled = random.permutation(len(table)), table.copy()
            for name in block:
                shuffled[name] = table[name].array.take(order)
            losses += (before - evidence.log_likelihoods(some.logits_of(shuffled))) / repeats
        lower, upper = interval(losses, evidence) or (None, None)
        name = block[0] if len(block) == 1 else f"{block[0]} to {block[-1]}"
        mean = float(np.average(losses, weights=evidence.weights))
        found.append({"column": name, "importance": mean, "lower": lower, "upper": upper})
    return sorted(found, key=lambda each: -each["importance"])


def effects(held: HeldOut, ranked: Sequence[dict[str, Any]], seed: int) -> list[dict[str, Any]]:
    """Return the mean prediction when every row is given each of some typical values of a strong column."""
    some = _sample(held, 2_000, seed)
    found: list[dict[str, Any]] = []
    table, labels, encoder = some.table, some.evidence.labels, held.models[0].encoder_
    clear = [each for each in ranked if (each["lower"] or 0) > 0]
    read = {column.name: column for column in encoder.columns} if encoder else {}
    for name in (each["column"] for each in (clear or ranked[:1]) if each["column"] in table):
        column = read.get(name) or columns.Column(
            name, columns.NUMBER if table[name].dtype.kind in "biuf" else columns.CATEGORY
        )
        if len(found) == STRONGEST or column.kind not in (columns.NUMBER, columns.CATEGORY, columns.DATE):
            continue
        levels = []
        for row in _typical_rows(table, column):
            changed = table.copy()
            changed[name] = table[name].array.take(np.full(len(table), row))
            means = np.average(
                some.evidence.predictions(some.logits_of(changed, within_bags=False)), 0, labels.row_sizes
            )
            value = f"{cell:.6g}" if isinstance(cell := table[name].iloc[row], float | np.floating) else str(cell)
            means = labels.centre + labels.scale * means if some.evidence.is_of_values else means
            levels.append({"value": value, "prediction": means.tolist()})
        found += [{"column": name, "levels": levels}] if levels else []
    return found


def _typical_rows(table: pd.DataFrame, column: columns.Column) -> list[int]:
    """Return rows with the commonest categories, or with evenly spaced quantiles."""
    name, kind = column.name, column.kind
    if kind == columns.CATEGORY:
        values = comparable_values(table, name, kind).dropna()
        return [int((values == value).idxmax()) for value in values.value_counts().index[:MOST_LEVELS]]
    if kind == columns.DATE:
        values = pd.Series(columns.dates_of(table[name], column.order)[:, 0]).dropna()
    else:
        values = comparable_values(table, name, kind).dropna()
    places = (np.linspace(0.05, 0.95, MOST_LEVELS) * len(values)).astype(int)
    return (
        values.sort_values()
        .iloc[places if values.nunique() > MOST_LEVELS else slice(None)]
        .drop_duplicates()
        .index.tolist()
    )


def _sample(held: HeldOut, rows: int, seed: int) -> HeldOut:
    return held.of(held.evidence.labels.sample(np.arange(len(held.evidence)), rows, 20, seed))
