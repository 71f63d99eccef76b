"""Screening: solve a block of path points on a few likely features, then check all features in one product."""

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.certificate import ROUNDING
from pensolve_backends.compiled import kernel
from pensolve_backends.coordinate import around, pull
from pensolve_backends.finish.exact import LARGEST_WORKING_SET, Exact, TooLarge
from pensolve_backends.finish.grouped import Grouped
from pensolve_backends.finish.newton import BLOCK_POINTS, Solver, minimize
from pensolve_backends.finish.sweeps import Sweeps
from pensolve_backends.layout import Pieces
from pensolve_backends.problem import Problem
from pensolve_backends.threads import blocks, for_each

# The candidates added to the features in use: this many (or an eighth of all), or as many again if that is more.
FEWEST_CANDIDATES = 128
# Limits for input on which the solver fails. The certificate then rejects the result.
MOST_SETBACKS, HOPELESS = 60, 1e50
# Strengths usually fall by a constant factor, so each step changes the pulls a little less than those before it.
TREND = 0.8
# A block ends where more than this share of the candidates is expected to enter.
CROWDED = 0.6
# So few that factoring them all beats sweeps, and beats screening that may leave constraints with no solution.
FEW_IN_USE = 500
BLOCK_CELLS = 2**18


def descend(problem: Problem, starts: Floats, accuracy: float) -> tuple[Floats, Floats]:
    """Return coefficients and row multipliers for a problem without balls, from one start or one for each point.

    Faces that can be factored are solved exactly; others, to `accuracy` × what the certificate allows.
    """
    loss, layout = problem.loss, problem.layout
    gradients = loss.evaluate(starts)[1]
    if problem.size <= (FEW_IN_USE if layout.rows else FEWEST_CANDIDATES) or loss.holds_hessian:
        everything = np.arange(problem.size)
        solver: Solver = Grouped(problem, everything, accuracy) if problem.groups else Exact(problem, everything)
        return minimize(problem, solver, np.arange(problem.points), everything, starts, gradients)

    coef = np.zeros((problem.points, problem.size))
    multipliers = np.zeros((problem.points, layout.rows))
    coef[: len(starts)] = starts
    each_own = len(starts) > 1
    starts, gradients = starts[:BLOCK_POINTS], gradients[:BLOCK_POINTS]
    pulls, in_use = _pulls(problem, 0, starts, gradients)
    forecast = np.broadcast_to(pulls.max(axis=0), (BLOCK_POINTS, problem.size))
    done = setbacks = 0
    while done < problem.points and setbacks < MOST_SETBACKS:
        used = np.logical_or.reduce(in_use)
        working, reach = _choose(used, forecast[: problem.points - done], setbacks)
        working = problem.groups.whole(working) if problem.groups else working
        points = done + np.arange(len(starts) if each_own else reach)
        block = coef[done : done + len(points)]
        block[:] = starts
        solver = _solver(problem, int(used.sum()), working, accuracy)
        earlier = None if each_own or done < 2 or setbacks else coef[done - 2 : done, working]
        block[:, working], multipliers[points] = minimize(problem, solver, points, working, starts, gradients, earlier)

        gradients = problem.evaluations.at(done, block)[1]
        if not np.abs(gradients[0]).max() < HOPELESS:
            break
        forces = gradients if layout.coupling is None else gradients + multipliers[points] @ layout.coupling
        before, (pulls, in_use) = pulls[-1], _pulls(problem, done, block, forces)
        outside = np.ones(problem.size, np.bool_)
        outside[working] = False
        noise = ROUNDING / 10 * (1 + np.abs(block[:, working]).sum(axis=1))
        missed = np.flatnonzero(pulls.max(axis=1, where=outside, initial=0) > noise)
        good = int(missed[0]) if missed.size else len(points)
        forecast = _forecast(pulls, good, before)
        done, setbacks, latest = done + good, 0 if good else setbacks + 1, min(good, len(points) - 1)
        if each_own and done < problem.points:
            starts = coef[done : done + BLOCK_POINTS].copy()
            gradients = loss.evaluate(starts)[1]
            in_use = _pulls(problem, done, starts, gradients)[1]
        else:
            starts, gradients, in_use = block[[latest]], gradients[[latest]], in_use[[latest]]
    coef[done:] = np.nan
    return coef, multipliers


@np.errstate(invalid="ignore")  # a pinned coefficient's pull is −∞
def _forecast(pulls: Floats, good: int, before: Floats) -> Floats:
    """Return the pulls expected at the next points: those seen past the `good` ones, then their trend continued."""
    span = len(pulls) // 2
    rate = (pulls[-1] - pulls[-1 - span]) / span if span else pulls[-1] - before
    rate[~np.isfinite(rate)] = 0
    forecast = np.empty((BLOCK_POINTS, pulls.shape[1]))
    forecast[: (seen := len(pulls) - good)] = pulls[good:]
    for ahead, row in enumerate(forecast[seen:], 1):
        np.multiply(rate, ahead * TREND, out=row)
        row += pulls[-1]
    return forecast


def _solver(problem: Problem, in_use: int, working: Indices, accuracy: float) -> Solver:
    """Return the exact solver if it fits in memory and is likely to beat sweeps; else sweeps, if they apply."""
    limit = problem.loss.largest_factored
    can_sweep = limit < np.inf and not (problem.layout.rows or problem.groups)
    if len(working) <= LARGEST_WORKING_SET and (in_use <= max(FEW_IN_USE, limit) or not can_sweep):
        return Grouped(problem, working, accuracy) if problem.groups else Exact(problem, working)
    if not can_sweep:
        raise TooLarge
    return Sweeps(problem, working, accuracy)


def _choose(in_use: Mask, forecast: Floats, setbacks: int) -> tuple[Indices, int]:
    """Return the features in use and the most promising others, and how many points they are likely to serve.

    There are more after each block that failed outright.
    """
    used, size = int(in_use.sum()), len(in_use)
    count = used + int(max(min(FEWEST_CANDIDATES, size // 8), used) * 1.2**setbacks)
    if count >= size:
        return np.arange(size), len(forecast)
    entering = np.count_nonzero((forecast > -ROUNDING) & ~in_use, axis=1)
    reach = max(1, int(np.sum(np.maximum.accumulate(entering) <= CROWDED * (count - used))))
    promise = np.where(in_use, np.inf, forecast[:reach].max(axis=0))
    return np.sort(np.argpartition(-promise, count)[:count]), reach


def _pulls(problem: Problem, point: int, coef: Floats, forces: Floats) -> tuple[Floats, Mask]:
    """Return how hard each coefficient is pulled at each point (positive if it should move), and which are in use."""
    pulls, in_use = np.empty_like(coef), np.empty(coef.shape, np.bool_)
    for_each(
        lambda at: _fill_pulls(problem.layout.pieces, point + at.start, coef[at], forces[at], pulls[at], in_use[at]),
        blocks(len(coef), BLOCK_CELLS // problem.size),
    )
    if groups := problem.groups:  # a group's members come and go together
        state = groups.state(problem.layout.pieces, point + np.arange(len(coef)), coef, forces)
        pulls[:, groups.member] = np.repeat(state.pulls / np.sqrt(groups.sizes), groups.sizes, axis=1)
        in_use[:, groups.member] = np.repeat(state.norms > 0, groups.sizes, axis=1)
    in_use[:, np.prod(problem.loss.shape) :] = True  # the intercepts
    if problem.layout.rows or not problem.loss.is_quadratic:  # these solvers take all other coefficients to be 0
        in_use |= coef != 0
    return pulls, in_use


@kernel
def _fill_pulls(pieces: Pieces, start: int, coef: Floats, forces: Floats, pulls: Floats, in_use: Mask) -> None:
    for t in range(len(coef)):
        for j in range(coef.shape[1]):
            penalty = around(pieces, start + t, j, coef[t, j])
            pulls[t, j] = pull(penalty, forces[t, j])
            in_use[t, j] = not penalty.on_corner and coef[t, j] != 0
