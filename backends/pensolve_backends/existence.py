"""Whether a solution is real, or only where the solver stopped on its way to infinity.

A likelihood has no minimizer exactly when some direction that no term resists widens a margin and narrows none.
"""

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Mask
from pensolve_backends.coordinate import Description
from pensolve_backends.gap import objective_of
from pensolve_backends.losses.general import GeneralLoss
from pensolve_backends.losses.streamed import StreamedLoss
from pensolve_backends.problem import Problem
from pensolve_backends.streamed_existence import escape_from_sums
from pensolve_backends.terms import Convex, GroupNorms

# Past every corner that a term could have.
FAR = 1e30
# At a certified point the gradient is far below this, so a margin that pulls harder is not on its way to infinity.
SPENT = 1e-6
FREE = 1e-11
# Margins whose Gram matrix has no eigenvalue below this share of the largest leave no direction open.
COLLINEAR = 1e-11
LARGEST_GRAM = 2000


def find_escape(problem: Problem, coef: Floats, certified: Mask) -> tuple[int, Floats] | None:
    """Return a path point with no finite solution, and the direction in which its objective keeps falling.

    That depends only on which coefficients no term holds back, so one point is tried for each such pattern.
    A penalty that levels off holds a coefficient back only while it is small, so then every point is tried.
    """
    if problem.loss.is_piecewise_quadratic:
        return None
    pieces = problem.layout.pieces
    parts = pieces.slope, pieces.curvature, *map(_strength, problem.norms)
    patterns = np.hstack([part.reshape(problem.points, -1) == 0 for part in parts])
    last_of_each = {pattern.tobytes(): point for point, pattern in enumerate(patterns)}
    for point in sorted(last_of_each.values()) if problem.is_convex else range(problem.points):
        if (direction := _escape(problem, point, coef[point], certified[point])) is not None:
            return point, direction
    return None if problem.loss.is_opaque else _escape_along_itself(problem, coef, certified)


def _escape_along_itself(problem: Problem, coef: Floats, certified: Mask) -> tuple[int, Floats] | None:
    """Only its values show what a `Convex` term leaves open: a perfect fit that costs no more at twice the size."""
    if not any(isinstance(term, Convex) for term in problem.terms):
        return None
    with np.errstate(all="ignore"):
        is_perfect = problem.loss.evaluate(coef)[0] < SPENT * problem.loss.null_loss
        is_free = objective_of(problem, 2 * coef) <= objective_of(problem, coef) + FREE
    points = np.flatnonzero(certified & is_perfect & is_free & (np.abs(coef).max(axis=1) > 1))
    return (int(points[0]), coef[points[0]]) if points.size else None


def _escape(problem: Problem, point: int, reached: Floats, certified: bool) -> Floats | None:
    """A certified solution, if there is one, shows which margins must stay as they are."""
    solution = reached if certified else None
    loss, open_ways = problem.loss, _open_ways(problem, point, solution)
    assert isinstance(loss, GeneralLoss)
    free = np.flatnonzero(open_ways[:, : problem.size].any(axis=0) & (loss.diagonal > 0))
    if not np.any(free < np.prod(loss.shape)):
        return None
    if isinstance(loss, StreamedLoss):
        return escape_from_sums(problem, reached, open_ways)
    with np.errstate(all="ignore"):
        pairs, pulls = loss.likelihood.margins(loss.predictor((loss.start if solution is None else solution)[None])[0])
    may_widen = np.isfinite(pulls) if solution is None else pulls < SPENT * loss.units.objective
    if not may_widen.any():
        return None
    margins = pairs @ loss.predictor.columns(free)
    if len(free) <= LARGEST_GRAM and _spans_all(margins[~may_widen]):
        return None

    from scipy.optimize import Bounds, LinearConstraint, milp

    ways = np.where(open_ways, [[-np.inf], [np.inf]], 0)
    constraints = [LinearConstraint(margins, 0, may_widen.astype(float))]
    if problem.layout.coupling is not None:
        constraints.append(LinearConstraint(problem.layout.coupling[:, free], *ways[:, problem.size :]))
    best = milp(-(may_widen @ margins), constraints=constraints, bounds=Bounds(*ways[:, free]))
    if not (best.success and best.fun < -0.5):  # any escape can be scaled until it widens some margin by 1
        return None
    direction = np.zeros(problem.size)
    direction[free] = best.x
    return direction


def _strength(term: GroupNorms | Convex) -> Floats:
    return term.strength if isinstance(term, GroupNorms) else term.weight


def _open_ways(problem: Problem, point: int, solution: Floats | None) -> Mask:
    """Return whether each coordinate can fall without end at no cost, and whether it can rise."""
    ends = np.outer([-FAR, FAR], np.ones(problem.size + problem.layout.rows))
    beyond = Description.of(problem.layout.pieces, ends, points=np.array([point, point]))
    open_ways: Mask = (beyond.left == 0) & (beyond.right == 0)
    for term in *problem.balls, *(term for term in problem.norms if _strength(term)[point]):
        open_ways[:, term.columns.ravel()] = False
    if solution is not None and not problem.is_convex:
        here = Description.of(problem.layout.pieces, solution[None], points=np.array([point]))
        open_ways[:, : problem.size] &= (here.curvature >= 0) & ((here.left == 0) | (here.right == 0))
    return open_ways


def _spans_all(margins: Floats | sp.csr_array) -> bool:
    gram = margins.T @ margins
    curvatures = np.linalg.eigvalsh(gram if isinstance(gram, np.ndarray) else gram.toarray())
    return bool(curvatures[0] > COLLINEAR * curvatures[-1])
