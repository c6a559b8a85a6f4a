"""The first step of every loss."""

from torch import Tensor

from mipll.transitions import Transition
from mipll.transitions.batches import Scores, to_final, to_weights


def prepare(logits: Scores, targets: Tensor, sigma: Transition) -> tuple[Tensor, Tensor]:
    """Return log-probabilities [arity, classes, batch] and the targets' log-weights [values, batch]."""
    log_probabilities = to_weights(logits, sigma.classes).log_softmax(1)
    return log_probabilities, to_final(targets, log_probabilities, len(sigma.values))


def prepare_exact(logits: Scores, targets: Tensor, sigma: Transition) -> tuple[Tensor, Tensor]:
    """Like `prepare`, for a loss that is defined for one observed result and not for evidence."""
    prepared = prepare(logits, targets, sigma)
    if targets.ndim != 1:
        raise ValueError("this loss needs one target per sample; for evidence use semantic_loss or em_loss")
    return prepared
