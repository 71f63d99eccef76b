"""Find out whether constraints can hold together, and if not, which of them conflict."""

from collections.abc import Hashable, Sequence

import numpy as np

from pensolve_backends.external.cvxpy import ConvexProgram, solve_quietly
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Ball, Piecewise, Separable, Term


def find_conflict(problem: Problem, point: int) -> list[Hashable]:
    """Return the sources of a minimal set of constraints that cannot all hold at a point; empty if all can."""
    by_source: dict[Hashable, list[Term]] = {}
    for term in problem.at(np.array([point])).terms:
        if isinstance(term, Ball) or (isinstance(term, Piecewise) and term.table.is_constraint):
            by_source.setdefault(term.source, []).append(term)

    def conflict(sources: Sequence[Hashable]) -> bool:
        return _infeasible(problem, tuple(term for source in sources for term in by_source[source]))

    def needed(given: list[Hashable], suspects: list[Hashable]) -> list[Hashable]:
        """Return a minimal part of the suspects that conflicts with what is given, by halving (QuickXplain)."""
        if conflict(given):
            return []
        if len(suspects) == 1:
            return suspects
        first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        second = needed(given + first, second)
        return needed(given + second, first) + second

    return needed([], list(by_source)) if conflict(list(by_source)) else []


def _infeasible(problem: Problem, terms: tuple[Term, ...]) -> bool:
    lower, upper = np.full(problem.size, -np.inf), np.full(problem.size, np.inf)
    bounds = [term for term in terms if isinstance(term, Separable)]
    for term in bounds:
        low, high = (term.target + end[0] / term.scale for end in term.table.domain)
        lower[term.columns] = np.maximum(lower[term.columns], low)
        upper[term.columns] = np.minimum(upper[term.columns], high)
    if np.any(lower > upper) or len(bounds) == len(terms):
        return bool(np.any(lower > upper))

    import cvxpy as cp

    # Constraints are written in the user's units, so a solver's tolerances make the most sense there.
    in_user_units = tuple(term.rescaled(problem.loss.units.inverse()) for term in terms)
    program = ConvexProgram(in_user_units, cp.Variable(problem.size))
    status = solve_quietly(cp.Problem(cp.Minimize(0), program.constraints), cp.CLARABEL)
    return status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE)
