from dataclasses import replace

import numpy as np
import pytest
import torch

from mipll.datasets import digit_scenes
from mipll.experiments.vqa import objectives
from mipll.experiments.vqa.baselines import KnowledgeEmbedding, ModuleNetwork
from mipll.experiments.vqa.long_tail import name_accuracies
from mipll.experiments.vqa.perception import ObjectInputs, Reasoner
from mipll.experiments.vqa.questions import QueryGenerator
from mipll.experiments.vqa.transformer import CrossModalTransformer
from mipll.training import Schedule, train
from mipll.vqa import Knowledge
from mipll.vqa.query import FUNCTIONS

KNOWLEDGE = Knowledge(digit_scenes.ONTOLOGY)
SYSTEMS = [Reasoner, ModuleNetwork, CrossModalTransformer]


def striped_scenes(count, seed):
    """A digit is a stripe at its own height, which is learned in a few steps."""
    labels = torch.arange(26 * count) % 10
    images = 255 * (torch.arange(28)[:, None] // 2 == labels[:, None, None]).byte().expand(-1, 28, 28)
    return digit_scenes.compose(images, labels, count, np.random.default_rng(seed))


TRAINING, HELD_OUT = striped_scenes(30, 0), striped_scenes(6, 1)


def ask(scenes, length, count, seed=0):
    return QueryGenerator(KNOWLEDGE, seed).generate(scenes, length=length, count=count)


def build(system, **options):
    torch.manual_seed(0)
    return system(KNOWLEDGE, ObjectInputs(TRAINING, **options), width=32)


@pytest.mark.parametrize("length", range(2, 7))
def test_generated_queries_are_distinct_informative_and_spread_evenly(length):
    questions = ask(HELD_OUT, length, 120)
    assert [len(set(asked.queries)) for asked in questions] == [20] * 6
    for asked in questions:
        assert {len(query) for query in asked.queries} == {length}
        assert asked.answers.any(dim=1).all() and not asked.answers.all(dim=1).any()


def test_the_generator_uses_every_function_and_follows_its_seed():
    first, again, other = ([asked.queries for asked in ask(HELD_OUT, 6, 60, seed)] for seed in (0, 0, 1))
    assert first == again != other
    assert {clause.function for queries in first for query in queries for clause in query.clauses} == set(FUNCTIONS)


def test_the_generator_stops_when_a_scene_has_no_more_queries():
    (asked,) = ask(HELD_OUT[:1], 2, 10_000)
    assert 20 < len(asked.queries) < 50


@pytest.mark.parametrize("system", SYSTEMS)
def test_scores_follow_the_objects_and_ignore_the_other_queries(system):
    model, scene = build(system).eval(), HELD_OUT[0]
    queries = [query for length in (2, 6) for query in ask([scene], length, 4)[0].queries]
    order = torch.randperm(len(scene))
    shuffled = replace(scene, features=scene.features[order], boxes=scene.boxes[order], graph=None)
    with torch.no_grad():
        scores = model(scene, queries)
        torch.testing.assert_close(model(shuffled, queries), scores[:, order], atol=1e-5, rtol=1e-3)
        torch.testing.assert_close(model(scene, queries[:1]), scores[:1], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("system", "rate", "length"), [(Reasoner, 5e-3, 6), (ModuleNetwork, 5e-3, 6), (CrossModalTransformer, 1e-3, 2)]
)
def test_learns_from_answers_with_the_labels_removed(system, rate, length, device):
    model, test = build(system), ask(HELD_OUT, length, 30)
    blind = [replace(asked, scene=replace(asked.scene, graph=None)) for asked in ask(TRAINING, 2, 360)]
    schedule = Schedule(epochs=4, batch_size=1, learning_rate=rate)
    train(model, objectives.QuestionSamples(blind), objectives.AnswerObjective(), schedule, device=device)
    floor = objectives.measure_recall(objectives.random_scorer, test)[5].mean()
    assert objectives.measure_recall(model.cpu(), test)[5].mean() > floor + 0.25


def test_a_text_encoder_gives_each_word_its_own_features(monkeypatch):
    asked = []

    def embed(texts, *args, **options):
        asked.extend(texts)
        return torch.eye(len(texts))

    monkeypatch.setattr("mipll.experiments.vqa.baselines.embed_texts", embed)
    embedding = KnowledgeEmbedding(KNOWLEDGE, 1, "an encoder")
    embedding.read = torch.nn.Identity()
    clauses = [("Find_Attr", "red"), ("Relate", "above"), ("KG_Find", ("has", "two divisors")), ("And", None)]
    assert [asked[row] for row in embedding(clauses).argmax(dim=1)] == ["red", "above", "has two divisors", ""]


def test_the_no_pixels_floor_cannot_see_features():
    model, (asked,) = build(Reasoner, pixels=False).eval(), ask(HELD_OUT[:1], 3, 5)
    other = replace(asked.scene, features=torch.randn_like(asked.scene.features))
    assert torch.equal(model(asked.scene, asked.queries), model(other, asked.queries))


def test_carot_repairs_a_name_head_that_favours_one_class():
    model, samples = build(Reasoner), objectives.QuestionSamples(ask(TRAINING, 2, 30))
    train(model, samples, objectives.ObjectLabelObjective(), Schedule(epochs=4, batch_size=2, learning_rate=5e-3))
    model.cpu().name_head[-1].bias.data[0] += 30
    counts = name_accuracies(model, [1] * 10, ask(HELD_OUT[:3], 2, 30), HELD_OUT[3:])
    assert counts["objects"].sum() == sum(map(len, HELD_OUT[3:]))
    assert counts["correct"].sum() == counts["objects"][0]
    assert counts["correct_with_carot"].sum() > 0.8 * counts["objects"].sum()
