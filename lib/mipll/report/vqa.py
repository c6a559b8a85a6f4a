"""Tables from the records of visual question answering."""

from itertools import pairwise

import numpy as np
import pandas as pd

from mipll.report.tables import interval, load_published, plus_minus, unnest

DATALOG, MODULES, TRANSFORMER = "Datalog", "Module network (our RVC style)", "Transformer (our LXMERT style)"
PRETRAINED, ARGMAX = "Datalog, pretrained on object labels", "Datalog on argmax facts"
NO_PIXELS, RANDOM = "Floor: no pixels", "Floor: random"
SYSTEMS = (DATALOG, MODULES, TRANSFORMER, ARGMAX, NO_PIXELS, RANDOM, PRETRAINED)
TALK_SYSTEMS = {"TG-Guided VQA": DATALOG, "RVC": MODULES, "LXMERT": TRANSFORMER}
"""Our counterpart of each system in the talk's table, the best first."""
TALK_LENGTHS = (5, 6)

_NAMES = {"datalog": DATALOG, "module_network": MODULES, "transformer": TRANSFORMER, "no_pixels": NO_PIXELS}


def recall_rows(runs: pd.DataFrame) -> pd.DataFrame:
    """Return `recall_at_1` and `recall_at_5` in percent for each run, `length` and `method`, one of SYSTEMS."""
    rows = unnest(runs, "recall")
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


def quoted_recall() -> pd.DataFrame:
    """Return the talk's table of Recall@5, with a row for each system and a column for each length."""
    table = load_published("vqar_recall_at_5").pivot(index="system", columns="testset", values="recall_at_5")
    return table.loc[[*TALK_SYSTEMS], [f"C{length}" for length in TALK_LENGTHS]].set_axis(TALK_LENGTHS, axis=1)


def query_rows(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each C5 and C6 query's Recall@5, with a row for each seed, length, image and query, by method."""
    rows = unnest(runs[runs["label_epochs"] == 0], "by_query")
    rows["image"] = [np.repeat(list(images), list(images.values())) for images in rows["images"]]
    rows["query"] = rows["percent"].map(lambda percents: range(len(percents)))
    keys = ["seed", "length", "image", "query"]
    rows = rows[[*keys, "system", "percent"]].explode(["image", "query", "percent"])
    return rows.pivot(index=keys, columns="system", values="percent").astype(float).rename(columns=_NAMES)


def leads(runs: pd.DataFrame, order: tuple[str, ...] = tuple(TALK_SYSTEMS.values())) -> pd.DataFrame:
    """Return each system's `lead` in Recall@5 over the next one, on the same queries, at each length.

    `low` and `high` are its 95% interval over the seeds. Seeds share images, so `image_low` and `image_high` are
    that over the images, which says whether the lead would hold on others.
    """
    queries, rows = query_rows(runs), []
    for (better, worse), length in ((pair, length) for pair in pairwise(order) for length in TALK_LENGTHS):
        gaps = (queries[better] - queries[worse]).xs(length, level="length")
        by_seed, by_image = (gaps.groupby(level=level).mean() for level in ("seed", "image"))
        # Images have unequal numbers of queries, so each counts by its share of them.
        weights = gaps.groupby(level="image").size() / len(gaps) * len(by_image)
        spread = interval(gaps.mean() + weights * (by_image - gaps.mean()))
        rows.append((better, worse, length, by_seed.mean(), *interval(by_seed), *spread))
    return pd.DataFrame(rows, columns=["system", "over", "length", "lead", "low", "high", "image_low", "image_high"])


def talk_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Return our counterpart of the talk's table as text, with the floor, Recall@1 and the queries that are hard.

    A query is hard if the floor's five guesses miss an answer.
    """
    systems, queries = [*TALK_SYSTEMS.values(), NO_PIXELS], query_rows(runs)
    hard = queries[queries[NO_PIXELS] < 100].groupby(level=["length", "seed"]).mean()
    rows, table = recall_rows(runs), {"System": systems}
    for k, length in ((k, length) for k in (5, 1) for length in TALK_LENGTHS):
        values = rows[rows["length"] == length].groupby("method", observed=True)[f"recall_at_{k}"].agg(plus_minus)
        table[f"C{length}, Recall@{k}"] = list(values[systems])
    for length, means in hard.groupby(level="length"):
        table[f"Hard C{length}, Recall@5"] = [plus_minus(means[system]) for system in systems]
    return pd.DataFrame(table)
