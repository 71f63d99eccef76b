"""A compiled problem for the user to solve, in the solver's units, with the way back to their own."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from pensolve.errors import SolveError
from pensolve_backends.arrays import Floats
from pensolve_backends.external.cvxpy import compile_path
from pensolve_backends.external.quadratic_program import QuadraticProgram
from pensolve_backends.problem import Problem


class Coefficients(NamedTuple):
    """In the data's own units. These come straight from the user's solver, and are not certified."""

    coef: Floats
    intercept: float | Floats


def _solved(result: Any) -> Any:
    if result is None:
        raise SolveError("there is no solution yet: solve the problem first, and check its status")
    return result


def _way_back(problem: Problem, solution: Any) -> Coefficients:
    if np.ndim(_solved(solution)) != 1 or len(solution) < problem.size:
        raise SolveError(f"a solution has at least {problem.size:,} numbers, but this has shape {np.shape(solution)}")
    coef = np.asarray(solution, dtype=float)[None, : problem.size]
    (coef,), (intercept,) = problem.user_coef(coef), problem.user_intercept(coef)
    return Coefficients(coef, intercept) if len(intercept) > 1 else Coefficients(coef[:, 0], float(intercept[0]))


class OsqpProblem(tuple[sp.csc_matrix, Floats, sp.csc_matrix, Floats, Floats]):
    """`(P, q, A, l, u)`, ready for `OSQP.setup`."""

    _problem: Problem

    def coefficients(self, x: Floats) -> Coefficients:
        """Turn OSQP's solution into coefficients."""
        return _way_back(self._problem, x)


def export_osqp(problem: Problem) -> OsqpProblem:
    program = QuadraticProgram(problem)
    exported = OsqpProblem((program.P(0), program.q(0), program.A, *program.bounds(0)))
    exported._problem = problem
    return exported


def export_cvxpy(problem: Problem) -> Any:
    compiled, variable, _ = compile_path(problem)
    compiled.coefficients = lambda: _way_back(problem, variable.value)
    compiled.user_objective = lambda: problem.user_objective(_solved(compiled.value))
    return compiled
