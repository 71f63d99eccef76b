"""The one judge of every solution. From a backend it takes only coefficients and multipliers."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.compiled import kernel
from pensolve_backends.coordinate import Description, around, pull_at_zero, value_and_strength
from pensolve_backends.decrement import LARGEST_FACE, LEAST_CURVATURE, SHARING, decrements
from pensolve_backends.layout import Coupling, Layout, Pieces
from pensolve_backends.problem import Duals, Problem
from pensolve_backends.threads import blocks, for_each

# The promise: the objective's excess as a share of the null loss; a condition's error as a share of the
# feature's L1 strength or, where it has none, of the null model's largest gradient.
OBJECTIVE_TOLERANCE = 1e-7
L1_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 1e-6
# How far a linear row or a ball may be from its end, as a share of the sum of its terms.
CONSTRAINT_TOLERANCE = 1e-12
# A few hundred roundings: no gradient is known better than this share of the numbers summed in it.
ROUNDING = 1e-13
# A few dozen roundings: what is left of the rows' forces on one coefficient where they balance exactly.
CANCELLATION = 1e-14
# Repeated equations can have multipliers of any size, so rounding is allowed for forces of only this many gradients.
GREATEST_FORCE = 1e7
# A coefficient this many times its error has run away, since mere rounding would leave a larger one.
FAR_OUT = 1e20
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


class _Evidence(NamedTuple):
    """What is known at each point. `magnitude`, with the coefficients, is the size of what a gradient sums.

    `allowed` is each feature's tolerance if it has no L1 strength, and `shared` is its strength from a group, if any.
    """

    points: Indices
    coef: Floats
    gradients: Floats
    magnitude: Floats
    allowed: Floats
    shared: Floats


class _Totals(NamedTuple):
    """The penalty; the worst condition; the worst error as a share of an L1 strength; and Σ|slope·coefficient|.

    The next two are Newton decrements with the least curvature: of all coefficients, and of those with no L1 strength.
    `stranded` is what coefficients could gain that are further out than any such step reaches.
    """

    penalty: Floats
    conditions: Floats
    slack: Floats
    leverage: Floats
    excess: Floats
    free_excess: Floats
    stranded: Floats


def budget_of(problem: Problem, objective: Floats) -> Floats:
    """Return how far above the optimum each objective may be."""
    return OBJECTIVE_TOLERANCE * problem.loss.null_loss + ROUNDING * np.abs(objective)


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
    totals = _Totals(*np.zeros((len(_Totals._fields), len(coef))))

    if (coupling := priced.layout.coupling) is not None:
        rows = describe_rows(priced.layout, coupling, coef, points)
        feasible &= rows.feasible.all(axis=1)
        multipliers = np.clip(duals.rows, rows.left, rows.right)
        greatest = GREATEST_FORCE * (1 + np.abs(gradients).max(axis=1, keepdims=True))
        gradients = gradients + multipliers @ coupling
        summed = np.minimum(np.abs(multipliers) @ abs(coupling), greatest)
        magnitude += summed.max(axis=1)
        values = values + rows.value.sum(axis=1)

    shared, grouped = np.empty((len(coef), 0)), np.zeros(len(coef))
    if groups := problem.groups:
        forces, _, _, grouped = groups.state(pieces, points, coef, gradients)
        gradients = gradients + forces
        shared = groups.l1_strengths(points, problem.size)
    allowed = GRADIENT_TOLERANCE * loss.null_gradient[: math.prod(loss.shape)]
    evidence = _Evidence(points, coef, gradients, magnitude, allowed, shared)
    errors = np.zeros(coef.shape)
    for_each(
        lambda at: _measure(pieces, at.start, at.stop, evidence, errors, totals),
        blocks(len(coef), BLOCK_CELLS // problem.size),
    )
    excess = totals.excess
    if coupling is None:  # scaling the multipliers down by the slack gives a dual point, and this is its gap
        gap = totals.slack * (totals.leverage + 2 * grouped) + totals.slack**2 * values
        excess = np.minimum(excess, gap + totals.free_excess)
    objective, unseen = values + totals.penalty + grouped, totals.stranded
    for ball, price in zip(problem.balls, np.maximum(duals.balls, 0).T, strict=True):
        measure = ball.measure(coef)
        feasible &= measure <= ball.radius[points] * (1 + CONSTRAINT_TOLERANCE)
        objective -= price * measure
        unseen += price * np.maximum(ball.radius[points] - measure, 0)

    budget = budget_of(problem, objective)
    conditions = np.where(feasible, totals.conditions, np.inf)
    if (doubtful := ((conditions <= 1) & (excess + unseen > budget)).nonzero()[0]).size:
        errors = errors[doubtful]
        if coupling is not None:  # great forces that cancel leave their rounding, which no step could gain from
            errors -= np.clip(errors, -CANCELLATION * summed[doubtful], CANCELLATION * summed[doubtful])
        excess[doubtful] = decrements(priced, points[doubtful], coef[doubtful], errors, (budget - unseen)[doubtful])
    return np.array([objective, conditions, (excess + unseen) / budget])


def describe_rows(layout: Layout, coupling: Coupling, coef: Floats, points: Indices | None = None) -> Description:
    """Describe coupled rows, with the slopes of every value that is within the tolerance of the row's own.

    `coupling` is the layout's, or just its columns that `coef` covers.
    """
    rows, slack = coef @ coupling.T, CONSTRAINT_TOLERANCE * (np.abs(coef) @ abs(coupling).T + layout.floor)
    pieces, places = layout.pieces, layout.places
    below, at, above = (Description.of(pieces, rows + way * slack, places, points) for way in (-1, 0, 1))
    return at._replace(left=below.left, right=above.right)


@kernel
def _measure(pieces: Pieces, start: int, stop: int, evidence: _Evidence, least: Floats, totals: _Totals) -> None:
    """Write the objective's `least` subgradients over zeros, and add up what that shows.

    Coefficients past the end of `allowed` are intercepts, which get the tightest tolerance before them.
    """
    allowed = evidence.allowed
    for t in range(start, stop):
        point = evidence.points[t]
        values, gradients, errors, shared = evidence.coef[t], evidence.gradients[t], least[t], evidence.shared[t]
        magnitude, tightest, firmness = evidence.magnitude[t], np.inf, pieces.firmness[point]
        for j in range(len(values)):
            magnitude += abs(values[j])
        penalty = worst = slack = leverage = excess = free_excess = intercept_excess = stranded = movable = 0.0
        for j in range(len(values)):
            x, gradient = values[j], gradients[j]
            if x == 0 and j > 0 and pull_at_zero(pieces, firmness, j, gradient) <= 0:
                continue  # the first one is not skipped, since it starts `tightest`
            slopes = around(pieces, point, j, x)
            low, high = gradient + slopes.left, gradient + slopes.right
            errors[j] = error = 0.0 if low <= 0 <= high else low if low > 0 else high
            value, strength = value_and_strength(pieces, point, j, x)
            strength += shared[j] if len(shared) else 0.0
            curvature = max(slopes.left_curvature if error > 0 else slopes.right_curvature, 0.0)
            noise = ROUNDING * (magnitude + abs(gradient) + curvature * abs(x))
            tolerance = tightest if j >= len(allowed) else L1_TOLERANCE * strength if strength else allowed[j]
            tightest = min(tightest, tolerance or np.inf)  # a constant column has none
            share = abs(error) / max(noise, tolerance if tolerance < np.inf else 0.0)
            worst = max(worst, share) if share < np.inf else np.inf
            gain = error * error / (2 * (curvature + LEAST_CURVATURE))
            excess += gain
            stranded += abs(error * x) if abs(x) > FAR_OUT * abs(error) else 0.0
            if strength:
                slack, leverage = max(slack, abs(error) / strength), leverage + abs(gradient * x) + abs(value)
            elif j < len(allowed):
                free_excess += gain
            else:  # columns are centred, so an intercept moves no further than the other coefficients do
                intercept_excess += min(gain, abs(error) * magnitude)
            movable += error != 0 or not (slopes.on_corner or (x == 0 and len(shared) > 0))
            penalty += value
        totals.penalty[t], totals.conditions[t] = penalty, worst
        totals.slack[t], totals.leverage[t] = slack, leverage
        totals.free_excess[t], totals.stranded[t] = free_excess + intercept_excess, stranded
        totals.excess[t] = excess if movable <= LARGEST_FACE else free_excess + intercept_excess
