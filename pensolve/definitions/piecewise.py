"""Work an expression out as tables, where it is piecewise quadratic. That shows its convexity exactly."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from pensolve.definitions.expression import Expression
from pensolve_backends import table_algebra as algebra
from pensolve_backends.arrays import Floats
from pensolve_backends.table import Table
from pensolve_backends.table_algebra import NotPiecewise


@dataclass(frozen=True)
class Each:
    """φ(z) + stray·η for each entry z: of b or its differences, or of the rows' residuals or margins."""

    table: Table
    stray: Floats | float = 0.0


@dataclass(frozen=True)
class Total:
    """The sum of a table over b (under the key 0), of another over its differences (under 1), and so on."""

    tables: Mapping[int, Table]


Form = Each | Total | Floats


def penalty_tables(
    body: Expression, names: Mapping[str, Floats], vector: str, points: int, size: int
) -> Mapping[int, Table] | None:
    """Return the tables that a penalty on `size` coefficients is a `Total` of, if it has them and they are convex."""
    form = _convex_form(body, {**names, vector: Each(algebra.line(np.zeros(points), 1))}, points, size)
    return form.tables if isinstance(form, Total) else None


def loss_table(
    body: Expression, names: Mapping[str, Floats], inputs: tuple[str, ...], y: Floats
) -> tuple[Table, bool] | None:
    """Return the loss as a convex table of y − η or, with True, of the margin 1 − yη where every y is ±1."""

    def table(*given: Form) -> Table | None:
        form = _convex_form(body, {**names, **dict(zip(inputs, given, strict=True))}, 1, 0)
        return form.table if isinstance(form, Each) and not np.any(form.stray) else None

    zero, one = np.zeros(1), np.ones(1)
    if residual := table(Each(algebra.line(zero, 1), 1.0), Each(algebra.line(zero, 0), 1.0)):
        return residual, False
    if np.all(np.abs(y) == 1):
        up, down = (table(sign * one, Each(algebra.line(sign * one, -sign))) for sign in (1, -1))
        if up and down and all(map(np.array_equal, vars(up).values(), vars(down).values())):
            return up, True
    return None


@np.errstate(all="ignore")
def _convex_form(body: Expression, names: Mapping[str, Form], points: int, size: int) -> Form | None:
    try:
        form = _Worker(names, points, size).form(body)
    except NotPiecewise:
        return None
    tables = form.tables.values() if isinstance(form, Total) else [form.table] if isinstance(form, Each) else []
    usable = (
        np.isfinite(np.hstack(list(vars(table).values()))).all() and algebra.convex_points(table).all()
        for table in tables
    )
    return form if all(usable) else None


@dataclass(frozen=True)
class _Worker:
    names: Mapping[str, Form]
    points: int
    size: int

    def form(self, node: Expression) -> Form:
        if not node.operands:
            return self.names[node.head] if isinstance(node.head, str) else np.full(self.points, node.head)
        forms = [self.form(operand) for operand in node.operands]
        if all(isinstance(form, np.ndarray) for form in forms):
            return np.asarray(node.atom.value(*forms))
        first, last = forms[0], forms[-1]
        match node.head:
            case "+":
                return reduce(self._added, forms)
            case "-":
                return _scaled(first, -np.ones(self.points))
            case "*" if isinstance(first, np.ndarray) or isinstance(last, np.ndarray):
                return _scaled(last, first) if isinstance(first, np.ndarray) else _scaled(first, last)
            case "^" if isinstance(last, np.ndarray) and np.all(last == 1):
                return first
            case "diff" if (line := _table(first)).is_quadratic and not line.curvature.any():
                return Each(algebra.line(np.zeros(self.points), line.slope))
            case "sum" | "mean" | "norm1":
                order, table = node.operands[0].shorter or 0, _table(first)
                table = _size(table) if node.head == "norm1" else table
                return Total({order: algebra.scaled(table, 1 / (self.size - order)) if node.head == "mean" else table})
        return Each(_elementwise(node, _table(first), last))

    def _added(self, first: Any, second: Any) -> Form:
        if isinstance(first, np.ndarray):
            first, second = second, first
        if isinstance(first, Total) and isinstance(second, np.ndarray):
            second = Total({0: algebra.line(second / self.size, 0)})
        if isinstance(first, Total) and isinstance(second, Total):
            both = {
                order: algebra.added(table, second.tables[order])
                for order, table in first.tables.items()
                if order in second.tables
            }
            return Total({**first.tables, **second.tables, **both})
        if isinstance(first, Each) and not isinstance(second, Total):
            other = second if isinstance(second, Each) else Each(_table(second))
            return Each(algebra.added(first.table, other.table), first.stray + other.stray)
        if isinstance(first, np.ndarray):
            return np.asarray(first + second)
        raise NotPiecewise


def _elementwise(node: Expression, table: Table, last: Form) -> Table:
    zero = algebra.line(np.zeros(len(table.knots)), 0)
    match node.head, len(node.operands):
        case "abs", 1:
            return _size(table)
        case "pos" | "neg", 1:
            return algebra.maximum(algebra.scaled(table, 1 if node.head == "pos" else -1), zero)
        case "max", 2:
            return algebra.maximum(table, _table(last))
        case "min", 2:
            return algebra.scaled(algebra.maximum(algebra.scaled(table, -1), algebra.scaled(_table(last), -1)), -1)
        case "*", 2:
            return algebra.multiplied(table, _table(last))
        case "^", 2 if isinstance(last, np.ndarray) and np.all(last == 2):
            return algebra.multiplied(table, table)
        case "huber", 2 if isinstance(last, np.ndarray) and np.all(last > 0):
            size = _size(table)
            half = algebra.scaled(algebra.maximum(algebra.scaled(size, -1), algebra.line(-last, 0)), 0.5)
            return algebra.multiplied(algebra.scaled(half, -2), algebra.added(size, half))
    raise NotPiecewise


def _table(form: Form) -> Table:
    if isinstance(form, np.ndarray):
        return algebra.line(form, 0)
    if isinstance(form, Total) or np.any(form.stray):
        raise NotPiecewise
    return form.table


def _size(table: Table) -> Table:
    return algebra.maximum(table, algebra.scaled(table, -1))


def _scaled(form: Form, factor: Any) -> Form:
    if isinstance(form, Total):
        return Total({order: algebra.scaled(table, factor) for order, table in form.tables.items()})
    return Each(algebra.scaled(form.table, factor), form.stray * factor) if isinstance(form, Each) else form * factor
