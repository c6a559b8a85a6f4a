"""Networks."""

from mipll.models.lenet import LeNet
from mipll.models.positions import PerPosition

__all__ = ["LeNet", "PerPosition"]
