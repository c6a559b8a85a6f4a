from itertools import count

import cvxpy as cp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from mipll import Transition, tasks
from mipll.mitigation import lp_pseudo_labels
from mipll.tasks.formulas import formula_of


def problem(sigma, batch, seed):
    generator = torch.Generator().manual_seed(seed)
    logits = [2 * torch.randn(batch, classes, generator=generator, dtype=torch.float64) for classes in sigma.classes]
    places = torch.randint(len(sigma.values), (batch,), generator=generator)
    return logits, sigma.encode(sigma.values[place] for place in places)


def solve_as_the_paper_states_it(costs, targets, sigma, ratios, proofs):
    """Enumerate and sort the proofs, write each constraint out, and raise ε until the program is feasible."""
    q, slack = [cp.Variable(cost.shape, nonneg=True) for cost in costs], cp.Parameter()
    constraints = [cp.sum(labels, axis=1) == 1 for labels in q]
    for labels, shares in zip(q, ratios, strict=True):
        constraints.append(cp.abs(cp.sum(labels, axis=0) - len(targets) * np.array(shares)) <= slack)
    for sample, value in enumerate(sigma.decode(targets)):
        ranked = sorted(sigma.proofs(value), key=lambda y: sum(costs[i][sample, label] for i, label in enumerate(y)))
        alphas = cp.Variable(len(ranked[:proofs]), nonneg=True)
        constraints.append(cp.sum(alphas) >= 1)
        for alpha, proof in zip(alphas, ranked, strict=False):
            members = cp.hstack([q[i][sample, label] for i, label in enumerate(proof)])
            constraints += [alpha <= members, alpha >= cp.sum(members) - (sigma.arity - 1)]
    total = sum(cp.sum(cp.multiply(cost, labels)) for cost, labels in zip(costs, q, strict=True))
    statement = cp.Problem(cp.Minimize(total), constraints)
    for slack.value in count(0.99):
        statement.solve(solver=cp.CLARABEL)
        if statement.status == cp.OPTIMAL:
            return statement.value, slack.value
        assert statement.status == cp.INFEASIBLE


@pytest.mark.parametrize("proofs", [1, 4, 48])
@pytest.mark.parametrize(
    ("sigma", "ratios"),
    [
        (tasks.max_of(3, classes=4), [[0.05, 0.1, 0.15, 0.7]]),
        (Transition.from_function(lambda a, b: a + b, [2, 4]), [[0.9, 0.1], [0.1, 0.1, 0.1, 0.7]]),
        (Transition.from_function(lambda a: a % 2, [4]), [[0.1, 0.2, 0.3, 0.4]]),
        (tasks.smallest_parent(), [[0.1] * 10]),
    ],
)
def test_matches_a_cvxpy_statement(sigma, ratios, proofs):
    logits, targets = problem(sigma, 9, seed=proofs)
    costs = [-position.log_softmax(1).numpy() for position in logits]
    by_position = [ratios[owner] for owner in sigma.classifiers]
    optimum, slack = solve_as_the_paper_states_it(costs, targets, sigma, by_position, proofs)
    result = lp_pseudo_labels(logits, targets, sigma, ratios if len(ratios) > 1 else ratios[0], proofs=proofs)
    assert result.slack == pytest.approx(slack)
    assert sum((q.numpy() * cost).sum() for q, cost in zip(result.labels, costs, strict=True)) == pytest.approx(optimum)
    for q, shares in zip(result.labels, by_position, strict=True):
        assert_allclose(q.sum(1), 1)
        assert np.abs(q.sum(0).numpy() - 9 * np.array(shares)).max() <= slack + 1e-6


@pytest.mark.parametrize(("proofs", "ratios_matter"), [(1, False), (5, True)])
def test_the_ratios_matter_only_with_several_proofs(proofs, ratios_matter):
    sigma = tasks.max_of(3, classes=3)
    logits, targets = problem(sigma, 20, seed=0)
    first, second = (
        torch.stack(lp_pseudo_labels(logits, targets, sigma, ratios, proofs=proofs).labels)
        for ratios in ([0.8, 0.1, 0.1], [0.1, 0.1, 0.8])
    )
    assert torch.allclose(first, second) != ratios_matter


def test_ratios_are_spread_over_the_classes_that_a_position_allows():
    sigma = formula_of(3)
    labels = torch.stack([torch.arange(36) % 9, 9 + torch.arange(36) % 4, torch.arange(36) // 4], dim=1)
    ratios = labels.flatten().bincount() / labels.numel()
    result = lp_pseudo_labels(torch.eye(13)[labels].log(), sigma.apply(labels), sigma, ratios, proofs=3)
    assert result.slack == 0.99
    assert torch.equal(result.labels, torch.eye(13)[labels])


def test_a_target_that_the_logits_rule_out_is_an_error():
    with pytest.raises(ValueError, match="every proof of sample 0"):
        lp_pseudo_labels(torch.eye(2)[None].log(), torch.tensor([0]), tasks.max_of(2, classes=2), [0.5, 0.5])
