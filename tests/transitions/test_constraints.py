import itertools
import math
import operator
import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mipll import Transition, semantic_loss, tasks
from mipll.transitions import TooLargeError, constraints


def uniform_loss(sigma):
    return semantic_loss(torch.zeros(1, sigma.arity, sigma.classes[0]).double(), sigma.encode([True]), sigma).item()


def sudoku(box):
    cells = torch.arange(box**4).view(box, box, box, box)
    groups = [cells, cells.permute(2, 3, 0, 1), cells.transpose(1, 2)]
    rule = tasks.all_different(box**2, box**2)
    return [(group, rule) for each in groups for group in each.reshape(box**2, -1)], [box**2] * box**4


def dimacs(variables, clauses):
    return "\n".join([f"p cnf {variables} {len(clauses)}", *(" ".join(map(str, [*each, 0])) for each in clauses)])


def test_known_answers():
    assert uniform_loss(Transition.from_dimacs("p cnf 3 2\n1 -2 0\n2 3 0")) == pytest.approx(0.693147)
    assert uniform_loss(tasks.all_different(9, 9)) == pytest.approx(6.973194)
    board = Transition.from_constraints(*sudoku(2))
    assert (board.counts()[True], uniform_loss(board)) == (288, pytest.approx(16.517749))


@given(st.lists(st.integers(1, 3), min_size=1, max_size=5), st.integers(0, 10**6))
def test_constraints_in_any_order_match_enumeration(classes, seed):
    chance, rules, vectors = random.Random(seed), [], list(itertools.product(*map(range, classes)))
    witness = chance.choice(vectors)
    for _ in range(chance.randint(0, 4)):
        positions = chance.sample(range(len(classes)), chance.randint(1, len(classes)))
        own = [classes[at] for at in positions]
        table = {labels: chance.random() < 0.7 for labels in itertools.product(*map(range, own))}
        table[tuple(witness[at] for at in positions)] = True
        rules.append((positions, chance.choice([Transition.from_table(table), lambda *y, table=table: table[y]])))
    truths = [all(rule(*(labels[at] for at in positions)) for positions, rule in rules) for labels in vectors]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constraints, "choose_order", lambda *_: chance.sample(range(len(classes)), len(classes)))
        sigma = Transition.from_constraints(rules, classes)
    models = list(itertools.compress(vectors, truths))
    assert [sigma(*labels) for labels in vectors] == sigma.decode(sigma.apply(vectors)) == truths
    assert [Transition(sigma.diagram, sigma.values)(*labels) for labels in vectors] == truths
    assert sorted(sigma.proofs(True)) == models and sigma.counts()[True] == len(models)

    logits = [
        torch.randn(1, count, generator=torch.Generator().manual_seed(seed + at)) for at, count in enumerate(classes)
    ]
    weights, target = [each.requires_grad_().log_softmax(1) for each in logits], sigma.encode([True])
    scores = torch.stack([sum(each[0, label] for each, label in zip(weights, y, strict=True)) for y in models])
    loss = semantic_loss(logits, target, sigma)
    torch.testing.assert_close(loss[0], -scores.logsumexp(0))
    torch.testing.assert_close(sigma.distribution([each.exp() for each in weights])[0, -1], scores.exp().sum())
    assert tuple(sigma.best_proofs(weights, target).labels[0, 0].tolist()) == models[scores.argmax()]
    posterior = torch.autograd.grad(scores.logsumexp(0), weights, retain_graph=True)
    torch.testing.assert_close(sigma.posterior(weights, target), list(posterior))
    torch.testing.assert_close(torch.autograd.grad(loss, logits), torch.autograd.grad(-scores.logsumexp(0), logits))


@pytest.mark.parametrize("seed", range(3))
def test_a_random_3_cnf_counts_its_models(seed):
    chance, bits = random.Random(seed), torch.arange(2**20, dtype=torch.int32)
    clauses = [[chance.choice([-v, v]) for v in chance.sample(range(1, 21), 3)] for _ in range(40)]
    holds = torch.ones(len(bits), dtype=torch.bool)
    for clause in clauses:
        holds &= bits & sum(1 << abs(v) - 1 for v in clause) != sum(1 << -v - 1 for v in clause if v < 0)
    assert Transition.from_dimacs(dimacs(20, clauses)).counts()[True] == holds.sum()


def test_the_order_is_chosen_where_the_given_one_would_be_too_large():
    sigma = Transition.from_constraints([((at, at + 40), operator.eq) for at in range(40)], [10] * 80)
    assert uniform_loss(sigma) == pytest.approx(40 * math.log(10))


def test_a_full_sudoku_is_refused(monkeypatch):
    monkeypatch.setattr(constraints, "MAX_EDGES", 200_000)
    with pytest.raises(TooLargeError, match="add their losses"):
        Transition.from_constraints(*sudoku(3))


def test_dimacs_as_it_is_really_saved():
    text = "\ufeffc a comment\r\np  cnf 4  4 \r\n 1 -2\r\n0 2 3 3 0\r\nc more\r\n4 -4 0 1 2 3 0\r\n%\r\n0\r\n"
    assert Transition.from_dimacs(text).counts() == {False: 8, True: 8}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 0", "p cnf"),
        ("p cnf 2 1\n1 3 0", "line 2 holds '3'"),
        ("p cnf 2 2\n1 2 0", "promises 2 clauses"),
        ("p cnf 2 2\n1 0\n0", "empty clause on line 3"),
        ("p cnf 1 2\n1 0 -1 0", "no label vector satisfies"),
    ],
)
def test_bad_dimacs_is_explained(text, message):
    with pytest.raises(ValueError, match=message):
        Transition.from_dimacs(text)


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (((0, 3), operator.eq), "constraint 1 needs distinct positions"),
        (((0, 0), operator.eq), "constraint 1 needs distinct positions"),
        (operator.eq, "constraint 1 must be a pair"),
        (((0, 1), tasks.sum_of(2, 2)), "True or False"),
        (((0, 1), operator.truediv), "constraint 1.*ZeroDivisionError"),
        (((0,), lambda label: label > 5), "satisfies constraint 1"),
        (((0, 1), operator.ne), "no label vector satisfies the constraints"),
    ],
)
def test_bad_constraints_are_explained(constraint, message):
    with pytest.raises(ValueError, match=message):
        Transition.from_constraints([((0, 1), operator.eq), constraint], [2, 2, 2])
