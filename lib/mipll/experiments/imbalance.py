"""One training method on one benchmark, tested alone, with logit adjustment and with CAROT."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from mipll.experiments import own
from mipll.experiments.benchmarks import data_checksum
from mipll.experiments.cache import Cache
from mipll.experiments.methods import BenchmarkRun, Training
from mipll.mitigation import adjust_logits, carot, tune_carot, tune_logit_adjustment
from mipll.records import Outcome
from mipll.training.evaluation import class_scores, evaluate, sample_logits

__all__ = ["Settings", "data_checksum", "run"]


@dataclass(frozen=True, kw_only=True)
class Settings(Training):
    """A `Training`, and:

    Attributes:
        validation_samples: The weakly labelled samples that choose the test-time methods' settings.
        test_samples: Drawn from the test images with the training distribution. Accuracy is over their instances.
        carot_batch: If given, also test CAROT on this many rows at a time, as the paper's code does.
        examples: How many test instances to keep, with their logits, for a figure.
    """

    validation_samples: int = 256
    test_samples: int = 10_000
    carot_batch: int | None = None
    examples: int = 0


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure `tests`: for each test-time method, the settings that it chose and the accuracies that it reached.

    `training_partial_accuracy` is the share of the training samples whose result the network gets right.
    """
    one = BenchmarkRun(settings, cache)
    model, sigma = one.trained(), one.sigma
    validation = one.draw("validation", settings.validation_samples).samples
    weak = (sample_logits(model, validation, sigma), validation.targets, sigma)
    test, hidden = one.draw("test", settings.test_samples)
    logits, labels = torch.stack(sample_logits(model, test, sigma), dim=1).flatten(0, 1).double(), hidden.flatten()

    def measure(name: str, scores: Tensor, chosen: dict[str, float]) -> dict[str, Any]:
        measured = class_scores(scores.argmax(1), labels, sigma.classes[0])
        del measured["confusion"]
        return {"test_time": name, "chosen": chosen, **measured}

    chosen: Any = tune_logit_adjustment(*weak, one.estimate["ratios"])
    tests = [
        measure("none", logits, {}),
        measure("LA", adjust_logits(logits, one.estimate["ratios"], **chosen), chosen),
    ]
    for name, ratios in (("CAROT", one.estimate["ratios"]), ("CAROT(true)", one.true_ratios)):
        chosen = tune_carot(*weak, ratios)
        tests.append(measure(name, carot(logits.softmax(1), ratios, **chosen), chosen))
        if settings.carot_batch and name == "CAROT":
            parts = [carot(rows.softmax(1), ratios, **chosen) for rows in logits.split(settings.carot_batch)]
            tests.append(measure(f"CAROT({settings.carot_batch} rows)", torch.cat(parts), chosen))

    measurements = {
        "network": own.split(settings.network)[0] if settings.network else one.benchmark.network_name,
        "total_epochs": one.total_epochs,
        "tests": tests,
        "training_partial_accuracy": evaluate(model, one.samples, sigma=sigma)["partial_accuracy"],
        "true_ratios": one.true_ratios,
        "estimated_ratios": one.estimate["ratios"],
        "identifiable": one.estimate["identifiable"],
        "example_logits": logits[: settings.examples].round(decimals=2),
        "example_labels": labels[: settings.examples],
    }
    return Outcome(measurements, one.benchmark.checksum)
