import pytest
import torch

from mipll import tasks
from mipll.datasets import Batch, LabelledImages
from mipll.experiments.cache import Cache
from mipll.experiments.centring import CentredSumObjective, tilt
from mipll.experiments.scale import Settings, _deal, run
from mipll.losses import semantic_loss
from mipll.models import LeNet, PerPosition

DATA = LabelledImages(torch.zeros(60, 1), torch.arange(60) % 10)


def test_an_addition_uses_each_image_once():
    sigma = tasks.addition_of(3)
    samples, hidden = _deal(DATA, sigma, Settings(task="addition", size=3, seed=0, epochs=1))
    assert sorted(samples.index.flatten().tolist()) == list(range(60))
    assert sigma.decode(samples.targets) == (hidden @ torch.tensor([100, 10, 1] * 2)).tolist()


def test_sums_reuse_the_images_evenly():
    samples, _ = _deal(DATA, tasks.sum_of(4), Settings(task="sum", size=4, samples=50, seed=0, epochs=1))
    assert set(samples.index.flatten().bincount().tolist()) == {3, 4}


def test_the_tilt_maximises_the_likelihood_and_keeps_the_posterior():
    torch.manual_seed(0)
    sigma, logits, targets = tasks.sum_of(6), torch.randn(5, 6, 10).double(), torch.tensor([30, 35, 41, 22, 38])
    shift = tilt(logits.flatten(0, 1), targets.double().mean() / 6)
    best, *others = (semantic_loss(logits + share * shift, targets, sigma).sum() for share in (1, 0.99, 1.01))
    assert best < min(others)
    torch.testing.assert_close(sigma.posterior(logits + shift, targets), sigma.posterior(logits, targets))


def test_centring_leaves_the_shift_in_the_network():
    sigma = tasks.sum_of(8)
    model, batch = PerPosition(sigma, [LeNet()]), Batch(torch.rand(2, 8, 1, 28, 28), torch.tensor([20, 28]), None)
    losses = CentredSumObjective(sigma)(model, batch)
    torch.testing.assert_close(losses, semantic_loss(model(batch.inputs), batch.targets, sigma))
    assert (model(batch.inputs).softmax(2) @ torch.arange(10.0)).mean().item() == pytest.approx(3, abs=1e-3)


def test_an_addition_cannot_be_centred():
    with pytest.raises(ValueError, match="sums only"):
        Settings(task="addition", size=3, seed=0, epochs=1, centre=True)


def test_a_student_and_its_labels_are_measured(tmp_path):
    sizes = {"samples": 64, "epochs": 1, "test_images": 100, "test_samples": 10, "student_epochs": [1, 1]}
    student = run(Settings(task="sum", size=1, seed=0, **sizes), Cache(tmp_path)).measurements["student"]
    assert student["labels"] == [{"right": 1, "explained": 1}] * 2, "the sum of one digit is its label"
    assert [(each["task"], each["size"]) for each in student["results"]] == [("sum", 1)]
