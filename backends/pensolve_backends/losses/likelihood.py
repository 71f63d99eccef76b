"""What `GeneralLoss` asks of a loss: its value, gradient and quadratic model in the linear predictor."""

from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.losses.predictor import Predictor


class Likelihood(Protocol):
    """A convex function of η, which is points × outputs × rows (or outputs × rows for one point)."""

    @property
    def outputs(self) -> int: ...

    @property
    def perfect(self) -> float:
        """A perfect fit's loss, which `evaluate` leaves out."""

    @property
    def is_steady(self) -> bool:
        """Whether the Hessian falls by at most e^d when the changes in η, together with 0, span a range of d."""

    def take(self, rows: slice, dtype: DTypeLike = float) -> "Likelihood | None":
        """Return the part of the sum that comes from some rows, if it is a sum over rows."""

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]: ...

    def row_curvatures(self, eta: Floats) -> Floats:
        """Return each row's second derivative: exact for a row-wise loss, and otherwise about the right size."""

    def hessian(self, eta: Floats, predictor: Predictor, columns: Indices) -> Floats: ...

    def margins(self, eta: Floats) -> tuple[sp.csr_array, Floats]:
        """Return linear functions of the flattened η, and how hard each pulls upward at one point.

        The loss never rises along a direction exactly if none of them falls, and those with an infinite pull stay.
        """

    def constants(self, offset: Floats) -> Floats:
        """Return the best intercepts for a model without features."""

    def expression(self, eta: Any) -> tuple[Any, list[Any]]: ...


def differences(higher: Indices, lower: Indices, size: int) -> sp.csr_array:
    """Return the matrix that subtracts some entries of a vector from others."""
    cells = np.tile(np.arange(len(higher)), 2), np.append(higher, lower)
    return sp.csr_array((np.repeat([1.0, -1.0], len(higher)), cells), shape=(len(higher), size))
