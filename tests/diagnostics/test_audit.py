import numpy as np
import pytest

from mipll import Transition, tasks, theory
from mipll.diagnostics import audit
from mipll.report.audit import page


def audited(sigma, samples, seed=0, **options):
    labels = np.random.default_rng(seed).integers(sigma.classes, size=(samples, sigma.arity))
    return audit(sigma, sigma.apply(labels), **options)


@pytest.mark.parametrize("seed", range(4))
def test_noise_in_the_ratios_makes_no_class_hard(seed):
    verdicts = {row["verdict"] for row in audited(tasks.sum_of(3), 600, seed, bounds=False)["classes"]}
    assert "hard" not in verdicts and "cannot tell" in verdicts


@pytest.mark.parametrize("arity", [3, 5])
def test_a_renaming_that_changes_no_result_is_never_an_all_clear(arity):
    sigma = Transition.from_function(lambda *labels: max(labels) - min(labels), [10 if arity == 3 else 6] * arity)
    result = audited(sigma, 3000, bootstrap=20, bounds=arity == 3)
    assert all(row["hard"] and row["can_reach"] in (1, None) for row in result["classes"])
    assert result["shortcuts"][0].startswith(f"0 as {sigma.classes[0] - 1}, 1 as")
    assert "No class stands out" not in page(result, "range")


def test_two_classifiers_whose_errors_cancel_are_found():
    sigma = Transition.from_function(lambda a, b: a ^ b, [2, 2], classifiers=[0, 1])
    result = audited(sigma, 500, bootstrap=20)
    assert all(row["hard"] for row in result["classes"]) and len(result["shortcuts"]) == 1


def test_green_needs_plenty_of_data_and_a_test_of_independence():
    sums, maxima = (audited(task(2, classes=3), 3000) for task in (tasks.sum_of, tasks.max_of))
    assert {row["verdict"] for row in sums["classes"] + maxima["classes"]} == {"fine"}
    assert 'box good"><b>No class' in page(sums, "") and 'box "><b>No class' in page(maxima, "")
    reached = theory.class_risk_bound(tasks.max_of(2, classes=3), [1 / 3] * 3, 0.01).lower
    assert all(risk <= row["at_most"] < 2 * risk for risk, row in zip(reached, maxima["classes"], strict=True))


def test_a_misfit_is_not_blamed_on_dependence_alone():
    sigma, random = tasks.weighted_sum([3, 1], classes=3), np.random.default_rng(0)
    independent = np.stack([random.choice(3, 500, p=ratios) for ratios in ([0.8, 0.1, 0.1], [0.1, 0.1, 0.8])], 1)
    result = audit(sigma, sigma.apply(independent), bounds=False)
    assert result["fits"] is False and "positions may differ" in result["learnability"]["summary"]


def test_no_intervals_no_verdict():
    result = audited(tasks.max_of(2, classes=3), 3000, bootstrap=0)
    assert {(row["verdict"], row["at_most"]) for row in result["classes"]} == {("cannot tell", None)}
    assert "--bootstrap" in result["advice"][0]


def test_a_sigma_past_every_limit_gets_no_all_clear():
    result = audited(tasks.max_of(2, classes=201), 300, starts=2)
    assert "cannot tell" in result["summary"] and "intervals are left out" in result["warnings"][0]
    assert "cannot tell" in page(result, "large")
