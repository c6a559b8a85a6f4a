import numpy as np
import pytest
from hypothesis import given

from mipll import Transition, tasks, theory
from tests.theory.brute_force import quick, random_sigma, seeds, sigmas, vectors


@quick
@given(sigmas())
def test_the_naive_matrix_is_invertible_exactly_when_sigma_is_one_to_one(sigma):
    naive = theory.naive_matrix(sigma)
    assert naive.matrix.sum(axis=1).tolist() == list(sigma.counts().values())
    assert naive.invertible is theory.small_ambiguity(sigma).holds


@quick
@given(seeds)
def test_the_position_matrix_matches_enumeration(generator):
    sigma = random_sigma(generator, [3, 2, 3])
    ratios = [generator.dirichlet([1.0] * classes) for classes in (3, 2)]
    expected = np.zeros((len(sigma.values), 3))
    for a, b, c in vectors(sigma.classes):
        expected[sigma.values.index(sigma(a, b, c)), c] += ratios[0][a] * ratios[1][b]
    reduction = theory.position_matrix(sigma, ratios, position=2)
    assert reduction.matrix == pytest.approx(expected)
    if reduction.invertible:
        assert reduction.left_inverse() @ expected == pytest.approx(np.eye(3), abs=1e-8)


def test_invertibility_does_not_imply_m_unambiguity():
    equality = Transition.from_function(lambda a, b: a == b, [2, 2])
    assert theory.position_matrix(equality, [0.1, 0.9]).invertible and not theory.m_unambiguity(equality)


def test_m_unambiguity_does_not_imply_invertibility():
    modular = Transition.from_function(lambda a, b: (a + b) % 3, [3, 3])
    reduction = theory.position_matrix(modular, [1 / 3] * 3)
    assert theory.m_unambiguity(modular) and reduction.rank == 1
    with pytest.raises(ValueError, match="rank is 1"):
        reduction.left_inverse()


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="position_matrix"):
        theory.naive_matrix(tasks.max_of(20))
    with pytest.raises(ValueError, match="position must"):
        theory.position_matrix(tasks.xor_of(2), [0.5, 0.5], position=2)
