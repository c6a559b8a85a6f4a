"""Verdicts on M-unambiguity and risk transfer."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mipll import tasks, theory
from mipll.report.claim import LEARNED, Claim, between_equal_sizes, evidence, verdict_of
from mipll.report.tables import final, plus_minus, select

EPSILONS = (0.3, 0.2, 0.1)


@between_equal_sizes
def m_unambiguity(runs: pd.DataFrame) -> Claim:
    last, xor = final(runs), tasks.xor_of(2)
    sums, products, xors = (select(last, task=task) for task in ("sum", "product", "xor"))
    verdicts = [theory.m_unambiguity(sigma).holds for sigma in (tasks.sum_of(2), tasks.product_of(2), xor)]
    swapped = int(((1 - xors["accuracy"] >= LEARNED) & (xors["partial_accuracy"] >= LEARNED)).sum())
    return Claim(
        id="m-unambiguity",
        claim="Sum and product are M-unambiguous, XOR is not, and its errors can hide.",
        published="The talk gives three worked examples and an argument from a spike distribution, and no experiment.",
        measured=f"The digit accuracy is {plus_minus(100 * sums['accuracy'])}% after training on sums, and "
        f"{plus_minus(100 * products['accuracy'])}% after training on products. {swapped} of {len(xors)} runs get XOR "
        "right with the labels 0 and 1 swapped.",
        rule="The sum and the product must be M-unambiguous, and XOR must not be. A spike distribution, which has "
        "only one class, must hide every error under XOR. Some run must get 90% of the XOR results right with the "
        "two labels swapped. Training on sums and on products must each give a digit accuracy of 90%. The control, "
        "XOR, must stay below that.",
        verdict=verdict_of(
            verdicts == [True, True, False],
            theory.partial_risk(xor, *theory.spike(xor)) == 0,
            swapped > 0,
            min(sums["accuracy"].mean(), products["accuracy"].mean()) >= LEARNED,
            control_passes=xors["accuracy"].mean() >= LEARNED,
        ),
        evidence=evidence("04_learnability", "identifiability"),
        number=swapped,
        unit=f" of {len(xors)} XOR runs swap the labels",
    )


def samples_needed(runs: pd.DataFrame, epsilons: Sequence[float] = EPSILONS) -> pd.DataFrame:
    """Return the `samples` at which the mean risk first falls to each ε, between the sizes tried, or NaN if never."""
    rows = []
    for (task, arity), group in final(runs).groupby(["task", "arity"]):
        risks = (1 - group.groupby("samples")["accuracy"].mean()).cummin()
        for epsilon in epsilons:
            size = np.exp(np.interp(-epsilon, -risks, np.log(risks.index), right=np.nan))
            rows.append({"task": task, "arity": arity, "epsilon": epsilon, "samples": size})
    return pd.DataFrame(rows)


def risk_transfer(risks: pd.DataFrame, sizes: pd.DataFrame) -> Claim:
    """Judge a table of `risk`, `partial_risk` and both bounds by `source`, and the runs of the grid sample_sizes."""
    above = int((risks["risk"] > risks["fast_bound"] * (1 + 1e-9)).sum())
    networks = risks[risks["source"] == "network"]
    informative = int((networks["bound"] < 1).sum())
    spike, fast = _exponents(risks[risks["source"] == "spike"]), _exponents(networks[networks["task"] == "sum"])
    needed = samples_needed(sizes)
    control, needed = needed[needed["task"] != "sum"], needed[needed["task"] == "sum"]
    allowed = [
        theory.sample_complexity(tasks.sum_of(row.arity), dimension=1, epsilon=row.epsilon)
        for row in needed.itertuples()
    ]
    constants = (needed["samples"] / allowed).dropna()
    within = len(constants) > 1 and constants.iloc[0] == constants.max()
    return Claim(
        id="risk-transfer",
        claim="The risk is at most of the order of the partial risk's M-th root, with a matching sample complexity.",
        published="The talk gives a theorem, without its constants.",
        measured=f"{above} of {len(risks):,} classifiers exceed the bound. The number of samples needed grows "
        f"{'more slowly' if within else 'no more slowly'} with M and 1/ε than the theorem allows. The bound is below "
        f"1 for {informative} of {len(networks)} trained networks.",
        rule="No classifier may exceed the bound, or its faster version. A spike distribution must attain the "
        "exponent 1/M, and networks that are trained on sums must have an exponent of 0.8 or more. Starting from M = "
        "2 and the largest ε, the number of samples needed must grow no faster than the theorem allows. The bound "
        "must be below 1 for some trained network. On the control, XOR, the risk must not fall to any ε.",
        verdict="not reproduced"
        if above
        else verdict_of(
            bool((abs(spike - 1 / spike.index) <= 0.01).all()),
            fast.min() >= 0.8,
            within,
            informative > 0,
            control_passes=control["samples"].notna().any(),
        ),
        evidence=evidence("04_learnability", "risk_transfer", "sample_complexity"),
        number=informative,
        unit=f" of {len(networks)} networks get a bound below 1",
    )


def _exponents(risks: pd.DataFrame) -> pd.Series:
    """Return, for each arity, the fitted slope of log R against log R_P."""
    logs = np.log(risks[(risks["risk"] > 0) & (risks["partial_risk"] > 0)].set_index("arity")[["partial_risk", "risk"]])
    return logs.groupby("arity").apply(lambda rows: np.polyfit(rows["partial_risk"], rows["risk"], 1)[0])
