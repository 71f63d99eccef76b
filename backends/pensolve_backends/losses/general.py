"""Any loss of a linear predictor other than squared: a likelihood, its design, and the units that suit them."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.data.design import Design, Root
from pensolve_backends.data.rows import Marginals, Rows, Survey
from pensolve_backends.losses.likelihood import Likelihood
from pensolve_backends.losses.predictor import Predictor
from pensolve_backends.losses.rowwise import LogScore, RowWise, Tabled
from pensolve_backends.terms import Coupled
from pensolve_backends.threads import blocks, in_parallel
from pensolve_backends.units import Units, power_of_two

# A block of rows this size stays in cache between its two products.
BLOCK_ROWS = 8192
PREDICTOR_CELLS = 2**22
# A null loss under this is only rounding: the constant fits perfectly.
PERFECT = 1e-13


class GeneralLoss:
    """Implements `Smooth`. The intercepts are the last coefficients, measured from the best constants.

    `surveyed` is given if columns may be centred. A table with a kink is not smooth: it goes into the problem as a
    term, and leaves a loss of 0 here.
    """

    holds_hessian = False

    def __init__(
        self,
        likelihood: Likelihood,
        rows: Rows,
        surveyed: Survey | None,
        marginals: Marginals,
        offset: Floats,
        intercept: bool,
    ) -> None:
        self.likelihood, self.has_intercept = likelihood, intercept
        self.shape = (features := rows.matrix.shape[1]), likelihood.outputs
        family, sparse = likelihood.family if isinstance(likelihood, RowWise) else None, sp.issparse(rows.matrix)
        self._tabled = family if isinstance(family, Tabled) else None
        self.is_piecewise_quadratic = self._tabled is not None
        self.is_quadratic = self.has_kink = self._tabled is not None and not self._tabled.is_smooth
        self.largest_factored = np.inf if family is None else 0 if sparse else len(offset)
        self._means = marginals.means[:-1] * (surveyed is not None)
        if surveyed and self._tabled and sparse:  # the table's term holds the design, which must stay sparse
            self._means, surveyed = self._means - surveyed.centre, replace(surveyed, centre=np.zeros(features))
        squares = marginals.variances[:-1] + (marginals.means[:-1] - self._means) ** 2
        scale = 1 / power_of_two(np.sqrt(squares))
        self.diagonal = self._per_coefficient(squares * scale**2)

        self._constants, self.start = likelihood.constants(offset), np.zeros(len(self.diagonal))
        null = offset + self._constants[:, None]
        if isinstance(family, LogScore):  # its null model is equal weights, and its yardstick is 1
            self.start, null = 1 / (features * scale), rows.matrix.mean(axis=1)[None]
        (self.user_null_loss,), (slopes,) = likelihood.evaluate(null[None])
        step, curvature = self._natural_sizes(null, slopes)
        self.units = Units(self._per_coefficient(scale) * step, step, curvature * step**2, likelihood.perfect)
        defined = self.user_null_loss > PERFECT * self.units.objective and not isinstance(family, LogScore)
        self.null_loss = min((self.user_null_loss if defined else 1.0) / self.units.objective, 1.0)

        matrix, centre = (surveyed.matrix, surveyed.centre) if surveyed else (rows.matrix, None)
        base = np.broadcast_to(offset + self._constants[:, None] * intercept, null.shape)
        self.predictor = Predictor(Design(matrix, centre, scale * step, np.ones(len(offset))), base, intercept * step)
        deviations = self._per_coefficient(np.sqrt(marginals.variances[:-1]) * scale)
        slopes -= slopes.sum(axis=1, keepdims=True) * rows.weights / rows.weights.sum()
        gradient = np.abs(self.predictor.adjoint(slopes[None])[0]) / self.units.objective
        self.null_gradient = deviations * np.max(gradient / np.where(deviations, deviations, np.inf))

    def _per_coefficient(self, per_feature: Floats) -> Floats:
        """Repeat for each output, with 1 for the intercepts."""
        return np.repeat(np.append(per_feature, np.ones(int(self.has_intercept))), self.shape[1])

    def _natural_sizes(self, null: Floats, slopes: Floats) -> tuple[float, float]:
        """Return a typical change in η and the typical curvature, which together make the null Hessian about 1."""
        slope = np.abs(slopes).sum()
        if self._tabled and self.user_null_loss > 0:  # a table is straight in places, so its secant stands in
            step, curvature = self.user_null_loss / slope, slope**2 / self.user_null_loss
        else:
            step, curvature = 1.0, self.likelihood.row_curvatures(null).sum()
        step, curvature = power_of_two(np.array([step, curvature]))
        return float(step), float(curvature)

    def evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        if self.has_kink:
            return np.zeros(len(coef)), np.zeros_like(coef)

        def of_part(likelihood: Likelihood, predictor: Predictor) -> Floats:
            """Return the gradients, followed by a column of values."""
            found = np.empty((len(coef), coef.shape[1] + 1))
            for points in blocks(len(coef), PREDICTOR_CELLS // predictor.offset.size):
                found[points, -1], slopes = likelihood.evaluate(predictor(coef[points]))
                found[points, :-1] = predictor.adjoint(slopes)
            return found

        found = self._sum(of_part)
        values, gradients = found[:, -1].copy(), found[:, :-1].copy()
        if self._gauge:
            total = coef[:, -self._gauge :].sum(axis=1)
            values += total**2 / 2
            gradients[:, -self._gauge :] += total[:, None]
        return values, gradients

    def hessian(self, coef: Floats, columns: Indices) -> Floats:
        if self.has_kink:
            return np.zeros((len(columns), len(columns)))
        hessian = self._sum(
            lambda likelihood, predictor: likelihood.hessian(predictor(coef[None])[0], predictor, columns)
        )
        if self._gauge:
            intercepts = np.flatnonzero(columns >= len(coef) - self._gauge)
            hessian[np.ix_(intercepts, intercepts)] += 1
        return hessian

    def root(self, coef: Floats, columns: Indices, damping: float) -> Root:
        assert isinstance(self.likelihood, RowWise)
        curvatures = self.likelihood.row_curvatures(self.predictor(coef[None])[0]) / self.units.objective
        return self.predictor.root(columns, curvatures + damping * self.likelihood.shares / self.units.predictor**2)

    def select(self, columns: Indices) -> tuple["GeneralLoss", Indices]:
        outputs = self.shape[1]
        features = np.unique(np.append(columns // outputs, [self.shape[0]] * self.has_intercept).astype(np.int64))
        if 2 * len(features) > self.shape[0]:  # copying the columns would cost more than it saves
            return self, np.arange(len(self.start))
        narrow = self._with_predictor(self.predictor.select(features))
        return narrow, (features[:, None] * outputs + np.arange(outputs)).ravel()

    def with_columns(self, matrix: Floats, origin: Floats) -> "GeneralLoss":
        """Return the loss of other features, each of size about 1 in solver units, added to the fit at `origin`."""
        height, width = matrix.shape
        design = Design(matrix, None, np.ones(width), np.ones(height))
        other = self._with_predictor(Predictor(design, self.predictor(origin[None])[0], self.predictor.ones))
        other.shape, other.largest_factored = (width, self.shape[1]), np.inf
        other.diagonal = other._per_coefficient(matrix.any(axis=0).astype(float))
        other.start, other.null_gradient = 0 * other.diagonal, self.null_gradient.max() * other.diagonal
        return other

    def _with_predictor(self, predictor: Predictor) -> "GeneralLoss":
        other = copy(self)
        other.predictor = predictor
        vars(other).pop("_parts", None)
        return other

    def intercept(self, coef: Floats) -> Floats:
        features, outputs = self.shape
        if not self.has_intercept:
            return np.zeros((len(coef), outputs))
        user = (coef * self.units.coef).reshape(len(coef), features + 1, outputs)
        total = self._constants + user[:, -1] - self._means @ user[:, :-1]
        return np.asarray((total - total.mean(axis=1, keepdims=True) * (outputs > 1)) / self.units.predictor)

    def with_intercepts(self, coef: Floats, intercept: Floats) -> Floats:
        if not self.has_intercept:
            return coef
        wanted = intercept - self.intercept(np.pad(coef, ((0, 0), (0, self.shape[1]))))
        return np.hstack([coef, wanted])

    def distances(self, reference: Floats, coef: Floats) -> Floats:
        """Compare means, which settle even where η runs away. A table's best intercept need not be unique, so for a
        table compare η without it.
        """
        points = np.vstack([reference, coef])
        if self._tabled:
            points[:, self.shape[0] :] = 0
        eta = self.predictor(points)
        if self._tabled is None:
            with np.errstate(all="ignore"):
                eta = self.likelihood.evaluate(eta)[1] * (eta.shape[-1] / self.units.objective)
        return np.asarray(np.sqrt(np.mean((eta[1:] - eta[0]) ** 2, axis=(1, 2))) / self.units.predictor)

    def term(self, points: int) -> Coupled | None:
        if self._tabled is None:
            return None
        assert isinstance(self.likelihood, RowWise)
        level, sign = self._tabled.line(self.likelihood.y)
        matrix = sp.csr_array(sp.diags_array(-sign) @ sp.csr_array(self.predictor.whole().matrix))
        offset, weight = sign * self.predictor.offset[0] - level, self.likelihood.shares / self.units.objective
        return Coupled(matrix, offset, weight, self._tabled.table.at(np.zeros(points, np.int64)), None)

    def expression(self, coef: Any) -> tuple[Any, list[Any]]:
        if self._tabled:
            return 0, []
        eta, definitions = self.predictor.expression(coef)
        total, bounds = self.likelihood.expression(eta)
        gauge = [coef[-self._gauge :].sum() == 0] if self._gauge else []
        return total / self.units.objective, definitions + bounds + gauge

    @property
    def _gauge(self) -> int:
        """How many intercepts are held to a sum of 0, since the likelihood cannot tell a common shift of them."""
        return self.shape[1] * (self.has_intercept and self.shape[1] > 1)

    @cached_property
    def _parts(self) -> list[tuple[Likelihood, Predictor]]:
        matrix = self.predictor.design.matrix
        rows = blocks(matrix.shape[0], BLOCK_ROWS)
        divisible = isinstance(matrix, np.ndarray) and len(rows) > 1
        parts = [(self.likelihood.take(part), part) for part in rows if divisible]
        return [(part, self.predictor.take(at)) for part, at in parts if part] or [(self.likelihood, self.predictor)]

    def _sum(self, of_part: Callable[[Likelihood, Predictor], Floats]) -> Floats:
        """Add up a quantity over the blocks of rows, in solver units."""
        quiet = np.errstate(all="ignore")(of_part)  # a trial step may overflow, and is then rejected
        with np.errstate(all="ignore"):
            total: Floats = reduce(iadd, in_parallel(lambda part: quiet(*part), self._parts))
            total /= self.units.objective
        return total
