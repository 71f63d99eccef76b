"""Any loss of a linear predictor other than squared: a likelihood, its design, and the units that suit them."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.data.design import Design, Root
from pensolve_backends.data.rows import Marginals, Rows, Survey
from pensolve_backends.losses.evaluations import Evaluations
from pensolve_backends.losses.likelihood import Likelihood
from pensolve_backends.losses.predictor import Predictor
from pensolve_backends.losses.rowwise import RowWise
from pensolve_backends.losses.summed import Summed
from pensolve_backends.problem import Curved
from pensolve_backends.terms import Coupled, each_output
from pensolve_backends.units import Units, power_of_two

# A null loss under this is only rounding: the constant fits perfectly.
PERFECT = 1e-13
# Below this many cells, a gradient costs less than the Python around it.
COSTLY_CELLS = 2**18
# With more coefficients, a solver works on few of them at a time, and asks for no gradient twice.
MOST_REMEMBERED = 2048


class GeneralLoss:
    """Implements `Smooth`. The intercepts are the last coefficients, measured from the best constants.

    Columns are `centred` where a shift in η costs nothing: with an intercept, and for Cox.
    """

    holds_hessian = is_quadratic = is_piecewise_quadratic = has_kink = is_opaque = False

    def __init__(
        self, likelihood: Likelihood, rows: Rows, surveyed: Survey, offset: Floats, *, intercept: bool, centred: bool
    ) -> None:
        self.likelihood, self.has_intercept, self._weights = likelihood, intercept, rows.weights
        self.shape = rows.matrix.shape[1], likelihood.outputs
        self.largest_factored, self._evaluations = np.inf, Evaluations()
        if isinstance(likelihood, RowWise):
            self.largest_factored = 0 if sp.issparse(rows.matrix) else len(offset)

        marginals = surveyed.marginals
        uncentred = rows.matrix, None, 0 * marginals.means[:-1]
        matrix, centre, self._origin = self._centring(surveyed) if centred else uncentred
        scale = self._measure_columns(marginals)

        self._constants, self.start, null = self._null_model(rows.matrix, offset, scale)
        (self.user_null_loss,), (slopes,) = likelihood.evaluate(null[None])
        self._choose_units(scale, self._natural_sizes(null, slopes), likelihood.perfect)

        step = self.units.predictor
        base = np.broadcast_to(offset + (self._constants[:, None] if intercept else 0), null.shape)
        design = Design(matrix, centre, scale * step, np.sign(rows.weights))  # a held-out row's η must not overflow
        self._summed = Summed(likelihood, Predictor(design, base, step if intercept else 0), self.units)
        slopes -= slopes.sum(axis=1, keepdims=True) * rows.weights / rows.weights.sum()
        self._measure_gradient(marginals, scale, self.predictor.adjoint(slopes[None])[0])

    def _measure_columns(self, marginals: Marginals) -> Floats:
        """Set the diagonal, and return the scales that give the columns a size of about 1."""
        squares = marginals.variances[:-1] + (marginals.means[:-1] - self._origin) ** 2
        scale = self._scale(squares)
        self.diagonal = self._per_coefficient(squares * scale**2)
        return scale

    def _choose_units(self, scale: Floats, natural_sizes: tuple[float, float], perfect: float) -> None:
        step, curvature = power_of_two(np.array(natural_sizes)).tolist()
        self.units = Units(self._per_coefficient(scale) * step, step, curvature * step**2, perfect)
        self.null_loss = min(self._yardstick() / self.units.objective, 1.0)

    def _measure_gradient(self, marginals: Marginals, scale: Floats, gradient: Floats) -> None:
        """`gradient` is the null model's, of the user's objective."""
        deviations = self._per_coefficient(np.sqrt(marginals.variances[:-1]) * scale)
        sizes = np.abs(gradient) / self.units.objective
        self.null_gradient = deviations * np.max(sizes / np.where(deviations, deviations, np.inf))

    def _centring(self, surveyed: Survey) -> tuple[Matrix, Floats | None, Floats]:
        """Return the design's matrix and centre, and the user's row that they take to 0."""
        return surveyed.matrix, surveyed.centre, surveyed.marginals.means[:-1]

    def _scale(self, squares: Floats) -> Floats:
        return 1 / power_of_two(np.sqrt(squares))

    def _null_model(self, matrix: Matrix, offset: Floats, scale: Floats) -> tuple[Floats, Floats, Floats]:
        """Return its constants, its coefficients and its η."""
        constants = self.likelihood.constants(offset)
        return constants, np.zeros(len(self.diagonal)), offset + constants[:, None]

    def _natural_sizes(self, null: Floats, slopes: Floats) -> tuple[float, float]:
        """Return a typical change in η and the typical curvature, which together make the null Hessian about 1."""
        return 1.0, float(self.likelihood.row_curvatures(null).sum())

    def _yardstick(self) -> float:
        return float(self.user_null_loss) if self.user_null_loss > PERFECT * self.units.objective else 1.0

    def _per_coefficient(self, per_feature: Floats) -> Floats:
        """Repeat for each output, with 1 for the intercepts."""
        return np.repeat(np.append(per_feature, 1.0) if self.has_intercept else per_feature, self.shape[1])

    @property
    def predictor(self) -> Predictor:
        return self._summed.predictor

    def evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        return self._evaluations.at(coef, self._evaluate) if self.remembers else self._evaluate(coef)

    def _evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        return self._summed.evaluate(coef)

    @property
    def remembers(self) -> bool:
        """Whether asking again for a recent result costs nothing."""
        return self._is_large and len(self.start) <= MOST_REMEMBERED

    def hessian(self, coef: Floats, columns: Indices) -> Floats:
        return self._summed.hessian(coef, columns)

    @property
    def is_costly(self) -> bool:
        return self.likelihood.is_steady and self._is_large

    @property
    def _is_large(self) -> bool:
        return bool(self.predictor.design.matrix.size * self.shape[1] > COSTLY_CELLS)

    def hessian_floor(self, coef: Floats, columns: Indices) -> tuple[Floats, Floats] | None:
        return self._summed.hessian_floor(coef, columns) if self.likelihood.is_steady else None

    def root(self, coef: Floats, columns: Indices, damping: float) -> Root:
        return self._summed.root(coef, columns, damping)

    def select(self, columns: Indices) -> tuple[Curved, Indices]:
        """Return a cheaper loss that takes only the coefficients listed with it, which include these. Others are 0."""
        count, outputs = self.shape
        features = np.unique(np.append(columns // outputs, count) if self.has_intercept else columns // outputs)
        if 2 * len(features) > count:  # copying the columns would cost more than it saves
            return self._summed, np.arange(len(self.start))
        return replace(self._summed, predictor=self.predictor.select(features)), each_output(features, outputs)

    def with_columns(self, matrix: Floats, origin: Floats) -> "GeneralLoss":
        """Return the loss of other features, each of size about 1 in solver units, added to the fit at `origin`."""
        other, (height, width) = self._copy(), matrix.shape
        design = Design(matrix, None, np.ones(width), np.ones(height))
        predictor = Predictor(design, self.predictor(origin[None])[0], self.predictor.ones)
        other._summed = replace(self._summed, predictor=predictor)
        other.shape, other.largest_factored = (width, self.shape[1]), np.inf
        other.diagonal = other._per_coefficient(matrix.any(axis=0).astype(float))
        other.start, other.null_gradient = 0 * other.diagonal, self.null_gradient.max() * other.diagonal
        return other

    def zoomed(self, factors: Floats) -> Self:
        other = self._copy()
        other.units, other.start = replace(self.units, coef=self.units.coef * factors), self.start / factors
        other.diagonal, other.null_gradient = self.diagonal * factors**2, self.null_gradient * factors
        other._scale_columns(factors[:: self.shape[1]][: self.shape[0]])
        return other

    def _copy(self) -> Self:
        other = copy(self)
        other._evaluations = Evaluations()
        return other

    def _scale_columns(self, factors: Floats) -> None:
        design = replace(self.predictor.design, scale=self.predictor.design.scale * factors)
        self._summed = Summed(self.likelihood, replace(self.predictor, design=design), self.units)

    def intercept(self, coef: Floats) -> Floats:
        features, outputs = self.shape
        if not self.has_intercept:
            return np.zeros((len(coef), outputs))
        per_unit = np.append(-self._origin, 1) * self.units.coef[::outputs]
        total: Floats = self._constants + per_unit @ coef.reshape(len(coef), features + 1, outputs)
        if outputs > 1:
            total -= total.mean(axis=1, keepdims=True)
        return total / self.units.predictor

    def with_intercepts(self, coef: Floats, intercept: Floats) -> Floats:
        if not self.has_intercept:
            return coef
        return np.hstack([coef, intercept - self.intercept(np.pad(coef, ((0, 0), (0, self.shape[1]))))])

    def distances(self, reference: Floats, coef: Floats) -> Floats:
        fits = self._fits(np.vstack([reference, coef]))
        return np.asarray(np.sqrt(np.mean((fits[1:] - fits[0]) ** 2, axis=1) @ self._weights / self._weights.sum()))

    @np.errstate(all="ignore")
    def _fits(self, coef: Floats) -> Floats:
        """Return each row's mean less its response, in effect. Means settle even where η runs away."""
        slopes = self.likelihood.evaluate(self.predictor(coef))[1]
        return np.asarray(slopes / self._weights * (self._weights.sum() / self.units.objective))

    def term(self, points: int) -> Coupled | None:
        return None

    def expression(self, coef: Any) -> tuple[Any, list[Any]]:
        eta, definitions = self.predictor.expression(coef)
        total, bounds = self.likelihood.expression(eta)
        gauge = [coef[-self._summed.gauge :].sum() == 0] if self._summed.gauge else []
        return total / self.units.objective, definitions + bounds + gauge


class MixtureLoss(GeneralLoss):
    """A log score, whose null model is equal weights and whose yardstick is 1."""

    def _scale(self, squares: Floats) -> Floats:
        """Densities are shares of their row's largest already, and a hopeless candidate must stay small."""
        return np.ones_like(squares)

    def _null_model(self, matrix: Matrix, offset: Floats, scale: Floats) -> tuple[Floats, Floats, Floats]:
        return np.zeros(1), 1 / (len(scale) * scale), matrix.mean(axis=1)[None]

    def _yardstick(self) -> float:
        return 1.0
