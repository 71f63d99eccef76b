"""The kernel for faces too large to factor: coordinate descent on the columns, for several path points at once.

Each coefficient is given a box: the piece of its penalty that it is on, or is most nearly pulled onto. Sweeps within
the boxes are plain arithmetic, so one pass over a column serves a point in every lane.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.compiled import ZERO, inlined, kernel, merged
from pensolve_backends.coordinate import around, pull
from pensolve_backends.finish.anderson import weigh
from pensolve_backends.layout import Pieces
from pensolve_backends.simd import Lanes, Vector, aligned_zeros, load, store, zero

# Anderson's extrapolation follows this many sweeps.
MEMORY = 4
# The boxes are renewed when the steps have shrunk this many times, or after this many extrapolations.
PROGRESS, MOST_LEAPS = 10.0, 5
# A leap that the objective nearly favours is taken whole, so that it ends exactly on its corners.
NEARLY_WHOLE = 0.9
# A box's vectors, in order. The slope at x is the gradient's change + LINEAR + CURVATURE·x.
VALUE, BELOW, ABOVE, LINEAR, CURVATURE, GIVE = range(BOX := 6)


class Columns(NamedTuple):
    """The stored part of a `Root`, by columns. Dense ones have no `row` numbers.

    A change in the fit is kept as its stored part, followed by two numbers: the multiple of the root's weights u to
    be taken from it, and its product with u. `along` is each whole column's product with u, and `weight` is u·u.
    """

    start: Indices
    row: NDArray[np.uint32]
    value: Floats
    centre: Floats
    along: Floats
    weight: float
    diagonal: Floats
    coordinates: Indices


class State(NamedTuple):
    """The coefficients, the gradient at their origin, the change in the fit since, and the errors allowed.

    Like the workspace's arrays, these have the lanes for their last axis.
    """

    x: Floats
    first_gradient: Floats
    change: Floats
    allowed: Floats

    @staticmethod
    def of(height: int, size: int, lanes: int) -> "State":
        return State(*(aligned_zeros(length, lanes) for length in (size, size, height + 2, size)))


class Workspace(NamedTuple):
    """The columns that move, and their boxes; their values before and after each sweep; and room for a leap."""

    moving: Indices
    gram: Floats
    boxes: Floats
    trail: Floats
    leap: Floats
    products: Floats
    shares: Floats

    @staticmethod
    def of(height: int, size: int, lanes: int) -> "Workspace":
        shapes = (size, BOX), (MEMORY + 1, size), (height + 2,), (MEMORY, MEMORY), (MEMORY,)
        vectors = (aligned_zeros(*shape, lanes) for shape in shapes)
        return Workspace(np.empty(size, np.int64), np.empty((MEMORY + 1, MEMORY)), *vectors)


@inlined
def _product(columns: Columns, j: int, change: Floats, lanes: Lanes) -> Vector:
    """Return column j's product with a change in the fit."""
    first, last, height = np.uint64(columns.start[j]), np.uint64(columns.start[j + 1]), len(change) - 2
    total = zero(lanes)
    if len(columns.row):
        for cell in range(first, last):
            total = total + load(change, columns.row[cell], lanes) * columns.value[cell]
    else:
        for cell in range(first, last):
            total = total + load(change, cell - first, lanes) * columns.value[cell]
    total = total - load(change, height, lanes) * (columns.along[j] + columns.centre[j] * columns.weight)
    return total - load(change, height + 1, lanes) * columns.centre[j]


@inlined
def _add(array: Floats, slot: int | np.uint64, vector: Vector, lanes: Lanes) -> None:
    store(array, slot, load(array, slot, lanes) + vector)


@inlined
def _step(columns: Columns, j: int, step: Vector, change: Floats, lanes: Lanes) -> None:
    first, last, height = np.uint64(columns.start[j]), np.uint64(columns.start[j + 1]), len(change) - 2
    _add(change, height, step * columns.centre[j], lanes)
    _add(change, height + 1, step * columns.along[j], lanes)
    if len(columns.row):
        for cell in range(first, last):
            _add(change, columns.row[cell], step * columns.value[cell], lanes)
    else:
        for cell in range(first, last):
            _add(change, cell - first, step * columns.value[cell], lanes)


@kernel
def refit(columns: Columns, lanes: Lanes, steps: Floats, change: Floats) -> None:
    """Add the effect of some steps in every coefficient to a change in the fit."""
    for j in range(len(steps)):
        _step(columns, j, load(steps, j, lanes), change, lanes)


@kernel
def descend(columns: Columns, pieces: Pieces, points: Lanes, state: State, rounds: int, work: Workspace) -> bool:
    """Improve coefficients that are within their domains. Return whether every error is now allowed."""
    for _ in range(rounds):
        count, error = _review(columns, pieces, points, state, work)
        if not error > 1:
            return True
        enough = 0.0
        for _ in range(MOST_LEAPS):
            for sweep in range(MEMORY):
                _sweep(columns, count, state.change, work, sweep, points)
            first, last = _extrapolate(count, work, points)
            _leap(columns, count, state.change, work, points)
            enough = enough or first / min(2 * error, PROGRESS) ** 2
            if last <= enough:
                break
        for slot in range(count):
            store(state.x, work.moving[slot], load(work.boxes, BOX * slot + VALUE, points))
    return False


@merged
def _review(columns: Columns, pieces: Pieces, points: Lanes, state: State, work: Workspace) -> tuple[int, float]:
    """Give a box to each coefficient that may move. Return their count, and the worst error over its allowance."""
    count, worst, changes = ZERO, 0.0, work.shares[0]
    for j in range(len(state.x)):
        store(changes, ZERO, _product(columns, j, state.change, points))
        moves, box, diagonal = False, work.boxes[count], columns.diagonal[j]
        for lane, point in enumerate(points):
            x, gradient = state.x[j, lane], state.first_gradient[j, lane] + changes[lane]
            penalty = around(pieces, point, columns.coordinates[j], x)
            error = pull(penalty, gradient)
            worst, moves = max(worst, error / state.allowed[j, lane]), moves or error > 0 or not penalty.on_corner
            below, above, slope, curvature = penalty.below, penalty.above, penalty.left, penalty.left_curvature
            if penalty.on_corner and -gradient - penalty.right > gradient + penalty.left:
                below, slope, curvature = x, penalty.right, penalty.right_curvature
            elif penalty.on_corner:
                above = x
            if not abs(slope) < np.inf:
                below, above, slope = x, x, 0.0
            if diagonal + curvature <= 0:  # a concave piece lies under its tangent
                curvature = 0.0
            box[VALUE, lane], box[BELOW, lane], box[ABOVE, lane] = x, below, above
            box[LINEAR, lane], box[CURVATURE, lane] = state.first_gradient[j, lane] + slope - curvature * x, curvature
            box[GIVE, lane] = 1 / (diagonal + curvature) if diagonal + curvature > 0 else 0.0
        work.moving[count] = j
        count += moves
    return count, worst


@inlined
def _within(boxes: Floats, slot: int, goal: Vector, lanes: Lanes) -> Vector:
    return min(max(goal, load(boxes, BOX * slot + BELOW, lanes)), load(boxes, BOX * slot + ABOVE, lanes))


@merged
def _sweep(columns: Columns, count: int, change: Floats, work: Workspace, sweep: int, lanes: Lanes) -> None:
    boxes, before, after = work.boxes, work.trail[sweep], work.trail[sweep + 1]
    for slot in range(count):
        j, x = work.moving[slot], load(boxes, BOX * slot + VALUE, lanes)
        slope = load(boxes, BOX * slot + LINEAR, lanes) + load(boxes, BOX * slot + CURVATURE, lanes) * x
        slope = slope + _product(columns, j, change, lanes)
        moved = _within(boxes, slot, x - slope * load(boxes, BOX * slot + GIVE, lanes), lanes)
        _step(columns, j, moved - x, change, lanes)
        store(boxes, BOX * slot + VALUE, moved)
        store(after, slot, moved)
        if not sweep:
            store(before, slot, x)


@merged
def _extrapolate(count: int, work: Workspace, lanes: Lanes) -> tuple[float, float]:
    """Put where the sweeps are heading at the start of the trail. Return the first and last steps' squared lengths."""
    trail, first, last = work.trail, 0.0, 0.0
    for row in range(MEMORY):
        for column in range(row + 1):
            total, a, b, c, d = zero(lanes), trail[row], trail[row + 1], trail[column], trail[column + 1]
            for slot in range(count):
                step = load(b, slot, lanes) - load(a, slot, lanes)
                total = total + step * (load(d, slot, lanes) - load(c, slot, lanes))
            store(work.products[row], column, total)
    for lane in range(len(lanes)):
        first, last = max(first, work.products[0, 0, lane]), max(last, work.products[-1, -1, lane])
        for row in range(MEMORY):
            for column in range(row + 1):
                work.gram[row, column] = work.products[row, column, lane]
        weigh(work.gram, work.gram[MEMORY])
        for row in range(MEMORY):
            work.shares[row, lane] = work.gram[MEMORY, row]
    for slot in range(count):
        goal = latest = load(trail[MEMORY], slot, lanes)
        for row in range(MEMORY - 1):
            goal = goal + load(work.shares, row, lanes) * (load(trail[row + 1], slot, lanes) - latest)
        store(trail[0], slot, _within(work.boxes, slot, goal, lanes))
    return first, last


@merged
def _leap(columns: Columns, count: int, change: Floats, work: Workspace, lanes: Lanes) -> None:
    """Move toward the start of the trail, as far as lowers the objective."""
    boxes, goals, leap, numbers = work.boxes, work.trail[0], work.leap, work.shares
    slope = bend = zero(lanes)
    for row in range(len(leap)):
        store(leap, row, zero(lanes))
    for slot in range(count):
        x, curvature = load(boxes, BOX * slot + VALUE, lanes), load(boxes, BOX * slot + CURVATURE, lanes)
        step = load(goals, slot, lanes) - x
        slope = slope + step * (load(boxes, BOX * slot + LINEAR, lanes) + curvature * x)
        bend = bend + step * step * curvature
        _step(columns, work.moving[slot], step, leap, lanes)
    store(numbers, ZERO, slope + _inner(change, leap, columns.weight, lanes))
    store(numbers, ZERO + 1, bend + _inner(leap, leap, columns.weight, lanes))
    for lane in range(len(lanes)):
        fall, curve = -numbers[0, lane], numbers[1, lane]
        numbers[0, lane] = 0.0 if not fall > 0 else fall / curve if fall < NEARLY_WHOLE * curve else 1.0
    share = load(numbers, ZERO, lanes)
    for row in range(len(leap)):
        _add(change, row, load(leap, row, lanes) * share, lanes)
    for slot in range(count):
        goal = load(goals, slot, lanes)
        goal = goal + (goal - load(boxes, BOX * slot + VALUE, lanes)) * (share - 1.0)
        store(boxes, BOX * slot + VALUE, _within(boxes, slot, goal, lanes))


@inlined
def _inner(a: Floats, b: Floats, weight: float, lanes: Lanes) -> Vector:
    """Return the product of two changes in the fit."""
    total, height = zero(lanes), len(a) - 2
    for row in range(height):
        total = total + load(a, row, lanes) * load(b, row, lanes)
    shift, along = load(a, height, lanes), load(a, height + 1, lanes)
    return total - load(b, height, lanes) * (along + shift * weight) - shift * load(b, height + 1, lanes)
