import signal

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
torch.set_num_threads(1)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts background jobs with it ignored.


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def linear(monkeypatch):
    """Leave the estimators only their quickest learner."""
    from mipll.estimators import fitting

    learners = fitting._default_learners
    monkeypatch.setattr(fitting, "_default_learners", lambda *given: [{"linear": learners(*given)[0]["linear"]}])
    monkeypatch.setattr(fitting, "with_whole_bags", lambda fit, *_: fit)


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
