"""The exact finish: from approximate coefficients to exact corners and multipliers, for every backend."""

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.coordinate import settle
from pensolve_backends.finish.allowance import FIRST_ACCURACY
from pensolve_backends.finish.prices import meet_first_ball
from pensolve_backends.finish.ties import close_ties
from pensolve_backends.finish.working_set import descend
from pensolve_backends.problem import Duals, Problem, Solution

ONE_ROUNDING = 1e-15


def finish(problem: Problem, starts: Floats, accuracy: float = FIRST_ACCURACY) -> Solution:
    """Solve from a start for the first point, or from one for each."""
    if problem.balls:
        return meet_first_ball(problem, starts, lambda priced, starts: finish(priced, starts, accuracy))
    coef, multipliers = descend(problem, starts, accuracy)
    if problem.loss.has_kink:  # many stiff rows at one vertex can hold a coefficient just off its corner
        everywhere = np.arange(problem.points), np.arange(problem.size)
        settle(problem.layout.pieces, *everywhere, coef, np.full(problem.points, ONE_ROUNDING))
    if problem.layout.rows:
        close_ties(problem, coef)
    return Solution(coef, Duals(multipliers, np.empty((problem.points, 0))))
