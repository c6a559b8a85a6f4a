"""Networks."""

from mipll.models.convnet import ConvNet
from mipll.models.lenet import LeNet
from mipll.models.positions import PerPosition

__all__ = ["ConvNet", "LeNet", "PerPosition"]
