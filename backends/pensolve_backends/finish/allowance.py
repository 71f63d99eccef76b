"""How large an error in each gradient the certificate will accept."""

import numpy as np

from pensolve_backends.arrays import Floats, Indices
from pensolve_backends.decrement import LARGEST_FACE
from pensolve_backends.problem import Problem
from pensolve_backends.tolerances import GRADIENT_TOLERANCE, L1_TOLERANCE, OBJECTIVE_TOLERANCE, ROUNDING

# A solver that is not exact first stops at this share of what the certificate allows.
FIRST_ACCURACY = 0.5
# The certificate's first-order bound is a few times the relative error times the penalty.
BOUND_MULTIPLE = 4.0


def by_conditions(problem: Problem, working: Indices, strength: Floats, share: Floats | float = L1_TOLERANCE) -> Floats:
    """Allow a share of each L1 strength, given as points × coefficients. No other may be off by more than those."""
    tolerances = np.where(strength, share * strength, np.inf)
    free = np.minimum(GRADIENT_TOLERANCE * problem.loss.null_gradient[working], tolerances.min(axis=1, keepdims=True))
    return np.where(strength, tolerances, free)


def by_first_order(problem: Problem, working: Indices, strength: Floats, x: Floats) -> Floats:
    """Allow what lets the certificate bound the objective without a Hessian, for coefficients about as large as x."""
    null_loss = problem.loss.null_loss
    penalty = np.clip(strength.max(axis=1, keepdims=True) * (1 + np.abs(x).sum()), ROUNDING * null_loss, null_loss)
    share = np.minimum(OBJECTIVE_TOLERANCE * null_loss / (BOUND_MULTIPLE * penalty), L1_TOLERANCE)
    return by_conditions(problem, working, strength, share)


def by_model_size(problem: Problem, working: Indices, strength: Floats, x: Floats) -> Floats:
    """Iterating on costs less than a Hessian at every point, which only a model that is not large would need."""
    if np.count_nonzero(x) > LARGEST_FACE:
        return by_conditions(problem, working, strength)
    return by_first_order(problem, working, strength, x)


def scaled(allowed: Floats, accuracy: float) -> Floats:
    return np.maximum(accuracy * allowed, ROUNDING / 10)
