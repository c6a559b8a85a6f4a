"""`mipll suggest`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mipll.cli import options
from mipll.cli.output import (
    check_output,
    print_json,
    refuse_options,
)
from mipll.notices import note

if TYPE_CHECKING:
    from mipll.io.bag_files import Source

SHOWN_COLUMNS = 8


def suggest(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model from `mipll train`.")],
    sigma: options.SigmaOrRule,
    file: options.Data,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="CSV", help="The table for you to fill in. If it exists, rows are added."),
    ] = Path("to_label.csv"),
    count: Annotated[int, Option(metavar="N", min=1, max=1_000, help="How many labels to ask for.")] = 15,
    known: options.Known = None,
    column: options.Column = None,
    bag: options.Bag = None,
    labels: options.Labels = None,
    inputs: Annotated[str | None, Option(metavar="A,B,…", help="The columns of image paths, in σ's order.")] = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    classes: options.Classes = None,
    names: options.Names = None,
    classifiers: options.Classifiers = None,
    separator: options.Separator = None,
    as_json: options.Json = False,
) -> None:
    """Pick the few inputs that are most worth labelling.

    Give it a model and the data that it was trained on. Fill in the table, and train again with --known.

    \b
    Example:
      mipll suggest model.safetensors max:2 pairs.csv --output to_label.csv
    """
    from mipll.io.bag_files import Source
    from mipll.io.cells import listed
    from mipll.io.known import add_requests
    from mipll.models.container import holds_estimator

    source = Source(sigma, file, bag, column, labels, sheet, classes, names, classifiers, separator)
    check_output(output, [".csv"], [model, *source.files])
    files = [path for path in known or () if path.resolve() != output.resolve()]
    answered = [*files, output] if output.exists() else files
    if holds_estimator(model):
        refuse_options("a model of a table's rows", inputs=inputs)
        asked, choices = _about_rows(model, source, answered, count, seed % 2**32)
    elif source.has_rows:
        raise ValueError(f"{model} was not trained on a table of rows. Give the σ and the file that it was trained on")
    else:
        asked, choices = _about_inputs(model, source, inputs, answered, count, seed % 2**32)
    if added := len(next(iter(asked.values()))):
        add_requests(output, asked)
        again = " ".join(f"--known {shlex.quote(str(path))}" for path in (*files, output))
        note(
            f"Fill in the label of the {added} new rows, with one of {listed(choices, 30)}. "
            f"Then train again with {again}"
        )
    else:
        note("There is no input left to ask about")
    if as_json:
        print_json({"classes": choices, "asked": {name: list(cells) for name, cells in asked.items()}})


def _about_inputs(
    model: Path, source: "Source", inputs: str | None, known: list[Path], count: int, seed: int
) -> tuple[dict[str, Any], list[str]]:
    from mipll.io.known import with_known_inputs
    from mipll.io.samples import read_samples
    from mipll.io.sigma import load_task
    from mipll.models import PerPosition
    from mipll.models.saved import SavedModel
    from mipll.training import suggest_labels

    saved, task = SavedModel.load(model), load_task(source.sigma, source.classes, source.names, source.classifiers)
    if list(map(len, saved.names)) != list(map(len, task.names)) or (source.names and saved.names != task.names):
        raise ValueError(f"{model} has the classes {saved.names}, but σ has {task.names}. Give the options of `train`")
    task = task._replace(names=saved.names)
    reading: dict[str, Any] = {"column": source.column, "sheet": source.sheet, "inputs": inputs, "side": None}
    data = read_samples(source.file, task, saved, **reading)
    if (shape := tuple(data.samples.images.shape[1:])) != saved.input_shape:
        raise ValueError(f"{model} reads inputs of shape {list(saved.input_shape)}, but here they are {list(shape)}")
    samples, asked = with_known_inputs(data, task, known)
    answered = set() if samples.labels is None else set(samples.index[samples.labels >= 0].tolist())
    network = PerPosition(task.sigma, list(saved.networks))
    rows = suggest_labels(network, samples, task.sigma, count + len(asked - answered), seed=seed).tolist()
    names = [data.name_of(row) for row in rows if row not in asked][:count]
    return {"input": names}, list(dict.fromkeys(sum(task.names, ())))


def _about_rows(
    path: Path, source: "Source", known: list[Path], count: int, seed: int
) -> tuple[dict[str, Any], list[str]]:
    from mipll import diagnostics
    from mipll.cli.saved_models import load_estimator, read_labelled
    from mipll.io.known import with_known_rows

    model = load_estimator(path)
    (rows, labels, *_), encoder = read_labelled(path, model, source), model.encoder_
    labels, asked = with_known_rows(rows, labels, known)
    chosen = diagnostics.rows_to_label(model, rows.table, labels, count=count, seed=seed, skip=asked)
    # Texts and paths come first, since they are what a person labels.
    shown = [column.name for column in sorted(encoder.columns, key=lambda column: not column.backbone)[:SHOWN_COLUMNS]]
    return rows.keys([*encoder.identifiers, *shown] if model.is_named_ else [], chosen), list(map(str, labels.classes))
