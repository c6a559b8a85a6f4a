import math
import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mipll import Transition, losses, semantic_loss, tasks, theory

SIGMA = tasks.addition_of(2, classes=3)
LISTED = Transition.from_function(lambda a, b, c, d: 3 * a + b + 3 * c + d, [3] * 4)


@pytest.mark.parametrize("name", sorted(set(losses.__all__) - {"top1_bce_loss", "annealed_em_loss"}))
@settings(max_examples=5)
@given(st.integers(0, 999))
def test_a_loss_equals_that_of_the_listed_function(name, seed):
    logits = (3 * torch.randn(17, 4, 3, generator=torch.Generator().manual_seed(seed)).double()).requires_grad_()
    read, listed = (getattr(losses, name)(logits, sigma.encode(range(17)), sigma) for sigma in (SIGMA, LISTED))
    torch.testing.assert_close(read, listed)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), logits) for loss in (read, listed)))


@pytest.mark.parametrize("method", ["posterior", "best_proofs"])
def test_results_come_in_the_order_of_the_positions(method):
    scores = torch.randn(17, 4, 3, generator=torch.Generator().manual_seed(0)).log_softmax(2)
    torch.testing.assert_close(*(getattr(sigma, method)(scores, sigma.encode(range(17))) for sigma in (SIGMA, LISTED)))


def test_500_digits_add_up_and_have_the_closed_form_loss():
    sigma = tasks.addition_of(500)
    first, second = (random.Random(seed).randrange(10**500) for seed in (0, 1))
    assert sigma(*map(int, f"{first:0500}{second:0500}")) == first + second
    sums = [0, 10**400, first + second]
    assert sigma.decode(sigma.encode(sums)) == sums
    expected = [1000 * math.log(10) - math.log(min(total + 1, 2 * 10**500 - 1 - total)) for total in sums]
    assert semantic_loss(torch.zeros(3, 1000, 10).double(), sigma.encode(sums), sigma).tolist() == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SIGMA.encode([3, 17]), "17, seen in sample 1"),
        (lambda: semantic_loss(torch.zeros(1, 4, 3), torch.tensor([0]), SIGMA), r"\[1, 3\] integers"),
        (lambda: semantic_loss(torch.zeros(1, 4, 3), torch.tensor([[0, 3, 0]]), SIGMA), "sample 0"),
        (lambda: theory.m_unambiguity(SIGMA), "too many results"),
        (lambda: losses.top1_bce_loss(torch.zeros(1, 4, 3), SIGMA.encode([1]), SIGMA), "too many results"),
    ],
)
def test_what_cannot_work_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
