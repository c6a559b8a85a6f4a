import pytest
import torch

from mipll.datasets import LabelledImages
from mipll.experiments.benchmarks import Benchmark
from mipll.experiments.runner import run_grid
from mipll.grids import Grid
from mipll.models import LeNet
from mipll.tasks import max_of

pytestmark = pytest.mark.cuda


class OnlyOnCuda(LeNet):
    def forward(self, images):
        assert images.is_cuda
        return super().forward(images)


def noise(arity):
    images = torch.randint(256, (400, 1, 28, 28), dtype=torch.uint8, generator=torch.Generator())
    data = LabelledImages(images, torch.arange(400) % 3)
    return Benchmark(max_of(arity, classes=3), data, data, OnlyOnCuda)


def test_the_mitigation_experiment_never_leaves_the_device_and_a_seed_fixes_its_records(tmp_path):
    sizes = {"samples": 128, "epochs": 2, "validation_samples": 32, "test_samples": 100, "examples": 20}
    grid = Grid(
        name="grid",
        experiment="imbalance",
        settings={"benchmark": f"{__file__}:noise", "arity": 2, "seed": 0, **sizes},
        vary={"training": ["recommended", "RECORDS(top-1)", "LP(ALG1)", "projection(none)", "supervised"]},
    )
    first, again = (run_grid(grid, tmp_path / name, jobs=1, device="cuda") for name in ("first", "again"))
    assert {record.device for record in first} == {torch.cuda.get_device_name()}
    assert [record.measurements for record in first] == [record.measurements for record in again]
