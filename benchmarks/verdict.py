"""How often `mipll train` calls a model of pure noise better than guessing, under each rule.

Each repeat draws 400 bags of 5 rows with 2% of each rare class, fits the default estimator's linear learner to features
that tell nothing, and takes the held-out verdict. `--all-learners` fits the whole default, which is ten times slower.
The control gives the features a real signal. This writes results/benchmarks/verdict.csv.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from mipll.diagnostics import held_out_verdict
from mipll.estimators import BagClassifier, CandidateClassifier, fitting
from mipll.io import DataWarning
from mipll.io.labels import RULES, named_rule

BAGS, SIZE = 400, 5


def passes(rule: str, signal: float, seed: int) -> bool:
    random, classes = np.random.default_rng(seed), 2 if rule in ("any", "count", "proportion") else 3
    hidden = random.choice(classes, BAGS * SIZE, p=[1 - 0.02 * (classes - 1), *[0.02] * (classes - 1)])
    features = random.normal(size=(len(hidden), 5)) + signal * np.eye(5)[hidden]
    if rule == "candidates":
        y = [{label, other} for label, other in zip(hidden, random.integers(classes, size=len(hidden)), strict=True)]
        model, groups = CandidateClassifier(classes=classes, progress=False).fit(features, y), None
    else:
        result, groups = named_rule(rule, classes, False), np.arange(len(hidden)) // SIZE
        y = [result(*bag) for bag in hidden.reshape(BAGS, SIZE).tolist()]
        model = BagClassifier(rule, classes=classes, progress=False).fit(features, y, groups)
    return held_out_verdict(model, features, y, groups, seed=seed)["held_out"]["better_than_guessing"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--all-learners", action="store_true")
    arguments, learners = parser.parse_args(), fitting._default_learners
    warnings.simplefilter("ignore", DataWarning)
    if not arguments.all_learners:
        fitting._default_learners = lambda *given: [{"linear": learners(*given)[0]["linear"]}]
    rows = []
    for rule in tqdm(RULES, disable=None):
        for features, signal, repeats in (("noise", 0, arguments.repeats), ("signal", 3, arguments.repeats // 10)):
            passed = sum(passes(rule, signal, seed) for seed in range(repeats))
            rows.append({"rule": rule, "features": features, "repeats": repeats, "better than guessing": passed})
    table = pd.DataFrame(rows).assign(learners="all" if arguments.all_learners else "linear")
    table.to_csv(Path(__file__).parents[1] / "results/benchmarks/verdict.csv", index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
