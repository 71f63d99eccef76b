"""What is promised of a solution, and what rounding allows."""

import numpy as np

from pensolve_backends.arrays import Floats
from pensolve_backends.problem import Problem

# The promise: the objective's excess as a share of the null loss; a condition's error as a share of the
# feature's L1 strength or, where it has none, of the null model's largest gradient.
OBJECTIVE_TOLERANCE = 1e-7
L1_TOLERANCE = 1e-4
GRADIENT_TOLERANCE = 1e-6
# How far a linear row or a ball may be from its end, as a share of the sum of its terms.
CONSTRAINT_TOLERANCE = 1e-12
# A few hundred roundings: no gradient is known better than this share of the numbers summed in it.
ROUNDING = 1e-13


def budget_of(problem: Problem, objective: Floats) -> Floats:
    """Return how far above the optimum each objective may be."""
    return OBJECTIVE_TOLERANCE * problem.loss.null_loss + ROUNDING * np.abs(objective)
