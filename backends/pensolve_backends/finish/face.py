"""The exact solver's state, and Newton's method on a face: the coordinates that are off their corners."""

from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.compiled import ZERO, inlined, merged, subroutine
from pensolve_backends.coordinate import around, nearby_corner
from pensolve_backends.finish import cholesky
from pensolve_backends.layout import Pieces

# Stands for the curvature of a coordinate that cannot join the face.
HELD = -np.inf
# On fewer coordinates, every gradient is worked out, which also shows what rounding left.
CROWDED_FROM = 1000


class Model(NamedTuple):
    """A quadratic over a working set of coefficients, followed by one coordinate for each coupled row.

    `coordinates` gives each one's place in `pieces`. The equations coupling·b − z = 0 are stored by columns,
    and `floor` is as in `Layout`.
    """

    hessian: Floats
    pieces: Pieces
    coordinates: Indices
    floor: Floats
    column_start: Indices
    row: Indices
    entry: Floats


class State(NamedTuple):
    """The equations enter as multipliers·gap + stiffness·gap²/2, an augmented Lagrangian."""

    x: Floats
    gradient: Floats
    gap: Floats
    multipliers: Floats
    stiffness: Floats


class Workspace(NamedTuple):
    """Vectors, each as long as the state, since kernels allocate nothing."""

    spare: Floats
    cosines: Floats
    sines: Floats
    direction: Floats
    descent: Floats
    travelled: Floats
    last_gap: Floats


class Face(NamedTuple):
    """The first `size[0]` of `members`, with the factor of their Hessian.

    Each member has the penalty's slope and curvature, and the ends of the piece that it is on.
    """

    size: Indices
    members: Indices
    is_member: Mask
    lower: Floats
    slope: Floats
    curvature: Floats
    below: Floats
    above: Floats
    work: Workspace


@inlined
def force(model: Model, state: State, j: int) -> tuple[float, float]:
    """Return the gradient of everything but the penalty, and the sum of the sizes of its parts."""
    total = state.gradient[j] if j < len(state.gradient) else 0.0
    size = abs(total)
    for at in range(model.column_start[j], model.column_start[j + 1]):
        row = model.row[at]
        part = model.entry[at] * (state.multipliers[row] + state.stiffness[row] * state.gap[row])
        total, size = total + part, size + abs(part)
    return total, size


@inlined
def own_curvature(model: Model, state: State, j: int) -> float:
    total = model.hessian[j, j] if j < len(state.gradient) else 0.0
    for at in range(model.column_start[j], model.column_start[j + 1]):
        total += state.stiffness[model.row[at]] * model.entry[at] ** 2
    return total


@subroutine
def account(model: Model, state: State, j: int, step: float) -> None:
    """Bring the gradient and the gaps up to date with a step in coordinate j."""
    if j < len(state.gradient):
        cholesky.add_multiple(state.gradient, step, model.hessian[j], len(state.gradient))
    for at in range(model.column_start[j], model.column_start[j + 1]):
        state.gap[model.row[at]] += model.entry[at] * step


@subroutine
def truncate(face: Face, size: int) -> None:
    for slot in range(size, face.size[0]):
        face.is_member[face.members[slot]] = False
    face.size[0] = size


@subroutine
def _release(face: Face, slot: int) -> None:
    cholesky.remove(face.lower, face.size[0], slot, face.work.cosines, face.work.sines)
    face.is_member[face.members[slot]] = False
    face.size[0] -= 1
    for later in range(slot, face.size[0]):
        face.members[later] = face.members[later + 1]


@merged
def solve_face(model: Model, state: State, face: Face, point: int, noise: float) -> None:
    """Minimize over the coordinates that are off their corners.

    One that depends on the others is tried as the last member: Newton's step then runs along the flat (or concave)
    direction until some coordinate meets a corner and leaves. If none does, it waits outside: no row can follow it.
    """
    _review(model, state, face, point)
    candidate, size = ZERO, len(state.x)
    while True:
        old = face.size[0]
        while candidate < size and face.size[0] < old + cholesky.GROUP:
            if not face.is_member[candidate] and face.curvature[candidate] > HELD:
                _admit(model, state, face, candidate)
            candidate += 1
        dependent, magnified = cholesky.extend(face.lower, old, face.size[0], face.work.spare)
        independent = dependent == face.size[0]
        if independent and candidate < size:
            continue
        if independent:
            _newton(model, state, face, noise, magnified)
            return
        candidate = face.members[dependent]
        truncate(face, dependent + 1)
        _newton(model, state, face, noise, magnified)
        unblocked = face.size[0] > dependent
        if face.is_member[candidate]:
            truncate(face, face.size[0] - 1)
        candidate += unblocked  # otherwise it is tried again, on the smaller face


@subroutine
def _review(model: Model, state: State, face: Face, point: int) -> None:
    """Note each coordinate's piece, or that it is held. Release members that have changed."""
    changed = 0
    for j in range(len(state.x)):
        penalty = around(model.pieces, point, model.coordinates[j], state.x[j])
        curvature = penalty.left_curvature
        if penalty.on_corner or not abs(penalty.left) < np.inf or curvature + own_curvature(model, state, j) == 0:
            curvature = HELD
        if face.is_member[j] and curvature != face.curvature[j]:
            face.is_member[j], changed = False, changed + 1
        face.slope[j], face.curvature[j] = penalty.left, curvature
        face.below[j], face.above[j] = penalty.below, penalty.above
    if 8 * changed > face.size[0]:  # factoring anew is cheaper than this many removals
        truncate(face, ZERO)
    for slot in range(face.size[0] - 1, -1, -1):
        if not face.is_member[face.members[slot]]:
            _release(face, slot)


@subroutine
def _admit(model: Model, state: State, face: Face, j: int) -> None:
    """Write coordinate j's row of the Hessian below the factor."""
    last = face.size[0]
    face.members[last], face.is_member[j], face.size[0] = j, True, last + 1
    line, free = face.lower[last], len(state.gradient)
    for slot in range(last + 1):
        line[slot] = model.hessian[j, face.members[slot]] if max(j, face.members[slot]) < free else 0.0
    line[last] += face.curvature[j]
    if model.column_start[j] == model.column_start[j + 1]:
        return
    column = face.work.spare
    for row in range(len(state.gap)):
        column[row] = 0.0
    for at in range(model.column_start[j], model.column_start[j + 1]):
        column[model.row[at]] = state.stiffness[model.row[at]] * model.entry[at]
    for slot in range(last + 1):
        other = face.members[slot]
        for at in range(model.column_start[other], model.column_start[other + 1]):
            line[slot] += column[model.row[at]] * model.entry[at]


@subroutine
def _newton(model: Model, state: State, face: Face, noise: float, magnified: float) -> None:
    """Go to the face's minimizer. A coordinate that meets a corner on the way stays there, and leaves the face."""
    direction, descent, travelled = face.work.direction, face.work.descent, face.work.travelled
    for j in range(len(state.x)):
        travelled[j] = 0.0
        if face.is_member[j]:
            descent[j] = -force(model, state, j)[0] - face.slope[j]
    while True:
        for slot in range(face.size[0]):
            direction[slot] = descent[face.members[slot]]
        if magnified > 1:  # a coordinate that only repeats others goes to its corner, so that it is not tried again
            j = face.members[face.size[0] - 1]
            down, up = face.below[j] - state.x[j], face.above[j] - state.x[j]
            nearest = down if -down < up else up
            away = 2 * nearest if abs(nearest) <= abs(state.x[j]) else 0.0
            cholesky.solve(face.lower, face.size[0], direction, magnified * noise / 4, away)
        else:
            cholesky.solve(face.lower, face.size[0], direction, 0.0, 0.0)
        share, blocker = 1.0, ZERO - 1
        for slot in range(face.size[0]):
            j = face.members[slot]
            room = (face.above[j] if direction[slot] > 0 else face.below[j]) - state.x[j]
            if abs(room) < share * abs(direction[slot]):
                share, blocker = abs(room / direction[slot]), slot
        for slot in range(face.size[0]):
            j = face.members[slot]
            step = share * direction[slot]
            travelled[j] += step
            descent[j] *= 1 - share
            state.x[j] = min(max(state.x[j] + step, face.below[j]), face.above[j])
        if blocker < 0:
            break
        j = face.members[blocker]
        state.x[j] = face.above[j] if direction[blocker] > 0 else face.below[j]
        face.curvature[j] = HELD
        _release(face, blocker)
        if magnified > 1:
            break
    # On a face with most coordinates, the others' gradients cost less to find, and its own are known.
    crowded = magnified == 1 and not len(state.gap) and 2 * face.size[0] > max(len(state.x), CROWDED_FROM)
    for j in range(len(state.x)):
        if face.is_member[j]:  # a minimizer that rounding cannot tell from a corner is that corner
            reach = noise / 2 / (own_curvature(model, state, j) + abs(face.curvature[j]))
            snapped = nearby_corner(face.below[j], face.above[j], state.x[j], reach)
            travelled[j] += snapped - state.x[j]
            state.x[j] = snapped
            face.slope[j] += face.curvature[j] * travelled[j]
        if travelled[j] != 0 and not crowded:
            account(model, state, j, travelled[j])
    for j in range(len(state.x) if crowded else 0):
        if face.is_member[j]:
            state.gradient[j] = -face.slope[j]
        else:
            state.gradient[j] += cholesky.dot(model.hessian[j], travelled, len(state.x))
