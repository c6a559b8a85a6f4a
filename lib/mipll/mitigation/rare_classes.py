"""Ways to give rare classes more training signal, none of which needs the hidden label ratios."""

import torch
from torch import Tensor

from mipll.transitions import Transition
from mipll.transitions.positions import positions_by_classifier
from mipll.validation import with_doubles

_TINY = 1e-8
_CONTEXTS = 32
_MOST_ENTRIES = 50_000_000


def oversampling_weights(targets: Tensor, *, power: float = 0.5, labels: Tensor | None = None) -> Tensor:
    """Return each sample's chance of being drawn, in proportion to its target's count^-power.

    At power 0 all samples are equally likely, and at 1 all observed targets are. Equal rows of evidence count as one
    target. A sample with known `labels`, which are [samples, arity] with -1 where hidden, is counted with those that
    have the same known classes, so that a handful of labels is seen often.

    >>> oversampling_weights(torch.tensor([7, 9, 9, 9, 9])) * 6
    tensor([2., 1., 1., 1., 1.], dtype=torch.float64)
    """
    if not isinstance(targets, Tensor) or targets.ndim not in (1 + targets.is_floating_point(), 2) or not len(targets):
        raise ValueError("targets must be a non-empty tensor of shape [samples] from sigma.encode(values), or evidence")
    if not 0 <= power <= 1:
        raise ValueError(f"power must be from 0 to 1, not {power}")
    groups = targets.unique(return_inverse=True, dim=0 if targets.ndim == 2 else None)[1]
    if labels is not None:
        known = labels.sort(1).values.unique(return_inverse=True, dim=0)[1]
        groups = torch.where((labels >= 0).any(1), len(targets) + known, groups)
    weights = with_doubles(groups.bincount()[groups]).double() ** -power
    return weights / weights.sum()


def view_information(first: Tensor, second: Tensor) -> Tensor:
    """Return the mutual information, in nats, between the classes predicted for two views of the same instance.

    It is H(class) - H(class | the other view's class), so it is large when every class is in use and the views agree.
    Maximising it splits a lump of classes that σ does not tell apart along the data's own clusters. Reference:
    invariant information clustering, Ji, Henriques and Vedaldi, ICCV 2019.

    Args:
        first: Logits of shape [instances, classes].
        second: Logits of the same instances, augmented afresh.

    >>> sure = 100 * torch.eye(4)
    >>> view_information(sure, sure).exp().round(decimals=3)
    tensor(4.)
    """
    if first.ndim != 2 or first.shape != second.shape:
        raise ValueError(f"both views need shape [instances, classes], not {list(first.shape)}, {list(second.shape)}")
    joint = first.softmax(1).T @ second.softmax(1) / len(first)
    joint = (joint + joint.T) / 2 + _TINY
    return 2 * torch.special.entr(joint.sum(1)).sum() - torch.special.entr(joint).sum()


def spare_classes(sigma: Transition, targets: Tensor, *, labels: Tensor | None = None) -> list[Tensor] | None:
    """Return, for each classifier, a mask of the classes that no sample calls for; or None if σ is too large to test.

    A class is spare if it is no known label, and another explains every observed result as well, and some better,
    whatever the other positions hold. Under max, those are the classes below the least result. Choosing among them can
    only be a guess. "Whatever" is tested on 32 random contexts.

    >>> from mipll import tasks
    >>> spare_classes(tasks.max_of(2, classes=4), torch.tensor([2, 3]))
    [tensor([ True,  True, False, False])]
    """
    seen = targets.cpu().unique(dim=0).repeat_interleave(_CONTEXTS, 0)
    if len(seen) * sigma.arity * max(sigma.classes) ** 2 > _MOST_ENTRIES:
        return None
    # Checked as they were given, so that a faulty target is named by its own sample.
    sigma.log_probability([torch.zeros(len(targets), count) for count in sigma.classes], targets.cpu())
    generator = torch.Generator().manual_seed(0)
    logits = [
        (2 * torch.randn(len(seen), count, generator=generator).double()).log_softmax(1) for count in sigma.classes
    ]
    fits = [after / before.exp() for after, before in zip(sigma.posterior(logits, seen), logits, strict=True)]
    masks = []
    for group in positions_by_classifier(sigma):
        fit = torch.cat([fits[at] for at in group])  # in proportion to P(result | this class here)
        no_worse = torch.stack([(fit >= column[:, None] * (1 - 1e-9)).all(0) for column in fit.T])
        spare = (no_worse & ~no_worse.T).any(1)
        if labels is not None:
            known = labels[:, group].cpu()
            spare[known[known >= 0]] = False
        masks.append(spare)
    return masks
