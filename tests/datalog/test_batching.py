"""Top-k for a batch in one call, against the loop over its samples."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mipll import semantic_loss, tasks
from mipll.datalog import Circuit, DatalogError, Program, batch_beam, batching
from tests.datalog.oracle import random_case

DIGITS = Program.parse("sum(S) :- digit(0, A), digit(1, B), S is A + B.").extend(
    choices=[[("digit", place, digit) for digit in range(10)] for place in range(2)]
)


def random_batch(program, seed, *shape):
    generator, count = torch.Generator().manual_seed(seed), len(program.inputs)
    sizes = np.diff([*program._database.starts, count]).tolist()
    logits = [2 * torch.randn(*shape, size + 1, generator=generator, dtype=torch.float64) for size in sizes]
    return torch.cat([torch.zeros(*shape, 0), *(each.softmax(-1)[..., 1:] for each in logits)], -1).requires_grad_()


def assert_matches_the_loop(program, goals, batch, **options):
    together = program.query(*goals, probabilities=batch, **options)
    apart = [program.query(*goals, probabilities=sample, **options) for sample in batch]
    assert set(together) == set().union(*apart)
    assert together.exact == all(own.exact for own in apart)
    for answer, found in together.items():
        expected = torch.stack([own.get(answer, 0 * batch.sum()) for own in apart])
        torch.testing.assert_close(found, expected)
        gradients = (torch.autograd.grad(each.sum(), batch, retain_graph=True) for each in (found, expected))
        torch.testing.assert_close(*gradients)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3, 40]), st.booleans(), st.booleans())
def test_random_programs_match_the_loop(seed, k, positive, magic_sets):
    case = random_case(seed)
    # The instances of a probabilistic rule tie, and a tie may be broken either way.
    clauses = [each for each in case.clauses if not each.positive or each.heads[0][0] is None]
    clauses = [each._replace(negative=()) for each in clauses] if positive else clauses
    program = Program.parse(":- unknown(fail).\n" + case._replace(clauses=clauses, evidence=[]).text)
    assert_matches_the_loop(program, (), random_batch(program, seed, 4), top_k=k, magic_sets=magic_sets)


@pytest.mark.parametrize("step", ["edge(Z, Y)", "path(Z, Y)"])
@pytest.mark.parametrize("options", [{"top_k": 1}, {"top_k": 4}, {"top_k": 3, "max_rounds": 2}])
def test_paths_in_a_cyclic_graph_match_the_loop(step, options):
    program = Program.parse(f"path(X, Y) :- edge(X, Y). path(X, Y) :- path(X, Z), {step}.")
    program = program.extend(independent=[("edge", *pair) for pair in itertools.permutations(range(5), 2)])
    assert_matches_the_loop(program, ["path(0, Y)"], random_batch(program, 0, 6), **options)


def test_proofs_of_more_than_64_outcomes_match_the_loop():
    program = Program.parse("0.5::start. at(0) :- start. at(J) :- at(I), step(I, _), J is I + 1.")
    program = program.extend(choices=[[("step", place, way) for way in range(3)] for place in range(50)])
    assert_matches_the_loop(program, ["at(50)", "at(3)", "at(51)"], random_batch(program, 0, 3), top_k=32)


@pytest.mark.parametrize(
    "rules",
    [
        "evidence(digit(0, 3), false). q(S) :- sum(S).",
        "q(S) :- sum(S), \\+digit(1, 0).",
        "q(S) :- S = max(D: digit(_, D)).",
        "0.5::keep(S) :- between(0, 18, S). q(S) :- sum(S), keep(S).",
    ],
)
def test_evidence_negation_aggregates_and_probabilistic_rules_match_the_loop(rules):
    program = DIGITS.extend(rules)
    assert_matches_the_loop(program, ["q(S)"], random_batch(program, 1, 2), top_k=2)


def test_a_batch_that_is_too_large_to_share_its_rows_still_matches_the_loop(monkeypatch):
    assert_matches_the_loop(DIGITS, ["sum(S)"], random_batch(DIGITS, 0, 8), top_k=3, max_circuit_size=700)
    monkeypatch.setattr(batch_beam, "MAX_WORDS", 100)
    assert_matches_the_loop(DIGITS, ["sum(S)"], random_batch(DIGITS, 0, 2), top_k=3)


def test_a_sum_matches_the_top_k_semantic_loss_in_one_run_of_the_engine(monkeypatch):
    monkeypatch.delattr(batching, "_stacked")
    logits = 100 * torch.randn(4, 3, 2, 10, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    probabilities = (logits / 3).softmax(-1).flatten(-2)
    circuit = pickle.loads(pickle.dumps(DIGITS.compile("sum(S)", top_k=3, probabilities=probabilities)))
    found = circuit.log_probability(probabilities)
    assert (found.shape, circuit.batch, circuit.exact) == ((4, 3, 19), (4, 3), False)
    for total in range(19):
        expected = semantic_loss(logits.flatten(0, 1) / 3, torch.full((12,), total), tasks.sum_of(2), top_k=3)
        torch.testing.assert_close(-found[..., total].flatten(), expected)


def test_probabilities_of_0_and_1_and_certain_or_impossible_answers():
    program = Program.parse("0.5::a. 0.5::b. 0.5::c. sure. never :- fail. p :- a, b. p :- a. p :- c.")
    found = program.query("p", "sure", "never", top_k=2, probabilities=[[0.5, 1, 0.25], [0, 0, 0], [1, 1, 1]])
    assert {answer: own.tolist() for answer, own in found.items()} == {
        "p": [0.625, 0, 1],
        "sure": [1, 1, 1],
        "never": [0, 0, 0],
    }
    assert found.exact
    assert program.extend("none(_) :- fail.").query("none(X)", top_k=1, probabilities=np.ones((2, 3))) == {}


def test_a_circuit_ranked_for_a_batch_serves_only_that_shape():
    batch = random_batch(DIGITS, 0, 2)
    circuit = DIGITS.compile("sum(S)", top_k=2, probabilities=batch)
    for call, message in [
        (lambda: circuit(batch[0]), r"batch of shape \[2\]"),
        (lambda: Circuit.merge([circuit]), "cannot be merged"),
        (lambda: circuit.likeliest_world(batch), "no likeliest world"),
        (lambda: DIGITS.explain("sum(3)", probabilities=batch), "one vector"),
        (lambda: DIGITS.query("sum(3)", top_k=1, probabilities=batch[:0]), "needs a sample"),
    ]:
        with pytest.raises(DatalogError, match=message):
            call()
