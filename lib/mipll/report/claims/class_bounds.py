"""The verdict on the class-specific bounds."""

import pandas as pd

from mipll.report.claim import Claim, verdict_of
from mipll.report.class_bounds import against_class_blind


def class_bounds(curves: pd.DataFrame) -> Claim:
    panels = curves.dropna(subset="closed_form")
    distance = panels[["lower", "upper"]].sub(panels["closed_form"], axis=0).abs().max(axis=1)
    worst = distance.groupby(panels["uniform"]).max().reindex(["partial", "hidden"])
    overall = against_class_blind(panels).query("0 < class_blind < 1")
    return Claim(
        id="class-bounds",
        claim="The two panels of class-specific bounds, tighter than the earlier bound.",
        published="Two panels of curves for 2MAX, with no table of values. The closed forms are our own.",
        measured=(
            f"Both ends of every enclosure lie within {worst.max():.4f} of the closed forms. Where the class-blind "
            "bound on the overall risk is below 1, Σ r_j Φ_j is at most "
            f"{(overall['overall'] / overall['class_blind']).max():.0%} of it."
        ),
        rule="Both panels lie within 0.01 of the closed forms.",
        verdict=verdict_of(*(worst <= 0.01)),
        evidence=[
            "results/notebooks/09_class_bounds.ipynb",
            "results/figures/class_bounds.png",
            "results/records/class_bounds",
        ],
    )
