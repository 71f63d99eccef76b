"""Products of several dense rows with a sparse matrix, eight at a time, so that each stored cell is read once."""

import numpy as np
from scipy.sparse import csc_array

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.compiled import kernel

# Eight doubles fill one line of the cache.
LANES = 8


def in_lanes(rows: Floats) -> Floats:
    """Arrange points × rows as groups × rows × LANES, padded with zeros, and starting on a line of the cache."""
    shape = -(-len(rows) // LANES), rows.shape[1], LANES
    spare = np.zeros(np.prod(shape) + LANES)
    lanes = spare[-spare.ctypes.data // spare.itemsize % LANES :][: np.prod(shape)].reshape(shape)
    for group, lane in enumerate(lanes):
        part = rows[LANES * group : LANES * (group + 1)]
        lane[:, : len(part)] = part.T
    return lanes


def multiply_sparse(lanes: Floats, matrix: csc_array, columns: slice, products: Floats) -> None:
    """Fill some columns of products = rows @ matrix."""
    starts = matrix.indptr[columns.start : columns.stop + 1].astype(np.int64)
    cells = slice(starts[0], starts[-1])
    rows, values = matrix.indices[cells].astype(np.uint32), matrix.data[cells].view()
    values.flags.writeable = False  # one signature for the kernel, whatever the caller's flag
    _multiply(lanes, starts - starts[0], rows, values, columns.start, products)


@kernel
def _multiply(lanes: Floats, starts: Indices, rows: Indices, values: Floats, first: int, products: Floats) -> None:
    for group in range(len(lanes)):
        by_row, count = lanes[group], min(LANES, len(products) - LANES * group)
        for j in range(len(starts) - 1):
            a = b = c = d = e = f = g = h = 0.0
            for cell in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                value, line = values[cell], by_row[rows[cell]]
                a, b, c, d = a + value * line[0], b + value * line[1], c + value * line[2], d + value * line[3]
                e, f, g, h = e + value * line[4], f + value * line[5], g + value * line[6], h + value * line[7]
            for lane, total in enumerate((a, b, c, d, e, f, g, h)):
                if lane < count:
                    products[LANES * group + lane, first + j] = total
