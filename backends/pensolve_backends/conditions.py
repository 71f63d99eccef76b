"""Read the optimality conditions, coefficient by coefficient and row by row, for the certificate."""

from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.compiled import kernel
from pensolve_backends.coordinate import Description, around, minimize, most_pull_at_zero, value_and_strength
from pensolve_backends.decrement import LARGEST_FACE, LEAST_CURVATURE
from pensolve_backends.layout import Coupling, Layout, Pieces
from pensolve_backends.tolerances import CONSTRAINT_TOLERANCE, L1_TOLERANCE, ROUNDING

# A coefficient this many times its error has run away, since mere rounding would leave a larger one.
FAR_OUT = 1e20


class Evidence(NamedTuple):
    """What is known at each point. `magnitude`, with the coefficients, is the size of what a gradient sums.

    `allowed` is each feature's tolerance if it has no L1 strength, and `shared` is its strength from a group, if any.
    `spare` is how much harder its group could be pulled, and stay at 0. A gain within the budget changes no gradient
    by more than `reach`.
    """

    points: Indices
    coef: Floats
    gradients: Floats
    magnitude: Floats
    allowed: Floats
    shared: Floats
    spare: Floats
    reach: float


class Totals(NamedTuple):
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


def describe_rows(layout: Layout, coupling: Coupling, coef: Floats, points: Indices | None = None) -> Description:
    """Describe coupled rows, with the slopes of every value that is within the tolerance of the row's own.

    `coupling` is the layout's, or just its columns that `coef` covers.
    """
    rows, slack = coef @ coupling.T, CONSTRAINT_TOLERANCE * (np.abs(coef) @ abs(coupling).T + layout.floor)
    pieces, places = layout.pieces, layout.places
    below, at, above = (Description.of(pieces, rows + way * slack, places, points) for way in (-1, 0, 1))
    return at._replace(left=below.left, right=above.right)


def misfits(layout: Layout, points: Indices, rows: Floats, multipliers: Floats) -> Floats:
    """Return what the rows could gain by moving to where their multipliers are their slopes.

    That is within their tolerance, but it counts under a steep term, or where huge coefficients widen the tolerance.
    """
    gains = np.zeros(len(points))
    _add_misfits(layout.pieces, points, layout.places, np.ascontiguousarray(rows), multipliers, gains)
    return gains


@kernel
def _add_misfits(pieces: Pieces, points: Indices, places: Indices, rows: Floats, slopes: Floats, gains: Floats) -> None:
    for t, point in enumerate(points):
        for row, j in enumerate(places):
            z, slope = rows[t, row], slopes[t, row]
            best = minimize(pieces, point, j, z, -slope, 0.0)
            saved = value_and_strength(pieces, point, j, z)[0] - value_and_strength(pieces, point, j, best)[0]
            gains[t] += max(saved + slope * (best - z), 0.0)


@kernel
def measure(
    pieces: Pieces, start: int, stop: int, evidence: Evidence, least: Floats, near: Mask, totals: Totals
) -> None:
    """Write the objective's `least` subgradients over zeros, and add up what that shows.

    Mark as `near` the coefficients that do not rest at 0, or that a step within reach could pull off it.
    Coefficients past the end of `allowed` are intercepts, which get the tightest tolerance before them.
    """
    allowed = evidence.allowed
    for t in range(start, stop):
        point = evidence.points[t]
        values, gradients, errors, shared = evidence.coef[t], evidence.gradients[t], least[t], evidence.shared[t]
        magnitude, tightest, firmness, spare = evidence.magnitude[t], np.inf, pieces.firmness[point], evidence.spare[t]
        for j in range(len(values)):
            magnitude += abs(values[j])
        penalty = worst = slack = leverage = excess = free_excess = intercept_excess = stranded = movable = 0.0
        for j in range(len(values)):
            x, gradient = values[j], gradients[j]
            pulled = most_pull_at_zero(pieces, firmness, j, gradient) if x == 0 else 1.0
            if pulled > min((spare[j] if len(spare) else 0.0) - evidence.reach, 0.0):
                near[j] = True
            if pulled <= 0 and j > 0:  # the first one is not skipped, since it starts `tightest`
                continue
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
