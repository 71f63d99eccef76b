"""Screening: solve a block of path points on a few likely features, then check all features in one product."""

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.certificate import LARGEST_FACE, ROUNDING
from pensolve_backends.compiled import kernel
from pensolve_backends.coordinate import around, pull
from pensolve_backends.finish.exact import LARGEST_WORKING_SET, Exact
from pensolve_backends.finish.newton import Solver, minimize
from pensolve_backends.finish.sweeps import Sweeps
from pensolve_backends.layout import Pieces
from pensolve_backends.problem import Problem

# A product with this many gradients costs little more than with one, since either waits for memory.
BLOCK_POINTS = 12
# The candidates added to the features in use: this many (or an eighth of all), or as many again if that is more.
FEWEST_CANDIDATES = 128
# A limit for input on which the solver fails. The certificate then rejects the result.
MOST_SETBACKS = 60


def descend(problem: Problem, starts: Floats, accuracy: float) -> tuple[Floats, Floats]:
    """Return coefficients and row multipliers for a problem without balls, from one start or one for each point.

    Faces that can be factored are solved exactly; others, to `accuracy` × what the certificate allows.
    """
    loss, layout = problem.loss, problem.layout
    gradients = loss.evaluate(starts)[1]
    if problem.size <= FEWEST_CANDIDATES or loss.holds_hessian:
        everything = np.arange(problem.size)
        return minimize(problem, Exact(problem, everything), np.arange(problem.points), everything, starts, gradients)

    coef = np.zeros((problem.points, problem.size))
    multipliers = np.zeros((problem.points, layout.rows))
    coef[: len(starts)] = starts
    each_own = len(starts) > 1
    starts, gradients = starts[:BLOCK_POINTS], gradients[:BLOCK_POINTS]
    pulls, in_use = _pulls(problem, 0, starts, gradients)
    promise = pulls.max(axis=0)
    done = setbacks = 0
    while done < problem.points and setbacks < MOST_SETBACKS:
        points = np.arange(done, min(done + BLOCK_POINTS, problem.points))
        working = _choose(in_use, promise, setbacks)
        block = coef[done : done + len(points)]
        block[:] = starts if each_own else starts[0]
        if (solver := _solver(problem, int(in_use.sum()), working, accuracy)) is None:
            break
        earlier = None if each_own or done < 2 or setbacks else coef[done - 2 : done, working]
        block[:, working], multipliers[points] = minimize(problem, solver, points, working, starts, gradients, earlier)

        gradients = loss.evaluate(block)[1]
        forces = gradients if layout.coupling is None else gradients + multipliers[points] @ layout.coupling
        pulls, in_use = _pulls(problem, done, block, forces)
        # A feature's pull changes about linearly along the path, so its trend foretells the next block.
        trend = pulls[-1] + np.nan_to_num(pulls[-1] - pulls[len(pulls) // 2], posinf=0, neginf=0)
        kept = pulls[:, working]
        pulls[:, working] = 0
        missed = np.flatnonzero(pulls.max(axis=1) > ROUNDING / 10 * (1 + np.abs(block[:, working]).sum(axis=1)))
        pulls[:, working] = kept
        good = int(missed[0]) if missed.size else len(points)
        latest = slice(min(good, len(points) - 1), None)
        promise = np.maximum(pulls[latest].max(axis=0), trend)
        done, setbacks = done + good, 0 if good else setbacks + 1
        if each_own and done < problem.points:
            starts = coef[done : done + BLOCK_POINTS].copy()
            gradients = loss.evaluate(starts)[1]
            in_use = _pulls(problem, done, starts, gradients)[1]
        else:
            starts, gradients = block[latest][:1].copy(), gradients[latest][:1]
    coef[done:] = np.nan
    return coef, multipliers


def _solver(problem: Problem, in_use: int, working: Indices, accuracy: float) -> Solver | None:
    """Return the exact solver if it fits in memory and is likely to beat sweeps; else sweeps, if they apply."""
    limit = problem.loss.largest_factored
    can_sweep = limit < np.inf and not problem.layout.rows
    if len(working) <= LARGEST_WORKING_SET and (in_use <= max(LARGEST_FACE, limit) or not can_sweep):
        return Exact(problem, working)
    return Sweeps(problem, working, accuracy) if can_sweep else None


def _choose(in_use: Mask, promise: Floats, setbacks: int) -> Indices:
    """Return the features in use and the most promising others; more of those after each block that failed outright."""
    used = int(in_use.sum())
    count = used + int(max(min(FEWEST_CANDIDATES, len(promise) // 8), used) * 1.2**setbacks)
    if count >= len(promise):
        return np.arange(len(promise))
    return np.sort(np.argpartition(np.where(in_use, -np.inf, -promise), count)[:count])


def _pulls(problem: Problem, point: int, coef: Floats, forces: Floats) -> tuple[Floats, Mask]:
    """Return how hard each coefficient is pulled (positive if it should move), and which are in use at any point."""
    pulls, in_use = np.empty_like(coef), np.zeros(problem.size, np.bool_)
    _fill_pulls(problem.layout.pieces, point, coef, forces, pulls, in_use)
    in_use[np.prod(problem.loss.shape) :] = True  # the intercepts
    if problem.layout.rows or not problem.loss.is_quadratic:  # these solvers take all other coefficients to be 0
        in_use |= coef.any(axis=0)
    return pulls, in_use


@kernel
def _fill_pulls(pieces: Pieces, start: int, coef: Floats, forces: Floats, pulls: Floats, in_use: Mask) -> None:
    for t in range(len(coef)):
        for j in range(coef.shape[1]):
            penalty = around(pieces, start + t, j, coef[t, j])
            pulls[t, j] = pull(penalty, forces[t, j])
            if not penalty.on_corner and coef[t, j] != 0:
                in_use[j] = True
