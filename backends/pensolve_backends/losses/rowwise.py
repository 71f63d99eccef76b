"""Likelihoods and other losses that are a weighted sum of one function of each row's η."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import xlogy

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.losses.predictor import Predictor
from pensolve_backends.terms import Table


class Family(Protocol):
    """One row's loss, as a function of η given y. Arrays of η may have more axes in front."""

    def evaluate(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Return the loss and its derivative."""

    def curvature(self, y: Floats, eta: Floats) -> Floats: ...

    def perfect(self, y: Floats) -> Floats:
        """Return a perfect fit's loss."""

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        """Return the best constant, or one near it."""

    def expression(self, y: Floats, eta: Any) -> Any:
        """Return the loss in CVXPY."""


class Logistic:
    """log(1 + e^η) − yη, for y in [0, 1]."""

    def evaluate(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # Both are written from the nearer end, so that a confident, correct row keeps its digits.
        small, miss = np.exp(-np.abs(eta)), ~np.signbit(eta) - y
        total = 1 + small
        small /= total
        losses = np.log(total, out=total)
        losses += miss * eta
        miss -= np.copysign(small, eta, out=small)
        return losses, miss

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        small = np.exp(-np.abs(eta))
        return np.asarray(small / (1 + small) ** 2)

    def perfect(self, y: Floats) -> Floats:
        return np.asarray(-xlogy(y, y) - xlogy(1 - y, 1 - y))

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        return float(np.log(shares @ y) - np.log(shares @ (1 - y)) - shares @ offset)

    def expression(self, y: Floats, eta: Any) -> Any:
        import cvxpy as cp

        return cp.logistic(eta) - cp.multiply(y, eta)


@dataclass(frozen=True)
class Tweedie:
    """With a log link: Poisson at power 1, gamma at power 2, and the compound family between them.

    The loss is G(2 − p) − y·G(1 − p), where G(a) = e^(aη)/a, or η if a = 0.
    """

    power: float

    def evaluate(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if self.power == 1:  # the general form, less its multiplications by 1
            return (mean := np.exp(eta)) - y * eta, mean - y
        (rising, up), (falling, down) = self._part(2 - self.power, eta), self._part(1 - self.power, eta)
        return rising - y * falling, up - y * down

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        up, down = 2 - self.power, 1 - self.power
        return np.asarray(up * self._part(up, eta)[1] - down * y * self._part(down, eta)[1])

    def perfect(self, y: Floats) -> Floats:
        eta = np.log(np.where(y > 0, y, 1))
        return np.where(y > 0, self._part(2 - self.power, eta)[0] - y * self._part(1 - self.power, eta)[0], 0)

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        level = offset.max()
        up, down = (np.exp((end - self.power) * (offset - level)) for end in (2, 1))
        return float(np.log(shares @ (y * down)) - np.log(shares @ up) - level)

    def expression(self, y: Floats, eta: Any) -> Any:
        import cvxpy as cp

        # The exponentials are measured from the response's own level, or huge counts would defeat the solver.
        level = np.log(y.mean())
        up, down = (
            np.exp(rate * level) / rate * cp.exp(rate * (eta - level)) if rate else eta
            for rate in (2 - self.power, 1 - self.power)
        )
        return up - cp.multiply(y, down)

    @staticmethod
    def _part(rate: float, eta: Floats) -> tuple[Floats, Floats | float]:
        """Return G and its derivative."""
        if rate == 0:
            return eta, 1.0
        return (growth := np.exp(rate * eta)) / rate, growth


class LogScore:
    """−log η, where η mixes densities that were divided by their row's largest, so that none underflows."""

    def evaluate(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return -np.log(np.maximum(eta, 0)), -1 / eta

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return 1 / eta**2

    def perfect(self, y: Floats) -> Floats:
        return np.zeros_like(y)

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        return 1.0

    def expression(self, y: Floats, eta: Any) -> Any:
        import cvxpy as cp

        return -cp.log(eta)


@dataclass(frozen=True)
class Tabled:
    """A piecewise-quadratic φ, with a table of one point: of y − η, or of the `margin` 1 − yη for y = ±1."""

    table: Table
    margin: bool = False

    @staticmethod
    def squared() -> "Tabled":
        return Tabled(Table.single([], [0], [0], [1]))

    @staticmethod
    def huber(delta: float) -> "Tabled":
        corner = -(delta**2) / 2
        return Tabled(Table.single([-delta, delta], [corner, 0, corner], [-delta, 0, delta], [0, 1, 0]))

    @staticmethod
    def kinked(left: float, right: float, *, margin: bool = False) -> "Tabled":
        """Two straight lines through 0, with these slopes."""
        return Tabled(Table.single([0], [0, 0], [left, right], [0, 0]), margin)

    @property
    def is_smooth(self) -> bool:
        knots, slope, curvature = self.table.knots[0], self.table.slope[0], self.table.curvature[0]
        return bool(np.allclose(slope[:-1] + curvature[:-1] * knots, slope[1:] + curvature[1:] * knots, atol=0))

    def line(self, y: Floats) -> tuple[Floats, Floats]:
        """Return each row's level and sign, such that φ reads level − sign·η."""
        return (np.ones_like(y), y) if self.margin else (y, np.ones_like(y))

    def evaluate(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        level, sign = self.line(y)
        piece = np.searchsorted(self.table.knots[0], z := level - sign * eta)
        slope, bend = self.table.slope[0, piece], self.table.curvature[0, piece] * z
        return self.table.constant[0, piece] + (slope + bend / 2) * z, -sign * (slope + bend)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        level, sign = self.line(y)
        return np.asarray(self.table.curvature[0, np.searchsorted(self.table.knots[0], level - sign * eta)])

    def perfect(self, y: Floats) -> Floats:
        return np.zeros_like(y)

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        level, sign = self.line(y)
        return float(np.median(level * sign - offset))

    def expression(self, y: Floats, eta: Any) -> Any:
        raise TypeError("a table reaches other libraries as a term, not as an expression")


@dataclass(frozen=True)
class RowWise:
    """Implements `Likelihood`. The rows' `shares` of the weight sum to 1, and `constant` is added to the loss."""

    family: Family
    y: Floats
    shares: Floats
    constant: float = 0.0
    outputs = 1

    @cached_property
    def _perfect_rows(self) -> Floats:
        return self.family.perfect(self.y)

    @property
    def perfect(self) -> float:
        return float(self.shares @ self._perfect_rows) + self.constant

    def take(self, rows: slice) -> Self:
        return replace(self, y=self.y[rows], shares=self.shares[rows])

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        losses, slopes = self.family.evaluate(self.y, eta)
        losses -= self._perfect_rows
        slopes *= self.shares
        return losses[:, 0] @ self.shares, slopes

    def row_curvatures(self, eta: Floats) -> Floats:
        return self.shares * self.family.curvature(self.y, eta[0])

    def hessian(self, eta: Floats, predictor: Predictor, columns: Indices) -> Floats:
        return predictor.root(columns, self.row_curvatures(eta)).gram()

    def constants(self, offset: Floats) -> Floats:
        def slope(constant: float) -> tuple[float, float]:
            slopes = self.family.evaluate(self.y, offset + constant)[1]
            return float(self.shares @ slopes), float(self.shares @ np.abs(slopes))

        guess = self.family.guess(self.y, self.shares, offset)
        total, size = slope(guess)
        if isinstance(self.family, LogScore) or abs(total) <= 1e-12 * size:
            return np.array([guess])
        from scipy.optimize import brentq

        step = -np.sign(total) * (np.ptp(self.y - offset) or 1)
        while slope(guess + step)[0] * total > 0:
            step *= 2
        best = brentq(lambda constant: slope(constant)[0], guess, guess + step, xtol=1e-12 * abs(step))
        if isinstance(self.family, Tabled) and not self.family.is_smooth:  # the best is exactly on some row's kink
            level, sign = self.family.line(self.y)
            kinks = (level - self.family.table.knots.T) * sign - offset
            best = kinks.flat[np.argmin(np.abs(kinks - best))]
        return np.array([best])

    def expression(self, eta: Any) -> tuple[Any, list[Any]]:
        return self.shares @ self.family.expression(self.y, eta[:, 0]) - self.shares @ self._perfect_rows, []
