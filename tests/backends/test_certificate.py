from contextlib import suppress

import numpy as np
import pytest
from builders import centred, close, regression
from problems import ball, bounds, penalty, problem_of, total

import pensolve
from pensolve_backends.certificate import certify
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.native import Native
from pensolve_backends.pipeline import solve_certified
from pensolve_backends.problem import Duals

X, y = regression()
TERMS = {
    "free": [],
    "lasso": [penalty(0.3)],
    "ridge": [penalty(0, 0.3)],
    "bounds": [bounds(0, 0.5)],
    "simplex": [bounds(0, np.inf), total(1, 1)],
    "inequality": [total(-np.inf, -1)],
    "l1 ball": [ball(1, 1)],
    "l2 ball": [ball(2, 0.5)],
}


def solved(*terms, keep="both"):
    problem = problem_of(X, y, *terms, keep=keep)
    result = solve_certified(problem, [Cvxpy()])
    assert passes(problem, result.coef, result.duals)
    return problem, result.coef, result.duals


def passes(problem, coef, duals):
    return certify(problem, coef, duals).passed.all()


def changed(coef, at, value):
    coef = coef.copy()
    coef[0, at] = value
    return coef


@pytest.mark.parametrize("keep", ["moments", "rows"])
@pytest.mark.parametrize("kind", TERMS)
def test_any_coefficient_nudged_or_spoiled_is_rejected(kind, keep):
    problem, coef, duals = solved(*TERMS[kind], keep=keep)
    for at in range(6):
        for nudge in 1e-4, -1e-4, np.nan, np.inf:
            assert not passes(problem, changed(coef, at, coef[0, at] + nudge), duals), (at, nudge)


@pytest.mark.parametrize("kind", ["lasso", "bounds", "simplex", "l1 ball"])
@pytest.mark.parametrize("tiny", [1e-20, -1e-20])
def test_a_zero_made_tiny_is_rejected(kind, tiny):
    problem, coef, duals = solved(*TERMS[kind])
    assert not passes(problem, changed(coef, np.flatnonzero(coef == 0)[0], tiny), duals)


def test_a_bound_passed_by_one_rounding_is_rejected():
    problem, coef, duals = solved(*TERMS["bounds"])
    at = np.flatnonzero(problem.user_coef(coef) == 0.5)[0]
    assert not passes(problem, changed(coef, at, np.nextafter(coef[0, at], np.inf)), duals)


@pytest.mark.parametrize(
    "constraint",
    [
        lambda room: total(1 + room, 1 + room),
        lambda room: total(-np.inf, -1 + room),
        lambda room: ball(1, 1 + room),
        lambda room: ball(2, 0.5 + room),
    ],
    ids=["equation", "inequality", "l1 ball", "l2 ball"],
)
def test_the_optimum_under_a_slightly_looser_constraint_is_rejected(constraint):
    _, coef, duals = solved(constraint(3e-9))
    assert not passes(problem_of(X, y, constraint(0)), coef, duals)


@pytest.mark.parametrize(
    ("tight", "loose"),
    [(total(-np.inf, -1), total(-np.inf, -0.99)), (ball(1, 1), ball(1, 1.01)), (ball(2, 0.5), ball(2, 0.51))],
    ids=["inequality", "l1 ball", "l2 ball"],
)
def test_a_multiplier_on_a_constraint_with_room_to_spare_is_rejected(tight, loose):
    _, coef, duals = solved(tight)
    assert not passes(problem_of(X, y, loose), coef, duals)


def test_a_multiplier_of_the_wrong_sign_is_rejected():
    _, coef, duals = solved(total(-np.inf, -1))
    assert not passes(problem_of(X, y, total(-1, np.inf)), coef, duals)


@pytest.mark.parametrize("kind", ["simplex", "inequality", "l1 ball", "l2 ball"])
@pytest.mark.parametrize("factor", [0, -1, 1.01, np.nan])
def test_wrong_duals_are_rejected(kind, factor):
    problem, coef, duals = solved(*TERMS[kind])
    assert not passes(problem, coef, Duals(duals.rows * factor, duals.balls * factor))


def test_a_small_gradient_does_not_hide_a_gain_between_nearly_equal_columns():
    rng = np.random.default_rng(0)
    first, difference = rng.normal(size=(2, 60))
    twins, response = np.column_stack([first, first + 1e-7 * difference]), first + difference
    problem = problem_of(twins, response)
    A, b, *_ = centred(twins, response)
    only_first = np.array([[A[:, 0] @ b / (A[:, 0] @ A[:, 0]), 0]]) / problem.loss.units.coef
    verdict = certify(problem, only_first, Duals(*np.empty((2, 1, 0))))
    assert verdict.conditions[0] <= 1 < verdict.excess[0]
    assert not verdict.passed[0]


@pytest.mark.parametrize("apart", [1e-3, 1e-4, 1e-5])
def test_a_small_gradient_does_not_hide_a_swap_to_a_nearly_equal_column_at_zero(apart):
    basis = 10 * np.linalg.qr(np.vander(np.linspace(-1, 1, 100), 4, increasing=True))[0][:, 1:]
    problem = problem_of(basis @ [[1, 1], [0, apart], [0, 0]], basis @ [0.8, 0.03, 0.5], penalty(0.4, size=2))
    best = solve_certified(problem, [Native()])
    other = np.array([[0.4 + 0.031 * apart, 0]]) / problem.loss.units.coef
    verdict = certify(problem, other, Duals.zeros(problem))
    assert verdict.objective[0] > best.verdict.objective[0] + 1e-7 * problem.loss.null_loss
    assert verdict.conditions[0] <= 1
    assert not verdict.passed[0]


@pytest.mark.parametrize("penalty", ["bends(1e12)", "bends(1e20)", "smooth(1e28)"])
def test_a_steep_row_is_charged_for_what_rounding_leaves_off_its_corner(penalty):
    bends, wide = "define penalty bends(b, λ) = λ * sum(abs(diff(diff(b))))", X * [1, 3, 0.7, 1.3, 0.2, 1]
    straight = pensolve.fit(f"{bends}; penalty: bends(100)", wide, y).objective
    with suppress(pensolve.SolveError):
        assert pensolve.fit(f"{bends}; penalty: {penalty}", wide, y).objective <= straight + 1e-7 * y.var() / 2


def test_each_point_of_a_path_is_judged_on_its_own():
    strengths = np.array([1, 0.3, 0.1])
    problem = problem_of(X, y, penalty(strengths), points=3)
    result = solve_certified(problem, [Native()])
    verdict = certify(problem, result.coef[[0, 0, 2]], result.duals)
    assert verdict.passed.tolist() == [True, False, True]
    coef, (A, b, *_) = problem.user_coef(result.coef[[0, 0, 2]])[..., 0], centred(X, y)
    objective = np.sum((b - coef @ A.T) ** 2, axis=1) / 2 + strengths * np.abs(coef).sum(axis=1)
    close(verdict.objective * problem.loss.units.objective, objective)
