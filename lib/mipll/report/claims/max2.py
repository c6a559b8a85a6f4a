"""Verdicts on 2MAX: the talk's figure of class accuracies, and its two questions."""

import numpy as np
import pandas as pd

from mipll.report.claim import Claim, between_equal_sizes, evidence, verdict_of, verdict_of_effect
from mipll.report.tables import by_class, final, history, interval, select

NOTEBOOK = "07_max2"
LOW_DIGITS = 7  # Which of the digits below 7 takes the others' images depends on the seed.
CLOSE = 15  # points, on average over a run's accuracies
CLEAR_LEAD = 5  # points


def ranked(accuracies: pd.Series) -> np.ndarray:
    """Return ten digits' accuracies with the low digits sorted, which makes runs comparable.

    >>> ranked(pd.Series([0, 0, 88, 1, 30, 49, 16, 94, 88, 92]))
    array([ 0,  0,  1, 16, 30, 49, 88, 94, 88, 92])
    """
    return np.concatenate([np.sort(accuracies.iloc[:LOW_DIGITS]), accuracies.iloc[LOW_DIGITS:]])


def distances(runs: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Return each run's `distance`: the mean gap in points between its ranked curves and the talk's three.

    A run that was not measured at all the talk's epochs has none.
    """
    quoted = np.stack(list(published.groupby("epoch")["accuracy"].apply(ranked)))
    rows, found = by_class(history(runs)), []
    for key, run in rows[rows["epoch"].isin(published["epoch"])].groupby(["loss", "arity", "seed"]):
        curves = np.stack(list(run.groupby("epoch")["percent"].apply(ranked)))
        if curves.shape == quoted.shape:
            found.append((*key, np.abs(curves - quoted).mean()))
    return pd.DataFrame(found, columns=["loss", "arity", "seed", "distance"])


def median_seed(runs: pd.DataFrame) -> int:
    """Return the seed whose final mean per class is the median, or the lower of the middle two."""
    ordered = final(runs).sort_values(["mean_per_class", "seed"])
    return int(ordered["seed"].iloc[(len(ordered) - 1) // 2])


@between_equal_sizes
def max2_imbalance(runs: pd.DataFrame, published: pd.DataFrame) -> Claim:
    """Judge the grid max_curves."""
    rows = distances(runs, published)
    close = (rows["distance"] <= CLOSE).groupby([rows["loss"], rows["arity"]]).agg(["sum", "size", "mean"])
    ours, control = close.loc["top1_bce"], close.loc["semantic"]
    matching = ours.index[ours["mean"] >= 0.5]
    means = 100 * final(runs).groupby(["loss", "arity"])["mean_per_class"].mean()
    quoted = published.groupby("epoch")["accuracy"].mean()
    larger = ours["mean"].drop(2).idxmax()
    counts = ", ".join(
        f"{ours.loc[arity, 'sum']} of {ours.loc[arity, 'size']} runs with {arity}"
        for arity in sorted({*matching, larger})
    )
    return Claim(
        id="max2-imbalance",
        claim="Trained on the maximum of two digits, a network learns some digits and hardly learns others.",
        published="The talk shows three curves of accuracy by digit, at 20, 40 and 100 epochs, and does not say how "
        f"they were made. Their means are {', '.join(f'{mean:.0f}%' for mean in quoted)}.",
        measured=f"With two digits, our mean accuracy per class ends at {means['top1_bce', 2]:.0f}%, against the "
        f"talk's {quoted.iloc[-1]:.0f}%. Curves like the talk's appear with more digits ({counts}). Having seen "
        "the talk's figure, we therefore guess that it shows a maximum of more than two digits. Much of the "
        f"imbalance then comes from the authors' loss, which reaches {means['top1_bce', larger]:.0f}% with {larger} "
        f"digits, where the exact loss reaches {means['semantic', larger]:.0f}%.",
        rule=f"A run matches the talk's figure if its accuracies lie within {CLOSE} points of the three curves on "
        "average, after the digits below 7 are sorted by accuracy. Under the authors' loss, half of the runs with "
        "two digits must match. The verdict is partly if that takes more digits. The control, the exact loss with "
        "the same number of digits, must fail this test.",
        verdict=verdict_of(
            2 in matching, len(matching) > 0, control_passes=(control.loc[matching, "mean"] >= 0.5).all()
        ),
        evidence=evidence(NOTEBOOK, "max2_causes", "max2_class_accuracy"),
        number=round(means["top1_bce", 2]),
        unit=f"% per class with two digits, against the talk's {quoted.iloc[-1]:.0f}%",
    )


def lead(runs: pd.DataFrame, digit: int) -> pd.Series:
    """Return by how many points each seed's accuracy on 0 or 9, averaged over the epochs, exceeds the other's."""
    means = by_class(history(select(runs, task="max"))).pivot_table("percent", "seed", "class")
    return means[digit] - means[9 - digit]


@between_equal_sizes
def max2_question(easier: int, runs: pd.DataFrame, control: pd.DataFrame) -> Claim:
    """Judge the question to which the talk answers 0, or that to which it answers 9. The other is its control."""
    name, common = ("uniform-targets", "maxima") if easier == 0 else ("uniform-digits", "digits")
    points = lead(runs, easier)
    low, high = interval(points)
    verdict = verdict_of_effect(low, high, CLEAR_LEAD)
    if verdict == "reproduced" and high < CLEAR_LEAD:
        verdict = "not reproduced"
    if verdict == "reproduced" and (points.median() <= 0 or interval(lead(control, easier))[0] > CLEAR_LEAD):
        verdict = "partly"
    return Claim(
        id=f"max2-{name}",
        claim=f"Under 2MAX with equally common {common}, class {easier} is easier than class {9 - easier}.",
        published="The talk argues for this, and gives no numbers.",
        measured=f"Averaged over training, the accuracy on class {easier} leads by {points.mean():+z.1f} points, with "
        f"a 95% interval of {low:+z.1f} to {high:+z.1f} over {len(points)} seeds. The class leads for "
        f"{(points > 0).sum()} of those seeds, and the median lead is {points.median():+z.1f} points.",
        rule=f"We measure class {easier}'s lead in accuracy under the authors' loss, averaged over the epochs. Its "
        f"95% interval must lie above 0 and reach {CLEAR_LEAD} points, which is the smallest lead that we call "
        f"easier. The verdict is inconclusive if the interval contains both 0 and {CLEAR_LEAD}, and partly if the "
        "class does not lead in most runs. The control, which is the data of the talk's other question, must show no "
        "such lead.",
        verdict=verdict,
        evidence=evidence(NOTEBOOK, "max2_two_questions"),
        number=round(points.mean(), 1),
        unit=f" points of mean lead ({low:.1f} to {high:.1f}); it leads in {(points > 0).sum()} of {len(points)} runs",
    )
