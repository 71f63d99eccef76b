"""The finish for problems that only a duality gap can certify: find coefficients and a lower bound, and then snap."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats
from pensolve_backends.certificate import ROUNDING, Verdict, budget_of
from pensolve_backends.external.cvxpy import compiled_points, in_turn
from pensolve_backends.finish.clusters import LEAST_DAMPING, Clusters, next_damping
from pensolve_backends.finish.snap import snap
from pensolve_backends.gap import ConeProgram, certify_by_gap, reach_of
from pensolve_backends.problem import Problem

# For each point in turn, attempts at its coefficients and a lower bound, which are made only if they are asked for.
Route = Callable[[Problem], Iterator[Iterable[tuple[Floats, float]]]]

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
# Past this many coefficients, a dense Hessian costs more than a cone for each row.
LARGEST_HESSIAN = 500
MOST_NEWTON_STEPS = 40
SHARES = 0.5 ** np.arange(10)


def finish_by_gap(problem: Problem, answers: Floats) -> tuple[Floats, Verdict]:
    """Return the best coefficients found, and their verdict. A backend's own `answers` compete with Clarabel's."""
    coef, bounds, least = answers.copy(), np.full(problem.points, -np.inf), np.full(problem.points, np.inf)
    for route in _routes(problem, answers):
        if not (points := np.flatnonzero(least > 1)).size:
            break
        for point, attempts in zip(points, route(problem.at(points)), strict=True):
            one = problem.at(np.array([point]))
            for x, bound in attempts:
                for answer in filter(lambda answer: np.isfinite(answer).all(), (x, answers[point])):
                    if least[point] > AMPLE:
                        snapped = snap(one, answer, bound)
                        if (excess := certify_by_gap(one, snapped[None], np.array([bound])).excess[0]) < least[point]:
                            coef[point], bounds[point], least[point] = snapped, bound, excess
                if least[point] <= AMPLE:
                    break
    return coef, certify_by_gap(problem, coef, bounds)


def _routes(problem: Problem, answers: Floats) -> list[Route]:
    if problem.is_sorted_norm and np.isfinite(answers).all():
        return [partial(_by_clusters, answers)]
    loss = problem.loss
    # A likelihood needs exponential cones, on which Clarabel is slow and often stalls.
    has_cones = not (loss.is_piecewise_quadratic or loss.is_opaque)
    return [_by_newton, _at_once] if has_cones and problem.size <= LARGEST_HESSIAN else [_at_once]


def _by_clusters(answers: Floats, problem: Problem) -> Iterator[list[tuple[Floats, float]]]:
    for point, answer in enumerate(answers):
        clusters = Clusters.of(problem.at(np.array([point])))
        yield [(x := clusters.solve(answer), clusters.lower_bound(x))]


def _at_once(problem: Problem) -> Iterator[Iterator[tuple[Floats, float]]]:
    for compiled in compiled_points(problem):
        yield map(_Clarabel(*compiled, problem.zoom).solve, ATTEMPTS)


def _by_newton(problem: Problem) -> Iterator[Iterator[tuple[Floats, float]]]:
    start = problem.loss.start.copy()
    for compiled in compiled_points(problem, with_loss=False):
        yield _newton(problem, _Clarabel(*compiled, problem.zoom), start)


def _newton(problem: Problem, terms: "_Clarabel", x: Floats) -> Iterator[tuple[Floats, float]]:
    """Move x, in place, by minimizing quadratic models of the loss. The bounds are for the loss itself."""
    loss, everything, damping, attempts = problem.loss, np.arange(len(x)), LEAST_DAMPING, list(ATTEMPTS)
    for left in reversed(range(MOST_NEWTON_STEPS)):
        with np.errstate(all="ignore"):
            (value,), (gradient,) = loss.evaluate(x[None])
            hessian = loss.hessian(x, everything) + damping * problem.zoom**2 * np.eye(len(x))
            goal, bound = terms.solve(attempts[0], (hessian, gradient - hessian @ x))
            step, change = goal - x, hessian @ (goal - x)
            values, gradients = loss.evaluate(x + SHARES[:, None] * step)
            # The model's bound rests on its tangent at the goal, so swap that for the loss's own tangent.
            unforeseen = np.abs(gradients[0] - gradient - change) @ reach_of(goal, problem.zoom)
            bound += values[0] - gradients[0] @ goal + goal @ hessian @ goal / 2 - unforeseen
            # The terms are convex, so the objective falls wherever the loss bends no more than this.
            falls = values - value - SHARES * (gradient @ step) <= 0.75 * SHARES * (step @ change) + ROUNDING
        x += np.max(SHARES * falls) * np.nan_to_num(step)
        damping = next_damping(damping, was_cut=not falls[0])
        if not left or unforeseen <= AMPLE / 10 * budget_of(problem, values[0]) < np.inf:
            yield goal, bound
            if not (attempts := attempts[1:]):
                return


class _Clarabel:
    """One point of a CVXPY problem, as the cone program that the solver is given."""

    def __init__(self, compiled: Any, variable: Any, zoom: Floats | float) -> None:
        import cvxpy as cp

        self._compiled, self._zoom = compiled, zoom
        self._data, self._chain, inverse = in_turn(partial(compiled.get_problem_data, cp.CLARABEL))
        data, count = self._data, len(self._data["c"])
        self._own = data[cp.settings.PARAM_PROB].var_id_to_col[variable.id] + np.arange(variable.size)
        curvature = data.get("P", sp.csc_array((count, count)))
        dims, constant = data["dims"], inverse[-1][cp.settings.OFFSET]
        triangles, triples = [n * (n + 1) // 2 for n in dims.psd], [3] * (dims.exp + len(dims.p3d))
        ends = np.cumsum([dims.zero, *[1] * dims.nonneg, *dims.soc, *triangles, *triples])
        cone = np.searchsorted(ends, np.arange(len(data["b"])), side="right")
        self._program = ConeProgram(curvature, data["c"], constant, data["A"], data["b"], cone)

    def solve(self, options: dict[str, float], model: tuple[Floats, Floats] | None = None) -> tuple[Floats, float]:
        """Return the coefficients and a lower bound, whatever the solver says of them. A `model` adds xᵀHx/2 + gᵀx."""
        program = self._program.plus(self._own, *model) if model else self._program
        data = self._data | {"P": program.P, "c": program.c}
        found = in_turn(partial(self._chain.solve_via_data, self._compiled, data, solver_opts=dict(options)))
        x = np.array(found.x)
        return x[self._own], program.lower_bound(x, np.array(found.z), self._own, self._zoom)
