"""The way between the user's units and a solver's."""

from dataclasses import dataclass

import numpy as np

from pensolve_backends.arrays import Floats


@dataclass(frozen=True)
class Units:
    """What one solver unit is worth to the user: of each coefficient, of the linear predictor, of the objective.

    Solvers see columns and a response of size about 1. Every factor is a power of two, so the change of units
    rounds nothing: the solver's problem is exactly the user's, and a bound or target that is met stays met.
    A solver's objective is measured from `perfect_loss`, a perfect fit's.
    """

    coef: Floats
    predictor: float
    objective: float
    perfect_loss: float = 0.0

    def inverse(self) -> "Units":
        return Units(1 / self.coef, 1 / self.predictor, 1 / self.objective)


def power_of_two(sizes: Floats) -> Floats:
    """Return the nearest powers of two, and 1 for a size of 0."""
    return np.asarray(np.ldexp(1.0, np.frexp(sizes * np.sqrt(0.5))[1]))
