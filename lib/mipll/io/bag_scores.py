"""A table with a row for each bag, from its rows' probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mipll.datasets.bags import number_bags
from mipll.io.labels import named_rule
from mipll.io.scores import PREFIX
from mipll.transitions import Aggregate
from mipll.transitions.bags.rule import totals


def bag_table(
    rule: str, per_class: bool, names: Sequence[str], probabilities: np.ndarray, groups: pd.Series
) -> dict[str, list[str]]:
    """Return each bag's likeliest label, and its probabilities or its expected amounts, as columns of text."""
    (bags, ids), aggregate = number_bags(groups), named_rule(rule, len(names), per_class)
    sizes, expected = np.bincount(bags), totals(probabilities, bags)
    if not aggregate.definition.is_amount:
        table = aggregate.distribution(probabilities, bags)[1]
        numbers = {PREFIX + name: each for name, each in zip(names, table.T, strict=True)}
    elif per_class:
        numbers = {f"expected_{name}": each for name, each in zip(names, expected.T, strict=True)}
    elif rule == "sum":
        numbers = {"expected_sum": expected @ np.arange(len(names))}
    else:
        some = Aggregate.any().distribution(probabilities, bags)[1][:, 1]
        numbers = {"expected_count": expected[:, 1], "expected_share": expected[:, 1] / sizes, "p_any": some}
    labels = [_spelled(result, names) for result in aggregate.likeliest(probabilities, bags, names)]
    texts = {"rows": list(map(str, sizes)), "label": labels}
    texts |= {name: [f"{value:.6g}" for value in values] for name, values in numbers.items()}
    return {f"old_{groups.name}" if groups.name in texts else str(groups.name): ids.tolist()} | texts


def _spelled(result: Any, names: Sequence[str]) -> str:
    if isinstance(result, tuple):
        return "|".join(f"{name}={amount:.6g}" for name, amount in zip(names, result, strict=True))
    if isinstance(result, frozenset):
        return "|".join(name for name in names if name in result)
    return f"{result:.6g}" if isinstance(result, float) else str(result)
