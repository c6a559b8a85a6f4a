"""One logit for each bit is the same as the two logits 0 and z."""

import itertools
import math

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from mipll import Transition, mitigation, semantic_loss, tasks
from mipll.training.objectives import cross_entropy
from tests.losses.test_every_loss import LOSSES

SIGMAS = {
    "sum": tasks.sum_of(4, 2),
    "taxonomy": tasks.taxonomy([("a", "d"), ("b", "d"), ("b", "c")], names=["a", "b", "c", "d"]),
    "reordered": Transition.from_constraints([((at, at + 8), int.__le__) for at in range(8)], [2] * 16),
}
each_sigma = pytest.mark.parametrize("sigma", SIGMAS.values(), ids=SIGMAS)


def batch(sigma):
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(6, sigma.arity, generator=generator, dtype=torch.float64)
    hidden = (logits + torch.randn(logits.shape, generator=generator) > 0).long()
    known = hidden.masked_fill(torch.rand(logits.shape, generator=generator) < 0.6, -1)
    return logits.requires_grad_(), sigma.apply(hidden), known


def in_pairs(logits):
    return torch.stack([torch.zeros_like(logits), logits], 2)


@each_sigma
@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("with_labels", [False, True])
def test_every_loss_takes_one_logit_for_each_bit(loss, sigma, with_labels):
    logits, targets, known = batch(sigma)
    labels = known if with_labels else None
    value, expected = (loss(given, targets, sigma, labels=labels) for given in (logits, in_pairs(logits)))
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), logits) for each in (value, expected)))


@each_sigma
def test_the_methods_of_a_transition_match_enumeration(sigma):
    logits, targets, known = batch(sigma)
    vectors = torch.tensor(list(itertools.product([0, 1], repeat=sigma.arity)))
    prior = torch.where(vectors[:, None] == 1, logits.sigmoid(), 1 - logits.sigmoid()).prod(2)
    results = sigma.apply(vectors)[:, None]
    joint = prior * (results == targets) * ((known == -1) | (known == vectors[:, None])).all(2)

    torch.testing.assert_close(sigma.log_probability(logits, targets, labels=known), joint.sum(0).log())
    torch.testing.assert_close(
        sigma.posterior(logits, targets, labels=known), (joint / joint.sum(0)).T @ vectors.double()
    )
    assert sigma.decode_labels(logits, targets, labels=known).equal(vectors[joint.argmax(0)])
    torch.testing.assert_close(sigma.best_proofs(logits, targets, labels=known)[1][:, 0], joint.amax(0).log())
    torch.testing.assert_close(
        sigma.distribution(logits.sigmoid()), prior.T @ (results == sigma.encode(sigma.values)).double()
    )
    assert sigma.apply(sigma.sample(logits, targets)[:, 0]).equal(targets)


def test_cat_implies_animal():
    sigma, logits = tasks.implies(), torch.tensor([[0.8, 0.3]]).logit()
    assert semantic_loss(logits, sigma.encode([True]), sigma).item() == pytest.approx(-math.log(0.44))
    assert sigma.decode_labels(logits, sigma.encode([True])).tolist() == [[1, 1]]


def test_with_every_label_known_the_loss_is_binary_cross_entropy():
    sigma = SIGMAS["taxonomy"]
    logits, labels = batch(sigma)[0][:4], sigma.with_ancestors(sigma.names)
    expected = binary_cross_entropy_with_logits(logits, labels.double(), reduction="none").sum(1)
    torch.testing.assert_close(semantic_loss(logits, sigma.encode([True] * 4), sigma, labels=labels), expected)
    torch.testing.assert_close(cross_entropy(logits, labels), cross_entropy(in_pairs(logits), labels))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_sure_bits_keep_their_type_and_a_finite_gradient(dtype, device):
    sigma = tasks.implies()
    logits = torch.tensor([[math.inf, 0], [-math.inf, -math.inf], [4096, -4096]], dtype=dtype, device=device)
    loss = semantic_loss(logits.requires_grad_(), sigma.encode([True] * 3).to(device), sigma)
    torch.testing.assert_close(loss, logits.new_tensor([math.log(2), 0, 4096 - math.log(2)]))
    expected = logits.new_tensor([[0, -0.5], [0, 0], [0.5, -0.5]])
    torch.testing.assert_close(torch.autograd.grad(loss.sum(), logits)[0], expected)


def test_pseudo_labels_come_back_as_one_probability_for_each_bit():
    sigma = SIGMAS["sum"]
    logits, targets, _ = batch(sigma)
    single, paired = (mitigation.project(given, targets, sigma, [0.4, 0.6]) for given in (logits, in_pairs(logits)))
    torch.testing.assert_close(single, paired[..., 1])


def test_other_shapes_and_logits_in_place_of_probabilities_are_refused():
    with pytest.raises(ValueError, match=r"\[batch, 2\] with one for each bit, but got shape \[1, 3\]"):
        semantic_loss(torch.zeros(1, 3), torch.tensor([1]), tasks.implies())
    with pytest.raises(ValueError, match=r"\[batch, 2, 10\], but"):
        semantic_loss(torch.zeros(1, 2), torch.tensor([1]), tasks.sum_of(2))
    with pytest.raises(ValueError, match="sigmoid"):
        tasks.implies().distribution(torch.tensor([[2.0, -1.0]]))
