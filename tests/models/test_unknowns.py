import torch
from torch import nn

from mipll import semantic_loss
from mipll.models.unknowns import WithUnknowns
from mipll.tasks.families import weighted_sums


def test_the_loss_pulls_each_unknown_towards_its_true_weight():
    family, labels = weighted_sums(2, [1, 2, 3], classes=3), torch.cartesian_prod(*[torch.arange(3)] * 2)
    model = WithUnknowns(family, nn.Identity())
    logits = model(20.0 * nn.functional.one_hot(labels))
    semantic_loss(logits, family.encode(labels @ torch.tensor([3, 1])), family).mean().backward()
    assert model.unknowns.grad.argmin(1).tolist() == [2, 0]
    assert torch.allclose(model.beliefs(), torch.full((2, 3), 1 / 3))
