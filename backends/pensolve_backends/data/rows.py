"""Rows of data in the user's units, and what is known of their columns."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.compiled import kernel, read_only
from pensolve_backends.threads import blocks, for_each

# A column is shifted to near zero if its mean is more than this many standard deviations, since centring it
# implicitly would cancel. A sparse column past 1 is at least half full, so shifting at most doubles it.
FAR_DENSE = 30.0
FAR_SPARSE = 1.0
BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Rows:
    """Features, response (less any offset) and weights. A row of weight 0 is held out, and must be finite.

    `Moments` need no copy of the matrix, so it may be in single precision, or still have each row's `level` to be
    taken from it. Everything else reads rows that are `written_out`.
    """

    matrix: Matrix
    response: Floats
    weights: Floats
    level: Floats | None = None

    def written_out(self) -> "Rows":
        if self.level is None:
            return replace(self, matrix=self.matrix.astype(float, copy=False))
        return Rows(np.asarray(self.matrix - self.level[:, None]), self.response, self.weights)

    def take(self, rows: Indices | slice) -> "Rows":
        others = self.response[rows], self.weights[rows], None if self.level is None else self.level[rows]
        if isinstance(self.matrix, np.ndarray) and self.matrix.flags.f_contiguous and not isinstance(rows, slice):
            return Rows(self.matrix.T.take(rows, axis=1).T, *others)
        return Rows(self.matrix[rows], *others)


@dataclass(frozen=True)
class Marginals:
    """Weighted means and variances of the features and, last, the response; and each feature's covariance with it.

    The variance of a constant column is exactly 0.
    """

    means: Floats
    variances: Floats
    covariances: Floats

    def select(self, features: Indices) -> "Marginals":
        kept = np.append(features, -1)
        return Marginals(self.means[kept], self.variances[kept], self.covariances[features])


@dataclass(frozen=True)
class Survey:
    """Rows whose far-off columns have been moved near zero, where `centre` is their mean."""

    matrix: Matrix
    centre: Floats
    centred_response: Floats
    marginals: Marginals


@np.errstate(invalid="ignore", over="ignore")  # an unusable cell is named later, once these sums have shown it
def survey(rows: Rows) -> Survey:
    """Take the marginals of some rows, copying the matrix only if a column lies far from zero."""
    share = rows.weights / rows.weights.sum()
    # Measured from one of its own values, a constant column is exactly 0.
    anchor = int(np.argmax(share))
    response = rows.response - rows.response[anchor]
    response_centre = share @ response
    response -= response_centre

    matrix = rows.matrix
    origin = np.zeros(matrix.shape[1])
    centre, square, product = _sums(matrix, share, share * response)
    limit = FAR_DENSE if isinstance(matrix, np.ndarray) else FAR_SPARSE
    far = np.flatnonzero(centre**2 > limit**2 * (square - centre**2))
    if far.size:
        origin[far] = matrix[anchor, far] if isinstance(matrix, np.ndarray) else matrix[:, far][[anchor]].toarray()[0]
        matrix = shifted(matrix, far, origin[far])
        centre, square, product = _sums(matrix, share, share * response)
    marginals = Marginals(
        np.append(origin + centre, rows.response[anchor] + response_centre),
        np.append(np.maximum(square - centre**2, 0), share @ response**2),
        product,
    )
    return Survey(matrix, centre, response, marginals)


def shifted(matrix: Matrix, columns: Indices, origin: Floats) -> Matrix:
    """Subtract a number from each of some columns."""
    if isinstance(matrix, np.ndarray):
        row = np.zeros(matrix.shape[1])
        row[columns] = origin
        return matrix - row
    height = matrix.shape[0]
    cells = np.tile(np.arange(height), len(columns)), np.repeat(columns, height)
    return matrix - sp.csc_array((np.repeat(origin, height), cells), shape=matrix.shape)


def _sums(matrix: Matrix, share: Floats, weighted_response: Floats) -> Floats:
    """Return three rows: Σwx, Σwx² and Σwxy for each column."""
    if not isinstance(matrix, np.ndarray):
        return np.array(
            [
                share @ matrix,
                share @ sp.csc_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape),
                weighted_response @ matrix,
            ]
        )
    sums = np.zeros((3, matrix.shape[1]))
    by_column = matrix.flags.f_contiguous
    lines = read_only(np.ascontiguousarray(matrix.T if by_column else matrix))
    for_each(
        lambda part: _add_sums(lines, by_column, part.start, part.stop, share, weighted_response, sums),
        blocks(matrix.shape[1], max(256, BLOCK_CELLS // len(share))),
    )
    return sums


@kernel
def _add_sums(lines: Floats, by_column: bool, start: int, stop: int, share: Floats, wy: Floats, sums: Floats) -> None:
    means, squares, products = sums[0, start:stop], sums[1, start:stop], sums[2, start:stop]
    if by_column:
        for j in range(stop - start):
            line = lines[start + j]
            mean = square = product = 0.0
            for i in range(len(line)):
                mean += share[i] * line[i]
                square += share[i] * line[i] * line[i]
                product += wy[i] * line[i]
            means[j], squares[j], products[j] = mean, square, product
    else:
        for i in range(len(lines)):
            line, weight, weighted_response = lines[i, start:stop], share[i], wy[i]
            for j in range(len(line)):
                means[j] += weight * line[j]
                squares[j] += weight * line[j] * line[j]
                products[j] += weighted_response * line[j]
