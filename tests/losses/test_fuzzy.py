import torch
from hypothesis import given

from mipll import tasks
from mipll.losses import godel_loss, lukasiewicz_loss, product_loss
from tests.enumeration import cases


@given(cases())
def test_godel_matches_the_listed_formula(case):
    case.assert_same_loss(godel_loss(case.logits, case.targets, case.sigma), 1 - case.truths().amin(1).amax())


@given(cases())
def test_product_matches_the_listed_formula(case):
    case.assert_same_loss(product_loss(case.logits, case.targets, case.sigma), (1 - case.truths().prod(1)).prod())


@given(cases())
def test_lukasiewicz_matches_the_listed_formula(case):
    expected = 1 - (case.truths().sum(1) - case.sigma.arity + 1).relu().sum().clamp(max=1)
    case.assert_same_loss(lukasiewicz_loss(case.logits, case.targets, case.sigma), expected)


def test_product_needs_no_list_of_proofs():
    sigma = tasks.max_of(12)
    loss = product_loss(torch.zeros(1, 12, 10, dtype=torch.float64), sigma.encode([9]), sigma)
    torch.testing.assert_close(loss, (torch.tensor([-1e-12], dtype=torch.float64).log1p() * (10**12 - 9**12)).exp())
