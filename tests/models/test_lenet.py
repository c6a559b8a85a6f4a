import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from mipll import Transition
from mipll.models import LeNet, PerPosition
from mipll.models.fused import convolve_pool_relu


@settings(max_examples=20)
@given(*(st.integers(1, most) for most in (35, 3, 3, 5, 9)))
def test_the_fused_kernel_matches_torch(count, channels, pairs, size, places):
    torch.manual_seed(0)
    convolution = nn.Conv2d(channels, 2 * pairs, size)
    images = torch.randn(count, channels, size + places, size + places, requires_grad=True)
    fused = convolve_pool_relu(images, convolution)
    stock = functional.max_pool2d(convolution(images), 2).relu().flatten(1)
    torch.testing.assert_close(fused, stock)
    inputs, upstream = [images, *convolution.parameters()], torch.randn_like(stock)
    gradients = [torch.autograd.grad(output, inputs, upstream) for output in (fused, stock)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_lenet_is_the_same_network_on_every_path(device):
    torch.manual_seed(0)
    network, images = LeNet(), functional.pad(torch.rand(20, 1, 12, 12), (8, 8, 8, 8))  # a blank border makes ties
    reference = copy.deepcopy(network).double()
    network.to(device)(images.to(device)).square().sum().backward()
    reference(images.double()).square().sum().backward()
    for ours, theirs in zip(network.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(ours.grad.cpu(), theirs.grad.float(), atol=1e-4, rtol=1e-2)


def test_a_nan_pixel_is_not_hidden():
    images = torch.zeros(2, 1, 28, 28)
    images[1, 0, 0, 0] = torch.nan
    assert LeNet()(images).isnan().any(1).tolist() == [False, True]


def test_lenet_refuses_other_shapes():
    with pytest.raises(ValueError, match="28"):
        LeNet()(torch.zeros(1, 3, 32, 32))


def test_each_position_is_read_by_its_classifier():
    networks, inputs = [nn.Linear(5, 3), nn.Linear(5, 2)], torch.randn(4, 3, 5)
    logits = PerPosition(Transition.from_function(max, [3, 2, 3]), networks)(inputs)
    torch.testing.assert_close(logits, [networks[owner](inputs[:, i]) for i, owner in enumerate([0, 1, 0])])
