"""Finish on a norm ball by finding its price: the penalty strength whose solution just fills it."""

from collections.abc import Callable

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.certificate import CONSTRAINT_TOLERANCE
from pensolve_backends.problem import Duals, Problem, Solution

# The range searched, in log price. At the bottom, a penalty moves nothing that rounding would not.
LOWEST, HIGHEST = np.log(1e-30), np.log(1e30)


def meet_first_ball(problem: Problem, starts: Floats, solve: Callable[[Problem, Floats], Solution]) -> Solution:
    """Search all points' prices together. `solve` takes the problem with this ball priced, and a start per point."""
    from scipy.optimize import elementwise

    ball, everywhere = problem.balls[0], np.arange(problem.points)
    coef = starts.copy()
    duals = Duals(np.zeros((problem.points, problem.layout.rows)), np.zeros((problem.points, len(problem.balls))))

    def overflow(log_prices: Floats, points: Indices) -> Floats:
        """Solve at these prices, keep the solutions, and return how far each is outside the ball."""
        prices, points = np.exp(log_prices), points.astype(np.int64)
        solution = solve(problem.at(points).priced(prices[:, None]), coef[points])
        assert solution.duals is not None
        coef[points], duals.rows[points] = solution.coef, solution.duals.rows
        duals.balls[points] = np.column_stack([prices, solution.duals.balls])
        radius, measure = ball.radius[points], ball.measure(solution.coef)
        return (measure - radius) / np.where(radius, measure + radius, 1)

    # At the solution, the loss's gradient balances price × the measure's, and so do their products with b.
    balance = np.abs(np.einsum("ij,ij->i", problem.loss.evaluate(starts)[1], starts))
    guess = np.log(np.clip(balance / np.where(ball.radius, ball.power * ball.radius, 1), 1e-15, 1e15))
    outside = overflow(guess, everywhere)
    ends, step = np.array([guess, guess]), np.where(outside > 0, 0.01, -0.01)
    unbracketed = outside != 0
    while (points := np.flatnonzero(unbracketed & (ends[1] > LOWEST) & (ends[1] < HIGHEST))).size:
        ends[:, points] = ends[1, points], ends[1, points] + step[points]
        unbracketed[points] = overflow(ends[1, points], points) * outside[points] > 0
        step *= 4
    if (points := np.flatnonzero(~unbracketed & (outside != 0))).size:
        tolerances = {"fatol": CONSTRAINT_TOLERANCE / 100, "xatol": 1e-15}
        root = elementwise.find_root(overflow, np.sort(ends[:, points], axis=0), args=(points,), tolerances=tolerances)
        overflow(np.where(np.abs(root.f_x) < CONSTRAINT_TOLERANCE / 4, root.x, root.bracket[1]), points)
    return Solution(coef, duals)
