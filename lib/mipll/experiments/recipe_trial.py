"""A candidate for the recommended recipe, judged on weak validation labels alone. It never draws the test set."""

from dataclasses import dataclass

import torch

from mipll.experiments.benchmarks import data_checksum
from mipll.experiments.cache import Cache
from mipll.experiments.methods import BenchmarkRun, Training
from mipll.records import Outcome
from mipll.training import predict

__all__ = ["Settings", "data_checksum", "run"]


@dataclass(frozen=True, kw_only=True)
class Settings(Training):
    """A `Training`, and the number of validation samples. Many are needed for the rare targets to appear."""

    validation_samples: int = 1_000_000


def run(settings: Settings, cache: Cache) -> Outcome:
    """Count, for each target, the validation samples that have it and those whose predicted labels give it."""
    trial = BenchmarkRun(settings, cache)
    validation, sigma = trial.draw("validation", settings.validation_samples).samples, trial.sigma
    labels = predict(trial.trained().networks[0], validation.images).argmax(1)
    right, results = sigma.apply(labels[validation.index]) == validation.targets, sigma.indices(validation.targets)
    measurements = {
        "total_epochs": trial.total_epochs,
        "target_counts": torch.bincount(results, minlength=len(sigma.values)),
        "target_hits": torch.bincount(results[right], minlength=len(sigma.values)),
    }
    return Outcome(measurements, trial.benchmark.checksum)
