"""The judge where optimality conditions cannot be read: the objective, against a lower bound from the dual problem."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.certificate import Verdict
from pensolve_backends.conditions import describe_rows
from pensolve_backends.coordinate import Description
from pensolve_backends.decrement import LARGEST_FACE, LEAST_CURVATURE
from pensolve_backends.layout import Layout
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Convex, GroupNorms
from pensolve_backends.tolerances import CONSTRAINT_TOLERANCE, budget_of

# The normal equations lose digits, so they get a few roundings on their diagonal, and are solved for what is left.
LEAST_PIVOT, SHIFTS = 1e-15, 3
# With more curvature than this, a direction's whole gain lies within reach, or shows as a residual that is too large.
FLAT = 1e-8


class ConeProgram(NamedTuple):
    """Minimize xᵀPx/2 + cᵀx + constant, where b − Ax lies in a product of cones.

    `cone` numbers each row's cone, with 0 for the equations.
    """

    P: sp.csc_array
    c: Floats
    constant: float
    A: sp.csc_array
    b: Floats
    cone: Indices

    def plus(self, columns: Indices, hessian: Floats, slopes: Floats) -> "ConeProgram":
        """Add a quadratic in some of the variables."""
        cells = np.repeat(columns, len(columns)), np.tile(columns, len(columns))
        curvature = sp.csc_array((hessian.ravel(), cells), shape=self.P.shape)
        return self._replace(P=curvature + self.P, c=self.c + np.bincount(columns, slopes, len(self.c)))

    def about(self, x: Floats, units: Floats) -> "ConeProgram":
        """Return the program for the step from x in these units, less the objective at x. The multipliers are alike."""
        if not x.any() and np.all(units == 1):
            return self
        scale = sp.diags_array(units)
        P, A = sp.csc_array(scale @ self.P @ scale), sp.csc_array(self.A @ scale)
        return ConeProgram(P, (self.c + self.P @ x) * units, 0.0, A, self.b - self.A @ x, self.cone)

    def lower_bound(self, x: Floats, z: Floats, coefficients: Indices, zoom: Floats | float) -> float:
        """Return the dual objective at z, which lies in the dual cone, less what its residual could hide near x."""
        curved = self.P @ x
        residual = curved + self.c + z @ self.A
        is_zoomed = np.min(zoom) < 1
        # Other variables follow the coefficients, so their reach is as long, unless they have a cost to hold them back.
        reach = 2 * np.abs(x) + is_zoomed + 1 / (np.abs(self.c) + np.sqrt(self.P.diagonal()) + np.min(zoom))
        reach[coefficients] = reach_of(x[coefficients], zoom)
        hidden = np.abs(residual) @ reach
        if is_zoomed:  # over so long a reach, the solver's last digits would decide
            hidden = np.fmin(hidden, self._hidden_after_shift(residual, x, z, reach))
        return float(self.constant - curved @ x / 2 - self.b @ z - hidden)

    def flat_direction(self, x: Floats, z: Floats, coefficients: Indices, zoom: Floats | float) -> Floats | None:
        """Return a way for the coefficients to move that no curvature and no binding cone resists, if there is one."""
        longest_row = np.bincount(self.A.indices).max(initial=0)  # each row is a dense block of the normal equations
        if len(coefficients) > LARGEST_FACE or longest_row > 2 * LARGEST_FACE:
            return None
        rows, lengths = sp.diags_array(self._ease(x, z)) @ self.A, np.zeros(len(x))
        lengths[coefficients] = zoom
        direction = flattest(self.P + rows.T @ rows, lengths)
        return None if direction is None else direction[coefficients]

    def _ease(self, x: Floats, z: Floats) -> Floats:
        """Return how far each row's multiplier can shift for a charge of 1."""
        price, size = (np.sqrt(np.bincount(self.cone, part**2))[self.cone] for part in (z, self.b - self.A @ x))
        return np.where(self.cone, price / (1 + 2 * price * size), 1)

    def _hidden_after_shift(self, residual: Floats, x: Floats, z: Floats, reach: Floats) -> float:
        """Return what a residual could hide once the multipliers have shifted, by least squares, to take it up.

        An equation's multiplier shifts for free. A cone's is charged as if the cone's entries could double, and
        grow further until they cost 1 at that multiplier. So a shift that could leave the dual cone is never worth it.
        """
        ease = self._ease(x, z)
        rows, shift = sp.diags_array(ease) @ self.A, np.zeros(len(z))
        solve = _inverse(rows.T @ rows, reach**-2)
        for _ in range(SHIFTS):
            shift -= rows @ solve(residual + shift @ rows)
        return float(
            np.abs(residual + shift @ rows) @ reach + np.abs(shift) @ (self.cone > 0) + shift @ (ease * self.b)
        )


def _inverse(normal: sp.csc_array, damping: Floats) -> Callable[[Floats], Floats]:
    """Return a solver for damped normal equations. It gives NaN if they cannot be factored."""
    from scipy.sparse.linalg import splu

    try:
        factor = splu(sp.csc_array(normal + sp.diags_array(damping + LEAST_PIVOT * normal.diagonal())))
    except RuntimeError:
        return lambda vector: np.nan * vector
    return lambda vector: factor.solve(vector)


@np.errstate(all="ignore")
def flattest(curvature: sp.csc_array, lengths: Floats) -> Floats | None:
    """Return the direction of least curvature, if that is flat. The largest of its entries times `lengths` is 1."""
    solve = _inverse(curvature, LEAST_CURVATURE * np.where(lengths, lengths, lengths[lengths > 0].min()) ** 2)
    direction = np.cos(np.arange(len(lengths)))  # any start will do that no design is likely to be orthogonal to
    for _ in range(SHIFTS):
        direction = solve(direction * lengths**2)
        direction /= np.abs(direction * lengths).max()
    return direction if direction @ (curvature @ direction) < FLAT else None


def reach_of(coef: Floats, zoom: Floats | float) -> Floats:
    """Return how large the optimum is taken to be at most: twice the answer, or one unzoomed unit beyond it.

    With the answer's size alone, a coefficient that stopped short on its way out would show no gap at all.
    """
    return np.asarray(np.abs(coef) + np.maximum(np.abs(coef), 1 / zoom))


@np.errstate(all="ignore")  # a wild solution must fail quietly
def objective_of(problem: Problem, coef: Floats) -> Floats:
    """Return each point's objective, which is +∞ where a constraint is broken."""
    total = problem.loss.evaluate(coef)[0] + cost_of(problem.layout, problem.norms, coef)
    for ball in problem.balls:
        total[ball.measure(coef) > ball.radius * (1 + CONSTRAINT_TOLERANCE)] = np.inf
    return np.where(np.isnan(total), np.inf, total)


def cost_of(layout: Layout, norms: list[GroupNorms | Convex], coef: Floats) -> Floats:
    total = Description.of(layout.pieces, coef).total
    if layout.coupling is not None:
        total += describe_rows(layout, layout.coupling, coef).total
    return sum((term.value(coef) for term in norms), total)


@np.errstate(invalid="ignore")
def certify_by_gap(problem: Problem, coef: Floats, bounds: Floats) -> Verdict:
    """A bound above the objective is as wrong as one far below it."""
    objective = objective_of(problem, coef)
    excess = np.abs(objective - bounds) / budget_of(problem, objective)
    return Verdict(objective, np.where(np.isfinite(objective), 0, np.inf), np.where(np.isnan(excess), np.inf, excess))
