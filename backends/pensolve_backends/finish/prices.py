"""Finish on a norm ball by finding its price: the penalty strength whose solution just fills it."""

from collections.abc import Callable

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.problem import Duals, Problem, Solution
from pensolve_backends.tolerances import CONSTRAINT_TOLERANCE

# The range searched, in log price. At the bottom, a penalty moves nothing that rounding would not.
LOWEST, HIGHEST = np.log(1e-30), np.log(1e30)
# A ball is just filled when its measure is within this share of its radius.
FULL = CONSTRAINT_TOLERANCE / 100
# Two prices this close, with measures further apart, are the two sides of a jump.
JUMP = 1e-11
# The guess is good if the start is, so the bracket begins narrow.
FIRST_STEP = 0.01


def meet_first_ball(problem: Problem, starts: Floats, solve: Callable[[Problem, Floats], Solution]) -> Solution:
    """Search all points' prices together. `solve` takes the problem with this ball priced, and a start per point."""
    from scipy.optimize import elementwise

    ball = problem.balls[0]
    latest, coef = starts.copy(), np.full_like(starts, np.nan)
    beyond, dearest_outside = coef.copy(), np.zeros(len(coef))
    duals = Duals(np.zeros((len(coef), problem.layout.rows)), np.full((len(coef), len(problem.balls)), np.inf))

    def overflow(log_prices: Floats, points: Indices) -> Floats:
        """Return how far outside the ball each price's solution is. Keep the two nearest its edge."""
        prices = np.exp(log_prices)
        solution = solve(problem.at(points).priced(prices[:, None]), latest[points])
        assert solution.duals is not None
        latest[points], radius, measure = solution.coef, ball.radius[points], ball.measure(solution.coef)
        outside: Floats = (measure - radius) / np.where(radius, measure + radius, 1)
        better = (outside <= FULL) & (prices < duals.balls[points, 0])
        coef[points[better]], duals.rows[points[better]] = solution.coef[better], solution.duals.rows[better]
        duals.balls[points[better]] = np.column_stack([prices, solution.duals.balls])[better]
        closer = (outside > FULL) & (prices > dearest_outside[points])
        beyond[points[closer]], dearest_outside[points[closer]] = solution.coef[closer], prices[closer]
        return outside

    # At the solution, the loss's gradient balances price × the measure's, and so do their products with b.
    balance = np.abs(np.einsum("ij,ij->i", problem.loss.evaluate(starts)[1], starts))
    price = balance / np.where(ball.radius, ball.power * ball.radius, 1)
    guess = np.log(np.clip(price, np.exp(LOWEST / 2), np.exp(HIGHEST / 2)))
    outside = overflow(guess, np.arange(problem.points))
    ends, step = np.array([guess, guess]), np.where(outside > 0, FIRST_STEP, -FIRST_STEP)
    unbracketed = outside != 0
    while (points := np.flatnonzero(unbracketed & (ends[1] > LOWEST) & (ends[1] < HIGHEST))).size:
        ends[:, points] = ends[1, points], ends[1, points] + step[points]
        unbracketed[points] = overflow(ends[1, points], points) * outside[points] > 0
        step *= 4
    if (points := np.flatnonzero(~unbracketed & (outside != 0))).size:
        bracket = np.sort(ends[:, points], axis=0)
        elementwise.find_root(
            overflow, tuple(bracket), args=(points,), tolerances={"fatol": FULL, "xatol": np.finfo(float).eps}
        )
    # Where the loss is straight, the solution jumps at one price, and everything between its two ends is optimal.
    inner, outer = ball.measure(coef), ball.measure(beyond)
    jumps = (dearest_outside > duals.balls[:, 0] * (1 - JUMP)) & (inner < ball.radius * (1 - JUMP))
    shares = (ball.radius - inner)[jumps] / (outer - inner)[jumps]
    coef[jumps] += shares[:, None] * (beyond - coef)[jumps]
    return Solution(coef, duals)
