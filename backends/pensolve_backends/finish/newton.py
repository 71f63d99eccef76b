"""One safeguarded Newton loop for every smooth loss, around the solvers for a quadratic one.

A few neighbouring path points advance together on one Hessian, which is renewed when progress slows. Their
gradients then come from one matrix product, and Anderson's extrapolation makes up for the shared curvature.
"""

from itertools import chain
from typing import Protocol

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.coordinate import pulls_of, settle
from pensolve_backends.finish import anderson
from pensolve_backends.finish.objective import Iterates, Objective, objectives
from pensolve_backends.problem import Curved, Problem
from pensolve_backends.threads import blocks

# A product with this many gradients costs little more than with one.
BLOCK_POINTS = 16
# Where there are many stationary points, each path point must start near the one before.
NONCONVEX_POINTS = 4
# How many past steps the extrapolation reads.
MEMORY = 5
# The Hessian is renewed when a step leaves more than this share of a point's error; or a greater share, where
# there are so many coefficients that a Hessian costs several steps.
SLOW, SLOW_IF_WIDE, WIDE = 0.4, 0.7, 256
# Damping keeps a step finite where the loss is flat. It rises when a step has to be cut, and falls otherwise.
FIRST_DAMPING = 1e-6
# A model's solutions serve as starts if they are no further from the straight line than this share of its size.
TRUST = 0.5
# One more step is likely to remove an error of this many allowances, and single precision cannot see a smaller one.
LAST_STEP, ROUGH_NOISE = 5.0, 3e-7
# Within this many allowances, x changes too little to change them.
NEAR = 1e4
# Limits for input on which the loop fails. The certificate then rejects the result.
MOST_STEPS, MOST_ROUGH_STEPS, MOST_CUTS = 300, 15, 40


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
    gradients: Floats | None,
    earlier: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Return the working coefficients and the multipliers at some points, with other coefficients held still.

    `starts`, and their `gradients` if known, are for the first point or for each. `earlier` has the two solutions
    before the first.
    """
    if problem.loss.is_quadratic:
        solver.prepare(problem.loss, starts[0], working, 0.0)
        gradients = problem.loss.evaluate(starts)[1] if gradients is None else gradients
        return solver.solve(points, starts[:, working], gradients[:, working])
    newton = _Newton(problem, solver, working)
    groups = blocks(len(points), BLOCK_POINTS if problem.is_convex else NONCONVEX_POINTS)
    if len(starts) > 1:
        solved = [newton.run(points[group], starts[group, working], rough=False) for group in groups]
    else:
        solved, last = [], starts[:, working] if earlier is None else earlier
        for group in groups:
            solved.append(newton.run(points[group], newton.predict(points[group], last), rough=True))
            last = np.vstack([last, solved[-1][0]])[-2:]
    return np.vstack([x for x, _ in solved]), np.vstack([multipliers for _, multipliers in solved])


class _Newton:
    def __init__(self, problem: Problem, solver: Solver, working: Indices) -> None:
        self._layout, self._solver, self._working = problem.layout, solver, working
        self._exact, self._rough = objectives(problem, working)
        self._is_coupled, self._is_convex = problem.layout.rows > 0, problem.is_convex
        self._is_prepared = False

    def predict(self, points: Indices, last: Floats) -> Floats:
        """Return starts for some points, from the solutions before them.

        The last two are continued in a straight line, and the quadratic model in the middle of that solves them all.
        """
        x, objective = np.repeat(last[-1:], len(points), axis=0), self._rough or self._exact
        if len(last) < 2 or self._is_coupled:
            return x
        ahead = objective.confined(points, x + np.outer(1 + np.arange(len(points)), last[-1] - last[-2]), x)
        middle = len(points) // 2
        both = objective.at(points[[middle, middle]], np.array([ahead[middle], x[middle]]))
        if not both.objective[0] < both.objective[1]:
            return x
        if not self._is_convex:
            return ahead
        self._prepare(objective, ahead[middle], objective.least_damping)
        modelled = self._solver.solve(points, both.x[:1], both.gradients[:1])[0]
        return modelled if np.abs(modelled - ahead).max() <= TRUST * (1 + np.abs(ahead).max()) else ahead

    @np.errstate(invalid="ignore", over="ignore")
    def run(self, points: Indices, x: Floats, *, rough: bool) -> tuple[Floats, Floats]:
        """Come as near as single precision allows, if asked and if it pays, and then finish exactly."""
        x = x.copy()
        settle(self._layout.pieces, points, self._working, x, np.zeros(len(x)))
        if rough and self._rough:
            self._converge(self._rough, points, x)
        multipliers = self._converge(self._exact, points, x)
        self._is_prepared = False
        return x, multipliers

    def _prepare(self, objective: Objective, x: Floats, damping: float) -> None:
        self._solver.prepare(objective.loss, objective.spread(x[None])[0], objective.columns, damping)
        self._is_prepared = True

    def _converge(self, objective: Objective, points: Indices, x: Floats) -> Floats:
        """Move x until its errors are allowed, and return the multipliers."""
        now, multipliers = objective.at(points, x), np.zeros((len(points), self._layout.rows))
        allowed = self._solver.allowed(points, x)

        def errors_of(live: Indices) -> Floats:
            forces = now.gradients[live] + objective.coupled_forces(multipliers[live])
            return np.asarray(np.max(pulls_of(now.left[live], now.right[live], forces) / allowed[live], axis=1))

        errors = np.full(len(points), np.inf) if self._is_coupled else errors_of(np.arange(len(points)))
        live = np.flatnonzero(np.isfinite(now.gradients).all(axis=1) & ~(errors <= 1))
        centre, damping = None if self._is_prepared else len(live) // 2, objective.least_damping
        history = np.empty((2, len(live), 0, x.shape[1]))
        for _ in range(MOST_ROUGH_STEPS if objective.is_rough else MOST_STEPS):
            if not live.size:
                break
            if centre is not None:
                self._prepare(objective, x[live[centre]], damping)
                history = history[:, :, :0]
            goal, multipliers[live] = self._solver.solve(points[live], x[live], now.gradients[live])
            latest = np.array([goal, goal - x[live]])
            history = np.concatenate([history[:, :, 1 - MEMORY :], latest[:, :, None]], axis=2)
            shortcut = self._shortcut(objective, points[live], history)
            if (
                objective.is_rough
                and (near := errors[live] < np.maximum(LAST_STEP, ROUGH_NOISE / allowed[live].min(axis=1))).any()
            ):
                # The exact loss will check this step, so it need not be tried here.
                x[live[near]] = (goal if shortcut is None else shortcut)[near]
                centre = None
                live, history, goal, latest = live[~near], history[:, ~near], goal[~near], latest[:, ~near]
                shortcut = None if shortcut is None else shortcut[~near]
                if not live.size:
                    break
            whole, stuck = _search(objective, points, live, now, goal, shortcut)
            if not np.all(errors[live] < NEAR):
                allowed[live] = self._solver.allowed(points[live], x[live])
            error = np.where(whole, errors_of(live), np.inf)
            slow = ~(error < (SLOW_IF_WIDE if x.shape[1] > WIDE else SLOW) * errors[live])
            damping = max(damping / 10, objective.least_damping) if whole.all() else max(damping * 4, FIRST_DAMPING)
            # A point is given up if it gains nothing even on its own fresh Hessian. A model that is not convex
            # may point uphill, until it is damped enough.
            stuck &= self._is_convex or damping > 1
            spent = (stuck | ~latest[1].any(axis=1)) & (np.arange(len(live)) == centre)
            errors[live], going = error, (error > 1) & ~spent
            live, history, slow_ones = live[going], history[:, going], np.flatnonzero(slow[going])
            centre = slow_ones[len(slow_ones) // 2] if slow_ones.size else None
        return multipliers

    def _shortcut(self, objective: Objective, points: Indices, history: Floats) -> Floats | None:
        """Return where the steps so far are heading, within the pieces of the latest one's goal."""
        goals, steps = history
        if goals.shape[1] < 2 or self._is_coupled or not np.isfinite(history).all():
            return None
        return objective.confined(points, anderson.limits(goals, steps), goals[:, -1])


def _search(
    objective: Objective, points: Indices, live: Indices, now: Iterates, goal: Floats, shortcut: Floats | None
) -> tuple[Mask, Mask]:
    """Move each live point to the first that lowers its objective: the shortcut, the goal, or part of the way.

    Return which did not have to cut their step, and which could take none.
    """
    whole, stuck, start = np.zeros(len(live), np.bool_), np.ones(len(live), np.bool_), now.x[live]
    whole_steps = [goal] if shortcut is None else [shortcut, goal]
    cut_steps = (start + (goal - start) / 3**cut for cut in range(1, MOST_CUTS))
    for attempt, x in enumerate(chain(whole_steps, cut_steps)):
        at = live[stuck]
        trial = objective.at(points[at], x[stuck])
        falls = trial.objective <= now.objective[at] + objective.rounding * (1 + np.abs(now.objective[at]))
        falls &= np.isfinite(trial.gradients).all(axis=1)
        for kept, found in zip(now, trial, strict=True):
            kept[at[falls]] = found[falls]
        moved = np.flatnonzero(stuck)[falls]
        whole[moved], stuck[moved] = attempt < len(whole_steps), False
        if not stuck.any():
            break
    return whole, stuck
