"""`mipll bound`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mipll.cli import options
from mipll.cli.output import check_output, drawing, print_assumptions, print_classes, print_json, say
from mipll.notices import note


def bound(
    sigma: options.Sigma,
    partial_risk: options.PartialRisk = 0.01,
    ratios: options.Ratios = "uniform",
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw the bounds, as .png, .pdf or .svg.")] = None,
    classes: options.Classes = None,
    names: options.Names = None,
    classifiers: options.Classifiers = None,
    as_json: options.Json = False,
) -> None:
    """Bound the share of each class that a classifier can misread.

    The bounds depend on the class ratios, and on how often the classifier gets σ's result wrong.

    \b
    Example:
      mipll bound max:2 --classes 3 --ratios 0.2,0.3,0.5 --partial-risk 0.02 --plot bounds.png
    """
    from mipll.diagnostics.learnability import class_bounds, require_one_classifier
    from mipll.io.ratio_files import read_ratios, read_trust
    from mipll.io.sigma import load_task

    task = load_task(sigma, classes, names, classifiers)
    require_one_classifier(task.sigma)
    if plot:
        check_output(plot, (".png", ".pdf", ".svg"), [*task.files, Path(ratios)])
    shares, trust = read_ratios(ratios, task.names[0]), read_trust(ratios, task.names[0])
    if trust and trust.rejected:
        raise ValueError(f"no bound holds, because no class ratios explain the weak labels behind {ratios}")
    least = trust.intervals[0] if trust and trust.intervals is not None else None
    result = class_bounds(task.sigma, shares, partial_risk, task.names, least)
    if plot:
        from mipll.files import replacing
        from mipll.report.figures import diagnosis

        with drawing(), replacing(plot) as scratch:
            diagnosis.bounds(result).savefig(scratch, format=plot.suffix[1:].lower())
        note(f"wrote {plot}")
    if as_json:
        return print_json(result)
    say(f"How much of each class a classifier can misread, if it gets σ wrong on {100 * partial_risk:g}% of samples")
    print_classes(result)
    print_assumptions(result)
