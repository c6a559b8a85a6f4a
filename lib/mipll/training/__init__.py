"""One training loop for every task and loss."""

from mipll.training.asking import spread_labels, suggest_labels
from mipll.training.distilling import distil
from mipll.training.evaluation import evaluate, predict
from mipll.training.fusing import fused
from mipll.training.inference import infer_labels
from mipll.training.objectives import BagObjective, Objective, SupervisedObjective, WeakObjective
from mipll.training.trainer import NonFiniteLossError, Schedule, train

__all__ = [
    "BagObjective",
    "NonFiniteLossError",
    "Objective",
    "Schedule",
    "SupervisedObjective",
    "WeakObjective",
    "distil",
    "evaluate",
    "fused",
    "infer_labels",
    "predict",
    "spread_labels",
    "suggest_labels",
    "train",
]
