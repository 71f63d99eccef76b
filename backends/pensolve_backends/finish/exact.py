"""Solve a working set to the last digits: coordinate descent finds the face, and Newton's method finishes on it."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.compiled import kernel, subroutine
from pensolve_backends.coordinate import around, minimize, pull, settle
from pensolve_backends.finish.face import Face, Model, State, account, force, own_curvature, solve_face, truncate
from pensolve_backends.problem import Problem

# A few dozen roundings: a gradient under this share of the numbers summed in it counts as 0.
NOISE = 4e-15
# An equation holds once its gap is one rounding of its terms.
CLOSED = 1e-16
# Each update of the multipliers shrinks the gaps about this many times, and the Hessian loses as many digits.
STIFFNESS = 1e3
# An equation whose gap shrinks less than SLOW times in an update is made STIFFEN times stiffer.
SLOW, STIFFEN = 5.0, 8.0
# Limits for input on which rounding prevents convergence. The certificate then rejects the result.
MOST_UPDATES, MOST_SWEEPS, MOST_REFINEMENTS = 50, 200, 6


class Starts(NamedTuple):
    """Where the first points start. Each later one starts from the solution before it."""

    x: Floats
    gradient: Floats
    gap: Floats


def solve_exactly(problem: Problem, working: Indices, coef: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """Return the working coefficients and the multipliers at every point, with other coefficients held still.

    `coef` and `gradients` give a start for the first point, or one for each.
    """
    layout, count = problem.layout, len(working)
    coordinates = np.concatenate([working, problem.size + np.arange(layout.rows)])
    start = layout.extended(coef)
    gaps = np.zeros((len(coef), layout.rows))
    if layout.coupling is None:
        columns = np.zeros(count + 1, np.int64), np.empty(0, np.int64), np.empty(0)
    else:
        rows = start[:, problem.size :].copy()
        settle(layout.pieces, start, np.zeros(len(start)))
        start[:, : problem.size], gaps = coef, rows - start[:, problem.size :]
        equations = sp.hstack([layout.coupling[:, working], -sp.eye_array(layout.rows)], format="csc")
        columns = equations.indptr.astype(np.int64), equations.indices.astype(np.int64), equations.data
    model = Model(problem.loss.hessian(coef[0], working), layout.pieces, coordinates, *columns)

    size = len(coordinates)
    state = State(np.empty(size), np.empty(count), *np.zeros((3, layout.rows)))
    members = np.zeros(1, np.int64), np.empty(size, np.int64), np.zeros(size, np.bool_)
    # Only the rows of the factor that come into use are ever touched, and so only they take up memory.
    slope, curvature, below, above = np.zeros((4, size))
    face = Face(*members, np.empty((size, size)), slope, curvature, below, above, np.empty((5, size)))
    starts = Starts(start.take(coordinates, axis=1), gradients.take(working, axis=1), np.ascontiguousarray(gaps))
    solutions, multipliers = np.empty((problem.points, count)), np.empty((problem.points, layout.rows))
    _follow_path(model, state, face, starts, np.empty((2, layout.rows)), solutions, multipliers)
    return solutions, multipliers


@kernel
def _follow_path(
    model: Model, state: State, face: Face, starts: Starts, scratch: Floats, solutions: Floats, multipliers: Floats
) -> None:
    for point in range(len(solutions)):
        if point < len(starts.x):
            _copy(starts.x[point], state.x)
            _copy(starts.gradient[point], state.gradient)
            _copy(starts.gap[point], state.gap)
        _choose_stiffness(model, state, face, point, scratch[0], scratch[1])
        for _ in range(MOST_UPDATES):
            _minimize(model, state, face, point)
            if _update_multipliers(model, state, face, scratch[0], scratch[1]):
                break
        _copy(state.x, solutions[point])
        _copy(state.multipliers, multipliers[point])


@subroutine
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@subroutine
def _minimize(model: Model, state: State, face: Face, point: int) -> None:
    refinements = 0
    for _ in range(MOST_SWEEPS):
        noise = NOISE
        for j in range(len(state.gradient)):
            noise += NOISE * abs(state.x[j])
        solve_face(model, state, face, point, noise)
        moved, exact = _sweep(model, state, face, point, noise)
        refinements += not moved
        if not moved and (exact or refinements == MOST_REFINEMENTS):
            return


@subroutine
def _sweep(model: Model, state: State, face: Face, point: int, noise: float) -> tuple[bool, bool]:
    """Minimize along each coordinate off the face. Return whether any moved, and whether the face is solved."""
    moved, exact = False, True
    for j in range(len(state.x)):
        x = state.x[j]
        penalty = around(model.pieces, point, model.coordinates[j], x)
        gradient, size = force(model, state, j)
        if pull(penalty, gradient) <= noise + NOISE * (size + penalty.left_curvature * abs(x)):
            continue
        if face.curvature[j] >= 0 and not penalty.on_corner:
            exact = False
            continue
        state.x[j] = minimize(model.pieces, point, model.coordinates[j], x, gradient, own_curvature(model, state, j))
        account(model, state, j, state.x[j] - x)
        moved |= state.x[j] != x
    return moved, exact


@subroutine
def _choose_stiffness(model: Model, state: State, face: Face, point: int, give: Floats, last_gap: Floats) -> None:
    """Make each equation STIFFNESS times stiffer than the coefficients in it are together."""
    for row in range(len(state.gap)):
        give[row], last_gap[row] = 0.0, np.inf
    for j in range(len(state.gradient)):
        for at in range(model.column_start[j], model.column_start[j + 1]):
            penalty = around(model.pieces, point, model.coordinates[j], state.x[j])
            give[model.row[at]] += model.entry[at] ** 2 / (1 + penalty.left_curvature)
    for row in range(len(state.gap)):
        stiffness = STIFFNESS / (give[row] or 1.0)
        if stiffness != state.stiffness[row]:
            state.stiffness[row] = stiffness
            truncate(face, 0)


@subroutine
def _update_multipliers(model: Model, state: State, face: Face, sizes: Floats, last_gap: Floats) -> bool:
    """Take one step of the method of multipliers. Return whether every equation already holds."""
    for row in range(len(state.gap)):
        sizes[row] = 0.0
    for j in range(len(state.x)):
        for at in range(model.column_start[j], model.column_start[j + 1]):
            sizes[model.row[at]] += abs(model.entry[at] * state.x[j])
    closed = True
    for row in range(len(state.gap)):
        gap = abs(state.gap[row])
        state.multipliers[row] += state.stiffness[row] * state.gap[row]
        if gap > CLOSED * sizes[row] > 0:
            closed = False
            if SLOW * gap > last_gap[row]:
                state.stiffness[row] *= STIFFEN
                truncate(face, 0)
        else:  # what is left is rounding, which must not be counted twice
            state.gap[row] = 0.0
        last_gap[row] = gap or np.inf
    return closed
