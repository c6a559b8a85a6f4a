from itertools import permutations

import numpy as np
import pytest
from hypothesis import given

from mipll import tasks, theory
from tests.theory.brute_force import quick, seeds, sigmas, vectors


def sparse_noise(generator, values):
    weights = generator.random((values, 5)) * (generator.random((values, 5)) < 0.4)
    weights[np.arange(values), generator.integers(5, size=values)] += 0.1
    return weights / weights.sum(axis=1, keepdims=True)


def degree_over(label_vectors, sigma, noise):
    rows = [noise[sigma.values.index(sigma(*vector))] for vector in label_vectors if sigma(*vector) is not None]
    return max((gold[other > 0].sum() for gold, other in permutations(rows, 2)), default=0)


@quick
@given(sigmas(partial=False), seeds)
def test_the_degree_of_a_random_sigma_matches_its_definition(sigma, generator):
    noise = sparse_noise(generator, len(sigma.values))
    expected = degree_over([[label] * sigma.arity for label in range(sigma.classes[0])], sigma, noise)
    verdict = theory.ambiguity_degree(sigma, noise=noise)
    assert verdict.degree == pytest.approx(expected)
    assert verdict.holds is bool(expected < 1 - 1e-9)


@quick
@given(sigmas(), seeds)
def test_the_degree_over_label_vectors_matches_its_definition(sigma, generator):
    noise = sparse_noise(generator, len(sigma.values))
    expected = degree_over(vectors(sigma.classes), sigma, noise)
    assert theory.small_ambiguity(sigma, noise=noise).degree == pytest.approx(expected)
    verdict = theory.small_ambiguity(sigma)
    assert verdict.holds is (max(sigma.counts().values()) == 1)
    if not verdict:
        first, second = verdict.witness
        assert first != second and sigma(*first) == sigma(*second) is not None


@quick
@given(sigmas())
def test_without_noise_a_degree_below_1_is_m_unambiguity(sigma):
    assert theory.ambiguity_degree(sigma).holds is theory.m_unambiguity(sigma).holds


def test_noise_that_reaches_every_target_has_degree_1():
    assert theory.ambiguity_degree(tasks.sum_of(2), noise=0.99 * np.eye(19) + 0.01 / 19).degree == 1


def test_noise_must_have_a_distribution_for_each_value():
    with pytest.raises(ValueError, match="19 values"):
        theory.ambiguity_degree(tasks.sum_of(2), noise=np.eye(10))
    with pytest.raises(ValueError, match="sum to 1"):
        theory.small_ambiguity(tasks.sum_of(2), noise=np.ones((19, 2)))
