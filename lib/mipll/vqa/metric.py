"""Recall@k, VQAR's metric."""

from torch import Tensor

from mipll.validation import with_doubles


def recall_at_k(scores: Tensor, answers: Tensor, *, k: int = 5) -> Tensor:
    """Return (answers among the k best-scored objects) / min(k, answers) for each query.

    Ties are broken at random, and the result is the exact expectation, so the order of the objects never matters.

    Args:
        scores: Shape [queries, objects].
        answers: Booleans of the same shape, with at least one answer per query.

    >>> import torch
    >>> recall_at_k(torch.tensor([[0.9, 0.0, 0.0, 0.0]]), torch.tensor([[False, True, False, False]]), k=2)
    tensor([0.3333], dtype=torch.float64)

    Reference: Huang et al., "Scallop", NeurIPS 2021.
    """
    if scores.shape != answers.shape:
        raise ValueError(f"The scores have shape {list(scores.shape)}, but the answers {list(answers.shape)}")
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    if scores.isnan().any():
        raise ValueError("A score is NaN")
    if not answers.any(dim=-1).all():
        raise ValueError("Recall is undefined for a query with no answer; drop such queries first")
    scores, answers = with_doubles(scores), with_doubles(answers)
    better = (scores[..., None, :] > scores[..., None]).sum(dim=-1)
    tied = (scores[..., None, :] == scores[..., None]).sum(dim=-1)
    chance_in_top = ((k - better).double() / tied).clamp(0, 1)
    return (chance_in_top * answers).sum(dim=-1) / answers.sum(dim=-1).clamp(max=k)
