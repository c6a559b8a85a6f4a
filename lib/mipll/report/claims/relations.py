"""Verdicts on how MI-PLL relates to partial label learning and to transition matrices."""

import pandas as pd

from mipll.report.claim import Claim, verdict_of
from mipll.report.tables import final, plus_minus


def pll_relation(checks: pd.DataFrame, agreement: tuple[int, int], runs: pd.DataFrame) -> Claim:
    """Judge `learnability.checks` of many-to-one transitions, and `agreement_at_one_position`."""
    ones, (agreeing, maps) = int((checks["γ over label vectors"] == 1).sum()), agreement
    accuracy = final(runs).groupby("ambiguity_degree")["accuracy"]
    trained = ", ".join(f"{plus_minus(100 * values)}% at γ = {degree:g}" for degree, values in accuracy)
    return Claim(
        id="pll-relation",
        claim="Small ambiguity (γ < 1) fails in MI-PLL, and equals M-unambiguity at M = 1.",
        published="Stated without an experiment.",
        measured=(
            f"γ = 1 for {ones} of {len(checks)} transitions. At M = 1 the conditions agree on {agreeing} of {maps} "
            f"transitions. PLL on MNIST reaches {trained}."
        ),
        rule="γ = 1 for every many-to-one σ tried, and the conditions agree on every map of four labels.",
        verdict=verdict_of(ones == len(checks), agreeing == maps),
        evidence=["results/notebooks/06_pll.ipynb", "results/figures/pll_accuracy.png", "results/records/pll"],
    )


def transition_matrices(reductions: pd.DataFrame) -> Claim:
    """Judge the table of `learnability.reductions`."""
    unambiguous, invertible = (reductions[column] == "yes" for column in ("M-unambiguous", "position invertible"))
    singular, ambiguous = reductions["σ"][unambiguous & ~invertible], reductions["σ"][invertible & ~unambiguous]
    naive = int((reductions["naive invertible"] == "yes").sum())
    return Claim(
        id="transition-matrices",
        claim="Naive reductions are not invertible; invertibility and M-unambiguity do not imply each other.",
        published="Stated without examples; the counter-examples are our own.",
        measured=(
            f"{naive} of {len(reductions)} naive matrices have a left inverse. M-unambiguous yet singular: "
            f"{', '.join(singular) or 'none'}. Invertible yet ambiguous: {', '.join(ambiguous) or 'none'}."
        ),
        rule="No naive matrix has a left inverse, and each implication has a counter-example.",
        verdict=verdict_of(naive == 0, len(singular) > 0, len(ambiguous) > 0),
        evidence=["results/notebooks/13_transition_matrices.ipynb", "results/tables/transition_matrices.csv"],
    )
