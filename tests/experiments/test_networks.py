import pytest
import torch

from mipll.experiments.networks import resnet18, small_convnet, symbol_net


@pytest.mark.parametrize(
    ("build", "shape", "parameters"),
    [(symbol_net, (1, 45, 45), 3_985_549), (resnet18, (3, 32, 32), 11_173_962), (small_convnet, (3, 32, 32), 73_722)],
)
def test_has_its_known_size_and_ends_in_its_head(build, shape, parameters):
    network, inputs = build().eval(), torch.rand(2, *shape)
    assert sum(weights.numel() for weights in network.parameters()) == parameters
    torch.testing.assert_close(network(inputs), network.head(network.features(inputs)))
