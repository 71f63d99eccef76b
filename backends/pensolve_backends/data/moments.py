"""Mergeable moments: all that squared loss needs to know of any number of rows."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.compiled import kernel, read_only
from pensolve_backends.data.design import dense_gram
from pensolve_backends.data.rows import Marginals, Rows, survey
from pensolve_backends.threads import blocks, in_parallel

# Enough rows for the matrix product to outweigh the merge, and few enough to stay in cache. A block is also at least
# twice as tall as it is wide, so that its products take less room than it does.
BLOCK_ROWS = 4096
BLOCK_CELLS = 2**18
# A standard deviation under this share of the mean may be only the rounding of that mean.
ROUNDED_SPREAD = 1e-12
# A subtraction that leaves this share of every sum of squares loses at most four bits.
LEAST_LEFT = 1 / 16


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
        if not rows.matrix.flags.forc:
            rows = replace(rows, matrix=rows.matrix.copy(order="K"))
        members = np.arange(len(rows.weights)) if subset is None else np.ascontiguousarray(subset, np.int64)
        width = rows.matrix.shape[1] + 1
        count = math.ceil(len(members) / max(BLOCK_ROWS, BLOCK_CELLS // width, 2 * width))
        if count <= 1:  # threads then share the product
            return _of_dense(rows, members, dense_gram)
        parts = blocks(len(members), math.ceil(len(members) / (count + count % 2)))  # an even number, for two threads
        return reduce(add, in_parallel(lambda at: _of_dense(rows, members[at], lambda block: block.T @ block), parts))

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

    def without(self, part: "Moments") -> "Moments | None":
        """Return the moments of the other rows; or None if the part holds so much that subtracting loses digits."""
        weight, gap = self.weight - part.weight, (part.origin - self.origin) + (part.excess - self.excess)
        if not weight > LEAST_LEFT * self.weight:
            return None
        spread = gap * np.sqrt(self.weight / weight * part.weight)
        if np.any(part.cross.diagonal() + spread**2 > (1 - LEAST_LEFT) * self.cross.diagonal()):
            return None
        cross = np.outer(-spread, spread)
        cross += self.cross
        cross -= part.cross
        return Moments(weight, self.origin, self.excess - gap * (part.weight / weight), cross)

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


class _Block(NamedTuple):
    members: NDArray[np.uint64]
    levels: Floats
    shares: Floats
    roots: Floats


@np.errstate(invalid="ignore", over="ignore")  # as in `of`, whose setting does not reach other threads
def _of_dense(rows: Rows, members: Indices, gram: Callable[[Floats], Floats]) -> Moments:
    matrix, weights, response = np.asarray(rows.matrix), rows.weights[members], rows.response[members]
    width, weight, roots = matrix.shape[1], weights.sum(), np.sqrt(weights)
    by_column, origin = matrix.flags.f_contiguous, np.zeros(width + 1)
    lines = read_only(matrix.T if by_column else matrix)
    centred = np.empty((len(members), width + 2), order="F" if by_column else "C")
    levels = np.zeros(len(members)) if rows.level is None else rows.level[members]
    block = _Block(members.view(np.uint64), levels, weights / weight, roots)
    _centre(lines, by_column, block, origin, centred.T if by_column else centred)
    origin[-1] = weights @ response / weight
    # A last column of ones makes the same product measure what the rounded origin missed of the mean.
    centred[:, width], centred[:, -1] = (response - origin[-1]) * roots, roots
    products = gram(centred)
    excess, cross = products[-1, :-1] / weight, products[:-1, :-1]
    for column in (cross.diagonal() <= weight * (ROUNDED_SPREAD * origin) ** 2).nonzero()[0]:
        values = matrix[members, column] - levels if column < width else response
        if values.min() == values.max():
            origin[column], excess[column], cross[column], cross[:, column] = values[0], 0, 0, 0
    if (weight * excess**2 > sys.float_info.epsilon * cross.diagonal()).any():
        cross -= weight * np.outer(excess, excess)
    return Moments(weight, origin, excess, cross)


@kernel
def _centre(lines: Floats, by_column: bool, block: _Block, means: Floats, centred: Floats) -> None:
    """Copy some rows, less their levels and means and times the roots of their weights, reading memory only once."""
    members, levels, shares, roots = block
    if by_column:
        for j in range(len(lines)):
            line, target, mean = lines[j], centred[j], 0.0
            for i in range(len(members)):
                target[i] = line[members[i]]
            for i in range(len(members)):
                target[i] -= levels[i]
                mean += shares[i] * target[i]
            for i in range(len(members)):
                target[i] = (target[i] - mean) * roots[i]
            means[j] = mean
        return
    for i, row in enumerate(members):
        for j in range(lines.shape[1]):
            centred[i, j] = lines[row, j] - levels[i]
            means[j] += shares[i] * centred[i, j]
    for i in range(len(members)):
        for j in range(lines.shape[1]):
            centred[i, j] = (centred[i, j] - means[j]) * roots[i]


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
