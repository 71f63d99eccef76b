"""How far a fit is from optimal, judged from its coefficients alone."""

import numpy as np


def worst_violation(problem, lambdas, coef, intercept):
    """The largest miss of an optimality condition, the intercept's included, as a share of the L1 strength λα."""
    misses = []
    residuals = problem.y - coef @ problem.X.T - intercept[:, None]
    pulls = residuals @ problem.X / len(problem.y)
    for strength, beta, pull, residual in zip(lambdas, coef, pulls, residuals, strict=True):
        l1, l2 = strength * problem.alpha, strength * (1 - problem.alpha)
        allowed = np.where(beta == 0, pull.clip(-l1, l1), l1 * np.sign(beta) + l2 * beta)
        misses.append(np.abs(np.append(pull - allowed, residual.mean())).max() / l1)
    return float(np.max(misses))
