"""Our own path solver: coordinate descent with warm starts, screening and an exact finish."""

import numpy as np

from pensolve_backends.coordinate import rest
from pensolve_backends.finish import finish
from pensolve_backends.native.ridge import ridge_path
from pensolve_backends.problem import Duals, Problem, Solution
from pensolve_backends.terms import Coupled


class Native:
    name = "native"

    def declines(self, problem: Problem) -> str | None:
        if problem.loss.has_kink:
            return "it needs a loss with a continuous slope"
        if problem.balls:
            return "it does not take norm balls"
        coupled = [term for term in problem.terms if isinstance(term, Coupled)]
        if problem.layout.rows > 1 or not all(np.array_equal(*term.table.domain) for term in coupled):
            return "it moves one coefficient at a time, and takes at most one equation between them"
        return None

    def solve(self, problem: Problem) -> Solution:
        if (coef := ridge_path(problem)) is not None:
            return Solution(coef, Duals(*np.empty((2, problem.points, 0))))
        start = problem.loss.start.copy()
        rest(problem.layout.pieces, start)
        return finish(problem, start[None])
