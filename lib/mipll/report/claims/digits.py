"""Verdicts on 2SUM and on what σ can express."""

import numpy as np
import pandas as pd

from mipll import Transition, tasks, theory
from mipll.report.claim import LEARNED, Claim, between_equal_sizes, evidence, verdict_of
from mipll.report.tables import final, plus_minus, select


@between_equal_sizes
def sum2_learnable(runs: pd.DataFrame) -> Claim:
    weak, supervised, control = (
        100 * select(final(runs), loss=loss, shuffled=shuffled)["accuracy"]
        for loss, shuffled in (("semantic", False), ("supervised", False), ("semantic", True))
    )
    return Claim(
        id="sum2-learnable",
        claim="Digits can be learned from their sums alone.",
        published="This is the talk's running example, for which it gives no accuracy.",
        measured=f"Trained on {runs['samples'].max():,} sums, a network classifies {plus_minus(weak)}% of the digits "
        f"correctly. It reaches {plus_minus(supervised)}% when trained on every label, and {plus_minus(control)}% "
        "when trained on shuffled sums.",
        rule="The mean digit accuracy must be at least 95%. The control, which trains on shuffled sums, must stay "
        "below that.",
        verdict=verdict_of(weak.mean() >= 95, control_passes=control.mean() >= 95),
        evidence=evidence("01_sum2", "sum2_learning_curves"),
        number=round(weak.mean(), 1),
        unit="% of digits",
    )


@between_equal_sizes
def latent_reuse(runs: pd.DataFrame, end_to_end: pd.DataFrame) -> Claim:
    task, counts = end_to_end["new_task"].iloc[0], end_to_end["new_samples"].iloc[0]
    reused = 100 * select(runs, loss="semantic", shuffled=False)["reuse"].str[task].astype(float)
    few, many = (100 * end_to_end["transfer"].str[at] for at in (0, -1))
    return Claim(
        id="latent-reuse",
        claim="Unlike an end-to-end model, the latent classifier can be reused under a new σ.",
        published="The talk states this without an experiment.",
        measured=f"With no new label, the classifier that was trained on sums gets {plus_minus(reused)}% of {task}s "
        f"right. A new output layer on an end-to-end network's features reaches {plus_minus(few)}% with {counts[0]:,} "
        f"new labels, and {plus_minus(many)}% with {counts[-1]:,}.",
        rule="The reused classifier must get at least 90% of the new results right, with no new label. The control, "
        f"an end-to-end network whose new output layer is trained on {counts[0]:,} labels, must stay below that.",
        verdict=verdict_of(reused.mean() >= 100 * LEARNED, control_passes=few.mean() >= 100 * LEARNED),
        evidence=evidence("01_sum2", "sum2_reuse"),
        number=round(reused.mean(), 1),
        unit=f"% of {task}s, with no new label",
    )


@between_equal_sizes
def boolean_equations(runs: pd.DataFrame) -> Claim:
    last = final(runs)
    sigmas = map(tasks.boolean_system, last["equations"], last["arity"])
    swap_shows = np.array([theory.partial_risk(sigma, [0.5, 0.5], [[0, 1], [1, 0]]) > 0 for sigma in sigmas])
    learned, control = (last["accuracy"][rows] >= LEARNED for rows in (swap_shows, ~swap_shows))
    return Claim(
        id="boolean-sigma",
        claim="σ can be a system of Boolean equations.",
        published="The talk states this without an experiment.",
        measured=f"On the systems whose outputs change when 0 and 1 are swapped, {learned.sum()} of {len(learned)} "
        f"runs learn the bits. On a system whose outputs stay the same, {control.sum()} of {len(control)} runs do.",
        rule="On the systems whose outputs change when 0 and 1 are swapped, every run must classify at least 90% of "
        "the bits correctly. On the control, a system whose outputs stay the same, some run must stay below that.",
        verdict=verdict_of(learned.all(), control_passes=control.all()),
        evidence=evidence("05_extensions"),
        number=int(learned.sum()),
        unit=f" of {len(learned)} runs learn the bits",
    )


@between_equal_sizes
def datalog_sigma(runs: pd.DataFrame) -> Claim:
    last = final(runs)
    holds = {
        (program, arity): theory.m_unambiguity(Transition.from_datalog(program, [10] * arity)).holds
        for program, arity in set(zip(last["program"], last["arity"], strict=True))
    }
    unambiguous = np.array([holds[row.program, row.arity] for row in last.itertuples()])
    digits, control = (100 * last["accuracy"][rows] for rows in (unambiguous, ~unambiguous))
    return Claim(
        id="datalog-sigma",
        claim="σ can be a Datalog program.",
        published="The talk states this without an experiment.",
        measured=f"Trained through a Datalog program, a network classifies {plus_minus(digits)}% of the digits "
        f"correctly. Trained through a program that is not M-unambiguous, it reaches {plus_minus(control)}%.",
        rule="The mean digit accuracy must be at least 90%. The control, a program that is not M-unambiguous, must "
        "stay below that.",
        verdict=verdict_of(digits.mean() >= 100 * LEARNED, control_passes=not control.mean() < 100 * LEARNED),
        evidence=evidence("05_extensions"),
        number=round(digits.mean(), 1),
        unit="% of digits",
    )
