"""Tables from the records of kinship in text. An accuracy is a percentage of stories, whatever their hops."""

import pandas as pd

from mipll.report.tables import final, unnest

SYSTEMS = {"datalog": "mipll", "chain": "end to end, on the same passages", "story": "end to end, on the whole story"}


def by_hops(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per run and number of `hops`, with its `stories`, the `right` answers and their `percent`."""
    rows = unnest(final(runs), "by_hops").sort_values(
        "system", key=lambda names: names.map([*SYSTEMS].index), kind="stable"
    )
    return rows.assign(system=rows["system"].map(SYSTEMS), percent=100 * rows["right"] / rows["stories"])


def scores(runs: pd.DataFrame, least_hops: int = 2) -> pd.DataFrame:
    """Return each `system` and `seed`'s `score` on the stories of so many hops or more."""
    rows = by_hops(runs).query(f"hops >= {least_hops}")
    totals = rows.groupby(["system", "seed"], sort=False)[["right", "stories"]].sum()
    return (100 * totals["right"] / totals["stories"]).rename("score").reset_index()
