"""Verdicts on visual question answering and on Visual Genome's long tail."""

import numpy as np
import pandas as pd

from mipll.report.claim import Claim, between_equal_sizes, evidence, verdict_of, verdict_of_effect
from mipll.report.vqa import DATALOG, MODULES, NO_PIXELS, TALK_SYSTEMS, TRANSFORMER, leads, mean_recall, quoted_recall

_TOLERANCE = 3.0


@between_equal_sizes
def vqar_recall(runs: pd.DataFrame) -> Claim:
    """Judge the runs on one data set: the official release, or else the photos."""
    official, quoted, recall = bool((runs["data"] == "official").all()), quoted_recall(), mean_recall(runs)
    claimed = quoted.diff(-1).rename(index=TALK_SYSTEMS)
    steps = leads(runs)
    verdicts = {
        verdict_of_effect(min(step.low, step.image_low), max(step.high, step.image_high), gap)
        for step in steps.itertuples()
        for gap in [claimed.loc[step.system, step.length]]
    }
    control_passes = (leads(runs, (NO_PIXELS, MODULES, TRANSFORMER))["low"] > 0).all()
    matched = official and (recall.loc[DATALOG, quoted.columns] >= quoted.iloc[0] - _TOLERANCE).all()
    verdict = verdict_of(True, matched, control_passes=control_passes)
    verdict = next((worse for worse in ("not reproduced", "inconclusive") if worse in verdicts), verdict)

    def of(system: str) -> str:
        return " and ".join(f"{points:+z.1f}" for points in steps.loc[steps["system"] == system, "lead"])

    unclear = int((steps[["low", "image_low"]].min(axis=1) <= 0).sum())
    certainty = f"Of these four leads, {unclear} may be 0" if unclear else "All four leads are clearly above 0"
    where = (
        "On the official release"
        if official
        else "On our own queries about photos, which stand in for the VQAR benchmark"
    )
    talk = (f"{name} {row[5]:.2f} / {row[6]:.2f}" for name, row in quoted.iterrows())
    return Claim(
        id="vqar-recall",
        claim="On visual questions, Datalog reasoning recalls more than RVC, and RVC than LXMERT.",
        published=f"The talk gives Recall@5 on queries of five / six clauses: {', '.join(talk)}.",
        measured=f"{where}, Datalog reasoning leads our small version of the neural system RVC by {of(DATALOG)} "
        "points of recall, on queries of five and six clauses. The talk's lead is about "
        f"{claimed.loc[DATALOG].mean():.0f} points. Our RVC leads our small version of another neural system, LXMERT, "
        f"by {of(MODULES)} points. {certainty}. A model that sees no pixels already recalls "
        f"{recall.loc[NO_PIXELS, 6]:.0f}% at six clauses, against Datalog's {recall.loc[DATALOG, 6]:.0f}%.",
        rule="At five and six clauses, each system's lead over the next must have a paired 95% interval above 0, "
        "both over the seeds and over the images. That gives the verdict partly. The verdict reproduced also needs "
        f"the official release, on which Datalog may be at most {_TOLERANCE:.0f} points below the talk's recall. The "
        "verdict is inconclusive if an interval contains both 0 and the talk's lead. The control, which puts a model "
        "that sees no pixels in Datalog's place, must fail this test.",
        verdict=verdict,
        evidence=evidence("02_vqa", "vqa_recall_by_length", "vqa_recall"),
        number=round(steps["lead"].min(), 1),
        unit=f" points for the smallest lead, on {'official' if official else 'stand-in'} data",
    )


def tails(counts: pd.DataFrame) -> pd.DataFrame:
    """Return, for each kind of label, the commonest count over the rarest, and the commonest fifth's share."""
    rows = [
        (kind, len(count), count.max() / count.min(), 100 * count.nlargest(len(count) // 5).sum() / count.sum())
        for kind, count in counts.groupby("kind", sort=False)["count"]
    ]
    return pd.DataFrame(rows, columns=["kind", "classes", "imbalance_ratio", "top_fifth_percent"])


def visual_genome_tail(counts: pd.DataFrame) -> Claim:
    def long(table: pd.DataFrame) -> pd.Series:
        return (table["imbalance_ratio"] >= 10) & (table["top_fifth_percent"] >= 40)

    measured = tails(counts)
    even = counts.assign(count=np.random.default_rng(0).poisson(counts.groupby("kind")["count"].transform("mean")))
    ratios = ", ".join(f"{row.imbalance_ratio:.0f} times among {row.kind}s" for row in measured.itertuples())
    return Claim(
        id="visual-genome-tail",
        claim="Visual Genome's classes are long-tailed.",
        published="The talk shows a plot of the distribution of its classes.",
        measured=f"Even among the classes that research usually keeps, the commonest outnumbers the rarest {ratios}.",
        rule="For objects, predicates and attributes alike, the commonest class must have at least 10 times as many "
        "labels as the rarest, and the commonest fifth of the classes must have 40% of the labels. The control, in "
        "which as many labels are drawn uniformly, must fail this test.",
        verdict=verdict_of(*long(measured), control_passes=long(tails(even)).all()),
        evidence=evidence("08_visual_genome", "visual_genome_classes"),
        number=round(measured["imbalance_ratio"].min()),
        unit=" times as many labels in the commonest class as in the rarest, at least",
    )
