"""A path as one quadratic program: min xᵀPx/2 + qᵀx with l ≤ Ax ≤ u, where only the numbers change by point."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.external.lifting import Cells, Lifted, lift
from pensolve_backends.losses.squared import SquaredLoss
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Ball, Piecewise


class _Bound(NamedTuple):
    """For a block of rows: offset + level[point] / size."""

    offset: Floats
    level: Floats
    size: Floats | float = 1.0


class QuadraticProgram:
    """x starts with the coefficients. `A` and the pattern of `P`, an upper triangle, are the same at every point."""

    def __init__(self, problem: Problem) -> None:
        self._always = always = np.ones(problem.points)
        quadratic = links = Cells.picking(np.arange(0))
        linear, levels = np.zeros(problem.size), np.empty(0)
        if isinstance(problem.loss, SquaredLoss):
            curvature, linear, _, equations, levels = problem.loss.quadratic_form()
            quadratic, links = Cells.of(curvature), Cells.of(equations)
        self._width, self._height = len(linear), 0
        # The cost is a sum of fixed parts, each times one number per point.
        self._quadratic: list[tuple[Indices, Indices, Floats, Floats]] = []
        self._linear: list[tuple[Indices, Floats, Floats]] = [(np.arange(len(linear)), linear, always)]
        self._cells: list[Cells] = []
        self._bounds: list[tuple[_Bound, _Bound]] = []
        self._add_quadratic(quadratic, always)
        self._add_rows([links], _Bound(levels, 0 * always), _Bound(levels, 0 * always))
        for term in problem.with_loss_table:
            if isinstance(term, Ball):
                self._add_l1_ball(term)
            else:
                assert isinstance(term, Piecewise)
                self._add_term(lift(term, problem.size))

        rows, columns, values = map(np.concatenate, zip(*self._cells, strict=True))
        self.A = _csc(values, rows, columns, (self._height, self._width))
        self._ends = [_ends(side) for side in zip(*self._bounds, strict=True)]
        keys = np.concatenate([column * self._width + row for row, column, _, _ in self._quadratic])
        self._pattern, self._slots = np.unique(keys, return_inverse=True)

    def P(self, point: int) -> sp.csc_matrix:
        columns, rows = np.divmod(self._pattern, self._width)
        return _csc(self.P_values(point), rows, columns, (self._width, self._width))

    def P_values(self, point: int) -> Floats:
        values = np.concatenate([values * factor[point] for _, _, values, factor in self._quadratic])
        return np.bincount(self._slots, values, len(self._pattern)).astype(float)

    def P_changes(self, point: int) -> bool:
        """Whether P differs from that of the point before."""
        return any(factor[point] != factor[point - 1] for *_, factor in self._quadratic)

    def bounds_change(self, point: int) -> bool:
        return any((levels[point] != levels[point - 1]).any() for _, levels, _, _ in self._ends)

    def q(self, point: int) -> Floats:
        total = np.zeros(self._width)
        for variables, values, factor in self._linear:
            total[variables] += values * factor[point]
        return total

    def bounds(self, point: int) -> tuple[Floats, Floats]:
        lower, upper = (offset + levels[point, block] / size for offset, levels, block, size in self._ends)
        return lower, upper

    def _add_term(self, lifted: Lifted) -> None:
        table, matrix, offset, size = lifted.term.table, lifted.matrix, lifted.offset, lifted.size
        first, second = lifted.term.weight * size, lifted.term.weight * size**2
        if table.is_quadratic:
            used = np.unique(matrix.indices)
            self._add_quadratic(
                Cells.of(sp.coo_array(matrix.T @ sp.diags_array(second) @ matrix)), table.curvature[:, 0]
            )
            self._linear.append((used, -(second * offset @ matrix)[used], table.curvature[:, 0]))
            self._linear.append((used, (first @ matrix)[used], table.slope[:, 0]))
            return
        if table.is_constraint:
            lower, upper = table.domain
            self._add_rows([Cells.of(matrix)], _Bound(offset, lower, size), _Bound(offset, upper, size))
            return
        equation, zeros = [Cells.of(matrix)], np.zeros(len(size))
        for stretch in lifted.stretches:
            variables = self._width + np.arange(len(size))
            equation.append(Cells.picking(variables, -stretch.direction))
            length = _Bound(zeros, stretch.length, size)
            self._add_rows([Cells.picking(variables)], _Bound(zeros, 0 * self._always), length)
            self._linear.append((variables, first, stretch.slope))
            if stretch.curvature.any():
                self._quadratic.append((variables, variables, second, stretch.curvature))
            self._width += len(size)
        knot = _Bound(offset, table.knots[:, 0], size)
        self._add_rows(equation, knot, knot)

    def _add_l1_ball(self, ball: Ball) -> None:
        """Bound each |b| by a new variable, and those by the radius."""
        count = len(ball.columns)
        variables = self._width + np.arange(count)
        self._width += count
        zeros, never = np.zeros(count), np.inf * self._always
        for sign in (1, -1):
            parts = [Cells.picking(ball.columns, sign), Cells.picking(variables)]
            self._add_rows(parts, _Bound(zeros, 0 * self._always), _Bound(zeros, never))
        total = Cells(0 * variables, variables, ball.scale)
        self._add_rows([total], _Bound(zeros[:1], -never), _Bound(zeros[:1], ball.radius))

    def _add_quadratic(self, cells: Cells, factor: Floats) -> None:
        upper = cells.row <= cells.column
        self._quadratic.append((cells.row[upper], cells.column[upper], cells.value[upper], factor))

    def _add_rows(self, parts: Iterable[Cells], lower: _Bound, upper: _Bound) -> None:
        """Add constraints, whose matrix is the sum of some parts."""
        self._cells += [part._replace(row=self._height + part.row) for part in parts]
        self._bounds.append((lower, upper))
        self._height += len(lower.offset)


def _ends(bounds: Sequence[_Bound]) -> tuple[Floats, Floats, Indices, Floats]:
    """Return all rows' offsets, the blocks' levels at each point, and each row's block and size."""
    offsets, levels, sizes = zip(*bounds, strict=True)
    block = np.repeat(np.arange(len(bounds)), list(map(len, offsets)))
    sizes = tuple(size + 0 * offset for size, offset in zip(sizes, offsets, strict=True))
    return np.concatenate(offsets), np.column_stack(levels), block, np.concatenate(sizes)


def _csc(values: Floats, rows: Indices, columns: Indices, shape: tuple[int, int]) -> sp.csc_matrix:
    """OSQP wants the matrix class. Stored zeros are kept, so that the pattern never changes."""
    order = np.argsort(columns * shape[0] + rows)
    starts = np.searchsorted(columns[order], np.arange(shape[1] + 1))
    matrix = sp.csc_matrix((values[order], rows[order], starts), shape=shape)
    matrix.sum_duplicates()
    return matrix
