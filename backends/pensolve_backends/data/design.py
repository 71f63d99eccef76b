"""The design matrix as solvers see it, without ever being formed."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.threads import blocks, for_each, in_parallel

# Each thread's share of a product covers about this many cells of the matrix.
BLOCK_CELLS = 2**20
# A product of this many multiplications takes about a millisecond.
SHARED_PRODUCT = 2**25
# A dense Gram matrix of this many takes about as long as SciPy needs to set up a sparse one.
DENSE_PRODUCT = 2**27
# Past this many points, BLAS's copy of the matrix is a small part of a product.
FEW_POINTS = 48
# A product with fewer cells takes less time than the search for the columns in use.
GATHERED_CELLS = 2**15


@dataclass(frozen=True)
class Root:
    """Some columns of a design, written out as matrix − weights·centreᵀ. If they are dense, `centre` is 0."""

    matrix: Matrix
    centre: Floats
    weights: Floats

    def dense(self) -> Floats:
        if isinstance(self.matrix, np.ndarray):
            return self.matrix
        return np.asarray(self.matrix.toarray() - np.outer(self.weights, self.centre))

    def gram(self) -> Floats:
        if isinstance(self.matrix, np.ndarray):
            return dense_gram(self.matrix)
        half = np.outer(self.weights @ self.matrix - self.centre * (self.weights @ self.weights) / 2, self.centre)
        return np.ascontiguousarray((self.matrix.T @ self.matrix).toarray() - half - half.T)


def dense_gram(matrix: Floats) -> Floats:
    """The two blocks on the diagonal take as long as the one off it, so two threads share a large product evenly."""
    (height, width), half = matrix.shape, matrix.shape[1] // 2
    if height * width**2 < SHARED_PRODUCT:
        return matrix.T @ matrix
    gram, first, second = np.empty((width, width), matrix.dtype), slice(half), slice(half, None)

    def fill(pair: tuple[slice, slice]) -> None:
        np.matmul(matrix[:, pair[0]].T, matrix[:, pair[1]], out=gram[pair])
        if pair[0] != pair[1]:
            gram[pair[::-1]] = gram[pair].T

    for_each(fill, [(first, second), (first, first), (second, second)])
    return gram


@dataclass(frozen=True)
class Design:
    """root_weights · (matrix − centre) · scale, dense or sparse. `centre` holds the means, or is None."""

    matrix: Matrix
    centre: Floats | None
    scale: Floats
    root_weights: Floats

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @cached_property
    def _is_weighted(self) -> bool:
        return bool(np.any(self.root_weights != 1))

    def times(self, coef: Floats) -> Floats:
        """Map points × features to points × rows."""
        matrix, scale, centre = self.matrix, self.scale, self.centre
        # Gathering the columns in use pays only if they are few, and the others many.
        if matrix.size > GATHERED_CELLS and 4 * len(used := np.flatnonzero(coef.any(axis=0))) < coef.shape[1]:
            coef, matrix, scale = coef[:, used], matrix[:, used], scale[used]
            centre = None if centre is None else centre[used]
        scaled = coef * scale
        fitted: Floats = np.ascontiguousarray((matrix @ scaled.T).T) if self.is_sparse else scaled @ matrix.T
        if centre is not None:
            fitted -= (scaled @ centre)[:, None]
        if self._is_weighted:
            fitted *= self.root_weights
        return fitted

    def transpose_times(self, residuals: Floats, ones: float = 0) -> Floats:
        """Map points × rows to points × features, followed by a constant one unless its value `ones` is 0."""
        from pensolve_backends.data.products import InLanes  # predicting loads no kernel

        weighted = residuals * self.root_weights if self._is_weighted else residuals
        products = np.empty((len(residuals), len(self.scale) + bool(ones)))
        totals = weighted.sum(axis=1, keepdims=True)
        products[:, len(self.scale) :] = ones * totals

        def fill(columns: slice) -> None:
            block = weighted @ self.matrix[:, columns]
            if self.centre is not None:
                block -= totals * self.centre[columns]
            np.multiply(block, self.scale[columns], out=products[:, columns])

        if self._suits_lanes(len(residuals)):
            lanes = InLanes(weighted, totals[:, 0], self.centre, self.scale)
            for_each(lambda columns: lanes.multiply(self.matrix, columns, products), self._column_blocks())
        else:
            for_each(fill, self._column_blocks())
        return products

    def _suits_lanes(self, points: int) -> bool:
        if not isinstance(self.matrix, np.ndarray):
            return True
        by_columns = self.matrix.strides[0] == self.matrix.itemsize and self.matrix.dtype == float
        return by_columns and self.matrix.size > BLOCK_CELLS and 1 < points <= FEW_POINTS

    def in_single(self) -> "Design":
        """Write a dense design out in single precision, which centred and scaled columns can bear."""
        single = np.empty(self.matrix.shape, np.float32, order="F")

        def fill(columns: slice) -> None:
            part = self.matrix[:, columns] - (0 if self.centre is None else self.centre[columns])
            np.multiply(part, self.scale[columns], out=single[:, columns], casting="same_kind")

        by_columns = self.matrix.strides[0] < self.matrix.strides[1]
        for_each(fill, blocks(len(self.scale), 8 if by_columns else 64))
        return Design(single, None, np.ones(len(self.scale), np.float32), self.root_weights.astype(np.float32))

    def select(self, columns: Indices) -> "Design":
        centre = None if self.centre is None else self.centre[columns]
        part = self.matrix[:, columns]
        if not isinstance(part, np.ndarray) and part.shape[0] * len(columns) ** 2 <= DENSE_PRODUCT:
            part = part.toarray(order="F")
        return Design(part, centre, self.scale[columns], self.root_weights)

    def explicit(self, columns: Indices, ones: float = 0) -> Root:
        """Write out some columns, followed by a constant one unless its value `ones` is 0."""
        scale, weights = self.scale[columns], self.root_weights
        centre = 0 * scale if self.centre is None else self.centre[columns]
        part = self.matrix if len(columns) == len(self.scale) else self.matrix[:, columns]
        if isinstance(part, np.ndarray):
            full = np.empty((len(weights), len(columns) + bool(ones)), part.dtype, order="F")
            features, full[:, len(columns) :] = full[:, : len(columns)], ones
            np.subtract(part, centre, out=features)
            features *= scale
            full *= weights[:, None]
            return Root(full, np.zeros(full.shape[1]), weights)
        values = part.data * weights[part.indices] * np.repeat(scale, np.diff(part.indptr))
        full = sp.csc_array((values, part.indices, part.indptr), shape=part.shape, copy=not weights.all())
        if not weights.all():  # held-out rows need not be swept
            full.eliminate_zeros()
        if not ones:
            return Root(full, centre * scale, weights)
        full = sp.hstack([full, sp.csc_array(ones * weights[:, None])], format="csc")
        return Root(full, np.append(centre * scale, 0), weights)

    def kernel(self, column_weights: Floats) -> Floats:
        """Return D·diag(column_weights)·Dᵀ, rows × rows."""

        def of_block(block: slice) -> Floats:
            root, roots = self.explicit(np.arange(block.start, block.stop)), np.sqrt(column_weights[block])
            return Root((root.matrix * roots).T, root.weights, root.centre * roots).gram()

        total: Floats = reduce(iadd, in_parallel(of_block, self._column_blocks(len(self.root_weights))))
        return total

    def _column_blocks(self, at_least: int = 1) -> list[slice]:
        width = len(self.scale)
        cells = BLOCK_CELLS // 8 if self.is_sparse else BLOCK_CELLS  # a stored cell takes far longer
        return blocks(width, max(at_least, 64, cells * width // max(self.matrix.size, 1)))
