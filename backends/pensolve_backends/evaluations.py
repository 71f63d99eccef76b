"""A loss's own recent results, kept so that the certificate need not repeat the products that a solver asked for."""

from collections.abc import Callable

import numpy as np

from pensolve_backends.arrays import Floats, Indices

# This many numbers are copied sooner than their zeros are found.
NARROW = 2048


class Evaluations:
    """Holds the latest value and gradient at some path points, with the coefficients that gave them."""

    def __init__(self, evaluate: Callable[[Floats], tuple[Floats, Floats]]) -> None:
        self._evaluate = evaluate
        self._kept: dict[int, tuple[bytes, float, Floats]] = {}

    def at(self, points: Indices, coef: Floats) -> tuple[Floats, Floats]:
        """Return the loss's results, evaluating it where the coefficients are new. The caller must not change them."""
        places, keys = points.tolist(), fingerprints(coef)
        new = [at for at, point in enumerate(places) if self._kept.get(point, [None])[0] != keys[at]]
        if new:
            values, gradients = self._evaluate(coef if len(new) == len(coef) else coef[new])
            self._kept |= {places[at]: (keys[at], values[row], gradients[row]) for row, at in enumerate(new)}
            if len(new) == len(coef):
                return values, gradients
        return np.array([self._kept[point][1] for point in places]), np.array(
            [self._kept[point][2] for point in places]
        )

    def take(self, points: Indices, coef: Floats) -> tuple[Floats, Floats]:
        """Return the same for the caller to change, and forget it."""
        if not self._kept:
            return self._evaluate(coef)
        values, gradients = self.at(points, coef)
        for point in points.tolist():
            del self._kept[point]
        return values, gradients


def fingerprints(coef: Floats) -> list[bytes]:
    """Return bytes for each point that are equal only if all its coefficients are, and short if most are 0."""
    if coef.shape[1] <= NARROW:
        return list(map(np.ndarray.tobytes, coef))
    cells = np.flatnonzero(coef != 0)
    ends, used = np.searchsorted(cells, coef.shape[1] * np.arange(1, len(coef))), np.empty((len(cells), 2))
    used[:, 0], used[:, 1] = cells % coef.shape[1], coef.ravel()[cells]
    return list(map(np.ndarray.tobytes, np.split(used, ends)))
