"""Tables of the long sums, the long additions and the handwritten formulas."""

import pandas as pd

from mipll.report.tables import final, plus_minus, unnest

GRIDS = ("scale", "scale_sums", "scale_addition", "scale_ceiling")
TITLES = {"sum": "Sum of N digits", "addition": "Addition of two N-digit numbers"}
SIZES = {"sum": (4, 16, 64, 256, 1024), "addition": (1, 4, 15, 100, 500)}
RIVALS = {"sum": "CTSketch", "addition": "DeepProofLog"}
TEACHER, AUGMENTED, STUDENT = NETWORKS = ("LeNet", "LeNet, augmented", "ConvNet, augmented")


def results(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per run, `network` and tested task and size, with `result` and `digit` accuracies in percent.

    A student's `minutes` include its teacher's. Where two runs have the same network and seed, the earlier one counts.
    """
    rows = final(runs)
    rows = rows.assign(network=rows["augment"].map({False: TEACHER, True: AUGMENTED}))
    if "student" in rows and len(taught := rows[rows["student"].notna()]):
        own = pd.DataFrame(taught["student"].tolist(), index=taught.index)
        students = taught.assign(**own).assign(network=STUDENT, seconds=taught["seconds"] + own["seconds"])
        rows = pd.concat([rows, students], ignore_index=True)
    rows = unnest(rows.assign(digit=100 * rows["accuracy"], minutes=rows["seconds"] / 60), "results")
    rows = rows.drop_duplicates(["network", "task", "size", "supervised", "seed"])
    rows = rows.sort_values("network", key=lambda names: names.map(NETWORKS.index), kind="stable", ignore_index=True)
    return rows.assign(result=100 * rows["accuracy"])


def side_by_side(
    rows: pd.DataFrame, published: pd.DataFrame, task: str, *, augment: bool | None = None
) -> pd.DataFrame:
    """Return a task's measured accuracies beside the rival's quoted ones. A size with no run stays empty.

    `augment` keeps only the runs whose LeNet had augmentation, or had none.
    """
    rows = rows[(rows["task"] == task) & rows["augment"].isin([False, True] if augment is None else [augment])]
    rival, lines = quoted(published, task), []
    for size in sorted({*SIZES[task], *rows["size"]}):
        line = {"size": size, f"{RIVALS[task]} (quoted)": rival["accuracy"].get(size)}
        weak, ceiling = (rows[(rows["size"] == size) & (rows["supervised"] == flag)] for flag in (False, True))
        lines += [line] if weak.empty and not augment else []
        for network, own in weak.groupby("network", sort=False):
            labelled = ceiling.loc[ceiling["network"] == network, "result"]
            measured = {
                "network": network,
                "result %": plus_minus(own["result"]),
                "digit %": plus_minus(own["digit"], 2),
                "result % with every label": plus_minus(labelled) if len(labelled) else "not run",
                "minutes": f"{own['minutes'].mean():.1f}",
            }
            lines.append(line | measured)
    return pd.DataFrame(lines)


def strongest(rows: pd.DataFrame) -> pd.Series:
    """Say which rows have the strongest network that was run at their size, by the order of `NETWORKS` alone."""
    rank = rows["network"].map(NETWORKS.index)
    return rank == rank.groupby([rows["task"], rows["size"], rows["supervised"]]).transform("max")


def leads(rows: pd.DataFrame, published: pd.DataFrame, task: str) -> pd.DataFrame:
    """Return, by size, the strongest network's `mean` and `worst` seed's lead over the rival's quoted accuracy."""
    ours = rows[strongest(rows) & (rows["task"] == task) & ~rows["supervised"]]
    gaps = ours["result"] - ours["size"].map(quoted(published, task)["accuracy"])
    return gaps.groupby(ours["size"]).agg(mean="mean", worst="min").dropna()


def inferred_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return, in percent, how many training labels the first and the last pass got right, and targets explained."""
    rows = rows[rows["labels"].str.len() > 0]
    shares = {
        f"{name}, {title} pass": 100 * rows["labels"].str[at].str[key].astype(float)
        for at, title in ((0, "first"), (-1, "last"))
        for key, name in (("right", "labels right"), ("explained", "targets explained"))
    }
    return pd.DataFrame(shares).groupby([rows["task"], rows["size"]]).mean().round(2).reset_index()


def formulas(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per run on HWF, with its `benchmark`, `system`, `minutes`, and `result` accuracy in percent."""
    rows = final(runs)
    return rows.assign(
        benchmark=rows["distinct"].map({False: "hwf", True: "hwf-distinct"}),
        system=rows["supervised"].map({False: "mipll", True: "every label"}),
        result=100 * rows["partial_accuracy"],
        minutes=rows["seconds"] / 60,
    )


def quoted(published: pd.DataFrame, task: str) -> pd.DataFrame:
    """Return the rival's quoted rows, by size."""
    chosen = (published["task"] == task) & (published["system"] == RIVALS[task]) & (published["metric"] == "result")
    return published[chosen].set_index("size")
