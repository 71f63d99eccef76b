"""The finish for problems that only a duality gap can certify: Clarabel at its tightest, and then a snap."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats
from pensolve_backends.certificate import Verdict
from pensolve_backends.external.cvxpy import compiled_points, in_turn
from pensolve_backends.finish.snap import snap
from pensolve_backends.gap import ConeProgram, certify_by_gap
from pensolve_backends.problem import Problem

TIGHT = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12, "max_iter": 200}
# Clarabel stalls now and then, and seldom under all of these.
ATTEMPTS = [
    TIGHT,
    TIGHT | {"equilibrate_enable": False},
    TIGHT | {"max_step_fraction": 0.8},
    TIGHT | {"max_step_fraction": 0.5, "static_regularization_constant": 1e-11},
]
# The gap bounds the coefficients only by its root, so another attempt is worth its time above this share of it.
AMPLE = 0.02


def finish_by_gap(problem: Problem, answers: Floats) -> tuple[Floats, Verdict]:
    """Return the best coefficients found, and their verdict. A backend's own `answers` compete with Clarabel's."""
    coef, bounds = answers.copy(), np.full(problem.points, -np.inf)
    for point, (compiled, variable) in enumerate(compiled_points(problem)):
        one, least = problem.at(np.array([point])), np.inf
        for options in ATTEMPTS:
            x, bound = in_turn(partial(_solve, compiled, variable, options))
            for answer in filter(lambda answer: np.isfinite(answer).all(), (x, answers[point])):
                snapped = snap(one, answer, bound)
                if (excess := certify_by_gap(one, snapped[None], np.array([bound])).excess[0]) < least:
                    coef[point], bounds[point], least = snapped, bound, excess
            if least <= AMPLE:
                break
    return coef, certify_by_gap(problem, coef, bounds)


def _solve(compiled: Any, variable: Any, options: dict[str, float]) -> tuple[Floats, float]:
    """Return the coefficients and a lower bound, whatever the solver says of them."""
    import cvxpy as cp

    data, chain, inverse = compiled.get_problem_data(cp.CLARABEL)
    found = chain.solve_via_data(compiled, data, solver_opts=dict(options))
    x, first = np.array(found.x), data[cp.settings.PARAM_PROB].var_id_to_col[variable.id]
    curvature = data.get("P", sp.csc_array((len(x), len(x))))
    program = ConeProgram(curvature, data["c"], inverse[-1][cp.settings.OFFSET], data["A"], data["b"])
    return x[first : first + variable.size], program.lower_bound(x, np.array(found.z))
