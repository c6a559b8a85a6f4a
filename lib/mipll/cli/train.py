"""`mipll train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from mipll.cli import options
from mipll.cli.output import check_output, refuse_options

_LOSSES = (
    "semantic (the default), top_K for a number K, top1_bce, em, hard_em, annealed_em, godel, product, lukasiewicz, "
    "straight_through or spigot."
)


def train(
    sigma: options.SigmaOrRule,
    file: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model to write.")] = Path(
        "model.safetensors"
    ),
    force: Annotated[bool, Option("--force", help="Replace a model that is already there.")] = False,
    column: options.Column = None,
    bag: options.Bag = None,
    labels: options.Labels = None,
    frequency: options.Frequency = None,
    item: options.Item = None,
    weight: options.Weight = None,
    sensitivity: Annotated[
        float, Option(metavar="SHARE", help="Under any, the chance that the test finds a positive bag.")
    ] = 1.0,
    specificity: Annotated[
        float, Option(metavar="SHARE", help="Under any, the chance that the test clears a negative bag.")
    ] = 1.0,
    by: options.By = None,
    rates: options.Rates = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Also write the page of `mipll evaluate`, from held-out bags.")
    ] = None,
    known: options.Known = None,
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    keep: Annotated[
        list[str] | None, Option(metavar="A,B,…", help="Features that only look like identifiers or leaks.")
    ] = None,
    category: Annotated[list[str] | None, Option(metavar="A,B,…", help="Columns whose numbers are codes.")] = None,
    backbone: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]MODEL", help="The pretrained model that reads texts or images. Repeatable."),
    ] = None,
    posteriors: Annotated[
        Path | None, Option(metavar="CSV", help="Also write each row's probabilities, given its bag's label.")
    ] = None,
    sheet: options.Sheet = None,
    loss: Annotated[str | None, Option(metavar="NAME", help=_LOSSES)] = None,
    mitigation: Annotated[
        Literal["none", "recipe", "oversample", "lp", "projection", "records"],
        Option(help="How to help poorly supervised classes. Try recipe first."),
    ] = "none",
    augment: Annotated[bool, Option("--augment", help="Turn and shift images, or add noise to features.")] = False,
    epochs: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="Passes over the samples, 30 by default. For rows, a limit on each learner's rounds.",
        ),
    ] = None,
    batch_size: Annotated[int, Option(metavar="N", min=1, help="Samples in each step.")] = 64,
    learning_rate: Annotated[float, Option(metavar="RATE", help="Adam's step size.")] = 0.001,
    size: Annotated[
        int | None, Option(metavar="SIDE", min=4, max=256, help="Fit images into a square of this side.")
    ] = None,
    holdout: Annotated[
        float | None, Option(metavar="SHARE", min=0, max=0.5, help="The share to measure on: 0.1, or 0.2 of bags.")
    ] = None,
    start_from: Annotated[Path | None, Option(metavar="MODEL", help="Go on from this model's weights.")] = None,
    device: Annotated[
        Literal["cpu", "cuda"] | None,
        Option(help="For a network, not a table of rows. By default, CUDA if there is one."),
    ] = None,
    seed: options.Seed = 0,
    classes: options.Classes = None,
    names: options.Names = None,
    classifiers: options.Classifiers = None,
    separator: options.Separator = None,
    as_json: options.Json = False,
) -> None:
    """Train a classifier on your own table, images or features.

    \b
    Example:
      mipll train count lots.csv --bag lot --column faulty --output model
      mipll train max:2 pairs.csv --mitigation recipe --output model.safetensors
    """
    from mipll.io.bag_files import Source

    source = Source(
        sigma,
        file,
        bag,
        column,
        labels,
        sheet,
        classes,
        names,
        classifiers,
        separator,
        frequency,
        item,
        weight,
        sensitivity,
        specificity,
    )
    check_output(output, [".safetensors", ""], [*source.files, *(known or ())])
    may_replace = force or (start_from is not None and output.exists() and output.samefile(start_from))
    settings: dict[str, Any] = {"may_replace": may_replace, "known": known or [], "size": size, "as_json": as_json}
    if source.has_rows:
        from mipll.cli.train_table import Extras, TableOptions, train_table

        changed = {
            "mitigation": mitigation != "none",
            "batch_size": batch_size != 64,
            "learning_rate": learning_rate != 0.001,
        }
        refuse_options("a table of rows", loss=loss, augment=augment, start_from=start_from, device=device, **changed)
        chosen = TableOptions(inputs, ignore or [], keep or [], category or [], backbone or [])
        return train_table(
            source,
            output,
            chosen,
            Extras(posteriors, report, rates, by or []),
            rounds=epochs,
            holdout=holdout,
            seed=seed,
            **settings,
        )
    only_for_rows = {
        "ignore": ignore,
        "keep": keep,
        "category": category,
        "posteriors": posteriors,
        "separator": separator,
        **{"frequency": frequency, "item": item, "weight": weight, "by": by, "rates": rates, "report": report},
        **{"sensitivity": sensitivity != 1, "specificity": specificity != 1},
    }
    refuse_options("a row per sample, but only with --bag", **only_for_rows)

    from mipll.cli.train_network import train_network
    from mipll.training.plans import Plan

    steps = {"epochs": epochs or 30, "batch_size": batch_size, "learning_rate": learning_rate, "seed": seed}
    plan = Plan.checked(loss=loss, mitigation=mitigation, augment=augment, **steps)
    settings |= {"inputs": inputs, "backbone": backbone[-1] if backbone else None, "holdout": holdout, "device": device}
    train_network(source, output, plan, start_from, **settings)
