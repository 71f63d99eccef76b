import cvxpy as cp
import osqp
import pytest
from builders import STACK, regression

import pensolve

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


def test_solvers_print_nothing(backend, capfd):
    pensolve.path(STACK, *regression(), λ=VALUES, backend=backend)
    assert capfd.readouterr().out == ""
