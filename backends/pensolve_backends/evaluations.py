"""A loss's own recent results, kept so that the certificate need not repeat the products that screening made."""

from collections.abc import Callable

import numpy as np

from pensolve_backends.arrays import Floats


class Evaluations:
    """Holds a copy of the latest value and gradient at each path point, with the coefficients that gave them."""

    def __init__(self, evaluate: Callable[[Floats], tuple[Floats, Floats]], points: int) -> None:
        self._evaluate, self._keys = evaluate, [b""] * points
        self._values, self._gradients = np.empty(points), np.empty((0, 0))

    def at(self, first: int, coef: Floats) -> tuple[Floats, Floats]:
        """Evaluate the loss at consecutive points, and remember the results."""
        values, gradients = self._evaluate(coef)
        if not self._gradients.size:
            self._gradients = np.empty((len(self._keys), coef.shape[1]))
        points = slice(first, first + len(coef))
        self._keys[points], self._values[points], self._gradients[points] = map(_key, coef), values, gradients
        return values, gradients

    def take(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the results at every point, evaluating anew unless all were made at exactly these coefficients."""
        gradients, self._gradients = self._gradients, np.empty((0, 0))
        keys, self._keys = self._keys, [b""] * len(self._keys)
        if gradients.size and keys == list(map(_key, coef)):
            return self._values.copy(), gradients
        return self._evaluate(coef)


def _key(coef: Floats) -> bytes:
    used = np.flatnonzero(coef != 0)
    return b"=" + used.tobytes() + coef[used].tobytes()
