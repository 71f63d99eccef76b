"""Other units for a problem whose penalty is far steeper than its loss along some coefficients."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.gap import cost_of
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Piecewise
from pensolve_backends.threads import blocks

# What a step of one unit may cost, in null losses. A nearly perfect fit has an optimum far below the null loss,
# and constraints can force one far above it.
COSTS = [1.0, 1e-3, 1e3]
HALVINGS = [32, 16, 8, 4, 2, 1]
PROBE_CELLS = 2**20


def zooms(problem: Problem) -> Iterator[Floats]:
    """For a problem of one point, yield the factors for `Problem.zoomed` that are worth a try."""
    terms = problem.terms[:-1] if problem.loss.has_kink else problem.terms
    kept = tuple(term for term in terms if not (isinstance(term, Piecewise) and term.table.is_constraint))
    penalized, (features, outputs) = replace(problem, terms=kept), problem.loss.shape
    for cost in COSTS:
        factors = np.ones((problem.size // outputs, outputs))
        for part in blocks(features, PROBE_CELLS // problem.size):
            directions = np.eye(part.stop - part.start, len(factors), part.start).repeat(outputs, axis=1)
            factors[part] = _steps(penalized.at(np.zeros(len(directions), np.int64)), directions, cost)
        if factors.min() < 1:
            yield factors.ravel()


@np.errstate(all="ignore")
def _steps(problem: Problem, directions: Floats, cost: float) -> Floats:
    """Return the longest steps from 0, among 1, 1/2, 1/4 and so on, that add at most this cost either way."""
    steps, ceiling = np.ones((len(directions), 1)), _cost(problem, 0 * directions) + cost
    for halvings in HALVINGS:
        trial = directions * steps / 2.0 ** (halvings - 1)
        steps[np.maximum(_cost(problem, trial), _cost(problem, -trial)) > ceiling] /= 2.0**halvings
    return steps


def _cost(problem: Problem, coef: Floats) -> Floats:
    """To fill a ball counts as a cost of 1."""
    shares = (ball.measure(coef) / ball.radius for ball in problem.balls if ball.radius.all())
    return sum(shares, cost_of(problem.layout, problem.norms, coef))
