"""Verdicts on the extensions of the learnability theorem."""

import pandas as pd

from mipll.report import learnability
from mipll.report.claim import Claim, verdict_of
from mipll.report.learnability import LEARNED
from mipll.report.tables import final, plus_minus

NOTEBOOK = "results/notebooks/05_extensions.ipynb"
ONLY_LISTED = "Listed among the results, with no statement or number; the condition tested is our own formulation."


def multiple_classifiers(runs: pd.DataFrame) -> Claim:
    rows = learnability.operators(runs)
    rows = rows[rows["multi-unambiguous"] == "yes"]
    return Claim(
        id="multiple-classifiers",
        claim="Learnability extends to several classifiers.",
        published=ONLY_LISTED,
        measured=(
            f"From y1 op y2 alone, two networks reach {plus_minus(100 * rows['digits'])}% on the digits and "
            f"{plus_minus(100 * rows['operator'])}% on the operator ({len(rows)} seeds). MNIST's 0 and 1 stand in for "
            "+ and ×."
        ),
        rule="Where σ is multi-unambiguous, each classifier averages at least 90%.",
        verdict=verdict_of(rows["digits"].mean() >= LEARNED, rows["operator"].mean() >= LEARNED),
        evidence=[NOTEBOOK, "results/tables/several_classifiers.csv", "results/records/operators"],
    )


def random_sigma(runs: pd.DataFrame) -> Claim:
    last = final(runs)
    groups = last[last["likelihood"] & (last["ambiguity_degree"] < 1)].groupby(["noise", "chance", "ambiguity_degree"])
    results = [
        f"With {chance:.0%} of sums {noise} (γ_M = {degree:g}), the exact likelihood gives "
        f"{plus_minus(100 * rows['accuracy'])}% of digits ({len(rows)} seeds)."
        for (noise, chance, degree), rows in groups
    ]
    return Claim(
        id="random-sigma",
        claim="Learnability extends to a non-deterministic σ.",
        published=ONLY_LISTED,
        measured=" ".join(results),
        rule="Under each noise with γ_M < 1, training on the exact likelihood averages at least 90%.",
        verdict=verdict_of(*(groups["accuracy"].mean() >= LEARNED)) if results else "not testable",
        evidence=[NOTEBOOK, "results/tables/random_sigma.csv", "results/records/random_sigma"],
    )


def unknown_sigma(runs: pd.DataFrame, clause_runs: pd.DataFrame) -> Claim:
    groups = learnability.recoveries(runs).groupby("arity")["recovered"]
    shares = ", ".join(f"{recovered.sum()} of {len(recovered)} seeds at M = {arity}" for arity, recovered in groups)
    clauses = learnability.clause_outcomes(clause_runs)["outcome"]
    return Claim(
        id="unknown-sigma",
        claim="Learnability extends to an unknown σ.",
        published=ONLY_LISTED,
        measured=(
            f"The weights of a sum are recovered with the digits by {shares}. A hidden clause is recovered by "
            f"{(clauses == 'recovered').sum()} of {len(clauses)} seeds, and its indistinguishable mirror image by "
            f"{(clauses == 'mirror image').sum()}."
        ),
        rule="At each M, at least half of the seeds find every weight and at least 90% of the digits.",
        verdict=verdict_of(*(groups.mean() >= 0.5)),
        evidence=[
            NOTEBOOK,
            "results/figures/unknown_sigma.png",
            *(f"results/records/{each}" for each in runs["grid"].unique()),
        ],
    )


def top_k_bound(runs: pd.DataFrame) -> Claim:
    rows = learnability.top_k(runs)
    above, informative = int((rows["partial_risk"] > rows["bound"]).sum()), int((rows["bound"] < 1).sum())
    best = rows.loc[rows["bound"].idxmin()]
    return Claim(
        id="top-k-bound",
        claim="Error bounds hold under the WMC loss and its top-k approximation.",
        published=ONLY_LISTED,
        measured=(
            f"Held-out R_P exceeds (k + 1) × the top-k loss in {above} of {len(rows)} runs. That bound is below 1 in "
            f"{informative}, and at best {best['bound']:.2f}, with k = {best['proofs']} on {best['samples']:,} "
            f"samples, where R_P is {best['partial_risk']:.2f}. The longer runs were added after the bound proved "
            "vacuous in the short ones. The Rademacher bound is computed, but not tested."
        ),
        rule="No run exceeds the bound, and it is below 1 for some run; `partly` if it is always vacuous.",
        verdict="not reproduced" if above else verdict_of(True, informative > 0),
        evidence=[
            NOTEBOOK,
            "results/figures/top_k.png",
            *(f"results/records/{each}" for each in runs["grid"].unique()),
        ],
    )
