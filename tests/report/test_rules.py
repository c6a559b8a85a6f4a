"""Each rule is given the committed runs, then runs that must fail it, and then a control that passes too."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from mipll import Transition, tasks
from mipll.report import load_published, load_records
from mipll.report.claims import class_bounds, digits, extensions, learnability, max2, relations
from mipll.report.claims.mitigation import carot_tolerance


def measuring(runs, rows, **values):
    """Return the runs, with these values in every epoch of those that the query picks."""
    chosen = runs.eval(rows)
    return runs.assign(
        history=[
            [each | (values if pick else {}) for each in history]
            for history, pick in zip(runs["history"], chosen, strict=True)
        ]
    )


BOTH = [{"accuracy": 0.95}] * 2


@pytest.mark.parametrize(
    ("rule", "grid", "rows", "values", "verdict"),
    [
        (digits.sum2_learnable, "sum2", "loss == 'semantic' and ~shuffled", {"accuracy": 0.951}, "reproduced"),
        (digits.sum2_learnable, "sum2", "loss == 'semantic'", {"accuracy": 0.949}, "not reproduced"),
        (digits.sum2_learnable, "sum2", "loss == 'semantic'", {"accuracy": 0.99}, "partly"),
        (digits.boolean_equations, "boolean_equations", "seed == 0", {"accuracy": 0.5}, "not reproduced"),
        (digits.boolean_equations, "boolean_equations", "seed >= 0", {"accuracy": 1}, "partly"),
        (digits.datalog_sigma, "datalog_sigma", "seed >= 0", {"accuracy": 0.5}, "not reproduced"),
        (digits.datalog_sigma, "datalog_sigma", "seed >= 0", {"accuracy": 1}, "partly"),
        (learnability.m_unambiguity, "identifiability", "task == 'xor'", {"accuracy": 0}, "reproduced"),
        (learnability.m_unambiguity, "identifiability", "task == 'xor'", {"accuracy": 1}, "partly"),
        (learnability.m_unambiguity, "identifiability", "task == 'sum'", {"accuracy": 0.5}, "partly"),
        (extensions.multiple_classifiers, "operators", "~shuffled", {"classifiers": BOTH}, "reproduced"),
        (extensions.multiple_classifiers, "operators", "seed >= 0", {"classifiers": BOTH}, "partly"),
        (
            extensions.multiple_classifiers,
            "operators",
            "seed >= 0",
            {"classifiers": [{"accuracy": 0}] * 2},
            "not reproduced",
        ),
        (extensions.random_sigma, "random_sigma", "likelihood", {"accuracy": 0.5}, "not reproduced"),
        (extensions.random_sigma, "random_sigma", "~likelihood", {"accuracy": 0.95}, "partly"),
        (extensions.random_sigma, "random_sigma", "ambiguity_degree == 1", {"accuracy": 0.95}, "partly"),
        (extensions.unknown_sigma, "unknown_sigma", "seed >= 0", {"accuracy": 0.5}, "not reproduced"),
        (extensions.unknown_sigma, "unknown_sigma", "seed >= 0", {"learned_weights": [0]}, "not reproduced"),
        (extensions.unknown_sigma, "unknown_sigma", "arity == 4", {"accuracy": 0.5}, "partly"),
        (extensions.top_k_bound, "top_k", "seed >= 0", {"partial_accuracy": 0}, "not reproduced"),
        (extensions.top_k_bound, "top_k", "seed >= 0", {"partial_accuracy": 1}, "partly"),
        (class_bounds.finite_sample_bound, "certificates", "seed == 0", {"class_accuracy": [0] * 10}, "not reproduced"),
        (class_bounds.finite_sample_bound, "certificates", "seed >= 0", {"class_accuracy": [1] * 10}, "partly"),
    ],
)
def test_a_verdict_follows_the_runs(rule, grid, rows, values, verdict):
    assert rule(measuring(load_records(grid), rows, **values)).verdict == verdict


@pytest.mark.parametrize(
    ("reused", "head", "verdict"), [(0.95, 0.6, "reproduced"), (0.95, 0.95, "partly"), (0.5, 0.6, "not reproduced")]
)
def test_reuse_must_beat_a_bar_that_the_end_to_end_model_misses(reused, head, verdict):
    runs = pd.DataFrame([{"loss": "semantic", "shuffled": False, "reuse": {"product": reused}}])
    end_to_end = pd.DataFrame([{"new_task": "product", "new_samples": [100], "transfer": [head]}])
    assert digits.latent_reuse(runs, end_to_end).verdict == verdict


def test_runs_of_unequal_sizes_get_no_verdict():
    runs, end_to_end = load_records("sum2"), load_records("end_to_end")
    assert digits.latent_reuse(runs, end_to_end).verdict == "reproduced"
    claim = digits.latent_reuse(runs.assign(samples=2000), end_to_end)
    assert (claim.verdict, claim.number) == ("not testable", None)
    assert "samples differs: 2,000 in sum2, 10,000 in end_to_end" in claim.measured
    assert digits.sum2_learnable(runs.assign(epochs=runs["epochs"] + runs["shuffled"])).verdict == "not testable"


def max_runs(loss, like_the_talk):
    """Runs of 2 and 5 digits. Those that are like the talk's have its curves, but with the sink at another digit."""
    for arity, seed in product((2, 5), range(3)):
        history = []
        for epoch, rows in load_published("max2_class_accuracy").groupby("epoch"):
            curve = rows["accuracy"].to_numpy() / 100 if arity in like_the_talk else np.full(10, 0.9)
            curve[:7] = np.roll(curve[:7], seed + 1)
            history.append({"epoch": epoch, "class_accuracy": list(curve), "mean_per_class": curve.mean()})
        yield {"arity": arity, "loss": loss, "seed": seed, "history": history}


@pytest.mark.parametrize(
    ("ours", "control", "verdict"),
    [([2], [], "reproduced"), ([5], [], "partly"), ([2], [2], "partly"), ([], [], "not reproduced")],
)
def test_max2_needs_the_talks_curves_with_two_digits_whichever_digit_is_the_sink(ours, control, verdict):
    runs = pd.DataFrame([*max_runs("top1_bce", ours), *max_runs("semantic", control)])
    assert max2.max2_imbalance(runs, load_published("max2_class_accuracy")).verdict == verdict


def test_the_run_that_is_shown_is_the_median_one():
    means = {10: 0.9, 11: 0.2, 12: 0.5, 13: 0.6}
    runs = pd.DataFrame({"seed": seed, "history": [{"mean_per_class": mean}]} for seed, mean in means.items())
    assert max2.median_seed(runs) == 12


@pytest.mark.parametrize(
    ("leads", "control", "verdict"),
    [
        ((20, 21, 22), (0, 1, 2), "reproduced"),
        ((20, 21, 22), (20, 21, 22), "partly"),
        ((-1,) * 11 + (60,) * 9, (0, 1, 2), "partly"),
        ((-20, 5, 40), (0, 1, 2), "inconclusive"),
        ((-1, 0, 1), (0, 1, 2), "not reproduced"),
        ((1, 1.1, 1.2), (0, 1, 2), "not reproduced"),
    ],
)
def test_a_2max_question_needs_a_clear_lead_that_the_other_lacks(leads, control, verdict):
    def runs(points):
        return pd.DataFrame(
            {"task": "max", "seed": seed, "history": [{"class_accuracy": [0.5 + each / 100, *[0.5] * 9]}]}
            for seed, each in enumerate(points)
        )

    assert max2.max2_question(0, runs(leads), runs(control)).verdict == verdict


def sizes(task, risks):
    return [
        {"task": task, "arity": 2, "samples": samples, "history": [{"accuracy": 1 - risk}]}
        for samples, risk in risks.items()
    ]


def test_the_samples_needed_lie_between_the_sizes_tried():
    needed = learnability.samples_needed(pd.DataFrame(sizes("sum", {100: 0.4, 10_000: 0.2})), [0.3, 0.1])["samples"]
    assert needed.tolist() == pytest.approx([1000, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("bound", "last", "verdict"),
    [(0.5, 200, "reproduced"), (1, 200, "partly"), (0.5, 10**9, "partly"), (0.001, 200, "not reproduced")],
)
def test_risk_transfer_needs_an_informative_bound_and_slow_growth(bound, last, verdict):
    points = [("network", "sum", risk, 2 * risk) for risk in (0.01, 0.02)] + [
        ("spike", "max", risk, risk**2) for risk in (0.01, 0.02)
    ]
    risks = pd.DataFrame(points, columns=["source", "task", "risk", "partial_risk"]).assign(
        arity=2, bound=bound, fast_bound=bound
    )
    runs = pd.DataFrame(sizes("sum", {100: 0.3, last: 0.1}) + sizes("xor", {100: 0.9}))
    assert learnability.risk_transfer(risks, runs).verdict == verdict


def test_the_relations_fail_on_a_one_to_one_sigma_and_without_a_counter_example():
    assert relations.pll_relation({"sum": tasks.sum_of(2)}).verdict == "reproduced"
    assert relations.pll_relation({"number": tasks.weighted_sum([10, 1])}).verdict == "partly"
    table = pd.DataFrame(
        {"σ": [*"ab"], "M-unambiguous": [True, False], "naive invertible": False, "position invertible": [False, True]}
    )
    assert [relations.transition_matrices(rows).verdict for rows in (table, table[:1])] == ["reproduced", "partly"]


def test_the_estimators_control_fails_only_where_the_ratios_matter():
    assert relations.unbiased_estimator(tasks.sum_of(2, 3), [0.2, 0.3, 0.5]).verdict == "reproduced"
    assert relations.unbiased_estimator(tasks.weighted_sum([3, 1], 3), [0.2, 0.3, 0.5]).verdict == "partly"


AMBIGUOUS = Transition.from_function(lambda a, b: max(a, b, 1), [3, 3])
SWAP = {"partial": "hidden", "hidden": "partial"}
UNDER = pd.DataFrame({"risk": [0.1, 1], "bound": [0.5, 1], "uniform": "hidden", "seed": 0})


def test_class_bounds_need_the_talks_order_of_classes_and_networks_under_them():
    runs = load_records("class_bounds")
    swapped = runs.assign(uniform=runs["uniform"].mask(runs["task"] == "max", runs["uniform"].map(SWAP)))
    assert class_bounds.class_bounds(runs, AMBIGUOUS, UNDER).verdict == "partly"
    for faulty in (
        (swapped, AMBIGUOUS, UNDER),
        (runs, AMBIGUOUS, UNDER.assign(risk=0.6)),
        (runs, tasks.max_of(2, 3), UNDER),
    ):
        assert class_bounds.class_bounds(*faulty).verdict == "not reproduced"


def test_a_network_is_set_beside_the_bound_of_the_next_partial_risk():
    history = [{"epoch": 1, "partial_accuracy": right, "class_accuracy": [0.75] * 10} for right in (0.5, 0.955)]
    network = pd.DataFrame([{"task": "max", "seed": 0, "history": history}])
    rows = class_bounds.networks_beside_bounds(load_records("class_bounds"), network, "hidden")
    assert rows["risk"].tolist() == [0.25] * 10
    assert rows["bound"].tolist() == pytest.approx(class_bounds.max2_closed_form(np.full(10, 0.1), 0.05), abs=0.01)


def test_the_closed_forms_reach_1_where_the_talks_curves_do():
    for label, risk in enumerate([0.01, 0.02, 0.05, 0.07, 0.09, 0.11, 0.13, 0.15, 0.17, 0.19]):
        before, at = (class_bounds.max2_closed_form(np.full(10, 0.1), each)[label] for each in (risk - 1e-3, risk))
        assert before < 0.999 and at == pytest.approx(1)


@pytest.mark.parametrize(
    ("default", "strict", "verdict"),
    [((0, 0.02), (-9, 0.2), "reproduced"), ((0, 0.02), (0, 0.02), "partly"), ((-9, 0.2), (-9, 0.2), "not reproduced")],
)
def test_carots_tolerance_needs_forced_ratios_to_do_harm(default, strict, verdict):
    trials = pd.DataFrame([default, strict], columns=["gain", "changed"]).assign(tau=[1, 1000], noise=0.5, seed=0)
    assert carot_tolerance(trials).verdict == verdict
