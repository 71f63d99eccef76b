"""What a Newton step would gain. A small gradient can hide a large gain where columns are nearly equal."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.coordinate import Description, pulls_of
from pensolve_backends.problem import Problem
from pensolve_backends.threads import blocks

# The least curvature that a Gram matrix of unit columns can tell from 0.
LEAST_CURVATURE = 1e-14
# The most coefficients whose Newton decrement is affordable at every point. In a larger model, those with
# an L1 strength answer to the conditions alone.
LARGEST_FACE = 1000
# Neighbouring points share one Hessian, and are split this many ways where that shows too little.
SHARING, SPLIT = 16, 4
# A first guess at the curvature, which only decides how often a bound has to be worked out again.
LIKELY_CURVATURE = 0.01


class Slopes(NamedTuple):
    """Points × some columns: the forces on them, the least subgradients, and what a group at 0 has to spare."""

    forces: Floats
    errors: Floats
    spare: Floats


def decrements(
    problem: Problem, points: Indices, coef: Floats, columns: Indices, slopes: Slopes, enough: Floats
) -> Floats:
    """Return the gain at some points, or a bound on it that is within `enough`. No other columns may come to move."""
    gains = np.empty(len(points))

    def bound(part: slice) -> None:
        own = Slopes(*(field[part] for field in slopes))
        gains[part] = _shared(problem, points[part], coef[part], columns, own, enough[part])
        if (count := part.stop - part.start) > 1:
            for inner in blocks(count, count // SPLIT):
                inner = slice(part.start + inner.start, part.start + inner.stop)
                if not np.all(gains[inner] <= enough[inner]):
                    bound(inner)

    for part in blocks(len(points), SHARING if not problem.groups or problem.loss.holds_hessian else 1):
        bound(part)
    return gains


def _shared(
    problem: Problem, points: Indices, coef: Floats, columns: Indices, slopes: Slopes, enough: Floats
) -> Floats:
    """Bound the gains over the coefficients that can move, and those that such a step could pull off their corners.

    A step that gains g changes a gradient by at most √(2g·diagonal). So a nearly equal column at 0 is not overlooked.
    """
    x, diagonal = coef[:, columns], problem.loss.diagonal[columns]
    penalty = Description.of(problem.layout.pieces, x, columns, points)
    movable, has_l1 = (penalty.left == penalty.right) & (x != 0), penalty.strength > 0
    if groups := problem.groups:
        has_l1 |= groups.l1_strengths(points, problem.size)[:, columns] > 0
    movable |= slopes.errors != 0
    exempt = has_l1 & (movable.sum(axis=1, keepdims=True) > LARGEST_FACE)
    errors, kept = slopes.errors * ~exempt, (movable & ~exempt).any(axis=0)
    margins = np.where(
        exempt, np.inf, np.maximum(slopes.spare - pulls_of(penalty.left, penalty.right, slopes.forces), 0)
    )

    def loosened(gains: Floats) -> Mask:
        return np.asarray((margins**2 < 2 * np.outer(np.minimum(gains, enough), diagonal)).any(axis=0))

    kept |= loosened(np.sum(errors**2, axis=1) / (2 * LIKELY_CURVATURE))
    while True:
        curvature = np.maximum(penalty.curvature[:, kept], 0)
        gains = _on_face(problem, points, coef, columns[kept], errors[:, kept], curvature)
        if not (more := loosened(np.where(gains <= enough, gains, 0)) & ~kept).any():
            return gains
        kept |= more


def _on_face(
    problem: Problem, points: Indices, coef: Floats, columns: Indices, errors: Floats, curvature: Floats
) -> Floats:
    """Bound the gains with a matrix below every point's Hessian. For one point, that is the Hessian itself."""
    if not 0 < len(columns) <= LARGEST_FACE:
        return np.asarray(np.sum(errors**2 / (curvature + LEAST_CURVATURE), axis=1) / 2)
    if len(points) == 1:
        hessian, shares = problem.loss.hessian(coef[0], columns), np.ones(1)
    elif floor := problem.loss.hessian_floor(coef, columns):
        hessian, shares = floor
    else:
        return np.full(len(points), np.inf)
    hessian = hessian + np.diag(curvature.min(axis=0))
    if problem.groups and len(points) == 1:
        hessian += problem.groups.curvature(int(points[0]), coef[0], columns)
    with np.errstate(divide="ignore"):
        return _gains(hessian, errors) / shares


def _gains(hessian: Floats, errors: Floats) -> Floats:
    scale = 1 / np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    hessian, errors = hessian * np.outer(scale, scale), errors * scale
    try:
        factor = np.linalg.cholesky(hessian + LEAST_CURVATURE * np.eye(len(scale)))
        return np.asarray(np.sum(solve_triangular(factor, errors.T, lower=True, check_finite=False) ** 2, axis=0) / 2)
    except np.linalg.LinAlgError:  # rounding has made some flat direction slightly negative
        curvatures, directions = np.linalg.eigh(np.nan_to_num(hessian))
        return np.asarray((errors @ directions) ** 2 @ (1 / np.maximum(curvatures, LEAST_CURVATURE)) / 2)
