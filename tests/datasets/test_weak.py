from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from mipll import Transition, tasks
from mipll.datasets import LabelledImages, draw, imbalanced_ratios, random_affine

LABELS = torch.randperm(200, generator=torch.Generator().manual_seed(0)) % 10
DATA = LabelledImages(torch.stack([LABELS, torch.arange(200)], 1).float(), LABELS)  # an "image" shows its label


def test_images_hidden_labels_and_targets_agree():
    sigma = tasks.sum_of(3)
    samples, hidden = draw(DATA, sigma, 500, seed=0)
    assert torch.equal(samples.images[samples.index][..., 0].long(), hidden)
    assert sigma.decode(samples.targets) == hidden.sum(1).tolist()
    assert (samples.images[:, 1].diff() > 0).all(), "the pool's order must not follow the labels"


def test_the_seed_fixes_the_samples():
    first, again, other = (draw(DATA, tasks.max_of(2), 50, seed=seed)[0] for seed in (1, 1, 2))
    assert torch.equal(first.images[first.index], again.images[again.index])
    assert not torch.equal(first.targets, other.targets)


def test_labels_follow_the_imbalance():
    ratios = imbalanced_ratios(10, 15)
    assert (ratios[-1] / ratios[0]).item() == pytest.approx(15)
    hidden = draw(DATA, tasks.max_of(2), 20_000, seed=0, ratios=ratios)[1]
    torch.testing.assert_close(hidden.flatten().bincount().double() / 40_000, ratios, atol=0.01, rtol=0)


def test_undefined_vectors_are_never_drawn_and_classes_can_be_mapped():
    sigma = Transition.from_function(lambda a, b: a // b if b else None, [4, 2])
    samples, hidden = draw(DATA, sigma, 100, seed=0, data_classes=[range(4), [8, 9]])
    assert (hidden[:, 1] == 1).all()
    assert (samples.images[samples.index][:, 1, 0] == 9).all()


def test_an_epoch_visits_each_sample_once_unless_weighted():
    samples = draw(DATA, tasks.sum_of(2), 70, seed=0)[0]
    batches = list(samples.batches(32, torch.Generator()))
    assert sorted(torch.cat([batch.rows for batch in batches]).tolist()) == list(range(70))
    assert all(torch.equal(batch.inputs[..., 0].sum(1).long(), batch.targets) for batch in batches)
    weighted = replace(samples, weights=torch.eye(70)[5])
    assert all((batch.rows == 5).all() for batch in weighted.batches(32, torch.Generator()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: draw(DATA, tasks.sum_of(2, classes=11), 99, seed=0), "no image of it"),
        (lambda: draw(DATA, tasks.sum_of(2), 0, seed=0), "samples"),
        (lambda: draw(DATA, tasks.sum_of(2), 9, seed=0, ratios=[0.5, 0.5]), "10 classes"),
        (lambda: imbalanced_ratios(10, 0), "at least 1"),
    ],
)
def test_bad_settings_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@given(st.tuples(*(st.integers(1, most) for most in (4, 3, 20, 20))), st.floats(0, 2))
def test_the_warping_kernel_matches_torch_at_any_shape(shape, shift):
    images = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    fast, stock = (
        random_affine(each, torch.Generator().manual_seed(1), degrees=180, scale=0.5, shift=shift)
        for each in (images, images.double())
    )
    torch.testing.assert_close(fast, stock.float(), atol=1e-4, rtol=0)


def test_augmentation_matches_torchs_own_affine_grid():
    images = torch.rand(5, 1, 28, 28)
    turn, _, right, down = torch.rand(4, 5, generator=torch.Generator().manual_seed(3)) * 2 - 1
    cosine, sine = (turn * torch.pi / 6).cos(), (turn * torch.pi / 6).sin()
    maps = torch.stack([cosine, -sine, 0.2 * right, sine, cosine, 0.2 * down], 1).view(5, 2, 3)
    grids = functional.affine_grid(maps, list(images.shape), align_corners=False)
    moved = random_affine(images, torch.Generator().manual_seed(3), degrees=30, scale=0, shift=0.1)
    torch.testing.assert_close(moved, functional.grid_sample(images, grids, align_corners=False))
