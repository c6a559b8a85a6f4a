"""The default estimator's CPU time, over that of scikit-learn's boosted trees on every label.

Each case is the median of three made-up data sets, on one thread. `--times 10` runs one data set of ten times as many
rows. This writes results/benchmarks/estimators.csv, with a row for each case and size that has been run.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from mipll.estimators import BagClassifier, CandidateClassifier
from mipll.files import project_root, write_text

BAG, TEST_ROWS = 8, 5_000
# Each case's rows, classes and target.
CASES = {"counts": (20_000, 2, 25), "candidates": (20_000, 5, 8), "histogram": (2_000, 10, 4)}


def weak_fit(case: str, X: np.ndarray, hidden: np.ndarray, classes: int) -> Callable[[], Any]:
    truth, bags, options = (
        np.eye(classes, dtype=int)[hidden],
        np.arange(len(X)) // BAG,
        {"n_jobs": 1, "progress": False},
    )
    if case == "candidates":
        return partial(
            CandidateClassifier(**options).fit, X, truth | (np.random.default_rng(0).random(truth.shape) < 0.3)
        )
    counts = truth.reshape(-1, BAG, classes).sum(1)
    rule, results = ("count", counts[:, 1]) if case == "counts" else ("histogram", counts)
    return partial(BagClassifier(rule, **options).fit, X, results, bags)


def measured(case: str, rows: int, seed: int) -> dict[str, float]:
    classes, found = CASES[case][1], {}
    X, hidden = make_classification(rows + TEST_ROWS, 10, n_informative=8, n_classes=classes, random_state=seed)
    supervised = partial(
        HistGradientBoostingClassifier(early_stopping=False, random_state=0).fit, X[:rows], hidden[:rows]
    )
    for name, fit in {"default": weak_fit(case, X[:rows], hidden[:rows], classes), "supervised": supervised}.items():
        started = time.process_time()
        model = fit()
        found[f"{name}_cpu_seconds"] = time.process_time() - started
        found[f"{name}_accuracy"] = np.mean(model.predict(X[rows:]) == hidden[rows:])
    return found | {"ratio": found["default_cpu_seconds"] / found["supervised_cpu_seconds"]}


def peak_megabytes(case: str, rows: int) -> float:
    """Return the most memory that Python and NumPy held during a fit of one round, which builds every large array."""
    X, hidden = make_classification(rows, 10, n_informative=8, n_classes=CASES[case][1], random_state=0)
    fit = weak_fit(case, X, hidden, CASES[case][1])
    fit.func.__self__.set_params(max_rounds=1)
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1)
    times, found = parser.parse_args().times, []
    with threadpool_limits(1):
        for case, (rows, _, target) in CASES.items():
            measured(case, 400, 0)  # compiles the kernels
            runs = pd.DataFrame(measured(case, rows * times, seed) for seed in range(3 if times == 1 else 1))
            spread = {"least_ratio": runs["ratio"].min(), "greatest_ratio": runs["ratio"].max()}
            found.append(
                {
                    "case": case,
                    "rows": rows * times,
                    **runs.median(),
                    **spread,
                    "target": target if times == 1 else None,
                }
            )
            found[-1]["peak_megabytes"] = peak_megabytes(case, rows * times)
    path = project_root() / "results" / "benchmarks" / "estimators.csv"
    table = pd.concat([*([pd.read_csv(path)] if path.is_file() else []), pd.DataFrame(found)])
    table = table.drop_duplicates(["case", "rows"], keep="last").sort_values(["case", "rows"])
    write_text(path, table.to_csv(index=False, float_format="%.4g"))
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
