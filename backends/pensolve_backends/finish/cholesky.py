"""A Cholesky factor L, stored by rows, that gains and loses rows as coordinates join and leave a face."""

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.compiled import inlined, subroutine
from pensolve_backends.decrement import LEAST_CURVATURE

GROUP = 4
# A direction with less curvature than this is flat. The certificate allows for a little more.
FLAT = LEAST_CURVATURE / 4
# A pivot under this share of its diagonal may be only rounding, magnified by the rows before it.
SUSPECT_PIVOT = 1e-5
# A curvature further below 0 than this is no rounding.
CONCAVE = 1e-10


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
def extend(lower: Floats, old: int, new: int, scratch: Floats) -> tuple[int, float]:
    """Factor up to GROUP new rows, which hold the matrix's own entries on entry.

    Stop at the first that depends on the rows before it, and give it a tiny pivot. Return that row, or else `new`,
    and how many times its dependence magnifies rounding.
    """
    whole = new - old == GROUP
    if whole:
        _eliminate_four(lower, old)
    for row in range(old, new):
        line = lower[row]
        for column in range(old if whole else 0, row):
            line[column] = (line[column] - dot(lower[column], line, column)) / lower[column, column]
        diagonal = abs(line[row])
        pivot = line[row] - dot(line, line, row)
        length = _flat_length(lower, row, scratch) if pivot < SUSPECT_PIVOT * diagonal else diagonal
        # Along a direction that truly curves down, the step should run on to a corner, as along a flat one.
        line[row] = np.sqrt(max(abs(pivot) * (pivot > -CONCAVE * length), FLAT * length))
        if not pivot > FLAT * length:
            return row, 1 + np.sqrt(length / diagonal)
    return new, 1.0


@subroutine
def _flat_length(lower: Floats, row: int, direction: Floats) -> float:
    """Return the squared length, weighted by the diagonal, of the direction whose curvature is this row's pivot."""
    length = abs(lower[row, row])
    for column in range(row):
        direction[column] = lower[row, column]
    _back_substitute(lower, row, direction)
    for column in range(row):
        length += direction[column] ** 2 * dot(lower[column], lower[column], column + 1)
    return float(length)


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
def solve(lower: Floats, size: int, vector: Floats, noise: float, instead: float) -> None:
    """Solve LLᵀx = vector in place. If the last part is noise for its pivot to magnify, x ends in `instead`."""
    for row in range(size):
        part = vector[row] - dot(lower[row], vector, row)
        vector[row] = part / lower[row, row] if row < size - 1 or abs(part) > noise else instead * lower[row, row]
    _back_substitute(lower, size, vector)


@subroutine
def _back_substitute(lower: Floats, size: int, vector: Floats) -> None:
    for row in range(size - 1, -1, -1):
        vector[row] /= lower[row, row]
        add_multiple(vector, -vector[row], lower[row], row)
