"""How far a fit is from optimal, judged from its coefficients alone."""

import numpy as np
from scipy import special

MEANS = {"gaussian": np.asarray, "stack": np.asarray, "binomial": special.expit, "poisson": np.exp}


def worst_violation(problem, lambdas, coef, intercept):
    residuals = problem.y - MEANS[problem.family](coef @ problem.X.T + intercept[:, None])
    pulls = residuals @ problem.X / len(problem.y)
    if problem.family == "stack":
        return simplex_violation(lambdas, coef, pulls, residuals)
    return elastic_net_violation(problem.alpha, lambdas, coef, pulls, residuals)


def elastic_net_violation(alpha, lambdas, coef, pulls, residuals):
    """The largest miss of an optimality condition, the intercept's included, as a share of the L1 strength λα."""
    misses = []
    for strength, beta, pull, residual in zip(lambdas, coef, pulls, residuals, strict=True):
        l1, l2 = strength * alpha, strength * (1 - alpha)
        allowed = np.where(beta == 0, pull.clip(-l1, l1), l1 * np.sign(beta) + l2 * beta)
        misses.append(np.abs(np.append(pull - allowed, residual.mean())).max() / l1)
    return float(np.max(misses))


def simplex_violation(lambdas, weights, pulls, residuals):
    """The largest duality gap as a share of the objective, or the largest miss of a constraint if that is more."""
    offsets = weights - 1 / weights.shape[1]
    objectives = ((residuals**2).mean(axis=1) + lambdas * (offsets**2).sum(axis=1)) / 2
    gradients = lambdas[:, None] * offsets - pulls
    # Unlike a test on the support, the Frank-Wolfe gap does not fault a solver whose zeros are merely tiny.
    gaps = (weights * (gradients - gradients.min(axis=1, keepdims=True))).sum(axis=1)
    return float(np.max([gaps / objectives, -weights.min(axis=1), np.abs(weights.sum(axis=1) - 1)]))
