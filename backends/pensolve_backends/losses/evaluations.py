"""A loss's own recent results, kept so that the certificate need not repeat the products that a solver asked for."""

from collections.abc import Callable

import numpy as np

from pensolve_backends.arrays import Floats

# Enough for a long path's last evaluations to be at hand when the certificate asks for them again.
REMEMBERED_CELLS = 2**20


class Evaluations:
    def __init__(self) -> None:
        self._known: dict[bytes, tuple[float, Floats]] = {}

    def at(self, coef: Floats, evaluate: Callable[[Floats], tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """Return the values and gradients, evaluating only the coefficients that are new."""
        keys, known = list(map(np.ndarray.tobytes, coef)), dict(self._known)
        if new := [at for at, key in enumerate(keys) if key not in known]:
            known.update(zip([keys[at] for at in new], zip(*evaluate(coef[new]), strict=True), strict=True))
        room = REMEMBERED_CELLS // coef.shape[1] + 1
        self._known = known if len(known) <= room else dict(list(known.items())[-room:])
        return np.array([known[key][0] for key in keys]), np.array([known[key][1] for key in keys])
