"""SLOPE's norm: sizes in descending order, each times its own weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from pensolve_backends.arrays import Floats


@dataclass(frozen=True, eq=False)
class SortedNorm:
    """Implements `ConvexFunction`."""

    weights: Floats

    @staticmethod
    def for_rate(rate: float, count: int) -> "SortedNorm":
        """The weights of Benjamini and Hochberg, for a false discovery rate."""
        return SortedNorm(-ndtri(rate * np.arange(1, count + 1) / (2 * count)))

    def value(self, z: Floats) -> float:
        return float(np.sort(np.abs(z))[::-1] @ self.weights)

    def expression(self, variable: Any, scale: Floats) -> tuple[Any, float, float]:
        import cvxpy as cp

        return cp.dotsort(cp.abs(cp.multiply(scale / scale.max(), variable)), self.weights), scale.max(), 0.0
