"""Each rule must be able to fail, so each is given runs that pass and runs that do not."""

import numpy as np
import pandas as pd
import pytest

from mipll import tasks
from mipll.report import class_bounds, learnability
from mipll.report.claims import extensions, relations
from mipll.report.claims.class_bounds import class_bounds as class_bounds_claim
from mipll.report.claims.learnability import m_unambiguity, risk_transfer


def run(measured, **settings):
    return {"grid": "made_up", "seed": 0, "history": [{"epoch": 1, **measured}], **settings}


@pytest.mark.parametrize(
    ("xor", "digits", "verdict"), [(0, 0.95, "reproduced"), (1, 0.95, "partly"), (0, 0.5, "partly")]
)
def test_m_unambiguity(xor, digits, verdict):
    accuracies = {"sum": digits, "product": 0.95, "xor": xor}
    runs = [run({"accuracy": value, "partial_accuracy": 0.99}, task=task) for task, value in accuracies.items()]
    assert m_unambiguity(pd.DataFrame(runs)).verdict == verdict


@pytest.mark.parametrize(
    ("points", "verdict"),
    [
        ([(0.1, 0.2), (0.01, 0.02)], "reproduced"),
        ([(0.1, 0.2), (0.09, 0.02)], "partly"),
        ([(0.5, 0.9), (0.1, 1e-3)], "not reproduced"),
    ],
)
def test_risk_transfer(points, verdict):
    runs = [
        run({"mean_per_class": 1 - risk, "partial_accuracy": 1 - partial}, task="sum", arity=2)
        for risk, partial in points
    ]
    risks = [
        learnability.trained_risks(pd.DataFrame(runs)),
        learnability.random_risks([2], 3),
        learnability.spike_risks([2]),
    ]
    assert risk_transfer(pd.concat(risks)).verdict == verdict


@pytest.mark.parametrize(
    ("digits", "operator", "verdict"), [(1, 1, "reproduced"), (1, 0, "partly"), (0, 0, "not reproduced")]
)
def test_multiple_classifiers_ignores_an_ambiguous_sigma(digits, operator, verdict):
    runs = [
        run({"classifiers": [{"accuracy": digits}, {"accuracy": operator}]}, lowest_digit=3),
        run({"classifiers": [{"accuracy": 0.5}, {"accuracy": 0.5}]}, lowest_digit=2),
    ]
    assert extensions.multiple_classifiers(pd.DataFrame(runs)).verdict == verdict


@pytest.mark.parametrize(
    ("accuracy", "degree", "verdict"),
    [(0.95, 0.5, "reproduced"), (0.5, 0.5, "not reproduced"), (0.95, 1, "not testable")],
)
def test_random_sigma_ignores_the_control(accuracy, degree, verdict):
    noise = {"noise": "off by one", "chance": 0.5, "ambiguity_degree": degree}
    runs = [run({"accuracy": accuracy}, likelihood=True, **noise), run({"accuracy": 0}, likelihood=False, **noise)]
    assert extensions.random_sigma(pd.DataFrame(runs)).verdict == verdict


@pytest.mark.parametrize(
    ("learned", "accuracy", "verdict"),
    [([1, 2], 0.95, "reproduced"), ([2, 1], 0.95, "not reproduced"), ([1, 2], 0.5, "not reproduced")],
)
def test_unknown_sigma_needs_both_the_weights_and_the_digits(learned, accuracy, verdict):
    sums = pd.DataFrame([run({"learned_weights": learned, "accuracy": accuracy}, true_weights=[1, 2], arity=2)])
    outcomes = [([1, -1], 1.0), ([-1, 1], 0.0), ([-1, 1], 1.0)]
    clauses = pd.DataFrame([run({"learned_weights": w, "accuracy": a}, true_weights=[1, -1]) for w, a in outcomes])
    assert learnability.clause_outcomes(clauses)["outcome"].tolist() == ["recovered", "mirror image", "missed"]
    assert extensions.unknown_sigma(sums, clauses).verdict == verdict


@pytest.mark.parametrize(("loss", "verdict"), [(0.1, "reproduced"), (1.0, "partly"), (0.01, "not reproduced")])
def test_top_k_bound(loss, verdict):
    runs = pd.DataFrame([run({"partial_accuracy": 0.9}, test_loss=loss, proofs=2, samples=10)])
    assert extensions.top_k_bound(runs).verdict == verdict


def test_pll_relation():
    runs, checks = (
        pd.DataFrame([run({"accuracy": 0.9}, ambiguity_degree=0.1)]),
        learnability.checks({"sum": tasks.sum_of(2)}),
    )
    assert relations.pll_relation(checks, learnability.agreement_at_one_position(3), runs).verdict == "reproduced"
    one_to_one = learnability.checks({"number": tasks.weighted_sum([10, 1])})
    assert relations.pll_relation(one_to_one, (26, 27), runs).verdict == "not reproduced"


def test_transition_matrices():
    reductions = learnability.reductions()
    assert relations.transition_matrices(reductions).verdict == "reproduced"
    assert relations.transition_matrices(reductions[:2]).verdict == "partly"


def curves(slack):
    exact = class_bounds.max2_closed_form(np.full(10, 0.1), 0.005)
    common = {"task": "max", "arity": 2, "ratios": [0.1] * 10, "partial_risks": [0.005], "lower": [exact]}
    return class_bounds.curves(
        pd.DataFrame([common | {"uniform": name, "upper": [exact + gap]} for name, gap in slack.items()])
    )


@pytest.mark.parametrize(
    ("slack", "verdict"),
    [
        ({"partial": 0, "hidden": 0.005}, "reproduced"),
        ({"partial": 0, "hidden": 0.02}, "partly"),
        ({"hidden": 0}, "partly"),
    ],
)
def test_class_bounds_need_both_panels(slack, verdict):
    assert class_bounds_claim(curves(slack)).verdict == verdict


def test_the_closed_forms_reach_1_where_the_talks_curves_do():
    for label, risk in enumerate([0.01, 0.02, 0.05, 0.07, 0.09, 0.11, 0.13, 0.15, 0.17, 0.19]):
        before, at = (class_bounds.max2_closed_form(np.full(10, 0.1), each)[label] for each in (risk - 1e-3, risk))
        assert before < 0.999 and at == pytest.approx(1)


def test_a_network_is_held_to_the_bound_at_the_next_computed_risk():
    def network(mistakes):
        counts = 100 * np.eye(10)
        counts[9, 8:] = mistakes, 100 - mistakes
        return run(
            {"confusion": counts.tolist(), "class_accuracy": (counts.diagonal() / 100).tolist()}, loss="", samples=1
        )

    table = curves({"hidden": 0})
    points = class_bounds.networks(pd.DataFrame([network(1), network(50)]), table)
    assert points[points["class"] == 9]["upper"].tolist() == [table["upper"].iloc[9], 1]
