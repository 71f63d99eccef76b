"""Likelihoods and other losses that are a weighted sum of one function of each row's η."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from scipy.special import xlogy

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.losses.predictor import Predictor

# The best constant is only a start and a yardstick, so this many digits are plenty.
CLOSE = 1e-12


class Family(Protocol):
    """One row's loss, as a function of η given y. Arrays of η may have more axes in front."""

    def evaluate(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Return the loss and its derivative."""

    def curvature(self, y: Floats, eta: Floats) -> Floats: ...

    def perfect(self, y: Floats) -> Floats:
        """Return a perfect fit's loss."""

    def sides(self, y: Floats) -> Floats:
        """Return 1 where the loss falls for ever as η rises, −1 where it does as η falls, and otherwise 0."""

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        """Return the best constant, or one near it."""


@runtime_checkable
class Formula(Protocol):
    """A family that CVXPY gets as an expression, rather than as a table."""

    def expression(self, y: Floats, eta: Any) -> Any: ...


class Logistic:
    """log(1 + e^η) − yη, for y in [0, 1]."""

    def evaluate(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # Both are written from the nearer end, so that a confident, correct row keeps its digits.
        small, miss = np.abs(eta), (~np.signbit(eta)).astype(eta.dtype)
        miss -= y
        total = np.exp(np.negative(small, out=small), out=small) + 1
        small /= total
        losses = np.log(total, out=total)
        losses += miss * eta
        miss -= np.copysign(small, eta, out=small)
        return losses, miss

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        small = np.exp(-np.abs(eta))
        return np.asarray(small / (1 + small) ** 2)

    def perfect(self, y: Floats) -> Floats:
        return np.asarray(-xlogy(y, y) - xlogy(1 - y, 1 - y)) if np.any(y * (1 - y)) else 0 * y

    def sides(self, y: Floats) -> Floats:
        return np.asarray(1.0 * (y == 1) - (y == 0))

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

    def sides(self, y: Floats) -> Floats:
        return np.where(y == 0, -1.0, 0.0)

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

    def sides(self, y: Floats) -> Floats:
        return np.ones_like(y)

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        return 1.0

    def expression(self, y: Floats, eta: Any) -> Any:
        import cvxpy as cp

        return -cp.log(eta)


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

    @property
    def is_steady(self) -> bool:
        return isinstance(self.family, Logistic | Tweedie)

    def take(self, rows: slice, dtype: DTypeLike = float) -> Self:
        y, shares = (part[rows].astype(dtype, copy=False) for part in (self.y, self.shares))
        return replace(self, y=y, shares=shares)

    @np.errstate(all="ignore")  # callers refuse a loss that is not a number
    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        losses, slopes = self.family.evaluate(self.y, eta)
        losses -= self._perfect_rows
        slopes *= self.shares
        return losses[:, 0] @ self.shares, slopes

    def row_curvatures(self, eta: Floats) -> Floats:
        return self.shares * self.family.curvature(self.y, eta[0])

    def hessian(self, eta: Floats, predictor: Predictor, columns: Indices) -> Floats:
        return predictor.root(columns, self.row_curvatures(eta)).gram()

    def margins(self, eta: Floats) -> tuple[sp.csr_array, Floats]:
        sides, slopes = self.family.sides(self.y), self.family.evaluate(self.y, eta[0])[1]
        pulls = np.where(sides, np.nan_to_num(np.abs(slopes) * self.shares), np.inf)
        return sp.csr_array(sp.diags_array(np.where(sides, sides, 1))), pulls

    def constants(self, offset: Floats) -> Floats:
        def slope(constant: float) -> tuple[float, float]:
            slopes = self.family.evaluate(self.y, offset + constant)[1]
            return float(self.shares @ slopes), float(self.shares @ np.abs(slopes))

        guess = self.family.guess(self.y, self.shares, offset)
        total, size = slope(guess)
        if abs(total) <= CLOSE * size:
            return np.array([guess])
        from scipy.optimize import brentq

        step = -np.sign(total) * (np.ptp(self.y - offset) or 1)
        while slope(guess + step)[0] * total > 0:
            step *= 2
        best = brentq(lambda constant: slope(constant)[0], guess, guess + step, xtol=CLOSE * abs(step))
        return np.array([best])

    def expression(self, eta: Any) -> tuple[Any, list[Any]]:
        assert isinstance(self.family, Formula)
        return self.shares @ self.family.expression(self.y, eta[:, 0]) - self.shares @ self._perfect_rows, []
