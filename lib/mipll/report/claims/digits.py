"""Verdicts on 2SUM and 2MAX."""

import pandas as pd

from mipll.report.claim import Claim, verdict_of
from mipll.report.tables import by_class, final, history, plus_minus


def sum2_learnable(runs: pd.DataFrame) -> Claim:
    last = final(runs)
    weak, supervised = (100 * last[last["loss"] == loss]["accuracy"] for loss in ("semantic", "supervised"))
    return Claim(
        id="sum2-learnable",
        claim="Digits can be learned from their sums alone.",
        published="The talk's running example; it gives no accuracy.",
        measured=(
            f"{plus_minus(weak)}% digit accuracy from {last['samples'].iloc[0]:,} sums ({len(weak)} seeds), "
            f"against {plus_minus(supervised)}% from the digits' own labels."
        ),
        rule="Mean digit accuracy is at least 95%.",
        verdict=verdict_of(weak.mean() >= 95),
        evidence=[
            "results/notebooks/01_sum2.ipynb",
            "results/figures/sum2_learning_curves.png",
            "results/records/sum2",
        ],
    )


def max2_imbalance(runs: pd.DataFrame, published: pd.DataFrame, samples: int) -> Claim:
    last, largest = final(runs[runs["samples"] == samples]), runs["samples"].max()
    baseline, exact = (_by_class(runs, loss, samples) for loss in ("top1_bce", "semantic"))
    matched = runs[(runs["loss"] == "top1_bce") & (runs["samples"] == samples)]
    measured = by_class(history(matched)).assign(accuracy=lambda rows: rows["percent"])
    quoted = published[published["epoch"] == published["epoch"].max()].set_index("class")["accuracy"]
    return Claim(
        id="max2-imbalance",
        claim="2MAX gives very unequal class accuracies at 20, 40 and 100 epochs.",
        published=f"At 100 epochs {_describe(quoted)}. The mean per class is {_by_epoch(published)}.",
        measured=(
            f"With top-1 BCE on {samples} pairs, a size matched to the talk's figure, {_describe(baseline)} "
            f"(each class averaged over {last['seed'].nunique()} seeds, {last['epoch'].max()} epochs). "
            f"The gap is {_gap(exact):.0f} points with the exact loss, "
            f"and {_gap(_by_class(runs, 'top1_bce', largest)):.0f} with top-1 BCE on {largest:,} pairs. "
            f"Only the last epoch is judged; the mean per class is {_by_epoch(measured)}."
        ),
        rule=(
            "At 100 epochs the best and worst classes differ by 50 points or more, and classes 7 to 9 beat 0 to 2 on "
            "average. Judged on the mean over seeds, with the paper's loss, top-1 BCE."
        ),
        verdict=verdict_of(_gap(baseline) >= 50, baseline.loc[7:9].mean() > baseline.loc[0:2].mean()),
        evidence=["results/notebooks/07_max2.ipynb", "results/figures/max2_class_accuracy.png", "results/records/max2"],
    )


def _by_class(runs: pd.DataFrame, loss: str, samples: int) -> pd.Series:
    chosen = runs[(runs["loss"] == loss) & (runs["samples"] == samples)]
    return by_class(final(chosen)).groupby("class")["percent"].mean()


def _by_epoch(rows: pd.DataFrame) -> str:
    return ", ".join(f"{mean:.0f}% at {epoch}" for epoch, mean in rows.groupby("epoch")["accuracy"].mean().items())


def _gap(accuracy: pd.Series) -> float:
    return accuracy.max() - accuracy.min()


def _describe(accuracy: pd.Series) -> str:
    return (
        f"the best and worst classes differ by {_gap(accuracy):.0f} points, and classes 7 to 9 average "
        f"{accuracy.loc[7:9].mean():.0f}% against {accuracy.loc[0:2].mean():.0f}% for 0 to 2"
    )
