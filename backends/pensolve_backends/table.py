"""The form in which every piecewise-quadratic penalty, bound and loss reaches the solvers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pensolve_backends.arrays import Floats, Indices


@dataclass(frozen=True)
class Table:
    """A piecewise-quadratic function φ of one number, for each path point. Its slope never falls at a knot.

    `knots` is points × m, ascending. On piece k of the m + 1, φ(z) = constant + slope·z + curvature·z²/2.
    An end piece with an infinite slope lies outside φ's domain.
    """

    knots: Floats
    constant: Floats
    slope: Floats
    curvature: Floats

    @staticmethod
    def elastic(l1: Floats, l2: Floats) -> "Table":
        """l1·|z| + l2·z²/2. An infinite l1 pins z at 0."""
        if not l1.any():
            return Table(np.empty((len(l1), 0)), l1[:, None], l1[:, None], l2[:, None])
        zeros = np.zeros((len(l1), 2))
        return Table(zeros[:, :1], zeros, l1[:, None] * [-1.0, 1.0], zeros + l2[:, None])

    @staticmethod
    def interval(lower: Floats, upper: Floats) -> "Table":
        """0 where lower ≤ z ≤ upper, and +∞ elsewhere. Either end may be infinite."""
        zeros = np.zeros((len(lower), 3))
        return Table(np.column_stack([lower, upper]), zeros, zeros + [-np.inf, 0, np.inf], zeros)  # noqa: RUF005

    @staticmethod
    def even(knots: Floats, slope: Floats, curvature: Floats) -> "Table":
        """A continuous function of |z| that is 0 at 0, from its pieces on the positive side. The first knot is 0."""
        steps = -(np.diff(slope) + np.diff(curvature) * knots[:, 1:] / 2) * knots[:, 1:]
        constant = np.cumsum(np.column_stack([knots[:, 0], steps]), axis=1)
        return Table(
            np.hstack([-knots[:, :0:-1], knots]),
            np.hstack([constant[:, ::-1], constant]),
            np.hstack([-slope[:, ::-1], slope]),
            np.hstack([curvature[:, ::-1], curvature]),
        )

    @staticmethod
    def single(*parts: Sequence[float]) -> "Table":
        """A table of one point, from its knots, constants, slopes and curvatures."""
        return Table(*(np.array([part], float) for part in parts))

    def at(self, points: Indices) -> "Table":
        return Table(self.knots[points], self.constant[points], self.slope[points], self.curvature[points])

    @property
    def is_quadratic(self) -> bool:
        return bool(self.knots.shape[1] == 0)

    @property
    def is_convex(self) -> bool:
        return bool(self.curvature.min() >= 0)

    @property
    def l1_strength(self) -> Floats:
        """The slope just past 0, for an `even` table."""
        return self.slope[:, self.slope.shape[1] // 2]

    @property
    def is_constraint(self) -> bool:
        """Whether φ only ever takes the values 0 and +∞."""
        flat = np.isinf(self.slope) | ((self.slope == 0) & (self.curvature == 0))
        return not self.is_quadratic and bool(flat.all())

    @property
    def domain(self) -> tuple[Floats, Floats]:
        """The least and greatest z allowed at each point."""
        ends = np.pad(self.knots, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        return (
            np.where(np.isinf(self.slope[:, 0]), ends[:, 1], -np.inf),
            np.where(np.isinf(self.slope[:, -1]), ends[:, -2], np.inf),
        )
