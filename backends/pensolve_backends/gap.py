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


class ConeProgram(NamedTuple):
    """Minimize xᵀPx/2 + cᵀx + constant, where b − Ax lies in a cone."""

    P: sp.csc_array
    c: Floats
    constant: float
    A: sp.csc_array
    b: Floats

    def plus(self, columns: Indices, hessian: Floats, slopes: Floats) -> "ConeProgram":
        """Add a quadratic in some of the variables."""
        cells = np.repeat(columns, len(columns)), np.tile(columns, len(columns))
        curvature = sp.csc_array((hessian.ravel(), cells), shape=self.P.shape)
        return self._replace(P=curvature + self.P, c=self.c + np.bincount(columns, slopes, len(self.c)))

    def lower_bound(self, x: Floats, z: Floats, coefficients: Indices) -> float:
        """Return the dual objective at z, which lies in the dual cone, less what its residual could hide near x."""
        curved = self.P @ x
        residual = curved + self.c + z @ self.A
        reach = 2 * np.abs(x)
        reach[coefficients] = reach_of(x[coefficients])
        return float(self.constant - curved @ x / 2 - self.b @ z - np.abs(residual) @ reach)


def reach_of(coef: Floats) -> Floats:
    """Return how large the optimum is taken to be at most: the answer's size, and as much again or at least 1.

    With the answer's size alone, a coefficient that stopped short on its way out would show no gap at all.
    """
    return np.asarray(np.abs(coef) + np.maximum(np.abs(coef), 1))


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
