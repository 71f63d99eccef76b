"""The design matrix as solvers see it, without ever being formed."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.threads import blocks, for_each, in_parallel

# Each thread's share of a product covers about this many cells of the matrix.
BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Design:
    """√w · (matrix − centre) · scale, dense or sparse, with Σw = 1. `centre` holds the means, or is None."""

    matrix: Matrix
    centre: Floats | None
    scale: Floats
    root_weights: Floats

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    def times(self, coef: Floats) -> Floats:
        """Map points × features to points × rows."""
        used, matrix, scale, centre = np.flatnonzero(coef.any(axis=0)), self.matrix, self.scale, self.centre
        if 4 * len(used) < coef.shape[1]:  # otherwise, gathering columns would cost more than it saves
            coef, matrix, scale = coef[:, used], matrix[:, used], scale[used]
            centre = None if centre is None else centre[used]
        scaled = coef * scale
        fitted: Floats = scaled @ matrix.T
        if centre is not None:
            fitted -= (scaled @ centre)[:, None]
        return fitted * self.root_weights

    def transpose_times(self, residuals: Floats) -> Floats:
        """Map points × rows to points × features."""
        if self.centre is not None:
            residuals = residuals - np.outer(residuals @ self.root_weights, self.root_weights)
        weighted = residuals * self.root_weights
        products = np.empty((len(residuals), len(self.scale)))
        if self.is_sparse:
            for_each(
                lambda part: np.multiply(weighted[part] @ self.matrix, self.scale, out=products[part]),
                blocks(len(weighted), 8),
            )
        else:
            for_each(
                lambda part: np.multiply(weighted @ self.matrix[:, part], self.scale[part], out=products[:, part]),
                self._column_blocks(len(self.scale)),
            )
        return products

    def explicit(self, columns: Indices) -> tuple[Matrix, Floats]:
        """Return M and c such that these columns of the design are M − √w·cᵀ. For a dense matrix c is 0."""
        scale = self.scale[columns]
        centre = np.zeros(len(columns)) if self.centre is None else self.centre[columns]
        part = self.matrix[:, columns]
        if isinstance(part, np.ndarray):
            part -= centre
            part *= scale
            part *= self.root_weights[:, None]
            return part, np.zeros(len(columns))
        values = part.data * self.root_weights[part.indices] * np.repeat(scale, np.diff(part.indptr))
        return sp.csc_array((values, part.indices, part.indptr), shape=part.shape), centre * scale

    def gram(self, columns: Indices) -> Floats:
        """Return DᵀD for some columns D."""
        part, centre = self.explicit(columns)
        if isinstance(part, np.ndarray):
            return part.T @ part
        return np.asarray(np.ascontiguousarray((part.T @ part).toarray()) - np.outer(centre, centre))

    def kernel(self, column_weights: Floats) -> Floats:
        """Return D·diag(column_weights)·Dᵀ, rows × rows."""

        def of_block(block: slice) -> Floats:
            part, _ = self.explicit(np.arange(block.start, block.stop))
            part = part * np.sqrt(column_weights[block])
            product = part @ part.T
            return product if isinstance(product, np.ndarray) else product.toarray()

        total: Floats = reduce(
            iadd, in_parallel(of_block, self._column_blocks(len(self.scale), len(self.root_weights)))
        )
        if self.centre is not None:  # centring is a projection off √w, on both sides
            total -= np.outer(total @ self.root_weights, self.root_weights)
            total -= np.outer(self.root_weights, self.root_weights @ total)
        return total

    def _column_blocks(self, width: int, at_least: int = 1) -> list[slice]:
        return blocks(width, max(at_least, 64, BLOCK_CELLS * width // max(self.matrix.size, 1)))
