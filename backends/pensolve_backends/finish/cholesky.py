"""A Cholesky factor L, stored by rows, that gains and loses rows as coordinates join and leave a face."""

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.certificate import LEAST_CURVATURE
from pensolve_backends.compiled import inlined, subroutine


@inlined
def dot(a: Floats, b: Floats, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += a[i] * b[i]
    return total


@inlined
def add_multiple(total: Floats, factor: float, addend: Floats, length: int) -> None:
    for i in range(length):
        total[i] += factor * addend[i]


@subroutine
def extend(lower: Floats, old: int, new: int) -> None:
    """Factor rows `old` to `new`, which hold the matrix's own entries on entry.

    A row that depends on earlier ones gets a tiny pivot. A solve then runs far along the flat direction, and the
    caller stops it at the first corner, which removes a dependent coordinate.
    """
    for row in range(old, new):
        group = row - (row - old) % 4
        whole = group + 4 <= new
        if whole and row == group:
            _eliminate_four(lower, row)
        line = lower[row]
        for column in range(group if whole else 0, row):
            line[column] = (line[column] - dot(lower[column], line, column)) / lower[column, column]
        line[row] = np.sqrt(max(line[row] - dot(line, line, row), LEAST_CURVATURE * line[row]))


@subroutine
def _eliminate_four(lower: Floats, row: int) -> None:
    """Forward-solve four new rows together, so that each old row is fetched from memory once."""
    a, b, c, d = lower[row], lower[row + 1], lower[row + 2], lower[row + 3]
    for column in range(row):
        line = lower[column]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for i in range(column):
            sum_a += line[i] * a[i]
            sum_b += line[i] * b[i]
            sum_c += line[i] * c[i]
            sum_d += line[i] * d[i]
        inverse = 1 / line[column]
        a[column] = (a[column] - sum_a) * inverse
        b[column] = (b[column] - sum_b) * inverse
        c[column] = (c[column] - sum_c) * inverse
        d[column] = (d[column] - sum_d) * inverse


@subroutine
def remove(lower: Floats, size: int, index: int, cosines: Floats, sines: Floats) -> None:
    """Delete one row and column, rotating what it held into the rows below."""
    for row in range(index, size - 1):
        target, source = lower[row], lower[row + 1]
        for column in range(index):
            target[column] = source[column]
        carried = source[index]
        target, source = target[index:], source[index + 1 :]
        last = row - index
        for i in range(last):
            entry = source[i]
            target[i] = cosines[i] * entry + sines[i] * carried
            carried = cosines[i] * carried - sines[i] * entry
        target[last] = length = np.sqrt(source[last] ** 2 + carried**2)
        cosines[last], sines[last] = source[last] / length, carried / length


@subroutine
def solve(lower: Floats, size: int, vector: Floats, noise: float) -> None:
    """Solve LLᵀx = vector in place. Parts no larger than `noise` are dropped, lest a tiny pivot magnify them."""
    for row in range(size):
        part = vector[row] - dot(lower[row], vector, row)
        vector[row] = part / lower[row, row] if abs(part) > noise else 0.0
    for row in range(size - 1, -1, -1):
        vector[row] /= lower[row, row]
        add_multiple(vector, -vector[row], lower[row], row)
