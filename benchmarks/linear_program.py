"""Time `lp_pseudo_labels` on Smallest Parent with all proofs, beside the same program as the paper writes it.

Both go to HiGHS. The paper's form is told the feasible slack, so its time leaves out the search for that.
The two optima must agree. Run it on an idle machine; it writes results/benchmarks/linear_program.csv.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import optimize, sparse

from mipll import datasets, mitigation, tasks

PROOFS, BATCHES = 48, 20


def as_written(costs: np.ndarray, proofs: np.ndarray, wanted: np.ndarray, slack: float) -> float:
    """Return the optimum over q and each proof's α, with α at most the q of each of its labels."""
    samples, arity, classes = costs.shape
    owner, rank = np.nonzero(proofs[..., 0] >= 0)
    q, alpha = np.arange(costs.size).reshape(costs.shape), costs.size + np.arange(len(owner))
    pick = sparse.eye_array(costs.size + len(owner), format="csr")

    def sums(groups: np.ndarray, variables: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(groups)), (groups, variables)), shape=(groups.max() + 1, pick.shape[1]))

    links = [pick[alpha] - pick[q[owner, at, proofs[owner, rank, at]]] for at in range(arity)]
    totals = sums(q.ravel() % (arity * classes), q.ravel())
    found = optimize.linprog(
        np.append(costs, np.zeros(len(owner))),
        A_ub=sparse.vstack([*links, -sums(owner, alpha), totals, -totals]),
        b_ub=np.concatenate([np.zeros(arity * len(owner)), -np.ones(samples), wanted + slack, slack - wanted]),
        A_eq=sums(q.ravel() // classes, q.ravel()),
        b_eq=np.ones(samples * arity),
        bounds=(0, 1),
    )
    return found.fun


def main() -> None:
    sigma, ratios, rows = tasks.smallest_parent(), torch.as_tensor(datasets.imbalanced_ratios(10, 15)), []
    torch.manual_seed(0)
    for size in (64, 128):
        times = []
        for _ in range(BATCHES):
            hidden = torch.multinomial(ratios, 2 * size, replacement=True).view(size, 2)
            logits = (torch.randn(size, 2, 10) + 2 * torch.eye(10)[hidden]).double().log_softmax(2)
            targets, start = sigma.apply(hidden), time.process_time()
            labels, slack = mitigation.lp_pseudo_labels(logits, targets, sigma, ratios, proofs=PROOFS)
            middle = time.process_time()
            proofs = sigma.best_proofs(logits, targets, PROOFS).labels.numpy()
            optimum = as_written(-logits.numpy(), proofs, size * np.tile(ratios, 2), slack)
            times.append((middle - start, time.process_time() - middle))
            np.testing.assert_allclose(-(logits * labels).sum(), optimum, rtol=1e-5)
        ours, theirs = 1e3 * np.median(times, 0)
        rows.append({"samples": size, "ms": ours, "ms as written": theirs, "ratio": ours / theirs})
    table = pd.DataFrame(rows).round(2)
    table.to_csv(Path(__file__).parents[1] / "results/benchmarks/linear_program.csv", index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
