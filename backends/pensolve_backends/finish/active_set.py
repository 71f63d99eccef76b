"""The exact solver's kernel: coordinate descent finds the face, and Newton's method finishes on it."""

from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.compiled import ZERO, kernel, merged, subroutine
from pensolve_backends.coordinate import around, minimize, pull
from pensolve_backends.finish.face import HELD, Face, Model, State, account, force, own_curvature, solve_face, truncate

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

    points: Indices
    x: Floats
    gradient: Floats
    gap: Floats


@kernel
def follow_path(
    model: Model, state: State, face: Face, starts: Starts, first: int, solutions: Floats, multipliers: Floats | None
) -> None:
    """Solve from the `first` point on, as many as `solutions` has room for. The state carries over between calls.

    Without equations, `multipliers` is None, and their code is then not compiled.
    """
    for at in range(first, first + len(solutions)):
        point = starts.points[at]
        if at < len(starts.x):
            _copy(starts.x[at], state.x)
            _copy(starts.gradient[at], state.gradient)
            _copy(starts.gap[at], state.gap)
        if multipliers is not None:
            _choose_stiffness(model, state, face, point)
        for _ in range(MOST_UPDATES):
            _minimize(model, state, face, point)
            if multipliers is None or _update_multipliers(model, state, face):
                break
        _copy(state.x, solutions[at - first])
        if multipliers is not None:
            _copy(state.multipliers, multipliers[at - first])


@subroutine
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@merged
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
        if pull(penalty, gradient) <= noise + NOISE * (size + abs(penalty.left_curvature * x)):
            continue
        if face.curvature[j] > HELD and not penalty.on_corner:
            exact = False
            continue
        state.x[j] = minimize(model.pieces, point, model.coordinates[j], x, gradient, own_curvature(model, state, j))
        account(model, state, j, state.x[j] - x)
        moved |= state.x[j] != x
    return moved, exact


@subroutine
def _choose_stiffness(model: Model, state: State, face: Face, point: int) -> None:
    """Make each equation STIFFNESS times stiffer than the coefficients in it are together."""
    give, last_gap = face.work.spare, face.work.last_gap
    for row in range(len(state.gap)):
        give[row], last_gap[row] = 0.0, np.inf
    for j in range(len(state.gradient)):
        for at in range(model.column_start[j], model.column_start[j + 1]):
            penalty = around(model.pieces, point, model.coordinates[j], state.x[j])
            give[model.row[at]] += model.entry[at] ** 2 / (1 + abs(penalty.left_curvature))
    for row in range(len(state.gap)):
        stiffness = STIFFNESS / (give[row] or 1.0)
        if stiffness != state.stiffness[row]:
            state.stiffness[row] = stiffness
            truncate(face, ZERO)


@subroutine
def _update_multipliers(model: Model, state: State, face: Face) -> bool:
    """Take one step of the method of multipliers. Return whether every equation already holds."""
    sizes, last_gap = face.work.spare, face.work.last_gap
    for row in range(len(state.gap)):
        sizes[row] = model.floor[row]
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
                truncate(face, ZERO)
        else:  # what is left is rounding, which must not be counted twice
            state.gap[row] = 0.0
        last_gap[row] = gap or np.inf
    return closed
