import itertools
import math
import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mipll import Transition, tasks
from mipll.datasets import data_folder
from mipll.experiments.readers import vqar

EDGES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), max_size=12)


def assert_is(sigma, holds):
    vectors = list(itertools.product([0, 1], repeat=sigma.arity))
    assert sigma.decode(sigma.apply(vectors)) == [holds(vector) for vector in vectors]


@pytest.mark.parametrize(("count", "arity"), [(0, 1), (1, 1), (0, 3), (1, 4), (2, 5), (5, 5)])
def test_the_counting_rules_match_their_formulas(count, arity):
    assert_is(tasks.at_most(count, arity), lambda bits: sum(bits) <= count)
    assert_is(tasks.exactly(count, arity), lambda bits: sum(bits) == count)


@given(EDGES)
def test_a_taxonomy_is_its_implications_even_with_loops_and_cycles(edges):
    sigma = tasks.taxonomy(edges, names=range(7))
    assert_is(sigma, lambda bits: all(bits[child] <= bits[parent] for child, parent in edges))
    for name, bits in enumerate(sigma.with_ancestors(range(7)).tolist()):
        assert tuple(bits) == min((proof for proof in sigma.proofs(True) if proof[name]), key=sum)


@given(EDGES, st.permutations(range(11)), st.permutations(range(11)))
def test_the_rules_combine_as_constraints_at_any_positions(edges, places, others):
    rules = [
        (places[:7], tasks.taxonomy(edges, names=range(7))),
        (places[6:8], tasks.implies()),
        (others[:10], tasks.at_most(8, 10)),
        (places[8:], tasks.exactly(1, 3)),
    ]

    def holds(bits):
        implied = all(bits[places[child]] <= bits[places[parent]] for child, parent in [*edges, (6, 7)])
        return implied and sum(bits[at] for at in others[:10]) <= 8 and sum(bits[at] for at in places[8:]) == 1

    assert_is(Transition.from_constraints(rules, [2] * 11), holds)


def test_a_large_tree_has_its_closed_form_count_and_few_edges():
    chance = random.Random(0)
    edges = [(child, chance.randrange(child)) for child in range(1, 500)]
    with_label_on = [1] * 500
    for child, parent in reversed(edges):
        with_label_on[parent] *= with_label_on[child] + 1
    sigma = tasks.taxonomy(edges, names=chance.sample(range(500), 500))
    assert sigma.counts()[True] == with_label_on[0] + 1
    assert sigma.pose(torch.zeros(0, 500), sigma.encode([])).diagram.edges < 20_000

    leaves = sorted(set(range(500)) - {parent for _, parent in edges})
    rules = [(sigma.names, sigma), (leaves, tasks.exactly(1, len(leaves)))]
    both, logits = Transition.from_constraints(rules, [2] * 500), torch.zeros(1, 500) - 1
    logits[0, leaves[-1]] = 100
    (decoded,) = both.decode_labels(logits, both.encode([True]))
    assert decoded[list(sigma.names)].equal(sigma.with_ancestors(leaves[-1:])[0])


@pytest.mark.skipif(not (data_folder() / "vqar").is_dir(), reason="needs VQAR's knowledge base")
def test_vqar_compiles_and_its_predictions_obey_every_edge():
    edges = vqar.load_ontology(data_folder() / "vqar").is_a
    sigma = tasks.taxonomy(edges)
    children, parents = np.array([[*map(sigma.names.index, edge)] for edge in edges]).T
    logits = torch.randn(4, sigma.arity, generator=torch.Generator().manual_seed(0)) - 1
    decoded = sigma.decode_labels(logits, sigma.encode([True] * 4))
    assert decoded.any()
    assert (decoded[:, children] <= decoded[:, parents]).all()
    assert sigma.with_ancestors(["pepperoni"])[0, sigma.names.index("food")] == 1


def test_edges_may_be_a_table_and_a_taxonomy_survives_pickling():
    sigma = pickle.loads(pickle.dumps(tasks.taxonomy(pd.DataFrame({"child": ["cat", "dog"], "parent": ["pet"] * 2}))))
    assert (sigma.names, sigma.counts()[True]) == (("cat", "pet", "dog"), 5)
    assert sigma.with_ancestors([]).shape == (0, 3)


def test_labels_that_are_numbers_take_the_positions_in_their_own_order():
    sigma = tasks.taxonomy(torch.tensor([[2, 0], [1, 0]]))
    assert sigma.names == (0, 1, 2)
    assert_is(sigma, lambda bits: max(bits[1:]) <= bits[0])


def test_a_set_of_edges_gives_the_same_positions_in_every_process():
    assert tasks.taxonomy({(name, "z") for name in "hgfedcba"}).names == tuple("azbcdefgh")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tasks.at_most(4, 1), "count comes first"),
        (lambda: tasks.exactly(-1, 3), "count must be"),
        (lambda: tasks.taxonomy([]), "at least one label"),
        (lambda: tasks.taxonomy(["ab"]), "edge 0 must be a pair"),
        (lambda: tasks.taxonomy({"cat": "pet"}), "edges must be a list"),
        (lambda: tasks.taxonomy([("a", "b"), ("b", math.nan)]), "edge 1 must be a pair"),
        (lambda: tasks.taxonomy([("a", "b")], names=["a"]), "'b' is none of"),
        (lambda: tasks.taxonomy([("a", "b")], names=["a", "b", "a"]), "'a' is repeated"),
        (lambda: tasks.taxonomy([("a", "b")], names={"a", "b"}), "a set has no order"),
        (lambda: tasks.taxonomy([("a", "b")]).with_ancestors({"a", "b"}), "a set has no order"),
        (lambda: tasks.taxonomy([("a", "b")]).with_ancestors(["c"]), "'c' is none of"),
    ],
)
def test_bad_input_is_explained(build, message):
    with pytest.raises(ValueError, match=message):
        build()
