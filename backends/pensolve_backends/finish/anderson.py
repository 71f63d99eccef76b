"""Anderson's extrapolation of a linearly converging iteration."""

from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.compiled import kernel, merged
from pensolve_backends.finish import cholesky

# Keeps the small least-squares problem solvable once the steps have become parallel.
RIDGE = 1e-12


class Trail(NamedTuple):
    """An iteration's latest results, the steps that led to them, and room for where they are heading."""

    results: Floats
    steps: Floats
    goal: Floats
    gram: Floats
    shares: Floats

    @staticmethod
    def of(memory: int, size: int) -> "Trail":
        results, steps = np.empty((2, memory, size))
        return Trail(results, steps, np.empty(size), np.empty((memory, memory)), np.empty(memory))


@merged
def weigh(gram: Floats, shares: Floats) -> None:
    """Find the shares, with a sum of 1, in which some steps most nearly cancel. Their Gram matrix is overwritten."""
    total = 0.0
    for row in range(len(shares)):
        gram[row, row] *= 1 + RIDGE
        shares[row] = 1.0
        for column in range(row + 1):
            left = gram[row, column] - cholesky.dot(gram[row], gram[column], column)
            gram[row, column] = left / gram[column, column] if column < row else np.sqrt(left)
    cholesky.solve(gram, len(shares), shares, 0.0, 0.0)
    for row in range(len(shares)):
        total += shares[row]
    for row in range(len(shares)):
        shares[row] = shares[row] / total if 0 < abs(total) < np.inf else row == len(shares) - 1


@merged
def extrapolate(trail: Trail, watched: int, size: int) -> None:
    """Set the goal to the affine combination of the results whose steps, where watched, most nearly cancel."""
    count = len(trail.steps)
    for row in range(count):
        for column in range(row + 1):
            trail.gram[row, column] = cholesky.dot(trail.steps[row], trail.steps[column], watched)
    weigh(trail.gram, trail.shares)
    last = trail.results[count - 1]
    for i in range(size):
        trail.goal[i] = last[i]
    for row in range(count - 1):
        share, result = trail.shares[row], trail.results[row]
        for i in range(size):
            trail.goal[i] += share * (result[i] - last[i])


def limits(history: Floats) -> Floats:
    """Extrapolate several iterations. The history is iterations × (results, steps) × the latest few × coordinates."""
    count, _, memory, size = history.shape
    goals = np.empty((count, size))
    _each(history, goals, np.empty((memory, memory)), np.empty(memory))
    return goals


@kernel
def _each(history: Floats, goals: Floats, gram: Floats, shares: Floats) -> None:
    for at in range(len(goals)):
        extrapolate(Trail(history[at, 0], history[at, 1], goals[at], gram, shares), goals.shape[1], goals.shape[1])
