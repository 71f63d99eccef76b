"""The finish for problems that only a duality gap can certify: find coefficients and a lower bound, and then snap."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats
from pensolve_backends.certificate import Verdict
from pensolve_backends.external.cvxpy import compiled_points, in_turn
from pensolve_backends.finish.clusters import Clusters
from pensolve_backends.finish.damping import LEAST_DAMPING, next_damping
from pensolve_backends.finish.snap import snap, snap_within
from pensolve_backends.gap import ConeProgram, certify_by_gap, objective_of, reach_of
from pensolve_backends.problem import Problem
from pensolve_backends.tolerances import OBJECTIVE_TOLERANCE, ROUNDING, budget_of


class Attempt(NamedTuple):
    """Coefficients, a lower bound that holds near them, and a search for a flat direction along which it may not."""

    x: Floats
    bound: float
    flat_direction: Callable[[], Floats | None]


# For each point in turn, attempts that are made only if they are asked for.
Route = Callable[[Problem], Iterator[Iterable[Attempt]]]

TIGHT = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12, "max_iter": 200}
# Clarabel stalls now and then, and seldom under all of these.
ATTEMPTS = [
    TIGHT,
    TIGHT | {"equilibrate_enable": False},
    TIGHT | {"max_step_fraction": 0.8},
    TIGHT | {"max_step_fraction": 0.5, "static_regularization_constant": 1e-11},
]
# After any other status, its answer may be no place to start from.
SOLVED = "Solved", "AlmostSolved"
# The gap bounds the coefficients only by its root, so another attempt is worth its time above this share of it.
AMPLE = 0.02
# Recentring adds only a few digits, which is not worth all of Newton's steps again if the excess is larger than this.
NEAR_MISS = 1e4
# Past this many coefficients, a dense Hessian costs more than a cone for each row.
LARGEST_HESSIAN = 500
MOST_NEWTON_STEPS = 100
SHARES = 0.5 ** np.arange(10)
# At the further distance, a slope that is only rounding would gain the whole tolerance.
PROBES = (OBJECTIVE_TOLERANCE / ROUNDING) ** np.array([0.5, 1])
# A probe is put back on the constraints that rounding has taken it off, which is by less than this share of its length.
DRIFT = 1e-12


def finish_by_gap(problem: Problem, answers: Floats) -> tuple[Floats, Verdict]:
    """Return the best coefficients found, and their verdict. A backend's own `answers` compete with Clarabel's."""
    coef, bounds, least = answers.copy(), np.full(problem.points, -np.inf), np.full(problem.points, np.inf)
    ceilings = least.copy()
    for route, worst in _routes(problem, answers):
        if not (points := np.flatnonzero((least > 1) & (least <= worst))).size:
            break
        for point, attempts in zip(points, route(problem.at(points)), strict=True):
            one = problem.at(np.array([point]))
            for x, bound, flat_direction in attempts:
                if np.isfinite(bound) and (direction := flat_direction()) is not None:
                    ceilings[point] = min(ceilings[point], _lowest_along(one, x, direction))
                bound = min(bound, ceilings[point])
                for answer in filter(lambda answer: np.isfinite(answer).all(), (x, answers[point])):
                    if least[point] > AMPLE:
                        snapped = snap(one, answer, bound)
                        if (excess := certify_by_gap(one, snapped[None], np.array([bound])).excess[0]) < least[point]:
                            coef[point], bounds[point], least[point] = snapped, bound, excess
                if least[point] <= AMPLE:
                    break
    return coef, certify_by_gap(problem, coef, np.minimum(bounds, ceilings))


def _lowest_along(problem: Problem, x: Floats, direction: Floats) -> float:
    """Return the least objective far out along a line. Nearly equal columns can put the optimum beyond any reach."""
    probes = (snap_within(problem, x + way * far * direction, DRIFT * far) for far in PROBES for way in (1, -1))
    return float(min(objective_of(problem, probe)[0] for probe in probes))


def _routes(problem: Problem, answers: Floats) -> list[tuple[Route, float]]:
    """Return the routes in order, each with the largest excess that it could still mend."""
    if problem.is_sorted_norm and np.isfinite(answers).all():
        return [(partial(_by_clusters, answers), np.inf)]
    loss = problem.loss
    # A likelihood needs exponential cones, on which Clarabel is slow and often stalls.
    has_cones = not (loss.is_piecewise_quadratic or loss.is_opaque)
    routes: list[tuple[Route, float]] = [(partial(_at_once, recentre=recentre), np.inf) for recentre in (False, True)]
    if has_cones and problem.size <= LARGEST_HESSIAN:
        return [(partial(_by_newton, recentre=False), np.inf), *routes, (partial(_by_newton, recentre=True), NEAR_MISS)]
    return routes


def _by_clusters(answers: Floats, problem: Problem) -> Iterator[list[Attempt]]:
    for point, answer in enumerate(answers):
        clusters = Clusters.of(problem.at(np.array([point])))
        yield [Attempt(x := clusters.solve(answer), clusters.lower_bound(x), partial(clusters.flat_direction, x))]


def _at_once(problem: Problem, *, recentre: bool) -> Iterator[Iterator[Attempt]]:
    for compiled in compiled_points(problem):
        yield map(_Clarabel(*compiled, problem.zoom, recentre=recentre).solve, ATTEMPTS)


def _by_newton(problem: Problem, *, recentre: bool) -> Iterator[Iterator[Attempt]]:
    start = problem.loss.start.copy()
    for compiled in compiled_points(problem, with_loss=False):
        yield _newton(problem, _Clarabel(*compiled, problem.zoom, recentre=recentre), start)


def _newton(problem: Problem, terms: "_Clarabel", x: Floats) -> Iterator[Attempt]:
    """Move x, in place, by minimizing quadratic models of the loss. The bounds are for the loss itself."""
    loss, everything, damping, attempts = problem.loss, np.arange(len(x)), LEAST_DAMPING, list(ATTEMPTS)
    for left in reversed(range(MOST_NEWTON_STEPS)):
        with np.errstate(all="ignore"):
            (value,), (gradient,) = loss.evaluate(x[None])
            hessian = loss.hessian(x, everything) + damping * problem.zoom**2 * np.eye(len(x))
            goal, bound, flat_direction = terms.solve(attempts[0], (hessian, gradient - hessian @ x))
            step, change = goal - x, hessian @ (goal - x)
            values, gradients = loss.evaluate(x + SHARES[:, None] * step)
            # The model's bound rests on its tangent at the goal, so swap that for the loss's own tangent.
            unforeseen = np.abs(gradients[0] - gradient - change) @ reach_of(goal, problem.zoom)
            bound += values[0] - gradients[0] @ goal + goal @ hessian @ goal / 2 - unforeseen
            noise = ROUNDING * (1 + abs(value))
            # The terms are convex, so the objective falls wherever the loss bends no more than this.
            falls = values - value - SHARES * (gradient @ step) <= 0.75 * SHARES * (step @ change) + noise
        x += np.max(SHARES * falls) * np.nan_to_num(step)
        damping = next_damping(damping, was_cut=not falls[0])
        if not left or unforeseen <= AMPLE / 10 * budget_of(problem, values[0]) + noise / 10 < np.inf:
            yield Attempt(goal, bound, flat_direction)
            if not (attempts := attempts[1:]):
                return


class _Clarabel:
    """One point of a CVXPY problem, as the cone program that the solver is given.

    To `recentre` is to solve for the step from the last answer, in units of its size. The solver's tolerances are
    shares of the objective and of the largest variable, so where those are large, this reaches further digits.
    """

    def __init__(self, compiled: Any, variable: Any, zoom: Floats | float, *, recentre: bool) -> None:
        import cvxpy as cp

        self._compiled, self._zoom, self._recentre = compiled, zoom, recentre
        self._data, self._chain, inverse = in_turn(partial(compiled.get_problem_data, cp.CLARABEL))
        data, count = self._data, len(self._data["c"])
        self._own = data[cp.settings.PARAM_PROB].var_id_to_col[variable.id] + np.arange(variable.size)
        curvature = data.get("P", sp.csc_array((count, count)))
        dims, constant = data["dims"], inverse[-1][cp.settings.OFFSET]
        triangles, triples = [n * (n + 1) // 2 for n in dims.psd], [3] * (dims.exp + len(dims.p3d))
        ends = np.cumsum([dims.zero, *[1] * dims.nonneg, *dims.soc, *triangles, *triples])
        cone = np.searchsorted(ends, np.arange(len(data["b"])), side="right")
        self._program = ConeProgram(curvature, data["c"], constant, data["A"], data["b"], cone)
        self._centre = np.zeros(count)

    def solve(self, options: dict[str, float], model: tuple[Floats, Floats] | None = None) -> Attempt:
        """Return the coefficients and a lower bound, whatever the solver says of them. A `model` adds xᵀHx/2 + gᵀx."""
        program = self._program.plus(self._own, *model) if model else self._program
        about = program.about(self._centre, units := np.maximum(np.abs(self._centre), 1))
        data = self._data | {"P": about.P, "c": about.c, "A": about.A, "b": about.b}
        found = in_turn(partial(self._chain.solve_via_data, self._compiled, data, solver_opts=dict(options)))
        x = self._centre + units * found.x
        self._centre = x if self._recentre and str(found.status) in SOLVED else np.zeros(len(x))
        at = x, np.array(found.z), self._own, self._zoom
        return Attempt(x[self._own], program.lower_bound(*at), partial(program.flat_direction, *at))
