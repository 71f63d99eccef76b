"""From a problem to a certified solution: solve, finish, certify, refine, and fall back."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.certificate import Verdict, certify
from pensolve_backends.conflicts import find_conflict
from pensolve_backends.coordinate import settle
from pensolve_backends.existence import find_escape
from pensolve_backends.finish import finish
from pensolve_backends.finish.allowance import FIRST_ACCURACY
from pensolve_backends.finish.conic import finish_by_gap
from pensolve_backends.finish.multipliers import rebalance
from pensolve_backends.problem import Backend, Duals, Problem, Solution
from pensolve_backends.steepness import zooms

# An approximate solver leaves a coefficient about this share of the largest away from its corner.
NEAR_CORNER = 1e-5
# The accuracy asked of each further finish. Each starts from a fresh gradient, so it also undoes drift.
REFINEMENTS = [1e-2, 1e-4, 1e-6, 1e-8]
FIRST_POINTS = 16


class Infeasible(Exception):
    def __init__(self, point: int, sources: list[Hashable]) -> None:
        self.point, self.sources = point, sources


class Unbounded(Exception):
    """At a point, the objective keeps falling along a direction."""

    def __init__(self, point: int, direction: Floats) -> None:
        self.point, self.direction = point, direction


class NotCertified(Exception):
    """No backend's solution passed at a point. `conditions` and `excess` are the last one's, as in `Verdict`."""

    def __init__(self, result: "Certified") -> None:
        self.result, self.point = result, int(np.argmin(result.verdict.passed))
        self.conditions, self.excess = result.verdict.conditions[self.point], result.verdict.excess[self.point]


@dataclass(frozen=True)
class Certified:
    """A solution at every point, its verdict, and the position in the list of the backend that found it."""

    coef: Floats
    duals: Duals
    verdict: Verdict
    solver: Indices

    def update(self, points: Indices, other: "Certified") -> None:
        for mine, theirs in zip(self._arrays(), other._arrays(), strict=True):
            mine[points] = theirs

    def _arrays(self) -> tuple[Floats | Indices, ...]:
        return self.coef, *vars(self.duals).values(), *vars(self.verdict).values(), self.solver


def solve_certified(problem: Problem, backends: Sequence[Backend], *, must_exist: bool = True) -> Certified:
    """Try backends in order, each on the points still unsolved, and then again in other units.

    Raises `Infeasible`, `Unbounded` or `NotCertified`.
    Unless the solution must exist, a point near the end of a run to infinity is accepted.
    """
    result = attempt(problem, backends[0])
    if (failed := result.verdict.failed).size and (sources := find_conflict(problem, int(failed[0]))):
        raise Infeasible(int(failed[0]), sources)
    if must_exist and (escape := find_escape(problem, result.coef, result.verdict.passed)):
        raise Unbounded(*escape)
    for position, backend in enumerate(backends[1:], 1):
        if failed.size:
            result.update(failed, attempt(problem.at(failed), backend))
            result.solver[failed], failed = position, result.verdict.failed
    for point in failed:
        one = problem.at(np.array([point]))
        if not (rescued := _in_other_units(one, backends)):
            raise NotCertified(result)
        if must_exist and (escape := find_escape(one, rescued.coef, rescued.verdict.passed)):
            raise Unbounded(int(point), escape[1])
        result.update(np.array([point]), rescued)
    return result


def finite_points(problem: Problem, backend: Backend) -> int:
    """Return how many of a path's first points have a finite solution. Those past them are slow, so few are tried."""
    count, most = 0, 0 if backend.declines(problem) else problem.points
    while count < most:
        tried = min(count + max(count // 2, FIRST_POINTS), most)
        try:
            solve_certified(problem.at(np.arange(tried)), [backend])
            count = tried
        except (Unbounded, NotCertified) as failure:  # near the edge, a run to infinity may only fail its check
            most = failure.point
    return most


@np.errstate(invalid="ignore", over="ignore")  # on an infeasible problem, iterates may overflow
def attempt(problem: Problem, backend: Backend) -> Certified:
    """Get all that can be had from one backend. The verdict shows the points that passed."""
    solution = backend.solve(problem)
    coef = np.ascontiguousarray(solution.coef, dtype=float).reshape(problem.points, problem.size)
    if problem.why_conic:
        coef, verdict = finish_by_gap(problem, coef)
        return Certified(coef, Duals.zeros(problem), verdict, np.zeros(problem.points, np.int64))
    if solution.duals is None:
        duals = Duals.zeros(problem)
        unjudged = Verdict(*np.full((3, problem.points), np.inf))
        result = Certified(coef.copy(), duals, unjudged, np.zeros(problem.points, np.int64))
        result.coef[:, problem.loss.diagonal == 0] *= 0  # any value is as good to a solver, but users expect 0
        everywhere = np.arange(problem.points), np.arange(problem.size)
        settle(problem.layout.pieces, *everywhere, result.coef, NEAR_CORNER * np.abs(coef).max(axis=1))
        accuracies = [FIRST_ACCURACY, *REFINEMENTS]
    else:
        result, accuracies = _judged(problem, Solution(coef, solution.duals)), REFINEMENTS
    for accuracy in accuracies:
        if (failed := result.verdict.failed).size:
            failed = failed[np.isfinite(result.coef[failed]).all(axis=1)]
        if not failed.size:
            break
        part = problem.at(failed)
        result.update(failed, _judged(part, finish(part, result.coef[failed], accuracy)))
    return result


def _in_other_units(problem: Problem, backends: Sequence[Backend]) -> Certified | None:
    """Solve one point in units that suit its penalty. Without rows or cones, the units make no difference."""
    for factors in zooms(problem) if problem.why_conic or (problem.layout.rows and problem.is_convex) else ():
        zoomed = problem.zoomed(factors)
        for position, backend in enumerate(backends):
            if (found := attempt(zoomed, backend)).verdict.passed.all():
                coef, duals = found.coef * factors, found.duals.moved(zoomed, problem)
                # A gap is the same in all units, but the rounding that the conditions allow for is not.
                verdict = found.verdict if problem.why_conic else certify(problem, coef, duals)
                if not verdict.passed.all():
                    verdict = certify(problem, coef, duals := rebalance(problem, coef, duals))
                if verdict.passed.all():
                    return Certified(coef, duals, verdict, np.array([position]))
    return None


def _judged(problem: Problem, solution: Solution) -> Certified:
    assert solution.duals is not None
    verdict = certify(problem, solution.coef, solution.duals)
    return Certified(solution.coef, solution.duals, verdict, np.zeros(problem.points, np.int64))
