import itertools
import math
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from mipll import Aggregate, Transition, tasks
from mipll.transitions import TooLargeError, likelihood
from mipll.transitions.bags import rule as rule_module
from tests.enumeration import cases
from tests.transitions.test_bags import RULES, chances, counts

EVERY_RULE = RULES | {"approximate": (Aggregate.histogram(4, approximate=True), counts(4))}


def random_logits(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def weight_of(labels, weights):
    return weights[torch.arange(len(weights)), torch.as_tensor(labels)].sum().item()


@given(cases())
def test_a_transition_decodes_the_best_of_all_proofs(case):
    (labels,) = case.sigma.decode_labels(case.logits, case.targets).tolist()
    assert case.table[tuple(labels)] == case.value
    assert case.scores([tuple(labels)]).item() == pytest.approx(case.scores().max().item())


def test_evidence_and_known_labels_weigh_the_vectors(device):
    sigma, logits = tasks.sum_of(2, 3), torch.tensor([[[0.6, 0.3, 0.1], [0.5, 0.1, 0.4]]] * 3).log().to(device)
    observed = sigma.observe([None, {0: 0.1, 3: 0.9}, range(2, 5)])
    decoded = sigma.decode_labels(logits, observed, labels=[[-1, -1], [-1, -1], [-1, 0]])
    assert (decoded.tolist(), decoded.device.type) == ([[0, 0], [1, 2], [2, 0]], device.type)


def test_a_batch_is_decoded_in_parts_and_in_the_users_order(monkeypatch):
    sigma = Transition.from_constraints([((at, at + 12), int.__eq__) for at in range(12)], [2] * 24)
    monkeypatch.setattr(likelihood, "_DECODED_EDGES", 200)
    logits = random_logits(7, 24)
    expected = (logits[:, :12] + logits[:, 12:] > 0).long().repeat(1, 2)
    assert sigma.decode_labels(logits, sigma.encode([True] * 7)).equal(expected)
    assert sigma.decode_labels(logits[:0], sigma.encode([])).shape == (0, 24)


def test_a_long_addition_is_decoded_without_listing_its_results():
    sigma, logits = tasks.addition_of(20), random_logits(3, 40, 10)
    hidden = logits.argmax(2)
    assert sigma.decode_labels(logits, sigma.apply(hidden)).equal(hidden)
    assert sigma.apply(sigma.decode_labels(-logits, sigma.apply(hidden))).equal(sigma.apply(hidden))


def test_an_impossible_target_gets_no_labels_and_nan_is_refused():
    sigma, logits = tasks.sum_of(2, 2), torch.eye(2)[[0, 0]].log().repeat(2, 1, 1)
    assert sigma.decode_labels(logits, sigma.encode([0, 1])).tolist() == [[0, 0], [-1, -1]]
    with pytest.raises(ValueError, match=r"position 1 hold NaN.*row 0"):
        sigma.decode_labels(torch.tensor([[0, math.nan]]), sigma.encode([1]))


@pytest.mark.parametrize("small_edges", [0, 10**6], ids=["structure", "diagram"])
@pytest.mark.parametrize(("rule", "function"), EVERY_RULE.values(), ids=EVERY_RULE)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(0, 10**6))
def test_bags_are_decoded_as_enumeration_does(rule, function, small_edges, sizes, seed):
    chance, classes = random.Random(seed), range(rule.classes)
    bags = torch.tensor(chance.sample(range(len(sizes)), sum(sizes), counts=sizes))
    logits = chance.choice([1, 400]) * random_logits(len(bags), rule.classes, seed=seed)
    logits = chance.choice([logits, logits.sign(), logits.masked_fill(logits < logits.amax(1, True) - 1, -math.inf)])
    hidden = torch.tensor(chance.choices(classes, k=len(bags)))
    known = torch.tensor([label if seed % 2 and chance.random() < 0.3 else -1 for label in hidden.tolist()])
    results, likelihoods = [], []
    for bag, size in enumerate(sizes):
        truth = function(*hidden[bags == bag].tolist())
        graded = {function(*chance.choices(classes, k=size)): 3 * chance.random() for _ in range(4)} | {truth: 0.2}
        kinds = [(truth, {truth: 1}.get), (set(graded), graded.__contains__), (graded, graded.get), (None, lambda _: 1)]
        for column, value in zip((results, likelihoods), chance.choice(kinds), strict=True):
            column.append(value)
    if rule is RULES["share"][0]:  # Its likelihoods of 0 and 1 alone would read as two classes' shares.
        results = [seen | {0.5: 0} if isinstance(seen, dict) and set(seen) <= {0, 1} else seen for seen in results]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rule_module, "_SMALL_EDGES", small_edges)
        decoded = rule.decode_labels(logits, bags, results, labels=known if seed % 2 else None)
    for bag, likelihood_of in enumerate(likelihoods):
        rows, values = logits[bags == bag].tolist(), {}
        for labels in itertools.product(*([y] if y >= 0 else classes for y in known[bags == bag].tolist())):
            if weight := likelihood_of(function(*labels)):
                values[labels] = math.log(weight) + sum(row[y] for row, y in zip(rows, labels, strict=True))
        found, best = tuple(decoded[bags == bag].tolist()), max(values.values())
        assert set(found) == {-1} if best == -math.inf else values[found] == pytest.approx(best)


def test_a_count_of_two_takes_the_two_likeliest_rows(device):
    decoded = Aggregate.count().decode_labels(chances(0.6, 0.1, 0.4, 0.3).to(device), [0] * 4, [2])
    assert (decoded.tolist(), decoded.device.type) == ([1, 0, 1, 0], device.type)


@pytest.mark.parametrize(
    ("rule", "seen", "positives"),
    [
        (Aggregate.count(), 120, 120),
        (Aggregate.count(), range(100, 200), 199),
        (Aggregate.proportion(), "90%", 17_900),
        (Aggregate.histogram(2), (19_000, 1_000), 1_000),
        (Aggregate.any(), 0, 0),
    ],
)
def test_a_huge_bag_of_bits_takes_its_likeliest_rows(rule, seen, positives):
    logits = random_logits(20_000, 2)
    expected = (logits[:, 0] - logits[:, 1]).argsort().argsort() < positives
    assert rule.decode_labels(logits, [0] * 20_000, [seen]).equal(expected.long())


@pytest.mark.parametrize(
    ("rule", "size", "seen"),
    [
        (Aggregate.sum(10), 77, 123),
        (Aggregate.sum(3), 130, {7: 1e-9, 250: 1.0}),
        (Aggregate.max(10), 300, range(3, 6)),
        (Aggregate.present(6), 100, {0, 2, 3, 5}),
        (Aggregate.proportion(3, decimals=1), 70, (0.1, 0.2, 0.7)),
    ],
)
def test_a_large_bag_is_decoded_as_its_diagram_does(rule, size, seen):
    logits = random_logits(size, rule.classes) - 2 * torch.arange(rule.classes)
    counted = rule.definition.of_counts
    allowed = rule.definition.reader(size).read(seen, "the bag")
    expected = counted.at(size).decode_labels(logits[None], counted.at(size).observe([allowed]))
    assert rule.decode_labels(logits, [0] * size, [seen]).equal(expected[0])


@pytest.mark.parametrize(
    "spoil", [torch.clone, torch.round, torch.zeros_like, lambda z: z.masked_fill(z < -1.3, -1e30)]
)
def test_a_histogram_past_the_exact_loss_is_decoded_exactly(spoil):
    logits, histogram = spoil(random_logits(500, 8)), (200, 0, 100, 50, 1, 49, 70, 30)
    decoded = Aggregate.histogram(8, approximate=True).decode_labels(logits, [0] * 500, [histogram])
    slots = np.arange(8).repeat(histogram)
    assert tuple(decoded.bincount(minlength=8).tolist()) == histogram
    expected = slots[linear_sum_assignment(logits.numpy()[:, slots], maximize=True)[1]]
    assert weight_of(decoded, logits) == pytest.approx(weight_of(expected, logits))


def test_results_may_be_a_tensor_of_counts_or_of_likelihoods():
    logits, bags, rule = chances(0.6, 0.1, 0.4, 0.3, 0.2), [0, 0, 0, 0, 1], Aggregate.count()
    assert rule.decode_labels(logits, bags, torch.tensor([2, 1])).tolist() == [1, 0, 1, 0, 1]
    evidence = torch.tensor([[0, 0.1, 0, 0.9, 0], [0.1, 0.9, 1, 1, 1]], requires_grad=True)
    assert rule.decode_labels(logits, bags, evidence).tolist() == [1, 0, 1, 1, 1]
    assert rule.decode_labels(logits[:0], [], []).shape == (0,)


@pytest.mark.parametrize(
    ("logits", "results", "labels", "message"),
    [
        (torch.zeros(2, 2), [3], None, "cannot produce 3, seen in bag 0"),
        (torch.zeros(2, 2), [1, 1], None, "bag 1 is empty"),
        (torch.zeros(2, 2), [0], [1, -1], "known labels of bag 0 contradict"),
        (torch.zeros(2, 2), [0], [2, -1], "has the label 2"),
        (torch.tensor([[0, 0], [0, math.nan]]), [0], None, "NaN.*row 1"),
    ],
)
def test_bad_bags_are_explained(logits, results, labels, message):
    with pytest.raises(ValueError, match=message):
        Aggregate.count().decode_labels(logits, [0, 0], results, labels=labels)


def test_a_sum_past_the_limit_is_refused():
    with pytest.raises(TooLargeError, match="limit for decoding"):
        Aggregate.sum(10).decode_labels(torch.zeros(20_000, 10), [0] * 20_000, [5])
