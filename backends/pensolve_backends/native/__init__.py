"""Our own path solver: coordinate descent with warm starts, screening and an exact finish."""

import numpy as np

from pensolve_backends.coordinate import rest
from pensolve_backends.finish import finish
from pensolve_backends.native.ridge import ridge_path
from pensolve_backends.native.row_space import row_space_path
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
        coef = ridge_path(problem)
        if coef is None:
            coef = row_space_path(problem, lambda reduced: _descend(reduced).coef)
        return _descend(problem) if coef is None else Solution(coef, Duals.zeros(problem))


def _descend(problem: Problem) -> Solution:
    start = problem.loss.start.copy()
    rest(problem.layout.pieces, start)
    return finish(problem, start[None])
