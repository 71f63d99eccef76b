"""The one judge of every solution. From a backend it takes only coefficients and multipliers."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.conditions import Evidence, Totals, describe_rows, measure, misfits
from pensolve_backends.decrement import SHARING, Slopes, decrements
from pensolve_backends.problem import Duals, Problem
from pensolve_backends.threads import blocks, for_each
from pensolve_backends.tolerances import CONSTRAINT_TOLERANCE, GRADIENT_TOLERANCE, OBJECTIVE_TOLERANCE, budget_of

# A few dozen roundings: what is left of the rows' forces on one coefficient where they balance exactly.
CANCELLATION = 1e-14
# Repeated equations can have multipliers of any size, so rounding is allowed for forces of only this many gradients.
GREATEST_FORCE = 1e7
# How many gradients are held at once, and how many each thread takes.
PART_CELLS, BLOCK_CELLS = 2**20, 2**16
# This many numbers are copied sooner than their zeros are found.
NARROW = 2048


@dataclass(frozen=True)
class Verdict:
    """For each point: the objective in solver units, and two errors as shares of what is allowed.

    `conditions` is the worst optimality condition; `excess` estimates the objective's distance from the optimum.
    """

    objective: Floats
    conditions: Floats
    excess: Floats

    @property
    def passed(self) -> Mask:
        return (self.conditions <= 1) & (self.excess <= 1)

    @property
    def failed(self) -> Indices:
        return (~self.passed).nonzero()[0]


@np.errstate(invalid="ignore", over="ignore")  # a wild solution must fail quietly
def certify(problem: Problem, coef: Floats, duals: Duals) -> Verdict:
    """Check every point of a solution against its problem."""
    priced, found, fresh = problem.priced(np.maximum(duals.balls, 0)), np.empty((3, len(coef))), np.arange(len(coef))
    if problem.verdicts:
        known = [problem.verdicts.get(key) for key in _keys(fresh, coef, duals.rows)]
        fresh = fresh[[verdict is None for verdict in known]]
        found[:] = np.transpose([np.zeros(3) if verdict is None else verdict for verdict in known])
    for part in blocks(len(fresh), max(SHARING, PART_CELLS // problem.size)) if fresh.size else ():
        at = part if len(fresh) == len(coef) else fresh[part]
        some, own = coef[at], Duals(duals.rows[at], duals.balls[at])
        found[:, at] = _judge(problem, priced, fresh[part], some, own, *problem.loss.evaluate(some))
    return Verdict(*found)


class Ahead:
    """Some points of a problem without balls, to be judged while their gradients are at hand, so that none is stored.

    Screening may read the gradients first. `certify` uses such a verdict only for exactly the numbers that earned it.
    """

    def __init__(self, problem: Problem, points: Indices, coef: Floats) -> None:
        self._problem, self._points, self._coef = problem, points, coef
        self._values, self.gradients = problem.loss.evaluate(coef)

    @np.errstate(invalid="ignore", over="ignore")
    def judge(self, count: int, multipliers: Floats) -> None:
        """Note the verdicts on the first points."""
        points, coef, multipliers = self._points[:count], self._coef[:count], multipliers[:count]
        duals, values, gradients = Duals(multipliers, multipliers[:, :0]), self._values[:count], self.gradients[:count]
        found = _judge(self._problem, self._problem, points, coef, duals, values, gradients)
        self._problem.verdicts.update(zip(_keys(points, coef, multipliers), found.T, strict=True))


def _keys(points: Indices, coef: Floats, multipliers: Floats) -> Iterator[Hashable]:
    """Keys are equal only if all the numbers are, and short if most are 0."""
    for point, x, rows in zip(points.tolist(), coef, multipliers, strict=True):
        used = (x != 0).nonzero()[0] if len(x) > NARROW else None
        yield point, x.tobytes() if used is None else (used.tobytes(), x[used].tobytes()), rows.tobytes()


def _judge(
    problem: Problem, priced: Problem, points: Indices, coef: Floats, duals: Duals, values: Floats, gradients: Floats
) -> Floats:
    """Return the three rows of a `Verdict`, given the loss's values and gradients."""
    loss, pieces = problem.loss, priced.layout.pieces
    feasible = np.isfinite(values)
    magnitude = np.ones(len(coef))
    if not loss.is_piecewise_quadratic:  # far from the data's level, an exponential's slopes are as large as its value
        magnitude = np.fmax(magnitude, values)
    totals, misfit = Totals(*np.zeros((len(Totals._fields), len(coef)))), np.zeros(len(coef))

    if (coupling := priced.layout.coupling) is not None:
        rows = describe_rows(priced.layout, coupling, coef, points)
        feasible &= rows.feasible.all(axis=1)
        multipliers = np.clip(duals.rows, rows.left, rows.right)
        misfit = misfits(priced.layout, points, coef @ coupling.T, multipliers)
        greatest = GREATEST_FORCE * (1 + np.abs(gradients).max(axis=1, keepdims=True))
        gradients = gradients + multipliers @ coupling
        summed = np.minimum(np.abs(multipliers) @ abs(coupling), greatest)
        magnitude += summed.max(axis=1)
        values = values + rows.value.sum(axis=1)

    shared, spare, grouped = *np.empty((2, len(coef), 0)), np.zeros(len(coef))
    if groups := problem.groups:
        state = groups.state(pieces, points, coef, gradients)
        gradients, grouped = gradients + state.forces, state.value
        shared, spare = groups.l1_strengths(points, problem.size), groups.spare(state, problem.size)
    allowed = GRADIENT_TOLERANCE * loss.null_gradient[: math.prod(loss.shape)]
    reach = math.sqrt(2 * OBJECTIVE_TOLERANCE * loss.null_loss * loss.diagonal.max())
    evidence = Evidence(points, coef, gradients, magnitude, allowed, shared, spare, reach)
    errors, near = np.zeros(coef.shape), np.zeros(problem.size, np.bool_)
    for_each(
        lambda at: measure(pieces, at.start, at.stop, evidence, errors, near, totals),
        blocks(len(coef), BLOCK_CELLS // problem.size),
    )
    excess = totals.excess
    if coupling is None:  # scaling the multipliers down by the slack gives a dual point, and this is its gap
        gap = totals.slack * (totals.leverage + 2 * grouped) + totals.slack**2 * values
        excess = np.minimum(excess, gap + totals.free_excess)
    objective, unseen = values + totals.penalty + grouped, totals.stranded + misfit
    for ball, price in zip(problem.balls, np.maximum(duals.balls, 0).T, strict=True):
        filled = ball.measure(coef)
        feasible &= filled <= ball.radius[points] * (1 + CONSTRAINT_TOLERANCE)
        objective -= price * filled
        unseen += price * np.maximum(ball.radius[points] - filled, 0)

    budget = budget_of(problem, objective)
    conditions = np.where(feasible, totals.conditions, np.inf)
    if (doubtful := ((conditions <= 1) & (excess + unseen > budget)).nonzero()[0]).size:
        cells = np.ix_(doubtful, columns := near.nonzero()[0])
        slopes = Slopes(gradients[cells], errors[cells], spare[cells] if groups else np.zeros((len(doubtful), 1)))
        if coupling is not None:  # great forces that cancel leave their rounding, which no step could gain from
            slopes.errors[:] -= np.clip(slopes.errors, -CANCELLATION * summed[cells], CANCELLATION * summed[cells])
        enough = (budget - unseen)[doubtful]
        excess[doubtful] = decrements(priced, points[doubtful], coef[doubtful], columns, slopes, enough)
    return np.array([objective, conditions, (excess + unseen) / budget])
