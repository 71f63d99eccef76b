"""Whether a solution is real, for a likelihood of which only sums can be had.

A solver that stopped on its way to infinity stopped where the loss had lost nearly all its curvature along the way.
So the solution's own part in the flat directions is the suspect, and a pass shows whether it narrows any margin.
"""

import numpy as np

from pensolve_backends.arrays import Floats, Mask
from pensolve_backends.losses.streamed import StreamedLoss
from pensolve_backends.problem import Problem

# Shares of the null model's curvature. The directions that keep less than each are tried together.
FLATNESS = 10.0 ** np.arange(-12, -1)
# Directions with less than this share of the null model's largest curvature do not move the fit.
COLLINEAR = 1e-11
# A suspect is known only as well as the solution, so it may move other margins by this share, in squares.
STRAY = 1e-10
# One row among millions can hide in that share. It shows as a rise in the loss, past this share of the null loss.
RISE = 1e-9


def escape_from_sums(problem: Problem, solution: Floats, open_ways: Mask) -> Floats | None:
    """The solution need not be certified. `open_ways` says whether each coordinate can fall for free, and rise."""
    loss, values = problem.loss, problem.layout.extended(solution[None])[0]
    assert isinstance(loss, StreamedLoss)
    moving = open_ways.all(axis=0) | (open_ways[0] & (values < 0)) | (open_ways[1] & (values > 0))
    free = np.flatnonzero(moving[: problem.size] & (loss.diagonal > 0))
    if not (np.any(free < loss.shape[0]) and np.isfinite(solution).all()):
        return None
    null, hessian = loss.hessian(loss.start, free), loss.hessian(solution, free)
    if problem.layout.coupling is not None:
        held = problem.layout.coupling[~moving[problem.size :]][:, free]
        hessian = hessian + held.T @ held
    sizes, axes = np.linalg.eigh(null)
    real = sizes > COLLINEAR * sizes[-1]
    basis = axes[:, real] / np.sqrt(sizes[real])
    shares, turn = np.linalg.eigh(basis.T @ hessian @ basis)
    basis = basis @ turn
    parts = basis * (solution[free] @ null @ basis)
    if not (counts := np.setdiff1d(np.searchsorted(shares, FLATNESS), 0)).size:
        return None
    suspects = np.zeros((len(counts), problem.size))
    suspects[:, free] = np.cumsum(parts, axis=1).T[counts - 1]
    widened, strayed = loss.squared_margins(suspects)
    if not len(suspects := suspects[strayed < STRAY * widened]):
        return None
    here, *further = loss.evaluate(np.vstack([solution, solution + suspects]))[0]
    escapes = suspects[np.array(further) <= here + RISE * loss.null_loss]
    return escapes[-1] if len(escapes) else None
