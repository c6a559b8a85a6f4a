"""The table of labels that `mipll suggest` writes and `mipll train --known` takes back."""

import csv
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mipll.datasets import WeakSamples
from mipll.files import replacing
from mipll.io.cells import MISSING, Vocabulary, as_decimal, fold, guard, listed
from mipll.io.labels import BagLabels, allowing
from mipll.io.numbers import as_float
from mipll.io.row_files import Rows
from mipll.io.samples import TrainingData
from mipll.io.scores import PREFIX, write_columns
from mipll.io.sigma import Task
from mipll.io.tables import Table, open_table
from mipll.notices import note, warn

Cells = dict[str, str]


def open_answers(path: Path) -> Table:
    table = open_table(path, ["label"], sheet_option=False)
    if sum(name.startswith(PREFIX) for name in table.header[table.find("label") :]) > 1:
        raise ValueError(f"{path} holds a model's scores, not labels that were filled in")
    return table


def _answers(
    paths: Sequence[Path], key: str, locate: Callable[[Cells], int], names: Sequence[str]
) -> Iterator[tuple[str, int, str]]:
    """Yield each row's place, the input that it means, and its label, which is empty if it is not filled in."""
    earlier: dict[int, tuple[str, str]] = {}
    for path in paths:
        table = open_answers(path)
        table.find(key)
        rows, columns, _ = table.read(table.named)
        headings, filled = [fold(table.header[column]) for column in table.named], False
        for row, *texts in zip(rows, *columns, strict=True):
            place, cells = f"{path}, row {row}", dict(zip(headings, texts, strict=True))
            label = "" if fold(cells["label"]) in MISSING and cells["label"] not in names else cells["label"]
            try:
                at = locate(cells)
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None
            if label and fold(earlier.setdefault(at, (label, place))[0]) != fold(label):
                raise ValueError(f"{place}: {label!r} disagrees with {earlier[at][0]!r} in {earlier[at][1]}")
            filled |= bool(label)
            yield place, at, label
        if not filled:
            warn(f"no label in {path} is filled in")


def with_known_rows(rows: Rows, labels: BagLabels, paths: Sequence[Path]) -> tuple[BagLabels, set[int]]:
    """Return the labels with the rows' known classes, and the rows that the files list, filled in or not."""
    if not paths:
        return labels, set()
    if not isinstance(labels, BagLabels):
        raise ValueError("--known gives the classes of rows, so it cannot be used with real values")
    numbers, known, places, asked = rows.table.index.to_numpy(), np.full(len(rows.table), -1), {}, set()
    heading, names = fold(next(reversed(rows.keys(at=slice(0))))), labels.names
    ids = Vocabulary(labels.ids.tolist() if rows.are_arrays else [], rounded=False)

    def locate(cells: Cells) -> int:
        found = np.flatnonzero(numbers == as_float(cells["row"]))
        if rows.are_arrays:
            found = found[np.isin(labels.bags[found], ids.meanings(cells.get(heading, "")))]
        if len(found) != 1:
            raise ValueError(f"the training data has no row {cells['row']}{' in that bag' if rows.are_arrays else ''}")
        # The other cells were copied from the row, and show whether it is still the same one.
        for name, (cell,) in rows.keys([] if rows.are_arrays else list(rows.table), found).items():
            if name != "row" and not _same(copy := cells.get(fold(name)) or cell, cell):
                raise ValueError(
                    f"row {cells['row']} of the training data has {cell!r} under {name!r}, not {copy!r}. "
                    "If its rows were sorted or edited since `mipll suggest`, put them back or correct the number"
                )
        return int(found[0])

    for place, at, label in _answers(paths, "row", locate, list(map(str, labels.classes))):
        asked.add(at)
        try:
            if label:
                known[at], places[at] = names.place(label), place
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
    if not places:
        return labels, asked
    members, part = labels.of(chosen := np.unique(labels.bags[known >= 0]))
    for bag in chosen[~part.with_errors().allows(known[members])][:1]:
        whose = "its candidates" if rows.bags is None else f"the label of bag {labels.ids[bag]!r}"
        raise _contradiction([place for at, place in places.items() if labels.bags[at] == bag], whose)
    return replace(labels, known=known), asked


def _same(copy: str, cell: str) -> bool:
    """Allow for what a spreadsheet does to a cell: it rounds numbers, and may write them with commas or a date anew."""
    if math.isnan(number := as_float(cell)):
        return fold(copy) == fold(cell) or not any(map(str.isalpha, cell))
    margin = 0.5 if (shown := as_decimal(copy)) is None else 0.51 * 10.0 ** int(shown.as_tuple().exponent)
    return any(math.isclose(as_float(copy, mark), number, abs_tol=margin) for mark in ("", ",", "."))


def with_known_inputs(data: TrainingData, task: Task, paths: Sequence[Path]) -> tuple[WeakSamples, set[int]]:
    """Return the samples with their known labels, and the inputs that the files list, filled in or not."""
    samples, sigma, asked = data.samples, task.sigma, set()
    if not paths:
        return samples, set()
    rows = {data.name_of(row): row for row in range(len(samples.images))}
    index, labels, places = samples.index.numpy(), np.full(samples.index.shape, -1), {}
    vocabularies = list(map(Vocabulary, task.names))

    def locate(cells: Cells) -> int:
        if cells["input"] not in rows:
            raise ValueError(f"the training data has no input {cells['input']!r}. It has {listed(list(rows), 3)}")
        return rows[cells["input"]]

    for place, at, label in _answers(paths, "input", locate, sum(task.names, ())):
        asked.add(at)
        readers = {sigma.classifiers[position] for position in np.nonzero(index == at)[1]}
        found = {owner: each[0] for owner in readers if len(each := vocabularies[owner].meanings(label)) == 1}
        if label and not found:
            raise ValueError(f"{place}: {label!r} is not one of the classes {listed(task.names[min(readers)])}")
        for owner, number in found.items():
            labels[(index == at) & np.equal(sigma.classifiers, owner)], places[at] = number, place
    if not len(chosen := np.flatnonzero((labels >= 0).any(1))):
        return samples, asked
    allowed = [allowing(column, classes) for column, classes in zip(labels[chosen].T, sigma.classes, strict=True)]
    for sample in chosen[~sigma.log_probability(allowed, samples.targets[chosen]).isfinite().numpy()][:1]:
        inputs, result = index[sample].tolist(), sigma.decode(samples.targets[[sample]])[0]
        whose = f"the result {result} of {listed(list(map(data.name_of, inputs)))}"
        raise _contradiction([place for at, place in places.items() if at in inputs], whose)
    return replace(samples, labels=torch.from_numpy(labels)), asked


def _contradiction(places: list[str], whose: str) -> ValueError:
    verb = "the label contradicts" if len(places) == 1 else "these labels together contradict"
    return ValueError(f"{'; '.join(places[:10])}: {verb} {whose}. Correct one of them, or empty the cell")


def add_requests(output: Path, columns: Mapping[str, Any]) -> None:
    """Write a table with an empty column of labels. An earlier table keeps every byte, and gains rows in its layout."""
    first, *others = columns
    empty = [""] * len(columns[first])
    if not output.exists():
        return write_columns(output, {first: columns[first], "label": empty} | {name: columns[name] for name in others})
    table, content, by_name = open_answers(output), output.read_bytes(), {fold(name): name for name in columns}
    cells = [columns[by_name[fold(name)]] if fold(name) in by_name else empty for name in table.header]
    ending = "\r\n" if b"\r\n" in content else "\n"
    with replacing(output) as scratch:
        scratch.write_bytes(content + (b"" if content.endswith((b"\n", b"\r")) else ending.encode()))
        with scratch.open("a", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=table.delimiter, lineterminator=ending)
            writer.writerows(map(guard, row) for row in zip(*cells, strict=True))
    note(f"added to {output}")
