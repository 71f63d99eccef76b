"""What changes in `GeneralLoss` when the family is a table."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices, Matrix
from pensolve_backends.data.rows import Survey
from pensolve_backends.losses.general import GeneralLoss
from pensolve_backends.losses.rowwise import RowWise
from pensolve_backends.losses.tables import Tabled
from pensolve_backends.table import Table
from pensolve_backends.terms import Coupled


def secant_sizes(null_loss: float, slopes: Floats) -> tuple[float, float]:
    """Return a typical change in η and a typical curvature, for a loss that may be straight in places."""
    slope = float(np.abs(slopes).sum())
    return (null_loss / slope, slope**2 / null_loss) if null_loss > 0 and slope > 0 else (1.0, 1.0)


class TableLoss(GeneralLoss):
    """A `Tabled` loss with a continuous slope. Other libraries get it as a term."""

    is_piecewise_quadratic = True

    @property
    def _rows(self) -> tuple[Table, Floats, Floats, Floats]:
        """The table, and each row's level, sign and share of the weight."""
        rows = self.likelihood
        assert isinstance(rows, RowWise)
        assert isinstance(rows.family, Tabled)
        return rows.family.table, *rows.family.line(rows.y), rows.shares

    def _centring(self, surveyed: Survey) -> tuple[Matrix, Floats | None, Floats]:
        matrix, centre, origin = super()._centring(surveyed)
        # The term holds the design itself, so a sparse one is only shifted, and stays sparse.
        return (matrix, None, origin - surveyed.centre) if sp.issparse(matrix) else (matrix, centre, origin)

    def _natural_sizes(self, null: Floats, slopes: Floats) -> tuple[float, float]:
        return secant_sizes(float(self.user_null_loss), slopes)

    def _fits(self, coef: Floats) -> Floats:
        """Return η without the intercept, whose best value need not be unique."""
        return self.predictor(np.where(np.arange(coef.shape[1]) < self.shape[0], coef, 0)) / self.units.predictor

    def term(self, points: int) -> Coupled:
        table, level, sign, shares = self._rows
        matrix = sp.csr_array(sp.diags_array(-sign) @ sp.csr_array(self.predictor.whole().matrix))
        offset, weight = sign * self.predictor.offset[0] - level, shares / self.units.objective
        return Coupled(matrix, offset, weight, table.at(np.zeros(points, np.int64)), None)

    def expression(self, coef: Any) -> tuple[Any, list[Any]]:
        return 0, []

    def as_kinked(self) -> "KinkedLoss":
        """Return the same loss, in the same units, to be solved as a term."""
        kinked = KinkedLoss.__new__(KinkedLoss)
        vars(kinked).update(vars(self))
        return kinked

    @property
    def curved_rows(self) -> int:
        """How many rows have any curvature at the null model."""
        return int(np.count_nonzero(self.likelihood.row_curvatures(self.predictor.offset)))


class KinkedLoss(TableLoss):
    """A `Tabled` loss whose slope jumps. All of it goes into the problem as a term, which leaves a loss of 0."""

    is_quadratic = has_kink = True

    def _null_model(self, matrix: Matrix, offset: Floats, scale: Floats) -> tuple[Floats, Floats, Floats]:
        """The best constant lies exactly on some row's kink, unless it does better between two."""
        near, start, _ = super()._null_model(matrix, offset, scale)
        table, level, sign, _ = self._rows
        kinks = ((level - table.knots.T) * sign - offset).ravel()
        both = np.append(kinks[np.argmin(np.abs(kinks - near))], near)
        constants = both[[np.argmin(self.likelihood.evaluate(offset + both[:, None, None])[0])]]
        return constants, start, offset + constants[:, None]

    def evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        return np.zeros(len(coef)), np.zeros_like(coef)

    def hessian(self, coef: Floats, columns: Indices) -> Floats:
        return np.zeros((len(columns), len(columns)))
