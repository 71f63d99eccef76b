"""Minimize a smooth loss and one sorted norm, by Newton steps on the clusters of coefficients that share a size."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.decrement import LARGEST_FACE
from pensolve_backends.finish.damping import LEAST_DAMPING, next_damping
from pensolve_backends.gap import FLAT, flattest, reach_of
from pensolve_backends.problem import Problem
from pensolve_backends.sorted_norm import SortedNorm, descending_fit
from pensolve_backends.terms import Convex, touched
from pensolve_backends.threads import checkpoint
from pensolve_backends.tolerances import ROUNDING, budget_of

# Descent ends at this share of the gap that is allowed, or after this many steps that gain nothing.
ENOUGH, MOST_STALLS = 1e-4, 4
# The limit on a descent. A step may join or part as few as one cluster, so each coefficient earns a few more.
FEWEST_STEPS, STEPS_EACH, MOST_STEPS = 500, 10, 5000
# Sizes closer than this share differ only by the rounding of their scales.
TIED = 2e-15
SHARES = 0.4 ** np.arange(6)
# A start from a far greater strength comes down by this factor at a time.
LADDER = 1.5


class _Face(NamedTuple):
    """For each output: coefficients by descending size, each of which is `unit` × its size.

    A `cut` ends a cluster, and those after the last cut are 0.
    """

    columns: Indices
    unit: Floats
    sizes: Floats
    cut: Mask

    @property
    def live(self) -> Mask:
        return np.asarray(np.logical_or.accumulate(self.cut[:, ::-1], axis=1)[:, ::-1])


@dataclass(frozen=True)
class Clusters:
    """A problem of one point that `is_sorted_norm`. `weights` include the strength, and no term reads `free`."""

    problem: Problem
    term: Convex
    weights: Floats
    free: Indices

    @staticmethod
    def of(problem: Problem) -> "Clusters":
        (term,) = problem.sorted_norms
        assert isinstance(term.functions[0], SortedNorm)
        free = np.flatnonzero(~touched(problem.terms, problem.size) & (problem.loss.diagonal > 0))
        return Clusters(problem, term, term.weight[0] * term.functions[0].weights, free)

    def lower_bound(self, x: Floats) -> float:
        """Return the dual objective at the nearest slopes that the norm allows, less what they leave unbalanced."""
        (value,), (gradient,) = self.problem.loss.evaluate(x[None])
        return self._bound(x, value, gradient)

    def flat_direction(self, x: Floats) -> Floats | None:
        """Return a way for the coefficients to move that neither the loss nor the norm resists, if there is one."""
        faint = self.term.columns[:, (self.weights[0] * self.term.scale) ** 2 < FLAT]
        if not 1 < len(columns := np.union1d(self.free, faint)) <= LARGEST_FACE:
            return None
        lengths = np.broadcast_to(self.problem.zoom, len(x))[columns]
        found = flattest(sp.csc_array(self.problem.loss.hessian(x, columns)), lengths)
        return None if found is None else np.bincount(columns, found, len(x)).astype(float)

    def overload(self, x: Floats) -> float:
        """Return the factor on the strength that would just hold every coefficient at 0 against the pull at x."""
        pulls = np.abs(self.problem.loss.evaluate(x[None])[1][0, self.term.columns]) / self.term.scale
        return float(np.max(np.cumsum(-np.sort(-pulls), axis=1) / np.cumsum(self.weights)))

    @np.errstate(all="ignore")
    def solve(self, x: Floats) -> Floats:
        x = np.where(np.isin(np.arange(len(x)), np.append(self.free, self.term.columns)), x, 0)
        if self.weights[0]:
            for rung in np.arange(int(np.log(np.fmin(max(self.overload(x), 1), 1e8)) / np.log(LADDER)) - 1, 0, -1):
                x, ended = replace(self, weights=self.weights * LADDER**rung)._descend(x)
                if not ended:  # each weaker strength would be slower still
                    return x
        return self._descend(x)[0]

    def _descend(self, x: Floats) -> tuple[Floats, bool]:
        """Return the last point, and whether the descent ended within its steps."""
        settled, stalls, least, damping = True, 0, np.inf, LEAST_DAMPING
        for _ in range(min(FEWEST_STEPS + STEPS_EACH * len(x), MOST_STEPS)):
            checkpoint()
            (value,), (gradient,) = self.problem.loss.evaluate(x[None])
            objective = value + self._cost(x[None])[0]
            if not np.isfinite(objective):
                return x, True
            if settled:
                stalls, least = (stalls + 1) * (objective > least - ROUNDING * abs(objective)), min(least, objective)
                gap = objective - self._bound(x, value, gradient)
                if gap <= ENOUGH * budget_of(self.problem, objective) or stalls > MOST_STALLS:
                    return x, True
            face = self._face(x, gradient, split=settled)
            x, share, room = self._step(x, face, *self._direction(x, gradient, face, damping), objective)
            damping = next_damping(damping, was_cut=share < min(room, 1))
            settled = share < room
        return x, False

    def _cost(self, coef: Floats) -> Floats:
        return np.asarray(np.sum(np.sort(np.abs(coef[:, self.term.columns]) * self.term.scale) @ self.weights[::-1], 1))

    def _bound(self, x: Floats, value: float, gradient: Floats) -> float:
        residual, scale = np.zeros(len(x)), self.term.scale
        residual[self.free] = gradient[self.free]
        for columns in self.term.columns:
            z = x[columns] * scale
            pulls = z * (self.weights[0] / (np.abs(z).max() or 1)) - gradient[columns] / scale
            residual[columns] = gradient[columns] + scale * SortedNorm(self.weights).nearest_slopes(pulls)
        return float(value - gradient @ x - np.abs(residual) @ reach_of(x, self.problem.zoom))

    def _face(self, x: Floats, gradient: Floats, *, split: bool) -> _Face:
        """To `split` is to cut each cluster where the steepest descent would part it."""
        faces = []
        for columns in self.term.columns:
            unit = np.where(np.where(x[columns], x[columns], -gradient[columns]) < 0, -1, 1) / self.term.scale
            sizes, pulls = x[columns] / unit, -gradient[columns] * unit
            order = np.argsort(-sizes)
            sizes = sizes[order]
            cut = _gaps(sizes) > TIED * sizes
            cluster = np.cumsum(cut) - cut
            order, edges = order[np.lexsort((-pulls[order], cluster))], np.flatnonzero(np.diff(cluster, prepend=-1))
            sizes = sizes[edges][cluster]
            if split:
                speeds, ends = pulls[order] - self.weights, np.append(edges[1:], len(sizes))
                for start, end in zip(edges[ends - edges > 1], ends[ends - edges > 1], strict=True):
                    speeds[start:end] = descending_fit(speeds[start:end])
                cut |= _gaps(np.where(sizes > 0, speeds, np.maximum(speeds, 0))) > 0
            faces.append((columns[order], unit[order], sizes, cut))
        return _Face(*map(np.array, zip(*faces, strict=True)))

    def _direction(self, x: Floats, gradient: Floats, face: _Face, damping: float) -> tuple[Floats, Floats]:
        """Return Newton's step for the sizes and for the free coefficients. Splits that it would cross are undone."""
        loss, free, live, cut = self.problem.loss, self.free, face.live, face.cut
        columns, unit = np.append(face.columns[live], free), np.append(face.unit[live], np.ones(len(free)))
        slopes = gradient[columns] * unit + np.append((self.weights * live)[live], 0 * free)
        sizes, others, alone = np.zeros(cut.shape), np.zeros(len(x)), np.ones(len(free), np.bool_)
        if not columns.size:
            return sizes, others
        places = np.argsort(np.argsort(columns))
        hessian = loss.hessian(x, np.sort(columns))[places].take(places, axis=1)
        hessian[np.diag_indices(len(unit))] += damping
        hessian *= np.outer(unit, unit)
        while True:
            ends = np.append(cut[live], alone)
            steps = _joined_step(hessian, slopes, np.append(face.live[live], alone), np.cumsum(ends) - ends)
            sizes[live], others[free] = np.split(steps, [live.sum()])
            if not (crossed := cut & (_gaps(face.sizes) == 0) & (_gaps(sizes) < 0)).any():
                return sizes, others
            cut &= ~crossed

    def _step(
        self, x: Floats, face: _Face, change: Floats, others: Floats, objective: float
    ) -> tuple[Floats, float, float]:
        """Return the best point along a step, its share of the step, and the share at which clusters first meet."""
        room = np.where(face.cut & (_gaps(change) < 0), _gaps(face.sizes) / -_gaps(change), np.inf)
        reach = min(room.min(), 1.0)
        # Past the first meeting, sizes that would cross are pooled, which can join many clusters at once.
        shares = np.concatenate([SHARES[reach < SHARES], [reach], reach * SHARES[1:] ** 3])
        trials = x + shares[:, None] * others
        for share, trial in zip(shares, trials, strict=True):
            for columns, unit, sizes, met in zip(*face[:2], face.sizes + share * change, room <= share, strict=True):
                if share > reach:
                    sizes = descending_fit(sizes, unit**2)
                elif met.any():
                    ends = np.flatnonzero(np.append(~met, True))
                    sizes = np.append(sizes, 0)[ends[np.searchsorted(ends, np.arange(len(sizes)))]]
                trial[columns] = np.maximum(sizes, 0) * unit + 0.0
        costs = np.nan_to_num(self.problem.loss.evaluate(trials)[0] + self._cost(trials), nan=np.inf)
        best = int(np.argmax(costs <= costs.min() + ROUNDING * abs(objective)))
        if costs[best] > objective + ROUNDING * (1 + abs(objective)):
            return x, 0.0, np.inf
        return trials[best], shares[best], room.min()


def _gaps(sizes: Floats) -> Floats:
    """Return how far each is above the next, or the last above 0."""
    gaps = sizes.copy()
    gaps[..., :-1] -= sizes[..., 1:]
    return gaps


def _joined_step(hessian: Floats, slopes: Floats, moves: Mask, cluster: Indices) -> Floats:
    """Return the Newton step in which some coordinates move, each cluster as one."""
    rows = np.flatnonzero(moves)
    starts = np.flatnonzero(np.diff(cluster[rows], prepend=-1))
    sums = sp.csr_array((np.ones(len(rows)), rows, np.append(starts, len(rows))), shape=(len(starts), len(slopes)))
    hessian, slopes = sums @ (sums @ hessian).T, sums @ slopes
    try:
        steps = cho_solve(cho_factor(hessian, check_finite=False), slopes, check_finite=False) if rows.size else slopes
    except np.linalg.LinAlgError:
        steps = slopes / hessian.diagonal()
    moved = np.zeros(len(moves))
    moved[rows] = -np.repeat(steps, np.diff(sums.indptr))
    return moved
