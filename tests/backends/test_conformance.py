"""The programs that OSQP and CVXPY are given, judged by their answers before any finish."""

import numpy as np
import pytest
from builders import close
from draws import draw

import pensolve
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.external.osqp import SETTINGS, Osqp


@pytest.mark.parametrize(
    ("solver", "seed"),
    [(Cvxpy, seed) for seed in range(20)]
    + [(Osqp, seed) for seed in range(20) if "l2_ball" not in draw(seed, awkward=False).spec],
)
def test_an_external_solver_is_near_the_optimum_before_any_finish(solver, seed, spy, monkeypatch):
    """The finish could solve from any start, and so would hide a wrongly built program."""
    for tolerance in "eps_abs", "eps_rel":  # so that what is left is the program's error, and not the solver's
        monkeypatch.setitem(SETTINGS, tolerance, 1e-7)
    found, calls = draw(seed, awkward=False), spy(solver, "solve")
    model = pensolve.fit(found.spec, found.data, found.y, weights=found.weights, backend=solver.name)
    [((_, problem), solution)] = calls
    raw = problem.user_coef(solution.coef).ravel()
    assert np.abs(raw - model.coef).max() <= 1e-3  # the true coefficients are of size 1
    assert abs(found.objective(raw) - model.objective) <= 1e-5 * found.null_loss


@pytest.mark.parametrize("solver", [Osqp, Cvxpy])
@pytest.mark.parametrize("shape", [(60, 6), (20, 70)], ids=["moments", "rows"])
@pytest.mark.parametrize(
    "spec",
    [
        "penalty: elastic_net(a, 0.5, toward={x1: 0.2})",
        "penalty: uniform_shrink(a); constraint: simplex",
        "penalty: ridge(0.3); constraint: l1_ball(a)",
        "penalty: ridge(0.3); constraint: between(-a/4, a/2) and x0 + x1 >= a/2",
    ],
)
def test_an_external_solver_follows_a_path_before_any_finish(solver, shape, spec, spy):
    rng = np.random.default_rng(0)
    X, calls = rng.normal(size=shape), spy(solver, "solve")
    y = X[:, :3] @ [1, -1, 0.5] + rng.normal(size=shape[0])
    path = pensolve.path(spec, X, y, a=[1, 0.5, 0.2], backend=solver.name)
    [((_, problem), solution)] = calls
    close(problem.user_coef(solution.coef)[..., 0], path.coef, 1e-3)
