"""What only a real device can show. These need no data, and no package that a bare GPU host lacks."""

import copy
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mipll import Transition, losses, tasks
from mipll.datasets import LabelledImages, draw
from mipll.models import ConvNet, LeNet, PerPosition
from mipll.training import NonFiniteLossError, Schedule, SupervisedObjective, WeakObjective, methods, train
from mipll.training.devices import repeatably
from mipll.training.recipe import Recipe
from mipll.training.stacking import train_stacked

pytestmark = pytest.mark.cuda
LABELS = torch.arange(300) % 4
FEATURES = LabelledImages(torch.eye(4)[LABELS] + 0.3 * torch.randn(300, 4, generator=torch.Generator()), LABELS)
IMAGES = LabelledImages(torch.randint(256, (300, 1, 28, 28), dtype=torch.uint8, generator=torch.Generator()), LABELS)
SCHEDULE = Schedule(epochs=5, learning_rate=0.02, decay=0.5)
MAX, SUM = tasks.max_of(3, classes=4), tasks.sum_of(4, classes=4)


class Small(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.features, self.head = nn.Sequential(nn.Linear(4, 8), nn.Tanh()), nn.Linear(8, classes)

    def forward(self, inputs):
        return self.head(self.features(inputs))


def model_of(sigma, network=Small):
    torch.manual_seed(0)
    return PerPosition(sigma, [network(count) for count in dict.fromkeys(sigma.classes)])


def jitter(inputs, generator):
    return 0.9 * inputs


METHODS = {
    **{name: (MAX, partial(methods.plain, loss=getattr(losses, name))) for name in losses.__all__},
    "records": (MAX, methods.records),
    "linear program": (MAX, partial(methods.linear_program, ratios=[0.25] * 4, proofs=1)),
    "projection": (MAX, partial(methods.projection, ratios=[0.25] * 4)),
    "recipe": (tasks.max_of(30, classes=4), partial(methods.recipe, steps=Recipe(augment=jitter))),
    "long sum": (SUM, methods.plain),
    "two classifiers": (Transition.from_function(lambda a, b, c: a + b * c, [4, 3, 4]), methods.plain),
    "addition": (tasks.addition_of(12, classes=4), methods.plain),
}


@pytest.mark.parametrize(("sigma", "method"), METHODS.values(), ids=METHODS)
def test_eager_and_replayed_steps_follow_the_cpus(sigma, method):
    samples, trained = draw(FEATURES, sigma, 200, seed=0)[0], []
    for options in ({"device": "cpu"}, {"device": "cuda"}, {"device": "cuda", "capture": True}):
        model = model_of(sigma)
        history = method(model, samples, sigma, SCHEDULE, **options)
        trained.append((history[-1]["loss"], model.cpu().state_dict()))
    assert_close(trained[1], trained[0], rtol=1e-3, atol=1e-3)
    assert_close(trained[2], trained[0], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("capture", [False, True])
def test_a_bad_batch_leaves_the_weights_that_it_leaves_on_the_cpu(capture):
    samples, left = draw(FEATURES, SUM, 640, seed=0)[0], []
    samples = replace(samples, images=torch.cat([samples.images, torch.full((1, 4), torch.nan)]))
    samples.index[torch.randperm(640, generator=torch.Generator().manual_seed(0))[400], 0] = len(samples.images) - 1
    for device in ("cpu", "cuda"):
        model = model_of(SUM, lambda count: nn.Sequential(nn.Linear(4, count, bias=False), nn.BatchNorm1d(count)))
        with pytest.raises(NonFiniteLossError, match="step 7 of epoch 1"):
            train(model, samples, WeakObjective(SUM), SCHEDULE, device=device, capture=capture)
        left.append(model.cpu().state_dict())
    assert_close(left[1], left[0], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("wrong", [-1, 99])
def test_a_wrong_target_is_named_and_the_device_goes_on(wrong):
    samples, hidden = draw(FEATURES, SUM, 100, seed=0)
    samples.targets[17] = hidden[17, 2] = wrong
    with pytest.raises(ValueError, match="sample 17"):
        train(model_of(SUM), samples, WeakObjective(SUM), SCHEDULE, device="cuda")
    with pytest.raises(ValueError, match=r"sample 17|label 99"):
        train(model_of(SUM), replace(samples, targets=hidden), SupervisedObjective(), SCHEDULE, device="cuda")
    assert torch.ones(2, device="cuda").sum().item() == 2


@pytest.mark.parametrize("network", [LeNet, ConvNet])
def test_a_seed_fixes_the_weights(network):
    samples, weights = draw(IMAGES, MAX, 256, seed=0)[0], []
    for _ in range(2):
        model = model_of(MAX, network)
        with repeatably(torch.device("cuda")) as lacking:
            Recipe().train(model, samples, MAX, epochs=3, device="cuda", capture=True)
        assert not lacking
        weights.append(model.state_dict())
    assert_close(*weights, rtol=0, atol=0)


def test_an_operation_with_no_deterministic_kernel_is_named():
    with repeatably(torch.device("cuda")) as lacking:
        torch.rand(8, device="cuda").histc()
    assert "histc" in lacking.pop()
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_stacked_run_matches_its_solo_run():
    samples = [draw(IMAGES, MAX, 200, seed=seed)[0] for seed in range(3)]
    solo, schedule = [PerPosition(MAX, [LeNet(4)]) for _ in samples], replace(SCHEDULE, learning_rate=1e-3)
    options = {"seeds": range(3), "evaluate": lambda _: {}, "device": "cuda"}
    stacked = train_stacked(copy.deepcopy(solo), samples, WeakObjective(MAX), schedule, **options)
    for seed, (model, own, together) in enumerate(zip(solo, samples, stacked, strict=True)):
        alone = train(model, own, WeakObjective(MAX), schedule, seed=seed, device="cuda")
        assert together[-1]["loss"] == pytest.approx(alone[-1]["loss"], rel=5e-3)
