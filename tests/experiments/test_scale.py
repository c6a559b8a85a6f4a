import torch

from mipll import tasks
from mipll.datasets import LabelledImages
from mipll.experiments.scale import Settings, _deal

DATA = LabelledImages(torch.zeros(60, 1), torch.arange(60) % 10)


def test_an_addition_uses_each_image_once():
    sigma = tasks.addition_of(3)
    samples, hidden = _deal(DATA, sigma, Settings(task="addition", size=3, seed=0, epochs=1))
    assert sorted(samples.index.flatten().tolist()) == list(range(60))
    assert sigma.decode(samples.targets) == (hidden @ torch.tensor([100, 10, 1] * 2)).tolist()


def test_sums_reuse_the_images_evenly():
    samples, _ = _deal(DATA, tasks.sum_of(4), Settings(task="sum", size=4, samples=50, seed=0, epochs=1))
    assert set(samples.index.flatten().bincount().tolist()) == {3, 4}
