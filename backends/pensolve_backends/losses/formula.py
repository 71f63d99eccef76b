"""A row-wise loss that is known only by a convex formula. CVXPY solves it, and a duality gap certifies it."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pensolve_backends.arrays import Floats, Matrix
from pensolve_backends.losses.general import GeneralLoss
from pensolve_backends.losses.likelihood import Likelihood
from pensolve_backends.losses.rowwise import RowWise
from pensolve_backends.losses.table_loss import KinkedLoss, TableLoss, secant_sizes
from pensolve_backends.losses.tables import Tabled
from pensolve_backends.table_algebra import slope_jumps

# Slopes only find the null model and the units, so a central difference over this share of η is enough.
NUDGE = 1e-7
# A row's least loss is sought at sinh of these, and then between the best one's neighbours.
PROBES = np.linspace(-40, 40, 81)
NARROWINGS = 70


class RowFormula(Protocol):
    @property
    def can_level_off(self) -> bool:
        """Whether it may fall for ever without reaching a least value, as e^η does."""

    def value(self, y: Floats, eta: Floats) -> Floats:
        """Return each row's loss, which is NaN or +∞ outside its domain."""

    def expression(self, y: Floats, level: Floats, size: float, variable: Any) -> tuple[Any, Floats, Floats]:
        """Return e, a and c such that the rows' losses at η = level + size·variable are a·e + c."""


@dataclass(frozen=True)
class Opaque:
    """Implements `Family`."""

    formula: RowFormula

    def evaluate(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        nudge = NUDGE * (np.abs(eta) + (np.ptp(y) or 1))
        with np.errstate(invalid="ignore"):
            slopes = (self._value(y, eta + nudge) - self._value(y, eta - nudge)) / (2 * nudge)
        return self._value(y, eta), np.nan_to_num(slopes, posinf=0, neginf=0)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return np.zeros_like(eta)

    def perfect(self, y: Floats) -> Floats:
        distinct, slots = np.unique(y, return_inverse=True)
        best = self._best(distinct)
        return np.where(np.abs(best) < np.sinh(PROBES[-2]), self._value(distinct, best), 0)[slots]

    def sides(self, y: Floats) -> Floats:
        least, (left, right) = self.perfect(y), (self._value(y, 0 * y + np.sinh(end)) for end in PROBES[[20, -21]])
        falls = [~(far > least + NUDGE * (1 + np.abs(least))) for far in (left, right)]
        return np.asarray((1.0 * falls[1] - falls[0]) * self.formula.can_level_off)

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        return float(_minimizer(lambda eta: self._value(y, eta[:, None] + offset) @ shares, 1)[0])

    def has_no_least(self, y: Floats, shares: Floats) -> bool:
        """Whether the mean loss of a constant falls without end."""
        with np.errstate(invalid="ignore"):
            near, far = (self._value(y, 0 * y + np.sinh(PROBES[ends])[:, None]) @ shares for ends in ([1, -2], [0, -1]))
            return bool(np.any(far < near - 1 - NUDGE * np.abs(near)))

    def _best(self, y: Floats) -> Floats:
        return _minimizer(lambda eta: self._value(y, eta), len(y))

    @np.errstate(all="ignore")
    def _value(self, y: Floats, eta: Floats) -> Floats:
        values = self.formula.value(y, eta)
        return np.where(np.isnan(values), np.inf, values)


def _minimizer(function: Any, count: int) -> Floats:
    """Minimize several convex functions of one number at once. Of equal probes, the one nearest 0 wins."""
    best, least = np.zeros(count), np.full(count, np.inf)
    for probe in sorted(PROBES, key=abs):
        values = function(np.full(count, np.sinh(probe)))
        best, least = np.where(values < least, probe, best), np.minimum(values, least)
    best, step = np.sinh(best), np.cosh(best) * 2
    for _ in range(NARROWINGS):
        for trial in best - step, best + step:
            values = function(trial)
            best, least = np.where(values < least, trial, best), np.minimum(values, least)
        step *= 0.6
    return best


class OpaqueLoss(GeneralLoss):
    is_opaque = True

    def _null_model(self, matrix: Matrix, offset: Floats, scale: Floats) -> tuple[Floats, Floats, Floats]:
        rows = self.likelihood
        assert isinstance(rows, RowWise)
        constants = np.array([rows.family.guess(rows.y, rows.shares, offset)])
        return constants, np.zeros(len(self.diagonal)), offset + constants[:, None]

    def _natural_sizes(self, null: Floats, slopes: Floats) -> tuple[float, float]:
        return secant_sizes(float(self.user_null_loss), slopes)

    def expression(self, coef: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        rows, root, step = self.likelihood, self.predictor.whole(), self.units.predictor
        assert isinstance(rows, RowWise)
        assert isinstance(rows.family, Opaque)
        moved, centre = cp.Variable(len(rows.y)), cp.Variable()
        unit, size, level = rows.family.formula.expression(rows.y, self.predictor.offset[0], step, moved)
        shares = rows.shares / self.units.objective
        total = (shares * size) @ unit + shares @ (level + 0 * rows.y) - rows.perfect / self.units.objective
        return total, [moved == (root.matrix / step) @ coef - centre, centre == (root.centre / step) @ coef]


def form_of(likelihood: Likelihood) -> type[GeneralLoss]:
    """Return the class for a user's own loss."""
    if not (isinstance(likelihood, RowWise) and isinstance(likelihood.family, Tabled)):
        return OpaqueLoss
    return KinkedLoss if slope_jumps(likelihood.family.table).any() else TableLoss
