"""Write a piecewise-quadratic term with new variables, as a quadratic cost under linear constraints."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.terms import Piecewise


class Cells(NamedTuple):
    """A sparse matrix's entries. To build a SciPy matrix for each small block would take longer than the solve."""

    row: Indices
    column: Indices
    value: Floats

    @staticmethod
    def of(matrix: sp.csr_array | sp.coo_array) -> "Cells":
        if matrix.format == "coo":
            return Cells(matrix.row.astype(np.int64), matrix.col.astype(np.int64), matrix.data)
        row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return Cells(row, matrix.indices.astype(np.int64), matrix.data)

    @staticmethod
    def picking(columns: Indices, value: float = 1.0) -> "Cells":
        """Return a row for each of these columns, with one entry there."""
        return Cells(np.arange(len(columns)), columns, np.full(len(columns), float(value)))


@dataclass(frozen=True)
class Stretch:
    """One piece of φ, as a variable u with 0 ≤ size·u ≤ length that moves z by `direction`·size·u.

    It costs weight·(slope·size·u + curvature·(size·u)²/2). φ is convex, so stretches fill up in order.
    """

    direction: int
    slope: Floats
    curvature: Floats
    length: Floats


@dataclass(frozen=True)
class Lifted:
    """A term Σ weight·φ(z), where z = size·(matrix·b − offset) and the matrix has rows of length 1.

    A quadratic φ or a pure constraint has no stretches. Otherwise z is the first knot plus the stretches.
    """

    term: Piecewise
    matrix: sp.csr_array
    offset: Floats
    size: Floats
    stretches: tuple[Stretch, ...]

    @property
    def constant(self) -> Floats:
        """The cost at each point that the stretches, or the quadratic's z terms, leave out."""
        table = self.term.table
        if not self.stretches:
            return np.asarray(table.constant[:, 0] * self.term.weight.sum())
        piece, knot = int(np.isinf(table.slope[:, 0]).any()), table.knots[:, 0]
        slope = np.nan_to_num(table.slope[:, piece], posinf=0) + table.curvature[:, piece] * knot / 2
        constant: Floats = (table.constant[:, piece] + slope * knot) * self.term.weight.sum()
        return constant


def lift(term: Piecewise, size: int) -> Lifted:
    rows, table = term.coupled(size), term.table
    matrix, row = rows.matrix, Cells.of(rows.matrix).row
    sizes = np.sqrt(np.bincount(row, matrix.data**2, len(rows.offset)))
    sizes[sizes == 0] = 1
    matrix = sp.csr_array((matrix.data / sizes[row], matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
    stretches = []
    if not (table.is_quadratic or table.is_constraint):
        beyond = np.full(len(table.knots), np.inf)
        ends = np.column_stack([-beyond, table.knots, beyond])
        for piece in range(table.slope.shape[1]):
            direction, start = (1, ends[:, piece]) if piece else (-1, ends[:, 1])
            closed = np.isinf(table.slope[:, piece])
            slope = np.where(closed, 0, direction * (table.slope[:, piece] + table.curvature[:, piece] * start))
            length = np.where(closed, 0, ends[:, piece + 1] - ends[:, piece])
            if not closed.all():
                stretches.append(Stretch(direction, slope, table.curvature[:, piece], length))
    return Lifted(term, matrix, rows.offset / sizes, sizes, tuple(stretches))
