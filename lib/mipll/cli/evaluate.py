"""`mipll evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mipll.cli import options
from mipll.cli.output import print_json, say, warn_all


def evaluate(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model that `mipll train` fitted to a table of rows.")],
    file: Annotated[Path, Argument(metavar="TABLE", help="New rows and their labels, laid out as in training.")],
    output: Annotated[Path, Option("--output", "--report", "-o", metavar="HTML", help="The page to write.")] = Path(
        "evaluation.html"
    ),
    column: Annotated[
        str | None, Option(metavar="NAME", help="The column of the bags' labels. By default, the one of training.")
    ] = None,
    truth: Annotated[
        str | None, Option(metavar="NAME", help="A column with the rows' own classes or values, where they are known.")
    ] = None,
    known: options.Known = None,
    bag: options.Bag = None,
    labels: options.Labels = None,
    frequency: options.Frequency = None,
    item: options.Item = None,
    weight: options.Weight = None,
    by: options.By = None,
    rates: options.Rates = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Score a model on new bags, and write a page that shows what it learned.

    \b
    Example:
      mipll evaluate model new_lots.csv --output report.html
    """
    from mipll import diagnostics
    from mipll.cli import findings
    from mipll.cli.saved_models import load_estimator, read_labelled
    from mipll.io.bag_files import Source
    from mipll.io.known import with_known_rows

    fitted: Any = load_estimator(model)
    if fitted.rule_name == "own":
        raise ValueError(f"{model} does not hold its σ. Use diagnostics.evaluate, after set_params(rule=)")
    source = Source(fitted.rule_name, file, bag, column, labels, sheet, frequency=frequency, item=item, weight=weight)
    findings.check_outputs(output, rates, by, [model, *source.files, *(known or ())])
    rows, seen, subgroups, given = read_labelled(model, fitted, source, by=by or [], truth=truth)
    seen = with_known_rows(rows, seen, known or [])[0]
    result = diagnostics.evaluate(fitted, rows.table, seen, labels=given, seed=seed)
    result |= findings.subgroup_rates(fitted, rows.table, seen, subgroups, rates)
    findings.write_page(output, result, f"{model.name} on {file.name}", is_refitted=False)
    if as_json:
        print_json(result)
    else:
        say(result["summary"])
        findings.print_findings(result)
    warn_all(result["warnings"])
