"""Minimize a quadratic model and the terms over a working set whose face is too large to factor."""

from contextlib import suppress

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.coordinate import confine, l1_strengths, settle
from pensolve_backends.finish import allowance
from pensolve_backends.finish.column_descent import Columns, State, Workspace, descend, refit
from pensolve_backends.finish.exact import Exact
from pensolve_backends.problem import Curved, Problem
from pensolve_backends.threads import CELLS_PER_CALL, blocks, checkpoint, follow_in_turns

# Sparse sweeps wait for memory, so this many points cost little more than one. With more, the last would
# start so far from its solution that it held the others up.
TOGETHER = 4
# With this many stored cells, every other point is solved apart, so that two threads can share a path.
SHARED_CELLS = 2**15
# A limit for input on which descent stalls. The certificate then rejects the result.
MOST_ROUNDS = 400
# Sweeps crawl where columns correlate. So they get as long at one point as it would take to factor the face, and then
# the exact solver takes over. A round takes about this many of a factorization's multiplications for each cell.
ROUND_COST, FEWEST_ROUNDS = 60, 12
# The largest working sets that are handed over. A sparse face is often singular, which the exact solver is slow on.
LARGEST_DENSE, LARGEST_SPARSE = 4000, 1000


class _Crawling(Exception):
    """Factoring would have been faster."""


class Sweeps:
    """Implements `Solver`, to `accuracy` × what the certificate allows, for problems without coupled rows.

    `earlier` has the two solutions before the first point, if any, where one call solves the points outright.
    The kernel has its own `_order`.
    """

    def __init__(self, problem: Problem, working: Indices, accuracy: float, earlier: Floats | None) -> None:
        self._pieces, self._working, self._accuracy = problem.layout.pieces, working, accuracy
        self._problem, self._earlier = problem, earlier
        self._exact: Exact | None = None

    def prepare(self, loss: Curved, coef: Floats, columns: Indices, damping: float) -> None:
        self._model = loss, coef, columns, damping
        if self._exact:
            self._exact.prepare(*self._model)
            return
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
        return self._allowed(points, self._working, x[-1])

    def solve(self, points: Indices, x: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        if self._exact is None:
            with suppress(_Crawling):
                return self._sweep(points, x, gradients), np.empty((len(points), 0))
            self._exact = Exact(self._problem, self._working)
            self._exact.prepare(*self._model)
        return self._exact.solve(points, x, gradients)

    def _sweep(self, points: Indices, x: Floats, gradients: Floats) -> Floats:
        x, gradients, is_large = x[:, self._order], gradients[:, self._order], len(self._columns.value) > SHARED_CELLS
        solutions = np.empty((len(points), x.shape[1]))

        def follow(turns: Indices, given: slice) -> None:
            solutions[turns[:, None], self._order] = self._follow(points[turns], turns, x[given], gradients[given])

        follow_in_turns(follow, len(points), len(x), apart=is_large and self._problem.is_convex)
        return solutions

    def _allowed(self, points: Indices, working: Indices, x: Floats) -> Floats:
        strength = l1_strengths(self._pieces, points, working)
        return allowance.scaled(allowance.by_model_size(self._problem, working, strength, x), self._accuracy)

    def _follow(self, points: Indices, turns: Indices, x: Floats, gradients: Floats) -> Floats:
        """Solve a few points at a time: from their own starts, or else from a line through the last two solutions."""
        coordinates, solutions = self._columns.coordinates, np.empty((len(points), x.shape[1]))
        width = TOGETHER if len(self._columns.row) and self._problem.is_convex and self._problem.points > 1 else 1
        state, work = State.of(self._height, x.shape[1], width), Workspace.of(self._height, x.shape[1], width)
        known = [(-2, x[0] if self._earlier is None else self._earlier[0, self._order]), (-1, x[0])]
        for part in blocks(len(points), width):
            at = np.minimum(part.start + np.arange(width), part.stop - 1)  # spare lanes repeat the last point
            origin = at % len(x)
            starts = x[origin]
            if len(x) == 1:
                (earlier_turn, earlier), (turn, latest) = known[-2:]
                starts = latest + np.outer((turns[at] - turn) / (turn - earlier_turn), latest - earlier)
                confine(self._pieces, points[at], coordinates, latest[None].copy(), starts)
            settle(self._pieces, points[at], coordinates, starts, np.zeros(width))
            state.x[:], state.first_gradient[:], state.change[:] = starts.T, gradients[origin].T, 0
            state.allowed[:] = self._allowed(points[at], coordinates, starts[0]).T
            checkpoint()
            self._descend(tuple(points[at].tolist()), state, x[origin], work)
            solutions[at] = state.x.T
            known += zip(turns[part].tolist(), solutions[part], strict=True)
        return solutions

    def _descend(self, points: tuple[int, ...], state: State, origins: Floats, work: Workspace) -> None:
        refit(self._columns, points, np.ascontiguousarray(state.x - origins.T), state.change)
        cells, largest = len(self._columns.value) + 1, LARGEST_SPARSE if len(self._columns.row) else LARGEST_DENSE
        rounds, done = min(max(1, CELLS_PER_CALL // cells), FEWEST_ROUNDS), 0
        while done < MOST_ROUNDS and not descend(self._columns, self._pieces, points, state, rounds, work):
            checkpoint()
            done, factor_cost = done + rounds, np.count_nonzero(state.x[:, -1]) ** 3 / 6
            if len(state.x) <= largest and done >= max(factor_cost / (ROUND_COST * cells), FEWEST_ROUNDS):
                raise _Crawling
