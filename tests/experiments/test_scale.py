import pytest
import torch

from mipll import tasks
from mipll.datasets import LabelledImages
from mipll.experiments.cache import Cache
from mipll.experiments.pooling import pooled_gradient, tilt, train_pooled
from mipll.experiments.scale import Settings, _deal, run
from mipll.losses import semantic_loss
from mipll.training import predict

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


def test_an_images_gradient_adds_up_its_posteriors_in_every_sum():
    sigma, logits = tasks.sum_of(4), torch.randn(60, 10, generator=torch.Generator().manual_seed(0))
    samples, _ = _deal(DATA, sigma, Settings(task="sum", size=4, samples=150, seed=0, epochs=1))
    posteriors = sigma.posterior(logits.log_softmax(1)[samples.index], samples.targets).flatten(0, 1)
    expected = 10 * logits.softmax(1) - torch.zeros(60, 10).index_add(0, samples.index.flatten(), posteriors)
    torch.testing.assert_close(pooled_gradient(logits, samples, sigma)[1], expected)


@pytest.mark.parametrize("shuffled", [False, True])
def test_long_sums_teach_the_pool_unless_their_targets_are_shuffled(shuffled):
    torch.manual_seed(0)
    labels, sigma, network = torch.arange(3000) % 3, tasks.sum_of(60, classes=3), torch.nn.Linear(3, 3)
    data = LabelledImages(torch.eye(3)[labels] + 0.1 * torch.randn(3000, 3), labels)
    settings = Settings(task="sum", size=60, samples=250, seed=0, epochs=8, learning_rate=0.05, shuffled=shuffled)
    train_pooled(network, _deal(data, sigma, settings)[0], sigma, settings, step=6, seed=0)
    assert ((predict(network, data.images).argmax(1) == labels).double().mean() > 0.95) != shuffled


def test_an_addition_cannot_be_pooled():
    with pytest.raises(ValueError, match="sums only"):
        Settings(task="addition", size=3, seed=0, epochs=1, pooled_step=6)


def test_a_student_and_its_labels_are_measured(tmp_path):
    sizes = {"samples": 64, "epochs": 1, "test_images": 100, "test_samples": 10, "student_epochs": [1, 1]}
    student = run(Settings(task="sum", size=1, seed=0, **sizes), Cache(tmp_path)).measurements["student"]
    assert student["labels"] == [{"right": 1, "explained": 1}] * 2, "the sum of one digit is its label"
    assert [(each["task"], each["size"]) for each in student["results"]] == [("sum", 1)]
