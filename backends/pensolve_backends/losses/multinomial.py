"""The multinomial likelihood: logsumexp(η) − η of the row's class."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.losses.likelihood import differences
from pensolve_backends.losses.predictor import Predictor


def log_probabilities(eta: Floats) -> Floats:
    """Normalize over the axis before the last."""
    shifted = eta - eta.max(axis=-2, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-2, keepdims=True)))


@dataclass(frozen=True)
class Multinomial:
    """Implements `Likelihood`. `y` holds class numbers, counted from 0."""

    y: Indices
    shares: Floats
    outputs: int
    perfect, is_steady = 0.0, True

    def take(self, rows: slice, dtype: DTypeLike = float) -> Self:
        return replace(self, y=self.y[rows], shares=self.shares[rows].astype(dtype, copy=False))

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        logs, rows = log_probabilities(eta), np.arange(len(self.y))
        slopes, own = np.exp(logs), logs[:, self.y, rows]
        slopes[:, self.y, rows] = np.expm1(own)
        slopes *= self.shares
        return -own @ self.shares, slopes

    def row_curvatures(self, eta: Floats) -> Floats:
        probabilities = np.exp(log_probabilities(eta))
        return np.asarray(self.shares * np.mean(probabilities * (1 - probabilities), axis=0))

    def hessian(self, eta: Floats, predictor: Predictor, columns: Indices) -> Floats:
        probabilities = np.exp(log_probabilities(eta))
        features, classes = np.divmod(columns, self.outputs)
        distinct, slots = np.unique(features, return_inverse=True)
        matrix = predictor.root(distinct).dense()[:, slots]
        weighted = matrix * (np.sqrt(self.shares) * probabilities)[classes].T
        hessian: Floats = -(weighted.T @ weighted)
        for output in np.unique(classes):
            own, chance = np.flatnonzero(classes == output), probabilities[output]
            block = matrix[:, own] * np.sqrt(self.shares * chance * (1 - chance))[:, None]
            hessian[np.ix_(own, own)] = block.T @ block
        return hessian

    def margins(self, eta: Floats) -> tuple[sp.csr_array, Floats]:
        """Each row's own class against each other one."""
        others, rows = np.nonzero(np.arange(self.outputs)[:, None] != self.y)
        pairs = differences(self.y[rows] * len(self.y) + rows, others * len(self.y) + rows, eta.size)
        return pairs, (self.shares * np.exp(log_probabilities(eta)))[others, rows]

    def constants(self, offset: Floats) -> Floats:
        logs = np.log(np.bincount(self.y, self.shares, self.outputs))
        return np.asarray(logs - logs.mean())

    def expression(self, eta: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        return self.shares @ (cp.log_sum_exp(eta, axis=1) - eta[np.arange(len(self.y)), self.y]), []
