import numpy as np
import pytest
import torch
from hypothesis import given

from mipll import Transition, tasks, theory
from tests.theory import brute_force
from tests.theory.brute_force import quick, random_classifier, random_sigma, seeds, sigmas


@quick
@given(sigmas(), seeds)
def test_partial_risk_matches_enumeration(sigma, generator):
    ratios, confusion = random_classifier(generator, sigma.classes[0])
    expected = brute_force.partial_risk(sigma, [ratios], [confusion])
    assert theory.partial_risk(sigma, ratios, confusion) == pytest.approx(expected)


@quick
@given(seeds)
def test_several_classifiers_noise_and_a_wrong_sigma_match_enumeration(generator):
    sigma, assumed = (random_sigma(generator, [2, 3, 2], partial=True) for _ in range(2))
    ratios, confusions = zip(random_classifier(generator, 2), random_classifier(generator, 3), strict=True)
    identity = np.eye(len(sigma.values))
    noise = 0.7 * identity + 0.3 * np.roll(identity, 1, axis=1)
    rows = dict(zip(sigma.values, noise, strict=True))

    def impossible(result, predicted):
        return rows[result][rows[guess] == 0].sum() if (guess := assumed(*predicted)) in rows else 1

    measured = theory.partial_risk(sigma, ratios, confusions, noise=noise, assumed=assumed)
    assert measured == pytest.approx(brute_force.partial_risk(sigma, ratios, confusions, impossible))


def test_a_tiny_risk_does_not_cancel():
    sigma = tasks.max_of(100)
    assert theory.partial_risk(sigma, *theory.spike(sigma, gold=9, read_as=0, risk=0.1)) == pytest.approx(
        1e-100, rel=1e-9, abs=0
    )


def test_tensors_and_lists_agree():
    confusion = [[0.75, 0.25], [0.5, 0.5]]
    expected = theory.partial_risk(tasks.xor_of(2), [0.5, 0.5], confusion)
    tensors = torch.tensor([0.5, 0.5], requires_grad=True), torch.tensor(confusion, requires_grad=True)
    assert theory.partial_risk(tasks.xor_of(2), *tensors) == expected


@pytest.mark.parametrize(
    ("sigma", "ratios", "confusion", "message"),
    [
        (tasks.xor_of(2), [0.5, 0.5], [[9, 1], [1, 9]], "confusion must sum to 1"),
        (tasks.xor_of(2), [0.5, 0.5], [[1, 0]], r"shape \[2, 2\]"),
        (Transition.from_function(max, [2, 3]), 1.0, np.eye(2), "2 classifiers"),
        (Transition.from_table({(1, 1): 0}), [1, 0], np.eye(2), "undefined on every"),
    ],
)
def test_bad_input_names_its_cause(sigma, ratios, confusion, message):
    with pytest.raises(ValueError, match=message):
        theory.partial_risk(sigma, ratios, confusion)
