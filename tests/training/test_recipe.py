from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mipll import Transition, semantic_loss, tasks
from mipll.datasets import Batch, LabelledImages, draw
from mipll.mitigation import view_information
from mipll.models import PerPosition
from mipll.training import predict
from mipll.training.recipe import Recipe, TwoViewObjective


def jitter(inputs, generator):
    return inputs + torch.randn(inputs.shape, generator=generator)


def test_each_classifier_compares_an_instances_own_two_views():
    torch.manual_seed(0)
    sigma = Transition.from_function(lambda a, b, c: a + b + c, [2, 3, 2])
    model = PerPosition(sigma, [nn.Linear(4, 2), nn.Linear(4, 3)])
    batch = Batch(5 * torch.randn(6, 3, 2, 4), torch.arange(6) % 5, torch.arange(6))
    first, second = model(batch.inputs[:, :, 0]), model(batch.inputs[:, :, 1])
    information = view_information(torch.cat(first[::2]), torch.cat(second[::2])) + view_information(
        first[1], second[1]
    )
    exact = (semantic_loss(first, batch.targets, sigma) + semantic_loss(second, batch.targets, sigma)) / 2
    objective = TwoViewObjective(sigma, 2.0, ramp=0.5)
    for epoch, weight in ((0, 0.0), (1, 0.4), (9, 2.0)):
        objective.start_epoch(model, epoch, 10)
        assert_close(objective(model, batch), exact - weight * information)


@pytest.mark.parametrize(("information", "survives"), [(0, False), (1, True)])
def test_view_information_keeps_a_class_that_is_never_the_maximum(information, survives, device):
    sigma, centres = tasks.max_of(2, classes=3), 10 * torch.eye(3)
    samples, _ = draw(LabelledImages(centres, torch.arange(3)), sigma, 1000, seed=0)
    samples = replace(samples, index=samples.index[samples.targets > 0], targets=samples.targets[samples.targets > 0])
    network = nn.Linear(3, 3, bias=False)
    network.weight.data = 0.06 * torch.eye(3)
    recipe = Recipe(information=information, ramp=0, augment=jitter)
    recipe.train(PerPosition(sigma, [network]), samples, sigma, epochs=20, device=device)
    assert (predict(network, centres).softmax(1)[0, 0] > 0.8) == survives


@pytest.mark.parametrize("options", [{"information": -1}, {"ramp": 2}, {"oversampling": 2}, {"decay": 2}])
def test_a_bad_setting_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Recipe(**options)


@pytest.mark.parametrize("guess", [False, True])
def test_several_classes_that_are_never_the_maximum_are_predicted_only_as_a_guess(guess, device):
    sigma, centres = tasks.max_of(2, classes=4), 10 * torch.eye(4)
    samples, _ = draw(LabelledImages(centres, torch.arange(4)), sigma, 1000, seed=0)
    samples = replace(samples, index=samples.index[samples.targets > 1], targets=samples.targets[samples.targets > 1])
    network = nn.Linear(4, 4, bias=False)
    network.weight.data = 0.06 * torch.eye(4)
    Recipe(guess=guess, information=2, ramp=0, augment=jitter).train(
        PerPosition(sigma, [network]), samples, sigma, epochs=20, device=device
    )
    assert predict(network, centres).argmax(1).tolist() == ([0, 1, 2, 3] if guess else [2, 2, 2, 3])
