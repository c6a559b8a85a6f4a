"""The verdicts on ratio estimation, CAROT and training-time mitigation."""

import numpy as np
import pandas as pd

from mipll.report.claim import Claim, evidence, verdict_of, verdict_of_effect
from mipll.report.mitigation import Method, family, gains, judged
from mipll.report.tables import interval, load_published

NOTEBOOK = "12_mitigation"
DEFAULT_TAU = 1
_GAIN_RULE = (
    "On two benchmarks or more, each judged apart, the mean gain of {}, paired by cell and seed, has a 95% interval "
    "above 0. Partly if on one. Inconclusive if on none, while an interval holds both 0 and the published gain."
)


def ratio_estimation(errors: pd.DataFrame) -> Claim:
    """Judge a table with one `error` for each `task`, `size` and seed. The task "control" is the control."""
    means = errors.groupby(["task", "size"])["error"].mean().unstack("task")
    shrinks = (means.diff().iloc[1:] < 0).all() & (means.iloc[-1] <= means.iloc[0] / 5)
    first, last = (means.drop(columns="control").iloc[at] for at in (0, -1))
    return Claim(
        id="ratio-estimation",
        claim="The hidden label ratios can be estimated consistently from the weak labels.",
        published="Stated in the talk, without numbers.",
        measured=f"Over {len(last)} benchmarks' σ, the largest error falls from {first.max():.2f} with "
        f"{means.index[0]:,} "
        f"samples to {last.max():.3f} with {means.index[-1]:,}. It needs a σ that identifies the ratios.",
        rule="On every benchmark's σ, the mean error in total variation falls at each step in size, and fivefold in "
        "all. The control, a σ that cannot identify the ratios, must fall short.",
        verdict=verdict_of(*shrinks.drop("control"), control_passes=shrinks["control"]),
        evidence=evidence("11_ratios", "ratio_errors"),
        number=round(last.max(), 3),
        unit=f" error at most, with {means.index[-1]:,} samples",
    )


def carot(results: pd.DataFrame, timings: pd.DataFrame) -> Claim:
    """Judge the gains, and the timings of benchmarks/carot.py."""
    verdict, reason, best = _judge_gain(results, ("SL", "CAROT"))
    seconds = timings.groupby("rows")["carot_seconds"].max()
    slope = np.polyfit(np.log(seconds.index), np.log(seconds), 1)[0]
    lightweight = slope <= 1.1 and seconds.iloc[-1] / seconds.index[-1] < 1e-5
    return Claim(
        id="carot",
        claim="CAROT, a lightweight correction at test time, improves accuracy.",
        published=_published_sentence(("SL", "CAROT")),
        measured=f"{reason} It adjusts {seconds.index[-1]:,} rows in {seconds.iloc[-1]:.1f} seconds.",
        rule=_GAIN_RULE.format("CAROT over the baseline alone") + " Reproduced also needs a time that is linear in the "
        "rows, at under 10 microseconds each.",
        verdict="partly" if verdict == "reproduced" and not lightweight else verdict,
        evidence=evidence("10_carot", "carot_gains"),
        **best,
    )


def carot_tolerance(trials: pd.DataFrame) -> Claim:
    """Judge a table of the `gain` in points and the share of labels `changed`, by `tau`, `noise` and `seed`."""
    noisy = trials[trials["noise"] == trials["noise"].max()]
    default, strict = (
        noisy[noisy["tau"] == tau].groupby("seed")[["gain", "changed"]].mean()
        for tau in (DEFAULT_TAU, noisy["tau"].max())
    )

    def checks(rows: pd.DataFrame) -> list[bool]:
        return [rows["gain"].mean() > -1, rows["changed"].mean() < 0.1]

    return Claim(
        id="carot-tolerance",
        claim="CAROT stays close to the predictions, and tolerates noisy ratios.",
        published="Stated as a design goal, without numbers.",
        measured=f"With each ratio off by a factor of about {np.exp(noisy['noise'].max()):.1f}, CAROT changes "
        f"{default['changed'].mean():.0%} of the labels and the accuracy by {default['gain'].mean():+.1f} points. "
        f"Forcing "
        f"those ratios changes {strict['changed'].mean():.0%}, and the accuracy by {strict['gain'].mean():+.1f}.",
        rule="At the default strength and the largest noise, on one short MAX run per seed, CAROT loses under 1 point "
        "and changes under 10% of the labels. The control, which forces the ratios, must fall short.",
        verdict=verdict_of(*checks(default), control_passes=all(checks(strict))),
        evidence=evidence("10_carot", "carot_tolerance"),
        number=round(default["gain"].mean(), 1),
        unit=" points under noisy ratios",
    )


def training_mitigation(results: pd.DataFrame) -> Claim:
    verdict, reason, best = _judge_gain(results, ("LP(ALG1)", "none"))
    return Claim(
        id="training-mitigation",
        claim="Training on the linear program's pseudo-labels improves accuracy.",
        published=_published_sentence(("LP(ALG1)", "none")) + " On MAX it has twice the baseline's epochs.",
        measured=f"{reason} Only on Smallest Parent does the authors' protocol give it more than one proof, so only "
        "there do the ratios act.",
        rule=_GAIN_RULE.format("the linear program under the authors' protocol, over the baseline at equal epochs"),
        verdict=verdict,
        evidence=evidence(NOTEBOOK, "mitigation_gains"),
        **best,
    )


def _judge_gain(results: pd.DataFrame, method: Method) -> tuple[str, str, dict]:
    """Return the verdict, a sentence with each benchmark's gain, and the claim's number."""
    quoted, verdicts, parts = _published_gains(method), [], []
    for name, points in gains(judged(results), method).groupby("benchmark", sort=False)["accuracy"]:
        low, high = interval(points)
        verdicts.append(verdict_of_effect(low, high, quoted.get(name, quoted.mean())))
        parts.append(f"{points.mean():+.1f} ({low:+.1f} to {high:+.1f}) on {family(str(name))}")
    helped = verdicts.count("reproduced")
    verdict = "inconclusive" if not helped and "inconclusive" in verdicts else verdict_of(helped >= 2, helped >= 1)
    reason = f"The gain in points, with its 95% interval, is {', '.join(parts)}."
    return verdict, reason, {"number": helped, "unit": f" of {len(verdicts)} benchmarks gain"}


def _published_gains(method: Method) -> pd.Series:
    accuracy = load_published("mitigation").groupby(["training", "test_time", "benchmark"])["accuracy"].mean()
    return accuracy[method] - accuracy["SL", "none"]


def _published_sentence(method: Method) -> str:
    parts = (f"{points:+.1f} points on {family(str(name))}" for name, points in _published_gains(method).items())
    return f"Its mean gain over the baseline is {' and '.join(parts)}."
