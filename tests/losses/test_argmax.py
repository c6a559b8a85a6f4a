import torch
from hypothesis import given
from scipy.optimize import brentq

from mipll.losses import spigot_loss, straight_through_loss
from tests.enumeration import cases


def slopes(case):
    """Return the argmax vector, and ∂L/∂z: -1 for each label that would make the vector a proof."""
    chosen = tuple(int(position.argmax()) for position in case.logits)
    return chosen, [
        torch.tensor([-float((*chosen[:i], label, *chosen[i + 1 :]) in case.proofs) for label in range(count)]).double()
        for i, count in enumerate(case.sigma.classes)
    ]


def project(point):
    return (point - brentq(lambda shift: (point - shift).relu().sum().item() - 1, -5, 5)).relu()


@given(cases())
def test_straight_through_passes_the_slope_through_the_softmax(case):
    chosen, slope = slopes(case)
    loss = straight_through_loss(case.logits, case.targets, case.sigma)
    linear = sum(position.softmax(1) @ direction for position, direction in zip(case.logits, slope, strict=True))
    assert loss.item() == (chosen not in case.proofs)
    torch.testing.assert_close(case.gradient(loss), case.gradient(linear))


@given(cases())
def test_spigot_passes_the_projected_step(case):
    chosen, slope = slopes(case)
    loss = spigot_loss(case.logits, case.targets, case.sigma, step_size=0.7)
    corners = [torch.eye(count).double()[label] for label, count in zip(chosen, case.sigma.classes, strict=True)]
    expected = [corner - project(corner - 0.7 * direction) for corner, direction in zip(corners, slope, strict=True)]
    assert loss.item() == (chosen not in case.proofs)
    torch.testing.assert_close(case.gradient(loss)[0], torch.cat(expected))
