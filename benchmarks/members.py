"""Whether the default's learners or its choice among them limits its accuracy, on six real data sets.

It scores each learner alone on the bags that one fit holds out, then the default's blend, and then the blend that
suits the true labels best, in hindsight. Candidates are also fitted without their correction. Each figure is a mean
over three seeds. This writes results/benchmarks/members.csv.
"""

import warnings
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax
from tqdm import tqdm

from mipll.estimators import BagClassifier, CandidateClassifier, fitting, whole_bags
from mipll.experiments.readers import weak_tables
from mipll.files import project_root, write_text


def in_hindsight(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the blend of [learners, cases, classes] logits under which the true labels are likeliest."""

    def loss(weights: np.ndarray) -> float:
        return -log_softmax(np.tensordot(weights, logits, 1), 1)[np.arange(len(truth)), truth].mean()

    return np.tensordot(minimize(loss, np.full(len(logits), 0.2), bounds=[(0, None)] * len(logits)).x, logits, 1)


def scores(name: str, seed: int) -> dict[str, float]:
    table, options = weak_tables.load(name), {"random_state": seed, "n_jobs": 1, "progress": False}
    with (
        patch.object(fitting, "with_whole_bags", wraps=fitting.with_whole_bags) as last_step,
        patch.object(whole_bags, "_weights", wraps=whole_bags._weights) as bag_blend,
    ):
        if name in weak_tables.BAGS:
            BagClassifier("any", **options).fit(table.features, table.results, table.bags)
        else:
            CandidateClassifier(**options).fit(table.features, table.results)
    fit, search, *_ = last_step.call_args.args
    members: dict[str, Any] = {learner: choice.logits for learner, (choice, _) in search.best.items()}
    if name in weak_tables.BAGS:
        odds, truth, counts = bag_blend.call_args.args
        weights, bias, _ = whole_bags._weights(odds, truth, counts)
        logits = np.stack([0 * odds.T, odds.T], 2)
        members = dict(zip(("blend of the rows' learners", "trees on whole bags", "set kernel"), logits, strict=True))
        blend = np.tensordot(weights, logits, 1) + np.array([0, bias])
    else:
        truth, blend = table.hidden[fit.held_rows], fit.held_logits
    members |= {"default": blend, "best blend in hindsight": in_hindsight(np.stack(list(members.values())), truth)}
    found = {learner: 100 * np.mean(logits.argmax(1) == truth) for learner, logits in members.items()}
    return (
        found
        if name in weak_tables.BAGS
        else found | {"classes that are never predicted": len(set(truth) - set(blend.argmax(1)))}
    )


def main() -> None:
    warnings.simplefilter("ignore")
    rows = []
    for name, seed in tqdm(
        [(name, seed) for name in (*weak_tables.BAGS, *weak_tables.CANDIDATES) for seed in range(3)], disable=None
    ):
        found = scores(name, seed)
        if name in weak_tables.CANDIDATES:
            with patch.object(fitting, "with_candidate_rates", lambda labels: labels):
                plain = scores(name, seed)
            found |= {f"{key}, plain likelihood": plain[key] for key in ("default", "classes that are never predicted")}
        rows += [{"data": name, "learner": learner, "score": score} for learner, score in found.items()]
    table = pd.DataFrame(rows).groupby(["data", "learner"], sort=False)["score"].agg(["mean", "std"]).reset_index()
    write_text(
        project_root() / "results" / "benchmarks" / "members.csv", table.to_csv(index=False, float_format="%.1f")
    )
    print(table.round(1).to_string(index=False))


if __name__ == "__main__":
    main()
