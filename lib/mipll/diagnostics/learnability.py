"""Whether σ lets a classifier be learned, and how wrong each class can be, as plain data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mipll import theory
from mipll.theory.enclosure import class_risk_ceilings
from mipll.transitions import Transition
from mipll.transitions.positions import Names, as_names

DIGITS = 6
MAX_LISTED = 20
_WITHOUT_DATA = "Where only some combinations of classes occur, a model can get σ right and the labels wrong."
_CONDITIONS: dict[str, tuple[Callable[[Transition], theory.Verdict], str]] = {
    "m_unambiguity": (theory.m_unambiguity, "Can the labels be learned, whatever their ratios?"),
    "multi_unambiguity": (theory.multi_unambiguity, "Does an error of any one classifier show in the result?"),
    "one_unambiguity": (theory.one_unambiguity, "Is there a position where every single error shows?"),
    "small_ambiguity": (theory.small_ambiguity, "Do the guarantees of ordinary partial label learning apply?"),
}


def assumptions(sigma: Transition, evidence: str) -> list[str]:
    """Return what every verdict, interval and bound takes for granted, given what is known about independence."""
    readers = "One classifier reads every position, and sees the same class ratios at each."
    if len(set(sigma.classifiers)) > 1:
        owners = ", ".join(map(str, sigma.classifiers))
        readers = f"The classifiers {owners} read the positions, and each sees the same class ratios wherever it reads."
    return [
        f"{readers} If not, say which classifier reads each with `--classifiers`.",
        f"The instances in a sample are drawn independently. {evidence}",
        "Every result is exactly σ of the true labels.",
    ]


def learnability(sigma: Transition, names: Sequence[Any] | None = None) -> dict[str, Any]:
    """Check the conditions that apply to σ. Each witness is two label vectors, by name, that give one result."""
    names = as_names(names, sigma)
    main = "m_unambiguity" if len(names) == 1 else "multi_unambiguity"
    conditions = [_condition(name, sigma, names) for name in (main, "one_unambiguity", "small_ambiguity")]
    unambiguous, fast = (condition["holds"] for condition in conditions[:2])
    guaranteed = bool(unambiguous) and len(names) == 1 and theory.risk_bound(sigma, 0) < 1
    if guaranteed:
        summary = "σ is learnable if the instances in a sample are drawn independently: "
        summary += "a classifier that gets σ right then gets the labels right. "
        summary += (
            "Its errors on the labels fall as fast as those on σ." if fast else "Some classes may need far more data."
        )
    elif unambiguous and len(names) > 1:
        summary = "σ is learnable if the instances in a sample are drawn independently, "
        summary += "unless the errors of two classifiers are so large that they cancel."
    elif unambiguous is False:
        summary = "σ alone does not guarantee learning: on some data, a classifier gets σ right and the labels wrong."
    else:
        summary = "These checks give no guarantee for σ."
    readers = f"one classifier of {len(names[0])} classes"
    if len(names) > 1:
        readers = f"{len(names)} classifiers, of {' and '.join(str(len(group)) for group in names)} classes"
    numbered = "; ".join(", ".join(f"{label} = {name}" for label, name in enumerate(group)) for group in names)
    return {
        "description": f"σ has M = {sigma.arity}, {len(sigma.values):,} possible results, and {readers}.",
        "arity": sigma.arity,
        "classifiers": list(sigma.classifiers),
        "names": [list(group) for group in names],
        "legend": "" if names == as_names(None, sigma) else f"The classes are numbered {numbered}.",
        "conditions": conditions,
        "guaranteed": guaranteed,
        "assumptions": assumptions(sigma, _WITHOUT_DATA),
        "summary": summary,
    }


def _condition(name: str, sigma: Transition, names: Names) -> dict[str, Any]:
    check, question = _CONDITIONS[name]
    row: dict[str, Any] = {"name": name, "question": question, "holds": None, "witness": None, "example": None}
    try:
        verdict = check(sigma)
    except ValueError as error:  # σ is past this check's size limit, but the other checks still say something.
        return row | {"explanation": f"Not checked: {error}."}
    row |= {"holds": verdict.holds, "explanation": repr(verdict)}
    if verdict.holds:
        return row
    vectors = verdict.witness[0] if name == "one_unambiguity" else verdict.witness
    if name == "m_unambiguity":
        vectors = [[label] * sigma.arity for label in vectors]
    witness = [[names[owner][y] for owner, y in zip(sigma.classifiers, vector, strict=True)] for vector in vectors]
    result = sigma(*vectors[0])
    calls = " and ".join(f"σ({', '.join(vector)})" for vector in witness)
    return row | {"witness": witness, "example": f"{calls} are both {'undefined' if result is None else result}."}


def list_classes(rows: Sequence[dict[str, Any]], names: Names) -> str:
    spelled = [row["class"] + f" of classifier {row['classifier']}" * (len(names) > 1) for row in rows]
    return ", ".join(spelled[:MAX_LISTED]) + f" and {len(rows) - MAX_LISTED:,} more" * (len(rows) > MAX_LISTED)


def require_one_classifier(sigma: Transition) -> None:
    if (count := len(set(sigma.classifiers))) > 1:
        raise ValueError(f"class bounds need a σ with one classifier, but this one has {count}")


def class_bounds(
    sigma: Transition, ratios: Any, partial_risk: float, names: Sequence[Any] | None = None, least: Any = None
) -> dict[str, Any]:
    """Enclose each class's largest risk. Both ends are rounded outwards, so that they stay true.

    Given the lower ends of the ratios' intervals as `least`, the upper end holds for all ratios above them.
    """
    require_one_classifier(sigma)
    bounds = theory.class_risk_bound(sigma, ratios, partial_risk)
    upper, about_ratios = bounds.upper, "The ratios are exact."
    if least is not None:
        upper, about_ratios = (
            class_risk_ceilings(sigma, least, partial_risk),
            "No class's true ratio is below the lower end of its interval.",
        )
    ends = np.floor(bounds.lower * 1e3) / 1e3, np.ceil(upper * 1e3) / 1e3
    rows = [
        {"classifier": 0, "class": name, "ratio": round(float(ratio), DIGITS), "can_reach": low, "at_most": high}
        for name, ratio, low, high in zip(as_names(names, sigma)[0], ratios, *np.array(ends).tolist(), strict=True)
    ]
    stated = [*assumptions(sigma, _WITHOUT_DATA), about_ratios]
    return {"partial_risk": partial_risk, "classes": rows, "assumptions": stated}


def describe_naming(naming: Sequence[Sequence[int]], names: Names) -> str:
    """Say which classes a naming changes, given its map for each classifier."""
    changes = [
        f"{group[label]} as {group[other]}" + f" (classifier {owner})" * (len(names) > 1)
        for owner, (group, part) in enumerate(zip(names, naming, strict=True))
        for label, other in enumerate(part)
        if label != other
    ]
    return ", ".join(changes[:10]) + ", …" * (len(changes) > 10)
