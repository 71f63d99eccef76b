"""Our own path solver: coordinate descent with warm starts, screening and an exact finish."""

from dataclasses import replace

import numpy as np

from pensolve_backends.coordinate import rest
from pensolve_backends.finish import finish
from pensolve_backends.finish.clusters import Clusters
from pensolve_backends.losses.table_loss import TableLoss
from pensolve_backends.native.continuation import in_small_steps
from pensolve_backends.native.ridge import ridge_path
from pensolve_backends.native.row_space import row_space_path
from pensolve_backends.problem import Duals, Problem, Solution
from pensolve_backends.terms import Coupled

# A table is solved row by row if under this share of its rows is curved. That is slow past this many cells.
FEW_CURVED, MOST_CELLS = 0.05, 80_000


class Native:
    name = "native"

    def declines(self, problem: Problem) -> str | None:
        if problem.groups and not problem.is_convex:
            return "it does not take groups together with a penalty that is not convex"
        if problem.loss.has_kink:
            return "it needs a loss with a continuous slope"
        if problem.is_sorted_norm:
            return None
        if problem.why_conic:
            return "it takes a sorted norm only as the one term" if problem.sorted_norms else problem.why_conic
        if problem.balls:
            return "it does not take norm balls"
        coupled = [term for term in problem.terms if isinstance(term, Coupled)]
        if problem.layout.rows > 1 or not all(np.array_equal(*term.table.domain) for term in coupled):
            return "it moves one coefficient at a time, and takes at most one equation between them"
        return None

    def solve(self, problem: Problem) -> Solution:
        if problem.is_sorted_norm:
            return _follow_clusters(problem)
        coef = ridge_path(problem)
        if coef is None:
            coef = row_space_path(problem, lambda reduced: _descend(reduced).coef)
        if coef is None and _is_nearly_kinked(problem):
            return _through_rows(problem)
        return _descend(problem) if coef is None else Solution(coef, Duals.zeros(problem))


def _descend(problem: Problem) -> Solution:
    start = problem.loss.start.copy()
    rest(problem.layout.pieces, start)
    if problem.is_convex:
        return finish(problem, start[None])
    longer, own = in_small_steps(problem, start)
    solution = finish(longer, start[None])
    assert solution.duals is not None
    return Solution(solution.coef[own], solution.duals.at(own))


def _follow_clusters(problem: Problem) -> Solution:
    coef = [problem.loss.start]
    for point in range(problem.points):
        coef.append(Clusters.of(problem.at(np.array([point]))).solve(coef[-1]))
    return Solution(np.array(coef[1:]))


def _is_nearly_kinked(problem: Problem) -> bool:
    """Whether so few rows of a table are curved, as under a small δ for Huber, that Newton's method would crawl."""
    loss = problem.loss
    if not isinstance(loss, TableLoss) or (rows := loss.predictor.offset.size) * problem.size > MOST_CELLS:
        return False
    return not problem.groups and loss.curved_rows < min(rows * FEW_CURVED, problem.size)


def _through_rows(problem: Problem) -> Solution:
    """Solve with the loss as a term, whose rows the exact solver moves on and off their corners."""
    assert isinstance(problem.loss, TableLoss)
    kinked = problem.loss.as_kinked()
    solution = _descend(Problem(kinked, (*problem.terms, kinked.term(problem.points)), problem.points))
    assert solution.duals is not None
    return Solution(solution.coef, replace(solution.duals, rows=solution.duals.rows[:, : problem.layout.rows]))
