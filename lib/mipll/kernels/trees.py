"""Rows sent down decision trees."""

from typing import Any

import numpy as np

from mipll.kernels.compiling import kernel


@kernel()
def leaf_totals(rows: Any, roots: Any, children: Any, columns: Any, thresholds: Any, values: Any) -> Any:
    """Return the sum of the values of the leaves that each row reaches. The arrays are those of `scorers.Trees`."""
    totals = np.zeros((len(rows), values.shape[1]))
    for start in range(0, len(rows), 256):  # A block of rows stays in the cache while each tree reads it.
        for root in roots:
            for row in range(start, min(start + 256, len(rows))):
                node = root
                while children[node, 0] >= 0:
                    node = children[node, int(rows[row, columns[node]] > thresholds[node])]
                for label in range(values.shape[1]):
                    totals[row, label] += values[children[node, 1], label]
    return totals
