"""Tables from the records of visual question answering."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mipll.report.tables import plus_minus, summarise

DATALOG, MODULES, TRANSFORMER = "Datalog", "Module network (our RVC style)", "Transformer (our LXMERT style)"
PRETRAINED, ARGMAX = "Datalog, pretrained on object labels", "Datalog on argmax facts"
NO_PIXELS, RANDOM = "Floor: no pixels", "Floor: random"
SYSTEMS = (DATALOG, MODULES, TRANSFORMER, ARGMAX, NO_PIXELS, RANDOM, PRETRAINED)

_NAMES = {"datalog": DATALOG, "module_network": MODULES, "transformer": TRANSFORMER, "no_pixels": NO_PIXELS}
_FREQUENCY_GROUPS = 5


def recall_rows(runs: pd.DataFrame) -> pd.DataFrame:
    """Return `recall_at_1` and `recall_at_5` in percent for each run, `length` and `method`, one of SYSTEMS."""
    rows = runs.explode("recall", ignore_index=True)
    rows = rows.join(pd.DataFrame(rows.pop("recall").tolist()))
    pretrained = rows["label_epochs"] > 0
    # Every run has the same random floor, and argmax facts are shown for the heads that learned from answers.
    rows = rows[(rows["scoring"] == "model") | ((rows["system"] == "datalog") & ~pretrained)]
    method = rows["system"].map(_NAMES).mask(pretrained, PRETRAINED)
    method = rows["scoring"].map({"argmax": ARGMAX, "random": RANDOM}).fillna(method)
    return rows.assign(
        method=pd.Categorical(method, SYSTEMS),
        recall_at_1=100 * rows["recall_at_1"],
        recall_at_5=100 * rows["recall_at_5"],
    )


def mean_recall(runs: pd.DataFrame, k: int = 5) -> pd.DataFrame:
    """Return the mean Recall@k over the seeds, with one row per method and one column per length."""
    return recall_rows(runs).pivot_table(f"recall_at_{k}", "method", "length", observed=True)


def recall_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Return mean ± s.d. of Recall@5 on C2 to C6, and of Recall@1 on the shortest and longest, for each method."""
    rows = recall_rows(runs)
    groups = rows.groupby(["method", "length"], observed=True)
    at_5, at_1 = (groups[f"recall_at_{k}"].agg(plus_minus).unstack() for k in (5, 1))
    return (
        at_5.add_prefix("R@5 C").join(at_1.iloc[:, [0, -1]].add_prefix("R@1 C")).reset_index().rename_axis(columns=None)
    )


def describe(runs: pd.DataFrame) -> str:
    """Return a sentence on the sizes behind a data set's table."""
    training = pd.DataFrame(runs["training"].tolist()).mean()
    test = pd.DataFrame(runs["recall"].explode().tolist()).query("length == 6").mean(numeric_only=True)
    return (
        f"trained for {runs['epochs'].max()} epochs on {training['queries']:,.0f} C2 queries about "
        f"{training['images']:,.0f} images. C6 has {test['queries']:,.0f} queries about {test['images']:,.0f} other "
        f"images, with {test['mean_objects']:.0f} objects and {test['mean_answers']:.1f} answers on average. "
        f"Percent, mean ± s.d. of {runs['seed'].nunique()} seeds."
    )


def walk_throughs(runs: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the examples that the datalog system kept when it learned from answers alone."""
    kept = runs.query("system == 'datalog' and label_epochs == 0")["walk_throughs"]
    return [example for examples in kept for example in examples]


def tuning_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each trial's validation Recall@5, averaged over the lengths, and whether it is its system's best."""
    rows = recall_rows(runs)
    trials = rows[rows["scoring"] == "model"].groupby(["data", "system", "learning_rate", "dropout"])
    table = trials["recall_at_5"].mean().reset_index()
    best = table.groupby(["data", "system"])["recall_at_5"].idxmax()
    return table.assign(best=table.index.isin(best))


def name_classes(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per datalog run and name: its `rank` by `frequency`, test `objects`, and how many were right."""
    tables = []
    for _, run in runs[runs["system"] == "datalog"].iterrows():
        table = pd.DataFrame(
            {key: run["names"][key] for key in ("frequency", "objects", "correct", "correct_with_carot")}
        )
        rank = table["frequency"].rank(method="first", ascending=False).astype(int)
        tables.append(table.assign(rank=rank, seed=run["seed"], method=PRETRAINED if run["label_epochs"] else DATALOG))
    return pd.concat(tables, ignore_index=True)


def accuracy_by_frequency(classes: pd.DataFrame) -> pd.DataFrame:
    """Return the mean per-class accuracy, with and without CAROT, in five equal groups of ranks and over all."""
    edges = np.linspace(0, classes["rank"].max(), _FREQUENCY_GROUPS + 1).round().astype(int)
    labels = [f"{low + 1}–{high}" for low, high in pairwise(edges)]
    grouped = classes.assign(ranks=pd.cut(classes["rank"], edges.tolist(), labels=labels).astype(str))
    tested = pd.concat([grouped, classes.assign(ranks="all")]).query("objects > 0")
    tables = []
    for carot, column in ((False, "correct"), (True, "correct_with_carot")):
        percent = tested.assign(percent=100 * tested[column] / tested["objects"])
        per_seed = percent.groupby(["method", "ranks", "seed"])["percent"].mean().reset_index()
        tables.append(summarise(per_seed, ["method", "ranks"], "percent").assign(carot=carot))
    table = pd.concat(tables)
    table["ranks"] = pd.Categorical(table["ranks"], [*labels, "all"])
    return table.sort_values(["method", "carot", "ranks"], ignore_index=True)


def carot_table(classes: pd.DataFrame) -> pd.DataFrame:
    """Return accuracy per object and per class, without and with CAROT, and the gain paired by seed."""
    rows = []
    for method, tested in classes.query("objects > 0").groupby("method"):
        correct, seeds = 100 * tested[["correct", "correct_with_carot"]], tested["seed"]
        measures = {
            "per object": correct.groupby(seeds).sum().div(tested["objects"].groupby(seeds).sum(), axis=0),
            "mean per class": correct.div(tested["objects"], axis=0).groupby(seeds).mean(),
        }
        for measure, percent in measures.items():
            before, after = percent["correct"], percent["correct_with_carot"]
            rows.append((method, measure, plus_minus(before), plus_minus(after), plus_minus(after - before)))
    return pd.DataFrame(rows, columns=["heads", "accuracy", "plain", "CAROT", "gain"])


def tail_table(counts: pd.DataFrame) -> pd.DataFrame:
    """Return, for each kind of label, the commonest count over the rarest, and the commonest fifth's share."""
    rows = [
        (kind, len(count), count.max() / count.min(), 100 * count.nlargest(len(count) // 5).sum() / count.sum())
        for kind, count in counts.groupby("kind", sort=False)["count"]
    ]
    return pd.DataFrame(rows, columns=["kind", "classes", "imbalance_ratio", "top_fifth_percent"])
