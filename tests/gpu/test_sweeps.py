import math
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from mipll import losses, semantic_loss, tasks
from mipll.mitigation import adjust_logits, carot

pytestmark = pytest.mark.cuda


def value_and_gradient(logits, targets, sigma, device):
    logits = logits.to(device, copy=True).requires_grad_()
    value = semantic_loss(logits, targets.to(device), sigma)
    return value.detach().cpu(), torch.autograd.grad(value.sum(), logits)[0].cpu()


@pytest.mark.filterwarnings("error:.*Triton")
@pytest.mark.parametrize("sharpness", [1, 30])
@pytest.mark.parametrize("arity", [100, 333])
def test_a_long_sum_matches_the_cpu_into_its_tails(arity, sharpness):
    sigma, generator = tasks.sum_of(arity), torch.Generator().manual_seed(0)
    logits = sharpness * torch.randn(16, arity, 10, generator=generator, dtype=torch.float64)
    logits[0, :, 5:] = logits[15, 0, 9] = -math.inf  # The last sample's target is then impossible.
    targets = torch.linspace(0, 9 * arity, 16).long()
    found, expected = (value_and_gradient(logits, targets, sigma, device) for device in ("cuda", "cpu"))
    assert expected[0][15] == math.inf
    assert_close(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.filterwarnings("error:.*Triton")
def test_nan_logits_give_a_long_sum_a_nan_loss():
    logits = torch.zeros(16, 128, 10, device="cuda")
    logits[3, 77, 2] = math.nan
    found = semantic_loss(logits, torch.full([16], 500, device="cuda"), tasks.sum_of(128))
    assert found.isnan().nonzero().tolist() == [[3]]


@pytest.mark.parametrize("wrong", [-1, 10**6])
@pytest.mark.parametrize("sigma", [tasks.sum_of(4), tasks.product_of(2), tasks.max_of(40), tasks.addition_of(12)])
def test_a_wrong_target_has_no_finite_loss(sigma, wrong):
    targets = sigma.apply(torch.ones(2, sigma.arity, dtype=torch.long))
    targets[1] = wrong
    value, gradient = value_and_gradient(torch.zeros(2, sigma.arity, 10), targets, sigma, "cuda")
    assert value.isfinite().tolist() == [True, False]
    assert gradient[0].isfinite().all()


@pytest.mark.parametrize("name", losses.__all__)
def test_no_loss_halts_the_device_on_a_wrong_target(name):
    loss = partial(getattr(losses, name), **({"progress": 0.5} if name == "annealed_em_loss" else {}))
    logits = torch.zeros(2, 2, 10, device="cuda")
    right, wrong = loss(logits, torch.tensor([0, -1], device="cuda"), tasks.sum_of(2)).tolist()
    assert wrong >= max(right, 1)


@pytest.mark.parametrize("adjust", [partial(carot, eta=0.01), adjust_logits])
def test_the_test_time_methods_match_the_cpu(adjust):
    scores = torch.randn(5000, 10, generator=torch.Generator().manual_seed(0), dtype=torch.float64).softmax(1)
    ratios = torch.arange(1.0, 11.0) / 55
    assert_close(adjust(scores.cuda(), ratios), adjust(scores, ratios).cuda(), rtol=0, atol=1e-6)
