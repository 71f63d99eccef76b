"""Coordinate descent on the columns themselves, for faces too large to factor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.compiled import ZERO, inlined, kernel, subroutine
from pensolve_backends.coordinate import Description, around, minimize
from pensolve_backends.finish import allowance
from pensolve_backends.finish.anderson import Trail, extrapolate
from pensolve_backends.finish.cholesky import add_multiple, dot
from pensolve_backends.layout import Pieces
from pensolve_backends.problem import Curved, Problem
from pensolve_backends.threads import checkpoint, for_each, lanes

SWEEPS_PER_EXTRAPOLATION = 6
# Between whole sweeps, only the coefficients that were off by this share of their allowance are visited.
RESTLESS = 0.3
# With this many stored cells, every other point is solved apart, so that two threads can share a path.
SHARED_CELLS = 2**16
# A limit for input on which descent stalls. The certificate then rejects the result.
MOST_ROUNDS = 1000
# Ctrl-C is noticed only between calls of the kernel, so each is given a fraction of a second's work.
CELLS_PER_CALL = 2**23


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
    """The coefficients, the gradient where they started, and the change in the fit since."""

    x: Floats
    first_gradient: Floats
    change: Floats


class Workspace(NamedTuple):
    """The numbers of all columns, and room for those that move, for one more change in the fit, and for a trail."""

    every: Indices
    moving: Indices
    extra: Floats
    trail: Trail


class Sweeps:
    """Implements `Solver`, to `accuracy` × what the certificate allows, for problems without coupled rows.

    `earlier` has the two solutions before the first point, if there are any.
    """

    def __init__(self, problem: Problem, working: Indices, accuracy: float, earlier: Floats | None) -> None:
        self._pieces, self._working, self._accuracy = problem.layout.pieces, working, accuracy
        self._problem, self._earlier = problem, earlier

    def prepare(self, loss: Curved, coef: Floats, columns: Indices, damping: float) -> None:
        root = loss.root(coef, columns, damping)
        matrix, centre, weight = root.matrix, root.centre, float(root.weights @ root.weights)
        self._order = np.arange(len(columns))
        if isinstance(matrix, np.ndarray):
            stored = len(matrix) * np.arange(len(columns) + 1), np.empty(0, np.uint32), matrix.ravel(order="F")
            squares = np.einsum("ij,ij->j", matrix, matrix)
        else:
            # Columns of one length follow each other, so that the processor foresees where each one ends.
            self._order = np.argsort(-np.diff(matrix.indptr), kind="stable")
            matrix, centre = matrix[:, self._order], centre[self._order]
            stored = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data
            squares = matrix.power(2).sum(axis=0)
        along, self._height = root.weights @ matrix - centre * weight, len(root.weights)
        diagonal = squares - centre * (2 * along + centre * weight)
        self._columns = Columns(*stored, centre, along, weight, diagonal, self._working[self._order])

    def allowed(self, points: Indices, x: Floats) -> Floats:
        strength = Description.of(self._pieces, np.zeros((len(points), x.shape[1])), self._working, points).strength
        return allowance.scaled(allowance.by_model_size(self._problem, self._working, strength, x[-1]), self._accuracy)

    def solve(self, points: Indices, x: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        solutions, order = np.empty((len(points), x.shape[1])), self._order
        every, parts = (
            np.arange(len(order)),
            lanes(len(points)) if len(self._columns.value) > SHARED_CELLS else [slice(None)],
        )
        before = (x[0] if self._earlier is None else self._earlier[0])[order]

        def follow(lane: range) -> None:
            trail = Trail.of(SWEEPS_PER_EXTRAPOLATION, len(order))
            work, slope = Workspace(every, every.copy(), np.empty(self._height + 2), trail), x[0, order] - before
            for at in lane:
                if len(x) > 1 or at == lane.start:
                    state = State(x[at % len(x), order], gradients[at % len(x), order], np.zeros_like(work.extra))
                last, stride = state.x.copy(), min(at + 1, lane.step)
                if len(x) == 1:  # a path's start is the solution at the point before, or near enough to try
                    _leap(self._columns, self._pieces, points[at], every, last + stride * slope, state, work.extra)
                self._descend(points[at], state, self.allowed(points[[at]], last[None])[0, order], work)
                solutions[at, order], slope = state.x, (state.x - last) / stride

        for_each(follow, [range(len(points))[part] for part in parts])
        return solutions, np.empty((len(points), 0))

    def _descend(self, point: int, state: State, allowed: Floats, work: Workspace) -> None:
        rounds = max(1, CELLS_PER_CALL // (len(self._columns.value) + 1))
        for _ in range(max(1, MOST_ROUNDS // rounds)):
            checkpoint()
            if _descend(self._columns, self._pieces, point, state, allowed, min(rounds, MOST_ROUNDS), work):
                return


@inlined
def _product(columns: Columns, j: int, change: Floats) -> float:
    """Return column j's product with a change in the fit."""
    first, last = np.uint64(columns.start[j]), np.uint64(columns.start[j + 1])
    total = -change[-2] * (columns.along[j] + columns.centre[j] * columns.weight) - change[-1] * columns.centre[j]
    if not len(columns.row):
        return float(total + dot(columns.value[first:last], change, len(change) - 2))
    stored = 0.0
    for cell in range(first, last):
        stored += columns.value[cell] * change[columns.row[cell]]
    return float(total + stored)


@inlined
def _step(columns: Columns, j: int, step: float, change: Floats) -> None:
    first, last = np.uint64(columns.start[j]), np.uint64(columns.start[j + 1])
    change[-2] += step * columns.centre[j]
    change[-1] += step * columns.along[j]
    if not len(columns.row):
        add_multiple(change, step, columns.value[first:last], len(change) - 2)
        return
    for cell in range(first, last):
        change[columns.row[cell]] += step * columns.value[cell]


@inlined
def _inner(a: Floats, b: Floats, weight: float) -> float:
    """Return the product of two changes in the fit."""
    return float(dot(a, b, len(a) - 2) - b[-2] * (a[-1] + a[-2] * weight) - a[-2] * b[-1])


@kernel
def _descend(
    columns: Columns, pieces: Pieces, point: int, state: State, allowed: Floats, rounds: int, work: Workspace
) -> bool:
    """Sweep over everything once, then over what moved, with Anderson's extrapolation. Return whether it is still."""
    x, trail = state.x, work.trail
    for _ in range(rounds):
        if _sweep(columns, pieces, point, work.every, state, allowed, trail.goal):
            return True
        count = ZERO
        for j in work.every:
            work.moving[count] = j
            count += abs(trail.goal[j]) * columns.diagonal[j] > RESTLESS * allowed[j]
        moving, still = work.moving[:count], False
        for sweep in range(len(trail.steps)):
            still = _sweep(columns, pieces, point, moving, state, allowed, trail.steps[sweep])
            if still:
                break
            for slot, j in enumerate(moving):
                trail.results[sweep, slot] = x[j]
        if not still:
            extrapolate(trail, count, count)
            _leap(columns, pieces, point, moving, trail.goal, state, work.extra)
    return False


@subroutine
def _sweep(
    columns: Columns, pieces: Pieces, point: int, order: Indices, state: State, allowed: Floats, steps: Floats
) -> bool:
    """Minimize along each coordinate in turn, noting its step. Return whether all were within their allowances."""
    still, x = True, state.x
    for slot, j in enumerate(order):
        gradient, diagonal = state.first_gradient[j] + _product(columns, j, state.change), columns.diagonal[j]
        best = minimize(pieces, point, columns.coordinates[j], x[j], gradient, diagonal)
        steps[slot] = best - x[j]
        if best != x[j]:
            if still:
                curvature = diagonal + abs(around(pieces, point, columns.coordinates[j], best).left_curvature)
                still = abs(best - x[j]) * curvature <= allowed[j]
            _step(columns, j, best - x[j], state.change)
            x[j] = best
    return still


@kernel
def _leap(columns: Columns, pieces: Pieces, point: int, at: Indices, goal: Floats, state: State, extra: Floats) -> None:
    """Move some coordinates toward a guess, each no further than its next corner, if that lowers the objective."""
    for i in range(len(extra)):
        extra[i] = 0.0
    rise, x = 0.0, state.x
    for slot, j in enumerate(at):
        penalty = around(pieces, point, columns.coordinates[j], x[j])
        goal[slot] = x[j] if penalty.on_corner else min(max(goal[slot], penalty.below), penalty.above)
        step = goal[slot] - x[j]
        if step != 0:
            rise += step * (state.first_gradient[j] + penalty.left + penalty.left_curvature * step / 2)
            _step(columns, j, step, extra)
    if rise + _inner(state.change, extra, columns.weight) + _inner(extra, extra, columns.weight) / 2 < 0:
        add_multiple(state.change, 1.0, extra, len(extra))
        for slot, j in enumerate(at):
            x[j] = goal[slot]
