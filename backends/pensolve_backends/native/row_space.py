"""A ridge on more features than rows, for a loss that is not squared: its solution lies in the span of the rows."""

from collections.abc import Callable

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.losses.general import GeneralLoss
from pensolve_backends.problem import Problem
from pensolve_backends.ridge_form import FLAT, LARGEST_SIDE, as_ridge
from pensolve_backends.table import Table
from pensolve_backends.terms import Separable


def row_space_path(problem: Problem, solve: Callable[[Problem], Floats]) -> Floats | None:
    """Solve an equal problem with at most one penalized feature per row; or return None if there is none to gain."""
    loss = problem.loss
    if not isinstance(loss, GeneralLoss) or loss.holds_hessian:
        return None
    if (ridge := as_ridge(problem.terms, problem.size)) is None:
        return None
    (features, outputs), design, (strength, weight, target) = loss.shape, loss.predictor.design, ridge
    weight, rows = weight[: features * outputs : outputs], len(design.root_weights)
    penalized = (weight > 0) & (loss.diagonal[: features * outputs : outputs] > 0)
    if penalized.sum() <= 2 * rows or max(rows, np.sum(weight == 0)) > LARGEST_SIDE or not strength.all():
        return None

    give, free = np.divide(1, weight, out=np.zeros(features), where=penalized), np.flatnonzero(weight == 0)
    curvatures, basis = np.linalg.eigh(design.kernel(give))
    real = curvatures > FLAT * curvatures.max()
    # The coefficient a of the column basis·size stands for b − target = give·Dᵀ(basis·a)·size/curvature.
    basis, curvatures, size = basis[:, real], curvatures[real], np.sqrt(rows) * loss.units.predictor
    reduced = loss.with_columns(np.column_stack([basis * size, design.explicit(free).dense()]), target)
    ones, table = np.ones(len(curvatures)), Table.elastic(0 * strength, strength)
    term = Separable(np.arange(len(ones)), ones, 0 * ones, size**2 / curvatures, table, None).for_outputs(outputs)
    found = solve(Problem(reduced, (term,), problem.points)).reshape(problem.points, -1, outputs)

    duals = (found[:, : len(ones)].mT * (size / curvatures)) @ basis.T
    coef = loss.predictor.adjoint(duals).reshape(problem.points, -1, outputs)
    coef[:, :features] *= give[:, None]
    coef[:, np.append(free, np.arange(features, coef.shape[1]))] = found[:, len(ones) :]
    return np.asarray(coef.reshape(problem.points, -1) + target)
