"""Whether a certified solution is one of many."""

import numpy as np
from scipy.linalg import lapack

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.coordinate import Description
from pensolve_backends.decrement import LARGEST_FACE
from pensolve_backends.problem import Duals, Problem

# Gradients and curvatures under this count as 0, on columns and a response of size 1.
FLAT = 1e-11


def found_not_unique(problem: Problem, coef: Floats, duals: Duals) -> bool:
    """For a problem of one point: whether some direction leaves the objective and the constraints as they are.

    Only coefficients that are free to move are tried, and only if they are few enough to factor.
    """
    if problem.why_conic or not problem.is_convex:
        return False
    priced = problem.priced(duals.balls)
    layout = priced.layout
    force = problem.loss.evaluate(coef)[1][0]
    if layout.coupling is not None:
        force = np.concatenate([force + duals.rows[0] @ layout.coupling, -duals.rows[0]])
    held_at_zero = np.zeros(len(force), np.bool_)
    if groups := problem.groups:
        state = groups.state(layout.pieces, np.zeros(1, np.int64), coef, force[None])
        force += state.forces[0]
        held_at_zero = groups.spread((state.norms == 0) & (groups.strength > 0), problem.size)[0]
    penalty = Description.of(layout.pieces, layout.extended(coef))
    loose = np.minimum(np.abs(force + penalty.left[0]), np.abs(force + penalty.right[0])) < FLAT
    flat = loose & ~held_at_zero & (penalty.curvature[0] < FLAT)
    # A constant column is not counted: it gets 0 by rule.
    columns = np.flatnonzero(flat[: problem.size] & (problem.loss.diagonal > 0))
    if not 0 < len(columns) <= LARGEST_FACE:
        return False
    hessian = problem.loss.hessian(coef[0], columns)
    if groups:
        hessian = hessian + groups.curvature(0, coef[0], columns)
    if layout.coupling is not None:
        held = layout.coupling[~flat[problem.size :]][:, columns]
        hessian = hessian + held.T @ held
    if not lapack.dpotrf(hessian - FLAT * np.eye(len(columns)))[1]:  # no direction is flat
        return False
    curvatures, directions = np.linalg.eigh(hessian)
    level = directions[:, curvatures < FLAT]
    # A coefficient on a corner can leave it only on the side where the penalty's slope balances its force.
    sides = (np.abs(force + penalty.right[0]) < FLAT)[columns].astype(int)
    sides -= (np.abs(force + penalty.left[0]) < FLAT)[columns]
    return _can_move(level, sides)


def _can_move(directions: Floats, sides: Indices) -> bool:
    """Whether some nonzero combination of the directions has, in each coordinate, the sign that `sides` asks."""
    limited = (directions * sides[:, None])[sides != 0]
    if not directions.size or not limited.size or np.linalg.matrix_rank(limited, 1e-8) < directions.shape[1]:
        return bool(directions.size)
    from scipy.optimize import linprog

    total = limited.sum(axis=0)
    best = linprog(-total, np.vstack([-limited, total]), np.append(np.zeros(len(limited)), 1), bounds=(None, None))
    return bool(best.success and best.fun < -0.5)
