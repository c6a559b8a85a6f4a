"""Ready-made transitions."""

from mipll.tasks.addition import addition_of
from mipll.tasks.arithmetic import max_of, product_of, sum_of, weighted_sum, xor_of
from mipll.tasks.boolean import boolean_system
from mipll.tasks.formulas import formula_of
from mipll.tasks.hierarchy import smallest_parent
from mipll.tasks.multilabel import at_most, exactly, implies, taxonomy
from mipll.tasks.puzzles import all_different

__all__ = [
    "addition_of",
    "all_different",
    "at_most",
    "boolean_system",
    "exactly",
    "formula_of",
    "implies",
    "max_of",
    "product_of",
    "smallest_parent",
    "sum_of",
    "taxonomy",
    "weighted_sum",
    "xor_of",
]
