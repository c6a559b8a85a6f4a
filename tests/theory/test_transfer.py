import numpy as np
import pytest
from hypothesis import given

from mipll import Transition, tasks, theory
from tests.theory.brute_force import quick, random_classifier, random_sigma, risk, seeds, sigmas


@quick
@given(sigmas(), seeds)
def test_no_classifier_breaks_either_rate(sigma, generator):
    for _ in range(5):
        ratios, confusion = random_classifier(generator, sigma.classes[0])
        partial = theory.partial_risk(sigma, ratios, confusion)
        assert (
            risk(ratios, confusion) - 1e-9
            <= theory.fast_risk_bound(sigma, partial)
            <= theory.risk_bound(sigma, partial)
        )


@quick
@given(sigmas(partial=False), seeds)
def test_no_classifier_breaks_the_rate_under_noise(sigma, generator):
    identity = np.eye(len(sigma.values))
    noise = 0.6 * identity + 0.4 * np.roll(identity, 1, axis=1)
    ratios, confusion = random_classifier(generator, sigma.classes[0])
    partial = theory.partial_risk(sigma, ratios, confusion, noise=noise)
    assert risk(ratios, confusion) <= theory.risk_bound(sigma, partial, noise=noise) + 1e-9


@quick
@given(seeds)
def test_no_pair_of_classifiers_goes_below_the_floor(generator):
    sigma = random_sigma(generator, [2, 3, 2])
    classifiers = [random_classifier(generator, classes) for classes in (2, 3)]
    floor = theory.least_partial_risk(sigma, [risk(*each) for each in classifiers])
    assert floor <= theory.partial_risk(sigma, *zip(*classifiers, strict=True)) + 1e-12


def test_two_classifiers_can_cancel_each_other():
    sigma = Transition.from_function(lambda a, times, b: (a + 3) * (b + 3) if times else a + b + 6, [7, 2, 7])
    eight_as_four, swapped = np.eye(7)[[0, 1, 2, 3, 4, 1, 6]], np.eye(2)[::-1]
    assert theory.multi_unambiguity(sigma)
    assert theory.partial_risk(sigma, [np.eye(7)[5], [1, 0]], [eight_as_four, swapped]) == 0
    assert theory.least_partial_risk(sigma, [1, 1]) == 0 < theory.least_partial_risk(sigma, [0.9, 0.9])


@pytest.mark.parametrize("arity", [2, 3, 4])
def test_a_spike_attains_the_exponent_on_max_but_not_on_sum(arity):
    for error in (0.1, 0.01):
        spike = theory.spike(tasks.max_of(arity), gold=9, read_as=0, risk=error)
        assert theory.partial_risk(tasks.max_of(arity), *spike) == pytest.approx(error**arity)
        assert theory.partial_risk(tasks.sum_of(arity), *spike) == pytest.approx(1 - (1 - error) ** arity)


def test_the_fast_rate_is_linear_for_sum_alone():
    assert theory.fast_risk_bound(tasks.sum_of(3), 1e-8) == pytest.approx(1e-8)
    assert theory.fast_risk_bound(tasks.max_of(3), 1e-8) == theory.risk_bound(tasks.max_of(3), 1e-8) > 0.04
    assert theory.fast_risk_bound(tasks.sum_of(3), 0) == 0
    assert theory.fast_risk_bound(tasks.xor_of(2), 0) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.spike(tasks.sum_of(2)), "M-unambiguous"),
        (lambda: theory.spike(tasks.sum_of(2), gold=3), "two classes"),
        (lambda: theory.risk_bound(tasks.sum_of(2), float("nan")), "partial_risk"),
        (lambda: theory.least_partial_risk(tasks.sum_of(2), [0.1, 0.1]), "one value for each"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
