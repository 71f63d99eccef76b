"""OSQP, called directly: set up once, and updated along the path."""

import ctypes
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pensolve_backends.external.quadratic_program import QuadraticProgram
from pensolve_backends.problem import NOT_CONVEX, Problem, Solution
from pensolve_backends.sharing import Shared
from pensolve_backends.threads import checkpoint

# ADMM only has to find the face, since the finish supplies the last digits. OSQP's own polishing does the same
# job less reliably, and prints. Adapting ρ by iterations rather than by the clock keeps results repeatable.
SETTINGS = {
    "eps_abs": 3e-5,
    "eps_rel": 3e-5,
    "eps_prim_inf": 1e-12,
    "eps_dual_inf": 1e-12,
    "max_iter": 4000,
    "adaptive_rho_interval": 50,
    "polishing": False,
}
# More than any system's `struct sigaction` takes.
SIGACTION_BYTES = 512

_libc = ctypes.CDLL(None) if os.name == "posix" else None


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """Each solve swaps in OSQP's own handler. Solves that overlap leave it there, and Ctrl-C would never work again."""
    if _libc is None:
        yield
        return
    sigaction, saved = _libc.sigaction, ctypes.create_string_buffer(SIGACTION_BYTES)
    sigaction(signal.SIGINT, None, saved)
    try:
        yield
    finally:
        sigaction(signal.SIGINT, saved, None)


keeping_ctrl_c = Shared(_keeping_ctrl_c)


def pass_on_ctrl_c(result: Any) -> None:
    """OSQP's handler keeps the signal to itself, and only ends the solve."""
    import osqp

    if result.info.status_val == osqp.SolverStatus.OSQP_SIGINT:
        raise KeyboardInterrupt


class Osqp:
    name = "osqp"

    def declines(self, problem: Problem) -> str | None:
        if not problem.is_convex:
            return NOT_CONVEX
        if problem.norms:
            return f"it solves quadratic programs, and {problem.why_conic or 'the norm of a group is not quadratic'}"
        if not problem.loss.is_piecewise_quadratic:
            return "it solves quadratic programs, and this loss is not quadratic"
        if any(ball.power == 2 for ball in problem.balls):
            return "it takes only linear constraints, and a bound on a sum of squares is not one"
        return None

    def solve(self, problem: Problem) -> Solution:
        import osqp

        status = osqp.SolverStatus
        usable = status.OSQP_SOLVED, status.OSQP_SOLVED_INACCURATE, status.OSQP_MAX_ITER_REACHED
        # Unless its algebra is named, OSQP tries to import each of the others at every call.
        program, solver = QuadraticProgram(problem), osqp.OSQP(algebra="builtin")
        coef = np.full((problem.points, problem.size), np.nan)
        try:
            solver.setup(program.P(0), program.q(0), program.A, *program.bounds(0), verbose=False, **SETTINGS)
        except osqp.OSQPException:
            return Solution(coef)
        for point in range(problem.points):
            checkpoint()
            if point:
                solver.update(q=program.q(point))
                if program.bounds_change(point):
                    lower, upper = program.bounds(point)
                    solver.update(l=lower, u=upper)
                if program.P_changes(point):
                    solver.update(Px=program.P_values(point))
            with keeping_ctrl_c:
                result = solver.solve(raise_error=False)
            pass_on_ctrl_c(result)
            if result.info.status_val in usable:
                coef[point] = result.x[: problem.size]
        return Solution(coef)
