"""Group norms on more coefficients than rows: Newton's method on the fit and on one number for each group.

At the optimum, a group's scaled coefficients are z = −t·g, where g is its gradient, and either t = 0 or ‖g‖ is its
strength. Given every t, the fit solves a ridge problem with one equation a row. So no large Gram matrix is needed.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import LinAlgError, cho_factor, solve_triangular
from scipy.linalg.blas import dtrsv

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.data.design import dense_gram
from pensolve_backends.finish.grouped import Grouped
from pensolve_backends.problem import Curved, Problem
from pensolve_backends.threads import checkpoint

# Descent slows down once the coefficients in use are this share of the rows.
CROWDED = 0.5
# A group this near its strength may enter before the factors are renewed.
NEARLY_IN = 0.97
# The factors are renewed when a step leaves more than this share of the error.
SLOW = 0.25
# Where these are not enough, as from a poor start, descent takes over.
MOST_STEPS, MOST_SWAPS = 30, 20


class _Factors(NamedTuple):
    """With K = I + B·diag(t)·Bᵀ = LLᵀ, and V the directions in which some groups move the fit: L, L⁻¹V and VᵀK⁻¹V."""

    groups: Indices
    lower: Floats
    moves: Floats
    bounded: "_Bounded"


class RowNewton(Grouped):
    """Implements `Solver`, for a dense root and no terms but the groups. Arrays here run group by group."""

    def prepare(self, loss: Curved, coef: Floats, columns: Indices, damping: float) -> None:
        self._arguments, self._has_hessian = (loss, coef, columns, damping), False
        self._columns = loss.root(coef, columns, damping).dense().T[self._groups.member] / self._groups.scale[:, None]
        self._sizes = self._groups.sizes
        self._factors: _Factors | None = None

    def solve(self, points: Indices, x: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        member, scale = self._groups.member, self._groups.scale
        solutions, allowed = np.empty((len(points), x.shape[1])), self.allowed(points, x)[:, member] / scale
        fits, amounts = list[Floats](), list[Floats]()
        for at, point in enumerate(points):
            checkpoint()
            strength, origin = self._groups.strength[point], min(at, len(x) - 1)
            start = x[at] if at < len(x) else solutions[at - 1]
            if at < len(x) or not fits:
                z = start[member] * scale
                linear = gradients[origin, member] / scale - self._columns @ (x[origin, member] * scale @ self._columns)
                fits, amounts = [z @ self._columns], [self._amounts(z, strength)]
            fit, t = (2 * past[-1] - past[max(len(past) - 2, 0)] for past in (fits, amounts))
            if found := self._converge(linear, fit, t, strength, allowed[at]):
                solutions[at, member] = found[0] / scale
                fits, amounts = [*fits[-1:], found[1]], [*amounts[-1:], found[2]]
                continue
            if not self._has_hessian:
                super().prepare(*self._arguments)
            gradient = gradients[[origin]] + (start - x[origin]) @ self._model.hessian
            solutions[[at]], fits, self._has_hessian = super().solve(points[[at]], start[None], gradient)[0], [], True
        return solutions, np.empty((len(points), 0))

    def _amounts(self, z: Floats, strength: Floats) -> Floats:
        """Return each group's t. A coefficient that is free has −z for its t, as if its gradient were 1."""
        return np.divide(self._norms(z), strength, out=-z[self._groups.start[:-1]], where=strength > 0)

    def _norms(self, values: Floats) -> Floats:
        return np.asarray(np.sqrt(np.add.reduceat(values * values, self._groups.start[:-1])))

    @np.errstate(all="ignore")
    def _converge(
        self, linear: Floats, fit: Floats, t: Floats, strength: Floats, allowed: Floats
    ) -> tuple[Floats, Floats, Floats] | None:
        """Return z, the fit and t; or None if they do not settle."""
        free, columns, last = strength == 0, self._columns, np.inf
        own, allowed = self._groups.start[:-1][free], np.minimum.reduceat(allowed, self._groups.start[:-1])
        t = np.where(free, t, np.maximum(t, 0))
        for _ in range(MOST_STEPS if np.all(self._sizes[free] == 1) else 0):
            direction = linear + columns @ fit
            norms = self._norms(direction)
            slack = strength - norms
            slack[free], direction[own], norms[free] = -direction[own], 1, 1
            z = -np.repeat(t, self._sizes) * direction + 0
            miss = fit - z @ columns
            error = np.max(np.where((t != 0) | free, np.abs(slack), -slack) / allowed)
            if error < 1 and np.max(self._norms(columns @ miss) / allowed) < 1:
                return z, fit, t
            error, near = error + np.abs(miss).max() / allowed.max(), (t != 0) | (slack <= 0) | free
            try:
                if self._factors is None or not error < SLOW * last or near.sum() > near[self._factors.groups].sum():
                    near |= norms > NEARLY_IN * strength
                    self._factors = self._factored(near, t * ~free, direction / np.repeat(norms, self._sizes))
                groups, lower, moves, bounded = self._factors
                miss = dtrsv(lower, miss, lower=True)
                sizes = (t * norms)[groups]
                step = bounded.step(slack[groups] + miss @ moves, sizes, free[groups])
            except (LinAlgError, ValueError):
                break
            fit = fit - dtrsv(lower, miss + moves @ step, lower=True, trans=True)
            t[groups], last = (sizes + step) / norms[groups], error
        self._factors = None
        return None

    def _factored(self, near: Mask, t: Floats, units: Floats) -> _Factors:
        entries, sizes = np.repeat(near, self._sizes), self._sizes[near]
        columns = self._columns[entries]
        by_group = units[entries], np.arange(len(columns)), np.append(0, np.cumsum(sizes))
        moves = sp.csr_array(by_group) @ columns
        columns *= np.sqrt(np.repeat(t[near], sizes))[:, None]
        kernel = dense_gram(columns)
        kernel.flat[:: len(kernel) + 1] += 1
        lower = cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)[0]
        moves = solve_triangular(lower, moves.T, lower=True, overwrite_b=True, check_finite=False)
        return _Factors(np.flatnonzero(near), lower, moves, _Bounded(moves.T @ moves))


class _Bounded:
    """Minimizes a quadratic with no size falling below 0, by guessing which sizes end there."""

    def __init__(self, gram: Floats) -> None:
        self._gram, self._moving = gram, np.empty(0, np.bool_)

    def step(self, slopes: Floats, sizes: Floats, free: Mask) -> Floats:
        moving, gram = free | (sizes > 0) | (slopes < 0), self._gram
        for _ in range(MOST_SWAPS):
            step = np.where(moving, 0, -sizes)
            if not moving.any():
                return step
            if not np.array_equal(moving, self._moving):
                self._factor = cho_factor(
                    gram[moving].compress(moving, axis=1).T, overwrite_a=True, check_finite=False
                )[0]
                self._moving = moving
            step[moving] = -dtrsv(self._factor, dtrsv(self._factor, (slopes + gram @ step)[moving], trans=True))
            moving = free | np.where(moving, sizes + step > 0, slopes + gram @ step < 0)
            if np.array_equal(moving, self._moving):
                return step
        raise LinAlgError


def suits_rows(problem: Problem, in_use: int) -> bool:
    return not problem.piecewise and 0 < CROWDED * problem.loss.largest_factored < in_use
