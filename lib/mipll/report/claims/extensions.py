"""Verdicts on the extensions of the learnability theorem."""

import numpy as np
import pandas as pd

from mipll import tasks, theory
from mipll.report.claim import LEARNED, Claim, between_equal_sizes, evidence, verdict_of
from mipll.report.tables import final, plus_minus, select
from mipll.tasks.operators import digit_operator_digit

NOTEBOOK = "05_extensions"
ONLY_LISTED = "The talk lists this result without stating it, so the condition that we test is our own formulation."
LENET_PARAMETERS = 44_426


@between_equal_sizes
def multiple_classifiers(runs: pd.DataFrame) -> Claim:
    last = final(runs)
    last = last[[theory.multi_unambiguity(digit_operator_digit(range(low, 10))).holds for low in last["lowest_digit"]]]
    digits, operator, *control = (
        100 * select(last, shuffled=shuffled)["classifiers"].str[owner].str["accuracy"].astype(float)
        for shuffled in (False, True)
        for owner in (0, 1)
    )
    return Claim(
        id="multiple-classifiers",
        claim="Learnability extends to several classifiers.",
        published=ONLY_LISTED,
        measured="Two networks are trained on the value of an expression with two digits and an operator. They "
        f"classify {plus_minus(digits)}% of the digits and {plus_minus(operator)}% of the operators correctly. "
        "MNIST's 0 and 1 stand in for the operators.",
        rule="Where σ is multi-unambiguous, each classifier must have a mean accuracy of at least 90%. The control, "
        "which trains on shuffled results, must fail this test.",
        verdict=verdict_of(
            *(each.mean() >= 100 * LEARNED for each in (digits, operator)),
            control_passes=all(each.mean() >= 100 * LEARNED for each in control),
        ),
        evidence=evidence(NOTEBOOK),
        number=round(digits.mean(), 1),
        unit="% of digits",
    )


@between_equal_sizes
def random_sigma(runs: pd.DataFrame) -> Claim:
    last = final(runs)
    means = 100 * last.groupby([last["ambiguity_degree"] < 1, "likelihood", "noise", "chance"])["accuracy"].mean()
    exact, ignored, ambiguous = (
        means.get(key, pd.Series([np.nan])) for key in ((True, True), (True, False), (False, True))
    )
    return Claim(
        id="random-sigma",
        claim="Learnability extends to a non-deterministic σ.",
        published=ONLY_LISTED,
        measured="Under each kind of noise that meets the condition, training on the exact likelihood gives a digit "
        f"accuracy of at least {exact.min():.1f}%. Ignoring the noise gives as little as {ignored.min():.1f}%, and "
        f"noise that breaks the condition gives as little as {ambiguous.min():.1f}%.",
        rule="Under each kind of noise with an ambiguity degree below 1, the exact likelihood must give a mean "
        "accuracy of at least 90%. Two controls must each stay below that under some kind of noise. One treats the "
        "noisy sums as true, and the other uses noise with an ambiguity degree of 1.",
        verdict=verdict_of(
            *(exact >= 100 * LEARNED),
            control_passes=not all(each.min() < 100 * LEARNED for each in (ignored, ambiguous)),
        ),
        evidence=evidence(NOTEBOOK, "random_sigma"),
        number=round(exact.min(), 1),
        unit="% of digits",
    )


def recoveries(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's last epoch, and whether it `recovered` both the true weights and the classifier."""
    last = final(runs)
    return last.assign(recovered=(last["learned_weights"] == last["true_weights"]) & (last["accuracy"] >= LEARNED))


@between_equal_sizes
def unknown_sigma(runs: pd.DataFrame) -> Claim:
    sums, control = (select(recoveries(runs), shuffled=shuffled) for shuffled in (False, True))
    groups = sums.groupby("arity")["recovered"]
    shares = ", ".join(f"{found.sum()} of {len(found)} seeds at M = {arity}" for arity, found in groups)
    return Claim(
        id="unknown-sigma",
        claim="Learnability extends to an unknown σ.",
        published=ONLY_LISTED,
        measured=f"Training recovers both the digits and the unknown weights of a sum for {shares}.",
        rule="At each M, at least half of the seeds must find every weight and classify 90% of the digits correctly. "
        "The control, which trains on shuffled sums, must fail this test.",
        verdict=verdict_of(*(groups.mean() >= 0.5), control_passes=control["recovered"].mean() >= 0.5),
        evidence=evidence(NOTEBOOK, "unknown_sigma"),
        number=int(sums["recovered"].sum()),
        unit=f" of {len(sums)} runs find σ",
    )


def top_k_bounds(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's held-out `partial_risk`, the `bound` from its held-out loss, and the `rademacher` bound.

    The last takes √(parameters / instances) for LeNet's unknown complexity.
    """
    last = final(runs)
    rademacher = [
        theory.rademacher_bound(
            tasks.sum_of(run.arity),
            run.mean_loss,
            k=run.proofs,
            samples=run.samples,
            complexity=(LENET_PARAMETERS / (run.arity * run.samples)) ** 0.5,
        )
        for run in last.itertuples()
    ]
    bounds = list(map(theory.top_k_bound, last["test_loss"], last["proofs"]))
    return last.assign(partial_risk=1 - last["partial_accuracy"], bound=bounds, rademacher=rademacher)


def top_k_bound(runs: pd.DataFrame) -> Claim:
    rows = top_k_bounds(runs)
    above = int((rows["partial_risk"] > rows[["bound", "rademacher"]].min(axis=1)).sum())
    held_out, rademacher = (int((rows[name] < 1).sum()) for name in ("bound", "rademacher"))
    return Claim(
        id="top-k-bound",
        claim="Rademacher error bounds hold under the exact loss and its top-k approximation.",
        published=ONLY_LISTED,
        measured=f"{above} of {len(rows)} runs exceed a bound. The bound from the held-out top-k loss is below 1 in "
        f"{held_out} of the runs, and the Rademacher bound itself is below 1 in {rademacher}.",
        rule="No run may exceed either bound, and each bound must be below 1 in some run. The verdict is partly if "
        "one of the bounds is never below 1.",
        verdict="not reproduced" if above else verdict_of(True, held_out > 0, rademacher > 0),
        evidence=evidence(NOTEBOOK, "top_k"),
        number=rademacher,
        unit=f" of {len(rows)} runs get a bound below 1",
    )
