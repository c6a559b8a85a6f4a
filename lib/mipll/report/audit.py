"""The audit of a σ and its weak labels: which classes they can hardly teach, and what to try."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from mipll import theory
from mipll.report.class_table import class_table
from mipll.report.diagnosis import Names, as_names, class_bounds, label_ratios, learnability
from mipll.theory.risk import sweep_sizes
from mipll.transitions import Transition

FEW_SAMPLES = 30
HIGH_RISK = 0.5
MAX_SWAPS = 2_500
MAX_SWAP_WORK = 1_000_000_000  # in entries of the pair sweep


def audit(
    sigma: Transition,
    targets: Any,
    names: Sequence[Any] | None = None,
    *,
    partial_risk: float = 0.01,
    bounds: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Return `label_ratios`' result with σ's conditions, each class's bound and telling samples, and advice.

    A class's *telling samples* are the expected number of samples whose result changes if the class is always read as
    the one other class that it best *hides as*. A class is *hard* if it has under 30 of them, or if half of it can be
    misread within the partial risk. `bounds=False` leaves out that second test, which takes most of the time. The other
    options are those of `label_ratios`.

    >>> from mipll import tasks
    >>> result = audit(tasks.max_of(2, classes=2), [0] * 10 + [1] * 990)
    >>> [(row["ratio"], row["telling_samples"], row["hard"]) for row in result["classes"]]
    [(0.1, 10, True), (0.9, 990, False)]
    """
    names = as_names(names, sigma)
    result = label_ratios(sigma, targets, names, **options)
    rows, warnings = result["classes"], result["warnings"]
    shares = [np.array([row["ratio"] for row in rows if row["classifier"] == owner]) for owner in range(len(names))]
    ratios = [vector / vector.sum() for vector in shares]
    for row in rows:
        row.update(dict.fromkeys(["telling_samples", "hides_as", "can_reach", "at_most"]))
    try:
        for row, (chance, other) in zip(rows, _cheapest_swaps(sigma, ratios, names), strict=True):
            row.update(telling_samples=round(chance * len(targets)), hides_as=other)
    except ValueError as error:
        warnings.append(f"The telling samples are left out, since {error}.")
    try:
        enclosed = class_bounds(sigma, ratios[0], partial_risk, names)["classes"] if bounds else []
        for row, bound in zip(rows, enclosed, strict=False):
            row.update(can_reach=bound["can_reach"], at_most=bound["at_most"])
    except (ValueError, ImportError) as error:
        warnings.append(f"The bounds are left out, since {error}.")
    for row in rows:
        row["reasons"] = _reasons(row, partial_risk)
        row["hard"] = bool(row["reasons"])
    counts = np.bincount(torch.as_tensor(targets).cpu(), minlength=len(sigma.values)).tolist()
    result |= {
        "learnability": learnability(sigma, names),
        "partial_risk": partial_risk,
        "results": [{"value": str(value), "samples": n} for value, n in zip(sigma.values, counts, strict=True) if n],
        "summary": _summary(rows, len(names)),
    }
    return result | {"advice": _advice(result)}


def _cheapest_swaps(sigma: Transition, ratios: list[np.ndarray], names: Names) -> list[tuple[float, str]]:
    """Return, for each class, the least partial risk of always reading it as one other class, and that class."""
    swaps = sum(len(group) * (len(group) - 1) for group in names)
    if min(map(len, names)) < 2:
        raise ValueError("a classifier has only one class")
    if swaps > MAX_SWAPS or swaps * sum(sweep_sizes(sigma)) > MAX_SWAP_WORK:
        raise ValueError(f"σ is too large to try all {swaps:,} confusions of two classes")

    def risk(owner: int, label: int, other: int) -> float:
        confusions = [np.eye(len(group)) for group in names]
        confusions[owner][label] = confusions[owner][other]
        arguments = (ratios, confusions) if len(names) > 1 else (ratios[0], confusions[0])
        return round(theory.partial_risk(sigma, *arguments), 9)

    cheapest = []
    for owner, group in enumerate(names):
        for label in range(len(group)):
            # A tie goes to the nearest class, which is the one that a reader expects.
            others = (other for other in range(len(group)) if other != label)
            chance, _, other = min((risk(owner, label, other), abs(other - label), other) for other in others)
            cheapest.append((chance, group[other]))
    return cheapest


def _reasons(row: dict[str, Any], partial_risk: float) -> list[str]:
    reasons = []
    if row["ratio"] == 0:
        return ["Nothing in the weak labels shows that it occurs at all."]
    if row["telling_samples"] is not None and row["telling_samples"] < FEW_SAMPLES:
        reasons.append(f"Always reading it as {row['hides_as']} changes about {row['telling_samples']} of the results.")
    if row["can_reach"] is not None and row["can_reach"] >= HIGH_RISK:
        reasons.append(
            f"A classifier can misread {math.floor(100 * row['can_reach'])}% of it and still get "
            f"{100 * (1 - partial_risk):g}% of the results right."
        )
    return reasons


def _summary(rows: list[dict[str, Any]], classifiers: int) -> str:
    suffix = " of classifier {classifier}" if classifiers > 1 else ""
    if hard := [row["class"] + suffix.format(**row) for row in rows if row["hard"]]:
        return f"This data can hardly teach {len(hard)} of the {len(rows)} classes: {', '.join(hard)}."
    if rows[0]["telling_samples"] is None and rows[0]["can_reach"] is None:
        return "σ is too large to say which classes are hard to teach."
    return "No class stands out as hard to teach."


def _advice(result: dict[str, Any]) -> list[str]:
    hard = [row for row in result["classes"] if row["hard"]]
    first, advice = result["learnability"]["conditions"][0], []
    if first["holds"] is False:
        advice.append(
            f"Break the tie in σ: {first['example']} Record a second function of the same inputs, use another "
            "number of positions, or start from a classifier that has seen a few labelled inputs of these classes."
        )
    if not result["identifiable"]:
        advice.append(
            "Do not give these ratios to CAROT, the linear program or the projection. Count the classes in a small "
            "labelled sample instead."
        )
    if not hard:
        return [*advice, "Train with the exact semantic loss, which is the default of `mipll train`."]
    counts = [row["telling_samples"] for row in hard if row["telling_samples"]]
    if counts and min(counts) < FEW_SAMPLES:
        needed = math.ceil(result["samples"] * FEW_SAMPLES / min(counts) / 10) * 10
        advice.append(
            f"Collect more: about {needed:,} samples would raise {min(counts)} telling samples to {FEW_SAMPLES}."
        )
    advice.append(
        "Train with `mipll train --mitigation recipe`. It repeats the samples with rare results, and pulls apart "
        "classes that σ lumps together. Compare it with a plain run."
    )
    if result["identifiable"]:
        advice.append("After training, move the scores towards the estimated ratios with `mipll adjust`.")
    return [*advice, "Label a few inputs of the hard classes to test on. Accuracy on σ will not show their errors."]


def page(result: dict[str, Any], title: str) -> str:
    """Return an audit as one HTML page that needs no other file and runs no script."""
    import jinja2

    from mipll.report.figures import diagnosis

    figures = {"ratios": diagnosis.ratios(result)}
    if result["classes"][0]["at_most"] is not None:
        figures["bounds"] = diagnosis.bounds(result)
    images = {name: base64.b64encode(diagnosis.png(figure)).decode() for name, figure in figures.items()}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mipll.report", "templates"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template("audit.html").render(
        title=title, audit=result, table=class_table(result), images=images, few=FEW_SAMPLES, high=HIGH_RISK
    )
