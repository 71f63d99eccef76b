"""Squared loss, (1/2Σw) Σ wᵢ(yᵢ − β₀ − xᵢᵀβ)², from moments, from rows, or from both."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Mask
from pensolve_backends.data.design import Design, Root
from pensolve_backends.data.moments import Moments
from pensolve_backends.data.passes import Centring, Passes
from pensolve_backends.data.rows import Rows, Survey, survey
from pensolve_backends.threads import blocks
from pensolve_backends.units import Units, power_of_two

# Moments cost rows × features² once; past these widths, products with the rows of a working set are cheaper.
MOST_DENSE_FEATURES = 2000
MOST_SPARSE_FEATURES = 500
# The moments' rounding grows with the coefficients. Past this many response deviations, nearly collinear columns
# are cancelling each other, and the rounding could hide a gap of the size that the certificate looks for.
LARGEST_SAFE_SPREAD = 1e4
# A loss under this share of the null loss has lost its leading digits to cancellation in the moments.
SMALLEST_SAFE_LOSS = 1e-7
RESIDUAL_CELLS = 2**23


def suits_moments(rows: Rows) -> bool:
    height, width = rows.matrix.shape
    most = MOST_DENSE_FEATURES if isinstance(rows.matrix, np.ndarray) else MOST_SPARSE_FEATURES
    return bool(width <= min(most, max(height, 64)))


class SquaredLoss:
    """Implements `Smooth`. With moments, rows are optional, and are read only where moments lack the precision.

    Rows that are not in memory are then read through `passes`.
    `null_loss` overrides half the response's variance, for rows from which the response has been subtracted.
    """

    is_quadratic = is_piecewise_quadratic = True
    has_kink = is_opaque = is_costly = False

    def __init__(
        self,
        moments: Moments | None,
        rows: Rows | None,
        *,
        intercept: bool,
        null_loss: float | None = None,
        passes: Passes | None = None,
        zoom: Floats | float = 1.0,
    ) -> None:
        self.moments, self.rows, self.has_intercept, self._passes = moments, rows, intercept, passes
        self.marginals = marginals = moments.marginals if moments else self._survey.marginals
        self.shape = (len(marginals.covariances), 1)
        self.start, self.holds_hessian = np.zeros(self.shape[0]), moments is not None
        dense = rows is not None and isinstance(rows.matrix, np.ndarray)
        self.largest_factored: float = len(rows.weights) if rows and dense else 0

        squares = marginals.variances if intercept else marginals.variances + marginals.means**2
        sizes = np.sqrt(squares)
        if not sizes[-1] and sizes.any():
            sizes[-1] = np.median(sizes[sizes > 0])
        self._scale, self._zoom = 1 / power_of_two(sizes), zoom
        self._scale[:-1] *= zoom
        response_unit = 1 / self._scale[-1]
        self.units = Units(self._scale[:-1] * response_unit, response_unit, response_unit**2)

        self.diagonal = squares[:-1] * self._scale[:-1] ** 2
        self._means = marginals.means * self._scale
        self._deviations = deviations = np.sqrt(marginals.variances[:-1]) * self._scale[:-1]
        stated = marginals.variances[-1] / 2 if null_loss is None else null_loss
        self.null_loss = min((stated or 1.0) / self.units.objective, 1.0)
        covariances = np.abs(marginals.covariances) * self._scale[:-1] * self._scale[-1]
        self.null_gradient = deviations * (covariances / (deviations + (deviations == 0))).max(initial=0)

    def evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        if self.moments is None:
            return self._evaluate_rows(coef)
        covariance, with_response, variance = self._covariances
        gradients = coef @ covariance - with_response
        values = (np.vecdot(gradients - with_response, coef) + variance) / 2
        if not self.has_intercept:  # kept apart from the covariance, which large means would swamp
            bias = coef @ self._means[:-1] - self._means[-1]
            values += bias**2 / 2
            gradients += np.outer(bias, self._means[:-1])
        unsafe: Mask = np.abs(coef) @ self._deviations > LARGEST_SAFE_SPREAD * np.sqrt(self.null_loss)
        if self.rows is None and self._passes is None:
            values[unsafe] = gradients[unsafe] = np.nan
        elif (unsafe := unsafe | (values < SMALLEST_SAFE_LOSS * self.null_loss)).any():
            values[unsafe], gradients[unsafe] = self._evaluate_rows(coef[unsafe])
        return np.maximum(values, 0), gradients

    def hessian(self, coef: Floats, columns: Indices) -> Floats:
        if self.moments is None:
            return self.design.explicit(columns).gram()
        return self._gram if len(columns) == len(self._gram) else self._gram[np.ix_(columns, columns)]

    def hessian_floor(self, coef: Floats, columns: Indices) -> tuple[Floats, Floats]:
        return self.hessian(coef[0], columns), np.ones(len(coef))

    def root(self, coef: Floats, columns: Indices, damping: float) -> Root:
        return self.design.explicit(columns)

    def with_features(self, features: Indices) -> "SquaredLoss":
        """Return the loss of some features alone."""
        moments = self.moments and self.moments.select(features)
        rows = self.rows and replace(self.rows, matrix=self.rows.matrix[:, features])
        if moments is None and rows and suits_moments(rows):
            moments = Moments.of(rows)
        null_loss, passes = self.null_loss * self.units.objective, self._passes and self._passes.select(features)
        return SquaredLoss(moments, rows, intercept=self.has_intercept, null_loss=null_loss, passes=passes)

    def zoomed(self, factors: Floats) -> "SquaredLoss":
        null_loss, zoom = self.null_loss * self.units.objective, self._zoom * factors
        return SquaredLoss(
            self.moments, self.rows, intercept=self.has_intercept, null_loss=null_loss, passes=self._passes, zoom=zoom
        )

    def with_intercepts(self, coef: Floats, intercept: Floats) -> Floats:
        return coef

    def distances(self, reference: Floats, coef: Floats) -> Floats:
        gradients = self.evaluate(np.vstack([reference, coef]))[1]
        return np.asarray(np.sqrt(np.abs(np.einsum("ij,ij->i", coef - reference, gradients[1:] - gradients[0]))))

    def term(self, points: int) -> None:
        """Other libraries get this loss through `expression` or `quadratic_form`."""

    def intercept(self, coef: Floats) -> Floats:
        if not self.has_intercept:
            return np.zeros((len(coef), 1))
        return np.asarray(self._means[-1] - coef @ self._means[:-1, None])

    def expression(self, coef: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        quadratic, linear, constant, links, levels = self.quadratic_form()
        extra = links.shape[0]
        if not extra:
            return cp.quad_form(coef, self._gram, assume_PSD=True) / 2 + linear @ coef + constant, []
        residuals = cp.Variable(extra, name="residuals")
        squares = cp.sum_squares(residuals[: quadratic.nnz]) / 2
        return squares, [links @ cp.hstack([coef, residuals]) == levels]

    def quadratic_form(self) -> tuple[sp.coo_array, Floats, float, sp.coo_array, Floats]:
        """Return P, q, r, A and a: the loss is xᵀPx/2 + qᵀx + r where Ax = a, and x is b followed by any extras.

        From moments there are no extras. From rows they are the residuals and the mean fit, which keeps A sparse.
        """
        size = self.shape[0]
        if self.moments is not None:
            values, gradients = self.evaluate(np.zeros((1, size)))
            return sp.coo_array(self._gram), gradients[0], values[0], sp.coo_array((0, size)), np.empty(0)
        root = self.design.explicit(np.arange(size))
        matrix, centre = root.matrix, root.centre
        height = matrix.shape[0]
        links = sp.block_array(
            [
                [sp.coo_array(matrix), sp.eye_array(height), sp.coo_array(-self.design.root_weights[:, None])],
                [sp.coo_array(centre[None]), None, -sp.eye_array(1)],
            ],
            format="coo",
        )
        cells, width = size + np.arange(height), size + height + 1
        quadratic = sp.coo_array((np.ones(height), (cells, cells)), shape=(width, width))
        return quadratic, np.zeros(width), 0.0, links, np.append(self.target, 0)

    def residuals(self, coef: Floats) -> Floats:
        """Return √w·(y − fit), points × rows."""
        return self.target - self.design.times(coef)

    @cached_property
    def design(self) -> Design:
        rows = self._required_rows
        root_weights = np.sqrt(rows.weights / rows.weights.sum())
        if self.has_intercept:
            return Design(self._survey.matrix, self._survey.centre, self._scale[:-1], root_weights)
        return Design(rows.matrix, None, self._scale[:-1], root_weights)

    @cached_property
    def target(self) -> Floats:
        """The response, centred, scaled and weighted like the design's columns."""
        response = self._survey.centred_response if self.has_intercept else self._required_rows.response
        return response * self.design.root_weights / self.units.predictor

    @cached_property
    def _required_rows(self) -> Rows:
        if self.rows is None:
            raise ValueError("this squared loss has no rows")
        return self.rows.written_out()

    @cached_property
    def _survey(self) -> Survey:
        return survey(self._required_rows)

    @cached_property
    def _covariances(self) -> tuple[Floats, Floats, float]:
        """Among the features; of each with the response; and the response's own."""
        assert self.moments is not None
        cross, scale, share = self.moments.cross, self._scale, self._scale / self.moments.weight
        among, last = np.multiply(cross[:-1, :-1], scale[:-1], order="C"), cross[-1] * scale * share[-1]
        among *= share[:-1, None]
        return among, last[:-1], last[-1]

    @cached_property
    def _gram(self) -> Floats:
        among = self._covariances[0]
        return among if self.has_intercept else among + np.outer(self._means[:-1], self._means[:-1])

    def _evaluate_rows(self, coef: Floats) -> tuple[Floats, Floats]:
        if self._passes is None:
            return _squares(self.design, self.target, coef)
        assert self.moments is not None
        level = np.array([self.moments.origin[-1], self.moments.excess[-1]]) * self.has_intercept
        centring = Centring.of(self.moments, centred=self.has_intercept)
        found = self._passes.total(partial(_block_squares, centring, level, self._scale, self.moments.weight, coef))
        return found[:, -1], found[:, :-1]


def _squares(design: Design, target: Floats, coef: Floats) -> tuple[Floats, Floats]:
    values, gradients = [], []
    for part in blocks(len(coef), RESIDUAL_CELLS // len(target)):
        residuals = target - design.times(coef[part])
        values.append(np.einsum("ij,ij->i", residuals, residuals) / 2)
        gradients.append(design.transpose_times(-residuals))
    return np.concatenate(values), gradients[0] if len(gradients) == 1 else np.concatenate(gradients)


def _block_squares(
    centring: Centring, level: Floats, scale: Floats, weight: float, coef: Floats, rows: Rows, offset: Floats
) -> Floats:
    """Return a block's share of the gradients and, last, of the values. `level` is the mean response, in two parts."""
    design = centring.design(rows.matrix, scale[:-1], np.sqrt(rows.weights / weight))
    values, gradients = _squares(design, (rows.response - level[0] - level[1]) * design.root_weights * scale[-1], coef)
    return np.column_stack([gradients, values])
