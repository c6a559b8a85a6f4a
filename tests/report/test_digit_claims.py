import pandas as pd
import pytest

from mipll.report import load_published
from mipll.report.claims.digits import max2_imbalance, sum2_learnable


def runs(**last_epoch_by_loss):
    return pd.DataFrame(
        {"loss": loss, "seed": seed, "samples": 256, "history": [{"epoch": 100, **measured}]}
        for loss, measured in last_epoch_by_loss.items()
        for seed in range(3)
    )


@pytest.mark.parametrize(("accuracy", "verdict"), [(0.951, "reproduced"), (0.949, "not reproduced")])
def test_sum2_is_judged_on_the_weak_run(accuracy, verdict):
    assert sum2_learnable(runs(semantic={"accuracy": accuracy}, supervised={"accuracy": 1})).verdict == verdict


@pytest.mark.parametrize(
    ("low", "high", "verdict"), [(0.1, 0.9, "reproduced"), (0.8, 0.9, "partly"), (0.9, 0.8, "not reproduced")]
)
def test_max2_is_judged_on_the_papers_loss(low, high, verdict):
    measured = runs(top1_bce={"class_accuracy": [low] * 5 + [high] * 5}, semantic={"class_accuracy": [1] * 10})
    assert max2_imbalance(measured, load_published("max2_class_accuracy"), 256).verdict == verdict
