"""Mergeable moments: all that squared loss needs to know of any number of rows."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.data.rows import Marginals, Rows, survey
from pensolve_backends.threads import blocks, in_parallel

# Enough rows for the matrix product to outweigh the merge, and few enough to stay in cache.
BLOCK_ROWS = 2048
BLOCK_CELLS = 2**18
# A standard deviation under this share of the mean may be only the rounding of that mean.
ROUNDED_SPREAD = 1e-12


@dataclass(frozen=True)
class Moments:
    """Total weight, means and centred cross-products of the features and, last, the response.

    A mean is `origin + excess`: kept in two parts, so that means near 10⁹ still differ by the right amount.
    """

    weight: float
    origin: Floats
    excess: Floats
    cross: Floats

    @staticmethod
    @np.errstate(invalid="ignore", over="ignore")  # the caller finds bad values from the result
    def of(rows: Rows, subset: Indices | None = None) -> "Moments":
        """Summarize the rows of positive weight, or those listed."""
        if subset is None and not rows.weights.all():
            subset = np.flatnonzero(rows.weights)
        if not isinstance(rows.matrix, np.ndarray):
            return _of_sparse(rows if subset is None else rows.take(subset))
        count = len(rows.weights if subset is None else subset)
        parts = blocks(count, max(BLOCK_ROWS, BLOCK_CELLS // (rows.matrix.shape[1] + 1)))
        return reduce(add, in_parallel(lambda at: _of_dense(rows.take(at if subset is None else subset[at])), parts))

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        if other.weight > self.weight:  # the lighter one may lie far from the joint mean
            self, other = other, self
        gap = (other.origin - self.origin) + (other.excess - self.excess)
        spread = gap * np.sqrt(self.weight / weight * other.weight)
        cross = np.outer(spread, spread)
        cross += self.cross
        cross += other.cross
        return Moments(weight, self.origin, self.excess + gap * (other.weight / weight), cross)

    def select(self, features: Indices) -> "Moments":
        kept = np.append(features, -1)
        return Moments(self.weight, self.origin[kept], self.excess[kept], self.cross[np.ix_(kept, kept)])

    @property
    def marginals(self) -> Marginals:
        variances = np.maximum(self.cross.diagonal(), 0) / self.weight
        return Marginals(self.origin + self.excess, variances, self.cross[-1, :-1] / self.weight)

    def mean_squared_error(self, coef: Floats, intercept: Floats) -> Floats:
        """Score one row of coefficients per path point on the rows that these moments stand for."""
        contrast = np.column_stack([-coef, np.ones(len(coef))])
        bias = contrast @ self.origin - intercept + contrast @ self.excess
        spread: Floats = np.einsum("ij,ij->i", contrast @ self.cross, contrast) / self.weight
        return np.asarray(np.maximum(spread, 0) + bias**2)


@np.errstate(invalid="ignore", over="ignore")  # as in `of`, whose setting does not reach other threads
def _of_dense(rows: Rows) -> Moments:
    matrix, weights = np.asarray(rows.matrix), rows.weights
    height, width = matrix.shape
    weight = weights.sum()
    origin = np.append(weights @ matrix, weights @ rows.response) / weight
    # A last column of ones makes the same product measure what the rounded origin missed of the mean.
    centred = np.empty_like(matrix, shape=(height, width + 2))
    np.subtract(matrix, origin[:-1], out=centred[:, :width])
    centred[:, width], centred[:, -1] = rows.response - origin[-1], 1
    if np.any(weights != 1):
        centred *= np.sqrt(weights)[:, None]
    products = centred.T @ centred
    excess, cross = products[-1, :-1] / weight, products[:-1, :-1]
    for column in np.flatnonzero(cross.diagonal() <= weight * (ROUNDED_SPREAD * origin) ** 2):
        values = matrix[:, column] if column < width else rows.response
        if values.min() == values.max():
            origin[column], excess[column], cross[column], cross[:, column] = values[0], 0, 0, 0
    if np.any(weight * excess**2 > np.finfo(float).eps * cross.diagonal()):
        cross -= weight * np.outer(excess, excess)
    return Moments(weight, origin, excess, cross)


def _of_sparse(rows: Rows) -> Moments:
    shifted, weight = survey(rows), rows.weights.sum()
    weighted = sp.diags_array(np.sqrt(rows.weights / weight)) @ sp.csc_array(shifted.matrix)
    marginals = shifted.marginals
    cross = np.empty((len(marginals.means),) * 2)
    cross[:-1, :-1] = (weighted.T @ weighted).toarray() - np.outer(shifted.centre, shifted.centre)
    cross[-1] = cross[:, -1] = np.append(marginals.covariances, marginals.variances[-1])
    centre = np.append(shifted.centre, 0)
    origin = marginals.means - centre
    centre[-1] = rows.weights @ (rows.response - origin[-1]) / weight
    return Moments(weight, origin, centre, cross * weight)
