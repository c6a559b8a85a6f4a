import pytest
import torch
from torch.testing import assert_close

from mipll import Transition, tasks
from mipll.mitigation import adjust_logits, carot, tune_carot, tune_logit_adjustment

RATIOS = [0.1, 0.3, 0.6]


def validation(bias):
    generator = torch.Generator().manual_seed(0)
    labels = torch.multinomial(torch.tensor(RATIOS), 600, True, generator=generator).view(300, 2)
    noise = 0.2 * torch.randn(300, 2, 3, generator=generator)
    return 2 * torch.eye(3)[labels] + bias * torch.tensor(RATIOS).log() + noise, labels


def test_adjustment_is_bayes_rule_for_a_uniform_prior():
    likelihoods, prior = torch.tensor([[0.5, 0.3, 0.2]]), torch.tensor(RATIOS)
    assert_close(adjust_logits((likelihoods * prior).log(), prior).softmax(1), likelihoods)


def test_a_class_with_ratio_zero_is_ruled_out_unless_tau_is_zero():
    assert adjust_logits(torch.zeros(2), [0, 1]).softmax(0).tolist() == [0, 1]
    assert adjust_logits(torch.zeros(2), [0, 1], tau=0).tolist() == [0, 0]


def test_weak_labels_are_enough_to_undo_a_bias():
    (logits, labels), sigma = validation(bias=2), tasks.sum_of(2, classes=3)
    flat, gold = logits.flatten(0, 1), labels.flatten()
    shifted = adjust_logits(flat, RATIOS, **tune_logit_adjustment(logits, labels.sum(1), sigma, RATIOS))
    moved = carot(flat.softmax(1), RATIOS, **tune_carot(logits, labels.sum(1), sigma, RATIOS))
    assert (flat.argmax(1) == gold).float().mean() < 0.95
    assert (shifted.argmax(1) == gold).float().mean() > 0.99
    assert (moved.argmax(1) == gold).float().mean() > 0.99


@pytest.mark.parametrize("tune", [tune_carot, tune_logit_adjustment])
def test_a_perfect_classifier_is_left_alone(tune):
    logits, labels = validation(bias=0)
    assert tune(logits, labels.sum(1), tasks.sum_of(2, classes=3), RATIOS)["tau"] == 0


def test_each_classifier_is_adjusted_by_its_own_ratios():
    sigma = Transition.from_function(lambda a, b: (a, b), [2, 3])
    logits = [torch.tensor([[0.1, 0.0]]), torch.tensor([[0.0, 0.0, 0.1]])]
    chosen = tune_logit_adjustment(logits, sigma.encode([(1, 0)]), sigma, [[0.9, 0.1], RATIOS], taus=[0, 1])
    assert chosen == {"tau": 1}


@pytest.mark.parametrize(
    ("logits", "cause"),
    [
        (torch.full((1, 2, 3), torch.nan), "NaN"),
        (torch.full((1, 2, 3), torch.inf), "inf"),
        (torch.ones(1, 2, 4), "shape"),
    ],
)
def test_bad_logits_name_their_cause(logits, cause):
    with pytest.raises(ValueError, match=cause):
        adjust_logits(logits, RATIOS)
    with pytest.raises(ValueError, match=cause):
        tune_carot(logits, torch.tensor([0]), tasks.sum_of(2, classes=3), RATIOS)
