import cvxpy as cp
import numpy as np
import osqp
import pytest
from builders import STACK, regression, same_fit

import pensolve
from pensolve_backends.external.cvxpy import Cvxpy
from pensolve_backends.problem import Solution

PATHS = ["penalty: elastic_net(λ, 0.5)", STACK, "constraint: l1_ball(λ)", "constraint: between(-λ, λ) and x0 + x1 <= λ"]
VALUES = [2, 1, 0.5, 0.1]


@pytest.mark.parametrize("spec", PATHS)
def test_osqp_is_set_up_once_per_path(spec, spy):
    setups, solves = spy(osqp.OSQP, "setup"), spy(osqp.OSQP, "solve")
    pensolve.path(spec, *regression(), λ=VALUES, backend="osqp")
    assert (len(setups), len(solves)) == (1, len(VALUES))


@pytest.mark.parametrize("spec", [*PATHS, "constraint: l2_ball(λ)"])
def test_cvxpy_solves_one_dpp_problem_along_a_path(spec, spy):
    solves = spy(cp.Problem, "solve")
    pensolve.path(spec, *regression(), λ=VALUES, backend="cvxpy")
    problems = [arguments[0] for arguments, _ in solves]
    assert [problem is problems[0] for problem in problems] == [True] * len(VALUES)
    assert problems[0].is_dpp() and problems[0].parameters()


@pytest.mark.parametrize(
    ("spec", "backend", "solver"),
    [
        ("penalty: fused(0.1)", "cvxpy", "OSQP"),
        ("penalty: fused(0.1)", "cvxpy(CLARABEL)", "CLARABEL"),
        ("loss: absolute; penalty: fused(0.1)", "cvxpy", None),
        ("constraint: l2_ball(1)", "cvxpy", None),
    ],
)
def test_cvxpy_starts_with_osqp_only_on_a_quadratic_program_of_squared_loss(spec, backend, solver, spy):
    solves = spy(Cvxpy, "solve")
    pensolve.fit(spec, *regression(), backend=backend)
    assert [arguments[0].solver for arguments, _ in solves] == [solver]


def test_cvxpy_falls_back_from_osqp_to_clarabel(monkeypatch):
    expected, solve = pensolve.fit("penalty: fused(0.1)", *regression()), Cvxpy.solve
    lost = Solution(np.full((1, 6), np.nan))
    monkeypatch.setattr(Cvxpy, "solve", lambda self, problem: lost if self.solver else solve(self, problem))
    same_fit(pensolve.fit("penalty: fused(0.1)", *regression(), backend="cvxpy"), expected)


@pytest.mark.parametrize("backend", ["osqp", "cvxpy"])
def test_a_ctrl_c_that_osqp_catches_is_passed_on(backend, monkeypatch):
    solve = osqp.OSQP.solve

    def interrupted(*arguments, **options):
        result = solve(*arguments, **options)
        result.info.status_val = osqp.SolverStatus.OSQP_SIGINT
        return result

    monkeypatch.setattr(osqp.OSQP, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pensolve.fit("penalty: fused(0.1)", *regression(), backend=backend)


def test_solvers_print_nothing(backend, capfd):
    pensolve.path(STACK, *regression(), λ=VALUES, backend=backend)
    assert capfd.readouterr().out == ""
