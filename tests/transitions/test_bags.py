import itertools
import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, multinomial

from mipll import Aggregate, bag_loss, semantic_loss
from mipll.transitions import TooLargeError
from mipll.transitions.ragged import PosedBags


def rises(*labels):
    return sum(a < b for a, b in itertools.pairwise(labels))


def counts(classes):
    return lambda *labels: tuple(map(labels.count, range(classes)))


RULES = {
    "any": (Aggregate.any(), lambda *labels: int(any(labels))),
    "count": (Aggregate.count(), lambda *labels: labels.count(1)),
    "max": (Aggregate.max(3), lambda *labels: max(labels)),
    "sum": (Aggregate.sum(3), lambda *labels: sum(labels)),
    "histogram": (Aggregate.histogram(3), counts(3)),
    "two counts": (Aggregate.histogram(2), counts(2)),
    "present": (Aggregate.present(3), lambda *labels: frozenset(labels)),
    "share": (Aggregate.proportion(), lambda *labels: Fraction(sum(labels), len(labels))),
    "shares": (Aggregate.proportion(3), lambda *labels: tuple(Fraction(n, len(labels)) for n in counts(3)(*labels))),
    "fold": (
        Aggregate.from_fold(lambda s, y: (2 * s + y) % 3, 0, 2, str),
        lambda *y: str(int("".join(map(str, y)), 2) % 3),
    ),
    "function": (Aggregate.from_function(rises, 3), rises),
}
each_rule = pytest.mark.parametrize(("rule", "function"), RULES.values(), ids=RULES)


def chances(*positive):
    return torch.tensor([[1 - p, p] for p in positive], dtype=torch.float64).log()


def enumerated(weights, known, function, likelihood):
    vectors = itertools.product(*([label] if label >= 0 else range(weights.shape[1]) for label in known))
    allowed = [labels for labels in vectors if likelihood(function(*labels))]
    prior = torch.tensor([likelihood(function(*labels)) for labels in allowed], dtype=torch.float64).log()
    return (weights.gather(1, torch.tensor(allowed).T).sum(0) + prior).logsumexp(0)


@each_rule
@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(0, 10**6), st.sampled_from([1, 400]))
def test_value_gradient_and_posterior_match_enumeration(rule, function, sizes, seed, scale):
    chance = random.Random(seed)
    bags = torch.tensor(chance.sample(range(len(sizes)), sum(sizes), counts=sizes))
    logits = scale * torch.randn(len(bags), rule.classes, generator=torch.Generator().manual_seed(seed)).double()
    hidden = torch.tensor(chance.choices(range(rule.classes), k=len(bags)))
    known = torch.tensor([label if seed % 2 and chance.random() < 0.4 else -1 for label in hidden.tolist()])
    weights, results, totals = logits.requires_grad_().log_softmax(1), [], []
    for bag, size in enumerate(sizes):
        truth, other = function(*hidden[bags == bag].tolist()), function(*chance.choices(range(rule.classes), k=size))
        assert rule(*hidden[bags == bag].tolist()) == rule.at(size)(*hidden[bags == bag].tolist()) == truth
        graded = {other: 3.0, truth: 0.2}
        kinds = [(truth, {truth: 1}.get), ({truth, other}, {truth: 1, other: 1}.get), (graded, graded.get)]
        seen, likelihood = chance.choice([*kinds, (None, lambda _: 1)] if seed % 3 else kinds[:1])
        results.append(seen)
        totals.append(enumerated(weights[bags == bag], known[bags == bag].tolist(), function, likelihood))
    expected, labels = torch.stack(totals), known if seed % 2 else None
    loss, upstream = bag_loss(logits, bags, results, rule, labels=labels), torch.arange(1.0, len(sizes) + 1).double()
    torch.testing.assert_close(loss, -expected)
    torch.testing.assert_close(
        torch.autograd.grad(loss, logits, upstream), torch.autograd.grad(-expected, logits, upstream, retain_graph=True)
    )
    posterior = rule.posterior(weights, bags, results, labels=labels)
    torch.testing.assert_close(posterior, torch.autograd.grad(expected.sum(), weights)[0])


@pytest.mark.parametrize("classes", [2, 3])
@given(
    st.sampled_from(["sum", "max"]), st.lists(st.integers(1, 40), min_size=1, max_size=5), st.sampled_from([1, 9, 400])
)
def test_the_tree_for_devices_matches_the_kernels(classes, rule, sizes, scale):
    torch.manual_seed(sum(sizes))
    bags = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))[torch.randperm(sum(sizes))]
    logits = scale * torch.randn(len(bags), classes).double()
    logits[:, 1:].masked_fill_(torch.rand(len(bags), classes - 1) < 0.1, -math.inf)
    targets = torch.tensor(
        [random.Random(size).randint(0, (classes - 1) * (size if rule == "sum" else 1)) for size in sizes]
    )
    for observed in (targets, torch.eye(90)[targets] + (torch.rand(len(sizes), 90) - 0.9).relu()):
        posed = PosedBags(rule, logits, observed, bags)
        for as_loss in (False, True):
            torch.testing.assert_close(posed._in_log_space(as_loss), posed.solve(as_loss), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("logits", "bags", "results", "rule", "expected"),
    [
        (chances(0.1, 0.2, 0.5), [0, 0, 1], [1, 0], Aggregate.any(), [1.272966, 0.693147]),
        (chances(*[1e-9] * 1000).float(), [0] * 1000, [True], Aggregate.any(), [13.8155]),
        (chances(0.1, 0.2, 0.3), np.zeros(3, int), pd.Series([1.0], [7]), Aggregate.count(), [0.921303]),
        (torch.zeros(3, 3), [0] * 3, np.array([[1, 1, 1]]), Aggregate.histogram(3), [1.504077]),
        (torch.zeros(3, 3), [0] * 3, [{0, 1}], Aggregate.present(3), [1.504077]),
        (torch.zeros(3, 2), [0] * 3, [range(2, 10**12)], Aggregate.count(), [0.693147]),
    ],
)
def test_known_answers(logits, bags, results, rule, expected):
    assert bag_loss(logits, bags, results, pickle.loads(pickle.dumps(rule))).tolist() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("result", [0, 3, 3000, 9999, range(9000, 10_001)])
def test_a_count_of_ten_thousand_rows_is_exact_in_the_tails(result):
    logits, bags = chances(0.3).repeat(10_000, 1), torch.zeros(10_000, dtype=torch.long)
    terms = torch.from_numpy(binom.logpmf(np.atleast_1d(result), 10_000, 0.3))
    assert bag_loss(logits, bags, [result], Aggregate.count()).item() == pytest.approx(-terms.logsumexp(0).item())
    mean = (terms.softmax(0).numpy() * np.atleast_1d(result)).sum() / 10_000
    np.testing.assert_allclose(Aggregate.count().posterior(logits, bags, [result])[:, 1], mean, atol=1e-9)


@pytest.mark.parametrize(
    ("rule", "result"), [(Aggregate.any(), 0), (Aggregate.present(2), {0}), (RULES["fold"][0], None)]
)
def test_other_rules_take_ten_thousand_rows(rule, result):
    loss = bag_loss(chances(0.9).repeat(10_000, 1), [0] * 10_000, [result], rule)
    assert loss.item() == pytest.approx(0 if result is None else 10_000 * math.log(10), abs=1e-6)


def test_five_counts_in_64_rows_are_the_multinomial():
    shares, seen = torch.tensor([0.1, 0.2, 0.3, 0.15, 0.25], dtype=torch.float64), (13, 13, 13, 13, 12)
    loss = bag_loss(shares.log().repeat(64, 1), [0] * 64, [seen], Aggregate.histogram(5))
    assert loss.item() == pytest.approx(-multinomial.logpmf(seen, 64, shares.numpy()))


def test_past_the_limit_the_approximation_is_named_and_it_is_close():
    with pytest.raises(TooLargeError, match=r"bag 0.*histogram\(5, approximate=True\)"):
        bag_loss(torch.zeros(500, 5), [0] * 500, [(100,) * 5], Aggregate.histogram(5))
    exact, rough = Aggregate.histogram(4), Aggregate.histogram(4, approximate=True)
    assert (exact.exact, rough.exact) == (True, False)
    logits = torch.randn(60, 4, generator=torch.Generator().manual_seed(0)).double().requires_grad_()
    batch, known = ([0] * 60, [(25, 15, 12, 8)]), [3] + [-1] * 59
    for labels in (None, known):
        slopes = [torch.autograd.grad(bag_loss(logits, *batch, r, labels=labels), logits)[0] for r in (exact, rough)]
        assert torch.cosine_similarity(*(each.flatten() for each in slopes), 0) > 0.99
        torch.testing.assert_close(*(each[0] for each in slopes), atol=0.03, rtol=0)
        posteriors = [rule.posterior(logits.log_softmax(1), *batch, labels=labels) for rule in (exact, rough)]
        assert (posteriors[0] - posteriors[1]).abs().mean() < 0.02
        torch.testing.assert_close(posteriors[1].sum(1), torch.ones(60).double())


@pytest.mark.parametrize(
    ("share", "size", "allowed"),
    [
        ("29%", 7, {2}),
        (0.3, 7, {2}),
        ("33%", 7, {2}),
        (0.5, 7, {3, 4}),
        (0.33, 300, {98, 99, 100}),
        ("33.0 %", 300, {99}),
        (np.float32(1 / 3), 300, {100}),
        (0.5, 8, {4}),
        ("0.5", 20, {9, 10, 11}),
        (0, 1000, {0}),
    ],
)
def test_a_rounded_share_allows_the_counts_that_round_to_it(share, size, allowed):
    batch = (chances(0.4).repeat(size, 1), [0] * size)
    torch.testing.assert_close(
        bag_loss(*batch, [share], Aggregate.proportion(nearest=True)), bag_loss(*batch, [allowed], Aggregate.count())
    )


def test_rounded_shares_of_several_classes_add_up():
    batch, nearest = (torch.randn(7, 3), [0] * 7), {(3, 2, 2), (2, 3, 2), (2, 2, 3)}
    expected = bag_loss(*batch, [nearest], Aggregate.histogram(3))
    torch.testing.assert_close(bag_loss(*batch, [(0.33,) * 3], Aggregate.proportion(3, nearest=True)), expected)


@pytest.mark.parametrize(
    ("rule", "bags", "results", "labels", "message"),
    [
        ("any", [0, 0, 2], [1, 1, 1], None, "bag 1 is empty"),
        ("function", [0, 0, 0], [1, 1], None, "bag 1 is empty"),
        ("any", [0, 1, 2], [1, 1], None, "row 2 is in bag 2"),
        ("any", [0, 1], [1, 1], None, "each of the 3 rows"),
        ("any", [0.0, 1, 1], [1, 1], None, "bags must be integers"),
        ("any", [0, 0, 0], 1, None, "one observation per bag"),
        ("any", [0, 0, 1], [1, -1], None, "bag 1, of 1 rows, cannot produce -1"),
        ("count", [0, 0, 1], [2, 2], None, "bag 1, of 1 rows, cannot produce 2"),
        ("count", [0, 0, 1], [None, 0.5], None, "0.5, seen in bag 1"),
        ("count", [0, 0, 1], [set(), 1], None, "bag 0, of 2 rows, allows no result"),
        ("count", [0, 0, 1], torch.zeros(2, 3), None, "evidence of bag 0"),
        ("share", [0, 0, 1], [50.0, 1], None, "50.0, seen in bag 0"),
        ("histogram", [0, 0, 1], [(1, 1, 0), (1, 1, 0)], None, "bag 1.*sum to 1"),
        ("present", [0, 0, 1], [{0, 1}, {0, 1}], None, "bag 1"),
        ("present", [0, 0, 1], [set(), {0}], None, "bag 0"),
        ("any", [0, 0, 1], [1, 0], [-1, -1, 1], "labels of bag 1 contradict"),
        ("histogram", [0, 0, 1], [(1, 1, 0), None], [2, -1, -1], "labels of bag 0 contradict"),
        ("any", [0, 0, 1], [1, 0], [-1, 2, -1], "row 1, in bag 0, has the label 2"),
    ],
)
def test_bad_input_names_the_bag(rule, bags, results, labels, message):
    rule = RULES[rule][0]
    with pytest.raises(ValueError, match=message):
        bag_loss(torch.zeros(3, rule.classes), bags, results, rule, labels=labels)


@each_rule
def test_a_bag_that_the_logits_rule_out_or_spoil_leaves_the_others_alone(rule, function):
    logits = torch.zeros(6, rule.classes)
    logits[:2, 1:], logits[2, 0] = -math.inf, math.nan
    loss = bag_loss(logits.requires_grad_(), [0, 0, 1, 1, 2, 2], [function(0, 1)] * 3, rule)
    assert [loss[0].isposinf(), loss[1].isnan(), loss[2].isfinite()] == [True] * 3
    (gradient,) = torch.autograd.grad(loss.sum(), logits)
    assert not gradient[:2].any() and gradient[4:].isfinite().all()


@each_rule
def test_a_posterior_needs_no_gradient_mode(rule, function):
    with torch.inference_mode():
        posterior = rule.posterior(torch.zeros(2, rule.classes), torch.tensor([0, 0]), [function(0, 1)])
    torch.testing.assert_close(posterior.sum(1), torch.ones(2))


def test_a_rule_in_the_place_of_a_transition_says_what_to_pass():
    with pytest.raises(AttributeError, match=r"rule\.at\(size\)"):
        semantic_loss(torch.zeros(1, 2, 2), torch.tensor([1]), Aggregate.count())
