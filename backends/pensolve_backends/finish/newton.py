"""One safeguarded Newton loop for every smooth loss, around the solvers for a quadratic one.

A few neighbouring path points advance together on one Hessian, which is renewed when progress slows. Their
gradients then come from one matrix product, and Anderson's extrapolation makes up for the shared curvature.
"""

from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.coordinate import settle
from pensolve_backends.finish import anderson
from pensolve_backends.finish.damping import FIRST_DAMPING, next_damping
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
SLOW, SLOW_IF_WIDE, WIDE = 0.4, 0.7, 128
# From a start that breaks a constraint, any step counts as a gain. This keeps it from running off along a flat.
UNCHECKED_DAMPING = 1e-2
# A model's solutions serve as starts if they are no further from the straight line than this share of its size.
TRUST = 0.5
# One more step is likely to remove an error of this many allowances, and single precision cannot see a smaller one.
LAST_STEP, ROUGH_NOISE = 5.0, 3e-7
# A Hessian that costs several steps serves the next block too, if x has moved less than this, and so η about as far.
STILL_GOOD = 0.2
# The errors allowed are worked out again once x has changed by this share.
MOVED = 0.1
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


class _Live(NamedTuple):
    """The points of a block that are still moving. `history` is points × (goals, steps) × the latest few × x."""

    places: Indices
    now: Iterates
    errors: Floats
    allowed: Floats
    history: Floats

    @property
    def are_near(self) -> Mask:
        return np.asarray(self.errors < np.maximum(LAST_STEP, ROUGH_NOISE / self.allowed.min(axis=1)))

    def take(self, kept: Mask) -> "_Live":
        if kept.all():
            return self
        return _Live(self.places[kept], self.now.take(kept), self.errors[kept], self.allowed[kept], self.history[kept])

    def noting(self, goal: Floats, *, afresh: bool) -> "_Live":
        past = self.history[:, :, :0] if afresh else self.history[:, :, 1 - MEMORY :]
        history = np.empty((len(goal), 2, past.shape[2] + 1, goal.shape[1]))
        history[:, :, :-1], history[:, 0, -1], history[:, 1, -1] = past, goal, goal - self.now.x
        return _Live(*self[:-1], history)


class _Newton:
    def __init__(self, problem: Problem, solver: Solver, working: Indices) -> None:
        self._layout, self._solver, self._working = problem.layout, solver, working
        self._exact, self._rough = objectives(problem, working)
        self._is_coupled, self._is_convex = problem.layout.rows > 0, problem.is_convex
        self._is_prepared, self._prepared_at = False, np.full(len(working), np.inf)

    def predict(self, points: Indices, last: Floats) -> Floats:
        """Return starts for some points, from the solutions before them.

        The last two are continued in a straight line, and the quadratic model in the middle of that solves them all.
        """
        x, objective = np.repeat(last[-1:], len(points), axis=0), self._rough or self._exact
        if len(last) < 2 or self._is_coupled:
            return x
        ahead = objective.confined(points, x + np.outer(1 + np.arange(len(points)), last[-1] - last[-2]), x)
        middle = len(points) // 2
        both = objective.at(points[[middle, middle]], np.array([ahead[middle], x[middle]]), np.empty((2, 0)))
        if not both.objective[0] < both.objective[1]:
            return x
        if not self._is_convex:
            return ahead
        self._is_prepared = objective.is_rough and bool(np.linalg.norm(ahead[middle] - self._prepared_at) < STILL_GOOD)
        if not self._is_prepared:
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
        self._is_prepared, self._prepared_at = True, x.copy()

    def _converge(self, objective: Objective, points: Indices, x: Floats) -> Floats:
        """Move x until its errors are allowed, and return the multipliers."""
        multipliers = np.zeros((len(points), self._layout.rows))
        now, allowed = objective.at(points, x.copy(), multipliers), self._solver.allowed(points, x)
        errors = np.full(len(points), np.inf) if self._is_coupled else (now.pulls / allowed).max(axis=1)
        going = ~(np.isnan(now.objective) | (errors <= 1))
        live = _Live(np.arange(len(points)), now, errors, allowed, np.empty((len(points), 2, 0, x.shape[1])))
        live, anchor = live.take(going), x.copy()
        damping = objective.least_damping if np.isfinite(live.now.objective).all() else UNCHECKED_DAMPING
        centre, renewals = None if self._is_prepared else len(live.places) // 2, 0
        for _ in range(MOST_ROUGH_STEPS if objective.is_rough else MOST_STEPS):
            if not live.places.size:
                break
            if 1 < len(live.places) < renewals:  # the points are too unlike to share a Hessian, so each goes on alone
                for at in live.places.tolist():
                    self._is_prepared = False
                    multipliers[[at]] = self._converge(objective, points[[at]], x[at : at + 1])
                break
            if centre is not None:
                self._prepare(objective, live.now.x[centre], damping)
                renewals += 1
            goal, multipliers[live.places] = self._solver.solve(points[live.places], live.now.x, live.now.gradients)
            live = live.noting(goal, afresh=centre is not None)
            shortcut = self._shortcut(objective, points[live.places], live.history)
            steps = [goal] if shortcut is None else [shortcut, goal]
            if objective.is_rough and (near := live.are_near).any():  # the exact loss will check their last step
                x[live.places[near]], centre = steps[0][near], None
                live, steps = live.take(~near), [step[~near] for step in steps]
                if not live.places.size:
                    break
            at, allowed = live.places, live.allowed
            now, whole, stuck = _search(objective, points[at], live.now, steps, multipliers[at])
            x[at] = now.x
            if np.abs(x - anchor).max() > MOVED * np.abs(anchor).max():
                anchor, allowed = x.copy(), self._solver.allowed(points[at], now.x)
            errors = (now.pulls / allowed).max(axis=1)
            errors[~whole] = np.inf
            slow = ~(errors < (SLOW_IF_WIDE if x.shape[1] > WIDE else SLOW) * live.errors)
            going, is_idle = errors > 1, centre is not None and not live.history[centre, 1, -1].any()
            # A point is given up if it gains nothing even on its own fresh Hessian. But a model that is not convex
            # may point uphill, and one that is flat may not move, until it is damped enough.
            if centre is not None and stuck[centre]:
                going[centre] &= not self._is_convex and damping < 1
            elif is_idle:
                going[centre] &= damping < FIRST_DAMPING
            damping = next_damping(damping, objective.least_damping, was_cut=is_idle or not whole.all())
            live, slow_ones = _Live(at, now, errors, allowed, live.history).take(going), slow[going].nonzero()[0]
            centre = slow_ones[len(slow_ones) // 2] if slow_ones.size else None
        return multipliers

    def _shortcut(self, objective: Objective, points: Indices, history: Floats) -> Floats | None:
        """Return where the steps so far are heading, within the pieces of the latest one's goal."""
        if history.shape[2] < 2 or self._is_coupled or not np.isfinite(history).all():
            return None
        return objective.confined(points, anderson.limits(history), history[:, 0, -1])


def _search(
    objective: Objective, points: Indices, now: Iterates, steps: list[Floats], multipliers: Floats
) -> tuple[Iterates, Mask, Mask]:
    """Move each point to the first that lowers its objective: one of some whole steps, or part of the last.

    Also return which did not have to cut their step, and which could take none.
    """
    ceiling, start = now.objective + objective.rounding * (1 + np.abs(now.objective)), now.x
    found = objective.at(points, steps[0].copy(), multipliers)
    whole = found.objective <= ceiling
    if not (stuck := ~whole).any():
        return found, whole, stuck
    for kept, old in zip(found, now, strict=True):
        kept[stuck] = old[stuck]
    cut_steps = (start + (steps[-1] - start) / 3**cut for cut in range(1, MOST_CUTS))
    for attempt, x in enumerate(chain(steps[1:], cut_steps), 1):
        trial = objective.at(points[stuck], x[stuck], multipliers[stuck])
        moved = np.flatnonzero(stuck)[falls := trial.objective <= ceiling[stuck]]
        for kept, new in zip(found, trial, strict=True):
            kept[moved] = new[falls]
        whole[moved], stuck[moved] = attempt < len(steps), False
        if not stuck.any():
            break
    return found, whole, stuck
