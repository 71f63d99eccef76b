"""SLOPE's norm: sizes in descending order, each times its own weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from pensolve_backends.arrays import Floats

# CVXPY writes the norm with a constraint for each pair of coefficients, which takes about a second at this many.
LONGEST_FOR_CVXPY = 100


def descending_fit(values: Floats, weights: Floats | None = None) -> Floats:
    """Return the nearest sequence that never rises."""
    from scipy.optimize import isotonic_regression

    return np.asarray(isotonic_regression(values, weights=weights, increasing=False).x)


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

    def nearest_slopes(self, pulls: Floats) -> Floats:
        """Return the nearest point in the unit ball of the dual norm."""
        order, slopes = np.argsort(-np.abs(pulls)), np.abs(pulls)
        slopes[order] -= np.maximum(descending_fit(slopes[order] - self.weights), 0)
        return np.asarray(np.copysign(slopes, pulls))

    def expression(self, variable: Any, scale: Floats) -> tuple[Any, float, float]:
        import cvxpy as cp

        # With a weight for every entry, dotsort's own variables could drift without end, and solvers stall.
        sizes, least = cp.abs(cp.multiply(scale / scale.max(), variable)), self.weights[-1]
        above = cp.dotsort(sizes, self.weights[:-1] - least) if len(scale) > 1 else 0
        return least * cp.sum(sizes) + above, scale.max(), 0.0
