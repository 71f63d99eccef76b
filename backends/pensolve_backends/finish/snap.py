"""Move an interior-point answer onto the zeros, corners, ties and constraints that it is only near."""

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.coordinate import Description, settle
from pensolve_backends.finish.ties import close_ties
from pensolve_backends.gap import objective_of
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Convex

# The distances tried, as shares of the largest coefficient or of 1.
REACHES = 10.0 ** np.arange(-4, -14, -1)
# A snap that was right costs nothing, so the objective may rise only by this share of the null loss.
FREE = 1e-12
# How many neighbouring floats are tried for a value that every member of a tie can take.
NEIGHBOURS = 64


def snap(problem: Problem, x: Floats, bound: float) -> Floats:
    """For a problem of one point: return the boldest snap that leaves the gap as it was, or else the best one."""
    raw = objective_of(problem, x[None])[0]
    allowed = FREE * problem.loss.null_loss + (2 * abs(raw - bound) if np.isfinite(raw) else 0)
    tried: list[tuple[float, Floats]] = []
    for reach in REACHES * max(1, np.abs(x).max()):
        snapped = snap_within(problem, x, reach)
        if (gap := objective_of(problem, snapped)[0] - bound) <= allowed:
            return np.asarray(snapped[0])
        tried.append((gap, snapped[0]))
    best = min(gap for gap, _ in tried)
    return next(snapped for gap, snapped in tried if not gap > best + FREE * problem.loss.null_loss)


def snap_within(problem: Problem, x: Floats, reach: float) -> Floats:
    """Return x, as a path of one point, moved onto everything that is within this distance."""
    coef, pieces = x[None].copy(), problem.layout.pieces
    settle(pieces, np.zeros(1, np.int64), np.arange(len(x)), coef, np.array([reach]))
    own = Description.of(pieces, coef)
    free = (own.below < own.above)[0] & (coef[0] != 0)
    for term in problem.norms:
        if isinstance(term, Convex):
            for columns in term.columns:
                _tie_sizes(coef[0], columns[free[columns]], term.scale[free[columns]], reach)
    _meet_equations(problem, coef, free, reach)
    close_ties(problem, coef)
    return coef


def _tie_sizes(x: Floats, columns: Indices, scale: Floats, reach: float) -> None:
    """Give coefficients of nearly one size |scale·x| the same, as sorted norms do."""
    order = np.argsort(np.abs(x[columns]) * scale)
    columns, scale = columns[order], scale[order]
    sizes = np.abs(x[columns]) * scale
    starts = np.flatnonzero(np.append(True, np.diff(sizes) > reach * np.minimum(scale[1:], scale[:-1])))
    if len(starts) >= len(sizes):
        return
    counts = np.diff(starts, append=len(sizes))
    means = np.add.reduceat(sizes / scale**2, starts) / np.add.reduceat(scale**-2, starts)
    near = np.repeat(means + np.spacing(means) * np.arange(NEIGHBOURS)[:, None], counts, axis=1)
    best = np.argmax(np.add.reduceat(1 * (near / scale * scale == near), starts, axis=1), axis=0)
    x[columns] = np.copysign(near[np.repeat(best, counts), np.arange(len(sizes))] / scale, x[columns])


def _meet_equations(problem: Problem, coef: Floats, free: Mask, reach: float) -> None:
    """Take the shortest step that puts coupled rows on their nearby corners, and brings overfull balls back."""
    layout, rows, misses = problem.layout, [], []
    if layout.coupling is not None:
        values = np.ascontiguousarray(coef @ layout.coupling.T)
        corners = values.copy()
        settle(layout.pieces, np.zeros(1, np.int64), layout.places, corners, np.array([reach]))
        piece = Description.of(layout.pieces, corners, layout.places)
        near = np.flatnonzero(piece.below == piece.above)
        rows.append(sp.csr_array(layout.coupling[near]).toarray())
        misses.append((corners - values)[0, near])
    for ball in problem.balls:
        if (measure := ball.measure(coef)) > ball.radius * (1 - reach):
            z, slopes = coef[0, ball.columns] * ball.scale, np.zeros((1, problem.size))
            slopes[0, ball.columns] = ball.power * np.sign(z) * np.abs(z) ** (ball.power - 1) * ball.scale
            rows.append(slopes)
            misses.append(ball.radius - measure)
    if rows and free.any():
        coef[0, free] += np.linalg.lstsq(np.vstack(rows)[:, free], np.concatenate(misses))[0]
