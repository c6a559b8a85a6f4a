"""Tables of the long sums, the long additions and the handwritten formulas."""

import pandas as pd

from mipll.report.tables import final, plus_minus, unnest

GRIDS = ("scale", "scale_sums", "scale_addition", "scale_ceiling")
TITLES = {"sum": "Sum of N digits", "addition": "Addition of two N-digit numbers"}
SIZES = {"sum": (4, 16, 64, 256, 1024), "addition": (1, 4, 15, 100, 500)}
RIVALS = {"sum": "CTSketch", "addition": "DeepProofLog"}
TEACHER, STUDENT = "LeNet", "ConvNet"


def results(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per run, `network` and tested task and size, with `result` and `digit` accuracies in percent.

    A student's `minutes` include its teacher's. Where two grids have the same LeNet run, the earlier one counts.
    """
    rows = final(runs).assign(network=TEACHER)
    if "student" in rows and len(taught := rows[rows["student"].notna()]):
        own = pd.DataFrame(taught["student"].tolist(), index=taught.index)
        students = taught.assign(**own).assign(network=STUDENT, seconds=taught["seconds"] + own["seconds"])
        rows = pd.concat([rows, students], ignore_index=True)
    rows = unnest(rows.assign(digit=100 * rows["accuracy"], minutes=rows["seconds"] / 60), "results")
    rows = rows.drop_duplicates(["network", "task", "size", "supervised", "augment", "seed"], ignore_index=True)
    return rows.assign(result=100 * rows["accuracy"])


def side_by_side(rows: pd.DataFrame, published: pd.DataFrame, task: str, *, augment: bool = False) -> pd.DataFrame:
    """Return a task's measured accuracies beside the rival's quoted ones. A size with no run stays empty."""
    rows = rows[(rows["task"] == task) & (rows["augment"] == augment)]
    rival, lines = quoted(published, task), []
    for size in sorted({*SIZES[task], *rows["size"]}):
        line = {"size": size, f"{RIVALS[task]} (quoted)": rival["accuracy"].get(size)}
        weak, ceiling = (rows[(rows["size"] == size) & (rows["supervised"] == flag)] for flag in (False, True))
        lines += [line] if weak.empty and not augment else []
        for network, own in weak.groupby("network", sort=False):
            measured = {
                "network": network,
                "result %": plus_minus(own["result"]),
                "digit %": plus_minus(own["digit"], 2),
                "result % with every label": plus_minus(ceiling.loc[ceiling["network"] == network, "result"]),
                "minutes": f"{own['minutes'].mean():.1f} ({hardware(own)})",
            }
            lines.append(line | measured)
    return pd.DataFrame(lines)


def leads(rows: pd.DataFrame, published: pd.DataFrame, task: str) -> pd.DataFrame:
    """Return, by size, the student's `mean` and `worst` seed's lead over the rival's quoted accuracy, in points."""
    ours = rows[(rows["task"] == task) & (rows["network"] == STUDENT) & ~rows["supervised"]]
    gaps = ours["result"] - ours["size"].map(quoted(published, task)["accuracy"])
    return gaps.groupby(ours["size"]).agg(mean="mean", worst="min").dropna()


def inferred_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return, in percent, how many of the training images' labels the LeNet's pass inferred, and the last pass."""
    rows = rows[(rows["network"] == STUDENT) & ~rows["supervised"]]
    shares = {
        f"{name} {title}": 100 * rows["labels"].str[at].str[key].astype(float)
        for at, title in ((0, "by LeNet"), (-1, "by ConvNet"))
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


def hardware(rows: pd.DataFrame) -> str:
    """Return "CPU", "GPU", or both."""
    return " and ".join(sorted({"CPU" if device == "cpu" else "GPU" for device in rows["device"]}))
