"""The judge where optimality conditions cannot be read: the objective, against a lower bound from the dual problem."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.certificate import CONSTRAINT_TOLERANCE, Verdict, budget_of, describe_rows
from pensolve_backends.coordinate import Description
from pensolve_backends.layout import Layout
from pensolve_backends.problem import Problem
from pensolve_backends.terms import Convex, GroupNorms

# The normal equations lose digits, so they get a few roundings on their diagonal, and are solved for what is left.
LEAST_PIVOT, SHIFTS = 1e-15, 3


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

    def lower_bound(self, x: Floats, z: Floats, coefficients: Indices, zoom: Floats | float) -> float:
        """Return the dual objective at z, which lies in the dual cone, less what its residual could hide near x."""
        curved = self.P @ x
        residual = curved + self.c + z @ self.A
        is_zoomed = np.min(zoom) < 1
        reach = 2 * np.abs(x) + is_zoomed
        reach[coefficients] = reach_of(x[coefficients], zoom)
        hidden = np.abs(residual) @ reach
        if is_zoomed:  # over the coefficients' long reach, the solver's last digits would decide
            own = np.zeros(len(x))
            own[coefficients] = residual[coefficients]
            # What is shifted onto another variable keeps a long reach, unless that has a cost to hold it back.
            far = reach + 1 / (np.abs(self.c) + np.sqrt(self.P.diagonal()) + np.min(zoom))
            far[coefficients] = reach[coefficients]
            hidden = np.fmin(hidden, np.abs(residual - own) @ reach + self._hidden_after_shift(own, x, z, far))
        return float(self.constant - curved @ x / 2 - self.b @ z - hidden)

    def _hidden_after_shift(self, residual: Floats, x: Floats, z: Floats, reach: Floats) -> float:
        """Return what a residual could hide once the multipliers have shifted, by least squares, to take it up.

        An equation's multiplier shifts for free. A cone's is charged as if the cone's entries could double, and
        grow further until they cost 1 at that multiplier. So a shift that could leave the dual cone is never worth it.
        """
        from scipy.sparse.linalg import splu

        price, size = (np.sqrt(np.bincount(self.cone, part**2))[self.cone] for part in (z, self.b - self.A @ x))
        ease = np.where(self.cone, price / (1 + 2 * price * size), 1)
        rows, shift = sp.diags_array(ease) @ self.A, np.zeros(len(z))
        normal = rows.T @ rows
        try:
            factor = splu(sp.csc_array(normal + sp.diags_array(reach**-2 + LEAST_PIVOT * normal.diagonal())))
        except RuntimeError:
            return np.inf
        for _ in range(SHIFTS):
            shift -= rows @ factor.solve(residual + shift @ rows)
        return float(
            np.abs(residual + shift @ rows) @ reach + np.abs(shift) @ (self.cone > 0) + shift @ (ease * self.b)
        )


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
