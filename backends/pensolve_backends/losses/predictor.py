"""The linear predictor η = offset + intercept + design·B, for losses that are not quadratic in it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.data.design import Design, Root


@dataclass(frozen=True)
class Predictor:
    """Coefficients run feature by feature, with one for each output. An intercept is one more feature, the last.

    `offset` is outputs × rows. `ones` is the value in the intercept's column, or 0 if there is no intercept.
    """

    design: Design
    offset: Floats
    ones: float

    @property
    def outputs(self) -> int:
        return len(self.offset)

    @property
    def features(self) -> int:
        return len(self.design.scale)

    def __call__(self, coef: Floats) -> Floats:
        """Map points × coefficients to points × outputs × rows."""
        by_output = coef.reshape(len(coef), -1, self.outputs).transpose(0, 2, 1).reshape(len(coef) * self.outputs, -1)
        by_output = by_output.astype(self.design.matrix.dtype, copy=False)
        eta = self.design.times(by_output[:, : self.features])
        if self.ones:
            eta += self.ones * by_output[:, -1:]
        eta = eta.reshape(len(coef), *self.offset.shape)
        eta += self.offset
        return eta

    def adjoint(self, slopes: Floats) -> Floats:
        """Map derivatives in η to derivatives in the coefficients."""
        by_output = slopes.reshape(-1, slopes.shape[-1])
        gradients = self.design.transpose_times(by_output, self.ones)
        return gradients.reshape(len(slopes), self.outputs, -1).transpose(0, 2, 1).reshape(len(slopes), -1)

    def root(self, features: Indices, row_weights: Floats | None = None) -> Root:
        """Return the columns of some features, which must be ascending, times the roots of the row weights."""
        design = self.design if row_weights is None else replace(self.design, root_weights=np.sqrt(row_weights))
        return design.explicit(features[features < self.features], self.ones * (self.features in features[-1:]))

    def select(self, features: Indices) -> "Predictor":
        """Return the predictor with all other features' coefficients at 0. The intercept stays."""
        return replace(self, design=self.design.select(features[features < self.features]))

    def take(self, rows: slice) -> "Predictor":
        matrix = self.design.matrix[rows]
        matrix = np.asfortranarray(matrix) if rows.step else matrix  # BLAS cannot skip rows
        design = replace(self.design, matrix=matrix, root_weights=self.design.root_weights[rows])
        return replace(self, design=design, offset=self.offset[:, rows])

    def columns(self, coefficients: Indices) -> Floats | sp.csr_array:
        """Return how the flattened η changes with some coefficients. Sparse columns are left uncentred."""
        features, outputs = np.divmod(coefficients, self.outputs)
        distinct, slots = np.unique(features, return_inverse=True)
        matrix = self.root(distinct).matrix[:, slots]
        if self.outputs == 1:
            return matrix
        return sp.vstack([sp.csr_array(matrix * (outputs == output)) for output in range(self.outputs)], format="csr")

    def whole(self) -> Root:
        return self.root(np.arange(self.features + bool(self.ones)))

    def expression(self, coef: Any) -> tuple[Any, list[Any]]:
        """Return η as a CVXPY variable of rows × outputs, and the constraints that define it."""
        import cvxpy as cp

        root = self.whole()
        columns = cp.reshape(coef, (len(root.centre), self.outputs), order="C")
        eta, centre = cp.Variable(self.offset.T.shape), cp.Variable((1, self.outputs))
        fitted = root.matrix @ columns - root.weights[:, None] @ centre + self.offset.T
        return eta, [eta == fitted, centre == root.centre[None] @ columns]
