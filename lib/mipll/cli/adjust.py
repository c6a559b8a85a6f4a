"""`mipll adjust`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from mipll.cli import options
from mipll.cli.output import check_output
from mipll.notices import note

_BLOCK_ROWS = 20_000


def adjust(
    file: Annotated[
        Path, Argument(metavar="SCORES", help="A table with a column per class, as `predict` writes, or an .npy array.")
    ],
    ratios: options.Ratios,
    output: options.ScoresOutput = None,
    method: Annotated[
        Literal["carot", "logit"],
        Option(help="carot moves the predicted class shares towards the ratios. logit favours the rare classes."),
    ] = "carot",
    tau: Annotated[
        float, Option(metavar="STRENGTH", min=0, help="How strongly to apply the ratios. 0 ignores them.")
    ] = 1.0,
    eta: Annotated[
        float | None, Option(metavar="WEIGHT", help="The weight of CAROT's entropy term, 1 by default.")
    ] = None,
    logits: Annotated[bool, Option("--logits", help="The scores are logits, not probabilities.")] = False,
    keep: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column of numbers that is not a class, such as age. Repeatable."),
    ] = None,
    classifier: Annotated[
        int | None, Option(metavar="N", min=0, help="The classifier whose ratios to use, if the JSON has several.")
    ] = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Correct a model's scores for how common each class is.

    \b
    Example:
      mipll adjust scores.csv --ratios ratios.json --output adjusted.csv
    """
    from mipll.io.ratio_files import target_ratios
    from mipll.io.scores import read_scores, report_scores

    if method == "logit" and eta is not None:
        raise ValueError("--eta is a setting of CAROT, not of logit adjustment")
    if output:
        check_output(output, [".csv"], [file, Path(ratios)])
    scores = read_scores(file, logits=logits, keep=keep or (), sheet=sheet)
    labels = scores.probabilities.argmax(1)
    shares = target_ratios(ratios, scores, classifier, method)

    # Loading torch only now reports a faulty file sooner, and reuses the memory that reading it took.
    import torch

    from mipll.mitigation import adjust_logits, carot

    before = torch.from_numpy(scores.probabilities)
    if method == "carot":
        after = carot(before, shares, tau, 1.0 if eta is None else eta)
    else:
        after = before.clone()
        for block in after.split(_BLOCK_ROWS):
            block.copy_(adjust_logits(block.log(), shares, tau).softmax(1))
    note(f"{(after.numpy().argmax(1) != labels).sum():,} of {len(after):,} labels changed")
    report_scores(replace(scores, probabilities=after.numpy()), output, as_json)
