"""Families that are a piecewise-quadratic table of each row's residual or margin."""

from dataclasses import dataclass

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.table import Table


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

    def sides(self, y: Floats) -> Floats:
        return np.zeros_like(y)  # a table reaches its least value

    def guess(self, y: Floats, shares: Floats, offset: Floats) -> float:
        level, sign = self.line(y)
        return float(np.median(level * sign - offset))
