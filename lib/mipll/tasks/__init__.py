"""Ready-made transitions."""

from mipll.tasks.arithmetic import max_of, product_of, sum_of, weighted_sum, xor_of
from mipll.tasks.boolean import boolean_system

__all__ = ["boolean_system", "max_of", "product_of", "sum_of", "weighted_sum", "xor_of"]
