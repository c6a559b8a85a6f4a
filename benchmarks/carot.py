"""Time `mitigation.carot` beside POT at equal accuracy, on one thread, from a thousand rows to a million.

Each solver gets the loosest tolerance that brings every entry within 1e-6 of the optimum. The targets are to be at
least as fast as POT, and linear in the rows. Run `OMP_NUM_THREADS=1 python benchmarks/carot.py`.
It writes results/benchmarks/carot.csv.
"""

import argparse
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from ot.unbalanced import sinkhorn_unbalanced

from mipll.datasets import imbalanced_ratios
from mipll.files import project_root, write_text
from mipll.mitigation import carot

ACCURACY = 1e-6
SETTINGS = [(1.0, 1.0), (1.0, 0.1), (10.0, 0.1)]
TOLERANCES = 10.0 ** -np.arange(3, 13)


def ours(scores: np.ndarray, ratios: np.ndarray, tau: float, eta: float, tolerance: float) -> np.ndarray:
    return carot(scores, ratios, tau, eta, tolerance=tolerance).numpy()


def pot(scores: np.ndarray, ratios: np.ndarray, tau: float, eta: float, tolerance: float) -> np.ndarray:
    masses = np.ones(len(scores)), len(scores) * ratios
    with warnings.catch_warnings(action="ignore"):
        return sinkhorn_unbalanced(
            *masses, -np.log(scores), eta, (np.inf, tau), reg_type="entropy", stopThr=tolerance, numItermax=100_000
        )


def measure(solve: Callable[[float], np.ndarray], optimum: np.ndarray, loosest: float) -> tuple[float, float]:
    """Return the CPU seconds at the first tolerance that is accurate enough, and that tolerance."""
    for tolerance in TOLERANCES[loosest >= TOLERANCES]:
        started = time.process_time()
        solution = solve(tolerance)
        seconds = time.process_time() - started
        if np.abs(solution - optimum).max() <= ACCURACY:
            repeats = timeit.repeat(
                partial(solve, tolerance), timer=time.process_time, number=1, repeat=int(1 / seconds)
            )
            return min([seconds, *repeats]), tolerance
    return np.nan, loosest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**3, 10**4, 10**5, 10**6])
    sizes = parser.parse_args().rows
    torch.set_num_threads(1)
    ratios, results = imbalanced_ratios(10, 15).numpy(), []
    for tau, eta in SETTINGS:
        tolerances = {ours: TOLERANCES[0], pot: TOLERANCES[0]}
        for rows in sizes:
            scores = torch.from_numpy(np.random.default_rng(0).normal(0, 2, (rows, 10))).softmax(1).numpy()
            optimum, row = ours(scores, ratios, tau, eta, 1e-12), {"tau": tau, "eta": eta, "rows": rows}
            for solver, column in ((ours, "carot_seconds"), (pot, "pot_seconds")):
                solve = partial(solver, scores, ratios, tau, eta)
                row[column], tolerances[solver] = measure(solve, optimum, tolerances[solver])
            results.append(row)
            print(row, flush=True)
    table = pd.DataFrame(results).eval("speedup = pot_seconds / carot_seconds")
    table["microseconds_per_row"] = 1e6 * table["carot_seconds"] / table["rows"]
    print(table.round(4).to_string(index=False))
    write_text(project_root() / "results" / "benchmarks" / "carot.csv", table.to_csv(index=False, float_format="%.4g"))


if __name__ == "__main__":
    main()
