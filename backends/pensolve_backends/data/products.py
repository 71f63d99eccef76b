"""Products of a few dense rows with a matrix, in lanes, so that each of its cells is fetched once for eight rows.

BLAS would first copy the matrix, which for so few rows takes as long as the arithmetic.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.compiled import ZERO, inlined, kernel, read_only
from pensolve_backends.simd import EVERY_LANE, LANES, Vector, aligned_zeros, load, store, zero

# Six columns' sums fill the registers.
ABREAST = 6


class Output(NamedTuple):
    """The products go in the columns from `first` on, less each row's total × centre, and then times the scale."""

    products: Floats
    first: int
    totals: Floats
    centre: Floats
    scale: Floats
    spare: Floats


class InLanes:
    """Some rows, as groups × entries × LANES, to multiply by (matrix − centre)·scale. `totals` are their sums."""

    def __init__(self, rows: Floats, totals: Floats, centre: Floats | None, scale: Floats) -> None:
        self._groups = aligned_zeros(-(-len(rows) // LANES), rows.shape[1], LANES)
        self._totals, self._scale = np.zeros(LANES * len(self._groups)), np.ascontiguousarray(scale)
        self._centre = np.zeros(len(scale)) if centre is None else np.ascontiguousarray(centre)
        self._totals[: len(rows)] = totals
        for group, lanes in enumerate(self._groups):
            part = rows[LANES * group : LANES * (group + 1)]
            lanes[:, : len(part)] = part.T

    def multiply(self, matrix: Matrix, columns: slice, products: Floats) -> None:
        """Fill some columns of the products. A dense matrix must be stored by columns."""
        output = Output(products, columns.start, self._totals, self._centre, self._scale, np.empty(LANES))
        if isinstance(matrix, np.ndarray):
            _multiply_dense(self._groups, read_only(matrix.T[columns]), output)
            return
        starts = matrix.indptr[columns.start : columns.stop + 1].astype(np.int64)
        cells = slice(starts[0], starts[-1])
        rows = read_only(matrix.indices[cells].astype(np.int32, copy=False).view(np.uint32))
        _multiply_sparse(self._groups, starts - starts[0], rows, read_only(matrix.data[cells]), output)


@kernel
def _multiply_sparse(groups: Floats, starts: Indices, rows: NDArray[np.uint32], values: Floats, output: Output) -> None:
    for group in range(len(groups)):
        lanes = groups[group]
        for j in range(len(starts) - 1):
            total = zero(EVERY_LANE)
            for cell in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                total = total + load(lanes, rows[cell], EVERY_LANE) * values[cell]
            _write(output, group, j, total)


@kernel
def _multiply_dense(groups: Floats, columns: Floats, output: Output) -> None:
    last = len(columns) - 1
    for j in range(0, len(columns), ABREAST):
        u, v, w = columns[j], columns[min(j + 1, last)], columns[min(j + 2, last)]
        x, y, z = columns[min(j + 3, last)], columns[min(j + 4, last)], columns[min(j + 5, last)]
        for group in range(len(groups)):
            lanes = groups[group]
            a = b = c = d = e = f = zero(EVERY_LANE)
            for i in range(len(u)):
                row = load(lanes, i, EVERY_LANE)
                a, b, c = a + row * u[i], b + row * v[i], c + row * w[i]
                d, e, f = d + row * x[i], e + row * y[i], f + row * z[i]
            for place, total in enumerate((a, b, c, d, e, f)):
                _write(output, group, min(j + place, last), total)


@inlined
def _write(output: Output, group: int, place: int, total: Vector) -> None:
    column = np.uint64(output.first + place)
    centred = total - load(output.totals, group, EVERY_LANE) * output.centre[column]
    store(output.spare, ZERO, centred * output.scale[column])
    for lane in range(min(LANES, len(output.products) - LANES * group)):
        output.products[np.uint64(LANES * group + lane), column] = output.spare[lane]
