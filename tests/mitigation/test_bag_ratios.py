"""`estimate_ratios` under an `Aggregate`."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from mipll import Aggregate, tasks
from mipll.mitigation import estimate_ratios

RULES = [
    *(Aggregate.any(), Aggregate.count(), Aggregate.proportion()),
    *(Aggregate.max(3), Aggregate.sum(3), Aggregate.histogram(3), Aggregate.present(3)),
    Aggregate.from_fold(lambda total, label: (2 * total + label) % 3, 0, 3),
]


def estimate(rule, sizes, results, **options):
    return estimate_ratios(rule, results, bags=np.arange(len(sizes)).repeat(sizes), **options)


@given(st.sampled_from(RULES), st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(0, 99))
def test_each_rules_closed_form_is_that_of_its_diagram(rule, sizes, seed):
    random = np.random.default_rng(seed)
    seen = [{rule(*random.integers(rule.classes, size=size).tolist()) for _ in range(2)} for size in sizes]
    points = np.log(random.dirichlet(np.ones(rule.classes), 2))
    logs, counts = rule.definition.independent_rows(np.array(sizes), seen).likelihood(points)
    for bag, size in enumerate(sizes):
        sigma, weights = rule.at(size), torch.from_numpy(points)[:, None].expand(-1, size, -1)
        observed = sigma.observe([seen[bag]] * 2)
        np.testing.assert_allclose(logs[:, bag], sigma.log_probability(weights, observed), atol=1e-9)
        np.testing.assert_allclose(counts[:, bag], sigma.posterior(weights, observed).sum(1), atol=1e-9)


def test_counts_give_the_pooled_share_and_the_binomial_interval():
    random = np.random.default_rng(0)
    sizes = random.integers(1, 20, 400)
    counts = random.binomial(sizes, 0.2)
    found = estimate(Aggregate.count(), sizes, counts, bootstrap=200)
    assert found.ratios[1] == pytest.approx(counts.sum() / sizes.sum(), abs=1e-6) and found.identifiable
    exact = stats.binomtest(counts.sum(), sizes.sum()).proportion_ci()
    assert (found.lower[1], found.upper[1]) == pytest.approx(exact, abs=0.002)


@pytest.mark.parametrize("size", [50, 20_000])
def test_bags_that_differ_widen_the_interval(size):
    random = np.random.default_rng(0)
    counts = random.binomial(size, random.uniform(0, 0.5, 100))
    found = estimate(Aggregate.count(), [size] * 100, counts, bootstrap=200)
    assert found.ratios[1] == pytest.approx(counts.mean() / size, abs=1e-6)
    assert found.upper[1] - found.lower[1] == pytest.approx(2 * 1.96 * stats.sem(counts / size), rel=0.2)


def test_any_against_its_closed_form():
    random = np.random.default_rng(0)
    sizes = random.integers(1, 40, 300)
    positive = random.binomial(sizes, 0.05) > 0
    found = estimate(Aggregate.any(), sizes, positive, bootstrap=200)
    best = optimize.minimize_scalar(
        lambda r: -stats.bernoulli.logpmf(positive, 1 - (1 - r) ** sizes).sum(), bounds=(1e-3, 0.3)
    )
    assert found.ratios[1] == pytest.approx(best.x, abs=1e-4) and found.lower[1] < 0.05 < found.upper[1] and found.fits
    assert estimate(Aggregate.any(), sizes, random.random(300) < 0.5).fits is False


def test_bags_of_one_size_are_samples_of_their_sigma():
    maxima = np.random.default_rng(0).integers(3, size=(200, 2)).max(1)
    ours, theirs = estimate(Aggregate.max(3), [2] * 200, maxima), estimate_ratios(tasks.max_of(2, 3), maxima)
    assert torch.equal(ours.ratios, theirs.ratios)


def test_bags_of_even_sizes_do_not_identify_the_ratios_of_a_parity():
    parity = Aggregate.from_fold(lambda odd, label: odd != label, False, 2)
    assert not estimate(parity, [2, 4] * 50, [True] * 30 + [False] * 70).identifiable


def test_results_are_matched_to_their_bags_or_refused():
    bags, counts = list("baabaa"), {"a": {1, 2}, "b": 2}
    by_id = estimate_ratios(Aggregate.count(), counts, bags=bags).ratios
    assert torch.equal(by_id, estimate_ratios(Aggregate.count(), pd.Series(counts), bags=bags).ratios)
    torch.testing.assert_close(by_id, estimate(Aggregate.count(), [4, 2], [{1, 2}, 2]).ratios)
    with pytest.raises(ValueError, match="by the bags' ids"):
        estimate_ratios(Aggregate.count(), [1, 2], bags=bags)
    with pytest.raises(ValueError, match="bags="):
        estimate_ratios(Aggregate.count(), [1, 2])
