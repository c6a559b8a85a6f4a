"""The hidden label ratios as plain data, with the reasons not to trust them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from mipll.diagnostics.learnability import DIGITS, assumptions, list_classes
from mipll.diagnostics.problems import Problem, as_problem
from mipll.mitigation import RatioEstimate, estimate_ratios
from mipll.transitions import Aggregate, TooLargeError, Transition

_TESTED = {
    True: "The results do not contradict that, though they cannot prove it.",
    False: "The results contradict that, or another of these assumptions.",
    None: "That cannot be tested from these results alone. `mipll train` tests it on the model's predictions.",
}


def label_ratios(
    sigma: Transition | Aggregate | str,
    targets: Any,
    names: Sequence[Any] | None = None,
    *,
    bags: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Return what `mipll ratios --json` prints. The arguments are `audit`'s, and the options `estimate_ratios`'."""
    problem = as_problem(sigma, targets, names, bags)
    return problem.finished(estimated(problem, **options)[1])


def estimated(problem: Problem, *, confidence: float = 0.95, **options: Any) -> tuple[RatioEstimate, dict[str, Any]]:
    """Return the estimate and `label_ratios`' result. Intervals that the data contradict are taken out of both."""
    warnings, names = [], problem.names
    options["bags"] = None if isinstance(problem.sigma, Transition) or not problem.labels else problem.labels.bags
    try:
        estimate = estimate_ratios(problem.sigma, problem.targets, confidence=confidence, **options)
    except TooLargeError as error:
        estimate = estimate_ratios(problem.sigma, problem.targets, **{**options, "bootstrap": 0})
        warnings.append(f"The intervals are left out, since {error}.")
    if estimate.fits is False:
        estimate = replace(estimate, lower=None, upper=None, plausible=None)
        cause = "the labels within a sample depend on each other or on their position, or σ is wrong"
        cause = "the rows of a bag depend on each other, or the rule is wrong" if problem.labels else cause
        warnings.append(f"No ratios explain these weak labels: {cause}. The estimate is biased, and has no intervals.")
    rows: list[dict[str, Any]] = [
        {"classifier": owner, "class": name} for owner, group in enumerate(names) for name in group
    ]
    columns = {"ratio": estimate.ratios, "lower": estimate.lower, "upper": estimate.upper}
    for key, vectors in (columns | {"alternative": estimate.alternative}).items():
        values = [None] * len(rows) if vectors is None else joined(vectors).round(DIGITS).tolist()
        for row, value in zip(rows, values, strict=True):
            row[key] = value
    if not estimate.identifiable:
        warnings.append(
            f"The ratios are not identifiable ({estimate.reason}): the alternative ratios explain these weak labels "
            "just as well."
        )
    if estimate.fits is not False and (absent := [row for row in rows if row["ratio"] == 0]):
        warnings.append(
            f"The weak labels can be explained without the classes {list_classes(absent, names)}, so their estimate is "
            "0. They may only be rare, or hidden by the others. The option --smoothing 0.5 keeps "
            "every estimate above 0."
        )
    return estimate, {
        "samples": len(problem.targets),
        "identifiable": estimate.identifiable,
        "fits": estimate.fits,
        "confidence": confidence,
        "classes": rows,
        "assumptions": _assumptions(problem, estimate.fits),
        "warnings": warnings,
    }


def _assumptions(problem: Problem, fits: bool | None) -> list[str]:
    if not problem.labels:
        return assumptions(problem.transition, _TESTED[fits])
    if problem.labels.rule.definition.is_amount:
        drawn = "The bags are drawn independently. Their rows need not be: the intervals widen as the bags differ."
    else:
        tested = {True: "The labels do not contradict that.", False: "The labels contradict that."}
        drawn = "The rows of a bag are drawn independently, with the same ratios in bags of every size. "
        drawn += "These labels cannot test that." if fits is None else tested[fits]
    stated = [drawn, "Every label is true of its bag's rows."]
    return [*stated, "Whether a bag has a label does not depend on its rows."] if problem.unlabelled else stated


def joined(vectors: Any) -> np.ndarray:
    """Return a field of a `RatioEstimate` with its classifiers end to end."""
    return (torch.cat(vectors, -1) if isinstance(vectors, tuple) else vectors).numpy()
