"""`mipll ratios`."""

from typing import Annotated

from typer import Option

from mipll.cli import options
from mipll.cli.output import print_assumptions, print_classes, print_json, say, warn_all


def ratios(
    sigma: options.SigmaOrRule,
    file: options.WeakLabels,
    column: options.Column = None,
    bag: options.Bag = None,
    labels: options.Labels = None,
    ignore: options.Ignore = None,
    sheet: options.Sheet = None,
    confidence: Annotated[float, Option(metavar="LEVEL", help="The intervals' confidence level.")] = 0.95,
    bootstrap: options.Bootstrap = 200,
    smoothing: options.Smoothing = 0.0,
    seed: options.Seed = 0,
    classes: options.Classes = None,
    names: options.Names = None,
    classifiers: options.Classifiers = None,
    separator: options.Separator = None,
    as_json: options.Json = False,
) -> None:
    """Estimate how common each hidden class is, from weak labels.

    \b
    Example:
      mipll ratios max:2 pairs.csv --column s
      mipll ratios count lots.csv --bag lot --column faulty
    """
    from mipll.diagnostics import label_ratios
    from mipll.io.bag_files import Source
    from mipll.io.weak_labels import read_weak_labels

    source = Source(sigma, file, bag, column, labels, sheet, classes, names, classifiers, separator)
    result = label_ratios(
        *read_weak_labels(source, ignore or ()),
        confidence=confidence,
        bootstrap=bootstrap,
        smoothing=smoothing,
        seed=seed,
    )
    if as_json:
        print_json(result)
    else:
        say(f"Hidden label ratios, from {result['samples']:,} weak labels")
        print_classes(result)
        print_assumptions(result)
    warn_all(result["warnings"])
