"""Transitions with unknown parts. Each unknown weight is one more hidden label, placed before the label it weighs."""

from collections.abc import Callable, Hashable, Sequence

from mipll.transitions import Transition
from mipll.validation import as_count

CLAUSE_WEIGHTS = (-1, 0, 1)


def weighted_sums(arity: int, weights: Sequence[int], classes: int = 10) -> Transition:
    """Return σ(k_1, y_1, …, k_M, y_M) = Σ weights[k_i] · y_i.

    >>> weighted_sums(2, [1, 10])(1, 4, 0, 2)
    42
    """
    return _fold_pairs(arity, weights, classes, lambda weight, label: weight * label, int)


def clauses(arity: int) -> Transition:
    """Return the Boolean clauses over M bits as thresholded sums, Σ w_i y_i ≥ 1 - #{i : w_i = -1}.

    The positions are (k_1, y_1, …, k_M, y_M), and w_i = CLAUSE_WEIGHTS[k_i] is 1 for the literal y_i, -1 for its
    negation, and 0 if the clause leaves it out.

    >>> y1_or_not_y2 = member(clauses(2), [2, 0])
    >>> list(y1_or_not_y2.proofs(False))
    [(0, 1)]
    """
    return _fold_pairs(
        arity, CLAUSE_WEIGHTS, 2, lambda weight, bit: weight * bit + (weight < 0), lambda sum_: sum_ >= 1
    )


def member(family: Transition, choices: Sequence[int]) -> Transition:
    """Return the σ(y_1, …, y_M) that a family becomes when its unknown positions take the labels `choices`."""
    if 2 * len(choices) != family.arity:
        raise ValueError(f"the family has {family.arity // 2} unknowns, but there are {len(choices)} choices")
    if not set(choices) <= set(range(family.classes[0])):
        raise ValueError(f"each choice must be from 0 to {family.classes[0] - 1}, not {list(choices)}")
    layers = family.diagram.layers

    def step(state: tuple[int, int], label: int) -> tuple[int, int]:
        position, node = state
        return position + 1, int(layers[2 * position + 1][layers[2 * position][node, choices[position]], label])

    return Transition.from_fold(step, (0, 0), family.classes[1::2], finish=lambda state: family.values[state[1]])


def spell_clause(weights: Sequence[int]) -> str:
    """Write a clause from its weights.

    >>> spell_clause([1, 0, -1])
    'y1 ∨ ¬y3'
    """
    literals = [f"{'¬' * (weight < 0)}y{position}" for position, weight in enumerate(weights, 1) if weight]
    return " ∨ ".join(literals) or "false"


def _fold_pairs(
    arity: int, weights: Sequence[int], classes: int, term: Callable[[int, int], int], finish: Callable[[int], Hashable]
) -> Transition:
    def step(state: tuple[int, int | None], label: int) -> tuple[int, int | None]:
        total, weight = state
        return (total, weights[label]) if weight is None else (total + term(weight, label), None)

    counts = [len(weights), classes] * as_count(arity, "arity")
    return Transition.from_fold(
        step, (0, None), counts, finish=lambda state: finish(state[0]), classifiers=[1, 0] * arity
    )
