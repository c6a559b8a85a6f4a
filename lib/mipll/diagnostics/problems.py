"""Samples of one σ and bags under a rule, in the one form that the ratios and the audit read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mipll.io.labels import BagLabels, read_labels
from mipll.mitigation.bag_likelihood import as_samples
from mipll.transitions import Aggregate, Transition
from mipll.transitions.positions import Names, as_names

_CHECKED_SIZE = 3
_NAMES_NO_CLASS = re.compile(
    r"|[syn]|targets?|labels?|results?|counts?|shares?|proportions?|.*[^\w -].*|\d+", re.IGNORECASE
)


@dataclass(frozen=True)
class Problem:
    """A σ with its targets, or a rule with one observation for each bag.

    Attributes:
        names: The classes as sentences call them.
        labels: Those of the labelled bags, if the data are bags. Small bags of one size still have a σ and targets.
    """

    sigma: Transition | Aggregate
    targets: Any
    names: Names
    labels: BagLabels | None = None
    unlabelled: int = 0

    @cached_property
    def transition(self) -> Transition:
        """σ, or the rule at a small size, on which the conditions of learnability are checked."""
        if isinstance(self.sigma, Transition):
            return self.sigma
        assert self.labels
        if self.sigma.definition.name in ("own", "fold", "function"):  # It may be defined for the bags' sizes alone.
            return self.sigma.at(int(self.labels.sizes.min()))
        return self.sigma.at(int(min(np.median(self.labels.sizes), _CHECKED_SIZE if self.sigma.classes <= 20 else 2)))

    def finished(self, result: dict[str, Any]) -> dict[str, Any]:
        """Add what only bags have. A class is listed as `mipll predict` names it, and `shown` as the sentences do."""
        if not self.labels:
            return result
        for row, name in zip(result["classes"], self.labels.classes, strict=True):
            row |= {"class": str(name), "shown": row["class"]}
        return result | {"rows": len(self.labels.bags), "unlabelled": self.unlabelled}


def as_problem(sigma: Transition | Aggregate | str, targets: Any, names: Sequence[Any] | None, bags: Any) -> Problem:
    if isinstance(sigma, Transition):
        if bags is not None:
            raise ValueError("a Transition reads whole samples, and takes no bags. For bags, give an Aggregate")
        return Problem(sigma, targets, as_names(names, sigma))
    if sigma == "candidates":
        raise ValueError("candidates do not say how they were chosen, so they have no audit or ratios")
    if bags is None and not isinstance(targets, BagLabels):
        raise ValueError("a rule for bags needs each row's bag as bags=")
    everything = read_labels(sigma, targets, bags, classes=names)
    if not len(everything.labelled):
        raise ValueError("no bag has a label")
    labels = _simplified(everything.of(everything.labelled)[1])
    posed: tuple[Any, Any] = as_samples(labels.rule, labels.sizes, labels.observations) or (
        labels.rule,
        labels.observations,
    )
    return Problem(posed[0], posed[1], (spoken_classes(labels),), labels, len(everything.ids) - len(labels.ids))


def _simplified(labels: BagLabels) -> BagLabels:
    """Counts that say only "none" or "some" are the rule `any`."""
    if labels.rule.definition.name != "sum" or len(labels.classes) != 2:
        return labels
    seen = []
    for each, size in zip(labels.observations, labels.sizes.tolist(), strict=True):
        allowed = each if isinstance(each, frozenset | range) else {each} if isinstance(each, int) else {0, 1}
        if allowed != {0} and (len(allowed) < size or 0 in allowed):
            return labels
        seen.append(int(allowed != {0}))
    return replace(labels, rule=Aggregate.any(), observations=seen)


def spoken_classes(labels: BagLabels) -> tuple[str, ...]:
    """Call the two classes of a column such as "faulty" by its name, unless they have names."""
    names = tuple(map(str, labels.classes))
    if not labels.names.takes_answers or names not in (("0", "1"), ("False", "True")):
        return names
    return (
        ("negative", "positive")
        if _NAMES_NO_CLASS.fullmatch(labels.heading)
        else (f"not {labels.heading}", labels.heading)
    )
