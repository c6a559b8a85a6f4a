"""The public face of σ."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mipll.transitions import proofs, sweep
from mipll.transitions.batches import (
    Scores,
    as_integers,
    as_known,
    as_labels,
    as_list,
    check_positions,
    check_targets,
    dtype_of,
    is_readable,
    ruled_out,
    stack,
    to_weights,
    unpad,
    unstack,
    unstack_probabilities,
    with_complements,
)
from mipll.transitions.compile import check_labels, compile_fold, compile_function, compile_table
from mipll.transitions.derivatives import differentiable_posterior, evaluate, posterior
from mipll.transitions.diagram import UNDEFINED, Diagram
from mipll.transitions.likelihood import PosedBatch
from mipll.transitions.observations import to_evidence
from mipll.transitions.proofs import Proofs
from mipll.transitions.results import Results
from mipll.transitions.semirings import REAL
from mipll.validation import as_count


class Transition:
    """A function σ from M hidden labels to the observed result, compiled once to a layered decision diagram.

    Build one with `from_function`, `from_fold`, `from_table`, `from_datalog` or `from_constraints`. A result may be any
    hashable value, and None means that σ is undefined there. A *target* is the integer that stands for a result in a
    tensor: a whole number from 0 up stands for itself, and `encode` gives any other result a code. A *proof* of a
    result is a label vector that gives it.

    Methods take scores as [batch, arity, classes], or as one [batch, classes] tensor per position. In place of [batch]
    targets they also take *evidence*: a [batch, len(values)] float tensor of P(observation | σ = value), which
    `observe` makes. Their `labels` are those that are known: [batch, arity], with -1 where a label is hidden.

    Where every position is a bit, scores may also be [batch, arity]: the logit of each bit's sigmoid.

    Attributes:
        classes: The number of classes at each position.
        classifiers: The classifier that reads each position, numbered from 0. By default, positions with the same
            number of classes share one.
        values: σ's distinct results, sorted if they can be.

    >>> sigma = Transition.from_function(lambda a, b: a * b, classes=[10, 10])
    >>> sigma(3, 4), list(sigma.proofs(12))
    (12, [(2, 6), (3, 4), (4, 3), (6, 2)])
    """

    def __init__(self, diagram: Diagram, values: Sequence[Hashable], classifiers: Sequence[int] | None = None) -> None:
        self.diagram = diagram
        self.values: tuple[Any, ...] = tuple(values)
        self._results = Results(self.values)
        self.classes = tuple(int(layer.shape[1]) for layer in diagram.layers)
        self.classifiers = as_classifiers(classifiers, self.classes)

    @staticmethod
    def from_function(
        function: Callable[..., Hashable], classes: Sequence[int], *, classifiers: Sequence[int] | None = None
    ) -> "Transition":
        """Compile σ(y_1, …, y_M) by calling it on every label vector, of which there may be 2,000,000."""
        return Transition(*compile_function(function, _as_classes(classes)), classifiers)

    @staticmethod
    def from_fold(
        step: Callable[[Any, int], Hashable],
        start: Hashable,
        classes: Sequence[int],
        *,
        finish: Callable[[Any], Hashable] | None = None,
        classifiers: Sequence[int] | None = None,
    ) -> "Transition":
        """Compile σ = finish(step(… step(start, y_1) …, y_M)), at a cost set by the states and not the vectors.

        A step that depends on the position keeps the position in its state. There may be 2,000,000 distinct
        (state, label) pairs, and 60,000,000 edges over all layers.

        >>> len(Transition.from_fold(lambda total, y: total + y, 0, classes=[10] * 64).values)
        577
        """
        return Transition(*compile_fold(step, start, _as_classes(classes), finish), classifiers)

    @staticmethod
    def from_table(
        table: Mapping[tuple[int, ...], Hashable] | np.ndarray | Tensor | list[Any],
        classes: Sequence[int] | None = None,
        *,
        classifiers: Sequence[int] | None = None,
    ) -> "Transition":
        """Compile a mapping from label vectors to results, or an array with one axis per position.

        σ is undefined on the vectors that a mapping leaves out. Without `classes`, each position's largest label
        sets its number of classes. With one position, results that are names keep the table's order in `values`.

        >>> Transition.from_table({(0, 0): "same", (1, 1): "same", (0, 1): "rise"}).counts()
        {'rise': 1, 'same': 2}
        """
        if not isinstance(table, Mapping):
            array = np.array(table.tolist() if isinstance(table, Tensor) else table, dtype=object)
            if classes is not None and tuple(classes) != array.shape:
                raise ValueError(f"the table has shape {list(array.shape)}, but classes is {list(classes)}")
            sigma = Transition.from_function(lambda *labels: array[labels], array.shape, classifiers=classifiers)
            return _named_in_order(sigma) if array.ndim == 1 else sigma
        if not table:
            raise ValueError("the table is empty")
        if classes is None:
            try:
                classes = [max(column) + 1 for column in zip(*table, strict=True)]
            except (TypeError, ValueError) as error:
                raise ValueError("the table's keys must be tuples of integer labels, all of one length") from error
        sigma = Transition(*compile_table(table, _as_classes(classes)), classifiers)
        return _named_in_order(sigma) if sigma.arity == 1 else sigma

    @staticmethod
    def from_datalog(
        program: Any,
        classes: Sequence[int],
        *,
        label: str = "label",
        result: str = "result",
        classifiers: Sequence[int] | None = None,
    ) -> "Transition":
        """Compile a Datalog program, or its text, that derives `result(…)` from facts `label(Position, Class)`.

        With probabilistic facts, such as `0.1::slip.`, the result is random, and `semantic_loss` sums over their
        outcomes too. What needs a single result, such as `apply` and `counts`, then raises a ValueError.
        """
        from mipll.transitions.logic import compile_datalog

        return compile_datalog(program, _as_classes(classes), label, result, classifiers)

    @staticmethod
    def from_constraints(
        constraints: Iterable[tuple[Sequence[int], Callable[..., Any]]],
        classes: Sequence[int],
        *,
        classifiers: Sequence[int] | None = None,
    ) -> "Transition":
        """Compile the σ that is True where every (positions, rule) holds, and otherwise False.

        A rule is a predicate of those positions' labels, or a Transition to True and False. The diagram may have
        4,000,000 edges, and reads the positions in an order that keeps it small.

        >>> Transition.from_constraints([((0, 1), int.__lt__), ((1, 2), int.__lt__)], [4] * 3).counts()[True]
        4
        """
        from mipll.transitions.constraints import as_constraints, compile_constraints
        from mipll.transitions.reordered import read_in_order

        counts = _as_classes(classes)
        if not isinstance(constraints, Iterable):
            raise ValueError(f"constraints must be a list of pairs (positions, rule), not {constraints!r}")
        checked = [part for number, item in enumerate(constraints) for part in as_constraints(item, number, counts)]
        return read_in_order(*compile_constraints(checked, counts), classifiers)

    @staticmethod
    def from_dimacs(text: str, *, classifiers: Sequence[int] | None = None) -> "Transition":
        """Compile DIMACS CNF clauses as constraints. Variable v is position v - 1, and class 1 is true.

        If lines `c p show` or `c ind` list some variables, only those are positions, in their numbers' order. σ is then
        True where some values of the others satisfy the clauses.
        """
        from mipll.transitions.dimacs import compile_dimacs
        from mipll.transitions.reordered import read_in_order

        return read_in_order(*compile_dimacs(text), classifiers)

    @property
    def arity(self) -> int:
        """M, the number of positions."""
        return len(self.classes)

    def __repr__(self) -> str:
        classes = f"[{self.classes[0]}] * {self.arity}" if len(set(self.classes)) == 1 else list(self.classes)
        return f"Transition(classes={classes}, {len(self.values):,} values, {self.diagram.edges:,} edges)"

    def __call__(self, *labels: int) -> Any:
        """Return σ(labels), or None where it is undefined."""
        check_labels(labels, self.classes)
        state = 0
        for layer, label in zip(self.diagram.layers, labels, strict=True):
            if (state := int(layer[state, int(label)])) == UNDEFINED:
                return None
        return self.values[state]

    def apply(self, labels: Any) -> Tensor:
        """Return the targets of [batch, arity] labels, with -1 where σ is undefined."""
        labels = as_labels(labels, self.classes)
        states = labels.new_zeros(len(labels))
        tables = self.diagram.tables(labels.device)
        for table, column, sink in zip(tables, labels.T, self.diagram.widths[1:], strict=True):
            reached = table[states, column].long()
            states = reached.masked_fill((states == UNDEFINED) | (reached == sink), UNDEFINED)
        return self._results.targets(states)

    def encode(self, values: Iterable[Any]) -> Tensor:
        """Return the targets of σ's results, as a LongTensor. A float means the one result within its precision."""
        places = []
        for sample, value in enumerate(as_list(values, "values")):
            if not (found := self._results.find(value)):
                raise ValueError(f"σ cannot produce {value!r}, seen in sample {sample}. It produces {self._results}")
            if len(found) > 1:
                first, second = (self.values[place] for place in found[:2])
                raise ValueError(
                    f"{value!r}, seen in sample {sample}, could be {first} or {second}: "
                    "give more digits, or let sigma.observe allow every result that rounds to it"
                )
            places += found
        targets = self._results.targets(torch.tensor(places, dtype=torch.long))
        return targets.to(values.device) if isinstance(values, Tensor) else targets

    def observe(self, observations: Iterable[Any]) -> Tensor:
        """Return the evidence, [batch, len(values)], which goes wherever targets go.

        An observation is a result, a set or a range of results, None for "not seen", or a mapping from results to their
        likelihoods. A value is first looked up among the results, a set as its frozenset. A rounded number allows
        every result that rounds to it.

        >>> Transition.from_function(max, [3, 3]).observe([2, {0, 1}, range(1, 9), None, {0: 0.2, 1: 0.8}]).float()
        tensor([[0.0000, 0.0000, 1.0000],
                [1.0000, 1.0000, 0.0000],
                [0.0000, 1.0000, 1.0000],
                [1.0000, 1.0000, 1.0000],
                [0.2000, 0.8000, 0.0000]])
        """
        seen = as_list(observations, "observations")
        weights = [self._results.reader.read(each, f"sample {sample}") for sample, each in enumerate(seen)]
        return to_evidence(weights, len(self.values))

    def decode(self, targets: Any) -> list[Any]:
        """Return the results that targets stand for, with None for -1."""
        places = self.indices(as_list(targets, "targets")).tolist()
        return [None if place == UNDEFINED else self.values[place] for place in places]

    def indices(self, targets: Any) -> Tensor:
        """Return the place in `values` of each target's result, with -1 for -1.

        These number the columns of evidence and of `distribution`.
        """
        return self._results.places(as_integers(targets, "targets from sigma.encode(values)"), undefined=True)

    def counts(self) -> dict[Any, int]:
        """Return the exact number of proofs of each result."""
        return dict(zip(self.values, proofs.count(self.diagram), strict=True))

    def proofs(self, value: Any) -> Iterator[tuple[int, ...]]:
        """Yield the label vectors that give a result, lazily and in lexicographic order."""
        return proofs.enumerate_all(self.diagram, int(self.indices(self.encode([value]))))

    def distribution(self, probabilities: Scores) -> Tensor:
        """Return P(σ(y) = s) for every s, as [batch, len(values)]. It is differentiable any number of times.

        Bits may be given as [batch, arity] probabilities of 1.
        """
        weights = unpad(to_weights(with_complements(probabilities, self.classes), self.classes), self.diagram)
        return sweep.forward(self.diagram, weights, REAL).T.to(dtype_of(probabilities))

    def log_probability(self, log_probabilities: Scores, targets: Tensor, *, labels: Any = None) -> Tensor:
        """Return the log of the total probability of each target's proofs, as [batch]. It never underflows."""
        return evaluate(self.pose(self.restrict(log_probabilities, targets, labels), targets), as_loss=False)

    def posterior(self, log_probabilities: Scores, targets: Tensor, *, labels: Any = None) -> Any:
        """Return P(y_i | σ(y) = s), laid out like the scores. It is all 0 for a target of probability 0.

        For [batch, arity] logits of bits it is each bit's probability of 1.
        It has a gradient in the scores, so detach it to use it as a fixed target.
        """
        posed = self.pose(self.restrict(log_probabilities, targets, labels), targets)
        posed = posed._replace(targets=posed.targets.detach())
        marginals = differentiable_posterior(
            lambda scores: posterior(posed._replace(scores=scores)),
            lambda scores: evaluate(posed._replace(scores=scores), as_loss=False),
            posed.scores,
        )
        return unstack_probabilities(self._by_position(marginals, 1), log_probabilities)

    def best_proofs(self, log_probabilities: Scores, targets: Tensor, k: int = 1, *, labels: Any = None) -> Proofs:
        """Return the `labels` [batch, k, arity] and `log_probabilities` [batch, k] of each target's k best proofs.

        Where a target has fewer than k possible proofs, the rest have labels -1 and log-probability -inf.
        """
        posed = self.pose(self.restrict(log_probabilities, targets, labels), targets)
        found, scores = proofs.best(*posed.for_sweep(), as_count(k, "k"))
        found = torch.constant_pad_nd(found, (0, 0, 0, k - scores.shape[1]), UNDEFINED)
        scores = torch.constant_pad_nd(scores, (0, k - scores.shape[1]), -torch.inf)
        return Proofs(self._by_position(found, 2), scores.to(dtype_of(log_probabilities)))

    @torch.no_grad()
    def decode_labels(self, logits: Scores, targets: Tensor, *, labels: Any = None) -> Tensor:
        """Return the likeliest label vector that gives each target, as [batch, arity].

        With evidence, a vector's probability is multiplied by the likelihood of its result. A target that logits of
        -inf rule out gets labels of -1.

        >>> sigma = Transition.from_function(lambda cat, animal: cat <= animal, [2, 2])
        >>> sigma.decode_labels(torch.tensor([[0.8, 0.3], [0.6, 0.3]]).logit(), sigma.encode([True, True]))
        tensor([[1, 1],
                [0, 0]])
        """
        check_positions(stack(logits, self.classes))
        return self._by_position(self.pose(self.restrict(logits, targets, labels), targets).best_labels(), 1)

    def sample(
        self,
        log_probabilities: Scores,
        targets: Tensor,
        draws: int = 1,
        *,
        generator: torch.Generator | None = None,
        labels: Any = None,
    ) -> Tensor:
        """Draw proofs of each target from the posterior, as [batch, draws, arity]."""
        posed = self.pose(self.restrict(log_probabilities, targets, labels), targets)
        return self._by_position(proofs.sample(*posed.for_sweep(), as_count(draws, "draws"), generator), 2)

    def restrict(self, log_probabilities: Scores, targets: Tensor, labels: Any) -> Any:
        """Give log 0 to the classes that known labels rule out, having checked that the labels allow the targets."""
        if labels is None:
            return log_probabilities
        stacked, known = stack(log_probabilities, self.classes), as_known(labels, self.classes)
        if len(known) != len(stacked):
            raise ValueError(f"there are labels for {len(known)} samples, but scores for {len(stacked)}")
        barred = ruled_out(known, stacked)
        if is_readable(stacked) and len(rows := barred.flatten(1).any(1).nonzero()[:, 0]):
            even = unstack(torch.zeros_like(stacked).masked_fill(barred, -torch.inf), log_probabilities)
            diagram, scores, observed = self.pose(even, targets)
            totals, _ = PosedBatch(diagram, scores[rows].double(), observed.cpu()[rows]).solve(as_loss=False)
            if len(wrong := rows[totals.isneginf()]):
                sample = int(wrong[0])
                raise ValueError(f"the known labels {known[sample].tolist()} of sample {sample} contradict its result")
        return unstack(stacked.masked_fill(barred, -torch.inf), log_probabilities)

    def pose(self, scores: Scores, targets: Tensor) -> PosedBatch:
        """Check a batch, and return it as a problem on a diagram. A transducer's has more layers than positions."""
        stacked = stack(scores, self.classes)
        targets = check_targets(targets, len(stacked), self.diagram.outputs)
        return PosedBatch(self.diagram, stacked, self._results.places(targets) if targets.ndim == 1 else targets)

    def _by_position(self, by_layer: Tensor, dim: int) -> Tensor:
        return by_layer


def _named_in_order(sigma: Transition) -> Transition:
    """List names as the classes do, so that a matrix of candidates has its columns in the order of the logits."""
    if not all(isinstance(value, str) for value in sigma.values):
        return sigma
    (layer,) = sigma.diagram.layers
    order = list(dict.fromkeys(layer[layer != UNDEFINED].tolist()))
    renumbered = np.append(np.argsort(order), UNDEFINED)[layer].astype(layer.dtype)
    return Transition(Diagram((renumbered,), len(order)), [sigma.values[at] for at in order], sigma.classifiers)


def _as_classes(classes: Sequence[int]) -> tuple[int, ...]:
    if not isinstance(classes, Iterable) or not (counts := tuple(classes)):
        raise ValueError(f"classes must list one class count per position, as in [10, 10], not {classes!r}")
    return tuple(as_count(count, "a class count") for count in counts)


def as_classifiers(classifiers: Sequence[int] | None, classes: tuple[int, ...]) -> tuple[int, ...]:
    if classifiers is None:
        return tuple(map(list(dict.fromkeys(classes)).index, classes))
    owners = tuple(as_count(owner, "a classifier's number", least=0) for owner in classifiers)
    if len(owners) != len(classes) or set(owners) != set(range(len(set(owners)))):
        raise ValueError(f"classifiers must give each of {len(classes)} positions a number, from 0 without gaps")
    if len(set(zip(owners, classes, strict=True))) != len(set(owners)):
        raise ValueError(f"positions that share a classifier need the same class count: {owners} read {classes}")
    return owners
