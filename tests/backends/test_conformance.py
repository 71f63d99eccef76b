"""Every backend on every problem that it takes, judged by an objective written apart from pensolve."""

from contextlib import suppress

import numpy as np
import pytest
from builders import close
from draws import draw

import pensolve
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.external.osqp import SETTINGS, Osqp


def fit(found, backend):
    return pensolve.fit(found.spec, found.data, found.y, weights=found.weights, backend=backend)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(60))
def test_backends_agree_on_an_awkward_problem(seed):
    found = draw(seed)
    models = [fit(found, "cvxpy")]
    for backend in "native", "osqp":
        with suppress(pensolve.BackendError):
            models.append(fit(found, backend))
    rivals = [model.coef for model in models]
    if (reference := found.reference()) is not None and found.violation(reference) < 1e-11:
        rivals.append(reference)
    best = min(map(found.objective, rivals))
    for model in models:
        objective, allowed = found.objective(model.coef), 1e-7 * found.null_loss
        assert found.violation(model.coef) <= 1e-9, model.backend
        assert objective - best <= allowed + 1e-12 * best, model.backend
        assert abs(model.objective - objective) <= allowed + 1e-9 * best, model.backend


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
    model = fit(found, solver.name)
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
