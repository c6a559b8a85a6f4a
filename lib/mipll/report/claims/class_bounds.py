"""The verdicts on the class-specific bounds."""

import numpy as np
import pandas as pd

from mipll import Transition, theory
from mipll.report.claim import Claim, evidence, verdict_of
from mipll.report.tables import by_class, final, history, select
from mipll.tasks.named import TASKS

NOTEBOOK = "09_class_bounds"


def max2_closed_form(ratios: np.ndarray, partial_risk: float) -> np.ndarray:
    """Return Φ for 2MAX: the better of sending class j's errors one way, and of reading every lower class as j too.

    >>> max2_closed_form(np.full(10, 0.1), 0.015)[:3].round(4)
    array([1.    , 0.7071, 0.3452])
    """
    below = np.cumsum(ratios) - ratios
    one_way = (np.sqrt(below**2 + partial_risk) - below) / ratios
    swapped = np.sqrt(np.maximum(partial_risk - below**2, 0)) / ratios
    risks = np.maximum(one_way, swapped)
    # Class 0 has nothing below it, so its errors can only go up.
    risks[0] = 1 - np.sqrt(max(1 - partial_risk / ratios[0] ** 2, 0))
    return np.minimum(risks, 1)


def networks_beside_bounds(runs: pd.DataFrame, networks: pd.DataFrame, uniform: str) -> pd.DataFrame:
    """Return each 2MAX network's `risk` on each `class` at each epoch, with the `bound` at its `partial_risk`.

    The bound is that of the next partial risk on the curves of the grid class_bounds, so later ones are left out.
    """
    curves = select(runs, task="max", arity=2, uniform=uniform).iloc[0]
    rows = by_class(history(select(networks, task="max")))
    rows = rows.assign(risk=1 - rows["percent"] / 100, partial_risk=1 - rows["partial_accuracy"], uniform=uniform)
    rows = rows[rows["partial_risk"] <= max(curves["partial_risks"])]
    places = np.searchsorted(curves["partial_risks"], rows["partial_risk"])
    rows = rows.assign(bound=np.array(curves["upper"])[places, rows["class"].astype(int)])
    return rows[["uniform", "seed", "epoch", "class", "partial_risk", "risk", "bound"]]


def class_bounds(runs: pd.DataFrame, ambiguous: Transition, networks: pd.DataFrame) -> Claim:
    """Judge the curves of the grid class_bounds, a σ that is not M-unambiguous, and `networks_beside_bounds`."""
    points = runs.explode(["partial_risks", "lower", "upper"])
    pairs = points[points["arity"] == 2]

    def is_safest(digit: int, task: str, uniform: str) -> bool:
        """Whether the digit's bound is proven to be the lowest, wherever it is neither 0 nor 1."""
        panel = pairs[(pairs["task"] == task) & (pairs["uniform"] == uniform) & (pairs["partial_risks"] > 0)]
        own, others = np.stack(panel["upper"])[:, digit], np.delete(np.stack(panel["lower"]), digit, 1).min(1)
        return bool((own < 1).any() and (own < others)[own < 1].all())

    left, right = is_safest(0, "max", "partial"), is_safest(9, "max", "hidden")
    control = is_safest(0, "sum", "hidden") or is_safest(9, "sum", "hidden")
    blind = np.array([theory.risk_bound(TASKS[row.task](row.arity), row.partial_risks) for row in points.itertuples()])
    overall = np.array([np.dot(row.ratios, row.upper) for row in points.itertuples()])
    informative = (blind > 0) & (blind < 1)
    share, classes = (overall[informative] / blind[informative]).max(initial=0), ambiguous.classes[0]
    bounded = (theory.class_risk_bound(ambiguous, [1 / classes] * classes, 0.01).upper < 1).any()
    tested = networks[networks["bound"] < 1]
    exceeds = (tested["risk"] > tested["bound"]).groupby([tested["uniform"], tested["seed"]]).any()
    above, trained = int(exceeds.sum()), len(exceeds)
    checks = (left, right, 0 < share < 1, bounded and not theory.m_unambiguity(ambiguous))
    outcome = "do" if left and right else "do not"
    return Claim(
        id="class-bounds",
        claim="The class-specific bounds follow the talk's two panels, are tighter, and need no M-unambiguity.",
        published="The talk shows two panels of curves for 2MAX, and prints no values. It expects class 0 to be the "
        "easiest where all maxima are equally common, and class 9 where all digits are.",
        measured="The curves bound the share of each digit that a network can misclassify, given how often it gets "
        f"the maximum wrong. Our curves {outcome} favour the digits that the talk expects, and {above} of {trained} "
        "trained networks exceed a bound. The talk prints no values, so we cannot test whether its curves equal "
        "ours.",
        rule="Class 0 must have the lowest bound in the left panel, and class 9 in the right. No trained network may "
        "exceed a bound. The weighted sum of the bounds must be below the earlier bound on the overall risk, "
        "wherever that is below 1. Some class must have a bound below 1 under a σ that is not M-unambiguous. The "
        "control, 2SUM, must favour neither class. The verdict is at most partly, because the values of the curves "
        "are untested.",
        verdict="partly" if all(checks) and not (above or control) else "not reproduced",
        evidence=evidence(NOTEBOOK, "class_bounds_networks", "class_bounds"),
        number=above,
        unit=f" of {trained} trained networks exceed a bound",
    )


def finite_sample_bound(runs: pd.DataFrame) -> Claim:
    """Judge the grid certificates. LeNet's number of parameters stands in for its Natarajan dimension."""
    last = final(runs)
    limits = [
        theory.natarajan_bound(TASKS[run.task](2), 0, samples=run.samples, dimension=run.parameters, delta=run.delta)
        for run in last.itertuples()
    ]
    informative = sum(limit < 1 for limit in limits)
    risks, certified = 1 - np.stack(last["class_accuracy"]), np.stack(last["certificate"])
    broken = int((risks > certified).sum())
    return Claim(
        id="finite-sample-bound",
        claim="A finite set of weak labels gives a computable bound on each class's risk.",
        published="The talk gives a theorem, and no experiment.",
        measured=f"The talk's bound, which uses the training samples, is below 1 in {informative} of {len(last)} "
        f"runs. Our bound, which uses held-out weak labels, is below 1 for {(certified < 1).sum()} of "
        f"{certified.size} classes, and {broken} classes exceed it.",
        rule="No class may exceed its bound, and the talk's bound must be below 1 in some run. The verdict is partly "
        "if only our bound is below 1.",
        verdict="not reproduced" if broken else verdict_of(informative > 0, bool((certified < 1).any())),
        evidence=evidence(NOTEBOOK, "class_certificates"),
        number=informative,
        unit=f" of {len(last)} runs get a bound below 1",
    )
