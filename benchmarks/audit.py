"""Check, by seeded simulation, that what the audit says is true, and measure its time and memory.

Each row of results/benchmarks/audit.csv has its target. Run `OMP_NUM_THREADS=1 python benchmarks/audit.py` on Linux.
`--scale 5` runs five times the trials, and `--only coverage` prints one part without writing the file.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mipll import Transition, tasks, theory
from mipll.diagnostics import audit
from mipll.files import project_root, write_text
from mipll.mitigation import carot, estimate_ratios, plausible_ratios

UNIFORM, SKEWED = np.full(10, 0.1), 15 ** (np.arange(10) / 9) / (15 ** (np.arange(10) / 9)).sum()
SPREAD = Transition.from_function(lambda *labels: max(labels) - min(labels), [5] * 3)
CASES = [
    ("max:2, uniform", tasks.max_of(2), UNIFORM, (50, 100, 2500)),
    ("max:5, skewed", tasks.max_of(5), SKEWED, (1000,)),
    ("sum:2, skewed", tasks.sum_of(2), SKEWED, (50,)),
    ("sum:3, uniform", tasks.sum_of(3), UNIFORM, (600,)),
    ("product:2, uniform", tasks.product_of(2), UNIFORM, (50,)),
    ("xor:2", tasks.xor_of(2), np.array([0.3, 0.7]), (50,)),
    ("max - min of 3", SPREAD, np.array([0.1, 0.1, 0.2, 0.2, 0.4]), (200,)),
]
NO_HARM = ">= -0.01"  # the standard error of an accuracy on 2,000 rows
MEMORY_CAP = 3 * 10**9


class Row(NamedTuple):
    measure: str
    case: str
    trials: int
    value: float
    target: str = ""


def draw(random: np.random.Generator, ratios: np.ndarray, *shape: int) -> np.ndarray:
    return random.choice(len(ratios), shape, p=ratios)


def model_scores(random: np.random.Generator, ratios: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return 2,000 labels, and the scores of four models for them. Only the biased one needs adjusting."""
    labels = draw(random, ratios, 2000)
    right = np.eye(len(ratios))[labels]
    evidence = 2.5 * (2.5 * right + random.normal(size=right.shape)) + np.log(ratios)
    logits = {"sure": 6 * right, "timid": right, "calibrated": evidence}
    logits["biased"] = evidence + np.linspace(-6, 6, len(ratios))
    return labels, {name: np.exp(each) / np.exp(each).sum(1, keepdims=True) for name, each in logits.items()}


def coverage(scale: float) -> Iterator[Row]:
    """Measure the intervals, and what adjusting within them does to accuracy."""
    random, trials = np.random.default_rng(0), round(80 * scale)
    for name, sigma, ratios, sizes in CASES:
        labels, models = model_scores(random, ratios)
        for samples in sizes:
            covered, rejected, gains = np.zeros(len(ratios)), 0, []
            for _ in range(trials):
                estimate = estimate_ratios(
                    sigma, sigma.apply(draw(random, ratios, samples, sigma.arity)), bootstrap=200
                )
                covered += (estimate.lower.numpy() <= ratios) & (ratios <= estimate.upper.numpy())
                rejected += estimate.fits is False
                gains.append([adjustment_gain(scores, labels, estimate) for scores in models.values()])
            case, means = f"{name}, {samples} samples", np.mean(gains, 0)
            yield Row("coverage of the worst class", case, trials, covered.min() / trials, ">= 0.92")
            yield Row("independence falsely rejected", case, trials, rejected / trials, "about 0.001")
            yield Row(
                "adjust: mean gain of the unbiased model that gains least", case, trials, means[:3].min(), NO_HARM
            )
            yield Row("adjust: worst gain of any model in any trial", case, trials, np.min(gains), NO_HARM)
            yield Row("adjust: mean gain of the biased model", case, trials, means[3], ">= 0")


def adjustment_gain(scores: np.ndarray, labels: np.ndarray, estimate: Any) -> float:
    adjusted = carot(scores, plausible_ratios(scores, estimate.lower, estimate.upper)).numpy()
    return float((adjusted.argmax(1) == labels).mean() - (scores.argmax(1) == labels).mean())


def alarms(scale: float) -> Iterator[Row]:
    """Every class of these sums has over 30 telling samples, and class 0 of the maxima has under 30."""
    random, trials = np.random.default_rng(1), round(40 * scale)
    for case, sigma, samples, wrong, classes in [
        ("sum:3, 600 samples: any class called hard", tasks.sum_of(3), 600, "hard", slice(None)),
        ("sum:2, 200 samples: any class called hard", tasks.sum_of(2), 200, "hard", slice(None)),
        ("max:2, 2,500 samples: class 0 called fine", tasks.max_of(2), 2500, "fine", slice(1)),
    ]:
        targets = (sigma.apply(draw(random, UNIFORM, samples, sigma.arity)) for _ in range(trials))
        rows = (audit(sigma, each, bounds=False)["classes"][classes] for each in targets)
        false = [any(row["verdict"] == wrong for row in each) for each in rows]
        yield Row("false verdicts", case, trials, float(np.mean(false)), "<= 0.05")


def certificates(scale: float) -> Iterator[Row]:
    """Certify, with no known ratios, the classifiers that err most on each class in turn."""
    random, trials, ratios = np.random.default_rng(2), round(12 * scale), np.array([0.2, 0.3, 0.5])
    for name, sigma in {"max:2": tasks.max_of(2, classes=3), "sum:2": tasks.sum_of(2, classes=3)}.items():
        worst, false, excess = theory.class_risk_bound(sigma, ratios, 0.02), 0, []
        for label in np.arange(trials) % 3:
            joint = (ratios[:, None] * worst.witnesses[label]).ravel()
            gold, predicted = np.divmod(draw(random, joint, 2000, 2), 3)
            upper = theory.class_risk_certificate(sigma, None, predicted, sigma.apply(gold)).upper
            false += (upper < 1 - worst.witnesses[label].diagonal()).any()
            excess.append(upper[label] / worst.lower[label])
        case = f"{name}, 3 classes, 2,000 samples"
        yield Row("false certificates", case, trials, false / trials, "<= 0.05")
        yield Row("median certificate / true risk", case, trials, float(np.median(excess)))


def run(arguments: str, folder: str) -> tuple[float, float]:
    """Return a new process's seconds and peak gigabytes. It fails if it asks for more memory than the cap."""
    command = ["-c", arguments] if arguments.startswith("import") else ["-m", "mipll.cli", *arguments.split()]
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *command], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed: {process.communicate()[1].decode()}")
    return time.perf_counter() - started, usage.ru_maxrss / 1e6


def commands(scale: float) -> Iterator[Row]:
    random, repeats = np.random.default_rng(3), round(2 * scale)
    with tempfile.TemporaryDirectory() as folder:
        for name, classes, samples in (("small.csv", 10, 67), ("wide.csv", 1000, 5000)):
            pd.DataFrame({"s": random.integers(classes, size=(samples, 2)).max(1)}).to_csv(
                Path(folder, name), index=False
            )
        timed = ["import torch", "check max:2", "ratios max:2 small.csv", "audit max:2 small.csv"]
        floor, *seconds = np.min([[run(each, folder)[0] for each in timed] for _ in range(repeats)], axis=0)
        for arguments, taken in zip(timed[1:], seconds, strict=True):
            yield Row("time / time of import torch", arguments, repeats, taken / floor, "<= 2")
        # An audit runs both check and ratios.
        taken, gigabytes = run(arguments := "audit max:2 wide.csv --classes 1000", folder)
        yield Row("peak gigabytes", arguments, 1, gigabytes, "<= 3")
        yield Row("seconds", arguments, 1, taken)


def main() -> None:
    parts = {part.__name__: part for part in (coverage, alarms, certificates, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=parts, nargs="+")
    options = parser.parse_args()
    table = pd.DataFrame([row for name in options.only or parts for row in parts[name](options.scale)])
    print(table.round(4).to_string(index=False))
    if not options.only:
        write_text(
            project_root() / "results" / "benchmarks" / "audit.csv", table.to_csv(index=False, float_format="%.4g")
        )


if __name__ == "__main__":
    main()
