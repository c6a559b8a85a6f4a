import math
from itertools import product

import pytest
import torch

from mipll import Transition, tasks, theory
from mipll.losses.unbiased import unbiased_loss
from mipll.transitions.reordered import Reordered


def test_its_mean_over_the_weak_labels_is_the_supervised_loss():
    sigma, ratios = Transition.from_function(lambda a, b: a + b, [3, 2]), [[0.2, 0.3, 0.5], [0.1, 0.9]]
    inverses = [theory.position_matrix(sigma, ratios, position=k).left_inverse() for k in range(2)]
    labels = torch.tensor(list(product(range(3), range(2))))
    chances = torch.tensor([math.prod(pair) for pair in product(*ratios)], dtype=torch.float64)
    # One image for each class, so a position's logits depend on its own label alone.
    generator = torch.Generator().manual_seed(0)
    logits = [torch.randn(c, c, generator=generator).double()[labels[:, k]] for k, c in enumerate(sigma.classes)]
    supervised = sum(torch.nn.functional.cross_entropy(logits[k], labels[:, k], reduction="none") for k in range(2))
    losses = unbiased_loss(logits, sigma.apply(labels), sigma, inverses=inverses)
    assert (chances @ losses).item() == pytest.approx((chances @ supervised).item())


def test_it_is_the_same_where_the_compiler_reorders_the_positions():
    classes, pairs = [2, 3, 4, 3, 3, 4, 2, 3], [(first, first + 4) for first in range(4)]
    reordered = Transition.from_constraints([(pair, int.__le__) for pair in pairs], classes)
    plain = Transition.from_function(lambda *labels: all(labels[a] <= labels[b] for a, b in pairs), classes)
    assert isinstance(reordered, Reordered)
    generator = torch.Generator().manual_seed(0)
    logits = [torch.randn(2, count, generator=generator) for count in classes]
    inverses = [torch.randn(count, 2, generator=generator) for count in classes]
    torch.testing.assert_close(
        *(unbiased_loss(logits, sigma.encode([False, True]), sigma, inverses=inverses) for sigma in (reordered, plain))
    )


def test_the_inverses_must_fit_sigma():
    with pytest.raises(ValueError, match="one matrix per position"):
        unbiased_loss(torch.zeros(1, 2, 2), torch.tensor([0]), tasks.xor_of(2), inverses=[torch.eye(2)])
