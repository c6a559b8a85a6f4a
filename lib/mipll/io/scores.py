"""Tables of scores: a row per input, and a column per class."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from scipy.special import softmax

from mipll.files import replacing
from mipll.io.cells import fold, guard, listed
from mipll.io.tables import open_table, require_header
from mipll.io.targets import read_array
from mipll.notices import note

JSON_FORMAT = 1
PREFIX = "p_"
SUM_TOLERANCE = 0.03  # A file may round its probabilities to two decimals.
_BLOCK_CELLS = 200_000
_NOT_A_CLASS = re.compile(r"(.*[_ .-])?(id|idx|index|label)|input|target|unnamed: ?\d+", re.IGNORECASE)
_DOUBTFUL = re.compile(r"fold|split|epoch|step|seed|run|row|age|year|time|weight|loss|score|conf\w*|pred\w*|y|s|class")


@dataclass(frozen=True)
class Scores:
    """[rows, classes] probabilities, the classes' names, and the columns of text that go with the rows."""

    probabilities: np.ndarray
    names: Sequence[str]
    kept: Mapping[str, Sequence[str] | np.ndarray]


def read_scores(path: Path, *, logits: bool, keep: Sequence[str], sheet: str | None) -> Scores:
    """Read a table of scores, or an .npy array of them."""
    if path.suffix.lower() == ".npy":
        return _read_array(path, logits)
    table = open_table(path, sheet=sheet)
    require_header(table, numbered=True)
    others = {table.find(name) for name in keep}
    candidates = [column for column in table.named if column not in others]
    prefixed = [column for column in candidates if fold(table.header[column]).startswith(PREFIX)]
    candidates = [column for column in candidates if not _NOT_A_CLASS.fullmatch(table.header[column])]
    columns = prefixed or [column for column in candidates if table.holds_numbers(column)]
    if len(columns) < 2:
        raise ValueError(
            f"{path} needs a column of scores for each class, but its columns are {listed(table.header)}. "
            f"Start the classes' names with {PREFIX} to mark them"
        )
    kept = [at for at, name in enumerate(table.header) if at not in columns and (name or table.examples(at))]
    rows, text, values = table.read(kept, columns)
    names = [table.header[column][len(PREFIX) * bool(prefixed) :] for column in columns]
    if logits and not prefixed:
        _require_logits(values, names, path)
    note(f"{len(names)} classes, in the columns {listed([table.header[column] for column in columns])}")
    probabilities = _as_probabilities(values, logits, rows, path, names)
    carried: dict[str, np.ndarray] = {}
    for column, cells in zip(kept, text, strict=True):
        heading = table.header[column] or "index"
        from_predict = column == 1 and table.header[:2] == ["input", "label"] and column not in others
        if from_predict and (cells == np.array(names, dtype=object)[probabilities.argmax(1)]).all():
            continue  # This label only repeats the old scores.
        while fold(heading) == "label" or heading in carried:
            heading = f"old_{heading}"
        # Packed strings take a fraction of the memory of Python's.
        carried[heading] = cells.astype(np.dtypes.StringDType())
    return Scores(probabilities, names, carried)


def _read_array(path: Path, logits: bool) -> Scores:
    array = read_array(path, ())
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not array.size:
        raise ValueError(f"{path} must hold [rows, classes] numbers, not {array.dtype} {list(array.shape)}")
    names = [str(label) for label in range(array.shape[1])]
    return Scores(_as_probabilities(array.astype(float), logits, np.arange(len(array)), path, names), names, {})


def _require_logits(values: np.ndarray, names: list[str], path: Path) -> None:
    """Refuse a column that is unlike the others. Logits have no sum that would give it away."""
    whole = (values == values.round()).all(0)
    apart = (values.min(0) > np.sort(values.max(0))[-2]) & (len(values) >= 10)
    for name, odd in zip(names, (whole & ~whole.all()) | apart, strict=True):
        if len(names) > 2 and not name.isdecimal() and (odd or _DOUBTFUL.fullmatch(fold(name))):
            raise ValueError(
                f"{path}: the column {name!r} may not be a class. If it is none, name it with --keep. "
                f"If it is one, start every class's name with {PREFIX}"
            )


def _as_probabilities(values: np.ndarray, logits: bool, rows: np.ndarray, path: Path, names: list[str]) -> np.ndarray:
    if logits:
        if (faulty := ~np.isfinite(values.max(1))).any():
            raise ValueError(f"{path}, row {rows[faulty][0]}: the logits hold NaN, +inf or only -inf")
        return softmax(values, axis=1)
    totals, negative = values.sum(1), values.min(1) < 0
    if (faulty := negative | ~(np.abs(totals - 1) <= SUM_TOLERANCE)).any():
        at = faulty.argmax()
        problem = "include a negative number" if negative[at] else f"sum to {totals[at]:.4g}, not 1"
        raise ValueError(
            f"{path}, row {rows[at]}: the probabilities in the columns {listed(names)} {problem}. "
            "Use --logits for logits, and --keep for a column that is not a class"
        )
    values /= totals[:, None]
    return values


def report_scores(scores: Scores, output: Path | None, as_json: bool) -> None:
    """Write the table to a file, and print JSON if it is asked for. With neither, print the table."""
    if output:
        with table_file(output, [scores.names, scores.kept, *scores.kept.values()]) as file:
            _write_csv(scores, file)
    if as_json:
        _write_json(scores, sys.stdout)
    elif not output:
        _write_csv(scores, sys.stdout)


def report_values(values: np.ndarray, kept: Mapping[str, Any], output: Path | None, as_json: bool) -> None:
    """Do the same for a real value in each row."""
    columns = {f"old_{name}" if name == "value" else name: cells for name, cells in kept.items()}
    columns["value"] = [f"{value:.9g}" for value in values.tolist()]
    if output:
        write_columns(output, columns)
    if as_json:
        print(json.dumps({"format": JSON_FORMAT, "values": values.tolist()}))
    elif not output:
        _write_columns(columns, sys.stdout)


@contextmanager
def table_file(output: Path, texts: Iterable[Iterable[str]]) -> Iterator[TextIO]:
    """Open a CSV file that will hold these texts. A byte-order mark tells a spreadsheet that they are UTF-8."""
    encoding = "utf-8" if all(all(map(str.isascii, text)) for text in texts) else "utf-8-sig"
    with replacing(output) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        yield file
    note(f"wrote {output}")


def write_columns(output: Path, columns: Mapping[str, Any]) -> None:
    """Write columns of text as a CSV file."""
    with table_file(output, [columns, *columns.values()]) as file:
        _write_columns(columns, file)


def _write_columns(columns: Mapping[str, Any], file: TextIO) -> None:
    rows = chain([columns], zip(*columns.values(), strict=True))
    csv.writer(file, lineterminator="\n").writerows(map(guard, row) for row in rows)


def _blocks(scores: Scores) -> list[slice]:
    step = max(_BLOCK_CELLS // len(scores.names), 1)
    return [slice(start, start + step) for start in range(0, len(scores.probabilities), step)]


def _spelled(probabilities: np.ndarray) -> list[str]:
    """Format each row in one call, which is several times faster than formatting each cell."""
    template = ",".join(["%.6g"] * probabilities.shape[1])
    return [template % tuple(row) for row in probabilities.tolist()]


def _write_csv(scores: Scores, file: TextIO) -> None:
    writer, labels = csv.writer(file, lineterminator="\n"), [guard(name) for name in scores.names]
    writer.writerow([*map(guard, scores.kept), "label", *(PREFIX + name for name in scores.names)])
    for block in _blocks(scores):
        values = scores.probabilities[block]
        text = [map(guard, cells[block]) for cells in scores.kept.values()]
        rows = zip(*text, map(labels.__getitem__, values.argmax(1).tolist()), _spelled(values), strict=True)
        writer.writerows([*cells, *numbers.split(",")] for *cells, numbers in rows)


def _write_json(scores: Scores, file: TextIO) -> None:
    """Write the probabilities a block at a time, since as Python lists they would take gigabytes."""
    labels = [scores.names[label] for label in scores.probabilities.argmax(1).tolist()]
    head = json.dumps({"format": JSON_FORMAT, "classes": list(scores.names), "labels": labels})
    file.write(f'{head[:-1]}, "probabilities": [')
    for block in _blocks(scores):
        file.write("," * bool(block.start) + ",".join(f"\n[{row}]" for row in _spelled(scores.probabilities[block])))
    file.write("\n]}\n")
