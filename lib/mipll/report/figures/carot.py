"""The talk's three demands on CAROT: low cost, closeness to P, and tolerance of a wrong r."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from mipll.mitigation import carot
from mipll.report.style import BLACK, new_figure, plot_spread, series
from mipll.report.tables import summarise


def saved_scores(run: pd.Series) -> tuple[Tensor, Tensor, Tensor]:
    """Return a run's saved test probabilities, their hidden labels, and the true ratios."""
    logits, ratios = (torch.tensor(run[name], dtype=torch.float64) for name in ("example_logits", "true_ratios"))
    return logits.softmax(1), torch.tensor(run["example_labels"]), ratios


def pot_agreement(scores: Tensor, ratios: Tensor, settings: Sequence[tuple[float, float]]) -> pd.DataFrame:
    """Return, for each (τ, η), how far POT's plan is from `carot`'s and from having rows that sum to 1."""
    import warnings

    from ot.unbalanced import sinkhorn_unbalanced

    rows = []
    for tau, eta in settings:
        masses = np.ones(len(scores)), len(scores) * ratios.numpy()
        with warnings.catch_warnings(action="ignore"):  # POT warns of the underflow that the table is there to show.
            theirs = sinkhorn_unbalanced(
                *masses, -scores.log().numpy(), eta, (np.inf, tau), reg_type="entropy", stopThr=1e-12, numItermax=10_000
            )
        ours = carot(scores, ratios, tau, eta).numpy()
        gaps = {
            "largest difference": np.abs(theirs - ours).max(),
            "POT's row sums are off by": np.abs(theirs.sum(1) - 1).max(),
            "ours by": np.abs(ours.sum(1) - 1).max(),
        }
        rows.append(
            {"τ": tau, "η": eta} | {name: "< 1e-6" if gap < 1e-6 else f"{gap:.1g}" for name, gap in gaps.items()}
        )
    return pd.DataFrame(rows)


def plot_cost(timings: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Plot the timings of benchmarks/carot.py."""
    settings = list(timings.groupby(["tau", "eta"], sort=False))
    figure, panels = new_figure(1, len(settings), sharey=True, squeeze=False, height=3.2)
    for axes, ((tau, eta), rows) in zip(panels.flat, settings, strict=True):
        for index, (column, name) in enumerate((("carot_seconds", "mipll"), ("pot_seconds", "POT"))):
            axes.loglog(rows["rows"], rows[column], label=name, **series(index))
        axes.set(title=f"τ = {tau:g}, η = {eta:g}", xlabel="rows")
    panels[0, 0].set_ylabel("CPU seconds, one thread")
    panels[0, 0].legend()
    return figure, timings


def plot_closeness(runs: pd.DataFrame, taus: Sequence[float]) -> tuple[Figure, pd.DataFrame]:
    """Plot how the adjusted scores leave P and approach r as τ grows, at η = 1."""
    rows = []
    for _, run in runs.iterrows():
        scores, _, ratios = saved_scores(run)
        for tau in taus:
            adjusted = carot(scores, ratios, tau)
            distances = {
                "rows, from P": (adjusted - scores).abs().sum(1).mean(),
                "class shares, from r": (adjusted.mean(0) - ratios).abs().sum(),
            }
            rows += [{"tau": tau, "of": name, "distance": value.item() / 2} for name, value in distances.items()]
    table = summarise(pd.DataFrame(rows), ["of", "tau"], "distance")
    figure, axes = new_figure(width=6.5, height=3.4)
    for index, (name, curve) in enumerate(table.groupby("of")):
        plot_spread(axes, curve, "tau", label=name, **series(index))
    axes.set(xscale="log", xlabel="τ", ylabel="total variation distance", ylim=(0, None))
    axes.legend()
    return figure, table


def plot_tolerance(runs: pd.DataFrame, taus: Sequence[float]) -> tuple[Figure, pd.DataFrame]:
    """Plot the gain in accuracy as r is blended from the true ratios into their mirror image, at η = 1."""
    rows = []
    for _, run in runs.iterrows():
        scores, labels, ratios = saved_scores(run)
        before = (scores.argmax(1) == labels).double().mean()
        for tau in taus:
            for blend in np.linspace(0, 1, 6):
                after = (carot(scores, ratios.lerp(ratios.flip(0), blend), tau).argmax(1) == labels).double().mean()
                rows.append({"tau": tau, "blend": blend, "gain": 100 * (after - before).item()})
    table = summarise(pd.DataFrame(rows), ["tau", "blend"], "gain")
    figure, axes = new_figure(width=6.5, height=3.4)
    for index, (tau, curve) in enumerate(table.groupby("tau")):
        plot_spread(axes, curve, "blend", label=f"τ = {tau:g}", **series(index))
    axes.axhline(0, color=BLACK, linewidth=0.8)
    axes.set(
        xlabel="error in r: from the true ratios (0) to the same in reverse (1)", ylabel="gain in accuracy (points)"
    )
    axes.legend()
    return figure, table
