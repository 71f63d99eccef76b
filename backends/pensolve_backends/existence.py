"""Whether a solution is real, or only where the solver stopped on its way to infinity."""

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.certificate import LARGEST_FACE, describe_rows
from pensolve_backends.coordinate import Description
from pensolve_backends.problem import Problem

# Under separation, the solver leaves the loss this much flatter along the escape than the null model's is.
FLATTENED = 1e-6
# A direction with less null curvature than this changes no row's η at all.
COLLINEAR = 1e-11
# Past every corner that a term could have.
FAR = 1e30
# How many times further the escape is followed, to see that the objective never rises again.
FURTHER = 3.0


def find_escape(problem: Problem, coef: Floats) -> tuple[int, Floats] | None:
    """Return a path point with no finite solution, and the direction in which its objective keeps falling.

    That depends only on which coefficients no term holds back, so one point is tried for each such pattern.
    """
    if problem.loss.is_piecewise_quadratic:
        return None
    pieces = problem.layout.pieces
    patterns = np.hstack([part.reshape(problem.points, -1) == 0 for part in (pieces.slope, pieces.curvature)])
    last_of_each = {pattern.tobytes(): point for point, pattern in enumerate(patterns)}
    for point in sorted(last_of_each.values()):
        if (direction := _escape(problem, np.array([point]), coef[point])) is not None:
            return point, direction
    return None


def _escape(problem: Problem, point: Indices, coef: Floats) -> Floats | None:
    loss, layout, used = problem.loss, problem.layout, np.flatnonzero(coef)
    beyond = Description.of(layout.pieces, FAR * np.sign(coef[used])[None], used, point)
    free = used[(beyond.left[0] == 0) & (beyond.right[0] == 0)]
    for ball in problem.balls:
        free = np.setdiff1d(free, ball.columns)
    if not np.isfinite(coef).all() or not np.any(free < np.prod(loss.shape)):
        return None
    if len(free) > 2 * LARGEST_FACE:  # too many to factor, so the whole of them is tried as the direction
        step = coef[free]
    else:
        curvatures, basis = np.linalg.eigh(loss.hessian(loss.start, free))
        real = curvatures > COLLINEAR
        whitened = basis[:, real] / np.sqrt(curvatures[real])
        if not np.isfinite(hessian := loss.hessian(coef, free)).all():
            return None
        ratios, turned = np.linalg.eigh(whitened.T @ hessian @ whitened)
        flat = turned[:, ratios < FLATTENED]
        if not flat.size:
            return None
        step = whitened @ flat @ flat.T @ (whitened * curvatures[real]).T @ coef[free]
    direction = np.zeros_like(coef)
    direction[free] = step
    ray = np.array([coef, coef + FURTHER * direction])
    values = loss.evaluate(ray)[0]
    if layout.coupling is not None:
        values += describe_rows(layout, layout.coupling, ray, np.repeat(point, 2)).total
    return direction if values[1] <= values[0] + FLATTENED * loss.null_loss else None
