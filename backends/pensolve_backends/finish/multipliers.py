"""Find the multipliers that suit given coefficients best, where a solver's own have lost their last digits."""

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats
from pensolve_backends.conditions import describe_rows
from pensolve_backends.coordinate import Description
from pensolve_backends.decrement import LARGEST_FACE
from pensolve_backends.problem import Duals, Problem

# An error along a flat direction must be a few thousand times smaller than one along a curved direction.
FLATNESS = 1e-7
# Each solve leaves a share of the error, which the next takes up.
ROUNDS = 3


@np.errstate(all="ignore")
def rebalance(problem: Problem, coef: Floats, duals: Duals) -> Duals:
    """For a problem of one point: move the rows' multipliers, within their ranges, to leave the least error."""
    from scipy.optimize import lsq_linear

    layout = problem.priced(duals.balls).layout
    if layout.coupling is None or problem.size + layout.rows > LARGEST_FACE:
        return duals
    # A coefficient's own slope is one more multiplier, on a row of the identity.
    own, rows = Description.of(layout.pieces, coef), describe_rows(layout, layout.coupling, coef)
    matrix = np.vstack([np.eye(problem.size), sp.csr_array(layout.coupling).toarray()])
    lower, upper = np.append(own.left, rows.left), np.append(own.right, rows.right)
    gradient = problem.loss.evaluate(coef)[1][0]
    hessian = problem.loss.hessian(coef[0], np.arange(problem.size))
    slopes = np.clip(np.append(-gradient - duals.rows @ layout.coupling, duals.rows), lower, upper)
    if not (np.isfinite(slopes).all() and np.isfinite(hessian).all() and (free := lower < upper).any()):
        return duals
    curvatures, directions = np.linalg.eigh(hessian)
    metric = directions / np.sqrt(np.clip(curvatures, FLATNESS, 1))
    effects = matrix[free] @ metric
    for _ in range(ROUNDS):
        errors = (gradient + slopes @ matrix) @ metric
        size = np.abs(errors).max() or 1.0
        room = (lower - slopes)[free] / size, (upper - slopes)[free] / size
        slopes[free] += size * lsq_linear(effects.T, -errors / size, room, method="bvls").x
    return Duals(slopes[None, problem.size :], duals.balls)
