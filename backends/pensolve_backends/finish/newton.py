"""One safeguarded Newton loop for every smooth loss, around the solvers for a quadratic one.

A few neighbouring path points advance together on one Hessian, which is renewed when progress slows. Their
gradients then come from one matrix product, and Anderson's extrapolation makes up for the shared curvature.
"""

from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.certificate import describe_rows
from pensolve_backends.coordinate import Description, pulls_of, settle
from pensolve_backends.finish import anderson
from pensolve_backends.losses.general import GeneralLoss
from pensolve_backends.problem import Curved, Problem
from pensolve_backends.threads import blocks

# A product with this many gradients costs little more than with one.
BLOCK_POINTS = 16
# Where there are many stationary points, each path point must start near the one before.
NONCONVEX_POINTS = 4
# How many past steps the extrapolation reads.
MEMORY = 5
# The Hessian is renewed when a step leaves more than this share of a point's error.
SLOW = 0.4
# Damping keeps a step finite where the loss is flat. It rises when a step has to be cut, and falls otherwise.
LEAST_DAMPING, FIRST_DAMPING = 1e-16, 1e-6
# A rise of this share of the objective, or of 1, is rounding.
ROUNDING = 1e-13
# Limits for input on which the loop fails. The certificate then rejects the result.
MOST_STEPS, MOST_CUTS = 300, 40


class Solver(Protocol):
    """Minimizes a quadratic model of the loss, plus the terms, over a working set. Arrays cover that set only."""

    def prepare(self, loss: Curved, coef: Floats, columns: Indices, damping: float) -> None:
        """Take the model's curvature from the loss at `coef`, where the working set is `columns`."""

    def solve(self, points: Indices, x: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        """Return the minimizers and multipliers, given a start and its gradient for the first point or for each."""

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
    groups = blocks(len(points), BLOCK_POINTS if problem.is_convex else NONCONVEX_POINTS)
    if len(starts) > 1:
        solved = [newton.run(points[group], starts[group, working]) for group in groups]
    else:
        solved, last = [], starts[:, working] if earlier is None else earlier
        for group in groups:
            solved.append(newton.run(points[group], newton.extrapolate(points[group], last)))
            last = solved[-1][0][-2:]
    return np.vstack([x for x, _ in solved]), np.vstack([multipliers for _, multipliers in solved])


class _Iterates(NamedTuple):
    """For each point: where it is, its objective (+∞ if a constraint is broken), and the loss's gradient.

    `left` and `right` are the slopes of the terms on single coefficients, and of the groups.
    """

    x: Floats
    objective: Floats
    gradients: Floats
    left: Floats
    right: Floats


class _Newton:
    def __init__(self, problem: Problem, solver: Solver, working: Indices) -> None:
        self._layout, self._solver, self._working = problem.layout, solver, working
        assert isinstance(problem.loss, GeneralLoss)
        self._loss, kept = problem.loss.select(working)
        self._columns, self._width = np.searchsorted(kept, working), len(kept)
        self._coupling = None if self._layout.coupling is None else self._layout.coupling[:, working]
        self._groups = problem.groups and problem.groups.within(working)
        # A model that is not convex may point uphill, until it is damped enough.
        self._last_damping = 0.0 if problem.is_convex else 1.0

    def extrapolate(self, points: Indices, last: Floats) -> Floats:
        """Continue the last two solutions in a straight line, with no coefficient passing a corner."""
        x = np.repeat(last[-1:], len(points), axis=0)
        if len(last) < 2 or self._coupling is not None:
            return x
        ahead = self._confined(points, x + np.outer(1 + np.arange(len(points)), last[-1] - last[-2]), x)
        ends = self._evaluate(points[[-1, -1]], np.array([ahead[-1], x[-1]])).objective
        return ahead if ends[0] < ends[1] else x

    @np.errstate(invalid="ignore", over="ignore")
    def run(self, points: Indices, x: Floats) -> tuple[Floats, Floats]:
        x, multipliers = x.copy(), np.zeros((len(points), self._layout.rows))
        settle(self._layout.pieces, points, self._working, x, np.zeros(len(x)))
        now, errors, damping = self._evaluate(points, x), np.full(len(points), np.inf), LEAST_DAMPING
        live = np.flatnonzero(np.isfinite(now.gradients).all(axis=1))
        centre: int | None = len(live) // 2
        for _ in range(MOST_STEPS):
            if not live.size:
                break
            if centre is not None:
                self._solver.prepare(self._loss, self._spread(x[live[[centre]]])[0], self._columns, damping)
                history = np.empty((2, len(live), 0, x.shape[1]))
            goal, multipliers[live] = self._solver.solve(points[live], x[live], now.gradients[live])
            latest = np.array([goal, goal - x[live]])
            history = np.concatenate([history[:, :, 1 - MEMORY :], latest[:, :, None]], axis=2)
            whole, stuck = self._search(points, live, now, goal, self._shortcut(points[live], history))

            forces = now.gradients[live] + (0 if self._coupling is None else multipliers[live] @ self._coupling)
            pulls = pulls_of(now.left[live], now.right[live], forces)
            error = np.where(whole, np.max(pulls / self._solver.allowed(points[live], x[live]), axis=1), np.inf)
            slow = ~(error < SLOW * errors[live])
            damping = max(damping / 10, LEAST_DAMPING) if whole.all() else max(damping * 4, FIRST_DAMPING)
            # A point is given up if it gains nothing even on its own fresh Hessian.
            spent = (stuck & (damping > self._last_damping) | ~latest[1].any(axis=1)) & (np.arange(len(live)) == centre)
            errors[live], going = error, (error > 1) & ~spent
            live, history, slow_ones = live[going], history[:, going], np.flatnonzero(slow[going])
            centre = slow_ones[len(slow_ones) // 2] if slow_ones.size else None
        return x, multipliers

    def _shortcut(self, points: Indices, history: Floats) -> Floats | None:
        """Return where the steps so far are heading, within the pieces of the latest one's goal."""
        goals, steps = history
        if goals.shape[1] < 2 or self._coupling is not None or not np.isfinite(history).all():
            return None
        return self._confined(points, anderson.limit(goals, steps), goals[:, -1])

    def _confined(self, points: Indices, guess: Floats, x: Floats) -> Floats:
        """Keep a guess on the pieces that x is on, and its groups at 0 where those of x are."""
        piece = Description.of(self._layout.pieces, x, self._working, points)
        guess = np.clip(guess, piece.below, piece.above)
        if self._groups:
            guess *= self._groups.spread(self._groups.state(self._layout.pieces, points, x, x).norms > 0, x.shape[1])
        return guess

    def _search(
        self, points: Indices, live: Indices, now: _Iterates, goal: Floats, shortcut: Floats | None
    ) -> tuple[Mask, Mask]:
        """Move each live point to the first that lowers its objective: the shortcut, the goal, or part of the way.

        Return which did not have to cut their step, and which could take none.
        """
        whole, stuck, start = np.zeros(len(live), np.bool_), np.ones(len(live), np.bool_), now.x[live]
        whole_steps = [goal] if shortcut is None else [shortcut, goal]
        cut_steps = (start + (goal - start) / 3**cut for cut in range(1, MOST_CUTS))
        for attempt, x in enumerate(chain(whole_steps, cut_steps)):
            at = live[stuck]
            trial = self._evaluate(points[at], x[stuck])
            falls = trial.objective <= now.objective[at] + ROUNDING * (1 + np.abs(now.objective[at]))
            falls &= np.isfinite(trial.gradients).all(axis=1)
            for kept, found in zip(now, trial, strict=True):
                kept[at[falls]] = found[falls]
            moved = np.flatnonzero(stuck)[falls]
            whole[moved], stuck[moved] = attempt < len(whole_steps), False
            if not stuck.any():
                break
        return whole, stuck

    def _evaluate(self, points: Indices, x: Floats) -> _Iterates:
        values, gradients = self._loss.evaluate(self._spread(x))
        penalty = Description.of(self._layout.pieces, x, self._working, points)
        values += penalty.value.sum(axis=1)
        if self._coupling is not None:
            values += describe_rows(self._layout, self._coupling, x, points).total
        gradients, forces = gradients[:, self._columns], np.zeros(1)
        if self._groups:
            forces, _, _, cost = self._groups.state(self._layout.pieces, points, x, gradients)
            values += cost
        values[np.isnan(values)] = np.inf
        return _Iterates(x, values, gradients, penalty.left + forces, penalty.right + forces)

    def _spread(self, x: Floats) -> Floats:
        if x.shape[1] == self._width:
            return x
        coef = np.zeros((len(x), self._width))
        coef[:, self._columns] = x
        return coef
