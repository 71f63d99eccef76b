"""Degrees of freedom of elastic-net fits."""

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.coordinate import Description
from pensolve_backends.problem import Problem

# Each point costs the cube of its model's size.
LARGEST_MODEL = 3000
# Keeps the matrix invertible where unpenalized columns are collinear.
COLLINEAR = 1e-12


def degrees_of_freedom(problem: Problem, coef: Floats) -> Floats:
    """Return, for each point, the trace of the ridge hat matrix on the features that are off their corners."""
    freedoms, (features, outputs) = np.zeros(problem.points), problem.loss.shape
    for point, x in enumerate(coef):
        penalty = Description.of(problem.layout.pieces, x[None], points=np.array([point]))
        moving = (penalty.left[0] == penalty.right[0]) & ((x != 0) | (np.arange(len(x)) >= features * outputs))
        columns = np.flatnonzero(moving)
        curvature, freedoms[point] = penalty.curvature[0, columns], np.sum(columns < features * outputs)
        if curvature.any():  # tr (H + Q)⁻¹H = size − tr (H + Q)⁻¹Q
            total = problem.loss.hessian(x, columns) + np.diag(curvature)
            scale = 1 / np.sqrt(total.diagonal())
            inverse = np.linalg.inv(total * np.outer(scale, scale) + COLLINEAR * np.eye(len(scale)))
            freedoms[point] -= inverse.diagonal() @ (curvature * scale**2)
    return freedoms
