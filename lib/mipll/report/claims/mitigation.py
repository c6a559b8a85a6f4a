"""The verdicts on ratio estimation, CAROT and training-time mitigation."""

import numpy as np
import pandas as pd

from mipll.report.claim import Claim, evidence, verdict_of, verdict_of_effect
from mipll.report.mitigation import Method, family, gains, judged
from mipll.report.tables import interval, load_published

NOTEBOOK = "12_mitigation"
DEFAULT_TAU = 1
_GAIN_RULE = (
    "For each benchmark, we take the mean gain of {}, paired by configuration and seed. Its 95% interval must be above "
    "0 on two or more benchmarks. The verdict is partly if that holds on only one. It is inconclusive if that holds on "
    "none, while some interval contains both 0 and the published gain."
)


def ratio_estimation(errors: pd.DataFrame) -> Claim:
    """Judge a table with one `error` for each `task`, `size` and seed. The task "control" is the control."""
    means = errors.groupby(["task", "size"])["error"].mean().unstack("task")
    shrinks = (means.diff().iloc[1:] < 0).all() & (means.iloc[-1] <= means.iloc[0] / 5)
    first, last = (means.drop(columns="control").iloc[at] for at in (0, -1))
    return Claim(
        id="ratio-estimation",
        claim="The hidden label ratios can be estimated consistently from the weak labels.",
        published="The talk states this, and gives no numbers.",
        measured=f"Over the σ of {len(last)} benchmarks, the largest error in total variation falls from "
        f"{first.max():.2f} with {means.index[0]:,} samples to {last.max():.3f} with {means.index[-1]:,}. The "
        "estimate needs a σ under which the ratios are identifiable.",
        rule="For every benchmark's σ, the mean error in total variation must fall with each increase in the number "
        "of samples, and by a factor of five in all. The control, a σ under which the ratios are not identifiable, "
        "must fail this test.",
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
        measured=f"{reason} CAROT adjusts {seconds.index[-1]:,} rows in {seconds.iloc[-1]:.1f} seconds.",
        rule=_GAIN_RULE.format("CAROT over the baseline alone") + " The verdict reproduced also needs a running "
        "time that is linear in the number of rows, at under 10 microseconds for each.",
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
        published="The talk states this as a design goal, and gives no numbers.",
        measured=f"When each ratio is wrong by a factor of about {np.exp(noisy['noise'].max()):.1f}, CAROT changes "
        f"{default['changed'].mean():.0%} of the predicted labels, and changes the accuracy by "
        f"{default['gain'].mean():+z.1f} points. Forcing the predictions to have those ratios changes "
        f"{strict['changed'].mean():.0%} of the labels, and changes the accuracy by {strict['gain'].mean():+z.1f} "
        "points.",
        rule="We test CAROT at its default strength and the largest noise, on one short MAX run for each seed. It "
        "must lose less than 1 point of accuracy, and change less than 10% of the predicted labels. The control, "
        "which forces the predictions to have the noisy ratios, must fail this test.",
        verdict=verdict_of(*checks(default), control_passes=all(checks(strict))),
        evidence=evidence("10_carot", "carot_tolerance"),
        number=round(default["gain"].mean(), 1),
        unit=" points gained under noisy ratios",
    )


def training_mitigation(results: pd.DataFrame) -> Claim:
    verdict, reason, best = _judge_gain(results, ("LP(ALG1)", "none"))
    return Claim(
        id="training-mitigation",
        claim="Training on the linear program's pseudo-labels improves accuracy.",
        published=_published_sentence(("LP(ALG1)", "none")) + " On MAX, the baseline has half as many epochs.",
        measured=f"{reason} The authors' protocol gives the linear program more than one proof for each sample only "
        "on Smallest Parent, so the label ratios have an effect only there.",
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
        parts.append(f"{points.mean():+z.1f} ({low:+z.1f} to {high:+z.1f}) on {family(str(name))}")
    helped = verdicts.count("reproduced")
    verdict = "inconclusive" if not helped and "inconclusive" in verdicts else verdict_of(helped >= 2, helped >= 1)
    reason = f"The gain in points, with its 95% interval, is {', '.join(parts)}."
    return verdict, reason, {"number": helped, "unit": f" of {len(verdicts)} benchmarks show a gain"}


def _published_gains(method: Method) -> pd.Series:
    accuracy = load_published("mitigation").groupby(["training", "test_time", "benchmark"])["accuracy"].mean()
    return accuracy[method] - accuracy["SL", "none"]


def _published_sentence(method: Method) -> str:
    parts = (f"{points:+z.1f} points on {family(str(name))}" for name, points in _published_gains(method).items())
    return f"The paper's mean gain over the baseline is {' and '.join(parts)}."
