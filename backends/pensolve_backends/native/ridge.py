"""A whole ridge path from one factorization."""

import numpy as np
import scipy.linalg

from pensolve_backends.arrays import Floats
from pensolve_backends.decrement import LEAST_CURVATURE
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.problem import Problem
from pensolve_backends.ridge_form import FLAT, LARGEST_SIDE, as_ridge

# An eigendecomposition costs as much as this many Cholesky factors.
FEWEST_POINTS = 8


def ridge_path(problem: Problem) -> Floats | None:
    """Solve every point; or return None if the problem is not a ridge, or one factorization would not pay."""
    loss = problem.loss
    if not isinstance(loss, SquaredLoss) or (ridge := as_ridge(problem.terms, problem.size)) is None:
        return None
    strength, weight, target = ridge
    if loss.moments is None and len(loss.target) < problem.size:
        fits = len(loss.target) <= LARGEST_SIDE and np.sum(weight == 0) <= LARGEST_SIDE
        return target + _through_rows(loss, strength, weight, target) if fits else None
    if problem.points >= FEWEST_POINTS and problem.size <= LARGEST_SIDE:
        return target + _through_features(loss, strength, weight, target)
    return None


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
