import re

import numpy as np
import pytest
from builders import STACK, close, regression, same_fit

import pensolve
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.external.osqp import Osqp
from pensolve_backends.native import Native
from pensolve_backends.problem import Solution

X, y = regression()
LASSO = "penalty: lasso(0.1)"


@pytest.mark.parametrize(
    ("spec", "chosen"),
    [
        (LASSO, "native"),
        (f"{STACK}; λ = 0.1", "native"),
        ("penalty: ridge(1); constraint: x0 >= 0", "native"),
        ("constraint: x0 <= x1 <= x2", "osqp"),
        ("constraint: l1_ball(1)", "osqp"),
        ("constraint: l2_ball(1)", "cvxpy"),
        (f"{LASSO}; backend: osqp", "osqp"),
    ],
)
def test_auto_takes_the_first_backend_that_applies(spec, chosen):
    assert pensolve.fit(spec, X, y).backend == chosen


def test_the_argument_overrides_the_spec_and_may_name_a_solver(spy):
    calls = spy(Cvxpy, "solve")
    same_fit(pensolve.fit(f"{LASSO}; backend: osqp", X, y, backend="cvxpy(SCS)"), pensolve.fit(LASSO, X, y))
    assert [arguments[0].solver for arguments, _ in calls] == ["SCS"]


@pytest.mark.parametrize(
    ("spec", "backend", "says"),
    [
        ("constraint: l1_ball(1)", "native", r"(?s)native declines.*balls.*Use osqp or cvxpy"),
        ("constraint: l2_ball(1)", "osqp", r"(?s)osqp declines.*Use cvxpy"),
        ("constraint: l2_ball(1)", "cvxpy(OSQP)", "cannot take this kind"),
        (LASSO, "cvxpy(NOSUCH)", "no solver NOSUCH"),
        (LASSO, "nativ", "Did you mean 'native'"),
    ],
)
def test_a_named_backend_that_cannot_help_says_why(spec, backend, says):
    with pytest.raises(pensolve.BackendError, match=says):
        pensolve.fit(spec, X, y, backend=backend)


@pytest.mark.parametrize(
    ("spec", "backend"),
    [("constraint: l2_ball(1); backend: cvxpy(OSQP)", None), ("constraint: l2_ball(1)", "cvxpy(NOSUCH)")],
)
def test_explain_reports_a_solver_that_declines_without_raising(spec, backend):
    assert "was asked for, but declines" in pensolve.explain(spec, X, y, backend=backend)


def test_auto_falls_back_but_a_named_backend_does_not(monkeypatch):
    expected = pensolve.fit(LASSO, X, y)
    for broken, successor in (Native, "osqp"), (Osqp, "cvxpy"):
        monkeypatch.setattr(broken, "solve", lambda _, problem: Solution(np.full((1, problem.size), np.nan)))
        model = pensolve.fit(LASSO, X, y)
        assert model.backend == successor
        same_fit(model, expected)
    with pytest.raises(pensolve.SolveError, match="no solution could be certified"):
        pensolve.fit(LASSO, X, y, backend="native")


@pytest.mark.parametrize(
    ("constraints", "conflict"),
    [
        (["x0 >= 1", "x1 >= 0", "x0 <= 0.5"], [1, 3]),
        (["simplex", "x0 >= 0.7", "x2 <= 0.5", "x1 >= 0.4"], [1, 2, 4]),
        (["x3 <= x4", "x0 + x1 == 1", "x0 + x1 == 2"], [2, 3]),
        (["increasing on x0..x2", "x5 == 0", "x0 >= x2 + 1"], [1, 3]),
        (["x0 >= 10", "nonnegative", "l1_ball(1)"], [1, 3]),
        (["x0 + x1 >= 10", "l2_ball(1)", "x2 >= 0"], [1, 2]),
        (["x1 >= 0", "2 <= x0 <= 1"], [2]),
    ],
)
@pytest.mark.parametrize("backend", ["auto", "cvxpy"])
def test_an_infeasible_spec_names_exactly_the_lines_in_conflict(constraints, conflict, backend):
    with pytest.raises(pensolve.SolveError, match="infeasible") as caught:
        pensolve.fit("\n".join(f"constraint: {line}" for line in constraints), X, y, backend=backend)
    assert list(map(int, re.findall(r"line (\d+)", str(caught.value)))) == conflict


@pytest.mark.parametrize("call", [pensolve.fit, pensolve.path, pensolve.compare])
def test_infeasibility_is_found_while_looking_for_a_grid(call):
    with pytest.raises(pensolve.SolveError, match="infeasible"):
        call(f"{STACK}; constraint: x0 >= 2", X, y)


def test_an_infeasible_point_of_a_path_is_named():
    with pytest.raises(pensolve.SolveError, match=r"infeasible at floor = 0\.6"):
        pensolve.path("constraint: simplex and x0 >= floor and x1 >= floor", X, y, floor=[0.1, 0.6])


def test_constraints_that_leave_one_point_are_feasible(backend):
    model = pensolve.fit("constraint: simplex and x0 >= 0.75 and x1 >= 0.25", X, y, backend=backend)
    close(model.coef, [0.75, 0.25, 0, 0, 0, 0], 1e-12)
