"""Tables for the learnability results: checks, risks and trained runs, side by side."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from mipll import tasks, theory
from mipll.report.tables import final, history, plus_minus
from mipll.tasks.families import spell_clause
from mipll.tasks.operators import digit_operator_digit
from mipll.tasks.reductions import EXAMPLES
from mipll.transitions import Transition

TASKS = {"sum": tasks.sum_of, "max": tasks.max_of}
# An accuracy from which a classifier counts as learned.
LEARNED = 0.9


def checks(transitions: Mapping[str, Transition]) -> pd.DataFrame:
    """Return the verdicts on each named transition."""
    return pd.DataFrame(
        {
            "σ": name,
            "M-unambiguous": yes_or_no(theory.m_unambiguity(sigma)),
            "1-unambiguous": yes_or_no(theory.one_unambiguity(sigma)),
            "γ over label vectors": theory.small_ambiguity(sigma).degree,
        }
        for name, sigma in transitions.items()
    )


def yes_or_no(condition: object) -> str:
    return "yes" if condition else "no"


def accuracies(rows: pd.DataFrame, by: Sequence[str], **columns: str) -> pd.DataFrame:
    """Return, for each group, its seeds and "mean ± s.d." in percent of each column, under the keyword's name."""
    percent = {f"{name.replace('_', ' ')} (%)": (column, _percent) for name, column in columns.items()}
    return rows.groupby(list(by), dropna=False).agg(seeds=("seed", "count"), **percent).reset_index()


def _percent(values: pd.Series) -> str:
    return plus_minus(100 * values)


def trained_risks(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the test `risk`, `partial_risk` and both bounds of every run at every evaluated epoch."""
    rows = history(runs)
    rows = rows.assign(risk=1 - rows["mean_per_class"], partial_risk=1 - rows["partial_accuracy"])
    return _with_bounds(rows[["task", "arity", "seed", "epoch", "risk", "partial_risk"]].assign(source="network"))


def random_risks(arities: Sequence[int], count: int) -> pd.DataFrame:
    """Return the exact risks of random classifiers on random, mostly lopsided, label ratios."""
    random, rows = np.random.default_rng(0), []
    for task, arity in product(TASKS, arities):
        sigma = TASKS[task](arity)
        for _ in range(count):
            ratios, blend = random.dirichlet([10 ** random.uniform(-2, 0)] * 10), 10 ** random.uniform(-5, 0)
            confusion = (1 - blend) * np.eye(10) + blend * random.dirichlet([0.1] * 10, 10)
            risk = float(ratios @ (confusion * (1 - np.eye(10))).sum(axis=1))
            rows.append((task, arity, risk, theory.partial_risk(sigma, ratios, confusion)))
    return _with_bounds(pd.DataFrame(rows, columns=["task", "arity", "risk", "partial_risk"]).assign(source="random"))


def spike_risks(arities: Sequence[int]) -> pd.DataFrame:
    """Return the exact risks under max when every image is a 9, and some are read as 0."""
    rows = []
    for arity, risk in product(arities, np.logspace(-4, 0, 9)):
        sigma = tasks.max_of(arity)
        rows.append(
            ("max", arity, risk, theory.partial_risk(sigma, *theory.spike(sigma, gold=9, read_as=0, risk=risk)))
        )
    return _with_bounds(pd.DataFrame(rows, columns=["task", "arity", "risk", "partial_risk"]).assign(source="spike"))


def _with_bounds(rows: pd.DataFrame) -> pd.DataFrame:
    sigmas = {(task, arity): TASKS[task](arity) for task, arity in set(zip(rows["task"], rows["arity"], strict=True))}
    points = [(sigmas[row.task, row.arity], row.partial_risk) for row in rows.itertuples()]
    return rows.assign(
        bound=[theory.risk_bound(*point) for point in points],
        fast_bound=[theory.fast_risk_bound(*point) for point in points],
    )


def exponents(risks: pd.DataFrame) -> pd.Series:
    """Return, for each arity, the fitted slope of log R against log R_P."""
    positive = risks[(risks["risk"] > 0) & (risks["partial_risk"] > 0)]
    slopes = {
        arity: np.polyfit(np.log(rows["partial_risk"]), np.log(rows["risk"]), 1)[0]
        for arity, rows in positive.groupby("arity")
    }
    return pd.Series(slopes, dtype=float)


def operators(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's final `digits` and `operator` accuracy, and whether its σ is `multi-unambiguous`."""
    last = final(runs)
    sigmas = [digit_operator_digit(range(lowest, 10)) for lowest in last["lowest_digit"]]
    return last.assign(
        digits=last["classifiers"].str[0].str["accuracy"].astype(float),
        operator=last["classifiers"].str[1].str["accuracy"].astype(float),
        **{"multi-unambiguous": [yes_or_no(theory.multi_unambiguity(sigma)) for sigma in sigmas]},
    )


def recoveries(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's last epoch, and whether it `recovered` both the true weights and the classifier."""
    last = final(runs)
    return last.assign(recovered=(last["learned_weights"] == last["true_weights"]) & (last["accuracy"] >= LEARNED))


def clause_outcomes(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the hidden and the learned clause of each run. Its mirror image negates every literal and every bit."""
    last = recoveries(runs)
    negated = last["learned_weights"].map(lambda weights: [-weight for weight in weights])
    mirrored = (negated == last["true_weights"]) & (1 - last["accuracy"] >= LEARNED)
    return pd.DataFrame(
        {
            "seed": last["seed"],
            "hidden clause": last["true_weights"].map(spell_clause),
            "learned clause": last["learned_weights"].map(spell_clause),
            "bit accuracy (%)": (100 * last["accuracy"]).round(1),
            "outcome": np.select([last["recovered"], mirrored], ["recovered", "mirror image"], "missed"),
        }
    )


def boolean_systems(runs: pd.DataFrame) -> pd.DataFrame:
    """Return, for each system, the checks' verdicts beside the number of seeds that learn, swap or miss the bits."""
    last, rows = final(runs), []
    for (equations, arity), group in last.groupby([last["equations"].map(tuple), "arity"]):
        sigma = tasks.boolean_system(equations, arity)
        right, swapped = (int((accuracy >= LEARNED).sum()) for accuracy in (group["accuracy"], 1 - group["accuracy"]))
        rows.append(
            {
                "equations": ", ".join(equations),
                "M-unambiguous": yes_or_no(theory.m_unambiguity(sigma)),
                "R_P of swapping 0 and 1": theory.partial_risk(sigma, [0.5, 0.5], [[0, 1], [1, 0]]),
                "seeds: right": right,
                "swapped": swapped,
                "neither": len(group) - right - swapped,
                "outputs right (%)": _percent(group["partial_accuracy"]),
            }
        )
    return pd.DataFrame(rows)


def top_k(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's last epoch, with its held-out `partial_risk` and the top-k `bound` on it."""
    last = final(runs)
    bounds = [theory.top_k_bound(*pair) for pair in zip(last["test_loss"], last["proofs"], strict=True)]
    return last.assign(partial_risk=1 - last["partial_accuracy"], bound=bounds)


def finite_sample_bounds(capacities: Sequence[int]) -> pd.DataFrame:
    """Return both uniform bounds on R_P for 2SUM at zero training loss, with k = 1 and ℜ = √(capacity / instances)."""
    sigma, rows = tasks.sum_of(2), []
    for capacity, samples in product(capacities, np.logspace(2, 10, 161).astype(int).tolist()):
        complexity = (capacity / (sigma.arity * samples)) ** 0.5
        rademacher = theory.rademacher_bound(sigma, 0, k=1, samples=samples, complexity=complexity)
        natarajan = theory.natarajan_bound(sigma, 0, samples=samples, dimension=capacity)
        rows += [("Rademacher", capacity, samples, rademacher), ("Natarajan", capacity, samples, natarajan)]
    return pd.DataFrame(rows, columns=["bound", "capacity", "samples", "value"])


def samples_needed(bounds: pd.DataFrame) -> pd.DataFrame:
    """Return the first sample size at which each of `finite_sample_bounds` falls below 1, and below 0.1."""
    needed = {
        f"samples for R_P < {level}": bounds[bounds["value"] < level].groupby(["bound", "capacity"])["samples"].min()
        for level in (1, 0.1)
    }
    return pd.DataFrame(needed).map("{:.1e}".format).reset_index()


def agreement_at_one_position(classes: int = 4) -> tuple[int, int]:
    """Over all maps of one label, return on how many small ambiguity and M-unambiguity agree, and of how many."""
    sigmas = [Transition.from_table(list(results)) for results in product(range(classes), repeat=classes)]
    return sum(theory.small_ambiguity(each).holds == theory.m_unambiguity(each).holds for each in sigmas), len(sigmas)


def reductions() -> pd.DataFrame:
    """Return the ranks of both transition matrices of each example, beside its M-unambiguity."""
    rows = []
    for name, (sigma, ratios) in EXAMPLES.items():
        row = {"σ": name, "M-unambiguous": yes_or_no(theory.m_unambiguity(sigma))}
        for kind, each in (("naive", theory.naive_matrix(sigma)), ("position", theory.position_matrix(sigma, ratios))):
            row |= {
                f"{kind} rank": f"{each.rank} of {each.matrix.shape[1]}",
                f"{kind} invertible": yes_or_no(each.invertible),
            }
        rows.append(row)
    return pd.DataFrame(rows)
