"""A loss's own recent results, kept so that the certificate need not repeat the products that screening made."""

from collections.abc import Callable

import numpy as np

from pensolve_backends.arrays import Floats, Indices


class Evaluations:
    """Holds a copy of the latest value and gradient at each path point, with the coefficients that gave them."""

    def __init__(self, evaluate: Callable[[Floats], tuple[Floats, Floats]], points: int) -> None:
        self._evaluate, self._keys = evaluate, [b""] * points
        self._values, self._gradients = np.empty(points), np.empty((0, 0))

    def at(self, points: Indices, coef: Floats) -> tuple[Floats, Floats]:
        """Return the loss's results at some points, evaluating it where the coefficients are new."""
        keys = _keys(coef)
        new = np.array([key != self._keys[point] for point, key in zip(points.tolist(), keys, strict=True)])
        if not new.any():
            return self._values[points], self._gradients[points]
        values, gradients = self._evaluate(coef if new.all() else coef[new])
        if not self._gradients.size:
            self._gradients = np.empty((len(self._keys), coef.shape[1]))
        self._values[points[new]], self._gradients[points[new]] = values, gradients
        for point, key in zip(points.tolist(), keys, strict=True):
            self._keys[point] = key
        return (values, gradients) if new.all() else (self._values[points], self._gradients[points])

    def take(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the results at every point, for the caller to keep and change."""
        if not self._gradients.size:
            return self._evaluate(coef)
        stale = np.flatnonzero([key != kept for key, kept in zip(_keys(coef), self._keys, strict=True)])
        values, gradients = self._values.copy(), self._gradients
        self._keys, self._gradients = [b""] * len(coef), np.empty((0, 0))
        if stale.size:
            values[stale], gradients[stale] = self._evaluate(coef[stale])
        return values, gradients


def _keys(coef: Floats) -> list[bytes]:
    return [
        b"=" + (used := np.flatnonzero(line)).tobytes() + point[used].tobytes()
        for point, line in zip(coef, coef != 0, strict=True)
    ]
