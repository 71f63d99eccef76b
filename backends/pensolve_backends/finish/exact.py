"""Minimize a quadratic model and the terms over a working set, to the last digits."""

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.coordinate import Description, pulls_of, settle
from pensolve_backends.decrement import LEAST_CURVATURE
from pensolve_backends.finish import allowance
from pensolve_backends.finish.active_set import NOISE, Starts, follow_path
from pensolve_backends.finish.face import Face, Model, State, Workspace
from pensolve_backends.layout import Coupling
from pensolve_backends.problem import Curved, Problem
from pensolve_backends.threads import CELLS_PER_CALL, blocks, checkpoint, follow_in_turns
from pensolve_backends.tolerances import OBJECTIVE_TOLERANCE

# Two square matrices of this side take 1.6 GB.
LARGEST_WORKING_SET = 10_000
# Each coupled row is one more coordinate to factor, so past this many, only those near a corner are kept.
FEW_ROWS = 128
# A row that starts this near a corner starts on it. The solver frees it again if that was wrong.
NEAR_ROW_CORNER = 1e-7
# A gradient left this large means that the rows kept did not bound the problem.
STRANDED = 1e-9
# A penalty's own curvature bounds the objective far sooner than the conditions are met, so it earns only this much.
RIDGE_SLACK = 100.0
# The bound sums the squares of all errors, and the worst of many is about this many times their root mean square.
WORST_TO_TYPICAL = 3.0
# Under a faint L1 strength, the loss is flat at the solution, so errors are kept to this share of what is promised.
FAINT = 1e-3
# Near the top of a path, coefficients are far smaller than λ, and errors are kept to this share of them.
SMALL_MODEL = 2e-5
# A second thread is worth waking from the first size, and its own factor worth the memory up to the second.
SHARED_FROM, SHARED_UP_TO = 400, 4000


class TooLarge(Exception):
    """More than LARGEST_WORKING_SET coordinates would have to be factored."""


def model_hessian(loss: Curved, coef: Floats, columns: Indices, damping: Floats) -> Floats:
    hessian = loss.hessian(coef, columns)
    if damping.any():
        hessian = hessian.copy()
        hessian.flat[:: len(hessian) + 1] += damping
    return hessian


class Exact:
    """Implements `Solver`. With coupled rows, every coefficient outside the working set must be 0.

    Newton's method on a costly loss may stop at `accuracy` × what the certificate allows.
    """

    def __init__(self, problem: Problem, working: Indices, accuracy: float = 0) -> None:
        self._accuracy = accuracy if problem.loss.is_costly and not problem.layout.rows else 0
        self._problem, self._pieces, self._working = problem, problem.layout.pieces, working
        coupling = problem.layout.coupling
        self._coupling = coupling if coupling is None or len(working) == problem.size else coupling[:, working]
        self._places = problem.layout.places

    def prepare(self, loss: Curved, coef: Floats, columns: Indices, damping: float) -> None:
        self.hessian = model_hessian(loss, coef, columns, damping * self._problem.loss.diagonal[self._working])

    def allowed(self, points: Indices, x: Floats) -> Floats:
        """What lets the certificate bound the objective without a Hessian, if rounding allows it."""
        penalty = Description.of(self._pieces, x, self._working, points)
        strength = penalty.strength
        if self._accuracy and self._problem.loss.shape[1] > 1:  # a shift across outputs is flat, so no Hessian helps
            needed = allowance.by_first_order(self._problem, self._working, strength, x[-1])
            return allowance.scaled(needed, self._accuracy)
        if self._accuracy:
            promised = allowance.by_conditions(self._problem, self._working, strength)
            return allowance.scaled(
                np.clip(SMALL_MODEL * np.abs(x).max(axis=1, keepdims=True), promised / 100, promised), self._accuracy
            )
        typical = np.sqrt(OBJECTIVE_TOLERANCE * self._problem.loss.null_loss * LEAST_CURVATURE / x.shape[1])
        enough = typical * min(max(np.sqrt(x.shape[1]) / WORST_TO_TYPICAL, 1), WORST_TO_TYPICAL)
        curvature = np.maximum(penalty.curvature, 0)
        magnitude = 1 + np.abs(x).sum(axis=1, keepdims=True) + curvature * np.abs(x)
        allowed = enough * np.sqrt(1 + curvature / LEAST_CURVATURE).clip(max=RIDGE_SLACK)
        allowed = np.minimum(allowed, FAINT * allowance.by_conditions(self._problem, self._working, strength))
        return np.asarray(np.maximum(allowed, 8 * NOISE * magnitude))

    def solve(self, points: Indices, x: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        if self._coupling is None or len(self._places) <= FEW_ROWS:
            return self._solve(points, x, gradients, self._coupling, self._places)
        solutions, multipliers = np.empty((len(points), x.shape[1])), np.empty((len(points), len(self._places)))
        for at in range(len(points)):
            start = x[[at]] if at < len(x) else solutions[[at - 1]]
            origin = min(at, len(x) - 1)
            gradient = gradients[[origin]] + (start - x[[origin]]) @ self.hessian
            solutions[[at]], multipliers[[at]] = self._solve_screened(points[[at]], start, gradient)
        return solutions, multipliers

    def _solve_screened(self, point: Indices, x: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """Solve with only the rows near a corner. One that stays on a straight piece has its slope for a multiplier."""
        assert self._coupling is not None
        values = x @ self._coupling.T
        rows = Description.of(self._pieces, values, self._places, point)
        room = np.minimum(values - rows.below, rows.above - values)[0]
        room[(rows.curvature[0] > 0) | ~rows.feasible[0]] = 0
        count = np.sum(room == 0) + np.count_nonzero(x) + FEW_ROWS // 4
        while len(self._working) + min(count, len(room)) <= LARGEST_WORKING_SET:
            near = np.sort(np.argsort(room, kind="stable")[:count])
            multipliers = rows.left.copy()
            multipliers[:, near] = 0
            pushed = gradient + multipliers @ self._coupling
            found, multipliers[:, near] = self._solve(point, x, pushed, self._coupling[near], self._places[near])
            values = found @ self._coupling.T
            crossed = ~((rows.below <= values) & (values <= rows.above))[0]
            crossed[near] = False
            balance = gradient + (found - x) @ self.hessian + multipliers @ self._coupling
            own = Description.of(self._pieces, found, self._working, point)
            stranded = pulls_of(own.left, own.right, balance).max() > STRANDED
            if count >= len(room) or not (crossed.any() or stranded):
                return found, multipliers
            count *= 2
        raise TooLarge

    def _solve(
        self, points: Indices, x: Floats, gradients: Floats, coupling: Coupling | None, places: Indices
    ) -> tuple[Floats, Floats]:
        count, rows, gaps = len(self._working), len(places), np.empty((len(x), 0))
        floor = self._problem.layout.floor[places - self._problem.size]
        columns = np.zeros(count + 1, np.int64), np.empty(0, np.int64), np.empty(0)
        if coupling is not None:
            values = np.ascontiguousarray(x @ coupling.T)
            inside = values.copy()
            settle(self._pieces, points[: len(x)], places, inside, np.full(len(x), NEAR_ROW_CORNER))
            x, gaps, by_column = np.hstack([x, inside]), values - inside, sp.csc_array(coupling)
            columns = (
                np.append(by_column.indptr, by_column.nnz + 1 + np.arange(rows)),
                np.append(by_column.indices, np.arange(rows)),
                np.append(by_column.data, -np.ones(rows)),
            )
        model = Model(self.hessian, self._pieces, np.concatenate([self._working, places]), floor, *columns)
        solutions, multipliers = np.empty((len(points), count)), np.empty((len(points), rows))

        def follow(turns: Indices, given: slice) -> None:
            starts = Starts(points[turns], *(np.ascontiguousarray(part[given]) for part in (x, gradients, gaps)))
            solutions[turns], multipliers[turns] = _follow(model, starts, rows)

        # Where each point needs its own factor anyway, or has its own start, two threads take every other one.
        apart = SHARED_FROM < count + rows < SHARED_UP_TO and (
            len(x) > 1 or np.ptp(self._pieces.curvature[points], axis=0).any()
        )
        follow_in_turns(follow, len(points), len(x), apart=apart and self._problem.is_convex)
        return solutions, multipliers


def _follow(model: Model, starts: Starts, rows: int) -> tuple[Floats, Floats]:
    points, size = len(starts.points), len(model.coordinates)
    state = State(np.empty(size), np.empty(size - rows), *np.zeros((3, rows)))
    members = np.zeros(1, np.int64), np.empty(size, np.int64), np.zeros(size, np.bool_)
    slope, curvature, below, above = np.zeros((4, size))
    work = Workspace(*np.empty((len(Workspace._fields), size)))
    # Only the rows of the factor that come into use are ever touched, and so only they take up memory.
    face = Face(*members, np.empty((size, size)), slope, curvature, below, above, work)
    solutions, multipliers = np.empty((points, size - rows)), np.empty((points, rows))
    for part in blocks(points, CELLS_PER_CALL // size**2):
        checkpoint()
        follow_path(model, state, face, starts, part.start, solutions[part], multipliers[part] if rows else None)
    return solutions, multipliers
