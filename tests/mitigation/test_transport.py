import cvxpy as cp
import numpy as np
import ot
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mipll.mitigation import ConvergenceError, carot

P = [[0.9, 0.1], [0.6, 0.4], [0.55, 0.45]]
R = [1 / 3, 2 / 3]


def problem(rows, classes, seed=0, scale=2.0):
    generator = np.random.default_rng(seed)
    scores = torch.from_numpy(scale * generator.normal(size=(rows, classes))).softmax(1).numpy()
    return scores, generator.dirichlet(np.full(classes, 2.0))


def test_known_answer():
    assert_allclose(carot(P, R, tau=1.0, eta=1.0)[:, 0], [0.804179, 0.406335, 0.358029], atol=1e-6)


@pytest.mark.parametrize("tau", [0.0, 1e-9])
def test_without_the_penalty_the_scores_are_unchanged(tau):
    assert_allclose(carot(P, R, tau=tau), P, atol=1e-8)


def test_a_large_penalty_enforces_the_ratios():
    scores, ratios = problem(200, 5)
    assert_allclose(carot(scores, ratios, tau=1e7).mean(0), ratios, atol=1e-6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.integers(2, 8), st.floats(-2, 2), st.floats(-4, 2), st.integers(0, 1000))
def test_optimality_conditions(rows, classes, log_tau, log_eta, seed):
    """At the optimum, a row has mass only where the objective's slope is at its least."""
    (scores, ratios), tau, eta = problem(rows, classes, seed), 10**log_tau, 10**log_eta
    plan = carot(scores, ratios, tau, eta, tolerance=1e-10).numpy()
    assert_allclose(plan.sum(1), 1, atol=1e-12)
    used = plan.mean(0) > 1e-4
    plan, cost = plan[:, used], -np.log(scores[:, used]) + tau * np.log(plan.mean(0)[used] / ratios[used])
    slopes = cost + eta * np.log(plan.clip(min=1e-300))
    excess = slopes - np.take_along_axis(slopes, plan.argmax(1)[:, None], 1)
    assert excess.min() > -1e-3
    assert np.abs(excess[plan > 1e-200]).max() < 1e-3


@pytest.mark.parametrize(("tau", "eta"), [(1, 1), (10, 0.5), (0.1, 0.1), (3, 5)])
@pytest.mark.filterwarnings("ignore:If reg_type")
def test_agrees_with_pot(tau, eta):
    scores, ratios = problem(50, 6)
    expected = ot.unbalanced.sinkhorn_unbalanced(
        np.ones(50), 50 * ratios, -np.log(scores), eta, (np.inf, tau), reg_type="entropy", stopThr=1e-13
    )
    assert_allclose(carot(scores, ratios, tau, eta), expected, atol=1e-7)


@pytest.mark.parametrize(("tau", "eta"), [(1, 1), (5, 1e-3)])
def test_agrees_with_cvxpy_even_where_exp_underflows(tau, eta):
    scores, ratios = problem(12, 4)
    plan = cp.Variable(scores.shape)
    objective = cp.sum(cp.multiply(-np.log(scores), plan)) - eta * cp.sum(cp.entr(plan))
    objective += tau * cp.sum(cp.kl_div(cp.sum(plan, axis=0), 12 * ratios))
    statement = cp.Problem(cp.Minimize(objective), [cp.sum(plan, axis=1) == 1])
    statement.solve(solver=cp.CLARABEL)
    assert statement.status == cp.OPTIMAL
    assert_allclose(carot(scores, ratios, tau, eta), plan.value, atol=1e-3)


@pytest.mark.parametrize("scale", [2, 30])
def test_converges_at_the_corners_of_the_papers_grid(scale):
    scores, ratios = problem(256, 10, scale=scale)
    for tau in (1e-5, 1, 1e4):
        for eta in (1e-5, 1e-2, 1e4):
            assert_allclose(carot(scores, ratios, tau, eta).sum(1), 1)


def test_zeros_in_the_scores_are_the_limit_of_small_values():
    scores = np.array([[0, 0.5, 0.5, 0], [0.2, 0.3, 0.5, 0], [1, 0, 0, 0], [0, 1, 0, 0]])
    ratios = np.array([0.1, 0.2, 0.6, 0.1])
    adjusted = carot(scores, ratios).numpy()
    assert_allclose(adjusted, carot(scores + 1e-200, ratios), atol=1e-7)
    assert not adjusted[scores == 0].any()


def test_a_class_with_ratio_zero_keeps_its_share():
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], 50)
    adjusted, kept = carot(scores, [0, 0.2, 0.8], tau=1e6).numpy(), scores[:, 0].mean()
    assert_allclose(adjusted.mean(0), [kept, 0.2 * (1 - kept), 0.8 * (1 - kept)], atol=1e-5)
    assert_allclose(adjusted.sum(1), 1)
    assert carot([[1.0, 0]], [0, 1]).tolist() == [[1, 0]]


def test_rows_that_allow_no_wanted_class_are_kept():
    assert_allclose(carot([[0.3, 0.7, 0]], [0, 0, 1]), [[0.3, 0.7, 0]])


def test_many_blocks_give_the_result_of_one():
    scores, ratios = problem(100, 10)
    assert_allclose(carot(np.tile(scores, (150, 1)), ratios)[-100:], carot(scores, ratios), atol=1e-8)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_keeps_the_type_and_leaves_the_input_alone(dtype):
    scores = torch.tensor(P, dtype=dtype, requires_grad=True)
    adjusted = carot(scores, R)
    assert adjusted.dtype == dtype
    assert torch.equal(scores, torch.tensor(P, dtype=dtype))
    assert_allclose(adjusted.double(), carot(P, R), atol=2 * torch.finfo(dtype).eps)


def test_says_when_it_has_not_converged():
    with pytest.raises(ConvergenceError, match="has not converged"):
        carot(*problem(50, 6), tau=100, eta=1e-3, max_iterations=1)


@pytest.mark.parametrize(
    ("scores", "ratios", "options", "cause"),
    [
        ([[1.5, -0.5]], R, {}, "negative"),
        ([[np.nan, 0.5]], R, {}, "finite"),
        ([0.5, 0.5], R, {}, "shape"),
        ([[0.5, 0.6]], R, {}, "sum to 1"),
        (P, [0.2, 0.3, 0.5], {}, "2 classes"),
        (P, [1, 2], {}, "sum to 1"),
        (P, R, {"tau": -1}, "tau"),
        (P, R, {"tau": np.nan}, "tau"),
        (P, R, {"eta": 0}, "eta"),
    ],
)
def test_bad_input_names_its_cause(scores, ratios, options, cause):
    with pytest.raises(ValueError, match=cause):
        carot(scores, ratios, **options)
