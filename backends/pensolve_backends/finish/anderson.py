"""Anderson's extrapolation of a linearly converging iteration."""

from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.compiled import kernel, subroutine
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


@subroutine
def extrapolate(trail: Trail, watched: int, size: int) -> None:
    """Set the goal to the affine combination of the results whose steps, where watched, most nearly cancel."""
    count, total = len(trail.steps), 0.0
    for row in range(count):
        for column in range(row + 1):
            trail.gram[row, column] = cholesky.dot(trail.steps[row], trail.steps[column], watched)
        trail.gram[row, row] *= 1 + RIDGE
        trail.shares[row] = 1.0
        for column in range(row + 1):
            left = trail.gram[row, column] - cholesky.dot(trail.gram[row], trail.gram[column], column)
            trail.gram[row, column] = left / trail.gram[column, column] if column < row else np.sqrt(left)
    cholesky.solve(trail.gram, count, trail.shares, 0.0, 0.0)
    for row in range(count):
        total += trail.shares[row]
    last = trail.results[count - 1]
    for i in range(size):
        trail.goal[i] = last[i]
    for row in range(count - 1):
        share, result = trail.shares[row] / total, trail.results[row]
        for i in range(size if abs(share) < np.inf else 0):
            trail.goal[i] += share * (result[i] - last[i])


def limits(results: Floats, steps: Floats) -> Floats:
    """Extrapolate several iterations. Both arrays are iterations × steps × coordinates."""
    goals, memory = np.empty(results[:, 0].shape), results.shape[1]
    _each(
        np.ascontiguousarray(results), np.ascontiguousarray(steps), goals, np.empty((memory, memory)), np.empty(memory)
    )
    return goals


@kernel
def _each(results: Floats, steps: Floats, goals: Floats, gram: Floats, shares: Floats) -> None:
    for at in range(len(goals)):
        extrapolate(Trail(results[at], steps[at], goals[at], gram, shares), goals.shape[1], goals.shape[1])
