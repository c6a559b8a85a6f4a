import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mipll.diagnostics import held_out_verdict
from mipll.diagnostics.held_out import held_out_parts
from mipll.diagnostics.verdict import judge_bags
from mipll.estimators import BagClassifier
from mipll.estimators.evidence import Evidence
from mipll.io.columns import Column
from mipll.io.copies import linked_bags
from mipll.io.labels import named_rule, read_labels


@pytest.mark.parametrize("name", ["any", "count", "max", "sum", "histogram", "present"])
@pytest.mark.parametrize("knowledge", [0, 3])
def test_only_scores_that_know_something_pass(name, knowledge):
    """Rare classes are the hard case: a model that says "never" is then right about most bags."""
    ratios = np.array([0.98, 0.02] if name in ("any", "count") else [0.94, 0.04, 0.02])
    random, rule, bags, passed = np.random.default_rng(0), named_rule(name, len(ratios), False), np.arange(400) // 5, 0
    for _ in range(30):
        hidden = random.choice(len(ratios), 400, p=ratios)
        labels = read_labels(name, [rule(*each) for each in hidden.reshape(-1, 5).tolist()], bags, classes=len(ratios))
        logits = (
            np.log(ratios) + random.normal(0, 0.5, (400, len(ratios))) + 2 * knowledge * np.eye(len(ratios))[hidden]
        )
        passed += judge_bags(Evidence(labels), logits)["held_out"]["better_than_guessing"]
    assert passed >= 24 if knowledge else passed <= 2


def test_copied_bags_of_noise_are_no_better_than_guessing(linear):
    random = np.random.default_rng(0)
    X, counts = np.tile(random.normal(size=(200, 100)), (4, 1)), np.tile(random.binomial(4, 0.4, 50), 4)
    bags = np.arange(800) // 4
    result = held_out_verdict(BagClassifier("count").fit(X, counts, groups=bags), X, counts, bags)
    assert not result["held_out"]["better_than_guessing"] and "than guessing" in result["warnings"][0]


def test_copies_of_a_row_stay_on_one_side():
    random = np.random.default_rng(0)
    rows, bags = random.normal(size=(160, 3)), np.arange(320) // 2

    def parts(table, bags):
        return held_out_parts(np.arange(bags.max() + 1), linked_bags(table, bags), 0.2, 0)

    twice, _ = parts(np.vstack([rows, rows]), bags)
    assert twice and all(set(part[part < 80] + 80) == set(part[part >= 80]) for part in twice)
    assert "a copied row" in parts(rows[random.integers(160, size=2_000)], np.arange(2_000) // 20)[1]
    assert parts(np.vstack([rows, rows]).round().clip(-1, 0), bags)[0]


def test_photos_are_copies_by_their_bytes(tmp_path):
    for number in range(4):
        Image.new("L", (4, 4), number % 3).save(tmp_path / f"{number}.png")
    table = pd.DataFrame({"photo": [str(tmp_path / f"{number}.png") for number in range(4)], "x": range(4)})
    groups = linked_bags(table, np.arange(4), [Column("photo", "image"), Column("x", "number")])
    assert groups[0] == groups[3] and len(set(groups)) == 3


def test_copies_may_differ_in_a_remark_on_their_source():
    table = pd.DataFrame(np.tile(np.random.default_rng(0).normal(size=(120, 3)), (2, 1)), columns=list("abc"))
    groups = linked_bags(table.assign(export=np.repeat(["jan", "feb"], 120)), np.arange(240) // 4)
    assert (groups[:30] == groups[30:]).all() and len(set(groups)) == 30


def test_rows_that_agree_in_a_few_columns_do_not_link_their_bags():
    rows = np.random.default_rng(0).normal(size=(400, 3))
    rows[40::40] = rows[:9]
    assert (
        len(
            set(
                linked_bags(
                    pd.DataFrame(rows).assign(coarse=np.arange(400) % 3 + 3 * (np.arange(400) > 9)),
                    np.arange(400) // 40,
                )
            )
        )
        == 10
    )
