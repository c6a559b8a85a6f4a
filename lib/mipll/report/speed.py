"""Tables from the benchmark of the loss."""

import pandas as pd

_GROWING = {"× edges": "edges", "× time": "milliseconds"}


def beside_peers(timings: pd.DataFrame) -> pd.DataFrame:
    """Return milliseconds per case and system, KLay's with its best circuit, and our speed-up over each peer."""
    cases = timings[timings["system"] == "KLay (chain)"]["case"]
    times = timings.pivot_table("milliseconds", "case", "system").reindex(cases)
    table = times[["cross-entropy", "mipll"]].assign(KLay=times.filter(like="KLay").min(axis=1))
    table["DeepProbLog"] = times["DeepProbLog"]
    for peer in ("KLay", "DeepProbLog"):
        table[f"× {peer}"] = table[peer] / table["mipll"]
    for step in ("LeNet step", "stock LeNet step"):
        table[f"% of a {step}"] = 100 * table["mipll"] / times[step]
    return table.rename_axis(columns=None).reset_index()


def growth(timings: pd.DataFrame, pairs: dict[str, str]) -> pd.DataFrame:
    """Return the factor by which the diagram, our time and our memory grow from each usual case to its larger one."""
    ours = timings[timings["system"] == "mipll"].set_index("case")
    rows = []
    for usual, large in pairs.items():
        factors = {name: ours[column][large] / ours[column][usual] for name, column in _GROWING.items()}
        megabytes = f"{ours['peak_megabytes'][usual]:.0f} to {ours['peak_megabytes'][large]:.0f}"
        rows.append({"from": usual, "to": large, **factors, "extra memory (MB)": megabytes})
    return pd.DataFrame(rows)


def headline(timings: pd.DataFrame) -> str:
    """Return the README's sentence on speed."""
    table = beside_peers(timings).set_index("case")
    klay, deepproblog = table["× KLay"].dropna(), table["× DeepProbLog"].dropna()
    return (
        f"The exact loss and its gradient run {klay.min():.1f} to {klay.max():.0f} times as fast as KLay's best "
        f"circuit, and at least {deepproblog.min():,.0f} times as fast as DeepProbLog, on the tasks that each "
        f"can compile in a minute. On one core, a batch of 64 sums of 1,024 digits takes "
        f"{table['mipll']['SUM-1024']:.0f} ms."
    )


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with numbers as text of three significant digits, and a dash where a system did not run."""

    def text(value: object) -> object:
        if not isinstance(value, float):
            return value
        return "–" if pd.isna(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    return table.map(text)
