import numpy as np
import pytest
import torch

from mipll import semantic_loss, tasks, theory
from mipll.tasks.noise import candidate_sets, nearby_noise, parity_sets


@pytest.mark.parametrize("chance", [0, 0.3, 1])
def test_the_chance_of_a_wrong_candidate_is_the_ambiguity_degree(chance):
    assert theory.small_ambiguity(tasks.sum_of(1, 5), noise=candidate_sets(5, chance)).degree == pytest.approx(chance)


def test_the_likelihood_of_a_candidate_set_is_its_total_probability():
    probabilities, noise = torch.tensor([0.1, 0.2, 0.7]), candidate_sets(3, 0.5)
    evidence = torch.tensor(noise[:, 0b101] > 0).float()
    loss = semantic_loss(probabilities.log()[None, None], evidence[None], tasks.sum_of(1, 3))
    assert loss.neg().exp().item() == pytest.approx(0.8)


def test_noise_stays_within_its_reach():
    noise = nearby_noise(7, 0.4, reach=2)
    assert noise.sum(axis=1) == pytest.approx(np.ones(7))
    assert noise[3] == pytest.approx([0, 0.1, 0.1, 0.6, 0.1, 0.1, 0])


def test_parity_never_separates_two_even_labels():
    assert theory.ambiguity_degree(tasks.sum_of(1), noise=parity_sets(10)).witness == (0, 2)


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="chance"):
        nearby_noise(3, 1.5)
    with pytest.raises(ValueError, match="16 classes"):
        candidate_sets(100, 0.1)
