import numpy as np
import pandas as pd
import pytest

from mipll.report import vqa
from mipll.report.claims.vqa import visual_genome_tail, vqar_recall


def runs(datalog, modules, transformer, floor=40, *, data="gqa", by_seed=(0, 0, 0), by_image=(0, 0, 0, 0)):
    """Each system's Recall@5 on four images of two queries. Datalog's also varies by seed and by image."""
    systems = {"datalog": datalog, "module_network": modules, "transformer": transformer, "no_pixels": floor}
    for system, mean in systems.items():
        for seed, shift in enumerate(by_seed):
            percent = mean + (system == "datalog") * (shift + np.repeat(by_image, 2))
            yield {"grid": "vqa", "data": data, "seed": seed, "system": system, "label_epochs": 0} | {
                "recall": [
                    {"scoring": "model", "length": n, "recall_at_1": 0.0, "recall_at_5": percent.mean() / 100}
                    for n in (5, 6)
                ],
                "by_query": [
                    {"length": n, "images": dict.fromkeys("abcd", 2), "percent": list(percent)} for n in (5, 6)
                ],
            }


@pytest.mark.parametrize(
    ("means", "options", "verdict"),
    [
        ((88, 75, 60), {}, "partly"),
        ((88, 75, 60), {"data": "official"}, "reproduced"),
        ((79, 75, 60), {"data": "official"}, "partly"),
        ((88, 75, 60, 80), {"data": "official"}, "partly"),
        ((74, 75, 60), {}, "not reproduced"),
        ((76, 75, 60), {"by_seed": (-1, 0, 1)}, "not reproduced"),
        ((76, 75, 60), {"by_image": (-2, 0, 0, 2)}, "not reproduced"),
        ((80, 75, 60), {"by_seed": (-10, 0, 10)}, "inconclusive"),
    ],
)
def test_vqar_recall_needs_every_step_to_be_clear(means, options, verdict):
    claim = vqar_recall(pd.DataFrame(runs(*means, **options)))
    assert claim.verdict == verdict
    assert "no pixels" in claim.measured


def test_the_intervals_are_students_over_seeds_and_over_images():
    step = vqa.leads(pd.DataFrame(runs(80, 75, 60, by_seed=(-1, 0, 1), by_image=(-3, 0, 0, 3)))).iloc[0]
    halves = 4.303 / 3**0.5, 3.182 * 6**0.5 / 2
    assert [step.lead, step.high - 5, step.image_high - 5] == pytest.approx([5, *halves], abs=0.001)


def test_hard_queries_are_those_that_the_floor_misses():
    table = pd.DataFrame(runs(80, 75, 60, by_image=(-20, 0, 0, 20)))
    for entries in table.loc[table["system"] == "no_pixels", "by_query"]:
        entries[0]["percent"] = [0, 50, *[100] * 6]
    hard = vqa.talk_table(table).set_index("System")["Hard C5, Recall@5"]
    assert (hard[vqa.DATALOG], hard[vqa.NO_PIXELS]) == ("60.0 ± 0.0", "25.0 ± 0.0")


@pytest.mark.parametrize(
    ("objects", "predicates", "verdict"),
    [
        ([100, 20, 10, 5, 1], [50, 9, 8, 7, 5], "reproduced"),
        ([100, 20, 10, 5, 1], [10, 10, 10, 10, 1], "partly"),
        ([9, 1, 1, 1, 1], [5, 5, 5, 5, 5], "not reproduced"),
    ],
)
def test_visual_genome_tail(objects, predicates, verdict):
    counts = pd.DataFrame({"kind": ["object"] * 5 + ["predicate"] * 5, "count": objects + predicates})
    assert visual_genome_tail(counts).verdict == verdict
