import gzip
import json

import numpy as np
import pandas as pd
import pytest
import torch

from mipll.datasets import DataError, data_folder, digit_scenes
from mipll.experiments.readers import box_features, gqa, visual_genome, vqar
from mipll.experiments.vqa.benchmarks import gqa_benchmark
from mipll.files import project_root
from mipll.vqa import Knowledge
from tests.vqa import release


def numbered_digits(count):
    return (torch.arange(count) + 1).byte()[:, None, None].expand(-1, 28, 28), torch.arange(count) % 10


def test_digit_scenes_use_each_image_once_and_keep_its_label():
    scenes = digit_scenes.compose(*numbered_digits(250), 9, np.random.default_rng(0))
    used = torch.cat([scene.digits[:, 0, 0].long() - 1 for scene in scenes])
    assert len(used.unique()) == len(used)
    assert (used % 10).tolist() == [name for scene in scenes for name in scene.graph.names]
    assert min(map(len, scenes)) >= 20


def test_digit_relations_are_the_neighbours_in_the_picture():
    (scene,) = digit_scenes.compose(*numbered_digits(30), 1, np.random.default_rng(0))
    cells = (3 * (scene.boxes[:, :2] + scene.boxes[:, 2:])).floor().tolist()
    steps = {(1, 0): "left of", (-1, 0): "right of", (0, 1): "above", (0, -1): "below"}
    for (subject, other), relation in np.ndenumerate(scene.graph.relations):
        step = cells[other][0] - cells[subject][0], cells[other][1] - cells[subject][1]
        assert relation == digit_scenes.ONTOLOGY.relations.index(steps.get(step, "none"))
    left, top = (216 * scene.boxes[0, :2]).round().int()
    assert scene.picture()[top, left].tolist() == (scene.digits[0, 0, 0] * scene.inks[0]).byte().tolist()


def test_too_many_digit_scenes_are_refused():
    with pytest.raises(ValueError, match="only 30"):
        digit_scenes.compose(*numbered_digits(30), 2, np.random.default_rng(0))


def test_the_digit_knowledge_is_true_arithmetic():
    knowledge = Knowledge(digit_scenes.ONTOLOGY)
    divisors = [sum(digit % factor == 0 for factor in range(1, digit + 1)) for digit in range(10)]
    assert knowledge.names_with([("has", "two divisors")]).tolist() == [count == 2 for count in divisors]
    assert knowledge.names_with(["composite"]).tolist() == [count > 2 for count in divisors]
    assert knowledge.names_with([("can be", "halved")]).tolist() == [digit % 2 == 0 for digit in range(10)]
    assert knowledge.names_with([("has", "a whole root")]).tolist() == [digit**0.5 % 1 == 0 for digit in range(10)]


GIRAFFE = {"name": "giraffe", "x": 0, "y": 0, "w": 100, "h": 50, "attributes": ["tall", "plaid"]}
EDGES = [{"name": "near", "object": "b"}, {"name": "to the left of", "object": "b"}]
KITE = {"name": "kite", "x": 100, "y": 50, "w": 100, "h": 50, "attributes": ["wood"]}
GRAPH = {"width": 200, "height": 100, "objects": {"a": GIRAFFE | {"relations": EDGES}, "b": KITE}}


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """A data folder with 12 complete scenes and one without relations, and a stand-in for the backbone."""
    release.write(tmp_path / "vqar")
    (tmp_path / "gqa" / "images").mkdir(parents=True)
    for image_id in range(13):
        (tmp_path / "gqa" / "images" / f"{image_id}.jpg").write_bytes(bytes([image_id]))
    (tmp_path / "gqa" / "scene_graphs.json").write_text(json.dumps(dict.fromkeys([*range(12), 99], GRAPH)))
    objects_only = dict.fromkeys([0, 12], GRAPH | {"objects": {"a": GIRAFFE, "b": KITE}})
    (tmp_path / "gqa" / "objects_only.json.gz").write_bytes(gzip.compress(json.dumps(objects_only).encode(), mtime=0))
    monkeypatch.setattr(box_features, "_patch_tokens", lambda photo: torch.arange(4.0).view(2, 2, 1))
    monkeypatch.setenv("MIPLL_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def load_gqa(folder):
    return gqa.load(folder / "gqa", vqar.load_ontology(folder / "vqar"), feature_store=folder / "store")


def test_reads_gqa_and_keeps_the_features(photos, monkeypatch):
    load_gqa(photos)
    monkeypatch.setattr(box_features, "_patch_tokens", None)
    complete, objects_only = load_gqa(photos)
    assert (len(complete), [scene.image_id for scene in objects_only]) == (12, ["12"])
    scene = complete[0]
    assert scene.features.tolist() == [[0], [3]]
    assert scene.graph.names.tolist() == [0, -1]
    assert scene.graph.attributes.tolist() == [[True, False], [False, True]]
    assert scene.graph.relations.tolist() == [[-1, 1], [-1, -1]]


@pytest.mark.parametrize(
    ("content", "message"), [("[]", "holds a list"), ("{", "as JSON"), ('{"3": {}}', "Image 3"), ("{}", "no photo")]
)
def test_refuses_damaged_scene_graphs(photos, content, message):
    (photos / "gqa" / "scene_graphs.json").write_text(content)
    with pytest.raises(DataError, match=message):
        load_gqa(photos)


def test_gqa_is_split_by_image_and_no_seed_tests_on_validation(photos):
    def images(questions):
        return {asked.scene.image_id for asked in questions}

    folds = [gqa_benchmark(seed=seed, training_queries=40, test_queries=12) for seed in range(3)]
    for fold in folds:
        splits = images(fold.training), images(fold.validation[2]), images(fold.test[2])
        assert sum(map(len, splits)) == len(set().union(*splits)) == 13
        assert splits[1] == images(folds[0].validation[2])
    assert len(set().union(*(images(fold.test[2]) for fold in folds))) == 10


def test_a_box_without_area_or_outside_the_photo_takes_the_nearest_cell():
    boxes = torch.tensor([[0.2, 0.7, 0.2, 0.7], [1.1, 1.1, 1.3, 1.3]])
    assert box_features.pool_boxes(torch.arange(4.0).view(2, 2, 1), boxes).tolist() == [[2], [3]]


def test_the_committed_visual_genome_counts_are_the_sources():
    source = data_folder() / "visual_genome" / "VG-SGG-dicts-with-attri.json"
    if not source.is_file():
        pytest.skip("needs Visual Genome's counts in MIPLL_DATA")
    excerpt = pd.read_csv(project_root() / "data" / "excerpts" / "visual_genome_counts.csv")
    pd.testing.assert_frame_equal(visual_genome.read_counts(source), excerpt)
