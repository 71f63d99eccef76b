"""One safeguarded Newton loop for every smooth loss, around the solvers for a quadratic one.

A few neighbouring path points advance together on one Hessian, which is renewed when progress slows. Their
gradients then come from one matrix product.
"""

from typing import Protocol

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.certificate import describe_rows
from pensolve_backends.coordinate import Description, settle
from pensolve_backends.problem import Problem, Smooth
from pensolve_backends.threads import blocks

GROUP = 6
# The Hessian is renewed when a step leaves more than this share of a point's error.
SLOW = 0.2
# Damping keeps a step finite where the loss is flat. It rises when a step has to be cut, and falls otherwise.
LEAST_DAMPING, FIRST_DAMPING = 1e-13, 1e-6
# A rise of this share of the objective, or of 1, is rounding.
ROUNDING = 1e-13
# Limits for input on which the loop fails. The certificate then rejects the result.
MOST_STEPS, MOST_CUTS = 300, 40


class Solver(Protocol):
    """Minimizes a quadratic model of the loss, plus the terms, over a working set. Arrays cover that set only."""

    def prepare(self, loss: Smooth, coef: Floats, columns: Indices, damping: float) -> None:
        """Take the model's curvature from the loss at `coef`, where the working set is `columns`."""

    def solve(self, points: Indices, x: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        """Return the minimizers and multipliers, given a start and its gradient for the first point or for each."""

    def curvature_times(self, steps: Floats) -> Floats: ...

    def allowed(self, points: Indices, x: Floats) -> Floats:
        """Return the error in the gradient that is small enough."""


def minimize(
    problem: Problem,
    solver: Solver,
    points: Indices,
    working: Indices,
    starts: Floats,
    gradients: Floats,
    earlier: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Return the working coefficients and the multipliers at some points, with other coefficients held still.

    `starts` and `gradients` are for the first point or for each. `earlier` has the two solutions before the first.
    """
    if problem.loss.is_quadratic:
        solver.prepare(problem.loss, starts[0], working, 0.0)
        return solver.solve(points, starts[:, working], gradients[:, working])
    newton = _Newton(problem, solver, working)
    if len(starts) > 1:
        solved = [newton.run(points[group], starts[group, working]) for group in blocks(len(points), GROUP)]
    else:
        solved, last = [], starts[:, working] if earlier is None else earlier
        first = 0 if earlier is not None else 1  # a start far from the path is better left to one point
        for group in filter(len, [points[:first], *(points[first:][at] for at in blocks(len(points) - first, GROUP))]):
            solved.append(newton.run(group, newton.extrapolate(group, last)))
            last = np.vstack([last, solved[-1][0]])[-2:] if len(solved) > first else solved[-1][0]
    return np.vstack([x for x, _ in solved]), np.vstack([multipliers for _, multipliers in solved])


class _Newton:
    def __init__(self, problem: Problem, solver: Solver, working: Indices) -> None:
        self._layout, self._solver, self._working = problem.layout, solver, working
        self._loss, kept = problem.loss.select(working)
        self._columns, self._width = np.searchsorted(kept, working), len(kept)
        self._places = problem.size + np.arange(problem.layout.rows)
        self._coupling = None if self._layout.coupling is None else self._layout.coupling[:, working]

    def extrapolate(self, points: Indices, last: Floats) -> Floats:
        """Continue the last two solutions in a straight line, with no coefficient passing a corner."""
        x = np.repeat(last[-1:], len(points), axis=0)
        if len(last) < 2 or self._coupling is not None:
            return x
        piece = Description.of(self._layout.pieces, x, self._working, points)
        ahead = np.clip(x + np.outer(1 + np.arange(len(points)), last[-1] - last[-2]), piece.below, piece.above)
        ends = self._evaluate(points[[-1, -1]], np.array([ahead[-1], x[-1]]))[0]
        return ahead if ends[0] < ends[1] else x

    @np.errstate(invalid="ignore", over="ignore")
    def run(self, points: Indices, x: Floats) -> tuple[Floats, Floats]:
        x, multipliers = x.copy(), np.zeros((len(points), len(self._places)))
        settle(self._layout.pieces, points, self._working, x, np.zeros(len(x)))
        objective, gradients = self._evaluate(points, x)
        errors, damping = np.full(len(points), np.inf), LEAST_DAMPING
        live = np.flatnonzero(np.isfinite(gradients).all(axis=1))
        centre: int | None = len(live) // 2
        for _ in range(MOST_STEPS):
            if not live.size:
                break
            if centre is not None:
                self._solver.prepare(self._loss, self._spread(x[live[[centre]]])[0], self._columns, damping)
            goal, multipliers[live] = self._solver.solve(points[live], x[live], gradients[live])
            expected = gradients[live] + self._solver.curvature_times(goal - x[live])
            whole, stuck = self._search(points, live, goal, x, objective, gradients)
            misses = np.abs(gradients[live] - expected) / self._solver.allowed(points[live], x[live])
            error = np.where(whole, misses.max(axis=1), np.inf)
            slow = ~(error < SLOW * errors[live]) | ~whole
            damping = max(damping / 10, LEAST_DAMPING) if whole.all() else max(damping * 4, FIRST_DAMPING)
            errors[live], going = error, (error > 1) & ~(stuck & (np.arange(len(live)) == centre))
            live, slow = live[going], np.flatnonzero(slow[going])
            centre = slow[len(slow) // 2] if slow.size else None
        return x, multipliers

    def _search(
        self, points: Indices, live: Indices, goal: Floats, x: Floats, objective: Floats, gradients: Floats
    ) -> tuple[Mask, Mask]:
        """Move each live point toward its goal, cutting the step until the objective falls, and update the arrays.

        Return which took the whole step, and which could take none.
        """
        whole, waiting = np.zeros(len(live), np.bool_), np.arange(len(live))
        for cut in range(MOST_CUTS):
            at = live[waiting]
            trial = goal[waiting] if cut == 0 else x[at] + (goal[waiting] - x[at]) / 3**cut
            values, slopes = self._evaluate(points[at], trial)
            falls = values <= objective[at] + ROUNDING * (1 + np.abs(objective[at]))
            falls &= np.isfinite(slopes).all(axis=1)
            x[at[falls]], objective[at[falls]], gradients[at[falls]] = trial[falls], values[falls], slopes[falls]
            whole[waiting[falls]] = cut == 0
            if not (waiting := waiting[~falls]).size:
                break
        return whole, np.isin(np.arange(len(live)), waiting)

    def _evaluate(self, points: Indices, x: Floats) -> tuple[Floats, Floats]:
        """Return the objective, which is +∞ where a constraint is broken, and the loss's gradient."""
        values, gradients = self._loss.evaluate(self._spread(x))
        values += Description.of(self._layout.pieces, x, self._working, points).value.sum(axis=1)
        if self._coupling is not None:
            rows = describe_rows(self._layout.pieces, self._coupling, self._places, x, points)
            values += np.where(rows.feasible.all(axis=1), rows.value.sum(axis=1), np.inf)
        return np.where(np.isnan(values), np.inf, values), gradients[:, self._columns]

    def _spread(self, x: Floats) -> Floats:
        if x.shape[1] == self._width:
            return x
        coef = np.zeros((len(x), self._width))
        coef[:, self._columns] = x
        return coef
