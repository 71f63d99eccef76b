"""A path as one quadratic program: min xᵀPx/2 + qᵀx with l ≤ Ax ≤ u, where only the numbers change by point."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.external.lifting import Lifted, lift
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
        quadratic, linear = sp.coo_array((problem.size, problem.size)), np.zeros(problem.size)
        links, levels = sp.coo_array((0, problem.size)), np.empty(0)
        if isinstance(problem.loss, SquaredLoss):
            quadratic, linear, _, links, levels = problem.loss.quadratic_form()
        self._width, self._height = len(linear), 0
        # The cost is a sum of fixed parts, each times one number per point.
        self._quadratic: list[tuple[Indices, Indices, Floats, Floats]] = []
        self._linear: list[tuple[Indices, Floats, Floats]] = [(np.arange(len(linear)), linear, always)]
        self._cells: list[tuple[Indices, Indices, Floats]] = []
        self._bounds: list[tuple[_Bound, _Bound]] = []
        self._add_quadratic(quadratic, always)
        self._add_rows([(0, links)], _Bound(levels, 0 * always), _Bound(levels, 0 * always))
        for term in problem.with_loss_table:
            if isinstance(term, Ball):
                self._add_l1_ball(term, problem.size)
            else:
                assert isinstance(term, Piecewise)
                self._add_term(lift(term, problem.size))

        rows, columns, values = map(np.concatenate, zip(*self._cells, strict=True))
        self.A = _csc(values, rows, columns, (self._height, self._width))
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

    def q(self, point: int) -> Floats:
        total = np.zeros(self._width)
        for variables, values, factor in self._linear:
            total[variables] += values * factor[point]
        return total

    def bounds(self, point: int) -> tuple[Floats, Floats]:
        lower, upper = (
            np.concatenate([end.offset + end.level[point] / end.size for end in ends])
            for ends in zip(*self._bounds, strict=True)
        )
        return lower, upper

    def _add_term(self, lifted: Lifted) -> None:
        table, matrix, offset, size = lifted.term.table, lifted.matrix, lifted.offset, lifted.size
        first, second = lifted.term.weight * size, lifted.term.weight * size**2
        if table.is_quadratic:
            used = np.unique(matrix.indices)
            self._add_quadratic(matrix.T @ sp.diags_array(second) @ matrix, table.curvature[:, 0])
            self._linear.append((used, -(second * offset @ matrix)[used], table.curvature[:, 0]))
            self._linear.append((used, (first @ matrix)[used], table.slope[:, 0]))
            return
        if table.is_constraint:
            lower, upper = table.domain
            self._add_rows([(0, matrix)], _Bound(offset, lower, size), _Bound(offset, upper, size))
            return
        identity, zeros = sp.eye_array(len(size)), np.zeros(len(size))
        equation = [(0, sp.coo_array(matrix))]
        for stretch in lifted.stretches:
            variables = self._width + np.arange(len(size))
            equation.append((self._width, sp.coo_array(-stretch.direction * identity)))
            length = _Bound(zeros, stretch.length, size)
            self._add_rows([(self._width, identity)], _Bound(zeros, 0 * self._always), length)
            self._linear.append((variables, first, stretch.slope))
            if stretch.curvature.any():
                self._quadratic.append((variables, variables, second, stretch.curvature))
            self._width += len(size)
        knot = _Bound(offset, table.knots[:, 0], size)
        self._add_rows(equation, knot, knot)

    def _add_l1_ball(self, ball: Ball, size: int) -> None:
        """Bound each |b| by a new variable, and those by the radius."""
        count, first = len(ball.columns), self._width
        self._width += count
        picked = sp.coo_array((np.ones(count), (np.arange(count), ball.columns)), shape=(count, size))
        zeros, never = np.zeros(count), np.inf * self._always
        for sign in (1, -1):
            parts = [(0, sign * picked), (first, sp.eye_array(count))]
            self._add_rows(parts, _Bound(zeros, 0 * self._always), _Bound(zeros, never))
        self._add_rows([(first, ball.scale[None])], _Bound(zeros[:1], -never), _Bound(zeros[:1], ball.radius))

    def _add_quadratic(self, matrix: object, factor: Floats) -> None:
        upper = sp.triu(sp.coo_array(matrix), format="coo")
        self._quadratic.append((upper.row.astype(np.int64), upper.col.astype(np.int64), upper.data, factor))

    def _add_rows(self, parts: Iterable[tuple[int, object]], lower: _Bound, upper: _Bound) -> None:
        """Add constraints, whose matrix is given as blocks, each with its first variable."""
        for first, part in parts:
            block = sp.coo_array(part)
            self._cells.append((self._height + block.row.astype(np.int64), first + block.col, block.data))
        self._bounds.append((lower, upper))
        self._height += len(lower.offset)


def _csc(values: Floats, rows: Indices, columns: Indices, shape: tuple[int, int]) -> sp.csc_matrix:
    """OSQP wants the matrix class. Stored zeros are kept, so that the pattern never changes."""
    return sp.csc_matrix((values, (rows, columns)), shape=shape)
