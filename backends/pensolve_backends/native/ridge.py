"""A whole ridge path from one factorization."""

import numpy as np
import scipy.linalg

from pensolve_backends.arrays import Floats
from pensolve_backends.certificate import LEAST_CURVATURE
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Separable

# An eigendecomposition costs as much as this many Cholesky factors, and takes minutes past this side.
FEWEST_POINTS = 8
LARGEST_SIDE = 5000
# Eigenvalues under this share of the largest are rounding.
FLAT = 1e-13


def ridge_path(problem: Problem) -> Floats | None:
    """Solve every point; or return None if the problem is not a ridge, or one factorization would not pay."""
    loss = problem.loss
    if not isinstance(loss, SquaredLoss) or (ridge := as_ridge(problem)) is None:
        return None
    strength, weight, target = ridge
    if loss.moments is None and len(loss.target) < problem.size:
        fits = len(loss.target) <= LARGEST_SIDE and np.sum(weight == 0) <= LARGEST_SIDE
        return target + _through_rows(loss, strength, weight, target) if fits else None
    if problem.points >= FEWEST_POINTS and problem.size <= LARGEST_SIDE:
        return target + _through_features(loss, strength, weight, target)
    return None


def left_out_residuals(problem: Problem) -> Floats | None:
    """Return each row's residual in the user's units when it is left out, points × rows; or None if not a ridge.

    Rows must weigh the same. The other rows then share the whole weight, which weakens the penalty by (n − 1)/n.
    """
    loss = problem.loss
    if not (isinstance(loss, SquaredLoss) and loss.rows) or (ridge := as_ridge(problem)) is None:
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


def as_ridge(problem: Problem) -> tuple[Floats, Floats, Floats] | None:
    """Return the strengths, weights and targets that write the terms as strength·Σ weight·(b − target)²/2."""
    terms = [term for term in problem.terms if isinstance(term, Separable)]
    if not terms or len(terms) < len(problem.terms):
        return None
    if not all(term.table.is_quadratic and not term.table.slope.any() for term in terms):
        return None
    strength = terms[0].table.curvature[:, 0]
    if not strength.any():
        return None
    weight, pulled = np.zeros((2, problem.size))
    for term in terms:
        ratio = term.table.curvature.max() / strength.max()
        if not np.allclose(term.table.curvature[:, 0], ratio * strength, rtol=1e-14, atol=0):
            return None
        share = ratio * term.weight * term.scale**2
        weight[term.columns] += share
        pulled[term.columns] += share * term.target
    return strength, weight, pulled / np.where(weight, weight, 1)


def _through_features(loss: SquaredLoss, strength: Floats, weight: Floats, target: Floats) -> Floats:
    """Diagonalize the penalty against the whole Hessian at a middle strength, which columns' scales cannot upset."""
    live, steps = np.flatnonzero(loss.diagonal), np.zeros((len(strength), len(target)))
    middle = np.exp(np.log(strength[strength > 0]).mean())
    hessian, penalty = loss.hessian(target, live), middle * weight[live]
    guard = LEAST_CURVATURE * len(live) * hessian.diagonal()
    shares, basis = scipy.linalg.eigh(np.diag(penalty), hessian + np.diag(penalty + guard))
    curvatures = 1 + np.outer(strength / middle - 1, shares)
    curvatures[curvatures < FLAT * len(live)] = np.inf
    gradients = loss.evaluate(target[None])[1][:, live]
    for _ in range(2):  # the second pass wins back the digits lost far from the middle
        errors = gradients + steps[:, live] @ hessian + np.outer(strength, weight[live]) * steps[:, live]
        steps[:, live] -= (errors @ basis / curvatures) @ basis.T
    return steps


def _through_rows(loss: SquaredLoss, strength: Floats, weight: Floats, target: Floats) -> Floats:
    """With more features than rows, diagonalize the rows' kernel, off the span of the unpenalized columns."""
    design, residual = loss.design, loss.residuals(target[None])[0]
    give = np.divide(1, weight, out=np.zeros_like(weight), where=(weight > 0) & (loss.diagonal > 0))
    free = np.flatnonzero((weight == 0) & (loss.diagonal > 0))
    columns = design.explicit(free).dense()
    inverse = np.linalg.pinv(columns, rtol=FLAT)
    kernel = design.kernel(give)
    projected = kernel - columns @ (inverse @ kernel)
    curvatures, basis = np.linalg.eigh(projected - (projected @ inverse.T) @ columns.T)
    curvatures[curvatures <= FLAT * curvatures.max()] = np.inf
    duals = (residual @ basis / (curvatures + strength[:, None])) @ basis.T
    steps = design.transpose_times(duals)
    steps *= give
    steps[:, free] = (residual - duals @ kernel) @ inverse.T
    return steps
