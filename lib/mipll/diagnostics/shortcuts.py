"""What a trained model's own predictions say about reasoning shortcuts."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mipll import theory
from mipll.diagnostics.learnability import describe_naming
from mipll.io.cells import listed
from mipll.transitions import TooLargeError, Transition
from mipll.transitions.positions import Names

SHOWN = 3


def review_predictions(
    sigma: Transition, names: Names, predicted: Tensor, targets: Tensor, known: Tensor | None = None
) -> dict[str, Any]:
    """Test [samples, arity] predicted labels for dependence, and find other namings that give the same results.

    `targets` are the samples' targets or observations, and `known` their known labels or -1. A class keeps its name
    if the model gets one of those right. The result is plain data, in which None means "not checked".
    Its `warnings` and `notes` are sentences for the user.
    """
    predicted, targets = predicted.cpu(), targets.cpu()
    review: dict[str, Any] = dict.fromkeys(["independent", "namings", "other_namings", "not_identified"])
    review |= {"warnings": [], "notes": []}
    if known is not None:
        if wrong := int(((known >= 0) & (known != predicted)).sum()):
            review["warnings"].append(
                f"The model gets {wrong:,} of the {int((known >= 0).sum()):,} known labels wrong. "
                "Check them, or train longer."
            )
        known = known.masked_fill(known != predicted, -1)
    try:
        verdict = theory.independence(sigma, predicted)
    except ValueError as error:
        review["notes"].append(f"The predictions were not tested for dependence, since {error}.")
    else:
        review["independent"] = verdict.holds
        if not verdict:
            review["warnings"].append(
                f"The predicted labels depend on each other or on their position: {verdict.reason} The guarantees of "
                "`mipll check` and `mipll audit` assume that they do not. The model may be right about σ and wrong "
                "about the labels: check it on a few labelled inputs of each class."
            )
    support = _support(sigma, predicted, targets, trim=review["independent"] is False)
    try:
        if len(support):
            _add_namings(review, theory.shortcuts(sigma, support, labelled=known), names)
        else:
            review["notes"].append("Relabellings of the classes were not looked for, since no result is right.")
    except TooLargeError as error:
        review["notes"].append(f"Relabellings of the classes were not counted, since {error}.")
    return review


def _support(sigma: Transition, predicted: Tensor, targets: Tensor, *, trim: bool) -> np.ndarray:
    """Return the predicted vectors that explain their sample. A misread one would rule out namings that are open."""
    results = sigma.apply(predicted)
    right = results >= 0 if targets.ndim == 2 else results == targets
    if targets.ndim == 2:
        explained = targets[right].gather(1, sigma.indices(results[right])[:, None])[:, 0] > 0
        right = right.masked_scatter(right, explained)
    vectors, counts = np.unique(predicted[right].numpy(), axis=0, return_counts=True)
    if not trim or not len(vectors):
        return vectors
    # Errors can also cancel. So leave out the rarest vectors, while together they are fewer than the errors seen.
    sizes, repeats = np.unique(counts, return_counts=True)
    rare = sizes[:-1][np.cumsum(sizes * repeats)[:-1] <= int(torch.count_nonzero(~right))]
    return vectors[~np.isin(counts, rare)]


def _add_namings(review: dict[str, Any], found: theory.Shortcuts, names: Names) -> None:
    several = len(names) > 1
    identified = found.identified if several else (found.identified,)
    others = [naming if several else (naming,) for naming in found.examples[1:]]
    open_classes = [
        name + f" of classifier {owner}" * several
        for owner, group in enumerate(names)
        for label, name in enumerate(group)
        if label not in identified[owner]
    ]
    review["namings"], review["not_identified"] = found.count, open_classes
    review["other_namings"] = [
        [[group[label] for label in part] for group, part in zip(names, naming, strict=True)] for naming in others
    ]
    if not others:
        review["notes"].append("No relabelling of the classes that the model predicts gives the same results.")
        return
    count = f"{found.count - 1:,}" if found.count < 10**9 else "Over a billion"
    review["warnings"].append(
        f"{count} "
        f"{'relabellings of the classes explain' if found.count > 2 else 'relabelling of the classes explains'} "
        f"the results just as well, so the weak labels do not identify the classes {listed(open_classes)}. The model "
        f"could read {'; or '.join(describe_naming(naming, names) for naming in others[:SHOWN])}. "
        "A class that it never predicts rightly can take any name, and may be merged into another. "
        "`mipll suggest` picks a few inputs whose labels would settle it."
    )
