"""Exact arithmetic on piecewise-quadratic functions with finite values, for all path points at once."""

import numpy as np

from pensolve_backends.arrays import Floats, Mask
from pensolve_backends.table import Table

# Numbers that differ by this share of the numbers that made them differ only by rounding.
SAME = 1e-14
# Kernels read the knots one by one, and each nested abs can double them.
MOST_KNOTS = 200


class NotPiecewise(Exception):
    """The result would not be piecewise quadratic."""


def line(constant: Floats, slope: Floats | float) -> Table:
    zeros = np.zeros((len(constant), 1))
    return Table(zeros[:, :0], constant[:, None] + zeros, np.reshape(slope, (-1, 1)) + zeros, zeros)


def scaled(table: Table, factor: Floats | float) -> Table:
    column = np.reshape(factor, (-1, 1))
    return Table(table.knots, table.constant * column, table.slope * column, table.curvature * column)


def added(first: Table, second: Table) -> Table:
    knots, ours, theirs = _aligned(first, second)
    return _tidied(knots, _rounded_sum(np.array([ours, theirs])))


def multiplied(first: Table, second: Table) -> Table:
    knots, (c1, s1, q1), (c2, s2, q2) = _aligned(first, second)
    if np.any(q1 * q2) or np.any(q1 * s2 + q2 * s1):
        raise NotPiecewise
    return _tidied(knots, np.array([c1 * c2, c1 * s2 + s1 * c2, c1 * q2 + q1 * c2 + 2 * s1 * s2]))


def maximum(first: Table, second: Table) -> Table:
    knots, ours, theirs = _aligned(first, second)
    knots = np.sort(np.hstack([knots, _crossings(knots, ours - theirs)]), axis=1)
    ours, theirs = _on(first, knots), _on(second, knots)
    low, high = _ends(knots)
    span = 1 + np.abs(knots).max(axis=1, keepdims=True, initial=0)
    low, high = np.maximum(low, -2 * span), np.minimum(high, 2 * span)
    # The two do not cross within a piece, but may touch once, so two places decide which is higher.
    lead = sum(_value(ours - theirs, low + share * (high - low)) for share in (1 / 3, 2 / 3))
    parts = np.where(lead >= 0, ours, theirs)
    for piece in reversed(range(knots.shape[1])):  # an empty piece copies its neighbour
        empty = (low == high)[:, piece]
        parts[:, empty, piece] = parts[:, empty, piece + 1]
    return _tidied(knots, parts)


def convex_points(table: Table) -> Mask:
    """Return the points at which no piece curves down, and the slope never falls at a knot."""
    return np.asarray((slope_jumps(table) >= 0).all(axis=1) & (table.curvature >= 0).all(axis=1))


def slope_jumps(table: Table) -> Floats:
    """Return how far the slope rises at each knot: exactly 0 where the pieces join smoothly."""
    slopes, bends = table.slope, table.curvature
    parts = np.array([slopes[:, 1:], bends[:, 1:] * table.knots, -slopes[:, :-1], -bends[:, :-1] * table.knots])
    return _rounded_sum(parts)


def least(table: Table) -> Floats:
    """Return each point's least value, for a convex table; −∞ if it falls without end."""
    (low, high), parts = _ends(table.knots), _parts(table)
    with np.errstate(all="ignore"):
        best = np.clip(np.nan_to_num(-table.slope / table.curvature, posinf=np.inf, neginf=-np.inf), low, high)
        return np.asarray(np.where(np.isfinite(best), _value(parts, best), -np.inf).min(axis=1))


def _rounded_sum(addends: Floats) -> Floats:
    total = addends.sum(axis=0)
    return np.where(np.abs(total) < SAME * np.abs(addends).sum(axis=0), 0.0, total)


def _parts(table: Table) -> Floats:
    return np.array([table.constant, table.slope, table.curvature])


def _value(parts: Floats, z: Floats) -> Floats:
    return np.asarray(parts[0] + (parts[1] + parts[2] * z / 2) * z)


def _ends(knots: Floats) -> tuple[Floats, Floats]:
    far = np.full((len(knots), 1), np.inf)
    return np.hstack([-far, knots]), np.hstack([knots, far])


def _on(table: Table, knots: Floats) -> Floats:
    """Return the table's constants, slopes and curvatures on the pieces between more knots."""
    pieces = np.sum(table.knots[:, None, :] <= _ends(knots)[0][:, :, None], axis=2)
    return _parts(table)[:, np.arange(len(knots))[:, None], pieces]


def _aligned(first: Table, second: Table) -> tuple[Floats, Floats, Floats]:
    if np.array_equal(first.knots, second.knots) or first.is_quadratic or second.is_quadratic:
        ours, theirs = np.broadcast_arrays(_parts(first), _parts(second))
        return (second if first.is_quadratic else first).knots, ours, theirs
    knots = np.sort(np.hstack([first.knots, second.knots]), axis=1)
    return knots, _on(first, knots), _on(second, knots)


@np.errstate(all="ignore")
def _crossings(knots: Floats, parts: Floats) -> Floats:
    """Return where a function changes sign inside its pieces. A point with fewer crossings gets knots at 0."""
    (constant, slope, curvature), (low, high) = parts, _ends(knots)
    discriminant = slope**2 - 2 * curvature * constant
    larger = -(slope + np.copysign(np.sqrt(discriminant), slope))
    roots = np.array([2 * constant / larger, larger / curvature])
    margin = SAME * np.abs(roots)
    inside = (discriminant > SAME * slope**2) & (low + margin < roots) & (roots < high - margin)
    return np.asarray(np.hstack(list(np.where(inside, roots, 0)))[:, np.hstack(list(inside)).any(axis=0)] + 0.0)


def _tidied(knots: Floats, parts: Floats) -> Table:
    """Leave out the knots at which nothing changes at any point."""
    needed = np.any(parts[:, :, 1:] != parts[:, :, :-1], axis=(0, 1))
    if needed.sum() > MOST_KNOTS:
        raise NotPiecewise
    return Table(knots[:, needed], *parts[:, :, np.append(True, needed)])
