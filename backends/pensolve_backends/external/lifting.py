"""Write a piecewise-quadratic term with new variables, as a quadratic cost under linear constraints."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats
from pensolve_backends.terms import Piecewise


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
    sizes = np.sqrt(rows.matrix.power(2).sum(axis=1))
    sizes[sizes == 0] = 1
    matrix = sp.csr_array(sp.diags_array(1 / sizes) @ rows.matrix)
    stretches = []
    if not (table.is_quadratic or table.is_constraint):
        ends = np.pad(table.knots, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        for piece in range(table.slope.shape[1]):
            direction, start = (1, ends[:, piece]) if piece else (-1, ends[:, 1])
            closed = np.isinf(table.slope[:, piece])
            slope = np.where(closed, 0, direction * (table.slope[:, piece] + table.curvature[:, piece] * start))
            length = np.where(closed, 0, ends[:, piece + 1] - ends[:, piece])
            if not closed.all():
                stretches.append(Stretch(direction, slope, table.curvature[:, piece], length))
    return Lifted(term, matrix, rows.offset / sizes, sizes, tuple(stretches))
