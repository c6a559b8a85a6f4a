"""The audit of a σ and its weak labels: which classes they can hardly teach, and what to try."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from mipll.diagnostics.advice import FEW_SAMPLES, FINE, HARD, UNSURE, advice_for_bags, advice_for_samples
from mipll.diagnostics.confusions import Swap, bag_swaps, cheapest_swaps, symmetries
from mipll.diagnostics.learnability import describe_naming, learnability, list_classes, require_one_classifier
from mipll.diagnostics.problems import Problem, as_problem
from mipll.diagnostics.ratios import estimated, joined
from mipll.mitigation import RatioEstimate
from mipll.mitigation.bag_likelihood import BagRatioModel
from mipll.theory.enclosure import class_risk_ceilings, reachable_risks
from mipll.transitions import Aggregate, Transition
from mipll.transitions.positions import Names

HIGH_RISK = 0.5
LEAST_SURPRISE = 30  # nats in all the labels together, without which they hardly constrain a model
_WITHHELD = (
    "No verdict and no bounds are given, because no class ratios explain the results. The instances in a sample may "
    "not be drawn independently, its positions may differ in their ratios, or σ may be wrong. A model may then find a "
    "reasoning shortcut, in which it mixes up the classes and still gets every result right."
)


def audit(
    sigma: Transition | Aggregate | str,
    targets: Any,
    names: Sequence[Any] | None = None,
    *,
    bags: Any = None,
    partial_risk: float = 0.01,
    bounds: bool = True,
    bootstrap: int = 200,
    **options: Any,
) -> dict[str, Any]:
    """Return `label_ratios`' result with σ's conditions, each class's verdict, bound and telling samples, and advice.

    A class's *telling samples* are the expected number of samples whose result changes if the class is always read as
    the one other class that it best *hides as*. A class is *hard* if renaming it changes no result, if it has under 30
    telling samples, or if half of it can be misread within the partial risk. It is *fine* if none of these holds.
    Either verdict must hold at both ends of the class's interval, and needs identifiable ratios. Otherwise it is
    *cannot tell*. `bounds=False` leaves out the class bounds. The other options are those of `estimate_ratios`.

    With `bags`, each row's bag, σ is a rule as `BagClassifier` takes it, and the targets are its y.

    >>> from mipll import tasks
    >>> result = audit(tasks.max_of(2, classes=2), [0] * 10 + [1] * 990)
    >>> [(row["ratio"], row["telling_samples"], row["verdict"]) for row in result["classes"]]
    [(0.1, 10, 'hard'), (0.9, 990, 'fine')]
    """
    problem = as_problem(sigma, targets, names, bags)
    estimate, result = estimated(problem, bootstrap=bootstrap, **options)
    sigma, groups = problem.transition, problem.names
    result |= {"learnability": learnability(sigma, groups), "partial_risk": partial_risk, "shortcuts": []}
    rows, searched = result["classes"], result["learnability"]["guaranteed"]
    for row in rows:
        row.update(dict.fromkeys(["telling_samples", "telling_range", "hides_as", "can_reach", "at_most"]))
        row.update(verdict=UNSURE, reasons=[])
    try:
        if not searched:
            _add_symmetries(result, sigma, groups)
        searched = True
    except ValueError as error:
        result["warnings"].append(f"Relabellings that change no result were not ruled out, since {error}.")
    if estimate.fits is False:
        result["learnability"] |= {"guaranteed": False, "summary": _WITHHELD}
    else:
        try:
            if bounds and sigma is problem.sigma:
                _add_bounds(rows, sigma, estimate, partial_risk)
        except (ValueError, ImportError) as error:
            result["warnings"].append(f"The bounds are left out, since {error}.")
        try:
            _add_swaps(result, problem, estimate, options.get("seed", 0), may_clear=searched)
        except ValueError as error:
            result["warnings"].append(f"The telling samples are left out, since {error}.")
    for row in rows:
        row["hard"] = bool(row["reasons"])
        row["verdict"] = HARD if row["hard"] else row["verdict"]
    plain = torch.as_tensor(problem.targets).cpu() if sigma is problem.sigma else torch.empty(0, 0)
    counts = np.bincount(sigma.indices(plain)).tolist() if plain.ndim == 1 else []
    result["results"] = [
        {"value": str(value), "samples": n} for value, n in zip(sigma.values, counts, strict=False) if n
    ]
    if problem.labels:
        result["learnability"] |= _in_words_of_bags(result, problem)
    result = problem.finished(result | {"summary": _verdicts_in_words(result, groups)})
    return result | {"advice": (advice_for_bags if problem.labels else advice_for_samples)(result)}


def _in_words_of_bags(result: dict[str, Any], problem: Problem) -> dict[str, str]:
    assert problem.labels
    sizes, column = problem.labels.sizes, problem.labels.ids.name
    spread = f"{sizes.min():,} to {sizes.max():,}" if np.ptp(sizes) else f"{sizes.min():,}"
    description = f"They belong to {sizes.sum():,} rows, in bags of {spread}"
    description += f", which the column {column} names." if column else "."
    if problem.unlabelled:
        description += f" Another {problem.unlabelled:,} bags have no label, and are left out."
    if result["fits"] is False:
        summary = "No verdict: the labels contradict the assumption that a bag's rows are drawn independently."
    elif result["learnability"]["guaranteed"]:
        summary = "Enough exact labels of this kind can teach every class, if a bag's rows are drawn independently."
    else:
        summary = "Labels of this kind do not guarantee learning: a model may get the bags right and the rows wrong."
    return {"description": description, "summary": summary}


def _add_symmetries(result: dict[str, Any], sigma: Transition, names: Names) -> None:
    namings = symmetries(sigma)
    result["shortcuts"] = [describe_naming(naming, names) for naming in namings]
    for row in result["classes"]:
        owner = row["classifier"]
        label = names[owner].index(row["class"])
        if renaming := [at for at, naming in enumerate(namings) if naming[owner][label] != label]:
            row["reasons"].append(f"Reading {result['shortcuts'][renaming[0]]} changes no result, whatever the data.")


def _add_bounds(rows: list[dict[str, Any]], sigma: Transition, estimate: RatioEstimate, partial_risk: float) -> None:
    """Add a risk that is reached at the estimate, and a bound for all ratios in the intervals, rounded outwards."""
    require_one_classifier(sigma)
    if estimate.lower is None:
        raise ValueError("they need the ratios' intervals")
    for row, risk in zip(rows, reachable_risks(sigma, estimate.plausible[0], partial_risk), strict=True):
        # So far only a renaming gives a reason, and it misreads all of the class at no cost.
        row["can_reach"] = 1.0 if row["reasons"] else math.floor(risk * 1e3) / 1e3
    for row, risk in zip(rows, class_risk_ceilings(sigma, estimate.lower.numpy(), partial_risk), strict=True):
        row["at_most"] = math.ceil(risk * 1e3) / 1e3


def _add_swaps(
    result: dict[str, Any], problem: Problem, estimate: RatioEstimate, seed: int, *, may_clear: bool
) -> None:
    rows, samples, budget, labels = result["classes"], result["samples"], result["partial_risk"], problem.labels
    if estimate.plausible is None:
        points = np.tile(joined(estimate.ratios), (len(rows), 1, 1))
    else:
        ends = np.arange(1, len(rows) + 1)
        points = joined(estimate.plausible)[np.column_stack([0 * ends, ends, ends + len(rows)])]
    bags = labels and BagRatioModel(labels.rule, labels.sizes, labels.observations)
    if isinstance(problem.sigma, Transition):
        swaps = cheapest_swaps(problem.sigma, points)
    else:
        assert bags and labels
        swaps = bag_swaps(bags, labels.sizes, points, seed)
    if bags and -samples * bags.frequencies @ bags.linearise(points[0, :1]).log_scales[0] < LEAST_SURPRISE:
        may_clear = False
        result["warnings"].append("The labels say little, because nearly any bag would get the same label.")
    for row, swap in zip(rows, swaps, strict=True):
        row.update(
            telling_samples=round(swap.whole[0] * samples), hides_as=problem.names[row["classifier"]][swap.other]
        )
        if estimate.plausible is None:
            continue
        row["telling_range"] = [round(swap.whole.min() * samples), round(swap.whole.max() * samples)]
        if not estimate.identifiable:
            continue
        # A count says something of each of its rows, so a few large bags may teach as much as many small ones.
        is_counted = labels and labels.rule.definition.is_amount and row["upper"] * labels.sizes.sum() >= FEW_SAMPLES
        row["reasons"] += [] if row["reasons"] else _swap_reasons(row, swap, budget, is_counted=bool(is_counted))
        clear = row["telling_range"][0] >= FEW_SAMPLES and swap.half.min() > budget
        if may_clear and clear and (row["can_reach"] or 0) < HIGH_RISK:
            row["verdict"] = FINE


def _swap_reasons(row: dict[str, Any], swap: Swap, partial_risk: float, *, is_counted: bool) -> list[str]:
    reasons, (fewest, most) = [], row["telling_range"]
    if most < FEW_SAMPLES and not (is_counted and most):
        changed = "none" if not most else f"about {most}" if fewest == most else f"about {fewest} to {most}"
        reasons.append(f"Always reading it as {row['hides_as']} changes {changed} of the results.")
    if swap.half.max() <= partial_risk:
        right = f"{100 * (1 - partial_risk):g}% of the results"
        reasons.append(f"A classifier can misread half of it and still get {right} right.")
    return reasons


def _verdicts_in_words(result: dict[str, Any], names: Names) -> str:
    rows = result["classes"]
    hard, unsure = ([row for row in rows if row["verdict"] == verdict] for verdict in (HARD, UNSURE))
    sentences = []
    if hard:
        sentences.append(
            f"This data can hardly teach {len(hard)} of the {len(rows)} classes: {list_classes(hard, names)}."
        )
    if len(unsure) == len(rows):
        sentences.append("The audit cannot tell which classes this data can teach.")
    elif unsure:
        which = f"{len(unsure)} of the {len(rows)} classes: {list_classes(unsure, names)}"
        sentences.append(f"The audit cannot tell how well this data teaches {which}.")
    return " ".join(sentences) or "No class stands out as hard to teach, if the instances are drawn independently."
