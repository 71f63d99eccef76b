from functools import reduce
from operator import add

import numpy as np
import pytest
import scipy.sparse as sp
from builders import close, elastic_net, regression, row_weights
from problems import penalty, problem_of

from pensolve_backends.certificate import certify
from pensolve_backends.data.moments import Moments
from pensolve_backends.data.rows import Rows
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.external.osqp import Osqp
from pensolve_backends.native import Native
from pensolve_backends.pipeline import solve_certified


@pytest.mark.parametrize("stored", [np.asarray, sp.csc_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("level", [0, 1e9])
@pytest.mark.parametrize("cuts", [[], [30], [1, 2, 45, 59]], ids=str)
def test_merged_moments_equal_the_whole(stored, level, cuts):
    cells, weights = (np.column_stack(regression()) + level) - level, row_weights()
    rows = Rows(stored(cells[:, :-1] + level), cells[:, -1] + level, weights)
    merged = reduce(add, (Moments.of(rows, part) for part in np.split(np.arange(60), cuts)))
    close(merged.weight, weights.sum(), 1e-14)
    close(merged.marginals.means, np.average(cells, 0, weights) + level, 1e-14)
    close(merged.cross / merged.weight, np.cov(cells.T, aweights=weights, bias=True), 1e-13)


def test_a_constant_column_keeps_a_variance_of_exactly_0():
    X, y = regression()
    X[:, 2] = 0.1
    rows = Rows(X, y, row_weights())
    merged = Moments.of(rows, np.arange(25)) + Moments.of(rows, np.arange(25, 60))
    assert (merged.marginals.means[2], merged.cross[2].any()) == (0.1, False)


@pytest.mark.parametrize("solver", [Native, Osqp, Cvxpy])
def test_a_squared_loss_is_solved_certified_and_scored_with_no_rows(solver):
    X, y = regression(90)
    strengths = np.array([1, 0.3, 0.03])
    problem = problem_of(X[:60], y[:60], penalty(strengths / 2, strengths / 2), points=3, keep="moments")
    held_out = Moments.of(Rows(X[60:], y[60:], row_weights(30)))
    assert problem.loss.rows is None

    result = solve_certified(problem, [solver()])
    coef, intercept = problem.user_coef(result.coef)[..., 0], problem.user_intercept(result.coef)[:, 0]
    expected = [np.append(*elastic_net(X[:60], y[:60], strength, 0.5, scale=1)) for strength in strengths]
    close(np.column_stack([coef, intercept]), expected)
    assert certify(problem, result.coef, result.duals).passed.all()
    errors = (y[60:] - intercept[:, None] - coef @ X[60:].T) ** 2
    close(held_out.mean_squared_error(coef, intercept), np.average(errors, 1, row_weights(30)), 1e-13)


def test_moments_and_rows_give_one_loss():
    X, y = regression()
    coef = np.random.default_rng(0).normal(size=(3, 6))
    moments, rows = (problem_of(X, y, keep=keep).loss for keep in ("moments", "rows"))
    for first, second in zip(moments.evaluate(coef), rows.evaluate(coef), strict=True):
        close(first, second, 1e-13)
    close(moments.hessian(coef[0], np.array([1, 4])), rows.hessian(coef[0], np.array([1, 4])), 1e-13)
