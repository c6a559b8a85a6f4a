"""The likeliest world against enumeration."""

import math
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mipll.datalog import Circuit, DatalogError, Program
from mipll.datalog.syntax import format_fact
from tests.datalog.oracle import allowed_worlds, random_case, show, worlds


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_it_is_a_best_world_of_a_random_program(seed):
    case = random_case(seed)
    clauses = [each for each in case.clauses if not each.positive or each.heads[0][0] is None]
    free = case._replace(clauses=clauses, evidence=[])
    # Observing parts of an unlikely world makes evidence that can hold, and that changes the answer.
    everything = sorted(allowed_worlds(free), key=lambda world: world[0])
    target, atoms = everything[seed % len(everything) // 2][2], sorted(set().union(*(w[2] for w in everything)))
    case = free._replace(evidence=[(atom, atom in target) for atom in atoms if atom[0] in "pqrs"][seed % 2 :: 2])
    program, allowed = Program.parse(":- unknown(fail).\n" + case.text), list(allowed_worlds(case))
    circuit = program.compile()
    world = circuit.likeliest_world(program._database.defaults)
    best = max(weight for weight, _, _ in allowed)
    assert math.exp(world.log_probability) == pytest.approx(best / sum(weight for weight, _, _ in allowed))
    found = (
        sorted(fact for fact, holds in zip(program.inputs, world.inputs, strict=True) if holds),
        world.answers.tolist(),
    )
    assert found in [
        (sorted(picked), [format_fact(answer) in set(map(show, true)) for answer in circuit.answers])
        for weight, picked, true in allowed
        if weight > best * (1 - 1e-9)
    ]


def test_each_sample_of_a_batch_gets_its_own_world():
    choices = [[("digit", place, digit) for digit in range(3)] for place in range(4)]
    program = Program.parse("total(S) :- S = sum[I](D: digit(I, D), I < 3). evidence(total(4)).")
    circuit = pickle.loads(pickle.dumps(program.extend(choices=choices).compile("digit(0, D)")))
    batch = torch.randn(2, 3, 4, 4, generator=torch.Generator().manual_seed(0)).softmax(-1)[..., 1:]
    world = circuit.likeliest_world(batch.flatten(-2).requires_grad_())
    assert (world.inputs.shape, world.log_probability.shape, world.log_probability.dtype) == (
        (2, 3, 12),
        (2, 3),
        torch.float32,
    )
    assert torch.equal(world.answers, world.inputs[..., :3])
    for sample, inputs in zip(batch.flatten(0, 1).tolist(), world.inputs.flatten(0, 1), strict=True):
        every = worlds([dict(zip(*pair, strict=True)) for pair in zip(choices, sample, strict=True)])
        _, picked = max(each for each in every if sum(digit for _, place, digit in each[1] if place < 3) == 4)
        assert inputs.nonzero()[:, 0].tolist() == [3 * place + digit for _, place, digit in picked]


def test_each_instance_of_a_probabilistic_rule_is_a_choice_of_its_own():
    program = Program.parse("""
        0.3::stress(X) :- between(1, 3, X).  0.9::idle(X) :- between(1, 3, X).
        some :- stress(1), \\+stress(2).  some :- stress(1), stress(3).  evidence(some).
    """)
    world = program.compile("stress(X)").likeliest_world([0.3, 0.9])
    assert (world.answers.tolist(), world.inputs.tolist()) == ([True, False, False], [True, False])
    assert np.exp(world.log_probability) == pytest.approx(0.7 * 0.7 / (1 - 0.3 * 0.7))


def test_a_world_far_below_the_range_of_floats_is_found():
    program = Program.parse("all :- \\+gap. gap :- between(1, 500, I), \\+on(I). evidence(all).")
    circuit = program.extend(independent=[("on", place) for place in range(1, 502)]).compile("all")
    world = circuit.likeliest_world([1e-5] * 500 + [0.25])
    assert world.inputs.tolist() == [True] * 500 + [False]
    assert world.log_probability == pytest.approx(math.log(0.75))


def test_a_lower_bound_is_refused_since_it_would_deny_an_answer_whose_proof_it_dropped():
    program = Program.parse("0.6::rain. 0.7::hose. wet :- rain ; hose.")
    assert program.compile("wet", top_k=2).likeliest_world([0.6, 0.2]).answers.tolist() == [True]
    with pytest.raises(DatalogError, match="dropped proofs"):
        program.compile("wet", top_k=1).likeliest_world([0.6, 0.2])


def test_bad_input_is_refused():
    circuit = Program.parse("0.5::a. 0.5::b. evidence(a).").compile("a")
    for probabilities, message in [([0, 0.5], "probability 0"), ([0.5, 2], "between 0 and 1"), ([0.5], "shape")]:
        with pytest.raises(DatalogError, match=message):
            circuit.likeliest_world(probabilities)
    with pytest.raises(DatalogError, match="merged"):
        Circuit.merge([circuit]).likeliest_world([0.5, 0.5])
    assert Program.parse("a.").compile("a").likeliest_world([]).answers.tolist() == [True]
