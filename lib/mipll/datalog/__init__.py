"""Probabilistic Datalog on trigger graphs: ProbLog's syntax in, exact and differentiable probabilities out."""

from mipll.datalog.circuit import Circuit
from mipll.datalog.errors import BudgetError, DatalogError
from mipll.datalog.program import Answers, Program
from mipll.datalog.proofs import Proof
from mipll.datalog.syntax import quote
from mipll.datalog.worlds import World

__all__ = ["Answers", "BudgetError", "Circuit", "DatalogError", "Program", "Proof", "World", "quote"]
