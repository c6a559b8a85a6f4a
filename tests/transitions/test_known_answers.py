"""Inputs of kinds that once gave a wrong answer, or a slow one."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mipll import Aggregate, Transition, bag_loss, semantic_loss, tasks
from mipll.transitions.ragged import PosedBags


def dimacs(variables, clauses, comments=""):
    lines = "".join(f"{' '.join(map(str, clause))} 0\n" for clause in clauses)
    return Transition.from_dimacs(f"{comments}p cnf {variables} {len(clauses)}\n{lines}")


@pytest.mark.parametrize("comments", ["c p show 1 2 0\n", "c ind 2 0\nc ind 1 0\n"])
def test_only_the_shown_variables_are_positions(comments):
    sigma = dimacs(3, [(1, 3), (2, -3)], comments)
    assert (sigma.arity, sigma.counts()) == (2, {False: 1, True: 3})


LITERALS = st.lists(st.sampled_from([1, 2, 3, 4, 5, 6, -1, -2, -3, -4, -5, -6]), min_size=1, max_size=4)


@given(st.lists(LITERALS, max_size=9), st.sets(st.integers(1, 6), min_size=1))
def test_a_projection_agrees_with_enumeration(clauses, shown):
    models = {
        tuple(bits[variable - 1] for variable in sorted(shown))
        for bits in itertools.product((0, 1), repeat=6)
        if all(any(bits[abs(literal) - 1] == (literal > 0) for literal in clause) for clause in clauses)
    }
    if models:
        assert set(dimacs(6, clauses, f"c p show {' '.join(map(str, shown))} 0\n").proofs(True)) == models


@pytest.mark.parametrize("gate", [1, 15, 31])
def test_a_wide_gate_compiles(gate):
    inputs = [variable for variable in range(1, 32) if variable != gate]
    assert (
        dimacs(31, [*((-gate, each) for each in inputs), (gate, *(-each for each in inputs))]).counts()[True] == 2**30
    )


@pytest.mark.parametrize("as_bag", [False, True])
def test_the_posterior_has_a_gradient(as_bag):
    def posterior(logits):
        if as_bag:
            return Aggregate.count().posterior(logits.log_softmax(1), [0, 0], [1])
        return tasks.sum_of(2, 2).posterior(logits.log_softmax(1)[None], torch.tensor([1]))[0]

    logits = torch.zeros(2, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.grad(posterior(logits)[0, 1], logits)[0][0, 1] == pytest.approx(0.25)
    assert torch.func.grad(lambda each: posterior(each)[0, 1])(logits)[0, 1].item() == pytest.approx(0.25)
    assert torch.autograd.gradcheck(posterior, logits + torch.tensor([[0.3, 0], [0, 1]]))


def test_a_matrix_of_candidates_follows_the_order_of_the_logits():
    sigma = Transition.from_table(["dog", "fox", "cat"])
    logits = torch.tensor([[[0.5, 0.3, 0.2]]]).log()
    for observed in (torch.tensor([[True, False, True]]), sigma.observe([{"dog", "cat"}])):
        assert semantic_loss(logits, observed, sigma).item() == pytest.approx(-math.log(0.7))


@pytest.mark.parametrize("counts", [(10, 19_990), (3_000, 9_000), (0, 20_000)])
def test_a_count_that_is_one_of_two_far_apart_needs_no_slow_sweep(counts, monkeypatch):
    monkeypatch.setattr(PosedBags, "_in_log_space", lambda *_: pytest.fail("it took the quadratic way"))
    logits = torch.tensor([0.7, 0.3], dtype=torch.float64).log().repeat(20_000, 1).requires_grad_()
    loss = bag_loss(logits, [0] * 20_000, [set(counts)], Aggregate.count())
    logs = stats.binom.logpmf(counts, 20_000, 0.3)
    assert loss.item() == pytest.approx(-np.logaddexp(*logs))
    expected = np.exp(logs - np.logaddexp(*logs)) @ counts / 20_000
    assert torch.autograd.grad(loss, logits)[0][:, 1].numpy() == pytest.approx(0.3 - expected)


def test_a_share_that_no_count_gives_is_refused_unless_it_is_an_estimate():
    batch = torch.zeros(2, 2), [0, 0]
    with pytest.raises(ValueError, match="frequencies"):
        bag_loss(*batch, [0.3], Aggregate.proportion())
    assert bag_loss(*batch, [0.3], Aggregate.proportion(nearest=True)).item() == pytest.approx(math.log(2))
    with pytest.raises(ValueError, match="could be the shares of the classes"):
        bag_loss(*batch, [{0: 0.5, 1: 0.5}], Aggregate.proportion())
