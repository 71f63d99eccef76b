"""The multinomial likelihood: logsumexp(η) − η of the row's class."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from scipy.special import softmax

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.losses.likelihood import differences
from pensolve_backends.losses.predictor import Predictor


@dataclass(frozen=True)
class Multinomial:
    """Implements `Likelihood`. `y` holds class numbers, counted from 0."""

    y: Indices
    shares: Floats
    outputs: int
    perfect, is_steady = 0.0, True

    def take(self, rows: slice, dtype: DTypeLike = float) -> Self:
        return replace(self, y=self.y[rows], shares=self.shares[rows].astype(dtype, copy=False))

    @cached_property
    def _observed(self) -> Floats:
        """Each row's share of the weight, under its own class."""
        return np.asarray((np.arange(self.outputs)[:, None] == self.y) * self.shares)

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        shifted = eta - eta.max(axis=1, keepdims=True)
        own = shifted.reshape(len(eta), -1) @ self._observed.ravel()
        slopes = np.exp(shifted, out=shifted)
        totals = slopes.sum(axis=1)
        slopes *= (self.shares / totals)[:, None]
        slopes -= self._observed
        return np.log(totals) @ self.shares - own, slopes

    def row_curvatures(self, eta: Floats) -> Floats:
        probabilities = softmax(eta, axis=0)
        return np.asarray(self.shares * np.mean(probabilities * (1 - probabilities), axis=0))

    def hessian(self, eta: Floats, predictor: Predictor, columns: Indices) -> Floats:
        features, classes = np.divmod(columns, self.outputs)
        distinct, slots = np.unique(features, return_inverse=True)
        lines = predictor.root(distinct, self.shares).dense().T
        weighted, own_blocks = np.empty((len(columns), len(self.y)), lines.dtype), []
        for output, chance in enumerate(softmax(eta, axis=0)):
            block = lines[slots[own := np.flatnonzero(classes == output)]]
            weighted[own] = block * chance
            block *= np.sqrt(chance * (1 - chance))
            own_blocks.append((own, block @ block.T))
        hessian: Floats = -(weighted @ weighted.T)
        for own, gram in own_blocks:
            hessian[own[:, None], own] = gram
        return hessian

    def margins(self, eta: Floats) -> tuple[sp.csr_array, Floats]:
        """Each row's own class against each other one."""
        others, rows = np.nonzero(np.arange(self.outputs)[:, None] != self.y)
        pairs = differences(self.y[rows] * len(self.y) + rows, others * len(self.y) + rows, eta.size)
        return pairs, (self.shares * softmax(eta, axis=0))[others, rows]

    def constants(self, offset: Floats) -> Floats:
        logs = np.log(np.bincount(self.y, self.shares, self.outputs))
        return np.asarray(logs - logs.mean())

    def expression(self, eta: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        return self.shares @ (cp.log_sum_exp(eta, axis=1) - eta[np.arange(len(self.y)), self.y]), []
