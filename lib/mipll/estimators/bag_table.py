"""A table with a row for each bag, as `mipll predict --bag-output` writes it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mipll.io.bags import unlabelled
from mipll.io.scores import PREFIX


def bag_table(model: Any, X: pd.DataFrame, groups: pd.Series, frequencies: pd.Series | None) -> dict[str, list[str]]:
    """Return each bag's likeliest label, and its probabilities or its expected amounts, as columns of text."""
    bags, given = unlabelled(groups, frequencies), {"X": X, "groups": groups, "frequencies": frequencies}
    texts = {"rows": list(map(str, bags.row_counts))} | (
        {} if frequencies is None else {"size": list(map(str, bags.sizes))}
    )
    if not hasattr(model, "classes_"):
        numbers = _with_interval(model.predict_bag_intervals(**given), model.rule_name)
    else:
        names, found = list(map(str, model.classes_.tolist())), model.bag_predictions(**given)
        texts["label"] = [_spelled(result, names) for result in model.likeliest_results(found)]
        if not found.rule.definition.is_amount:
            numbers = {PREFIX + name: each for name, each in zip(names, found.distribution()[1].T, strict=True)}
        elif model.per_class_:
            tables = (
                _with_interval(each.interval_table(0.9), name) for each, name in zip(found.by_class, names, strict=True)
            )
            numbers = {name: values for table in tables for name, values in table.items()}
        elif model.rule_name == "sum":
            numbers = _with_interval(found.interval_table(0.9), "sum")
        else:
            counts = _with_interval(found.interval_table(0.9), "count")
            expected = counts.pop("expected_count")
            numbers = {
                "expected_count": expected,
                "expected_share": expected / bags.sizes,
                "p_any": found.chance_of_any(),
                **counts,
            }
    texts |= {name: [_spelled(value, ()) for value in values.tolist()] for name, values in numbers.items()}
    return {f"old_{groups.name}" if groups.name in texts else str(groups.name): bags.ids.tolist()} | texts


def _with_interval(table: pd.DataFrame, amount: str) -> dict[str, Any]:
    return {f"{name}_{amount}": values for name, values in table.items()}


def _spelled(result: Any, names: Sequence[str]) -> str:
    if isinstance(result, tuple):
        return "|".join(f"{name}={_spelled(amount, ())}" for name, amount in zip(names, result, strict=True))
    if isinstance(result, frozenset):
        return "|".join(name for name in names if name in map(str, result))
    return (f"{result:.6g}" if abs(result) < 1e6 else f"{result:.0f}") if isinstance(result, float) else str(result)
