"""Screening: solve a block of path points on a few likely features, then check all features in one product."""

from bisect import bisect
from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.certificate import Ahead
from pensolve_backends.compiled import kernel
from pensolve_backends.coordinate import around, most_pull_at_zero, pull
from pensolve_backends.decrement import LARGEST_FACE
from pensolve_backends.finish.allowance import FIRST_ACCURACY
from pensolve_backends.finish.exact import LARGEST_WORKING_SET, Exact, TooLarge
from pensolve_backends.finish.grouped import Grouped
from pensolve_backends.finish.newton import BLOCK_POINTS, Solver, minimize
from pensolve_backends.finish.row_newton import RowNewton, suits_rows
from pensolve_backends.finish.sweeps import Sweeps
from pensolve_backends.layout import Pieces
from pensolve_backends.problem import Problem
from pensolve_backends.threads import blocks, for_each
from pensolve_backends.tolerances import ROUNDING

# Fewer coefficients than this are not worth screening.
FEWEST_SCREENED = 128
# The candidates added to the features in use are as many again, or this many times the root of all features:
# their Gram matrix then takes about a third as long as one product with all features. Newton needs several.
CANDIDATES_PER_ROOT, FOR_NEWTON = 2.5, 1.5
# Limits for input on which the solver fails. The certificate then rejects the result.
MOST_SETBACKS, HOPELESS = 60, 1e50
# Strengths usually fall by a constant factor, so each step changes the pulls a little less than those before it.
TREND = 0.8
# A block ends where more than this share of the candidates is expected to enter.
CROWDED = 0.6
# So few that factoring them all beats sweeps, and beats screening that may leave constraints with no solution.
FEW_IN_USE = 500
# A sweep of sparse columns costs far less, and their Gram matrix more, so their whole working set must be small.
FEW_SPARSE = 600
BLOCK_CELLS = 2**16


def descend(problem: Problem, starts: Floats, accuracy: float) -> tuple[Floats, Floats]:
    """Return coefficients and row multipliers for a problem without balls, from one start or one for each point.

    Faces that can be factored are solved exactly; others, to `accuracy` × what the certificate allows.
    """
    loss, layout = problem.loss, problem.layout
    if problem.size <= (FEW_IN_USE if layout.rows else FEWEST_SCREENED) or loss.holds_hessian:
        everything = np.arange(problem.size)
        solver: Solver = (
            Grouped(problem, everything, accuracy) if problem.groups else Exact(problem, everything, accuracy)
        )
        return minimize(problem, solver, np.arange(problem.points), everything, starts, None)

    coef = np.zeros((problem.points, problem.size))
    multipliers = np.zeros((problem.points, layout.rows))
    coef[: len(starts)] = starts
    each_own = len(starts) > 1
    starts = starts[:BLOCK_POINTS]
    gradients = loss.evaluate(starts)[1]
    pulls, in_use = _pulls(problem, 0, starts, gradients)
    forecast = _Forecast(pulls.max(axis=0)[None], 0, np.zeros(problem.size))
    per_root = CANDIDATES_PER_ROOT if loss.is_quadratic else FOR_NEWTON
    done = setbacks = 0
    while done < problem.points and setbacks < MOST_SETBACKS:
        used = np.logical_or.reduce(in_use)
        working, reach = _choose(used, per_root, forecast, min(BLOCK_POINTS, problem.points - done), setbacks)
        working = problem.groups.whole(working) if problem.groups else working
        if len(working) == problem.size and not loss.is_quadratic:  # with nothing to screen, Newton takes all the rest
            reach = problem.points - done
        points = done + np.arange(len(starts) if each_own else reach)
        block = coef[done : done + len(points)]
        block[:] = starts
        earlier = None if each_own or done < 2 or setbacks else coef[done - 2 : done, working]
        solver = _solver(problem, int(used.sum()), working, accuracy, earlier)
        block[:, working], multipliers[points] = minimize(problem, solver, points, working, starts, gradients, earlier)

        gradients = (ahead := Ahead(problem, points, block)).gradients
        if not np.abs(gradients[0]).max() < HOPELESS:
            break
        forces = gradients if layout.coupling is None else gradients + multipliers[points] @ layout.coupling
        before, (pulls, in_use) = pulls[-1], _pulls(problem, done, block, forces)
        pulls[:, working] = np.minimum(pulls[:, working], 0)
        missed = np.flatnonzero(pulls.max(axis=1) > ROUNDING / 10 * (1 + np.abs(block[:, working]).sum(axis=1)))
        good = int(missed[0]) if missed.size else len(points)
        if good:
            ahead.judge(good, multipliers[points])
        forecast = _Forecast.after(pulls, good, before)
        done, setbacks, latest = done + good, 0 if good else setbacks + 1, min(good, len(points) - 1)
        if each_own and done < problem.points:
            starts = coef[done : done + BLOCK_POINTS].copy()
            gradients = loss.evaluate(starts)[1]
            in_use = _pulls(problem, done, starts, gradients)[1]
        else:
            starts, gradients, in_use = block[[latest]], gradients[[latest]], in_use[[latest]]
    coef[done:] = np.nan
    return coef, multipliers


class _Forecast(NamedTuple):
    """The pulls expected at the next points: those seen past the `good` ones, and then their trend continued."""

    pulls: Floats
    good: int
    rate: Floats

    @staticmethod
    @np.errstate(invalid="ignore")  # a pinned coefficient's pull is −∞
    def after(pulls: Floats, good: int, before: Floats) -> "_Forecast":
        span = len(pulls) // 2
        rate = (pulls[-1] - pulls[-1 - span]) / span if span else pulls[-1] - before
        rate[~np.isfinite(rate)] = 0
        return _Forecast(pulls, good, TREND * rate)

    def strongest(self, count: int) -> Floats:
        """Return about each coefficient's strongest pull in the next `count` points: that at the first or the last."""
        first, last, seen = min(self.good, len(self.pulls) - 1), self.good + count, len(self.pulls)
        final = self.pulls[last - 1] if last <= seen else self.pulls[-1] + (last - seen) * self.rate
        return np.asarray(np.maximum(self.pulls[first], final))


def _solver(problem: Problem, in_use: int, working: Indices, accuracy: float, earlier: Floats | None) -> Solver:
    """Return the exact solver if it fits in memory and is likely to beat sweeps; else sweeps, if they apply."""
    limit, refining = problem.loss.largest_factored, accuracy < FIRST_ACCURACY
    if problem.groups and suits_rows(problem, in_use):
        return RowNewton(problem, working, accuracy)
    can_sweep = limit < np.inf and not (problem.layout.rows or problem.groups)
    if refining or limit:
        is_small = in_use <= max(LARGEST_FACE if refining else FEW_IN_USE, limit)
    else:
        is_small = len(working) <= FEW_SPARSE
    if len(working) <= LARGEST_WORKING_SET and (is_small or not can_sweep):
        return Grouped(problem, working, accuracy) if problem.groups else Exact(problem, working, accuracy)
    if not can_sweep:
        raise TooLarge
    return Sweeps(problem, working, accuracy, earlier if problem.loss.is_quadratic else None)


def _choose(in_use: Mask, per_root: float, forecast: _Forecast, most: int, setbacks: int) -> tuple[Indices, int]:
    """Return the features in use and the most promising others, and how many points they are likely to serve.

    There are more after each block that failed outright.
    """
    used, size = int(in_use.sum()), len(in_use)
    count = used + int(max(per_root * np.sqrt(size), used) * 1.2**setbacks)
    if count >= size:
        return np.arange(size), most

    def entering(reach: int) -> int:
        return int(np.count_nonzero((forecast.strongest(reach) > -ROUNDING) & ~in_use))

    reach = max(1, bisect(range(1, most + 1), CROWDED * (count - used), key=entering))
    promise = np.where(in_use, np.inf, forecast.strongest(reach))
    bar = np.partition(promise, size - count)[size - count]
    chosen = promise > bar
    chosen[np.flatnonzero(promise == bar)[: count - chosen.sum()]] = True
    return np.flatnonzero(chosen), reach


def _pulls(problem: Problem, point: int, coef: Floats, forces: Floats) -> tuple[Floats, Mask]:
    """Return how hard each coefficient is pulled at each point (positive if it should move), and which are in use."""
    pieces, pulls, in_use = problem.layout.pieces, np.empty_like(coef), np.empty(coef.shape, np.bool_)
    for_each(
        lambda at: _fill_pulls(pieces, point + at.start, coef[at], forces[at], pulls[at], in_use[at]),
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
        values, gradients, found, used, firmness = coef[t], forces[t], pulls[t], in_use[t], pieces.firmness[start + t]
        for j in range(len(values)):
            found[j], used[j] = most_pull_at_zero(pieces, firmness, j, gradients[j]), False
            if values[j] != 0 or found[j] > 0:
                penalty = around(pieces, start + t, j, values[j])
                found[j], used[j] = pull(penalty, gradients[j]), not penalty.on_corner and values[j] != 0
