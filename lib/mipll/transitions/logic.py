"""The compiler from a Datalog program to a transition."""

import re
from collections.abc import Sequence

from mipll.datalog import BudgetError, DatalogError, Program
from mipll.datalog.folding import as_fold
from mipll.transitions.compile import TooLargeError, compile_fold
from mipll.transitions.stochastic import StochasticTransition
from mipll.transitions.transition import Transition

_ADVICE = (
    "Bound each recursion, run it from the first position to the last, and let it remember less; "
    "or write σ with Transition.from_fold or Transition.from_constraints."
)


def compile_datalog(
    program: str | Program, classes: Sequence[int], label: str, result: str, classifiers: Sequence[int] | None
) -> Transition:
    """Run the engine once, and follow the states of the fold that it gives."""
    fold = None
    try:
        fold = as_fold(program, classes, label, result)
        diagram, values = compile_fold(fold.step, fold.start, fold.sizes, fold.finish)
    except ValueError as error:
        cause = error.__cause__ if isinstance(error.__cause__, DatalogError) else error
        if isinstance(cause, BudgetError | TooLargeError):
            # The advice after the first sentence is about options that a transition does not have.
            problem = re.sub(r"max_\w+=", "", str(cause).partition(". ")[0])
            raise BudgetError(f"the program is too large for a transition: {problem}. {_ADVICE}") from None
        if cause is not error:
            message = str(error).replace("DatalogError: ", "")
            if fold and (events := [place for place, event in enumerate(fold.events) if event]):
                message += f". The vector's entries {events}, from 0, are outcomes of probabilistic facts, not labels"
            raise DatalogError(message) from None
        raise
    if any(fold.events):
        return StochasticTransition(diagram, values, fold.events, classifiers)
    return Transition(diagram, values, classifiers)
