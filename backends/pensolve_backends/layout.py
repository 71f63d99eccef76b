"""Piecewise terms arranged by coordinate, the one form in which kernels meet a penalty or a constraint.

Each row of a coupled term becomes one more coordinate, z = coupling·b. Every term is then a function of a single
coordinate, and all that ties them together is that linear equation.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.compiled import kernel, merged
from pensolve_backends.terms import Coupled, Piecewise, Separable
from pensolve_backends.units import power_of_two

Coupling: TypeAlias = Floats | sp.csr_array

# Each sparse operation costs as much as a dense one on this many cells.
DENSE_CELLS = 2**12
# The range in which a double has all its digits.
SMALLEST, GREATEST = sys.float_info.min, sys.float_info.max


class Pieces(NamedTuple):
    """Coordinate j's entries are `first[j]` to `first[j + 1]`; each is weight·φ(scale·(x − target)).

    `table` says which φ. The next four arrays are points × tables × (knots or pieces), padded with knots at +∞.
    A coordinate at 0 costs nothing there, and withstands at least firmness[point]·hold[j] of pull, down and up.
    Where that may not be so, its `hold` is NaN.
    """

    first: Indices
    table: Indices
    scale: Floats
    target: Floats
    weight: Floats
    knots: Floats
    constant: Floats
    slope: Floats
    curvature: Floats
    hold: Floats
    firmness: Floats


@dataclass(frozen=True)
class Layout:
    """`coupling` has rows of size about 1, and is None where no term is coupled.

    A row is measured against its own terms plus its `floor`: 0 for a constraint, and otherwise 1, the loss's scale.
    """

    pieces: Pieces
    coupling: Coupling | None
    floor: Floats

    @property
    def rows(self) -> int:
        return 0 if self.coupling is None else self.coupling.shape[0]

    @property
    def places(self) -> Indices:
        """The coupled rows' coordinates."""
        return np.arange(len(self.pieces.first) - 1 - self.rows, len(self.pieces.first) - 1)

    @property
    def row_sizes(self) -> Floats:
        """What the terms' own rows were divided by."""
        return self.pieces.scale[self.pieces.first[self.places]]

    def extended(self, coef: Floats) -> Floats:
        """Append the coupled rows' values to each point's coefficients."""
        return coef if self.coupling is None else np.hstack([coef, coef @ self.coupling.T])


def lay_out(terms: Sequence[Piecewise], size: int, points: int) -> Layout:
    separable = [term for term in terms if isinstance(term, Separable)]
    coupled = [term for term in terms if isinstance(term, Coupled)]
    if not coupled:
        return Layout(_pieces(separable, size, points), None, np.empty(0))
    coupling: Coupling
    if size * sum(len(term.offset) for term in coupled) <= DENSE_CELLS:
        coupling = np.vstack([term.matrix.toarray() for term in coupled])
        row_sizes = power_of_two(np.abs(coupling).max(axis=1))
        coupling /= row_sizes[:, None]
    else:
        stacked = sp.vstack([term.matrix for term in coupled], format="csr")
        row_sizes = power_of_two(abs(stacked).max(axis=1).toarray().ravel())
        coupling = sp.csr_array(sp.diags_array(1 / row_sizes) @ stacked)
    end = 0
    for term in coupled:
        rows = np.arange(end, end := end + len(term.offset))
        scale = row_sizes[rows]
        separable.append(Separable(size + rows, scale, term.offset / scale, term.weight, term.table, term.source))
    floor = np.concatenate([np.full(len(term.offset), float(not term.table.is_constraint)) for term in coupled])
    return Layout(_pieces(separable, size + end, points), coupling, floor)


def _pieces(terms: Sequence[Separable], coordinates: int, points: int) -> Pieces:
    widest = max((term.table.knots.shape[1] for term in terms), default=0)
    knots = np.full((points, len(terms), widest), np.inf)
    constant, slope, curvature = np.zeros((3, points, len(terms), widest + 1))
    for index, table in enumerate(term.table for term in terms):
        count = table.knots.shape[1]
        knots[:, index, :count] = table.knots
        constant[:, index, : count + 1] = table.constant
        slope[:, index, : count + 1] = table.slope
        curvature[:, index, : count + 1] = table.curvature
    entries, first = sum(len(term.columns) for term in terms), np.zeros(coordinates + 2, np.int64)
    tables, numbers = np.empty(entries, np.int64), np.empty((3, entries))
    if terms:
        columns = np.concatenate([term.columns for term in terms], dtype=np.int64)
        unsorted = np.concatenate([(term.scale, term.target, term.weight) for term in terms], axis=1, dtype=float)
        _sort(columns, np.array([len(term.columns) for term in terms]), unsorted, first, tables, numbers)
    hold, firmness, first_slopes = np.zeros((coordinates, 2)), np.empty(points), np.empty((len(terms), 2))
    scale, target, weight = numbers
    pieces = Pieces(first[:-1], tables, scale, target, weight, knots, constant, slope, curvature, hold, firmness)
    _fill_holds(pieces, first_slopes)
    return pieces


@kernel
def _sort(columns: Indices, counts: Indices, given: Floats, first: Indices, tables: Indices, numbers: Floats) -> None:
    """Order the terms' entries by coordinate, by counting. Each count moves down one place in `first` as it is used."""
    for column in columns:
        first[column + 2] += 1
    for j in range(2, len(first)):
        first[j] += first[j - 1]
    start = 0
    for table, count in enumerate(counts):
        for entry in range(start, start + count):
            place = first[columns[entry] + 1]
            first[columns[entry] + 1], tables[place] = place + 1, table
            for field in range(3):
                numbers[field, place] = given[field, entry]
        start += count


@kernel
def _fill_holds(pieces: Pieces, first_slopes: Floats) -> None:
    """Add up the first point's slopes beside 0. Only a bound holds without limit, and not a sum that overflows."""
    _fill_firmness(pieces, first_slopes)
    for j in range(len(pieces.hold)):
        for entry in range(pieces.first[j], pieces.first[j + 1]):
            weight = np.nan if pieces.target[entry] else pieces.weight[entry] * pieces.scale[entry]
            for side in range(2):
                before, slope = pieces.hold[j, side], first_slopes[pieces.table[entry], side]
                total = before + weight * slope
                pieces.hold[j, side] = GREATEST if total == np.inf and max(before, slope) < np.inf else total


@merged
def _fill_firmness(pieces: Pieces, first_slopes: Floats) -> None:
    """Find the least share of its first slopes that any table keeps at each point. NaN marks a table not at rest."""
    for point in range(len(pieces.firmness)):
        least = GREATEST
        for table in range(len(first_slopes)):
            before = after = 0
            for knot in pieces.knots[point, table]:
                before, after = before + (knot < 0), after + (knot <= 0)
            for side, slope in enumerate((-pieces.slope[point, table, before], pieces.slope[point, table, after])):
                if slope < 0 or pieces.constant[point, table, before] != 0:
                    first_slopes[table, side] = np.nan
                elif point == 0:
                    first_slopes[table, side] = slope
                if slope < least * first_slopes[table, side]:
                    least = slope / first_slopes[table, side]
        pieces.firmness[point] = least if least > SMALLEST else 0.0
