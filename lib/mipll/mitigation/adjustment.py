"""Logit adjustment, and the choice of a test-time method's settings from weak labels."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mipll.mitigation.observations import Observations
from mipll.mitigation.transport import carot
from mipll.transitions import Transition
from mipll.transitions.batches import Scores, check_logits
from mipll.transitions.positions import (
    log_probabilities_by_position,
    positions_by_classifier,
    ratios_by_classifier,
)
from mipll.validation import as_probabilities, as_ratios


def adjust_logits(logits: Tensor, ratios: ArrayLike | Tensor, tau: float = 1.0) -> Tensor:
    """Return logits - τ log r, which favours the rare classes (Menon et al., ICLR 2021).

    At τ = 1 this turns a calibrated classifier into the best one for the mean accuracy per class. The formula would
    make a class with r = 0 win everywhere, so it counts as a class of average size.

    Args:
        logits: Scores or log-probabilities of shape [..., classes].
        ratios: r, of shape [classes].
        tau: The strength, from 0 up.

    >>> adjust_logits(torch.tensor([[0.6, 0.4]]).log(), [0.9, 0.1]).softmax(1)
    tensor([[0.1429, 0.8571]])
    """
    if not isinstance(logits, Tensor) or not logits.is_floating_point() or not logits.ndim:
        raise ValueError("logits must be a float tensor of shape [..., classes]")
    shares = as_ratios(ratios, logits.shape[-1])
    check_logits(logits, "logits")
    if not 0 <= tau < math.inf:
        raise ValueError(f"tau must be finite and at least 0, not {tau}")
    return logits - (tau * shares.where(shares > 0, 1 / len(shares)).log()).to(logits.dtype).to(logits.device)


def plausible_ratios(probabilities: ArrayLike | Tensor, lower: ArrayLike | Tensor, upper: ArrayLike | Tensor) -> Tensor:
    """Return the scores' own class shares, moved only as far as intervals on the true ratios demand.

    Give these to `carot` in place of estimated ratios, whose noise would be pressed onto scores that were right. A
    class is moved only if both its mean probability and its share of the predicted labels lie on one side of its
    interval, by more than the rows' own sampling error. A calibrated model has the first right, and an accurate one
    the second.

    Args:
        probabilities: Of shape [rows, classes], for a fair sample of the data.
        lower: The lower ends of the intervals from `estimate_ratios`, of shape [classes].
        upper: Their upper ends.

    >>> plausible_ratios([[0.8, 0.2], [0.4, 0.6]] * 50, [0.0, 0.3], [0.7, 1.0]).float()
    tensor([0.6000, 0.4000])
    """
    scores = as_probabilities(probabilities).detach().cpu()
    rows, classes = scores.shape
    lower, upper = (torch.as_tensor(end, dtype=torch.float64, device="cpu") for end in (lower, upper))
    if not lower.shape == upper.shape == (classes,) or not ((lower >= 0) & (lower <= upper) & (upper > 0)).all():
        raise ValueError(f"lower and upper must be the ends of {classes} intervals, which reach above 0")
    if not rows:
        raise ValueError("probabilities must hold at least one row")
    soft, hard = scores.mean(0).double(), scores.argmax(1).bincount(minlength=classes).double() / rows
    # The square root of a share has a standard error of at most 1 / (2 √rows).
    lower, upper = (lower.sqrt() - rows**-0.5).clamp(min=0) ** 2, (upper.sqrt() + rows**-0.5) ** 2
    most, least = torch.maximum(soft, hard), torch.minimum(soft, hard)
    factors = torch.where(most < lower, lower / most, 1) * torch.where(least > upper, upper / least, 1)
    moved = (soft * factors).nan_to_num(0)
    return moved / moved.sum()


def tune_logit_adjustment(
    logits: Scores,
    targets: Tensor,
    sigma: Transition,
    ratios: Any,
    *,
    labels: Any = None,
    taus: Sequence[float] = (0.0, 0.01, 0.1, 0.25, 0.5, 1.0, 2.0),
) -> dict[str, float]:
    """Return the `tau` for `adjust_logits` that gets most validation targets right. The first wins a tie.

    Args:
        logits: Scores of weakly labelled validation samples, of shape [samples, arity, classes].
        targets: Their encoded targets, or observations from `sigma.observe`. A prediction then earns the likelihood
            of its result, as a share of the sample's largest. No hidden label is needed.
        sigma: The transition that produced them.
        ratios: The hidden label ratios, as `estimate_ratios` returns them.
        labels: Known labels of shape [samples, arity], with -1 where hidden. A prediction must agree with them too.
        taus: The values to try.
    """
    return _choose(adjust_logits, [{"tau": tau} for tau in taus], logits, targets, sigma, ratios, labels)


def tune_carot(
    logits: Scores,
    targets: Tensor,
    sigma: Transition,
    ratios: Any,
    *,
    labels: Any = None,
    taus: Sequence[float] = (0.0, 0.01, 0.1, 1.0, 10.0, 100.0),
    etas: Sequence[float] = (1.0, 0.1, 0.01, 10.0),
) -> dict[str, float]:
    """Return the `tau` and `eta` for `carot` that get most validation targets right. The first pair wins a tie.

    The arguments are those of `tune_logit_adjustment`. τ = 0 comes first, so CAROT acts only where that helps.

    >>> from mipll import tasks
    >>> biased = torch.tensor([[[0.4, 0.6], [0.3, 0.7]], [[0.1, 0.9], [0.1, 0.9]]]).log()
    >>> tune_carot(biased, torch.tensor([0, 1]), tasks.max_of(2, classes=2), [0.5, 0.5])
    {'tau': 10.0, 'eta': 1.0}
    """

    def adjust(log_probabilities: Tensor, shares: Tensor, **settings: Any) -> Tensor:
        return carot(log_probabilities.exp(), shares, **settings)

    candidates = [{"tau": tau, "eta": eta} for tau, eta in product(taus, etas)]
    return _choose(adjust, candidates, logits, targets, sigma, ratios, labels)


def _choose(
    adjust: Callable[..., Tensor],
    candidates: list[dict[str, float]],
    logits: Scores,
    targets: Tensor,
    sigma: Transition,
    ratios: Any,
    labels: Any,
) -> dict[str, float]:
    positions = log_probabilities_by_position(logits, sigma)
    if not candidates:
        raise ValueError("there are no settings to choose from")
    seen = Observations.checked(sigma, targets, labels, len(positions[0]))
    groups = list(zip(positions_by_classifier(sigma), ratios_by_classifier(sigma, ratios), strict=True))

    def correct(settings: dict[str, float]) -> float:
        predicted = torch.empty(len(positions[0]), sigma.arity, dtype=torch.long)
        for group, shares in groups:
            adjusted = adjust(torch.cat([positions[at] for at in group]), shares, **settings)
            predicted[:, group] = adjusted.argmax(1).view(len(group), -1).T.cpu()
        return float(seen.agreement(predicted).sum())

    return max(candidates, key=correct)
