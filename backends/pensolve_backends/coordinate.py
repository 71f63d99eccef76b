"""The penalty on one coordinate: its slopes, its value, and the exact step along it."""

from typing import NamedTuple

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.compiled import ZERO, inlined, kernel
from pensolve_backends.layout import Pieces

# A parabola so steep that only the infinite slopes outside a domain can move a coordinate against it.
STAY_CLOSE = 1e250


class Around(NamedTuple):
    """A penalty's slope and curvature on each side of a value, and the nearest corners strictly on each side."""

    left: float
    right: float
    left_curvature: float
    right_curvature: float
    below: float
    above: float
    on_corner: bool


@inlined
def around(pieces: Pieces, point: int, coordinate: int, x: float) -> Around:
    left = right = left_curvature = right_curvature = 0.0
    below, above, on_corner = -np.inf, np.inf, False
    # Unsigned indices spare each lookup its test for counting from the end.
    at, j = np.uint64(point), np.uint64(coordinate)
    for entry in range(np.uint64(pieces.first[j]), np.uint64(pieces.first[j + np.uint64(1)])):
        table, scale, target = np.uint64(pieces.table[entry]), pieces.scale[entry], pieces.target[entry]
        before = after = np.uint64(0)
        for knot in range(pieces.knots.shape[2]):
            corner = target + pieces.knots[at, table, knot] / scale
            if corner > x:
                above = min(above, corner)
                break
            after += np.uint64(1)
            if corner < x:
                before, below = after, max(below, corner)
            else:
                on_corner = True
        z, weight = scale * (x - target), pieces.weight[entry] * scale
        left += weight * (pieces.slope[at, table, before] + pieces.curvature[at, table, before] * z)
        right += weight * (pieces.slope[at, table, after] + pieces.curvature[at, table, after] * z)
        left_curvature += weight * scale * pieces.curvature[at, table, before]
        right_curvature += weight * scale * pieces.curvature[at, table, after]
    return Around(left, right, left_curvature, right_curvature, below, above, on_corner)


@inlined
def value_and_strength(pieces: Pieces, point: int, coordinate: int, x: float) -> tuple[float, float]:
    """Return the penalty's value, not counting its domain, and its L1 strength: its least slope away from a target."""
    value = strength = 0.0
    for entry in range(pieces.first[coordinate], pieces.first[coordinate + 1]):
        table, scale = pieces.table[entry], pieces.scale[entry]
        knots, slopes = pieces.knots[point, table], pieces.slope[point, table]
        z, piece = scale * (x - pieces.target[entry]), 0
        for knot in range(len(knots)):
            piece += knots[knot] < z
            if knots[knot] == 0 and 0 < min(-slopes[knot], slopes[knot + 1]) < np.inf:
                strength += pieces.weight[entry] * scale * min(-slopes[knot], slopes[knot + 1])
        if slopes[piece] == -np.inf and z >= knots[piece]:
            piece += 1
        if abs(slopes[piece]) < np.inf:
            slope = slopes[piece] + pieces.curvature[point, table, piece] * z / 2
            value += pieces.weight[entry] * (pieces.constant[point, table, piece] + slope * z)
    return value, strength


@inlined
def pull(penalty: Around, gradient: float) -> float:
    """Return how fast the objective falls in the better direction: at most 0 if the coordinate is optimal."""
    return max(-gradient - penalty.right, gradient + penalty.left)


@inlined
def most_pull_at_zero(pieces: Pieces, firmness: float, coordinate: int, gradient: float) -> float:
    """A quick bound on `pull` at 0, where most coefficients of a wide model rest. It is 1 unless it shows rest."""
    down, up = gradient - firmness * pieces.hold[coordinate, 0], -gradient - firmness * pieces.hold[coordinate, 1]
    return max(down, up) if (down <= 0) & (up <= 0) else 1.0


def pulls_of(left: Floats, right: Floats, gradients: Floats) -> Floats:
    """`pull` for arrays of slopes, outside kernels."""
    return np.maximum(-gradients - right, gradients + left)


@inlined
def minimize(pieces: Pieces, point: int, coordinate: int, x: float, gradient: float, curvature: float) -> float:
    """Return the first minimizer downhill from x, of the penalty plus a parabola with this gradient and curvature."""
    rising = falling = False
    while True:
        penalty = around(pieces, point, coordinate, x)
        if not penalty.on_corner and curvature + penalty.left_curvature > 0:  # spares a guess at the direction
            best = x - (gradient + penalty.left) / (curvature + penalty.left_curvature)
            if penalty.below < best < penalty.above:
                return best
        if gradient + penalty.right < 0 and not falling:
            rising, corner = True, penalty.above
            best = x - (gradient + penalty.right) / max(curvature + penalty.right_curvature, 0.0)
        elif gradient + penalty.left > 0 and not rising:
            falling, corner = True, penalty.below
            best = x - (gradient + penalty.left) / max(curvature + penalty.left_curvature, 0.0)
        else:
            return x
        if penalty.below < best < penalty.above:
            return best
        if not abs(corner) < np.inf:
            return x
        gradient += curvature * (corner - x)
        x = corner


@kernel
def settle(pieces: Pieces, points: Indices, coordinates: Indices, coef: Floats, reach: Floats) -> None:
    """Move each point's coordinates into their domains, and onto any corner (or 0) within that point's `reach`."""
    for t, point in enumerate(points):
        for j, coordinate in enumerate(coordinates):
            x = coef[t, j]
            penalty = around(pieces, point, coordinate, x)
            if penalty.right == -np.inf or penalty.left == np.inf:
                coef[t, j] = minimize(pieces, point, coordinate, x, 0.0, STAY_CLOSE)
            elif not penalty.on_corner:
                coef[t, j] = nearby_corner(penalty.below, penalty.above, x, reach[t])


@kernel
def confine(pieces: Pieces, points: Indices, coordinates: Indices, x: Floats, guess: Floats) -> None:
    """Keep each guess on the piece or the corner that x is on. One row of x may serve all the points."""
    for t, point in enumerate(points):
        values = x[t % len(x)]
        for j, coordinate in enumerate(coordinates):
            penalty = around(pieces, point, coordinate, values[j])
            guess[t, j] = values[j] if penalty.on_corner else min(max(guess[t, j], penalty.below), penalty.above)


def l1_strengths(pieces: Pieces, points: Indices, coordinates: Indices) -> Floats:
    strengths = np.empty((len(points), len(coordinates)))
    _fill_strengths(pieces, points, coordinates, strengths)
    return strengths


@kernel
def _fill_strengths(pieces: Pieces, points: Indices, coordinates: Indices, strengths: Floats) -> None:
    for t, point in enumerate(points):
        for j, coordinate in enumerate(coordinates):
            strengths[t, j] = value_and_strength(pieces, point, coordinate, 0.0)[1]


@kernel
def rest(pieces: Pieces, coef: Floats) -> None:
    """Move the coordinates to the nearest minimizer of the first point's penalty alone."""
    for j in range(len(coef)):
        coef[j] = minimize(pieces, ZERO, j, coef[j], 0.0, 0.0)


@kernel
def shrink(pieces: Pieces, coef: Floats, curvature: float) -> None:
    """Replace each coefficient by the minimizer of its penalty plus a parabola about it."""
    for point in range(len(coef)):
        for j in range(coef.shape[1]):
            coef[point, j] = minimize(pieces, point, j, coef[point, j], 0.0, curvature)


@inlined
def nearby_corner(below: float, above: float, x: float, reach: float) -> float:
    """Return the corner, or else the 0, that lies within reach of x; or x itself."""
    if min(x - below, above - x) <= reach:
        return below if x - below < above - x else above
    return 0.0 if abs(x) <= reach else x


@kernel
def _describe(pieces: Pieces, points: Indices, coordinates: Indices, values: Floats, table: Floats) -> None:
    for t, point in enumerate(points):
        for j, coordinate in enumerate(coordinates):
            x = values[t, j]
            penalty = around(pieces, point, coordinate, x)
            table[0, t, j], table[1, t, j] = penalty.left, penalty.right
            table[2, t, j] = min(penalty.left_curvature, penalty.right_curvature)
            table[3, t, j], table[4, t, j] = value_and_strength(pieces, point, coordinate, x)
            table[5, t, j], table[6, t, j] = (x, x) if penalty.on_corner else (penalty.below, penalty.above)


class Description(NamedTuple):
    """The penalty at some values; each field is points × coordinates. The piece there runs from `below` to `above`."""

    left: Floats
    right: Floats
    curvature: Floats
    value: Floats
    strength: Floats
    below: Floats
    above: Floats

    @staticmethod
    def of(
        pieces: Pieces, values: Floats, coordinates: Indices | None = None, points: Indices | None = None
    ) -> "Description":
        """Coordinates and points are the first ones, unless listed."""
        table = np.empty((len(Description._fields), *values.shape))
        points = np.arange(len(values)) if points is None else points
        coordinates = np.arange(values.shape[1]) if coordinates is None else coordinates
        _describe(pieces, points, coordinates, np.ascontiguousarray(values), table)
        return Description(*table)

    @property
    def feasible(self) -> Mask:
        return (self.left < np.inf) & (self.right > -np.inf)

    @property
    def total(self) -> Floats:
        """Each point's value, which is +∞ outside a domain."""
        return np.where(self.feasible.all(axis=1), self.value.sum(axis=1), np.inf)
