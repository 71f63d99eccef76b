"""Missing cells under `missing: mean`: the means of the other cells, and the matrix filled with them."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Matrix

# The rows and columns of the missing cells, which hold 0.
Gaps = tuple[Indices, Indices]
NO_GAPS: Gaps = np.empty(0, np.int64), np.empty(0, np.int64)


@dataclass(frozen=True)
class Observed:
    """Each column's weight and weighted mean outside the gaps: exactly its value, if it has only one."""

    weights: Floats
    means: Floats

    @staticmethod
    def of(matrix: Matrix, gaps: Gaps, weights: Floats) -> "Observed":
        totals, means = np.full(matrix.shape[1], weights.sum()), weights @ matrix / weights.sum()
        order = np.argsort(gaps[1], kind="stable")
        columns, starts = np.unique(gaps[1][order], return_index=True)
        for column, rows in zip(columns, np.split(gaps[0][order], starts[1:]), strict=False):
            values = matrix[:, column] if isinstance(matrix, np.ndarray) else matrix[:, [column]].toarray()[:, 0]
            observed = weights.copy()
            observed[rows] = 0
            totals[column] = observed.sum()
            if observed.any():
                anchor = values[np.argmax(observed)]
                means[column] = anchor + observed @ (values - anchor) / totals[column]
        return Observed(totals, means)

    def __add__(self, other: "Observed") -> "Observed":
        weights = self.weights + other.weights
        shares = other.weights / np.where(weights, weights, 1)
        return Observed(weights, self.means + (other.means - self.means) * shares)


def filled(matrix: Matrix, gaps: Gaps, means: Floats) -> Matrix:
    if not isinstance(matrix, np.ndarray):
        return matrix + sp.csc_array((means[gaps[1]], gaps), shape=matrix.shape)
    matrix = matrix.copy()
    matrix[gaps] = means[gaps[1]]
    return matrix
