import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from mipll import tasks, theory
from tests.theory.brute_force import quick, seeds, sigmas, vectors


def test_the_slides_formulas_at_one_point():
    sigma = tasks.sum_of(3)
    expected = 8e4 * (5 * math.log(900) * math.log(8e4) + math.log(10))
    assert theory.sample_complexity(sigma, dimension=5, epsilon=0.5, delta=0.1) == pytest.approx(expected)
    ratio = 10_000 / (10 * math.log(9000 / math.e))
    expected = 0.1 + math.sqrt(2 * (1 + math.log(ratio)) / ratio) + math.sqrt(math.log(10) / 20_000)
    assert theory.natarajan_bound(sigma, 0.1, samples=10_000, dimension=5, delta=0.1) == pytest.approx(expected)


def test_formulas_out_of_range_are_infinite():
    assert theory.sample_complexity(tasks.max_of(200), dimension=5, epsilon=0.1) == math.inf
    assert theory.natarajan_bound(tasks.max_of(2), 0, samples=100, dimension=1000) == math.inf


def test_the_rademacher_bound_tends_to_the_top_k_bound():
    limit = theory.rademacher_bound(tasks.sum_of(2), 0.1, k=3, samples=10**16, complexity=0)
    assert limit == pytest.approx(theory.top_k_bound(0.1, 3)) == pytest.approx(0.4)


@quick
@given(sigmas(), seeds, st.integers(1, 5))
def test_the_top_k_loss_bounds_the_zero_one_partial_loss(sigma, generator, k):
    probabilities = generator.dirichlet([2.0] * sigma.classes[0], sigma.arity)
    weights = {vector: probabilities[np.arange(sigma.arity), vector].prod() for vector in vectors(sigma.classes)}
    for value in sigma.values:
        best = sorted((weights[proof] for proof in sigma.proofs(value)), reverse=True)[:k]
        assert theory.top_k_bound(abs(math.log(sum(best))), k) >= (sigma(*max(weights, key=weights.get)) != value)


@pytest.mark.parametrize("risk", [0.001, 0.03, 0.5, 0.99])
def test_the_confidence_limit_covers_and_is_not_slack(risk):
    counts = np.arange(201)
    limits = np.array([theory.partial_risk_limit(count, 200, delta=0.1) for count in counts])
    assert binom.pmf(counts, 200, risk)[limits >= risk].sum() >= 0.9
    assert binom.cdf(counts[:-1], 200, limits[:-1]) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.partial_risk_limit(3, 2), "3 mistakes in 2"),
        (lambda: theory.partial_risk_limit(0, 2, delta=0), "delta"),
        (lambda: theory.top_k_bound(0.1, 0), "k must"),
        (lambda: theory.sample_complexity(tasks.sum_of(2), dimension=1, epsilon=2), "epsilon"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
