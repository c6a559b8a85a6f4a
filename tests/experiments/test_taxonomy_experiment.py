from dataclasses import replace

import numpy as np
import pytest
import torch

from mipll.datasets.scenes import UNKNOWN, Ontology, Scene, SceneGraph, Words
from mipll.experiments import taxonomy

IS_A = (("cat", "pet"), ("dog", "pet"), ("pet", "animal"), ("pet", "pet"), ("oak", "tree"))
ONTOLOGY = Ontology(Words(("cat", "dog", "pet", "sky")), Words(()), Words(()), IS_A, ())
SETTINGS = taxonomy.Settings(seed=0, labelled=40, weight=0.1, epochs=30, learning_rate=0.01, dropout=0)


@pytest.fixture
def photos(monkeypatch, tmp_path):
    """Stand in for GQA, with objects whose features show their names."""
    names = np.array([0, 1, 2, 3, UNKNOWN])
    graph = SceneGraph(names, np.zeros((5, 0), bool), np.full((5, 5), UNKNOWN))
    scenes = [Scene(str(number), torch.eye(5), torch.zeros(5, 4), graph) for number in range(36)]
    monkeypatch.setenv("MIPLL_DATA", str(tmp_path))
    monkeypatch.setattr(taxonomy.vqar, "load_ontology", lambda _: ONTOLOGY)
    monkeypatch.setattr(taxonomy.gqa, "load", lambda *_, **__: (scenes[:10], scenes[10:]))


def test_the_rules_allow_one_leaf_with_all_that_is_above_it():
    hierarchy, rules = taxonomy.rules_of(ONTOLOGY)
    assert hierarchy.names == ("cat", "dog", "pet", "sky", "animal")
    assert [rules(*bits) for bits in [(1, 0, 1, 0, 1), (1, 0, 1, 0, 0), (1, 0, 1, 1, 1)]] == [True, False, False]


def test_the_scores_of_three_objects():
    hierarchy, rules = taxonomy.rules_of(ONTOLOGY)
    predicted = torch.tensor([[1, 0, 1, 0, 1], [1, 0, 0, 0, 0], [1, 1, 1, 0, 1]])
    found = taxonomy.score(predicted, hierarchy.with_ancestors(["cat"] * 3), hierarchy, rules)
    expected = {"breaks_hierarchy": 1 / 3, "violations": 2 / 3, "empty": 0, "exact": 1 / 3}
    assert found == pytest.approx(expected | {"precision": 7 / 8, "recall": 7 / 9, "f1": 14 / 17})


def test_no_photo_is_on_two_sides_and_no_seed_tests_on_the_validation_photos():
    photos = torch.arange(60).repeat(2)
    splits = [[set(photos[rows].tolist()) for rows in taxonomy.split(photos, seed, "test")] for seed in range(3)]
    validation = set(photos[taxonomy.split(photos, 0, "validation")[1]].tolist())
    assert sorted([*validation, *(photo for _, test in splits for photo in test)]) == list(range(60))
    assert not any(training & (test | validation) for training, test in splits)


def test_a_run_learns_plain_objects(photos):
    measured = taxonomy.run(SETTINGS, None).measurements
    assert (measured["training_objects"], measured["measured_objects"]) == (80, 40)
    assert [(row["violations"], row["exact"]) for row in measured["predictions"]] == [(0, 1)] * 3
    with pytest.raises(ValueError, match="only 80 training objects"):
        taxonomy.run(replace(SETTINGS, labelled=81), None)
