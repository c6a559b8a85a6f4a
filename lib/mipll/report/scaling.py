"""Tables of the long sums and additions."""

import pandas as pd

from mipll.report.tables import final, plus_minus, summarise

GRIDS = ("scale", "scale_sums", "scale_addition", "scale_ceiling")
TITLES = {"sum": "Sum of N digits", "addition": "Addition of two N-digit numbers"}
SIZES = {"sum": (4, 16, 64, 256, 1024), "addition": (1, 4, 15, 100, 500)}
RIVALS = {"sum": "CTSketch", "addition": "DeepProofLog"}


def results(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per run and tested task and size, with the `result` and `digit` accuracies in percent."""
    rows = final(runs).explode("results").reset_index(drop=True)
    tested = pd.DataFrame(rows["results"].tolist())
    return rows.assign(
        task=tested["task"],
        size=tested["size"],
        result=100 * tested["accuracy"],
        digit=100 * rows["accuracy"],
        minutes=rows["seconds"] / 60,
    )


def side_by_side(rows: pd.DataFrame, published: pd.DataFrame, task: str, *, augment: bool = False) -> pd.DataFrame:
    """Return a task's table of measured accuracies beside the rival's quoted ones. A size with no run stays empty."""
    rows = rows[(rows["task"] == task) & (rows["augment"] == augment)]
    rival = _quoted(published, task)
    lines = []
    for size in SIZES[task]:
        weak, ceiling = (rows[(rows["size"] == size) & (rows["supervised"] == flag)] for flag in (False, True))
        line = {"size": size, f"{RIVALS[task]} (quoted)": rival["accuracy"].get(size)}
        if len(weak):
            line |= {
                "result %": plus_minus(weak["result"]),
                "digit %": plus_minus(weak["digit"], 2),
                "supervised result %": plus_minus(ceiling["result"]),
                "supervised digit %": plus_minus(ceiling["digit"], 2),
                "seeds": str(len(weak)),
                "epochs": str(weak["epochs"].iloc[0]),
                "minutes": f"{weak['minutes'].mean():.1f}",
            }
        if len(weak) or not augment:
            lines.append(line | ({"minutes (quoted)": rival["minutes"].get(size)} if task == "addition" else {}))
    return pd.DataFrame(lines)


def standing(rows: pd.DataFrame, published: pd.DataFrame, task: str, *, augment: bool = False) -> str:
    """Return a sentence that says at which sizes our mean result accuracy is above the rival's."""
    weak = rows[(rows["task"] == task) & (rows["augment"] == augment) & ~rows["supervised"]]
    lead = (summarise(weak, "size", "result").set_index("size")["mean"] - _quoted(published, task)["accuracy"]).dropna()

    return " ".join(
        f"{side} at {', '.join(f'{size:,} ({points:+.1f} points)' for size, points in leads.items())}."
        for side, leads in ((f"Above {RIVALS[task]}", lead[lead > 0]), (f"Below {RIVALS[task]}", lead[lead <= 0]))
        if len(leads)
    )


def trials(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each trial's settings and its last epoch's training loss, which is all that may choose between them."""
    rows = final(runs)
    rows = rows.assign(centred=rows["centre"].map({True: "yes"}).fillna("no"), loss=rows["mean_loss"].round(2))
    settings = ["size", "epochs", "centred", "learning_rate"]
    return rows.sort_values(settings)[[*settings, "loss"]].rename(columns={"learning_rate": "learning rate"})


def _quoted(published: pd.DataFrame, task: str) -> pd.DataFrame:
    return published[(published["system"] == RIVALS[task]) & (published["metric"] == "result")].set_index("size")
