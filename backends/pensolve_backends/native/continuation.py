"""A penalty that is not convex has many stationary points. Ours is reached in small steps from the empty model."""

from dataclasses import replace

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.coordinate import Description
from pensolve_backends.problem import Problem
from pensolve_backends.table import Table
from pensolve_backends.terms import Separable, Term

# No strength is more than this many times the next, which the automatic grid already meets.
STEP = 1.1
# The steps to one point start at most six decades above it.
MOST_STEPS = 145


@np.errstate(divide="ignore", invalid="ignore")
def in_small_steps(problem: Problem, start: Floats) -> tuple[Problem, Indices]:
    """Return the path with more points before and between its own, and where its own are in it."""
    term = next(term for term in problem.terms if isinstance(term, Separable) and not term.table.is_convex)
    strengths = Description.of(problem.layout.pieces, start[None, term.columns], term.columns).strength[0]
    above_first = np.max(np.abs(problem.loss.evaluate(start[None])[1][0, term.columns]) / strengths)
    falls = np.append(above_first, term.table.l1_strength[:-1] / term.table.l1_strength[1:])
    counts = np.clip(np.ceil(np.nan_to_num(np.log(falls), posinf=0) / np.log(STEP)), 1, MOST_STEPS).astype(np.int64)
    own, source = np.cumsum(counts) - 1, np.repeat(np.arange(problem.points), counts)
    factors = STEP ** (own[source] - np.arange(len(source)))[:, None]
    longer = problem.at(source)
    return replace(longer, terms=tuple(_stretched(term, factors) for term in longer.terms)), own


def _stretched(term: Term, factors: Floats) -> Term:
    """c²·φ(z/c) is the same penalty at c times the strength."""
    if not isinstance(term, Separable) or (table := term.table).is_convex:
        return term
    parts = table.knots * factors, table.constant * factors**2, table.slope * factors, table.curvature
    return replace(term, table=Table(*parts))
