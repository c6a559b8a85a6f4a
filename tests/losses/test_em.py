import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mipll import semantic_loss, tasks
from mipll.losses import annealed_em_loss, em_loss
from tests.enumeration import cases


@given(cases(), st.sampled_from([0.01, 0.5, 1.0, 3.0]))
def test_em_matches_enumeration(case, temperature):
    expected = -((case.scores().detach() / temperature).softmax(0) * case.scores()).sum()
    case.assert_same_loss(em_loss(case.logits, case.targets, case.sigma, temperature=temperature), expected)


@given(cases())
def test_at_zero_temperature_only_the_best_proof_counts(case):
    case.assert_same_loss(em_loss(case.logits, case.targets, case.sigma, temperature=0), -case.scores().max())


@given(cases())
def test_soft_em_has_the_semantic_gradient(case):
    soft, exact = (loss(case.logits, case.targets, case.sigma) for loss in (em_loss, semantic_loss))
    torch.testing.assert_close(case.gradient(soft), case.gradient(exact))


@pytest.mark.parametrize(("progress", "temperature"), [(0, 4.0), (0.5, 1.0), (1, 0.25)])
def test_annealing_is_geometric(progress, temperature):
    sigma = tasks.sum_of(2)
    arguments = (torch.arange(20.0).sin().view(1, 2, 10), sigma.encode([7]), sigma)
    annealed = annealed_em_loss(*arguments, progress=progress, start=4.0, end=0.25)
    torch.testing.assert_close(annealed, em_loss(*arguments, temperature=temperature))
