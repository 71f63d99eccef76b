"""Rows that are not in memory, of which only sums can be had."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.data.design import Design
from pensolve_backends.data.moments import Moments
from pensolve_backends.data.rows import FAR_DENSE, Rows, shifted


class Passes(Protocol):
    def total(self, function: Callable[[Rows, Floats], Floats]) -> Floats:
        """Add up a function of each block's rows and offset. It may run elsewhere, so it must pickle and be small."""

    def select(self, features: Indices) -> "Passes": ...


@dataclass(frozen=True)
class Centring:
    """How every block is centred on the means of all the rows: far-off columns are first moved by `origin`."""

    origin: Floats
    centre: Floats | None

    @staticmethod
    def of(moments: Moments, *, centred: bool) -> "Centring":
        marginals, origin, excess = moments.marginals, moments.origin[:-1], moments.excess[:-1]
        if not centred:
            return Centring(0 * origin, None)
        far = marginals.means[:-1] ** 2 > FAR_DENSE**2 * marginals.variances[:-1]
        return Centring(origin * far, origin * ~far + excess)

    def design(self, matrix: Matrix, scale: Floats, root_weights: Floats) -> Design:
        far = np.flatnonzero(self.origin)
        return Design(shifted(matrix, far, self.origin[far]) if far.size else matrix, self.centre, scale, root_weights)
