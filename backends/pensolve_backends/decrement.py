"""What a Newton step would gain. A small gradient can hide a large gain where columns are nearly equal."""

import numpy as np
from scipy.linalg import solve_triangular

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.coordinate import Description
from pensolve_backends.problem import Problem
from pensolve_backends.threads import blocks

# The least curvature that a Gram matrix of unit columns can tell from 0.
LEAST_CURVATURE = 1e-14
# The most coefficients whose Newton decrement is affordable at every point. In a larger model, those with
# an L1 strength answer to the conditions alone.
LARGEST_FACE = 1000
# Neighbouring points share one Hessian, and are split this many ways where that shows too little.
SHARING, SPLIT = 16, 4


def decrements(problem: Problem, points: Indices, coef: Floats, errors: Floats, enough: Floats) -> Floats:
    """Return the gain at some points, or a bound on it that is within `enough`. `errors` are least subgradients."""
    gains = np.empty(len(points))

    def bound(part: slice) -> None:
        gains[part] = _shared(problem, points[part], coef[part], errors[part])
        if (count := part.stop - part.start) > 1:
            for inner in blocks(count, count // SPLIT):
                inner = slice(part.start + inner.start, part.start + inner.stop)
                if not np.all(gains[inner] <= enough[inner]):
                    bound(inner)

    for part in blocks(len(points), SHARING if not problem.groups or problem.loss.holds_hessian else 1):
        bound(part)
    return gains


def _shared(problem: Problem, points: Indices, coef: Floats, errors: Floats) -> Floats:
    """Bound the gains with a matrix below every point's Hessian. For one point, that is the Hessian itself."""
    columns = np.flatnonzero(coef.any(axis=0) | errors.any(axis=0))
    penalty = Description.of(problem.layout.pieces, coef[:, columns], columns, points)
    movable, has_l1 = penalty.left == penalty.right, penalty.strength > 0
    if groups := problem.groups:
        in_group = groups.l1_strengths(points, problem.size)[:, columns] > 0
        movable, has_l1 = movable & ~(in_group & (coef[:, columns] == 0)), has_l1 | in_group
    movable |= errors[:, columns] != 0
    movable &= ~(has_l1 & (movable.sum(axis=1, keepdims=True) > LARGEST_FACE))
    kept = movable.any(axis=0)
    columns, curvature = columns[kept], np.maximum(penalty.curvature[:, kept], 0)
    errors = errors[:, columns] * movable[:, kept]
    if not 0 < len(columns) <= LARGEST_FACE:
        return np.asarray(np.sum(errors**2 / (curvature + LEAST_CURVATURE), axis=1) / 2)
    if len(points) == 1:
        hessian, shares = problem.loss.hessian(coef[0], columns), np.ones(1)
    elif floor := problem.loss.hessian_floor(coef, columns):
        hessian, shares = floor
    else:
        return np.full(len(points), np.inf)
    hessian = hessian + np.diag(curvature.min(axis=0))
    if groups and len(points) == 1:
        hessian += groups.curvature(int(points[0]), coef[0], columns)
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
