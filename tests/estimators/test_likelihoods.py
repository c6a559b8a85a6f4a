"""Each part of the likelihood against enumeration, quadrature, or rows that are really repeated."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, softmax

from mipll.estimators.bag_predictions import BagPredictions
from mipll.estimators.evidence import Evidence
from mipll.estimators.likelihoods import Dispersion
from mipll.estimators.likelihoods.base import IndependentRows
from mipll.estimators.likelihoods.shifts import within_a_bag
from mipll.io.bags import Design, unlabelled
from mipll.io.items import settle_items
from mipll.io.labels import read_labels
from mipll.transitions import Aggregate

quickly = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


def evidence_of(rule, results, bags, spread=0.0, frequencies=None, items=None, **options):
    labels = read_labels(rule, dict(enumerate(results)), bags, design=Design(frequencies, items), **options)
    if items is not None:
        labels = settle_items(labels, pd.DataFrame({"item": items}))
    return Evidence(labels, dispersion=Dispersion(spread))


def assert_gradient(evidence, logits, tolerance=1e-4):
    direction = np.random.default_rng(0).normal(size=logits.shape)
    if evidence.labels.items is not None:
        direction = direction[evidence.labels.items]
    above, below = (evidence.loss_and_gradient(logits + step * direction)[0] for step in (1e-5, -1e-5))
    slope = (evidence.loss_and_gradient(logits)[1] * direction).sum()
    assert slope == pytest.approx((above - below) / 2e-5, rel=tolerance, abs=tolerance)


@quickly
@given(
    seeds, st.sampled_from(["exact", "range", "mixture", "none", "all", "any", "known"]), st.sampled_from([0.5, 3, 9])
)
def test_frequencies_give_the_likelihood_of_that_many_copies(seed, kind, scale):
    random, bags = np.random.default_rng(seed), np.array([0, 1, 0, 1, 1])
    logits, frequencies = scale * random.normal(size=(5, 2)), np.array([1_000, 30, random.integers(1, 300), 0, 7])
    sizes = np.bincount(bags, frequencies).astype(int).tolist()
    counts = [int(random.integers(8, size - 1)) for size in sizes]
    results = {
        "range": [range(count - 8, size) for count, size in zip(counts, sizes, strict=True)],
        "mixture": [{count: 0.3, count + 1: 0.3, 2: 0.9} for count in counts],
        "none": [0, 0],
        "all": sizes,
        "any": [1, {0: 0.2, 1: 0.9}],
    }.get(kind, counts)
    known = np.array([-1, -1, -1, -1, 1 if kind == "known" else -1])
    rule, rows = "any" if kind == "any" else "count", np.arange(5).repeat(frequencies)
    short, long = (
        evidence_of(rule, results, bags, 0, frequencies, labels=known),
        evidence_of(rule, results, bags[rows], labels=known[rows]),
    )
    np.testing.assert_allclose(short.log_likelihoods(logits), long.log_likelihoods(logits[rows]), rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(short.posterior(logits)[rows], long.posterior(logits[rows]), atol=1e-7)
    assert_gradient(short, logits)


def test_a_billion_copies_are_binomial():
    found = evidence_of("count", [300_010_000], [0], 0, [10**9]).log_likelihoods(np.log([[0.7, 0.3]]))
    assert found == pytest.approx(stats.binom.logpmf(300_010_000, 10**9, 0.3), abs=1e-5)


@pytest.mark.parametrize(
    ("rule", "result"), [("sum", 9), ("max", 1), ("present", frozenset({0, 2})), ("histogram", (4, 1, 4))]
)
def test_frequencies_under_the_other_rules(rule, result):
    logits, rows = np.random.default_rng(0).normal(size=(3, 3)), np.arange(3).repeat([2, 3, 4])
    short, long = (
        evidence_of(rule, [result], [0] * 3, 0, [2, 3, 4], classes=3),
        evidence_of(rule, [result], [0] * 9, classes=3),
    )
    assert short.log_likelihoods(logits) == pytest.approx(long.log_likelihoods(logits[rows]))
    assert_gradient(short, logits)


@quickly
@given(seeds, st.sampled_from([2, 3]), st.sampled_from([0.3, 1.0, 2.0]), st.booleans())
def test_a_shift_is_integrated_out(seed, classes, spread, is_range):
    random = np.random.default_rng(seed)
    logits, total = random.normal(size=(12, classes)), int(random.integers(11))
    allowed = range(total, total + (1 + random.integers(6) if is_range else 1))
    allowed = [each for each in allowed if each <= 12 * (classes - 1)]
    evidence, within = (
        evidence_of("sum", [set(allowed)], [0] * 12, spread, classes=classes),
        within_a_bag(logits, spread)[0],
    )

    def density(shift):
        sums = np.ones(1)
        for row in softmax(within + shift * np.arange(classes), 1):
            sums = np.convolve(sums, row)
        return sums[allowed].sum() * stats.norm.pdf(shift, scale=spread)

    grid = np.linspace(-8, 8, 321) * spread
    exact = integrate.trapezoid(list(map(density, grid)), grid)
    assert evidence.log_likelihoods(logits)[0] == pytest.approx(np.log(exact), abs=5e-3)
    predicted = BagPredictions(Aggregate.sum(classes), logits, unlabelled([0] * 12), spread).distribution()[1]
    assert predicted[0, allowed].sum() == pytest.approx(exact, abs=1e-4)
    assert_gradient(evidence, logits, 3e-2)


def test_a_rows_probability_is_its_mean_over_the_shifts():
    odds, shifts = np.array([-7.0, -1.0, 0.0, 2.5]), 1.5 * stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
    within = within_a_bag(np.stack([0 * odds, odds], 1), 1.5)[0] @ [-1, 1]
    np.testing.assert_allclose(expit(within[:, None] + shifts).mean(1), expit(odds), rtol=2e-3)


@pytest.mark.parametrize("spread", [0, 0.5])
@pytest.mark.parametrize("chance", [0.001, 0.3])
def test_the_interval_of_a_large_bag_holds_its_share(spread, chance):
    logits = np.log([[1 - chance, chance], [1 - 2 * chance, 2 * chance]])
    found = BagPredictions(Aggregate.count(), logits, unlabelled([0, 0], [40_000, 20_000]), spread)
    (lower, upper), random = found.intervals(0.9)[0], np.random.default_rng(0)
    chances = expit(within_a_bag(logits, spread)[0] @ [-1, 1] + spread * random.normal(size=(20_000, 1)))
    counts = random.binomial([40_000, 20_000], chances).sum(1)
    assert 0.89 < np.mean((lower <= counts) & (counts <= upper)) < 0.925


@quickly
@given(seeds, st.booleans(), st.sampled_from([1, 400]))
def test_the_quick_forms_equal_the_plain_likelihood(seed, exact, scale):
    random, bags = np.random.default_rng(seed), np.arange(12) % 3
    logits, hidden = random.normal(size=(12, 4)) * (scale if exact else 1), random.integers(4, size=12)
    histograms = [tuple(np.bincount(hidden[bags == bag], minlength=4).tolist()) for bag in range(3)]
    candidates = read_labels("candidates", [{label, 3} for label in hidden.tolist()], classes=4)
    for evidence in (evidence_of("histogram", histograms, bags, exact=exact), Evidence(candidates)):
        for ours, plain in zip(
            evidence.likelihood.solve(logits), IndependentRows(evidence.labels).solve(logits), strict=True
        ):
            np.testing.assert_allclose(ours, plain, rtol=1e-7, atol=1e-7)


def enumerated(pools, results, chances, sensitivity, specificity):
    worlds = np.array(list(itertools.product([0, 1], repeat=len(chances))))
    joint = np.where(worlds, chances, 1 - chances).prod(1)
    for pool, result in zip(pools, results, strict=True):
        positive = np.where(worlds[:, pool].any(1), sensitivity, 1 - specificity)
        joint *= positive if result else 1 - positive
    return np.log(joint.sum()), joint @ worlds / joint.sum()


DESIGNS = {
    "retests": ([[0, 1, 2, 3], [0], [1], [2], [3], [3], [4, 5, 6], [6, 5, 4], [7, 8]], True),
    "chain": ([[0, 1, 2], [2, 3, 4], [4, 5], [5, 6, 7, 8]], True),
    "array": ([[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8]], False),
}


@quickly
@given(seeds, st.sampled_from(list(DESIGNS)), st.sampled_from([(1.0, 1.0), (0.9, 0.95)]))
def test_shared_items_against_enumeration(seed, design, test):
    random, (pools, is_exact) = np.random.default_rng(seed), DESIGNS[design]
    chances = random.uniform(0.02, 0.3, 9)
    hidden, items = random.random(9) < chances, np.concatenate(pools)
    results = [int(hidden[pool].any()) for pool in pools]
    evidence = evidence_of("any", results, np.arange(len(pools)).repeat(list(map(len, pools))), items=items, test=test)
    logits, (total, posterior) = (
        np.log(np.stack([1 - chances, chances], 1))[items],
        enumerated(pools, results, chances, *test),
    )
    assert evidence.likelihood.exact == is_exact
    assert evidence.log_likelihoods(logits).sum() == pytest.approx(total, abs=1e-6 if is_exact else 0.45)
    np.testing.assert_allclose(evidence.posterior(logits)[:, 1], posterior[items], atol=1e-6 if is_exact else 0.25)
    if is_exact:
        assert_gradient(evidence, logits)


def test_a_negative_pool_clears_its_member_in_another():
    evidence = evidence_of("any", [1, 0], [0, 0, 0, 1], items=[0, 1, 2, 0])
    np.testing.assert_allclose(evidence.posterior(np.log([[0.9, 0.1]] * 4))[:, 1], [0, 0.5263, 0.5263, 0], atol=1e-4)
