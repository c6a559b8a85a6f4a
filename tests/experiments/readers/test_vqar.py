import pickle
from fractions import Fraction

import pytest

from mipll.datasets import DataError
from mipll.experiments.readers import vqar
from mipll.experiments.vqa.benchmarks import official_benchmark
from mipll.vqa import Knowledge, Query
from tests.vqa import release


@pytest.fixture
def folder(tmp_path):
    return release.write(tmp_path / "vqar")


def load(folder, content):
    path = folder / "tasks.pkl"
    path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content))
    return vqar.load_tasks(path, vqar.load_ontology(folder))


def test_reads_the_vocabulary_and_drops_rows_about_nothing(folder):
    ontology = vqar.load_ontology(folder)
    assert ontology.attributes.classes == ("tall", "wooden")
    assert ontology.relations.index("to the left of") == 0
    assert ontology.triples == (("has", "giraffe", "long neck"),)
    assert vqar.load_name_counts(folder) == [9, 5, 1]


def test_facts_saved_on_windows_read_the_same(folder):
    clean, path = vqar.load_ontology(folder), folder / "knowledge_base" / "is_a.facts"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n\r\n").replace(b"deer", b'"deer"'))
    assert vqar.load_ontology(folder) == clean


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("knowledge_base/is_a.facts", b"deer\therbivore\ngiraffe,herbivore\n", "line 2: expected 2 tab-separated"),
        ("knowledge_base/is_a.facts", "deer\therbivore".encode("utf-16"), "is_a.facts is not UTF-8"),
        ("knowledge_base/is_a.facts", b"", "holds no facts"),
        ("knowledge_base/is_a.facts", b'deer\therbivore\ngiraffe\t"\ntiger\t"\n', "line 2: expected 2"),
        ("knowledge_base/is_a.facts", b"herbivore\tdeer\nherbivore\tgiraffe\n", "another order"),
        ("knowledge_base/in_oa_rel.facts", b"deer\tcan\trun\ngiraffe\tcan\twalk\n", "another order"),
        ("knowledge_base/in_oa_rel.facts", b"run\tdeer\tcan\nwalk\tgiraffe\tcan\n", "another order"),
        ("gqa_info.json", b"{", "is not JSON"),
        ("gqa_info.json", b"{}", "no vocabulary for 'name'"),
    ],
)
def test_refuses_a_damaged_ontology(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        vqar.load_ontology(folder)


def test_a_missing_release_says_where_to_get_it(tmp_path):
    with pytest.raises(DataError, match=r"data\.zip"):
        vqar.load_ontology(tmp_path)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5, "NumPy 1"])
def test_reads_tasks(folder, protocol):
    content = pickle.dumps([release.task(7, 2), release.task(7, 6)], 2 if protocol == "NumPy 1" else protocol)
    first, second = load(folder, content.replace(b"numpy._core", b"numpy.core") if protocol == "NumPy 1" else content)
    assert first.scene is second.scene
    assert first.answers == (1,)
    assert first.scene.boxes[1].tolist() == [0.5, 0.25, 0.75, 0.75]
    assert first.scene.features.argmax(1).tolist() == [0, 1, 2]
    answer = Knowledge(vqar.load_ontology(folder)).answer(Query.from_vqar(second.clauses), second.scene.graph)
    assert answer.tolist() == [False, True, False]


def test_only_a_questions_input_objects_are_candidates(folder):
    task = release.task(7, 2)
    task["question"]["input"] = [13, 11]
    (loaded,) = load(folder, [task])
    assert (loaded.answers, loaded.scene.features.argmax(1).tolist()) == ((0,), [1, 2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([Fraction(1, 3)], r"fractions\.Fraction"),
        (pickle.dumps([release.task(7, 2)])[:200], "not a VQAR task list"),
        (b"", "not a VQAR task list"),
        ({"tasks": []}, "holds a dict"),
        ([{"image_id": 7}], "Task 0 .* no entry 'question'"),
        ([release.task(7, 2) | {"object_ids": [12, 13, 14]}], r"objects \[11\]"),
        ([release.task(7, 2) | {"object_feature": [[0.0]]}], "1 features for 3 objects"),
        ([release.task(7, 2) | {"object_feature": [[float("nan")]] * 3}], "not finite"),
    ],
)
def test_refuses_a_damaged_task_list(folder, content, message):
    with pytest.raises(DataError, match=message):
        load(folder, content)


def test_a_question_without_its_word_is_dropped_and_counted(folder, monkeypatch):
    monkeypatch.setenv("MIPLL_DATA", str(folder.parent))
    tasks = [release.task(image, 2) for image in range(3)]
    tasks[1]["question"]["clauses"][1]["text_input"] = None
    (folder / "dataset" / "task_list" / "train_tasks_c2_10000.pkl").write_bytes(pickle.dumps(tasks))
    with pytest.warns(UserWarning, match="dropped 1 question"):
        benchmark = official_benchmark(training_queries=10, test_queries=2)
    assert [asked.scene.image_id for asked in benchmark.training] == ["0", "2"]
    assert benchmark.wordless["train_tasks_c2_10000"] == sum(benchmark.wordless.values()) == 1
