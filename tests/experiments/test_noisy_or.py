import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mipll import semantic_loss, tasks
from mipll.experiments.noisy_or import noisy_or_loss
from mipll.tasks.hierarchy import CIFAR10_CLASSES

SIGMA = tasks.smallest_parent()
SUBTREES = {
    "pet": ("cat", "dog"),
    "mammal": ("cat dog", "deer horse"),
    "animal": ("cat dog deer horse", "bird frog"),
    "entity": ("automobile truck airplane ship", "cat dog deer horse bird frog"),
}


@given(st.integers(0, 1000), st.sampled_from(list(SUBTREES)))
def test_it_is_the_formula_over_the_parents_two_subtrees(seed, parent):
    logits = 3 * torch.randn(1, 2, 10, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    (a1, b1), (a2, b2) = (
        [1 - math.prod(1 - p[CIFAR10_CLASSES.index(name)] for name in tree.split()) for tree in SUBTREES[parent]]
        for p in logits[0].softmax(1).tolist()
    )
    expected = -math.log(1 - (1 - a1 * b2) * (1 - b1 * a2))
    assert noisy_or_loss(logits, SIGMA.encode([parent]), SIGMA).item() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("scale", [1, 40])
def test_equal_classes_cost_their_cross_entropy_with_finite_gradients(scale):
    logits = (scale * torch.randn(10, 2, 10, generator=torch.Generator().manual_seed(0))).requires_grad_()
    targets = SIGMA.encode(CIFAR10_CLASSES)
    losses = noisy_or_loss(logits, targets, SIGMA)
    torch.testing.assert_close(losses, semantic_loss(logits, targets, SIGMA))
    assert torch.autograd.grad(losses.sum(), logits)[0].isfinite().all()


def test_more_than_two_positions_are_refused():
    with pytest.raises(ValueError, match="two positions"):
        noisy_or_loss(torch.zeros(1, 3, 10), torch.tensor([1]), tasks.max_of(3))
