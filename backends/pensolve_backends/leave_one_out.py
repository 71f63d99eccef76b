"""A ridge's leave-one-out residuals, from one factorization."""

import numpy as np
import scipy.linalg

from pensolve_backends.arrays import Floats
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.problem import Problem
from pensolve_backends.ridge_form import FLAT, LARGEST_SIDE, as_ridge


def left_out_residuals(problem: Problem) -> Floats | None:
    """Return each row's residual in the user's units when it is left out, points × rows; or None if not a ridge.

    Rows must weigh the same. The other rows then share the whole weight, which weakens the penalty by (n − 1)/n.
    """
    loss = problem.loss
    if not (isinstance(loss, SquaredLoss) and loss.rows) or (ridge := as_ridge(problem.terms, problem.size)) is None:
        return None
    (strength, weight, target), rows = ridge, len(loss.target)
    if min(rows, problem.size) > LARGEST_SIDE or (loss.design.is_sparse and rows * problem.size > LARGEST_SIDE**2):
        return None
    design, residual = loss.design.explicit(np.arange(problem.size)).dense(), loss.residuals(target[None])[0]
    free = scipy.linalg.orth(np.column_stack([design[:, weight == 0], loss.design.root_weights * loss.has_intercept]))
    penalized = design[:, weight > 0] / np.sqrt(weight[weight > 0])
    basis, sizes, _ = np.linalg.svd(penalized - free @ (free.T @ penalized), full_matrices=False)
    real = sizes > FLAT * sizes.max()
    if np.sum(sizes > np.sqrt(FLAT) * sizes.max()) < real.sum():  # scales too far apart for one factorization
        return None
    basis, span, weakened = basis[:, real], np.hstack([free, basis[:, real]]), strength[:, None] * (rows - 1) / rows
    left = weakened / (sizes[real] ** 2 + weakened)
    outside = span.shape[1] < rows
    errors = (residual - span @ (span.T @ residual)) * outside + (left * (residual @ basis)) @ basis.T
    untouched = (1 - np.sum(span**2, axis=1)) * outside + left @ (basis**2).T
    if untouched.min() <= np.sqrt(FLAT):  # a row that fits itself alone has no stable formula
        return None
    return np.asarray(errors / untouched * np.sqrt(rows) * loss.units.predictor)
