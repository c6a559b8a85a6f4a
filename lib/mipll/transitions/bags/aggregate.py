"""The public face of a σ for bags of any size."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from mipll.transitions.bags.numbers import Max, Sum
from mipll.transitions.bags.rule import BagRule
from mipll.transitions.bags.shares import Shares
from mipll.transitions.bags.tallies import ClassByClass, Histogram, Present
from mipll.transitions.batches import as_integers, check_logits, dtype_of, is_readable, ruled_out, widened
from mipll.transitions.derivatives import differentiable_posterior
from mipll.transitions.diagram import UNDEFINED
from mipll.transitions.likelihood import not_below_zero
from mipll.transitions.ragged import sizes_of
from mipll.transitions.transition import Transition


class Aggregate:
    """A σ for bags of any size, whose rows one classifier reads.

    Methods take flat [rows, classes] scores; `bags`, each row's bag, numbered from 0 and in any order; and `results`,
    one observation per bag in σ's own values (see `Transition.observe`). Their `labels` are those that are known:
    [rows], with -1 where a label is hidden.

    Attributes:
        classes: The number of classes.

    >>> rule = Aggregate.count()
    >>> rule(1, 0, 1), rule.at(4).counts()
    (2, {0: 1, 1: 4, 2: 6, 3: 4, 4: 1})
    """

    def __init__(self, definition: BagRule) -> None:
        self.definition, self.classes = definition, definition.classes

    @property
    def exact(self) -> bool:
        """Whether its likelihood is exact, and not an approximation."""
        return self.definition.exact

    @staticmethod
    def any() -> "Aggregate":
        """Return the rule of multiple-instance learning: 1 if any row has class 1, and otherwise 0."""
        return Aggregate.max(2)

    @staticmethod
    def count() -> "Aggregate":
        """Return the number of rows that have class 1 and not class 0."""
        return Aggregate.sum(2)

    @staticmethod
    def max(classes: int) -> "Aggregate":
        """Return the largest label."""
        return Aggregate(Max(classes))

    @staticmethod
    def sum(classes: int) -> "Aggregate":
        """Return the sum of the labels."""
        return Aggregate(Sum(classes))

    @staticmethod
    def histogram(classes: int, *, approximate: bool = False) -> "Aggregate":
        """Return the tuple of each class's count.

        Towards the counts k there are Π (k_j + 1) states, and a bag may have 20,000,000. `approximate` has no such
        limit: it takes one exact count per class, against all the others, as if those counts were independent.
        """
        return Aggregate(ClassByClass(classes) if approximate or classes == 2 else Histogram(classes))

    @staticmethod
    def proportion(
        classes: int | None = None, *, decimals: int | None = None, approximate: bool = False, nearest: bool = False
    ) -> "Aggregate":
        """Return the share of the rows that have class 1; or, given `classes`, the tuple of each class's share.

        A rounded share allows every count that rounds to it. Text, such as "33%", is as precise as it is written, and a
        `Fraction` is exact. A float has `decimals`: by default those that it shows, and at least two. A share that no
        count rounds to is an error, unless `nearest` says that the shares are only estimates. `approximate` is
        `histogram`'s.
        """
        counts = Aggregate.count() if classes is None else Aggregate.histogram(classes, approximate=approximate)
        return Aggregate(Shares(counts.definition, per_class=classes is not None, decimals=decimals, nearest=nearest))

    @staticmethod
    def present(classes: int) -> "Aggregate":
        """Return the frozenset of the classes that occur. A bag with k of them may have 60,000,000 / (k 2^k) rows."""
        return Aggregate(Present(classes))

    @staticmethod
    def from_fold(
        step: Callable[[Any, int], Hashable],
        start: Hashable,
        classes: int,
        finish: Callable[[Any], Hashable] | None = None,
    ) -> "Aggregate":
        """Return `Transition.from_fold` over a bag's rows in their order, compiled for each size that occurs."""
        return Aggregate(BagRule("fold", classes, partial(Transition.from_fold, step, start, finish=finish)))

    @staticmethod
    def from_function(function: Callable[..., Hashable], classes: int) -> "Aggregate":
        """Return `Transition.from_function` of a bag's rows in their order, compiled for each size that occurs."""
        return Aggregate(BagRule("function", classes, partial(Transition.from_function, function)))

    def __repr__(self) -> str:
        return f"Aggregate({self.definition.name}, classes={self.classes})"

    if not TYPE_CHECKING:  # mypy would allow any attribute

        def __getattr__(self, name: str) -> Any:
            hint = ". Where a Transition is needed, pass rule.at(size); for bags of any size, use bag_loss"
            raise AttributeError(f"an Aggregate has no attribute {name!r}{hint}")

    def __call__(self, *labels: int) -> Any:
        """Return the result of a bag with these labels."""
        return self.definition.result(labels)

    def at(self, size: int) -> Transition:
        """Return the σ of bags of one size, to which the theory and the mitigation apply."""
        return self.definition.at(size)

    def log_probability(self, log_probabilities: Tensor, bags: Any, results: Any, *, labels: Any = None) -> Tensor:
        """Return log P(observation, known labels) for each bag. It never underflows."""
        return self.evaluate(log_probabilities, bags, results, labels, as_loss=False)

    def posterior(self, log_probabilities: Tensor, bags: Any, results: Any, *, labels: Any = None) -> Tensor:
        """Return P(y_i | its bag's observation), as [rows, classes]. It is all 0 in a bag of probability 0.

        It has a gradient, so detach it to use it as a fixed target.
        """
        scores, numbers = self._checked(log_probabilities, bags, results)

        def solve(given: Tensor) -> Tensor:
            weights = widened(given)
            if labels is not None:
                self.log_probability(weights, numbers, results, labels=labels)  # checks them
                weights = weights.masked_fill(ruled_out(_per_row(labels, "labels", given), given), -math.inf)
            return self.definition.posterior(weights, numbers, results).to(given.dtype)

        def log_probability(given: Tensor) -> Tensor:
            if not self.exact:
                raise ValueError("the posterior of an approximate rule has no gradient. Detach its scores")
            return self.log_probability(given, numbers, results, labels=labels)

        return differentiable_posterior(solve, log_probability, scores)

    @torch.no_grad()
    def decode_labels(self, logits: Tensor, bags: Any, results: Any, *, labels: Any = None) -> Tensor:
        """Return the likeliest labels that give each bag's result, as [rows].

        Where an observation allows several results, the labels' probability is multiplied by their result's likelihood.
        The answer is exact even for an `approximate` rule. A bag that logits of -inf rule out gets labels of -1.

        >>> chances = torch.tensor([0.6, 0.1, 0.4, 0.3])
        >>> Aggregate.count().decode_labels(torch.stack([1 - chances, chances], 1).log(), [0, 0, 0, 0], [2])
        tensor([1, 0, 1, 0])
        """
        scores, numbers = self._checked(logits, bags, results)
        if not len(results) and not len(scores):
            return numbers.to(scores.device)
        check_logits(scores, "the logits")
        weights, numbers = scores.detach().cpu().double().log_softmax(1), numbers.cpu()
        if labels is None:
            return self.definition.decode_labels(weights, numbers, results).to(scores.device)
        barred = self._ruled_out(labels, numbers, weights)
        decoded = self.definition.decode_labels(weights.masked_fill(barred, -math.inf), numbers, results)
        if (decoded == UNDEFINED).any():
            even = torch.zeros_like(weights).masked_fill(barred, -math.inf)
            if len(wrong := numbers[self.definition.decode_labels(even, numbers, results) == UNDEFINED]):
                raise _contradiction(wrong.min())
        return decoded.to(scores.device)

    def distribution(
        self, probabilities: Any, bags: Any, names: Sequence[Any] | None = None
    ) -> tuple[list, np.ndarray]:
        """Return the results, and their probabilities with a row for each bag, from [rows, classes] probabilities.

        Shares are given as counts. With a count for each class the headings are (class, count), and for `present` the
        table holds each class's chance to occur. `names` replace the classes' numbers.

        >>> Aggregate.count().distribution([[0.5, 0.5], [0.8, 0.2]], [0, 0])
        ([0, 1, 2], array([[0.4, 0.5, 0.1]]))
        """
        return self.definition.distribution(*self._as_arrays(probabilities, bags, names))

    def likeliest(self, probabilities: Any, bags: Any, names: Sequence[Any] | None = None) -> list[Any]:
        """Return each bag's likeliest result. The arguments are those of `distribution`.

        For a histogram it is the expected counts, rounded to add up. For `present` it is the classes that are more
        likely there than not.
        """
        return self.definition.likeliest(*self._as_arrays(probabilities, bags, names))

    def evaluate(
        self, scores: Tensor, bags: Any, results: Any, labels: Any, *, as_loss: bool, largest: int = 0
    ) -> Tensor:
        """Check a batch, and return `log_probability`; or `bag_loss`, the scores being logits."""
        if torch.compiler.is_compiling() and not self.definition.is_traceable(results):
            return torch.compiler.disable(self.evaluate)(
                scores, bags, results, labels, as_loss=as_loss, largest=largest
            )
        (scores, bags), evaluate = self._checked(scores, bags, results), self.definition.evaluate
        if not len(results) and not len(scores):
            return scores.sum(1)
        if labels is None:
            return evaluate(scores, bags, results, as_loss, largest)
        barred = self._ruled_out(labels, bags, scores)
        weights = widened(scores).log_softmax(1) if as_loss else widened(scores)
        totals = evaluate(weights.masked_fill(barred, -math.inf), bags, results, False, largest)
        if is_readable(totals) and totals.isneginf().any():
            even = torch.zeros_like(weights).masked_fill(barred, -math.inf)
            if len(wrong := evaluate(even, bags, results, False, largest).isneginf().nonzero()):
                raise _contradiction(wrong[0])
        return (not_below_zero(-totals) if as_loss else totals).to(scores.dtype)

    def _ruled_out(self, labels: Any, bags: Tensor, scores: Tensor) -> Tensor:
        known = _per_row(labels, "labels", scores)
        if is_readable(known) and len(wrong := ((known < -1) | (known >= self.classes)).nonzero()):
            raise ValueError(
                f"row {int(wrong[0])}, in bag {int(bags[wrong[0]])}, has the label {int(known[wrong[0]])}, "
                f"which is neither a class from 0 to {self.classes - 1} nor -1 for a hidden one"
            )
        return ruled_out(known, scores)

    def _as_arrays(self, probabilities: Any, bags: Any, names: Sequence[Any] | None) -> tuple[Any, Any, Sequence[Any]]:
        given = torch.as_tensor(probabilities, dtype=torch.float64).detach().cpu()
        given, numbers = self._checked(given, bags, ())
        sizes_of(numbers, int(numbers.max()) + 1)
        return given.numpy(), numbers.cpu().numpy(), range(self.classes) if names is None else names

    def _checked(self, scores: Tensor, bags: Any, results: Any) -> tuple[Tensor, Tensor]:
        if not isinstance(scores, Tensor) or not scores.is_floating_point():
            raise ValueError(f"scores must be a float tensor of shape [rows, {self.classes}]")
        if scores.ndim != 2 or scores.shape[1] != self.classes:
            single = self.classes == 2 and scores.shape[1:] in ((), (1,))
            hint = ". For one logit z a row, pass torch.stack([torch.zeros_like(z), z], 1)" if single else ""
            raise ValueError(f"σ needs scores as [rows, {self.classes}], but got shape {list(scores.shape)}{hint}")
        if not isinstance(results, list | tuple) and not getattr(results, "ndim", 0) and not isinstance(results, range):
            raise ValueError(f"results must be a list with one observation per bag, not {results!r}")
        dtype = dtype_of(scores)
        return scores if scores.dtype == dtype else scores.to(dtype), _per_row(bags, "bags", scores)


def _contradiction(bag: Tensor) -> ValueError:
    return ValueError(f"the known labels of bag {int(bag)} contradict its result")


def _per_row(values: Any, name: str, scores: Tensor) -> Tensor:
    values = as_integers(values, name)
    if values.shape != scores.shape[:1]:
        raise ValueError(f"{name} must hold one integer for each of the {len(scores)} rows, not {list(values.shape)}")
    return values
