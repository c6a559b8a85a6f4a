"""`mipll audit`."""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from mipll.cli import options
from mipll.cli.output import (
    check_output,
    print_assumptions,
    print_classes,
    print_json,
    say,
    warn_all,
)
from mipll.notices import note


def audit(
    sigma: options.SigmaOrRule,
    file: options.WeakLabels,
    output: Annotated[Path, Option("--output", "-o", metavar="HTML", help="The page to write.")] = Path("audit.html"),
    column: options.Column = None,
    bag: options.Bag = None,
    labels: options.Labels = None,
    ignore: options.Ignore = None,
    sheet: options.Sheet = None,
    partial_risk: options.PartialRisk = 0.01,
    bootstrap: options.Bootstrap = 200,
    smoothing: options.Smoothing = 0.0,
    seed: options.Seed = 0,
    classes: options.Classes = None,
    names: options.Names = None,
    classifiers: options.Classifiers = None,
    separator: options.Separator = None,
    as_json: options.Json = False,
) -> None:
    """Find the classes that are hard to learn from your weak labels.

    It writes an HTML page with the results of check, ratios and bound, and advice on what to try.

    \b
    Example:
      mipll audit max:2 pairs.csv --output audit.html
      mipll audit any molecules.csv --bag molecule --column active
    """
    from mipll import diagnostics
    from mipll.files import write_text
    from mipll.io.bag_files import BagReader, Source
    from mipll.io.weak_labels import read_weak_labels
    from mipll.report.audit import page

    source = Source(sigma, file, bag, column, labels, sheet, classes, names, classifiers, separator)
    check_output(output, (".html", ".htm"), source.files)
    result = diagnostics.audit(
        *read_weak_labels(source, ignore or ()),
        partial_risk=partial_risk,
        bootstrap=bootstrap,
        smoothing=smoothing,
        seed=seed,
    )
    has_features = source.has_rows and (file.is_dir() or BagReader(source).others)
    commands = _next_commands(source.arguments, ignore or []) if has_features else []
    write_text(output, page(result, f"{Path(sigma).name} on {file.name}", commands))
    if as_json:
        print_json(result)
    else:
        say(result["learnability"]["summary"])
        say()
        print_classes(result)
        say()
        say(result["summary"], style="bold")
        print_assumptions(result)
    warn_all(result["warnings"])
    note(f"wrote {output}")


def _next_commands(source: list[str], ignore: list[str]) -> list[str]:
    """Return the commands that train, ask for labels and train again, with outputs that replace no file."""
    models = (name for n in count(1) if not Path(name := f"model-{n}.safetensors").exists())
    requests = next(name for n in count(1) if not Path(name := f"to_label-{n}.csv").exists())
    first, train = next(models), ["train", *source, *(word for name in ignore for word in ("--ignore", name))]
    commands = [[*train, "--output", first], ["suggest", first, *source, "--output", requests]]
    return [
        shlex.join(["mipll", *words]) for words in (*commands, [*train, "--known", requests, "--output", next(models)])
    ]
