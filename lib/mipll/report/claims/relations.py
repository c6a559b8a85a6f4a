"""Verdicts on how MI-PLL relates to partial label learning and to transition matrices."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import pandas as pd
import torch

from mipll import Transition, tasks, theory
from mipll.losses.unbiased import unbiased_loss
from mipll.report.claim import Claim, evidence, verdict_of

_ONE_TO_ONE = (10, 1)  # the weights of a two-digit number, which is the control of two rules


def pll_relation(transitions: Mapping[str, Transition]) -> Claim:
    """Judge some many-to-one transitions, and every map of one label of four classes."""
    ones = sum(theory.small_ambiguity(sigma).degree == 1 for sigma in transitions.values())
    maps = [Transition.from_table(list(results)) for results in product(range(4), repeat=4)]
    agreeing = sum(theory.small_ambiguity(each).holds == theory.m_unambiguity(each).holds for each in maps)
    return Claim(
        id="pll-relation",
        claim="Partial label learning's small ambiguity fails here, and equals M-unambiguity at M = 1.",
        published="The talk states this without an experiment.",
        measured=f"The ambiguity degree is 1 for {ones} of {len(transitions)} choices of σ. At M = 1, small ambiguity "
        f"and M-unambiguity agree on {agreeing} of {len(maps)} functions.",
        rule="The ambiguity degree must be 1 for every many-to-one σ that we try. The two conditions must agree on "
        "every function of one label with four classes. The control, a one-to-one σ, must have a degree below 1.",
        verdict=verdict_of(
            ones == len(transitions),
            agreeing == len(maps),
            control_passes=theory.small_ambiguity(tasks.weighted_sum(_ONE_TO_ONE)).degree == 1,
        ),
        evidence=evidence("06_pll", "pll_accuracy"),
        number=agreeing,
        unit=f" of {len(maps)} functions agree",
    )


def transition_matrices(reductions: pd.DataFrame) -> Claim:
    """Judge a table with the columns `σ`, `M-unambiguous`, `naive invertible` and `position invertible`."""
    unambiguous, invertible = reductions["M-unambiguous"], reductions["position invertible"]
    singular, ambiguous = reductions["σ"][unambiguous & ~invertible], reductions["σ"][invertible & ~unambiguous]
    naive = int(reductions["naive invertible"].sum())
    return Claim(
        id="transition-matrices",
        claim="The naive transition matrix is not invertible, and invertibility and M-unambiguity are independent.",
        published="The talk states this without examples, so the counter-examples are our own.",
        measured=f"{naive} of {len(reductions)} naive matrices have a left inverse. The examples that are "
        f"M-unambiguous and have no invertible matrix are: {', '.join(singular) or 'none'}. Those that have an "
        f"invertible matrix and are not M-unambiguous are: {', '.join(ambiguous) or 'none'}.",
        rule="No naive matrix may have a left inverse, and each of the two implications must have a counter-example. "
        "The control, a one-to-one σ, must have an invertible naive matrix.",
        verdict=verdict_of(
            naive == 0,
            len(singular) > 0,
            len(ambiguous) > 0,
            control_passes=not theory.naive_matrix(tasks.weighted_sum(_ONE_TO_ONE)).invertible,
        ),
        evidence=evidence("13_transition_matrices", "position_matrices"),
        number=naive,
        unit=f" of {len(reductions)} naive matrices are invertible",
    )


def unbiased_estimator(sigma: Transition, ratios: Sequence[float]) -> Claim:
    """Judge the loss's exact mean over all label vectors, for a classifier whose scores depend on an input's class."""
    truth = torch.tensor(ratios, dtype=torch.float64)
    scores = torch.randn(len(truth), len(truth), dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    labels = torch.cartesian_prod(*map(torch.arange, sigma.classes))
    supervised = -sigma.arity * truth @ scores.log_softmax(1).diag()

    def bias(assumed: Any) -> float:
        inverses = [theory.position_matrix(sigma, assumed, position=at).left_inverse() for at in range(sigma.arity)]
        losses = unbiased_loss(scores[labels], sigma.apply(labels), sigma, inverses=inverses)
        return abs(truth[labels].prod(1) @ losses - supervised).item()

    skewed = truth * torch.linspace(1, 3, len(truth))
    right, wrong = bias(truth), bias(skewed / skewed.sum())
    return Claim(
        id="unbiased-estimator",
        claim="A transition matrix's left inverse gives an unbiased estimate of the supervised loss.",
        published="The talk states this without an experiment.",
        measured=f"Averaged exactly over all label vectors, the estimate has a bias of {right:.6f} with the true "
        f"label ratios, and of {wrong:.2f} with wrong ones.",
        rule="The bias must be below one millionth. The control, a matrix that is built from wrong ratios, must have "
        "a larger bias.",
        verdict=verdict_of(right < 1e-6, control_passes=wrong < 1e-6),
        evidence=evidence("13_transition_matrices", "unbiased_loss"),
        number=round(right, 6),
        unit=" bias, to six decimals",
    )
