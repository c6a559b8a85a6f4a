"""The networks of HWF and Smallest Parent. Like `LeNet`, each has `features` and a linear `head`."""

from collections import OrderedDict

from torch import nn

from mipll.extras import needing
from mipll.models import ConvNet


def symbol_net(classes: int = 13) -> nn.Module:
    """Return HWF's network (Li et al., ICML 2020), for [n, 1, 45, 45] images."""
    features = nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 64, 3, padding=1), nn.MaxPool2d(2)),
        *(nn.Dropout(0.25), nn.Flatten(), nn.Linear(64 * 22 * 22, 128), nn.ReLU(), nn.Dropout(0.5)),
    )
    return _with_head(features, 128, classes)


def resnet18(classes: int = 10) -> nn.Module:
    """Return an untrained ResNet-18 (He et al., CVPR 2016) whose stem keeps the size of [n, 3, 32, 32] images."""
    with needing("torchvision", "vision", "the paper's networks"):
        from torchvision import models

    features = models.resnet18()
    features.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
    features.maxpool, features.fc = nn.Identity(), nn.Identity()
    return _with_head(features, 512, classes)


def small_convnet(classes: int = 10) -> nn.Module:
    """Return a stand-in for ResNet-18 that a CPU can train, and that can still memorise a few thousand photos."""
    return ConvNet(classes, channels=3, width=16, stride=2)


def _with_head(features: nn.Module, width: int, classes: int) -> nn.Module:
    return nn.Sequential(OrderedDict(features=features, head=nn.Linear(width, classes)))
