"""A σ with probabilistic facts, against enumeration of the labels and of the facts' outcomes."""

import itertools
import pickle

import pytest
import torch

from mipll import Transition, losses, semantic_loss, tasks, theory
from mipll.datalog import Program
from mipll.losses.unbiased import unbiased_loss
from tests.datalog.oracle import worlds

SLIP = "0.1::slip. result(S) :- label(0, A), label(1, B), (\\+slip, S is A + B ; slip, S is A + B + 1)."
MISREAD = """
0.2::slip(I) :- between(0, {last}, I).
read(I, D) :- label(I, D), \\+slip(I).  read(I, 0) :- slip(I).
total(-1, 0).  total(J, T) :- total(I, S), J is I + 1, J =< {last}, read(J, D), T is S + D.
result(S) :- total({last}, S).
"""
CASES = {
    "one slip": (SLIP, [3, 3], [{"slip": 0.1}], lambda y, true: sum(y) + len(true)),
    "a slip at each position": (
        MISREAD.format(last=2),
        [3, 2, 3],
        [{(place,): 0.2} for place in range(3)],
        lambda y, true: sum(label for place, label in enumerate(y) if (place,) not in true),
    ),
    "a choice wider than the classes": (
        "1/3::shift(0); 1/3::shift(1); 1/3::shift(2). "
        "result(S) :- label(0, A), label(1, B), label(2, C), shift(D), S is A + B + C + D.",
        [2, 2, 2],
        [{(shift,): 1 / 3 for shift in range(3)}],
        lambda y, true: sum(y) + true[0][0] if true else None,
    ),
    "no result in some worlds": (
        "0.5::add; 0.3::keep. 0.0::never. result(S) :- add, S = sum[I](D: label(I, D)). "
        "result(A) :- keep, label(1, A). result(9) :- never.",
        [2, 4],
        [{"add": 0.5, "keep": 0.3}],
        lambda y, true: {"add": sum(y), "keep": y[1]}[true[0]] if true else None,
    ),
    "no label read": (
        "0.3::result(1); 0.7::result(2).",
        [2],
        [{1: 0.3, 2: 0.7}],
        lambda y, true: max(true, default=None),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_loss_is_the_marginal_likelihood(case):
    text, classes, events, function = CASES[case]
    sigma, generator = pickle.loads(pickle.dumps(Transition.from_datalog(text, classes))), torch.Generator()
    vectors = torch.tensor(list(itertools.product(*map(range, classes))))
    channel = torch.zeros(len(vectors), count := len(sigma.values), dtype=torch.float64)
    for (row, labels), (weight, true) in itertools.product(enumerate(vectors.tolist()), worlds(events)):
        if (result := function(labels, true)) is not None:
            channel[row, sigma.values.index(result)] += weight
    logits = [torch.randn(count, c, generator=generator.manual_seed(c)).double().requires_grad_() for c in classes]
    prior = torch.stack([own.softmax(1)[:, column] for own, column in zip(logits, vectors.T, strict=True)]).prod(0)
    joint, targets = prior * channel.T, sigma.encode(sigma.values)  # sample i sees result i
    expected = -joint.sum(1).log()
    torch.testing.assert_close(semantic_loss(logits, targets, sigma), expected)
    torch.testing.assert_close(sigma.log_probability([own.log_softmax(1) for own in logits], targets), -expected)
    torch.testing.assert_close(sigma.distribution([own.softmax(1) for own in logits]), prior @ channel)
    gradient = torch.autograd.grad(expected.sum(), logits, retain_graph=True)
    for loss in (semantic_loss, losses.em_loss):
        torch.testing.assert_close(torch.autograd.grad(loss(logits, targets, sigma).sum(), logits), gradient)
    assert (semantic_loss(logits, targets, sigma, top_k=2) >= expected - 1e-12).all()
    for position, found in enumerate(sigma.posterior([own.log_softmax(1) for own in logits], targets)):
        members = torch.nn.functional.one_hot(vectors[:, position]).double()
        torch.testing.assert_close(found, joint @ members / joint.sum(1, keepdim=True))

    known = torch.full((count, len(classes)), -1)
    known[:, 0] = vectors[joint.argmax(1), 0]
    agreeing = (joint * (vectors[:, 0] == known[:, :1])).sum(1)
    torch.testing.assert_close(semantic_loss(logits, targets, sigma, labels=known), -agreeing.log())
    either = sigma.observe([set(sigma.values[:2])] * count)
    torch.testing.assert_close(semantic_loss(logits, either, sigma), -(prior @ channel)[:, :2].sum(1).log())


def test_a_slip_at_each_of_12_positions_keeps_the_diagram_small():
    sigma = Transition.from_datalog(MISREAD.format(last=11), [3] * 12)
    probabilities = torch.randn(2, 12, 3, generator=torch.Generator().manual_seed(0)).double().softmax(2)
    misread = 0.8 * probabilities + 0.2 * torch.eye(3).double()[0]
    torch.testing.assert_close(sigma.distribution(probabilities), tasks.sum_of(12, classes=3).distribution(misread))
    assert sigma.pose(probabilities, sigma.encode([0, 1])).diagram.edges < 2000
    assert sigma.posterior(probabilities.log(), sigma.encode([0, 1])).shape == (2, 12, 3)


def test_bits_may_have_one_sigmoid_each():
    sigma, chances = Transition.from_datalog(SLIP, [2, 2]), torch.tensor([[0.5, 0.2]])
    expected = 0.9 * torch.tensor([0.4, 0.5, 0.1, 0]) + 0.1 * torch.tensor([0, 0.4, 0.5, 0.1])
    torch.testing.assert_close(sigma.distribution(chances)[0], expected)
    logits = chances.logit().expand(4, -1)
    torch.testing.assert_close(semantic_loss(logits, sigma.encode(range(4)), sigma), -expected.log())
    with pytest.raises(ValueError, match="For logits, pass"):
        sigma.distribution(logits)


def test_samples_follow_the_posterior():
    sigma, scores = Transition.from_datalog(SLIP, [3, 3]), torch.zeros(1, 2, 3).log_softmax(2)
    drawn = sigma.sample(scores, sigma.encode([1]), 4000, generator=torch.Generator().manual_seed(0))
    assert drawn.shape == (1, 4000, 2)
    assert (drawn.sum(2) == 0).double().mean() == pytest.approx(0.1 / (0.1 + 2 * 0.9), abs=0.015)


def test_what_needs_a_function_is_refused():
    sigma, logits, targets = Transition.from_datalog(SLIP, [3, 3]), torch.zeros(1, 2, 3), torch.tensor([1])
    for call in [
        lambda: sigma(1, 2),
        lambda: sigma.apply([[1, 2]]),
        sigma.counts,
        lambda: sigma.proofs(1),
        lambda: sigma.best_proofs(logits, targets),
        lambda: theory.m_unambiguity(sigma),
        lambda: losses.lukasiewicz_loss(logits, targets, sigma),
        lambda: losses.straight_through_loss(logits, targets, sigma),
        lambda: losses.spigot_loss(logits, targets, sigma),
        lambda: unbiased_loss(logits, targets, sigma, inverses=[]),
    ]:
        with pytest.raises(ValueError, match="this σ has probabilistic facts"):
            call()


def test_a_probability_must_be_known_and_counts_only_if_it_is_read():
    program = Program.parse("result(A) :- label(0, A).")
    assert Transition.from_datalog(program.extend("0.5::idle."), [2])(1) == 1
    with pytest.raises(ValueError, match="needs a probability for slip"):
        Transition.from_datalog(program.extend(independent=[("slip",)]), [2])
