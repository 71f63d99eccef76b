"""Coordinate descent on the columns themselves, for faces too large to factor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.certificate import GRADIENT_TOLERANCE, L1_TOLERANCE, ROUNDING
from pensolve_backends.compiled import inlined, kernel
from pensolve_backends.coordinate import Description, around, minimize
from pensolve_backends.finish.cholesky import add_multiple, dot
from pensolve_backends.layout import Pieces
from pensolve_backends.problem import Problem
from pensolve_backends.squared import SquaredLoss

SWEEPS_PER_EXTRAPOLATION = 5
# A limit for input on which descent stalls. The certificate then rejects the result.
MOST_ROUNDS = 1000


class Columns(NamedTuple):
    """Column j of the design is its stored values less centre[j]·√w. Dense columns have no `row` numbers.

    The residual is kept in the same way: a vector, followed by the multiple of √w that is still to be added.
    """

    start: Indices
    row: NDArray[np.uint32]
    value: Floats
    centre: Floats
    diagonal: Floats
    coordinates: Indices


def solve_by_sweeps(problem: Problem, working: Indices, coef: Floats, accuracy: float) -> Floats:
    """Return the working coefficients at every point, each within `accuracy` × what the certificate allows it.

    `coef` gives a start for the first point, or one for each.
    """
    loss, pieces = problem.loss, problem.layout.pieces
    assert isinstance(loss, SquaredLoss)
    matrix, centre = loss.design.explicit(working)
    if isinstance(matrix, np.ndarray):
        stored = len(matrix) * np.arange(len(working) + 1), np.empty(0, np.uint32), matrix.ravel(order="F")
    else:
        stored = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data
    columns = Columns(*stored, centre, loss.diagonal[working], working)

    solutions = np.empty((problem.points, len(working)))
    for point in range(problem.points):
        if point < len(coef):
            x, residual = coef[point, working], np.append(loss.residuals(coef[point : point + 1]), 0)
        elif point > 1:
            _leap(columns, pieces, point, np.arange(len(x)), 2 * x - solutions[point - 2], x, residual, residual.copy())
        strength = Description.of(pieces, x[None], working, point=point).strength[0]
        allowed = np.where(strength, L1_TOLERANCE * strength, GRADIENT_TOLERANCE * loss.null_gradient[working])
        _descend(columns, pieces, point, x, residual, np.maximum(accuracy * allowed, ROUNDING / 10))
        solutions[point] = x
    return solutions


def _descend(columns: Columns, pieces: Pieces, point: int, x: Floats, residual: Floats, allowed: Floats) -> None:
    """Sweep over everything once, then over what moved, with Anderson's extrapolation; repeat until all is still."""
    everything, spare = np.arange(len(x)), np.empty_like(residual)
    for _ in range(MOST_ROUNDS):
        before = x.copy()
        if _sweep(columns, pieces, point, everything, x, residual, allowed):
            return
        moving = np.flatnonzero(x != before)
        history = [x[moving]]
        for _ in range(SWEEPS_PER_EXTRAPOLATION):
            if _sweep(columns, pieces, point, moving, x, residual, allowed):
                break
            history.append(x[moving])
        else:
            _leap(columns, pieces, point, moving, _extrapolate(np.array(history)), x, residual, spare)


def _extrapolate(history: Floats) -> Floats:
    """Return the affine combination of iterates whose steps most nearly cancel."""
    steps = np.diff(history, axis=0)
    changes = steps[:-1] - steps[-1]
    shares = np.linalg.lstsq(changes @ changes.T, -changes @ steps[-1])[0]
    limit: Floats = history[-1] + shares @ (history[1:-1] - history[-1])
    return limit


@inlined
def _gradient(columns: Columns, j: int, residual: Floats) -> float:
    values, rows = columns.value[columns.start[j] : columns.start[j + 1]], columns.row[columns.start[j] :]
    total = columns.centre[j] * residual[-1]
    if len(columns.row):
        for i in range(len(values)):
            total += values[i] * residual[rows[i]]
        return float(-total)
    return float(-total - dot(values, residual, len(values)))


@inlined
def _step(columns: Columns, j: int, step: float, residual: Floats) -> None:
    values, rows = columns.value[columns.start[j] : columns.start[j + 1]], columns.row[columns.start[j] :]
    residual[-1] += step * columns.centre[j]
    if len(columns.row):
        for i in range(len(values)):
            residual[rows[i]] -= step * values[i]
    else:
        add_multiple(residual, -step, values, len(values))


@kernel
def _sweep(
    columns: Columns, pieces: Pieces, point: int, order: Indices, x: Floats, residual: Floats, allowed: Floats
) -> bool:
    """Minimize along each coordinate in turn. Return whether every one was already within its allowance."""
    still = True
    for j in order:
        diagonal = columns.diagonal[j]
        best = minimize(pieces, point, columns.coordinates[j], x[j], _gradient(columns, j, residual), diagonal)
        if best != x[j]:
            curvature = diagonal + around(pieces, point, columns.coordinates[j], best).left_curvature
            still &= abs(best - x[j]) * curvature <= allowed[j]
            _step(columns, j, best - x[j], residual)
            x[j] = best
    return still


@kernel
def _leap(
    columns: Columns, pieces: Pieces, point: int, at: Indices, goal: Floats, x: Floats, residual: Floats, change: Floats
) -> None:
    """Move some coordinates toward a guess, each no further than its next corner, if that lowers the objective."""
    for i in range(len(change)):
        change[i] = 0.0
    rise = 0.0
    for slot, j in enumerate(at):
        penalty = around(pieces, point, columns.coordinates[j], x[j])
        goal[slot] = x[j] if penalty.on_corner else min(max(goal[slot], penalty.below), penalty.above)
        step = goal[slot] - x[j]
        if step != 0:
            rise += step * (penalty.left + penalty.left_curvature * step / 2)
            _step(columns, j, step, change)
    # Each vector's last entry is minus its component along √w, which centring takes out.
    height = len(change) - 1
    rise += dot(change, residual, height) - change[-1] * residual[-1]
    rise += (dot(change, change, height) - change[-1] ** 2) / 2
    if rise < 0:
        add_multiple(residual, 1.0, change, len(change))
        for slot, j in enumerate(at):
            x[j] = goal[slot]
