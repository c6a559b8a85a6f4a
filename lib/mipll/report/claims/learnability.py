"""Verdicts on M-unambiguity and risk transfer."""

from itertools import compress

import pandas as pd

from mipll import tasks, theory
from mipll.report.claim import Claim, verdict_of
from mipll.report.learnability import LEARNED, exponents
from mipll.report.tables import final, plus_minus

NOTEBOOK = "results/notebooks/04_learnability.ipynb"


def m_unambiguity(runs: pd.DataFrame) -> Claim:
    last, xor = final(runs), tasks.xor_of(2)
    sums, products, xors = (last[last["task"] == task] for task in ("sum", "product", "xor"))
    verdicts = [theory.m_unambiguity(sigma).holds for sigma in (tasks.sum_of(2), tasks.product_of(2), xor)]
    hidden_risk = theory.partial_risk(xor, *theory.spike(xor))
    swapped = int(((1 - xors["accuracy"] >= LEARNED) & (xors["partial_accuracy"] >= LEARNED)).sum())
    return Claim(
        id="m-unambiguity",
        claim="Sum and product are M-unambiguous, XOR is not, and errors hide under a spike distribution.",
        published="Three worked examples and the spike argument; no experiment.",
        measured=(
            f"M-unambiguous: {', '.join(compress(['sum', 'product', 'XOR'], verdicts))}. A spike gives XOR R = 1 at "
            f"R_P = {hidden_risk:g}. On MNIST, {swapped} of {len(xors)} XOR seeds get the XOR right with 0 and 1 "
            f"swapped; sum reaches {plus_minus(100 * sums['accuracy'])}% of digits and product "
            f"{plus_minus(100 * products['accuracy'])}%."
        ),
        rule=(
            "The check holds for sum and product alone; the spike has R_P = 0; some XOR seed has at least 90% of XORs "
            "right and at most 10% of bits; sum and product each average at least 90% of digits."
        ),
        verdict=verdict_of(
            verdicts == [True, True, False],
            hidden_risk == 0,
            swapped > 0,
            min(sums["accuracy"].mean(), products["accuracy"].mean()) >= LEARNED,
        ),
        evidence=[NOTEBOOK, "results/figures/identifiability.png", "results/records/identifiability"],
    )


def risk_transfer(risks: pd.DataFrame) -> Claim:
    """Judge the rows of `trained_risks`, `random_risks` and `spike_risks` together."""
    above = int((risks["risk"] > risks["fast_bound"] * (1 + 1e-9)).sum())
    informative = risks[risks["bound"] < 1]
    networks = risks[risks["source"] == "network"]
    spike, fast = exponents(risks[risks["source"] == "spike"]), exponents(networks[networks["task"] == "sum"])
    return Claim(
        id="risk-transfer",
        claim="R ≤ O(R_P^(1/M)), with its sample complexity and faster rates.",
        published="A theorem. Its constants are not given, so the sample complexity can be drawn but not tested.",
        measured=(
            f"{above} of {len(risks):,} classifiers exceed our bounds. The 1/M bound is below 1 for "
            f"{len(informative):,} of them, and for {(networks['bound'] < 1).sum()} of {len(networks)} trained "
            "checkpoints. At M = "
            f"{_listed(spike.index, 0)} a spike has exponent {_listed(spike, 2)}, and networks trained on sums "
            f"{_listed(fast, 2)}."
        ),
        rule=(
            "No trained, random or spike classifier exceeds the bound or its faster rate, and the bound is below 1 for "
            "some; the spike's exponent is within 0.01 of 1/M; that of networks trained on sums is at least 0.8."
        ),
        verdict="not reproduced"
        if above
        else verdict_of(len(informative) > 0, bool((abs(spike - 1 / spike.index) <= 0.01).all()), fast.min() >= 0.8),
        evidence=[NOTEBOOK, "results/figures/risk_transfer.png", "results/records/risk_transfer"],
    )


def _listed(values: pd.Series | pd.Index, digits: int) -> str:
    return ", ".join(f"{value:.{digits}f}" for value in values)
